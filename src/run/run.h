/* The stages of tracefix_run() that concern all files together. */
#ifndef RUN_RUN_H
#define RUN_RUN_H

#include "run/input_file.h"

/*
 * Runs another command as a part of a job, with options of its own. It shows no progress, and stops
 * when the job is cancelled. NULL if memory ran out.
 */
struct tracefix_report *run_within(const struct job *job, enum tracefix_command command,
                                   const char *const *paths, size_t count,
                                   const struct tracefix_options *options);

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

struct alignment {
    int64_t shift;   /* what is to be added to a rank's times */
    double residual; /* how far its all-reduces then end from the first rank's; NAN if unknown */
};

/* How a rank's clock is lined up with the first rank's (align.c). */
struct alignment alignment_of(const struct rank_comparison *ranks, int64_t rank,
                              const struct tracefix_options *options);

/* Scans the inputs, and fills the job's `clock_shifts`. False if memory ran out. */
bool find_clock_shifts(struct job *job, const char *const *paths, size_t count);

/* Writes the files that input_consider() has examined as one trace (combine.c). */
void combine_ranks(struct job *job, struct tracefix_report *report);

/* --baseline (baseline.c). */
void compare_with_baseline(const struct job *job, struct tracefix_report *report);

#endif
