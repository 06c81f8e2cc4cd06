/* Rules that need all files. They go by the report alone, so a merge of shards can apply them. */
#ifndef LOGDIR_ACROSS_H
#define LOGDIR_ACROSS_H

#include "report/model.h"

/* Compares the files of each run, and reports directories that hold none. */
void check_across_files(struct tracefix_report *report);

/* Checks the viewer in the environment that the options name, or else in the active one. */
void check_environment(struct tracefix_report *report);

#endif
