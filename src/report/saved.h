/* Reading JSON reports back: the shards of a scan, and summaries that serve as a baseline. */
#ifndef REPORT_SAVED_H
#define REPORT_SAVED_H

#include "report/model.h"

#define MAX_SAVED_REPORT_SIZE (512 * MIB)

/* Whether a file starts like a JSON report, rather than like a trace. */
bool is_saved_report(struct slice head);

/* Fills a zeroed report. Free it whatever the result. */
bool saved_report_load(const char *path, struct tracefix_report *report, struct error *error);

/* Fills the report of a file that has not been read, from the text of render_verdict(). */
bool saved_verdict_load(struct slice text, struct file_report *file, struct error *error);

#endif
