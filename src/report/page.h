/* The pieces of the HTML report. Text from a trace or a file name goes through page_text(). */
#ifndef REPORT_PAGE_H
#define REPORT_PAGE_H

#include "report/model.h"

/* `markup` with each "@" in it replaced by the next argument, a string, which is escaped. */
void page_text(struct buffer *out, const char *markup, ...);

/* One column of a chart. */
struct column {
    const double *metrics;
    int64_t number;   /* of the step or rank; negative for none */
    const char *name; /* of the file, or NULL */
    bool marked, faded;
};

/* Stacked columns as inline SVG, with a legend. It stays legible with thousands of them. */
void page_chart(struct buffer *out, const char *noun, const struct column *columns, size_t count);

#endif
