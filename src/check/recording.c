/* What a PyTorch recording lacks, and what to change in the profiling code. */
#include "base/text.h"
#include "check/json_check.h"
#include "model/steps.h"
#include "privacy/secrets.h"

/* One launch in this many may lack its kernel before GPU time counts as wrong. */
#define TOLERATED_LOSS 20
#define LONGEST_QUOTE 300

static void check_absent_kernels(struct json_check *check, uint64_t launches)
{
    struct findings *findings = check->findings;
    const struct trace *trace = &check->trace;
    bool gpu_was_used = launches > 0 || trace->device_ops.count > 0 ||
                        flagged(check, FLAG_NCCL).count > 0 ||
                        flagged(check, FLAG_LEGACY_GPU).count > 0;
    const char *cause = "if the job used a GPU, add ProfilerActivity.CUDA to activities";
    if (check->producer == PRODUCER_LEGACY)
        cause = "only a PyTorch with Kineto records them";
    else if (launches > 0)
        cause = "CUPTI failed or was busy with counters: look for its errors in the job's output";
    else if (gpu_was_used)
        cause = "the job used a GPU, so check that activities has ProfilerActivity.CUDA and that "
                "CUPTI loads";
    struct finding *finding =
        findings_add(findings, RULE_NO_KERNELS, ONCE, NULL,
                     "there are no GPU kernels, and so no GPU Summary; %s", cause);
    if (!gpu_was_used)
        finding_soften(findings, finding, TRACEFIX_NOTE);
}

static bool is_unanswered(const struct trace *trace, const struct span *span)
{
    return span->kind == KIND_LAUNCH && !(span->flags & (SPAN_HAS_WORK | SPAN_VOID)) &&
           trace->calls.items[span->ref].correlation != 0 &&
           (trace->steps.count == 0 || step_of_call(trace, span));
}

static void check_launches(struct json_check *check)
{
    struct findings *findings = check->findings;
    const struct trace *trace = &check->trace;
    uint64_t launches = 0;
    int64_t last_answered = INT64_MIN;
    struct span_tally missing = {0};
    struct span_tally trailing = {0};
    for (size_t i = 0; trace->calls.count > 0 && i < trace->spans.count; i++) {
        const struct span *span = &trace->spans.items[i];
        launches += span->kind == KIND_LAUNCH;
        if (span->kind == KIND_LAUNCH && (span->flags & SPAN_HAS_WORK))
            last_answered = MAX(last_answered, span->start);
        else if (is_unanswered(trace, span))
            span_tally_add(&missing, span);
    }
    for (size_t i = 0; missing.count > 0 && i < trace->spans.count; i++)
        if (trace->spans.items[i].start > last_answered &&
            is_unanswered(trace, &trace->spans.items[i]))
            span_tally_add(&trailing, &trace->spans.items[i]);

    bool has_kernels = flagged(check, FLAG_KERNEL).count > 0;
    if (!has_kernels)
        check_absent_kernels(check, launches);
    if (has_kernels && last_answered > INT64_MIN && trailing.count * TOLERATED_LOSS >= launches) {
        findings_add(findings, RULE_KERNELS_STOP_EARLY, with_line_number(check, trailing), "launch",
                     "kernels stop while launches go on, so the GPU looks idle at the end; CUPTI's "
                     "buffer filled or it failed: record fewer steps");
        return;
    }
    struct finding *finding = findings_add(
        findings, RULE_LAUNCHES_WITHOUT_KERNELS, with_line_number(check, missing), "launch",
        "%s of %s have no kernel, so GPU time is too low; look for CUPTI's errors in "
        "the job's output",
        format_number(missing.count).text, format_count(launches, "launch").text);
    if (missing.count * TOLERATED_LOSS < launches)
        finding_soften(findings, finding, TRACEFIX_NOTE);
}

static bool tells_of_loss(struct slice line)
{
    return slice_find(line, "Exceeded max GPU buffer count") ||
           slice_find(line, "CollectTrace stopped by") || slice_find(line, "GPU trace is empty") ||
           slice_find(line, "stopped early? = 1");
}

static void check_log(struct json_check *check)
{
    static const char *const levels[] = {"ERROR", "WARNING", "INFO"};
    struct tally lines = {0};
    struct slice first = EMPTY_SLICE;
    for (size_t level = 0; level < COUNT_OF(levels); level++) {
        struct slice log = document_get(&check->reading.document, levels[level]);
        for (struct json_items line = json_items_of(log); json_next(&line);)
            if (json_is_string(line.value) && (level == 0 || tells_of_loss(line.value)) &&
                lines.count++ == 0)
                first = without_quotes(line.value);
    }
    struct buffer masked = {0};
    struct buffer quote = {0};
    secrets_mask(&masked, first);
    json_decode(&quote, buffer_slice(&masked));
    findings_add(check->findings, RULE_KINETO_ERROR, lines, "line", "Kineto logged \"%.*s\"",
                 SLICE_ARGS(utf8_prefix(buffer_slice(&quote), LONGEST_QUOTE)));
    check->findings->failed |= masked.failed || quote.failed;
    buffer_free(&masked);
    buffer_free(&quote);
}

static void check_absent_steps(struct json_check *check)
{
    const struct trace *trace = &check->trace;
    findings_add(
        check->findings, RULE_NO_STEPS, ONCE, NULL,
        "there are no steps, so viewers show one over everything; give the profiler a schedule and "
        "call prof.step() after each iteration, or repair with --infer-steps");
    bool has_host_events = false;
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        for (size_t i = 0; (track->kinds & OPERATOR_KINDS) && !has_host_events && i < track->count;
             i++)
            has_host_events = span_is(track_span(trace, track, i), OPERATOR_KINDS) &&
                              !(track_span(trace, track, i)->flags & SPAN_UNSEEN);
    if (!has_host_events)
        findings_add(check->findings, RULE_NO_HOST_EVENTS, ONCE, NULL,
                     "there is no operator either, so TensorBoard shows a step time of -1.8e19 us; "
                     "add ProfilerActivity.CPU to activities, or repair with --infer-steps");
}

/* PyTorch's rules ask nothing of another tool's trace, unless the user does. */
static void check_requirements(struct json_check *check)
{
    static const enum rule absences[] = {RULE_NO_STEPS, RULE_NO_KERNELS, RULE_NO_DATALOADER};
    for (size_t i = 0; i < COUNT_OF(absences); i++)
        if (check->options->required[absences[i]])
            findings_add(check->findings, absences[i], ONCE, NULL,
                         "this was required, but the trace is not PyTorch's; for TensorFlow or "
                         "JAX, check the xplane");
}

void check_recording(struct json_check *check)
{
    struct findings *findings = check->findings;
    const struct trace *trace = &check->trace;
    if (!is_pytorch(check)) {
        check_requirements(check);
        return;
    }
    if (check->producer == PRODUCER_LEGACY)
        findings_add(findings, RULE_NO_KINETO, ONCE, NULL,
                     "recorded without Kineto, which PyTorch needs to record kernels even on a "
                     "GPU; no repair brings them back: use a build where "
                     "torch.autograd.kineto_available() is True, with torch.profiler.profile");
    if (trace->steps.count == 0)
        check_absent_steps(check);
    check_launches(check);
    if (flagged(check, FLAG_DATALOADER).count == 0)
        findings_add(findings, RULE_NO_DATALOADER, ONCE, NULL,
                     "there are no DataLoader calls, so its time is 0; to measure input, iterate a "
                     "torch.utils.data.DataLoader inside the profiled loop");
    check_log(check);
    findings_add(findings, RULE_RECOMPILE, flagged(check, FLAG_COMPILATION), "event",
                 "torch.compile compiled inside the window, which counts as step time; warm up for "
                 "longer, or see TORCH_LOGS=recompiles");
    if (flagged(check, FLAG_KERNEL).count > 0 && json_element(check->header.devices, 0).size == 0)
        findings_add(findings, RULE_NO_DEVICE_PROPERTIES, ONCE, NULL,
                     "the header has no deviceProperties, so the GPU Summary lacks the GPU's name "
                     "and memory");
    size_t dropped = trace->steps.count - steps_kept_by_plugin(trace);
    findings_add(
        findings, RULE_STEPS_DROPPED, (struct tally){.count = dropped}, NULL,
        "TensorBoard's Overview will drop the last %s, for launching too little on the GPU",
        format_count(dropped, "step").text);
}
