/* Times that cannot be true, or that a viewer cannot hold. */
#include "base/text.h"
#include "rules/analysis.h"
#include "json/number.h"

/* Kineto rounds its base time down to a multiple of this: a quarter of a year. */
#define BASE_GRID (7889238 * SECOND)

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct day *)a)->starts.start, ((const struct day *)b)->starts.start);
}

/* The largest run of events without a gap of more than a day. */
static struct range main_cluster(const struct index *index)
{
    struct range best = NO_RANGE;
    struct range run = NO_RANGE;
    uint64_t best_count = 0;
    uint64_t count = 0;
    VECTOR_EACH (const struct day, day, &index->days) {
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

static void check_strays(struct analysis *analysis)
{
    struct index *index = &analysis->index;
    VECTOR_SORT(&index->days, by_start);
    analysis->starts = main_cluster(index);
    struct tally strays = {.first.line = UINT64_MAX};
    VECTOR_EACH (const struct day, day, &index->days) {
        if (day->starts.end < analysis->starts.start || day->starts.start > analysis->starts.end) {
            strays.count += day->count;
            strays.first.line = MIN(strays.first.line, day->line);
        }
    }
    uint64_t untimed = marked(analysis, MARK_NO_START).count;
    analysis->usable = strays.count + untimed < index->events;
    if (analysis->usable)
        findings_add(analysis->findings, RULE_STRAY_TIME, strays, "event",
                     "an event lies more than a day from the rest, which squeezes the timeline; it "
                     "cannot be kept");
    else
        findings_add(analysis->findings, RULE_NO_EVENTS, ONCE, NULL,
                     "no event has a usable ts; times must be numbers of microseconds");
}

static void mend_duration(struct analysis *analysis, struct span *span, struct span_tally *mended)
{
    span->end = span->start;
    span_set(span, SPAN_RESIZED, wants(analysis, RULE_BAD_DURATION));
    span_tally_add(mended, span);
}

/* A step of no length would hide what ran in it, so it gets the most that it can have lasted. */
static void stretch_steps(struct analysis *analysis)
{
    struct index *index = &analysis->index;
    int64_t next = MAX(analysis->spans.end, analysis->starts.end);
    for (size_t i = index->steps.count; i-- > 0;) {
        struct span *span = step_span(index, &index->steps.items[i]);
        if (span->flags & SPAN_VOID)
            continue;
        if (span->flags & SPAN_RESIZED)
            span->end = next;
        next = span->start;
    }
}

static void rebase(struct analysis *analysis)
{
    struct findings *findings = analysis->findings;
    int64_t first = analysis->starts.start;
    if (first > analysis->starts.end)
        return; /* only metadata, which has no times */
    int64_t base = analysis->header.base;
    int64_t to_grid = (base + first) / BASE_GRID * BASE_GRID - base;
    if (first > EXACT_IN_DOUBLE && base + first > 0 && base + first < NUMBER_LIMIT &&
        findings_add(findings, RULE_EPOCH_TIME, marked(analysis, MARK_FRACTION), "event",
                     "times are too large for the viewer's doubles to hold their fractions, so it "
                     "will misplace or drop spans"))
        analysis->shift = to_grid;
    if (first < 0 && base + first > -NUMBER_LIMIT / 2 &&
        analysis->starts.end - first < EXACT_IN_DOUBLE &&
        findings_add(findings, RULE_NEGATIVE_TIME, ONCE, NULL,
                     "Perfetto will drop the first %s, where times are negative",
                     say_time(-(double)first).text))
        analysis->shift = (first - MICROSECOND + 1) / MICROSECOND * MICROSECOND;
}

void mend_times(struct analysis *analysis)
{
    check_strays(analysis);
    if (!analysis->usable)
        return;
    struct range starts = analysis->starts;
    struct span_tally mended = {0};
    analysis->spans = NO_RANGE;
    VECTOR_EACH (struct span, span, &analysis->index.spans) {
        if (span->start < starts.start || span->start > starts.end)
            span_set(span, SPAN_VOID, true);
        if (span->flags & SPAN_VOID)
            continue;
        if (span->kind == KIND_MEMORY)
            span->end = wants(analysis, RULE_MEMORY_SPANS) ? span->start : span->end;
        if (span->end < span->start || span->end > starts.end + DAY || span->end >= NUMBER_LIMIT)
            mend_duration(analysis, span, &mended);
        range_include(&analysis->spans, span->start, span->end);
    }
    if (findings_add(
            analysis->findings, RULE_BAD_DURATION, placed(analysis, mended), "span",
            "a duration is negative or absurdly long, which wrecks totals and the timeline"))
        stretch_steps(analysis);
    rebase(analysis);
}

static void check_window(struct analysis *analysis)
{
    int64_t end = analysis->index.window_end;
    if (end < analysis->starts.start || end > analysis->starts.end)
        return;
    /* GPU work that was under way at the end is allowed to finish, so some slack is normal. */
    int64_t limit = end + (end - analysis->starts.start) / 10;
    if (analysis->spans.end <= limit)
        return;
    struct span_tally late = {0};
    int64_t last = end;
    VECTOR_EACH (const struct span, span, &analysis->index.spans) {
        if (span->start <= end && span->end > limit && !(span->flags & SPAN_VOID)) {
            span_tally_add(&late, span);
            last = MAX(last, span->end);
        }
    }
    findings_add(analysis->findings, RULE_OUTLASTS_CAPTURE, placed(analysis, late), "span",
                 "a span ends %s after a recording of %s did, so its duration cannot be trusted",
                 say_time((double)(last - end)).text,
                 say_time((double)(end - analysis->starts.start)).text);
}

static void check_streams(struct analysis *analysis)
{
    const struct index *index = &analysis->index;
    struct span_tally covering = {0};
    VECTOR_EACH (const struct lane, lane, &index->lanes.all) {
        const struct span *latest = NULL;
        const struct span *counted = NULL;
        for (size_t i = 0; (lane->kinds & KERNEL_KINDS) && i < lane->count; i++) {
            const struct span *span = lane_span(index, lane, i);
            if (!span_is(span, KERNEL_KINDS) || span->end - span->start <= MICROSECOND)
                continue;
            if (!latest || span->end >= latest->end) {
                latest = span;
            } else if (latest != counted && index->works.items[span->ref].correlation !=
                                                index->works.items[latest->ref].correlation) {
                /* The kernels of one graph launch may well run side by side. */
                span_tally_add(&covering, counted = latest);
            }
        }
    }
    findings_add(analysis->findings, RULE_KERNEL_COVERS_KERNELS, placed(analysis, covering),
                 "kernel",
                 "a kernel lasts over later kernels of its own stream, so GPU time is too high");
}

void check_times(struct analysis *analysis)
{
    check_window(analysis);
    if (is_pytorch(analysis))
        check_streams(analysis);
}
