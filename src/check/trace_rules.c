#include "check/trace_rules.h"

#include <inttypes.h>

#include "analyze/losses.h"
#include "base/text.h"
#include "model/tally.h"

#define SLOW_FACTOR 3

struct length {
    int64_t duration;
    const struct marker *step;
};

static int by_kind_and_duration(const void *first, const void *second)
{
    const struct length *a = first;
    const struct length *b = second;
    if (a->step->label != b->step->label)
        return COMPARE(a->step->label, b->step->label);
    return a->duration != b->duration ? COMPARE(a->duration, b->duration)
                                      : COMPARE(b->step, a->step);
}

/* Where a loop only dispatches its work, the steps of a device time that better. */
static const marker_list *timed_steps(const struct trace *trace)
{
    if (!loop_dispatches(trace))
        return &trace->steps;
    return trace->device_steps.count > 0 ? &trace->device_steps : &trace->iterations;
}

/* The lengths are of one kind of step, such as "train" or "eval", and in order. */
static void check_lengths(const struct trace *trace, const struct length *lengths, size_t count,
                          struct findings *findings)
{
    int64_t median = lengths[(count - 1) / 2].duration;
    const struct length *slowest = &lengths[count - 1];
    struct span_tally slow = {0};
    for (const struct length *length = lengths; length <= slowest; length++)
        if (length->duration / SLOW_FACTOR > median)
            span_tally_add(&slow, marker_span(trace, length->step));
    findings_add(findings, RULE_SLOW_STEP, with_line_number(trace, slow), "step",
                 "step %" PRId64 " took %s against a median of %s, which skews the average",
                 slowest->step->number, format_time((double)slowest->duration).text,
                 format_time((double)median).text);
}

void check_step_lengths(const struct trace *trace, struct findings *findings)
{
    VECTOR(struct length) lengths = {0};
    const marker_list *steps = timed_steps(trace);
    if (!VECTOR_RESERVE(&lengths, steps->count)) {
        findings->failed = true;
        return;
    }
    VECTOR_EACH (const struct marker, step, steps)
        if (step->has_work || loop_dispatches(trace))
            lengths.items[lengths.count++] =
                (struct length){range_length(span_time(marker_span(trace, step))), step};
    VECTOR_SORT(&lengths, by_kind_and_duration);
    for (size_t first = 0, end = 1; first < lengths.count; end++) {
        if (end < lengths.count &&
            lengths.items[end].step->label == lengths.items[first].step->label)
            continue;
        check_lengths(trace, lengths.items + first, end - first, findings);
        first = end;
    }
    free(lengths.items);
}

void check_launches(const struct trace *trace, bool is_merged, struct findings *findings)
{
    struct span_tally early = {0};
    struct span_tally unlaunched = {0};
    int64_t most = 0;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops) {
        const struct span *span = work_span(trace, work);
        /* Among Kineto's events, work of an unknown category may have ids of another kind. */
        if ((span->flags & SPAN_VOID) || ((span->flags & SPAN_FOREIGN) && !trace->is_xla))
            continue;
        const struct span *launch = launch_of(trace, span);
        int64_t lead = launch ? launch->start - host_time(trace, span).start : 0;
        if (lead > 0 && !is_merged)
            span_tally_add(&early, span);
        else if (!launch && span_is(span, KERNEL_KINDS) && trace->calls.count > 0 &&
                 !trace->lacks_ids)
            span_tally_add(&unlaunched, span);
        most = MAX(most, lead);
    }
    struct finding *finding =
        findings_add(findings, RULE_KERNEL_BEFORE_LAUNCH, with_line_number(trace, early), "kernel",
                     "a kernel starts up to %s before its launch, by the two clocks",
                     format_time((double)most).text);
    finding_set_fixable(finding, false);
    finding_soften(findings, finding, TRACEFIX_NOTE);
    findings_add(findings, RULE_KERNELS_WITHOUT_LAUNCH, with_line_number(trace, unlaunched),
                 "kernel",
                 "%s of kernels have no launch in the trace, as when they were queued before it "
                 "began; a viewer's tables count them all the same",
                 format_time((double)unlaunched.duration).text);
}

/* Each message gives the fact first, and after a semicolon the profiler's fault and its remedy. */
static void blame_damage(struct findings *findings, struct finding *finding, enum rule damage)
{
    char *message = string_printf("%.*s; they may have been lost with the file's damage (%s)",
                                  (int)strcspn(finding->message, ";"), finding->message,
                                  tracefix_rule(damage)->id);
    findings->failed |= !message;
    if (!message)
        return;
    free(finding->message);
    finding->shown.message = finding->message = message;
}

void weigh_lost_kernels(const struct trace *trace, struct findings *findings)
{
    static const enum rule losses[] = {RULE_NO_KERNELS, RULE_LAUNCHES_WITHOUT_KERNELS,
                                       RULE_KERNELS_STOP_EARLY, RULE_GRAPH_WITHOUT_KERNELS};
    const struct gap *damage = findings_first_gap(findings, GAP_DATA);
    for (size_t i = 0; damage && i < COUNT_OF(losses); i++) {
        struct finding *finding = findings_get(findings, losses[i]);
        if (finding && finding->shown.severity > TRACEFIX_NOTE)
            blame_damage(findings, finding, damage->rule);
    }
    size_t kept = 0;
    VECTOR_EACH (const struct gap, gap, &findings->gaps) {
        struct losses lost =
            gap->rule == RULE_LAUNCHES_WITHOUT_KERNELS ? find_losses(trace) : (struct losses){0};
        if (lost.missing.count == 0 || is_serious_loss(&lost, lost.missing))
            findings->gaps.items[kept++] = *gap;
    }
    findings->gaps.count = kept;
    if (has_untimed_kernels(trace))
        findings_note_gap(findings, RULE_LAUNCHES_WITHOUT_KERNELS, NULL);
}

static void check_compilation(const struct trace *trace, const struct steps *steps,
                              struct findings *findings)
{
    range_list times = {0};
    bool ok = true;
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        for (size_t i = 0; ok && (track->kinds & KIND_BIT(KIND_COMPILATION)) && i < track->count;
             i++)
            if (track_span(trace, track, i)->kind == KIND_COMPILATION)
                ok = ranges_add(&times, span_time(track_span(trace, track, i)));
    }
    ok = ok && ranges_normalize(&times);
    findings->failed |= !ok;
    struct tally inside = {0};
    for (size_t i = 0; ok && i < times.count; i++) {
        int64_t time = ranges_cover(&steps->host, times.items[i]);
        inside.count += time > 0;
        inside.amount += (uint64_t)time;
    }
    free(times.items);
    double window = (double)ranges_cover(&steps->host, (struct range){INT64_MIN, INT64_MAX});
    findings_add(findings, RULE_RECOMPILE, inside, "compilation",
                 "%s compiled for %s, which is %.0f%% of the window and counts as step time; warm "
                 "up for longer, or see %s",
                 trace->framework->compiler, format_time((double)inside.amount).text,
                 100 * (double)inside.amount / MAX(window, 1), trace->framework->recompile_log);
}

static void check_clocks(const struct trace *trace, struct findings *findings)
{
    const struct device *worst = NULL;
    struct tally wrong = {0};
    VECTOR_EACH (const struct device, device, &trace->devices) {
        wrong.count += device->clock_shift != 0;
        if (!worst || llabs(device->clock_shift) > llabs(worst->clock_shift))
            worst = device;
    }
    if (!worst)
        return;
    bool is_early = worst->clock_shift > 0;
    bool can_align = trace_framework(trace)->records_launches;
    struct finding *finding = findings_add(
        findings, RULE_DEVICE_CLOCK, wrong, NULL,
        "the clock of %s %" PRId64
        " is at least %s %s: its work %s. `tracefix summary` allows for that%s",
        trace_backend(trace)->device, worst->number,
        format_time((double)llabs(worst->clock_shift)).text, is_early ? "early" : "late",
        is_early ? "starts before it is launched" : "ends after the host has waited for it",
        can_align ? ", and a repair moves it" : "");
    finding_set_fixable(finding, can_align);
}

void check_trace(const struct trace *trace, const struct steps *steps, struct findings *findings)
{
    if (!trace->framework)
        return;
    /* Each thread of an xplane is stored by itself, so damage can take the markers alone. */
    const char *remedy = findings_get(findings, RULE_TRUNCATED_XPLANE)
                             ? "more steps may have been in the part that is lost"
                         : trace->profiler ? trace->profiler->how_to_mark_steps
                                           : trace->framework->how_to_mark_steps;
    if (steps_cover_little(steps))
        findings_add(
            findings, RULE_STEPS_COVER_LITTLE, ONCE, NULL,
            "only %.1f%% of the recorded work ran during the steps, so their times say little; %s",
            100 * steps->covered, remedy);
    check_compilation(trace, steps, findings);
    check_clocks(trace, findings);
}
