/* Rules about memory: an allocation that failed. */
#include "analyze/memory/memory.h"
#include "check/trace_rules.h"

const struct memory_sample *first_failed_allocation(const struct trace *trace)
{
    const struct memory_sample *first = NULL;
    VECTOR_EACH (const struct memory_sample, sample, &trace->memory)
        if (sample->has_failed && (!first || sample->time < first->time))
            first = sample;
    return first;
}

void report_unrecorded_failure(struct findings *findings)
{
    findings_add(
        findings, RULE_OUT_OF_MEMORY, ONCE, NULL,
        "the job ran out of memory, in an allocation that this trace does not have; to see "
        "it, choose --steps for `tracefix record` that end two steps before it");
}

void check_memory(const struct trace *trace, const struct measured *measured,
                  struct findings *findings)
{
    const struct table *memory = &measured->tables[TABLE_MEMORY];
    for (size_t row = 0; row < table_rows(memory); row++) {
        if (*table_text(memory, row, "refusal")) {
            findings_add(findings, RULE_OUT_OF_MEMORY, ONCE, NULL, "%s",
                         table_text(memory, row, "refusal"));
            return;
        }
    }
    const struct memory_sample *failure = trace ? first_failed_allocation(trace) : NULL;
    if (failure && !sample_has_figures(failure))
        report_unrecorded_failure(findings);
    else if (failure)
        findings_add(findings, RULE_OUT_OF_MEMORY, ONCE, NULL,
                     "%s ran out of memory: an allocation of %s failed, with %s allocated. "
                     "`tracefix summary` says where, and what was live",
                     names_get(&trace->labels, failure->pool).at,
                     format_bytes((double)failure->change).text,
                     format_bytes((double)failure->bytes).text);
}
