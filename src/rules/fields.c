/* Rules that one event decides alone. The second pass works their edits out again. */
#include "rules/analysis.h"

#define FAILS "and the viewer fails on that"

static const struct {
    enum mark mark;
    enum rule rule;
    const char *noun, *message;
} simple_marks[] = {
    {MARK_NO_NAME, RULE_MISSING_NAME, "event", "an event has no name, " FAILS},
    {MARK_NO_CATEGORY, RULE_MISSING_CATEGORY, "event",
     "a span has no category, which the viewer needs"},
    {MARK_BAD_ARGS, RULE_BAD_ARGS, "event", "an event's args is not an object, " FAILS},
    {MARK_QUOTED_NUMBER, RULE_QUOTED_NUMBER, "event",
     "a time or metric is a string instead of a number"},
    {MARK_BAD_KERNEL_ARGUMENT, RULE_BAD_KERNEL_ARGUMENT, "kernel",
     "a kernel's device, occupancy or blocks per SM is not a usable number, " FAILS},
    {MARK_NEW_RUNTIME, RULE_RUNTIME_HIDDEN, "call",
     "TensorBoard will ignore runtime calls: Runtime is 0, no operator has device time, and steps "
     "end before their GPU work"},
    {MARK_NEW_CATEGORY, RULE_NEW_CATEGORIES, "event",
     "torch-tb-profiler 0.4.0 would miss steps or kernels; 0.4.3 reads them"},
    {MARK_GPU_COPY, RULE_GPU_ANNOTATION_COPY, "event",
     "TensorBoard will count steps or collectives twice, from their copies on the GPU"},
    {MARK_SYNONYM, RULE_COLLECTIVE_NAME, "event",
     "TensorBoard does not know a collective's newer name, and will not count it as communication"},
    {MARK_OTHER_COLLECTIVE, RULE_COLLECTIVE_UNKNOWN, "event",
     "TensorBoard cannot count all_to_all, send, recv or barrier as communication; `tracefix "
     "summary` does"},
    {MARK_MEMORY_SPAN, RULE_MEMORY_SPANS, "event",
     "[memory] events are spans instead of instants, so there is no Memory view"},
    {MARK_SUB_MICROSECOND, RULE_SUB_MICROSECOND, "kernel",
     "HTA will round a kernel shorter than a microsecond to -1 us; the file is right"},
};

void check_fields(struct analysis *analysis)
{
    struct findings *findings = analysis->findings;
    for (size_t i = 0; i < COUNT_OF(simple_marks); i++)
        findings_add(findings, simple_marks[i].rule, marked(analysis, simple_marks[i].mark),
                     simple_marks[i].noun, "%s", simple_marks[i].message);

    findings_add(findings, RULE_MISSING_TIME, marked(analysis, MARK_NO_START), "event",
                 "an event has no usable ts, so it cannot be kept");
    findings_add(findings, RULE_MISSING_TIME, marked(analysis, MARK_NO_DURATION), "event",
                 "an event has no usable dur, " FAILS);
    findings_add(
        findings, RULE_BAD_STEP_NAME,
        marked(analysis, findings->target == TARGET_HTA ? MARK_STEP_LOOKALIKE : MARK_BAD_STEP_NAME),
        "event", "a name starts with ProfilerStep but has no step number, " FAILS);
    findings_add(findings, RULE_MISSING_DEVICE, marked(analysis, MARK_DEVICE_IN_PID), "kernel",
                 "a kernel has no args.device, so the GPU Summary will miss it");
    finding_set_fixable(
        findings_add(findings, RULE_MISSING_DEVICE, marked(analysis, MARK_NO_DEVICE), "kernel",
                     "a kernel names no device below %d, so the GPU Summary will miss it",
                     MAX_DEVICES),
        false);
}
