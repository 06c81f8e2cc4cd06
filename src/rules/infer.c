/* --infer-steps: steps for a trace that has none. */
#include "base/text.h"
#include "rules/analysis.h"

/* The outermost spans of one kind on a lane. */
static bool list_ranges(const struct index *index, const struct lane *lane, enum kind kind,
                        range_list *ranges)
{
    ranges->count = 0;
    for (size_t i = 0; (lane->kinds & BIT(kind)) && i < lane->count; i++) {
        const struct span *span = lane_span(index, lane, i);
        bool nested = ranges->count > 0 && span->start < VECTOR_LAST(ranges).end;
        if (span->kind == kind && !nested &&
            !VECTOR_PUSH(ranges, (struct range){span->start, span->end}))
            return false;
    }
    return true;
}

/* The thread that runs the loop: one with an optimizer, else with a DataLoader, else the busiest.
 */
static struct lane *main_lane(const struct index *index)
{
    struct lane *best = NULL;
    unsigned best_merit = 0;
    VECTOR_EACH (struct lane, lane, &index->lanes.all) {
        unsigned merit = (lane->kinds & BIT(KIND_OPTIMIZER_STEP)) ? 5
                         : (lane->kinds & BIT(KIND_DATALOADER))   ? 4
                         : (lane->kinds & OPERATOR_KINDS)         ? 3
                         : (lane->kinds & CALL_KINDS)             ? 2
                                                      : (lane->kinds & ~BIT(KIND_CAPTURE)) != 0;
        if (merit > best_merit || (best && merit == best_merit && lane->count > best->count)) {
            best = lane;
            best_merit = merit;
        }
    }
    return best;
}

/* The extent of the spans of some kinds that start at or after a time. */
static struct range extent_from(const struct index *index, uint32_t kinds, int64_t time)
{
    struct range extent = NO_RANGE;
    VECTOR_EACH (const struct span, span, &index->spans)
        if (span_is(span, kinds) && span->start >= time && !(span->flags & SPAN_VOID))
            range_include(&extent, span->start, span->end);
    return extent;
}

/* A step runs from one fetch to the next. */
static void start_at_each(const struct index *index, range_list *ranges)
{
    struct range last = VECTOR_LAST(ranges);
    struct range after = extent_from(index, OPERATOR_KINDS, last.end);
    for (size_t i = 0; i + 1 < ranges->count; i++)
        ranges->items[i].end = ranges->items[i + 1].start;
    VECTOR_LAST(ranges).end = after.end;
    /* The fetch that finds the data exhausted starts no step. */
    ranges->count -= after.start > after.end;
}

/* A step runs from the end of one optimizer step to the end of the next. */
static void end_at_each(const struct index *index, range_list *ranges)
{
    ranges->items[0].start = extent_from(index, OPERATOR_KINDS, INT64_MIN).start;
    for (size_t i = 1; i < ranges->count; i++)
        ranges->items[i].start = ranges->items[i - 1].end;
}

static bool choose_ranges(struct analysis *analysis, const struct lane *lane, range_list *ranges)
{
    const struct index *index = &analysis->index;
    if (!list_ranges(index, lane, KIND_DATALOADER, ranges))
        return false;
    if (ranges->count >= 2) {
        analysis->inferred_from = "DataLoader calls";
        start_at_each(index, ranges);
        return true;
    }
    if (!list_ranges(index, lane, KIND_OPTIMIZER_STEP, ranges))
        return false;
    if (ranges->count >= 2) {
        analysis->inferred_from = "optimizer steps";
        end_at_each(index, ranges);
        return true;
    }
    analysis->inferred_from = "the extent of all events";
    ranges->count = 0;
    struct range all = extent_from(index, ~BIT(KIND_CAPTURE), INT64_MIN);
    return all.start >= all.end || VECTOR_PUSH(ranges, all);
}

static bool add_steps(struct index *index, struct lane *lane, const range_list *ranges)
{
    for (size_t i = 0; i < ranges->count; i++) {
        struct span span = {ranges->items[i].start, ranges->items[i].end,
                            .lane = (size_t)(lane - index->lanes.all.items) % MAX_LANES,
                            .kind = KIND_STEP};
        struct step step = {
            .span = (uint32_t)index->spans.count, .number = (int64_t)i, .device = NO_RANGE};
        if (!VECTOR_PUSH(&index->spans, span) || !VECTOR_PUSH(&index->steps, step))
            return false;
        lane->capacity++;
    }
    return true;
}

bool infer_steps(struct analysis *analysis)
{
    struct index *index = &analysis->index;
    struct lane *lane = main_lane(index);
    if (!analysis->options->infer_steps || index->steps.count > 0 || !lane ||
        !is_pytorch(analysis) || !wants(analysis, RULE_INFERRED_STEPS))
        return true;
    range_list ranges = {0};
    bool ok = choose_ranges(analysis, lane, &ranges) && add_steps(index, lane, &ranges);
    free(ranges.items);
    if (!ok)
        return fail_memory(analysis->error);
    findings_add(analysis->findings, RULE_INFERRED_STEPS,
                 (struct tally){.count = index->steps.count}, NULL,
                 "the trace has no steps; %s inferred from %s",
                 say_count(index->steps.count, "step").text, analysis->inferred_from);
    return index_sort(index, analysis->threads, analysis->error);
}
