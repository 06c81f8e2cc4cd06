/*
 * Summaries for people. What they say is written once, against this interface, and text, Markdown
 * and HTML each render it. No format knows which table it is given.
 */
#ifndef REPORT_PAGE_H
#define REPORT_PAGE_H

#include "base/text.h"
#include "report/model.h"

enum tone {
    TONE_PLAIN,
    TONE_STRONG,
    TONE_ADVICE, /* strong too, and one line of a list */
    TONE_SOFT,
};

struct page {
    const struct tracefix_report *report;
    struct buffer *out;
    void *format; /* the renderer's own */

    /* Each takes any text, and makes it safe for its format. */
    void (*heading)(struct page *page, const char *text);
    void (*paragraph)(struct page *page, enum tone tone, const char *text);
    /* The first `rows` of a table that has some. Its totals are shown for each of `steps`. */
    void (*table)(struct page *page, const struct table *table, size_t rows, double steps);
    /* These are NULL in a format that cannot draw. One that can also lists every row. */
    void (*draw_file)(struct page *page, const struct file_report *file);
    void (*draw_run)(struct page *page, const struct run *run);
    enum tone last_tone; /* for the renderer */
    size_t lines;        /* that the tables of one file may take by default; 0 for any number */
};

/* What reports say (summary.c). A file's figures come without its name. */
void page_add_figures(struct page *page, const struct file_report *file);
void page_add_run(struct page *page, const struct run *run);
void page_add_baseline(struct page *page);

/* Adds a paragraph unless the text is empty, and frees the text (page.c). */
void page_add_text(struct page *page, enum tone tone, struct buffer *text);

/* What is worth doing, from a table of predictions, or else why there is none (advice_page.c). */
void page_add_advice(struct page *page, const struct table *what_if, const char *refused);
/* Whether that gives this advice. */
bool advice_leads(const struct table *what_if, const char *advice);

/* About so many of the call tree's largest nodes (tree_page.c). */
void page_add_tree(struct page *page, const struct measured *measured, size_t rows);

/* The verdict on a run's ranks, and its tables (ranks_page.c). */
void page_add_ranks(struct page *page, const struct rank_comparison *ranks);
bool is_file_of_straggler(const struct rank_comparison *ranks, const struct file_report *file);

/* For renderers (page.c) */

/* Whether a column has a heading, and anything but blanks and zeros in these rows. */
bool column_is_shown(const struct table *table, size_t column, size_t rows);

static inline bool column_is_numeric(const struct table *table, size_t column)
{
    return table->type->columns[column].unit > UNIT_NOTE;
}

/* Replaces the buffer's content with a cell as people read it, cut to about `longest` bytes. */
const char *format_cell(const struct table *table, size_t row, size_t column, double steps,
                        size_t longest, struct buffer *out);

/* "586 TFLOP/s" */
struct short_string format_flop_rate(double rate);

/* A sentence each, where there is something to say (efficiency_page.c). */
void page_add_flops(struct page *page, const struct measured *measured, bool is_asked_for);
void page_add_graph_matches(struct page *page, const struct measured *measured);

#endif
