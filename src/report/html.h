/*
 * The page: a document whose tables read without scripts, and the data from which the scripts of
 * src/web draw the rest.
 */
#ifndef REPORT_HTML_H
#define REPORT_HTML_H

#include "report/page.h"

#define MOST_SHOWN_FILES 3

/* The first files whose figures a page has, as positions in the report. */
struct shown_files {
    size_t positions[MOST_SHOWN_FILES];
    size_t count;
};

/* Appends the page, and fills in `shown`. One that is served asks its server for each timeline. */
void html_write_page(const struct tracefix_report *report, bool is_served,
                     struct shown_files *shown, struct buffer *out);

/* Appends the section of one file. `position` is that of the file, or of the one it is a copy of.
 */
void html_write_file(const struct tracefix_report *report, const struct file_report *file,
                     size_t position, struct buffer *out);

/* These append JSON, as src/web/types.js describes it (html_data.c): PageData, and Figures. */
void html_write_data(const struct tracefix_report *report, bool is_served,
                     const struct shown_files *shown, struct buffer *out);
void html_write_figures(const struct measured *measured, size_t room, struct buffer *out);

#endif
