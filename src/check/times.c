/* Times that cannot be true, or that a viewer cannot hold. */
#include "base/text.h"
#include "check/json_check.h"
#include "json/number.h"

/* Kineto rounds its base time down to a multiple of this: a quarter of a year. */
#define BASE_GRID (7889238 * SECOND)

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct day *)a)->starts.start, ((const struct day *)b)->starts.start);
}

/* The largest run of events without a gap of more than a day. */
static struct range main_cluster(const struct trace *trace)
{
    struct range best = NO_RANGE;
    struct range run = NO_RANGE;
    uint64_t best_count = 0;
    uint64_t count = 0;
    VECTOR_EACH (const struct day, day, &trace->days) {
        if (day->starts.start <= -NUMBER_LIMIT || day->starts.end >= NUMBER_LIMIT)
            continue;
        if (count > 0 && day->starts.start - run.end > DAY) {
            run = NO_RANGE;
            count = 0;
        }
        range_include(&run, day->starts.start, day->starts.end);
        /* Writers put 0 for a time that they do not know, so many of them prove nothing. */
        count += day->starts.start == 0 && day->starts.end == 0 ? 1 : day->count;
        if (count >= best_count) {
            best = run;
            best_count = count;
        }
    }
    return best;
}

static void check_strays(struct json_check *check)
{
    struct trace *trace = &check->trace;
    VECTOR_SORT(&trace->days, by_start);
    check->starts = main_cluster(trace);
    struct tally strays = {.first.line = UINT64_MAX};
    VECTOR_EACH (const struct day, day, &trace->days) {
        if (day->starts.end < check->starts.start || day->starts.start > check->starts.end) {
            strays.count += day->count;
            strays.first.line = MIN(strays.first.line, day->line);
        }
    }
    uint64_t untimed = flagged(check, FLAG_NO_START).count;
    check->usable = strays.count + untimed < trace->events;
    if (check->usable)
        findings_add(check->findings, RULE_STRAY_TIME, strays, "event",
                     "an event lies more than a day from the rest, which squeezes the timeline; it "
                     "cannot be kept");
    else
        findings_add(check->findings, RULE_NO_EVENTS, ONCE, NULL,
                     "no event has a usable ts; times must be numbers of microseconds");
}

static void recover_duration(struct json_check *check, struct span *span,
                             struct span_tally *recovered)
{
    span->end = span->start;
    span_set(span, SPAN_RESIZED, wants(check, RULE_BAD_DURATION));
    span_tally_add(recovered, span);
}

/* A step of no length would hide what ran in it, so it gets the most that it can have lasted. */
static void stretch_steps(struct json_check *check)
{
    struct trace *trace = &check->trace;
    int64_t next = MAX(check->spans.end, check->starts.end);
    for (size_t i = trace->steps.count; i-- > 0;) {
        struct span *span = step_span(trace, &trace->steps.items[i]);
        if (span->flags & SPAN_VOID)
            continue;
        if (span->flags & SPAN_RESIZED)
            span->end = next;
        next = span->start;
    }
}

static void rebase(struct json_check *check)
{
    struct findings *findings = check->findings;
    int64_t first = check->starts.start;
    if (first > check->starts.end)
        return; /* only metadata, which has no times */
    int64_t base = check->header.base;
    int64_t to_grid = (base + first) / BASE_GRID * BASE_GRID - base;
    if (first > EXACT_IN_DOUBLE && base + first > 0 && base + first < NUMBER_LIMIT &&
        findings_add(findings, RULE_EPOCH_TIME, flagged(check, FLAG_FRACTION), "event",
                     "times are too large for the viewer's doubles to hold their fractions, so it "
                     "will misplace or drop spans"))
        check->shift = to_grid;
    if (first < 0 && base + first > -NUMBER_LIMIT / 2 &&
        check->starts.end - first < EXACT_IN_DOUBLE &&
        findings_add(findings, RULE_NEGATIVE_TIME, ONCE, NULL,
                     "Perfetto will drop the first %s, where times are negative",
                     format_time(-(double)first).text))
        check->shift = (first - MICROSECOND + 1) / MICROSECOND * MICROSECOND;
}

void check_durations(struct json_check *check)
{
    check_strays(check);
    if (!check->usable)
        return;
    struct range starts = check->starts;
    struct span_tally recovered = {0};
    check->spans = NO_RANGE;
    VECTOR_EACH (struct span, span, &check->trace.spans) {
        if (span->start < starts.start || span->start > starts.end)
            span_set(span, SPAN_VOID, true);
        if (span->flags & SPAN_VOID)
            continue;
        if (span->kind == KIND_MEMORY)
            span->end = wants(check, RULE_MEMORY_SPANS) ? span->start : span->end;
        if (span->end < span->start || span->end > starts.end + DAY || span->end >= NUMBER_LIMIT)
            recover_duration(check, span, &recovered);
        range_include(&check->spans, span->start, span->end);
    }
    if (findings_add(
            check->findings, RULE_BAD_DURATION, with_line_number(check, recovered), "span",
            "a duration is negative or absurdly long, which wrecks totals and the timeline"))
        stretch_steps(check);
    rebase(check);
}

static void check_window(struct json_check *check)
{
    int64_t end = check->trace.window_end;
    if (end < check->starts.start || end > check->starts.end)
        return;
    /* GPU work that was under way at the end is allowed to finish, so some slack is normal. */
    int64_t limit = end + (end - check->starts.start) / 10;
    if (check->spans.end <= limit)
        return;
    struct span_tally late = {0};
    int64_t last = end;
    VECTOR_EACH (const struct span, span, &check->trace.spans) {
        if (span->start <= end && span->end > limit && !(span->flags & SPAN_VOID)) {
            span_tally_add(&late, span);
            last = MAX(last, span->end);
        }
    }
    findings_add(check->findings, RULE_OUTLASTS_CAPTURE, with_line_number(check, late), "span",
                 "a span ends %s after a recording of %s did, so its duration cannot be trusted",
                 format_time((double)(last - end)).text,
                 format_time((double)(end - check->starts.start)).text);
}

static void check_streams(struct json_check *check)
{
    const struct trace *trace = &check->trace;
    struct span_tally covering = {0};
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        const struct span *latest = NULL;
        const struct span *counted = NULL;
        for (size_t i = 0; (track->kinds & KERNEL_KINDS) && i < track->count; i++) {
            const struct span *span = track_span(trace, track, i);
            if (!span_is(span, KERNEL_KINDS) || span->end - span->start <= MICROSECOND)
                continue;
            if (!latest || span->end >= latest->end) {
                latest = span;
            } else if (latest != counted && trace->device_ops.items[span->ref].correlation !=
                                                trace->device_ops.items[latest->ref].correlation) {
                /* The kernels of one graph launch may well run side by side. */
                span_tally_add(&covering, counted = latest);
            }
        }
    }
    findings_add(check->findings, RULE_KERNEL_COVERS_KERNELS, with_line_number(check, covering),
                 "kernel",
                 "a kernel lasts over later kernels of its own stream, so GPU time is too high");
}

void check_times(struct json_check *check)
{
    check_window(check);
    if (is_pytorch(check))
        check_streams(check);
}
