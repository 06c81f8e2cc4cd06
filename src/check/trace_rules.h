/* Rules about what a trace says happened, whichever format it came in. */
#ifndef CHECK_TRACE_RULES_H
#define CHECK_TRACE_RULES_H

#include "analyze/measured.h"
#include "check/findings.h"

/* Steps that are far slower than the others. */
void check_step_lengths(const struct trace *trace, struct findings *findings);

/* Kernels that start before their launch, or have none. Merged ranks mix up their launches. */
void check_launches(const struct trace *trace, bool is_merged, struct findings *findings);

/* Steps that miss the work, compilation, and device clocks. */
void check_trace(const struct trace *trace, const struct steps *steps, struct findings *findings);

/*
 * Follows a format's own rules about launches that lack their kernels. A few are no gap, kernels
 * without times count as lacking, and in a damaged file the profiler is not to blame.
 */
void weigh_lost_kernels(const struct trace *trace, struct findings *findings);

/* NULL if none failed. Its `change` is 0 if `tracefix record` knew only that one did. */
const struct memory_sample *first_failed_allocation(const struct trace *trace);

/* The finding for such a failure, of which nothing else is known. */
void report_unrecorded_failure(struct findings *findings);

/* An allocation that failed (memory.c). The trace may be NULL, and nothing need be measured. */
void check_memory(const struct trace *trace, const struct measured *measured,
                  struct findings *findings);

/* Applies --max and --min (budgets.c). Nothing need have been measured. */
void check_budgets(const struct structure *structure, const struct measured *measured,
                   struct findings *findings);

#endif
