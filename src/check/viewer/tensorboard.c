#include "check/viewer/tensorboard.h"

#include "base/text.h"
#include "check/viewer/viewer.h"
#include "import/file_names.h"

/* It follows StepParser.update_device_steps() in event_parser.py. */
size_t steps_kept_by_plugin(const struct repair_plan *plan)
{
    const struct marker *steps = plan->trace->steps.items;
    size_t kept = plan->step_count;
    while (kept > 0 && steps[kept - 1].launched == 0)
        kept--;
    if (kept == 0)
        return plan->step_count;
    return kept - (kept > 1 && steps[kept - 2].launched * 4 > steps[kept - 1].launched * 5);
}

/* The plugin reads only X events, and has categories only for CUDA's kind of device work. */
static void check_unread_spans(struct json_check *check)
{
    const kind_set unused = KIND_BIT(KIND_OTHER) | KIND_BIT(KIND_BOOKKEEPING) | KIND_BIT(KIND_END);
    const unsigned pair = SPAN_PAIRED | SPAN_UNPAIRED;
    struct span_tally paired = {0};
    struct span_tally foreign = {0};
    VECTOR_EACH (const struct span, span, &check->trace->spans) {
        if (!(span->flags & (pair | SPAN_FOREIGN)) || (span->flags & SPAN_VOID) ||
            span_is(span, unused))
            continue;
        if (span->flags & SPAN_FOREIGN) {
            if (span_is(span, DEVICE_KINDS))
                span_tally_add(&foreign, span);
        } else if (wants(check, RULE_PAIRED_SPANS)) {
            span_tally_add(&paired, span);
            plan_add(&check->plan, span, EDIT_JOINED);
        }
    }
    findings_add(check->findings, RULE_PAIRED_SPANS, with_line_number(check, paired), "span",
                 "TensorBoard will ignore PyTorch events that are written as B and E");
    findings_add(check->findings, RULE_DEVICE_HIDDEN, with_line_number(check, foreign), "event",
                 "TensorBoard knows nothing of this device's events, and will show the host alone; "
                 "`tracefix summary` and Perfetto show them");
}

static bool has_operators(const struct repair_plan *plan)
{
    VECTOR_EACH (const struct span, span, &plan->trace->spans)
        if (plan_is(plan, span, OPERATOR_KINDS) && !(span->flags & SPAN_VOID) &&
            !plan_hides(plan, span))
            return true;
    return false;
}

static void check_overview(struct json_check *check)
{
    struct findings *findings = check->findings;
    if (check->plan.step_count == 0 && !has_operators(&check->plan))
        findings_add(findings, RULE_NO_HOST_EVENTS, ONCE, NULL,
                     "there is no operator either, so TensorBoard shows a step time of -1.8e19 us; "
                     "add ProfilerActivity.CPU to activities, or repair with --infer-steps");
    if (flagged(check, FLAG_KERNEL).count > 0 &&
        json_element(check->notes->header.devices, 0).size == 0)
        findings_add(findings, RULE_NO_DEVICE_PROPERTIES, ONCE, NULL,
                     "the header has no deviceProperties, so the GPU Summary lacks the GPU's name "
                     "and memory");
    size_t dropped = check->plan.step_count - steps_kept_by_plugin(&check->plan);
    findings_add(
        findings, RULE_STEPS_DROPPED, (struct tally){.count = dropped}, NULL,
        "TensorBoard's Overview will drop the last %s, for launching too little on the GPU",
        format_count(dropped, "step").text);
}

static bool check_for_tensorboard(struct json_check *check)
{
    if (is_pytorch(check))
        check_unread_spans(check);
    if (!plan_operator_trees(check) || !plan_links(check))
        return false;
    if (is_pytorch(check))
        check_overview(check);
    if (check->notes->reading.document.bracket_after_events &&
        flagged(check, FLAG_KERNEL).count > 0)
        findings_add(check->findings, RULE_EVENTS_NOT_LAST, ONCE, NULL,
                     "an array follows the events, so TensorBoard's Trace view will break or lose "
                     "its GPU counters");
    return true;
}

const struct viewer tensorboard_viewer = {
    .title = "TensorBoard",
    .open_command = "Open it with: tensorboard --logdir ",
    .opens = OPENS_LOGDIR,
    .suffix = PLUGIN_SUFFIX,
    .gzip_suffix = PLUGIN_SUFFIX ".gz",
    .reads_xplane = XPLANE_AS_IT_IS,
    .size_limit = 500000000,
    .step_category = "cpu_op",
    .check = check_for_tensorboard,
};
