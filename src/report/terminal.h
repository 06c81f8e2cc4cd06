/* Text for a terminal: colours and aligned tables. Whatever passes through is made printable. */
#ifndef REPORT_TERMINAL_H
#define REPORT_TERMINAL_H

#include "report/model.h"

/* ANSI's Select Graphic Rendition codes. */
#define PLAIN ""
#define BOLD "1"
#define DIM "2"
#define RED "1;31"
#define GREEN "32"
#define YELLOW "33"
#define CYAN "36"

struct terminal {
    const struct tracefix_report *report;
    struct buffer *out;
    bool color, quiet;
};

void put(struct terminal *terminal, const char *color, const char *format, ...) PRINTF_LIKE(3, 4);
void put_line(struct terminal *terminal, const char *color, const char *format, ...)
    PRINTF_LIKE(3, 4);
void end_line(struct terminal *terminal);

/* Puts the text of a buffer, and frees it. */
void put_buffer(struct terminal *terminal, const char *color, struct buffer *text);

#define MAX_COLUMNS 16

struct cell {
    size_t end;   /* in the table's text */
    size_t width; /* in columns */
};

/* Zero it, set `alignment`, add cells row by row, and put it. */
struct table {
    const char *alignment; /* 'l' or 'r' for each column */
    struct buffer text;
    VECTOR(struct cell) cells;
    size_t widths[MAX_COLUMNS];
    bool color;
};

void table_cell(struct table *table, const char *color, const char *format, ...) PRINTF_LIKE(3, 4);
/* Adds to the last cell, in another colour. */
void table_extend(struct table *table, const char *color, struct slice text);
/* Puts the table with each row indented by so many spaces, and frees it. */
void put_table(struct terminal *terminal, struct table *table, size_t indent);

/* The parts of the text report that draw summaries (text_summary.c). */
void put_summary(struct terminal *terminal, const struct file_report *file);
void put_ranks(struct terminal *terminal, const struct run *run);
void put_baseline(struct terminal *terminal);

#endif
