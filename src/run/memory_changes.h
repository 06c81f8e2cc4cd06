/* --baseline and `diff`: how the peak of memory and its parts have changed. */
#ifndef RUN_MEMORY_CHANGES_H
#define RUN_MEMORY_CHANGES_H

#include "logdir/jobs.h"

/*
 * Compares the fullest pools of two attempts, if both have one. The report keeps the comparison in
 * which the peak grew most.
 */
void compare_memory(struct tracefix_report *report, const struct attempt *before,
                    const struct attempt *now);

bool has_snapshots(const struct tracefix_report *report);

/* The same for the fullest snapshots. They have no steps, so their peak decides the verdict. */
void compare_snapshots(struct tracefix_report *report, const struct tracefix_report *baseline);

/* For `diff`, which gives no verdict. Both summaries must have snapshots. */
void diff_snapshots(struct tracefix_report *report, const struct tracefix_report *old,
                    const struct tracefix_report *new);

#endif
