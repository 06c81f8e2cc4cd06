/* The pieces of the HTML report. Text from a trace or a file name goes through html_text(). */
#ifndef REPORT_HTML_H
#define REPORT_HTML_H

#include "report/page.h"

/* `markup` with each "@" in it replaced by the next argument, a string, which is escaped. */
void html_text(struct buffer *out, const char *markup, ...);

/* Inline SVG (html_charts.c): a file's typical step, its steps and its memory; a run's waits. */
void html_draw_file(struct page *page, const struct file_report *file);
void html_draw_run(struct page *page, const struct run *run);

#endif
