/*
 * How long does each node of the graph take after a change?
 *
 * Work such as a kernel is a node, whose duration is just multiplied. A span of the host is not: it
 * covers some of the time between points, on one of several threads. So a sweep line goes over the
 * starts and ends of the scaled spans, and takes what they save off the next point. If an operator
 * of 4 ms is halved, and lies between two launches 10 ms apart, those are then 8 ms apart.
 *
 * An instant gets shorter only if the host is not waiting then, and if the scaled spans cover all
 * threads that are at work. A faster operator saves nothing while another thread is still busy.
 */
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
    free(change->removed.items);
    free(change->kept.items);
    *change = NO_CHANGE;
}

/* What a change does to a stretch of the host's time. Where they overlap, the last listed wins. */
enum treatment { SCALED, SPARED, REMOVED, TREATMENT_COUNT };

/* The start or the end of such a stretch. The end takes back what the start adds. */
struct boundary {
    int64_t time;
    float factor;
    int32_t threads;
    enum treatment treatment;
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
 * How many of the threads at work a scaled span counts as covering. A span of PyTorch's loop counts
 * for all, since nothing holds that loop up but what it waits for. The loop of JAX or TensorFlow
 * runs ahead of its workers, so it counts as one thread, like each of them. A thread that only
 * prefetches counts as none.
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
        if (node_of_work(replay, change->spans.items[i].span) == NONE &&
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

static bool add_boundaries(const range_list *ranges, enum treatment treatment,
                           boundary_list *boundaries)
{
    VECTOR_EACH (const struct range, range, ranges) {
        struct boundary start = {.time = range->start, .threads = 1, .treatment = treatment};
        struct boundary end = {.time = range->end, .threads = -1, .treatment = treatment};
        if (range->start < range->end &&
            (!VECTOR_PUSH(boundaries, start) || !VECTOR_PUSH(boundaries, end)))
            return false;
    }
    return true;
}

/* A sweep along the host's time, which adds up what the scaled spans save. */
struct sweep {
    int64_t now;
    int64_t demanded, offered; /* threads at work, and threads that the scaled spans cover */
    int64_t open[TREATMENT_COUNT];
    double factors; /* the sum of those of the scaled spans */
    double saved;
};

static double factor_now(const struct sweep *sweep)
{
    if (sweep->open[REMOVED] > 0)
        return 0;
    if (sweep->open[SPARED] > 0 || sweep->open[SCALED] == 0)
        return 1;
    return sweep->factors / (double)sweep->open[SCALED];
}

static void sweep_to(struct sweep *sweep, int64_t time)
{
    bool host_waits = sweep->demanded >= ALL_THREADS;
    if (!host_waits && (sweep->open[REMOVED] > 0 || sweep->offered >= sweep->demanded) &&
        factor_now(sweep) != 1)
        sweep->saved += (double)(time - sweep->now) * (1 - factor_now(sweep));
    sweep->now = time;
}

static void cross(struct sweep *sweep, const struct boundary *boundary)
{
    sweep_to(sweep, boundary->time);
    sweep->open[boundary->treatment] += boundary->threads > 0 ? 1 : -1;
    if (boundary->treatment != SCALED)
        return;
    sweep->offered += boundary->threads;
    sweep->factors = sweep->open[SCALED] == 0 ? 0 : sweep->factors + (double)boundary->factor;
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
        timing->skips_wait[at] = node->task == TASK_SYNC && factor_now(&sweep) == 0;
        sweep.saved = 0;
    }
}

static bool scale_host(const struct replay *replay, const struct change *change,
                       struct timing *timing)
{
    boundary_list boundaries = {0};
    uint32_t *order = NULL;
    /* Start-up that is only part of a step is in no prediction, as it is not in the mean step. */
    bool ok =
        list_boundaries(replay, change, &boundaries) &&
        add_boundaries(&change->removed, REMOVED, &boundaries) &&
        add_boundaries(&change->kept, SPARED, &boundaries) &&
        (!change->spares_occasional || add_boundaries(replay->occasional, SPARED, &boundaries)) &&
        (replay->graph.start_up_steps > 0 ||
         add_boundaries(replay->start_up, REMOVED, &boundaries));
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

/*
 * Whether a node lies in an occasional step that the change leaves alone. Its end decides, since a
 * batch is begun long before the wait for it.
 */
static inline bool is_spared(const struct replay *replay, const struct change *change, size_t at)
{
    if (!change->spares_occasional || replay->occasional->count == 0)
        return false;
    const struct replay_node *node = &replay->graph.nodes.items[at];
    int64_t end =
        replay->origin + replay->graph.times[at] + (is_point(node) ? 0 : (int64_t)node->duration);
    return ranges_contain(replay->occasional, end - MICROSECOND);
}

/* How much of the time between a point and the one before it the change keeps. */
static float kept_before(const struct replay *replay, const struct change *change, size_t at)
{
    const struct replay_graph *graph = &replay->graph;
    uint32_t previous = graph->nodes.items[at].previous;
    if (previous == NONE || change->kept.count == 0)
        return 0;
    struct range time = {replay->origin + graph->times[previous],
                         replay->origin + graph->times[at]};
    return (float)ranges_cover(&change->kept, time);
}

/* The share of the host's own time that is left when `scattered` is taken evenly from all of it. */
static double left_after_scattered(const struct replay *replay, const struct change *change,
                                   const struct timing *timing)
{
    const struct replay_graph *graph = &replay->graph;
    double own = 0;
    for (size_t at = 0; change->scattered > 0 && at < graph->nodes.count; at++)
        if (is_point(&graph->nodes.items[at]) &&
            graph->nodes.items[at].step > graph->start_up_steps && !is_spared(replay, change, at))
            own += (double)timing->durations[at];
    return own > 0 ? MAX(1 - change->scattered / own, 0) : 1;
}

/* Applies what a change does to whole sorts of node, such as all kernels or all syncs. */
static void scale_tasks(const struct replay *replay, const struct change *change,
                        struct timing *timing)
{
    const struct replay_node *nodes = replay->graph.nodes.items;
    float host = (float)(change->host * left_after_scattered(replay, change, timing));
    if (host == 1 && change->host == 1 && change->kernels == 1 && change->communication == 1 &&
        !change->without_short_gaps && !change->without_syncs)
        return;
    const float factors[] = {
        [TASK_HOST] = host,
        [TASK_SYNC] = host,
        [TASK_KERNEL] = (float)change->kernels,
        [TASK_COPY] = 1,
        [TASK_COMMUNICATION] = (float)change->communication,
        [TASK_BATCH] = (float)change->host,
    };
    for (size_t at = 0; at < replay->graph.nodes.count; at++) {
        if (is_spared(replay, change, at))
            continue;
        timing->durations[at] *= factors[nodes[at].task];
        if (change->without_short_gaps && is_point(&nodes[at]) &&
            nodes[at].duration < (float)SHORT_GAP)
            timing->durations[at] = MIN(timing->durations[at], kept_before(replay, change, at));
        if (nodes[at].task == TASK_SYNC && (change->without_syncs & BIT(nodes[at].reason)))
            timing->skips_wait[at] = true;
    }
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
        uint32_t at = node_of_work(replay, scaled->span);
        if (at != NONE && !is_spared(replay, change, at))
            timing->durations[at] = nodes[at].duration * scaled->factor;
    }
    if (!scale_host(replay, change, timing))
        return false;
    scale_tasks(replay, change, timing);
    return true;
}

void timing_free(struct timing *timing)
{
    free(timing->durations);
    free(timing->skips_wait);
    *timing = (struct timing){0};
}
