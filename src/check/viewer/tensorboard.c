#include "check/viewer/tensorboard.h"

#include "base/text.h"
#include "check/viewer/viewer.h"
#include "import/file_names.h"

/* The plugin reads only X events, and has categories only for CUDA's kind of device work. */
static void check_unread_spans(struct json_check *check)
{
    const kind_set unused = KIND_BIT(KIND_OTHER) | KIND_BIT(KIND_BOOKKEEPING) | KIND_BIT(KIND_END);
    const unsigned pair = SPAN_PAIRED | SPAN_UNPAIRED;
    if (!(check->trace->span_flags & (pair | SPAN_FOREIGN)))
        return;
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

/* Its communication.py looks for a step that holds the whole of each collective. */
static void check_collectives(struct json_check *check, const range_list *steps)
{
    const struct repair_plan *plan = &check->plan;
    const struct trace *trace = check->trace;
    struct span_tally outside = {0};
    bool any_far = false;
    VECTOR_EACH (const struct collective, collective, &trace->collectives) {
        const struct span *span = &trace->spans.items[collective->span];
        if (plan_kind(plan, span) != KIND_COLLECTIVE || (span->flags & SPAN_VOID))
            continue;
        const struct marker *step = marker_before(trace, &trace->steps, span->start);
        size_t position = step ? (size_t)(step - trace->steps.items) : SIZE_MAX;
        any_far |= position >= steps->count || span->start > marker_span(trace, step)->end;
        /* A device that lags moves the plugin's steps, so that an earlier one may hold it. */
        position = MIN(position, steps->count - 1);
        for (size_t back = 0;
             back < 8 && position > 0 && steps->items[position].start > span->start; back++)
            position--;
        if (span->start < steps->items[position].start || span->end > steps->items[position].end)
            span_tally_add(&outside, span);
    }
    struct finding *finding = findings_add(check->findings, RULE_COLLECTIVE_OUTSIDE_STEPS,
                                           with_line_number(check, outside), "collective",
                                           "a collective lies in none of TensorBoard's steps, so "
                                           "its Distributed view will leave it out");
    if (!any_far)
        finding_soften(check->findings, finding, TRACEFIX_NOTE);
}

static bool check_plugin_steps(struct json_check *check)
{
    range_list steps = {0};
    if (!list_plugin_steps(&check->plan, &steps)) {
        free(steps.items);
        return fail_memory(check->error);
    }
    steps.count = MIN(steps.count, steps_kept_by_plugin(&check->plan));
    struct span_tally swallowed = {0};
    for (size_t i = 0; i < steps.count; i++) {
        const struct span *span = marker_span(check->trace, &check->trace->steps.items[i]);
        if (range_length(steps.items[i]) == 0 && span->end > span->start)
            span_tally_add(&swallowed, span);
    }
    finding_set_fixable(findings_add(check->findings, RULE_ZERO_LENGTH_STEPS,
                                     with_line_number(check, swallowed), "step",
                                     "a step ends before the device work of the one before it "
                                     "does, so TensorBoard gives it no length "
                                     "and divides by that"),
                        false);
    if (steps.count > 0)
        check_collectives(check, &steps);
    free(steps.items);
    return true;
}

static bool has_nested_backward(const struct json_check *check)
{
    const struct json_notes *notes = check->notes;
    for (size_t i = 1; i < notes->backward_roots.count; i++) {
        /*
         * Kineto writes operators in order of their start or of their end, so nested ones are
         * neighbours.
         */
        const struct span *a = &check->trace->spans.items[notes->backward_roots.items[i - 1].span];
        const struct span *b = &check->trace->spans.items[notes->backward_roots.items[i].span];
        if (a->track == b->track && range_overlap(span_time(a), span_time(b)) > MICROSECOND)
            return true;
    }
    return false;
}

static void check_whole_trace(struct json_check *check)
{
    struct findings *findings = check->findings;
    const struct trace *trace = check->trace;
    if (flagged(check, FLAG_OLD_BACKWARD_FLOW).count > 0 &&
        (has_nested_backward(check) || flagged(check, FLAG_EMPTY_HANDED).count > 0))
        findings_add(findings, RULE_NESTED_BACKWARD, flagged(check, FLAG_OLD_BACKWARD_FLOW),
                     "event",
                     "TensorBoard will fail on forward_backward flows that are incomplete, or lead "
                     "into a nested backward pass");
    if (flagged(check, FLAG_KERNEL).count > 0 && range_length(trace->extent) < MICROSECOND)
        findings_add(findings, RULE_TOO_SHORT, ONCE, NULL,
                     "the whole trace lasts %s, and TensorBoard fails below 1 us",
                     format_time((double)range_length(trace->extent)).text);
    if (!is_pytorch(check))
        findings_add(findings, RULE_NO_HOST_EVENTS, ONCE, NULL,
                     "this is not PyTorch's trace, so the plugin finds no step or operator in it; "
                     "use --for perfetto");
}

static bool check_for_tensorboard(struct json_check *check)
{
    if (is_pytorch(check))
        check_unread_spans(check);
    if (!plan_operator_trees(check) || !plan_links(check))
        return false;
    if (is_pytorch(check))
        check_overview(check);
    check_whole_trace(check);
    /* The plugin's steps depend on the device's times, which a shift is about to change. */
    if (!check->plan.has_clock_shifts && !check->is_merged && !check_plugin_steps(check))
        return false;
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
    .needs_numbers = IDS_OF_OPERATORS,
    .step_category = "cpu_op",
    .check = check_for_tensorboard,
};
