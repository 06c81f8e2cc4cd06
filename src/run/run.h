/* The stages of tracefix_run() that concern all files together. */
#ifndef RUN_RUN_H
#define RUN_RUN_H

#include "run/input_file.h"

/* Whether the options and the inputs fit together. If not, the report says why (repair.c). */
bool repair_may_start(const struct inventory *inventory, struct tracefix_report *report);

/* Opens the copy of each logdir. If that fails, the report says why. Close them in any case. */
bool repair_open_copies(struct job *job, struct tracefix_report *report);
void repair_close_copies(struct job *job);

/* Does what is left when all files are written: event files, journals, left-out hosts. */
void repair_finish(struct job *job, const struct inventory *inventory,
                   struct tracefix_report *report);

/*
 * Fills the report from saved ones, and applies the rules across files. The options gain those
 * that the shards were scanned with. False if memory ran out (merge.c).
 */
bool merge_shards(const char *const *paths, size_t count, struct tracefix_options *options,
                  struct tracefix_report *report);

/*
 * Scans the inputs for ranks whose clocks are provably off, and fills the job's `clock_shifts`.
 * False if memory ran out (align.c).
 */
bool find_clock_shifts(struct job *job, const char *const *paths, size_t count);

/* Writes the files that input_consider() has examined as one trace (combine.c). */
void combine_ranks(struct job *job, struct tracefix_report *report);

/* --baseline (baseline.c). */
void compare_with_baseline(struct tracefix_report *report);

#endif
