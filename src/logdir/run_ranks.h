/* Choosing which files of a run are the ranks of one job, and comparing them. */
#ifndef LOGDIR_RUN_RANKS_H
#define LOGDIR_RUN_RANKS_H

#include "report/model.h"

/* Adds the run's comparison to the report, with a finding on its clocks. False if memory ran out.
 */
bool compare_run(struct tracefix_report *report, const struct run *run);

/*
 * Sets whether files that were given by name are one run: if each is of another rank, if they
 * communicated at the same time, or if one file holds several ranks. False if memory ran out.
 */
bool find_ranks_among_files(struct tracefix_report *report);

#endif
