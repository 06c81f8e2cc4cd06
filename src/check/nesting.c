/*
 * Spans of one thread that partly overlap. One sweep finds them as viewers do, with a stack of
 * open spans; what becomes of each pair depends on the rule.
 */
#include "base/text.h"
#include "check/json_check.h"

/* Each round does what one more repair would. Real traces settle in two. */
#define MAX_ROUNDS 32
/* The most by which the plugin's doubles misplace an end, in nanoseconds. */
#define DOUBLE_SLACK 2

enum verdict {
    TRIMMED,    /* one of the two has a new end: look again */
    DROP_INNER, /* go on without the later span */
    DROP_OUTER,
};

struct open_span {
    struct span *span;
    double end;
};

struct sweep {
    struct json_check *check;
    uint32_t kinds;
    uint32_t candidates; /* kinds that take part although the plugin does not see them yet */
    unsigned skipped;    /* flags of spans that take no part otherwise */
    bool in_doubles;
    enum verdict (*resolve)(struct sweep *sweep, struct span *outer, struct span *inner);

    VECTOR(struct open_span) stack;
    bool crossed, changed;
    struct span_tally trimmed, moved;
};

/* The microseconds that Python reads for a number of nanoseconds. */
static double as_python_reads(int64_t time)
{
    if (time < EXACT_IN_DOUBLE)
        return (double)time / MICROSECOND;
    int64_t whole = time / MICROSECOND;
    return (double)whole + (double)(time % MICROSECOND) / MICROSECOND;
}

static ALWAYS_INLINE double start_of(const struct sweep *sweep, const struct span *span)
{
    if (sweep->in_doubles)
        return as_python_reads(span->start - sweep->check->shift);
    return (double)(span->start - sweep->check->starts.start);
}

static ALWAYS_INLINE double end_of(const struct sweep *sweep, const struct span *span, double start)
{
    int64_t duration = span->end - span->start;
    return start + (sweep->in_doubles ? as_python_reads(duration) : (double)duration);
}

static bool is_candidate(const struct sweep *sweep, const struct span *span)
{
    return (span->flags & SPAN_UNSEEN) && span_is(span, sweep->candidates);
}

static bool place(struct sweep *sweep, struct span *span)
{
    double start = start_of(sweep, span);
    double end = end_of(sweep, span, start);
    while (sweep->stack.count > 0) {
        struct open_span *outer = &VECTOR_LAST(&sweep->stack);
        if (outer->end <= start) {
            sweep->stack.count--;
            continue;
        }
        if (end <= outer->end)
            break;
        sweep->crossed = true;
        enum verdict verdict = sweep->resolve(sweep, outer->span, span);
        if (verdict == DROP_INNER)
            return true;
        outer->end = end_of(sweep, outer->span, start_of(sweep, outer->span));
        end = end_of(sweep, span, start);
        sweep->stack.count -= verdict == DROP_OUTER;
    }
    return VECTOR_PUSH(&sweep->stack, (struct open_span){span, end});
}

static bool sweep_track(struct sweep *sweep, const struct track *track)
{
    sweep->stack.count = 0;
    sweep->crossed = sweep->changed = false;
    for (size_t i = 0; (track->kinds & sweep->kinds) && i < track->count; i++) {
        struct span *span = track_span(&sweep->check->trace, track, i);
        bool takes_part = span_is(span, sweep->kinds) &&
                          (!(span->flags & sweep->skipped) || is_candidate(sweep, span));
        if (takes_part && !place(sweep, span))
            return fail_memory(sweep->check->error);
    }
    return true;
}

static enum verdict trim(struct sweep *sweep, struct span *span, int64_t end)
{
    if (!(span->flags & SPAN_RESIZED) || sweep->trimmed.count == 0)
        span_tally_add(&sweep->trimmed, span);
    span->end = end;
    span_set(span, SPAN_RESIZED, true);
    sweep->changed = true;
    return TRIMMED;
}

static void move(struct sweep *sweep, struct span *span)
{
    span_tally_add(&sweep->moved, span);
    span_set(span, SPAN_MOVED | SPAN_ASIDE, true);
    sweep->changed = sweep->check->has_moves = true;
}

static enum verdict resolve_python(struct sweep *sweep, struct span *outer, struct span *inner)
{
    bool is_child = inner->ref >> 16 == (outer->ref & 0xffff);
    return is_child && inner->end > outer->end ? trim(sweep, inner, outer->end) : DROP_INNER;
}

static int steadiness(const struct span *span)
{
    return span->kind == KIND_STEP ? 2 : !span_is(span, PYTHON_KINDS);
}

static enum verdict resolve_for_perfetto(struct sweep *sweep, struct span *outer,
                                         struct span *inner)
{
    /* Of equals the shorter moves, since the longer is likelier to have children. */
    bool outer_gives_way = steadiness(outer) != steadiness(inner)
                               ? steadiness(outer) < steadiness(inner)
                               : outer->end - outer->start < inner->end - inner->start;
    move(sweep, outer_gives_way ? outer : inner);
    return outer_gives_way ? DROP_OUTER : DROP_INNER;
}

static enum verdict resolve_for_plugin(struct sweep *sweep, struct span *outer, struct span *inner)
{
    struct json_check *check = sweep->check;
    bool whole = flagged(check, FLAG_FRACTION).count == 0;
    bool are_steps = outer->kind == KIND_STEP && inner->kind == KIND_STEP;
    if (wants(check, RULE_ROUNDED_CHILD) && !(whole && are_steps)) {
        int64_t overshoot = inner->end - outer->end;
        if (whole && overshoot == MICROSECOND)
            return trim(sweep, inner, outer->end);
        if (!whole && llabs(overshoot) <= DOUBLE_SLACK && inner->end > inner->start)
            return trim(sweep, inner, inner->end - 1);
        if (!whole && llabs(outer->end - inner->start) <= DOUBLE_SLACK && outer->end > outer->start)
            return trim(sweep, outer, outer->end - 1);
    }
    bool outer_gives_way =
        !is_candidate(sweep, inner) &&
        (is_candidate(sweep, outer) || (inner->kind == KIND_STEP && outer->kind != KIND_STEP));
    struct span *loser = outer_gives_way ? outer : inner;
    if (is_candidate(sweep, loser))
        span_set(loser, SPAN_REJECTED, true);
    else if (wants(check, RULE_CROSSING_OPERATOR))
        move(sweep, loser);
    return outer_gives_way ? DROP_OUTER : DROP_INNER;
}

struct ranges {
    struct span_tally dataloader, others, left;
};

/* Recasts the candidates that the last sweep did not reject. */
static void recast(struct sweep *sweep, const struct track *track, struct ranges *ranges)
{
    for (size_t i = 0; (track->kinds & sweep->candidates) && i < track->count; i++) {
        struct span *span = track_span(&sweep->check->trace, track, i);
        if (!is_candidate(sweep, span))
            continue;
        if (!(span->flags & SPAN_REJECTED)) {
            span_tally_add(span->kind == KIND_DATALOADER ? &ranges->dataloader : &ranges->others,
                           span);
            span_set(span, SPAN_UNSEEN, false);
            span_set(span, SPAN_RECAST, true);
            sweep->changed = true;
        }
        span_set(span, SPAN_REJECTED, false);
    }
}

static bool settle_track(struct sweep *sweep, const struct track *track, struct ranges *ranges)
{
    for (int round = 0; round < MAX_ROUNDS; round++) {
        if (!sweep_track(sweep, track))
            return false;
        recast(sweep, track, ranges);
        if (!sweep->crossed || !sweep->changed)
            break;
    }
    return true;
}

/* The hidden ranges that may be shown on a track. */
static uint32_t candidates_of(const struct json_check *check, const struct track *track)
{
    bool prefetches = check->trace.steps.count > 0 && !(track->kinds & BIT(KIND_STEP));
    uint32_t kinds = wants(check, RULE_DATALOADER_HIDDEN) && !prefetches ? BIT(KIND_DATALOADER) : 0;
    if (wants(check, RULE_ANNOTATION_HIDDEN))
        kinds |= (RANGE_KINDS & ~BIT(KIND_DATALOADER)) |
                 (check->header.is_lightning ? LIGHTNING_KINDS : 0);
    return kinds;
}

static bool build_plugin_trees(struct sweep *sweep, const struct track *track,
                               struct ranges *ranges)
{
    const struct json_check *check = sweep->check;
    bool lightning = check->header.is_lightning;
    /* For Lightning the plugin ignores Python frames, and gives [pl][profile] a tree of its own. */
    const uint32_t trees[] = {
        BIT(KIND_STEP) | OPERATOR_KINDS |
            (lightning ? BIT(KIND_LIGHTNING_MODULE) : LIGHTNING_KINDS | BIT(KIND_MODULE)),
        lightning ? BIT(KIND_LIGHTNING_PROFILE) : 0,
    };
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        sweep->kinds = trees[i];
        sweep->candidates = candidates_of(check, track) & trees[i];
        if (!settle_track(sweep, track, ranges))
            return false;
    }
    uint32_t worth_showing = candidates_of(check, track) |
                             (wants(check, RULE_DATALOADER_HIDDEN) ? BIT(KIND_DATALOADER) : 0);
    for (size_t i = 0; (track->kinds & worth_showing) && i < track->count; i++) {
        const struct span *span = track_span(&check->trace, track, i);
        if (span_is(span, worth_showing) && (span->flags & SPAN_UNSEEN))
            span_tally_add(&ranges->left, span);
    }
    return true;
}

static bool recover_for_plugin(struct json_check *check)
{
    struct findings *findings = check->findings;
    struct sweep sweep = {check, .skipped = SPAN_UNSEEN | SPAN_MOVED, .in_doubles = true,
                          .resolve = resolve_for_plugin};
    struct ranges ranges = {0};
    bool ok = true;
    VECTOR_EACH (const struct track, track, &check->trace.tracks.all)
        ok = ok && build_plugin_trees(&sweep, track, &ranges);
    free(sweep.stack.items);

    findings_add(
        findings, RULE_ROUNDED_CHILD, with_line_number(check, sweep.trimmed), "operator",
        "TensorBoard will drop an operator that rounding made overlap its parent or neighbour");
    findings_add(findings, RULE_CROSSING_OPERATOR, with_line_number(check, sweep.moved), "operator",
                 "an operator partly overlaps a step or another operator, and TensorBoard will "
                 "drop one of them");
    findings_add(findings, RULE_DATALOADER_HIDDEN, with_line_number(check, ranges.dataloader),
                 "event", "TensorBoard will show 0 for %s of DataLoader time",
                 format_time((double)ranges.dataloader.duration).text);
    findings_add(findings, RULE_ANNOTATION_HIDDEN, with_line_number(check, ranges.others), "event",
                 "TensorBoard will leave out optimizer, DataParallel or Lightning ranges");
    findings_add(findings, RULE_RANGE_LEFT_HIDDEN, with_line_number(check, ranges.left), "event",
                 "a range stays hidden from TensorBoard, since it crosses a step or operator, or "
                 "prefetches in the background");
    return ok;
}

static bool sweep_all(struct sweep *sweep)
{
    bool changed = false;
    VECTOR_EACH (const struct track, track, &sweep->check->trace.tracks.all) {
        if (!sweep_track(sweep, track))
            return false;
        changed = changed || sweep->changed;
    }
    sweep->changed = changed;
    return true;
}

static bool close_calls(struct json_check *check)
{
    struct sweep sweep = {check, PYTHON_KINDS, .resolve = resolve_python, .changed = true};
    bool ok = true;
    /* A span that has become much shorter may no longer be the outer of two with one start. */
    for (int round = 0; ok && sweep.changed && round < MAX_ROUNDS; round++)
        ok = sweep_all(&sweep) &&
             (!sweep.changed || trace_sort(&check->trace, check->threads, check->error));
    free(sweep.stack.items);
    findings_add(check->findings, RULE_UNCLOSED_CALL, with_line_number(check, sweep.trimmed),
                 "call", "a Python call was never closed, and outlasts its caller");
    return ok;
}

static bool recover_for_perfetto(struct json_check *check)
{
    struct sweep sweep = {check, UINT32_MAX, .resolve = resolve_for_perfetto};
    bool ok = sweep_all(&sweep);
    free(sweep.stack.items);
    findings_add(
        check->findings, RULE_OVERLAPPING_SPANS, with_line_number(check, sweep.moved), "span",
        "a span partly overlaps another of its thread, and Perfetto will drop or misplace it");
    return ok;
}

bool plan_nesting(struct json_check *check)
{
    if (wants(check, RULE_UNCLOSED_CALL) && !close_calls(check))
        return false;
    if (check->findings->target == TARGET_TENSORBOARD)
        return recover_for_plugin(check);
    return !wants(check, RULE_OVERLAPPING_SPANS) || recover_for_perfetto(check);
}
