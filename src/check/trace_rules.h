/* Rules about what a trace says happened, whichever format it came in. */
#ifndef CHECK_TRACE_RULES_H
#define CHECK_TRACE_RULES_H

#include "analyze/measured.h"
#include "check/findings.h"

/* Steps that miss the work, compilation, and device clocks (trace_rules.c). */
void check_trace(const struct trace *trace, const struct timeline *timeline,
                 struct findings *findings);

/* Applies --max and --min (budgets.c). Nothing need have been measured. */
void check_budgets(const struct structure *structure, const struct measured *measured,
                   struct findings *findings);

#endif
