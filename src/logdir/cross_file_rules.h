/* Rules that need all files. They go by the report alone, so a merge of shards can apply them. */
#ifndef LOGDIR_CROSS_FILE_RULES_H
#define LOGDIR_CROSS_FILE_RULES_H

#include "report/model.h"

/* Compares the files of each run, and reports directories that hold none. */
void check_cross_file_rules(struct tracefix_report *report);

/* Checks the viewer in the environment that the options name, or else in the active one. */
void check_environment(struct tracefix_report *report);

#endif
