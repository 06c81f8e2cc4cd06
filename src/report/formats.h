/*
 * One renderer for each format. Each appends to `out`, and marks it as failed if memory runs out.
 */
#ifndef REPORT_FORMATS_H
#define REPORT_FORMATS_H

#include "report/model.h"

#define REPORT_VERSION 1

void render_text(const struct tracefix_report *report, unsigned style, struct buffer *out);
void render_json(const struct tracefix_report *report, struct buffer *out);
void render_html(const struct tracefix_report *report, struct buffer *out);
void render_markdown(const struct tracefix_report *report, struct buffer *out);
void render_github(const struct tracefix_report *report, struct buffer *out);
void render_junit(const struct tracefix_report *report, struct buffer *out);

/* What was found in one file, as one line of JSON that saved_verdict_load() reads. */
void render_verdict(const struct file_report *file, struct buffer *out);

/* Copies text for HTML or XML, where it may also stand in a quoted attribute. */
void markup_escape(struct buffer *out, struct slice text);

#endif
