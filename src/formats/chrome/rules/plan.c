#include "formats/chrome/rules/plan.h"

#include "base/sort.h"

/* How many ended spans to look past for one that is still open. */
#define LOOK_BACK 64

bool plan_start(struct repair_plan *plan, const struct trace *trace)
{
    size_t room = trace->spans.count + 1;
    plan->trace = trace;
    plan->step_count = trace->steps.count;
    plan->edits = calloc(room, sizeof *plan->edits);
    plan->ends = malloc(room * sizeof *plan->ends);
    plan->overflow_tracks = malloc(room * sizeof *plan->overflow_tracks);
    plan->external_ids = malloc((trace->calls.count + 1) * sizeof *plan->external_ids);
    plan->correlations = malloc((trace->calls.count + 1) * sizeof *plan->correlations);
    bool ok = plan->correlations && plan->edits && plan->ends && plan->overflow_tracks &&
              plan->external_ids;
    for (uint32_t i = 0; ok && i < trace->tracks.all.count; i++)
        ok = VECTOR_PUSH(&plan->tracks, (struct planned_track){i, NO_NEW_ID, NO_NEW_ID});
    return ok;
}

void plan_free(struct repair_plan *plan)
{
    free(plan->edits);
    free(plan->ends);
    free(plan->overflow_tracks);
    free(plan->external_ids);
    free(plan->correlations);
    free(plan->flows);
    free(plan->placeholders.items);
    free(plan->order);
    free(plan->tracks.items);
}

uint32_t plan_external_id(const struct repair_plan *plan, const struct span *span)
{
    const struct trace *trace = plan->trace;
    bool is_relinked = plan_edits(plan, span) & EDIT_RELINKED;
    if (span_is(span, CALL_KINDS))
        return is_relinked ? plan->external_ids[span->call]
                           : trace->calls.items[span->call].external_id;
    assert(span_is(span, DEVICE_KINDS));
    return is_relinked ? plan_external_id(plan, launch_of(trace, span))
                       : trace->device_ops.items[span->device_op].external_id;
}

static bool comes_before(const void *context, uint32_t first, uint32_t second)
{
    const struct repair_plan *plan = context;
    const struct span *a = &plan->trace->spans.items[first];
    const struct span *b = &plan->trace->spans.items[second];
    if (a->start != b->start)
        return a->start < b->start;
    if (plan_end(plan, a) != plan_end(plan, b))
        return plan_end(plan, a) > plan_end(plan, b);
    return a->kind != b->kind ? a->kind < b->kind : first < second;
}

bool plan_sort(struct repair_plan *plan, const struct track *track)
{
    if (!plan->order) {
        size_t size = (plan->trace->spans.count + 1) * sizeof *plan->order;
        plan->order = malloc(size);
        if (!plan->order)
            return false;
        memcpy(plan->order, plan->trace->order, size);
    }
    return sort_positions(plan->order + track->first, track->count, comes_before, plan);
}

/* `planned` is the one of the plan's tracks to look on, or NONE for the track and its overflow. */
static const struct span *open_span_at(const struct repair_plan *plan, const struct track *track,
                                       int64_t time, uint32_t planned)
{
    /* Starts never change, so the trace's own order gives the same count. */
    size_t count = track_count_until(plan->trace, track, time);
    for (size_t back = 1; back <= MIN(count, LOOK_BACK); back++) {
        const struct span *span = plan_track_span(plan, track, count - back);
        if ((time < plan_end(plan, span) || time == span->start) &&
            (planned == NONE || plan_track(plan, span) == planned))
            return span;
    }
    return NULL;
}

const struct span *plan_span_at(const struct repair_plan *plan, const struct track *track,
                                int64_t time)
{
    return open_span_at(plan, track, time, NONE);
}

const struct span *plan_span_beside(const struct repair_plan *plan, const struct span *span,
                                    int64_t time)
{
    return open_span_at(plan, trace_track(plan->trace, span->track), time, plan_track(plan, span));
}

const struct span *plan_span_after(const struct repair_plan *plan, const struct track *track,
                                   int64_t time)
{
    size_t count = track_count_until(plan->trace, track, time - 1);
    return count < track->count ? plan_track_span(plan, track, count) : NULL;
}
