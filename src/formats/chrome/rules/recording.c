/* What a PyTorch recording lacks, and what to change in the profiling code. */
#include "analyze/losses.h"
#include "base/text.h"
#include "formats/chrome/rules/json_check.h"
#include "privacy/mask.h"

#define LONGEST_QUOTE 300

/* The first warning would be of no use without the others, which say what came of it. */
void quote_profiler(const struct json_check *check, struct buffer *out)
{
    const struct profiler *profiler = check->trace->profiler;
    struct slice warnings = document_get(&check->notes->reading.document, "profilerWarnings");
    struct buffer decoded = {0};
    for (struct json_items line = json_items_of(warnings); profiler && json_next(&line);) {
        buffer_puts(&decoded, decoded.size > 0 ? " " : "");
        if (json_is_string(line.value))
            json_decode(&decoded, without_quotes(line.value));
    }
    struct buffer quote = {0};
    mask_text(&quote, buffer_slice(&decoded));
    if (profiler && quote.size > 0)
        buffer_printf(out, ". %s warned: \"%.*s\"", profiler->name,
                      SLICE_ARGS(utf8_prefix(buffer_slice(&quote), LONGEST_QUOTE)));
    out->failed |= decoded.failed || quote.failed;
    buffer_free(&decoded);
    buffer_free(&quote);
}

static void check_absent_kernels(struct json_check *check, const struct losses *losses)
{
    struct findings *findings = check->findings;
    const struct trace *trace = check->trace;
    const struct backend *backend = trace_backend(trace);
    bool was_used = losses->launches > 0 || trace->device_ops.count > 0 ||
                    flagged(check, FLAG_NCCL).count > 0 ||
                    flagged(check, FLAG_LEGACY_GPU).count > 0;
    struct buffer cause = {0};
    if (trace->profiler)
        buffer_printf(&cause, "if the job used a GPU, %s", trace->profiler->how_to_record_kernels);
    else if (trace->producer == PRODUCER_LEGACY)
        buffer_puts(&cause, "only a PyTorch with Kineto records them");
    else if (losses->launches > 0)
        buffer_printf(
            &cause, "%s failed or was busy with counters: look for its errors in the job's output",
            backend->tracer);
    else if (was_used && backend->activity)
        buffer_printf(&cause,
                      "the job used a GPU, so check that the profiler has %s and that %s loads",
                      backend->activity, backend->tracer);
    else if (trace->backend && trace->calls.count > 0)
        buffer_printf(&cause, "none was launched while it recorded");
    else if (!backend->activity)
        buffer_printf(&cause, "the job ran on %s, whose kernels only %s records", backend->name,
                      backend->tracer);
    else if (trace->backend)
        buffer_printf(&cause,
                      "the %s's profiler recorded no work; if the job used it, check that "
                      "activities has %s and that %s loads",
                      backend->device, backend->activity, backend->tracer);
    else
        buffer_printf(&cause, "if the job used a GPU, add %s to activities", backend->activity);
    size_t plain_size = cause.size;
    quote_profiler(check, &cause);
    was_used |= cause.size > plain_size;
    struct finding *finding =
        findings_add(findings, RULE_NO_KERNELS, ONCE, NULL, "there are no GPU kernels%s; %s",
                     trace->profiler ? "" : ", and so no GPU Summary", buffer_text(&cause));
    if (!was_used)
        finding_soften(findings, finding, TRACEFIX_NOTE);
    findings->failed |= cause.failed;
    buffer_free(&cause);
}

static bool loses_events(enum rule rule)
{
    return rule == RULE_GZIP_DAMAGED || rule == RULE_ARCHIVE_DAMAGED || rule == RULE_TRUNCATED ||
           rule == RULE_DAMAGED_HEAD || rule == RULE_TORN_EVENT || rule == RULE_NUL_TAIL;
}

/*
 * A repair makes a damaged file valid, but brings back no event. So the damage that its record
 * names is still a gap, unless the user accepts that with --ignore.
 */
static void note_repaired_damage(struct json_check *check)
{
    const int most_records = 16;
    struct slice record = document_get(&check->notes->reading.document, "tracefix");
    for (int depth = 0; record.size > 0 && depth < most_records; depth++) {
        for (struct json_items fix = json_items_of(json_member(record, "fixes"));
             json_next(&fix);) {
            enum rule rule = rule_find(fix.key);
            if (loses_events(rule) && !check->options->rules.ignored[rule])
                findings_note_gap(check->findings, rule, NULL);
        }
        record = json_member(record, "earlier");
    }
}

/* `quote` is what the profiler warned of, if anything. */
static void check_losses(struct json_check *check, const char *quote)
{
    struct findings *findings = check->findings;
    const struct backend *backend = trace_backend(check->trace);
    struct losses losses = find_losses(check->trace);
    findings_add(
        findings, RULE_UNKNOWN_DEVICE, with_line_number(check->trace, losses.unknown), "span",
        "a process holds events that tracefix does not understand; if it is an accelerator, "
        "its work is in none of the figures");
    if (check->trace->kernel_count == 0 &&
        (losses.unknown.count == 0 || check->options->gate.required[RULE_NO_KERNELS]))
        check_absent_kernels(check, &losses);
    findings_add(
        findings, RULE_GRAPH_WITHOUT_KERNELS, with_line_number(check->trace, losses.replays),
        "replay",
        "a graph was replayed, but none of its kernels was recorded, so %s time is far too low; "
        "start the profiler before the graph is captured, or record without graphs%s",
        backend->device, quote);
    if (is_serious_loss(&losses, losses.trailing)) {
        findings_add(findings, RULE_KERNELS_STOP_EARLY,
                     with_line_number(check->trace, losses.trailing), "launch",
                     "kernels stop while launches go on, so the %s looks idle at the end; the "
                     "buffer of %s filled or it failed: record fewer steps%s",
                     backend->device, backend->tracer, quote);
        return;
    }
    struct finding *finding = findings_add(
        findings, RULE_LAUNCHES_WITHOUT_KERNELS, with_line_number(check->trace, losses.missing),
        "launch",
        "%s of %s have no kernel, so %s time is too low; look for errors of %s in the job's "
        "output%s",
        format_number(losses.missing.count).text, format_count(losses.launches, "launch").text,
        backend->device, backend->tracer, is_serious_loss(&losses, losses.missing) ? quote : "");
    if (!is_serious_loss(&losses, losses.missing))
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
        struct slice log = document_get(&check->notes->reading.document, levels[level]);
        for (struct json_items line = json_items_of(log); json_next(&line);)
            if (json_is_string(line.value) && (level == 0 || tells_of_loss(line.value)) &&
                lines.count++ == 0)
                first = without_quotes(line.value);
    }
    struct buffer decoded = {0};
    struct buffer quote = {0};
    json_decode(&decoded, first);
    /* A credential that is cut in two would no longer be known for one. */
    mask_text(&quote, buffer_slice(&decoded));
    findings_add(check->findings, RULE_KINETO_ERROR, lines, "line", "Kineto logged \"%.*s\"",
                 SLICE_ARGS(utf8_prefix(buffer_slice(&quote), LONGEST_QUOTE)));
    check->findings->failed |= decoded.failed || quote.failed;
    buffer_free(&decoded);
    buffer_free(&quote);
}

/* A server's iterations will do: tracefix measures them, and a repair makes them steps. */
static void check_absent_steps(struct json_check *check)
{
    const struct trace *trace = check->trace;
    if (trace->iterations.count > 0 || (trace->steps.count > 0 && !has_steps_for_viewer(check)))
        return;
    /* Such a profiler has no way to mark steps, so that their absence is no mistake. */
    if (trace->profiler)
        finding_soften(check->findings,
                       findings_add(check->findings, RULE_NO_STEPS, ONCE, NULL,
                                    "%s marks no steps, so a summary looks for the job's loop, and "
                                    "so does a repair with --infer-steps; to show it the loop, %s",
                                    trace->profiler->name, trace->profiler->how_to_mark_steps),
                       TRACEFIX_NOTE);
    else
        findings_add(
            check->findings, RULE_NO_STEPS, ONCE, NULL,
            "there are no steps, so viewers show one over everything; give the profiler a schedule "
            "and call prof.step() after each iteration, or repair with --infer-steps");
}

static void check_absent_allocations(struct json_check *check)
{
    struct slice asked = document_get(&check->notes->reading.document, "profile_memory");
    if ((json_whole(asked, 0) == 1 || slice_is(asked, "true")) &&
        !trace_has_kinds(check->trace, KIND_BIT(KIND_MEMORY)))
        findings_add(check->findings, RULE_NO_ALLOCATIONS, ONCE, NULL,
                     "profile_memory was on, but no allocation was recorded, so there is no Memory "
                     "view and no figure for memory");
}

/* PyTorch's rules ask nothing of another tool's trace, unless the user does. */
static void check_requirements(struct json_check *check)
{
    static const struct {
        enum rule absence;
        kind_set kinds;
        const char *what;
    } things[] = {
        {RULE_NO_STEPS, MARKER_KINDS, "steps"},
        {RULE_NO_KERNELS, KERNEL_KINDS, "kernels"},
        {RULE_NO_DATALOADER, KIND_BIT(KIND_DATALOADER) | DATASET_KINDS, "input pipeline"}};
    const struct trace *trace = check->trace;
    for (size_t i = 0; i < COUNT_OF(things); i++)
        if (check->options->gate.required[things[i].absence] &&
            !(trace->framework && trace_has_kinds(trace, things[i].kinds)))
            findings_add(check->findings, things[i].absence, ONCE, NULL,
                         "this was required, but tracefix finds no %s in the trace",
                         things[i].what);
}

void check_recording(struct json_check *check)
{
    note_repaired_damage(check);
    struct findings *findings = check->findings;
    const struct trace *trace = check->trace;
    if (!is_pytorch(check)) {
        check_requirements(check);
        if (trace->spans.count == 1000000 || trace->spans.count == 5000000)
            finding_set_fixable(
                findings_add(findings, RULE_CAPPED_JSON, ONCE, NULL,
                             "exactly %s suggest TensorFlow's or JAX's cap; `tracefix "
                             "repair --for perfetto` on the xplane gives all of them",
                             format_count(trace->spans.count, "span").text),
                false);
        return;
    }
    if (check->trace->producer == PRODUCER_LEGACY)
        findings_add(findings, RULE_NO_KINETO, ONCE, NULL,
                     "recorded without Kineto, which PyTorch needs to record kernels even on a "
                     "GPU; no repair brings them back: use a build where "
                     "torch.autograd.kineto_available() is True, with torch.profiler.profile");
    if (check->notes->header.is_lean)
        findings_add(findings, RULE_LEAN_COPY, ONCE, NULL,
                     "this copy was written with --lean, and has no ids to tie kernels to launches "
                     "and steps; only Perfetto shows it rightly");
    check_absent_steps(check);
    check_absent_allocations(check);
    struct buffer quote = {0};
    quote_profiler(check, &quote);
    check_losses(check, buffer_text(&quote));
    findings->failed |= quote.failed;
    buffer_free(&quote);
    if (flagged(check, FLAG_DATALOADER).count == 0 &&
        (!trace->profiler || check->options->gate.required[RULE_NO_DATALOADER]))
        findings_add(findings, RULE_NO_DATALOADER, ONCE, NULL,
                     "there are no DataLoader calls, so its time is 0; to measure input, iterate a "
                     "torch.utils.data.DataLoader inside the profiled loop");
    check_log(check);
}
