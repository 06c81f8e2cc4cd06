/* --infer-steps: steps for a trace that has none. */
#include "base/text.h"
#include "check/json_check.h"

/* The outermost spans of one kind on a track. */
static bool list_ranges(const struct trace *trace, const struct track *track, enum kind kind,
                        range_list *ranges)
{
    ranges->count = 0;
    for (size_t i = 0; (track->kinds & BIT(kind)) && i < track->count; i++) {
        const struct span *span = track_span(trace, track, i);
        bool nested = ranges->count > 0 && span->start < VECTOR_LAST(ranges).end;
        if (span->kind == kind && !nested &&
            !VECTOR_PUSH(ranges, (struct range){span->start, span->end}))
            return false;
    }
    return true;
}

/* The thread that runs the loop: one with an optimizer, else with a DataLoader, else the busiest.
 */
static struct track *main_track(const struct trace *trace)
{
    struct track *best = NULL;
    unsigned best_merit = 0;
    VECTOR_EACH (struct track, track, &trace->tracks.all) {
        unsigned merit = (track->kinds & BIT(KIND_OPTIMIZER_STEP)) ? 5
                         : (track->kinds & BIT(KIND_DATALOADER))   ? 4
                         : (track->kinds & OPERATOR_KINDS)         ? 3
                         : (track->kinds & CALL_KINDS)             ? 2
                                                       : (track->kinds & ~BIT(KIND_RECORDING)) != 0;
        if (merit > best_merit || (best && merit == best_merit && track->count > best->count)) {
            best = track;
            best_merit = merit;
        }
    }
    return best;
}

/* The extent of the spans of some kinds that start at or after a time. */
static struct range extent_from(const struct trace *trace, uint32_t kinds, int64_t time)
{
    struct range extent = NO_RANGE;
    VECTOR_EACH (const struct span, span, &trace->spans)
        if (span_is(span, kinds) && span->start >= time && !(span->flags & SPAN_VOID))
            range_include(&extent, span->start, span->end);
    return extent;
}

/* A step runs from one fetch to the next. */
static void start_at_each(const struct trace *trace, range_list *ranges)
{
    struct range last = VECTOR_LAST(ranges);
    struct range after = extent_from(trace, OPERATOR_KINDS, last.end);
    for (size_t i = 0; i + 1 < ranges->count; i++)
        ranges->items[i].end = ranges->items[i + 1].start;
    VECTOR_LAST(ranges).end = after.end;
    /* The fetch that finds the data exhausted starts no step. */
    ranges->count -= after.start > after.end;
}

/* A step runs from the end of one optimizer step to the end of the next. */
static void end_at_each(const struct trace *trace, range_list *ranges)
{
    ranges->items[0].start = extent_from(trace, OPERATOR_KINDS, INT64_MIN).start;
    for (size_t i = 1; i < ranges->count; i++)
        ranges->items[i].start = ranges->items[i - 1].end;
}

static bool choose_ranges(struct json_check *check, const struct track *track, range_list *ranges)
{
    const struct trace *trace = &check->trace;
    if (!list_ranges(trace, track, KIND_DATALOADER, ranges))
        return false;
    if (ranges->count >= 2) {
        check->inferred_from = "DataLoader calls";
        start_at_each(trace, ranges);
        return true;
    }
    if (!list_ranges(trace, track, KIND_OPTIMIZER_STEP, ranges))
        return false;
    if (ranges->count >= 2) {
        check->inferred_from = "optimizer steps";
        end_at_each(trace, ranges);
        return true;
    }
    check->inferred_from = "the extent of all events";
    ranges->count = 0;
    struct range all = extent_from(trace, ~BIT(KIND_RECORDING), INT64_MIN);
    return all.start >= all.end || VECTOR_PUSH(ranges, all);
}

static bool add_steps(struct trace *trace, struct track *track, const range_list *ranges)
{
    for (size_t i = 0; i < ranges->count; i++) {
        struct span span = {ranges->items[i].start, ranges->items[i].end,
                            .track = (size_t)(track - trace->tracks.all.items) % MAX_TRACKS,
                            .kind = KIND_STEP};
        struct step step = {
            .span = (uint32_t)trace->spans.count, .number = (int64_t)i, .device = NO_RANGE};
        if (!VECTOR_PUSH(&trace->spans, span) || !VECTOR_PUSH(&trace->steps, step))
            return false;
        track->capacity++;
    }
    return true;
}

bool infer_steps(struct json_check *check)
{
    struct trace *trace = &check->trace;
    struct track *track = main_track(trace);
    if (!check->options->infer_steps || trace->steps.count > 0 || !track || !is_pytorch(check) ||
        !wants(check, RULE_INFERRED_STEPS))
        return true;
    range_list ranges = {0};
    bool ok = choose_ranges(check, track, &ranges) && add_steps(trace, track, &ranges);
    free(ranges.items);
    if (!ok)
        return fail_memory(check->error);
    findings_add(check->findings, RULE_INFERRED_STEPS, (struct tally){.count = trace->steps.count},
                 NULL, "the trace has no steps; %s inferred from %s",
                 format_count(trace->steps.count, "step").text, check->inferred_from);
    return trace_sort(trace, check->threads, check->error);
}
