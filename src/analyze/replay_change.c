/* From a change to the duration of each node. */
#include "analyze/replay_graph.h"
#include "base/sort.h"

void change_add(struct change *change, const struct trace *trace, const struct span *span,
                double factor)
{
    change->failed |= !VECTOR_PUSH(&change->spans,
                                   (struct scaled_span){span_position(trace, span), (float)factor});
}

void change_add_nodes(struct change *change, const struct structure *structure, const bool *chosen,
                      unsigned sides, double factor)
{
    const struct trace *trace = structure->trace;
    for (size_t i = 0; i < trace->spans.count; i++) {
        uint32_t node = structure->node_of_span[i];
        const struct span *span = &trace->spans.items[i];
        if (node == NONE || !chosen[node] || (span->flags & SPAN_VOID))
            continue;
        /* What lies inside a chosen span is scaled with it, unless it is work with a node. */
        uint32_t outer = structure->nodes.items[node].parent;
        bool is_needed = outer == NONE || !chosen[outer] ||
                         structure->nodes.items[node].is_beside_loop ||
                         span_is(span, COLLECTIVE_KINDS | INPUT_WAIT_KINDS);
        if (span_is(span, DEVICE_KINDS)
                ? sides & CHANGE_ON_DEVICE
                : (sides & CHANGE_ON_HOST) && has_own_node(structure, span) && is_needed)
            change_add(change, trace, span, factor);
    }
}

void change_free(struct change *change)
{
    free(change->spans.items);
    *change = NO_CHANGE;
}

/* The start or the end of a scaled span of the host. The end takes back what the start adds. */
struct boundary {
    int64_t time;
    float factor;
    int32_t threads;
};

typedef VECTOR(struct boundary) boundary_list;

struct scaled_spans {
    const struct trace *trace;
    const struct scaled_span *items;
};

static ALWAYS_INLINE bool by_track_and_time(const void *context, uint32_t first, uint32_t second)
{
    const struct scaled_spans *scaled = context;
    const struct span *spans = scaled->trace->spans.items;
    uint32_t a = scaled->items[first].span;
    uint32_t b = scaled->items[second].span;
    return spans[a].track != spans[b].track ? spans[a].track < spans[b].track
                                            : span_comes_before(spans, a, b);
}

static ALWAYS_INLINE bool is_earlier(const void *boundaries, uint32_t a, uint32_t b)
{
    return ((const struct boundary *)boundaries)[a].time <
           ((const struct boundary *)boundaries)[b].time;
}

/*
 * For how many threads a span speaks. Nothing holds up PyTorch's loop but what it waits for,
 * whereas the loop of JAX runs ahead of its workers. A thread that only prefetches speaks for none.
 */
static int32_t weight_of(const struct structure *structure, const struct span *span)
{
    const struct thread *thread = thread_of_track(&structure->threads, span->track);
    const struct tree_node *node = node_of(structure, span);
    if (!thread)
        return 0;
    if (thread == structure->threads.loop || (node && !node->is_beside_loop))
        return loop_dispatches(structure->trace) ? 1 : ALL_THREADS / 2;
    return thread_does_the_work(structure->trace, thread);
}

static bool list_boundaries(const struct replay *replay, const struct change *change,
                            boundary_list *boundaries)
{
    const struct trace *trace = replay->structure->trace;
    if (change->spans.count == 0)
        return true;
    VECTOR(uint32_t) order = {calloc(change->spans.count, sizeof(uint32_t))};
    bool ok = order.items;
    for (uint32_t i = 0; ok && i < change->spans.count; i++)
        if (replay->node_of_span[change->spans.items[i].span] == NONE &&
            !span_is(&trace->spans.items[change->spans.items[i].span], DEVICE_KINDS))
            order.items[order.count++] = i;
    ok = ok && sort_positions(order.items, order.count, by_track_and_time,
                              &(struct scaled_spans){trace, change->spans.items});
    uint32_t track = NONE;
    int64_t covered = INT64_MIN;
    for (size_t i = 0; ok && i < order.count; i++) {
        struct scaled_span scaled = change->spans.items[order.items[i]];
        const struct span *span = &trace->spans.items[scaled.span];
        struct range time = nested_time(replay->structure, span);
        if (span->track == track)
            time.start = MAX(time.start, covered);
        int32_t weight = time.start < time.end ? weight_of(replay->structure, span) : 0;
        if (weight == 0)
            continue;
        track = span->track;
        covered = time.end;
        ok = VECTOR_PUSH(boundaries, (struct boundary){time.start, scaled.factor, weight}) &&
             VECTOR_PUSH(boundaries, (struct boundary){time.end, -scaled.factor, -weight});
    }
    free(order.items);
    return ok;
}

/* A sweep along the host's time, which adds up what the scaled spans save. */
struct sweep {
    int64_t now;
    int64_t demanded, offered; /* threads */
    int64_t open;              /* spans */
    double factors;            /* the sum of theirs */
    double saved;
};

static void sweep_to(struct sweep *sweep, int64_t time)
{
    if (sweep->open > 0 && sweep->demanded < ALL_THREADS && sweep->offered >= sweep->demanded)
        sweep->saved += (double)(time - sweep->now) * (1 - sweep->factors / (double)sweep->open);
    sweep->now = time;
}

static void cross(struct sweep *sweep, const struct boundary *boundary)
{
    sweep_to(sweep, boundary->time);
    sweep->offered += boundary->threads;
    sweep->open += boundary->threads > 0 ? 1 : -1;
    sweep->factors = sweep->open == 0 ? 0 : sweep->factors + (double)boundary->factor;
}

static void scale_points(const struct replay *replay, const boundary_list *boundaries,
                         const uint32_t *order, struct timing *timing)
{
    const struct replay_graph *graph = &replay->graph;
    struct sweep sweep = {0};
    size_t next = 0;
    size_t next_demand = 0;
    for (size_t at = 0; at < graph->nodes.count; at++) {
        const struct replay_node *node = &graph->nodes.items[at];
        if (!is_point(node))
            continue;
        int64_t time = replay->origin + graph->times[at];
        for (;;) {
            int64_t boundary =
                next < boundaries->count ? boundaries->items[order[next]].time : time;
            int64_t demand = next_demand < replay->demands.count
                                 ? replay->demands.items[next_demand].time
                                 : time;
            if (MIN(boundary, demand) >= time)
                break;
            if (boundary <= demand) {
                cross(&sweep, &boundaries->items[order[next++]]);
            } else {
                sweep_to(&sweep, demand);
                sweep.demanded += replay->demands.items[next_demand++].threads;
            }
        }
        sweep_to(&sweep, time);
        if (node->previous != NONE)
            timing->durations[at] = (float)MAX((double)node->duration - sweep.saved, 0);
        timing->skips_wait[at] = node->task == TASK_SYNC && sweep.open > 0 && sweep.factors == 0;
        sweep.saved = 0;
    }
}

static bool scale_host(const struct replay *replay, const struct change *change,
                       struct timing *timing)
{
    boundary_list boundaries = {0};
    uint32_t *order = NULL;
    bool ok = list_boundaries(replay, change, &boundaries);
    if (ok && boundaries.count > 0) {
        order = calloc(boundaries.count, sizeof *order);
        for (uint32_t i = 0; order && i < boundaries.count; i++)
            order[i] = i;
        ok = order && sort_positions(order, boundaries.count, is_earlier, boundaries.items);
        if (ok)
            scale_points(replay, &boundaries, order, timing);
    }
    free(order);
    free(boundaries.items);
    return ok;
}

bool timing_of_change(const struct replay *replay, const struct change *change,
                      struct timing *timing)
{
    const struct replay_node *nodes = replay->graph.nodes.items;
    size_t count = replay->graph.nodes.count;
    timing->durations = calloc(count, sizeof *timing->durations);
    timing->skips_wait = calloc(count, sizeof *timing->skips_wait);
    if (change->failed || !timing->durations || !timing->skips_wait)
        return false;
    for (size_t at = 0; at < count; at++)
        timing->durations[at] = nodes[at].duration;
    VECTOR_EACH (const struct scaled_span, scaled, &change->spans) {
        uint32_t at = replay->node_of_span[scaled->span];
        if (at != NONE)
            timing->durations[at] = nodes[at].duration * scaled->factor;
    }
    if (!scale_host(replay, change, timing))
        return false;
    const float factors[] = {
        [TASK_HOST] = (float)change->host,
        [TASK_SYNC] = (float)change->host,
        [TASK_KERNEL] = (float)change->kernels,
        [TASK_COPY] = 1,
        [TASK_COMMUNICATION] = (float)change->communication,
        [TASK_BATCH] = (float)change->host,
    };
    for (size_t at = 0; at < count; at++) {
        timing->durations[at] *= factors[nodes[at].task];
        if (change->without_short_gaps && is_point(&nodes[at]) &&
            nodes[at].duration < (float)SHORT_GAP)
            timing->durations[at] = 0;
        timing->skips_wait[at] |= change->without_syncs && nodes[at].task == TASK_SYNC;
    }
    return true;
}

void timing_free(struct timing *timing)
{
    free(timing->durations);
    free(timing->skips_wait);
    *timing = (struct timing){0};
}
