/*
 * Builds the graph of replay_graph.h from a trace and its edges (derive/edges.h). Everything that
 * will be a node is listed as an entry, and the entries are sorted by time, so that each node is
 * made after those that it depends on. Last, the slack is taken out of the recorded lags.
 */
#include "analyze/replay_graph.h"

#include "analyze/measurement.h"
#include "base/sort.h"
#include "derive/edges.h"

/* The usual lag of each sort is the median of a sample of at most this size. */
#define LAG_SAMPLES 1024

/* Entries with the same time are sorted in this order. */
enum entry_type { ENTRY_START, ENTRY_WAIT, ENTRY_LAUNCH, ENTRY_STEP_END, ENTRY_WORK };

/* What becomes a node. */
struct entry {
    int64_t time;
    uint32_t item; /* a place among the waits, the calls or the steps; otherwise a span */
    enum entry_type type;
};

struct build {
    const struct measurement *measurement;
    const struct trace *trace;
    struct replay *replay;
    struct edges edges;
    range_list steps;   /* as the host marks them */
    range_list blocked; /* when the host waits */
    struct range host;  /* from the start of the first step to the end of the last */
    VECTOR(struct entry) entries;
    /* Beside the trace's calls: the point of a launch or, until the nodes are made, its entry. */
    uint32_t *launches;
    uint32_t *last_on_track; /* beside the trace's tracks: a node */
    uint32_t last_point, last_batch;
    bool has_launched; /* some work so far has its launch among the points */
};

/* A recording without markers ends with the host's work or a device's, whichever is later. */
static bool add_whole_recording(struct build *build, struct range time)
{
    const struct trace *trace = build->trace;
    bool device_is_last = false;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops)
        device_is_last |= host_time(trace, work_span(trace, work)).end == time.end;
    int64_t last_call = time.start;
    VECTOR_EACH (const struct runtime_call, call, &trace->calls)
        if (!(call_span(trace, call)->flags & SPAN_VOID))
            last_call = MAX(last_call, call_span(trace, call)->end);
    time.end = device_is_last ? MIN(last_call, time.end) : time.end;
    return VECTOR_PUSH(&build->steps, time);
}

/* A measured step lasts until its device work has ended, but the host leaves it sooner. */
static bool add_marked_steps(struct build *build, const step_list *steps)
{
    const struct trace *trace = build->trace;
    const marker_list *markers = host_markers(trace);
    size_t next = 0;
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        struct range time = {step->marked, step->marked};
        int64_t limit = i + 1 < steps->count ? step[1].marked : step->bounds.end;
        if (build->measurement->structure->steps->unmarked_recording > 0)
            time = *VECTOR_AT(&trace->loop.turns, (size_t)step->number);
        for (; next < markers->count; next++) {
            const struct span *marker = marker_span(trace, &markers->items[next]);
            if (marker->start > time.start && marker->start >= MIN(time.end, limit))
                break;
            if (marker->start >= time.start)
                time.end = MAX(time.end, marker->end);
        }
        time.end = MIN(time.end, limit);
        if (!VECTOR_PUSH(&build->steps, (struct range){time.start, MAX(time.end, time.start)}))
            return false;
    }
    return true;
}

/* Where a device marks the steps, the host is done with one when it has launched its last work. */
static bool add_launched_steps(struct build *build, const struct scope *scope)
{
    const struct trace *trace = build->trace;
    for (size_t i = 0; i < scope->steps.count; i++)
        if (!VECTOR_PUSH(&build->steps, NO_RANGE))
            return false;
    VECTOR_EACH (const struct device_op, op, &trace->device_ops) {
        const struct span *work = work_span(trace, op);
        const struct span *launch = launch_of(trace, work);
        int64_t start = host_time(trace, work).start;
        size_t step = step_ending_after(scope, start);
        if (launch && !(work->flags & SPAN_VOID) && step < scope->steps.count &&
            start >= scope_window(scope).start)
            range_include(VECTOR_AT(&build->steps, step), launch->start, launch->end);
    }
    int64_t end = MIN(build->steps.items[0].start, scope_window(scope).start);
    VECTOR_EACH (struct range, step, &build->steps) {
        *step = (struct range){end, MAX(step->end, end)};
        end = step->end;
    }
    return true;
}

static bool list_host_steps(struct build *build)
{
    const struct steps *steps = build->measurement->structure->steps;
    const struct scope *scope = steps->scopes.items;
    bool ok = !steps->has_markers ? add_whole_recording(build, scope_window(scope))
              : build->trace->device_steps.count > 0 ? add_launched_steps(build, scope)
                                                     : add_marked_steps(build, &scope->steps);
    if (ok)
        build->host =
            (struct range){VECTOR_AT(&build->steps, 0)->start, VECTOR_LAST(&build->steps).end};
    return ok;
}

static bool is_within(struct range range, int64_t time)
{
    return time >= range.start && time <= range.end;
}

static bool add_entry(struct build *build, enum entry_type type, uint32_t item, int64_t time)
{
    return VECTOR_PUSH(&build->entries, (struct entry){time, item, type});
}

/*
 * Work may start before its call returns, and is then launched as it starts. The kernels of a graph
 * share the entry of their launch.
 */
static bool add_device_work(struct build *build, const struct span *work)
{
    const struct span *launch = launch_of(build->trace, work);
    struct range time = host_time(build->trace, work);
    if (launch && launch->start >= build->host.end)
        return true;
    if (!launch || launch->start < build->host.start) {
        bool matters = time.end > build->host.start && (launch || time.start <= build->host.end);
        return !matters || add_entry(build, ENTRY_WORK, span_position(build->trace, work),
                                     MAX(time.start, build->host.start));
    }
    time.start = MAX(time.start, build->host.start);
    uint32_t *entry = &build->launches[launch->call];
    if (*entry == NONE) {
        *entry = (uint32_t)build->entries.count;
        if (!add_entry(build, ENTRY_LAUNCH, launch->call, MIN(launch->end, build->host.end)))
            return false;
    }
    build->entries.items[*entry].time = MIN(build->entries.items[*entry].time, time.start);
    return add_entry(build, ENTRY_WORK, span_position(build->trace, work), time.start);
}

static int by_start_of_wait(const void *first, const void *second)
{
    const struct host_wait *a = first;
    const struct host_wait *b = second;
    return a->blocked.start != b->blocked.start ? COMPARE(a->blocked.start, b->blocked.start)
                                                : COMPARE(a->first, b->first);
}

static void count_sync(struct replay *replay, const struct host_wait *sync)
{
    struct blocking_syncs *syncs = &replay->syncs[sync->reason];
    int64_t length = range_length(sync->blocked);
    if (length == 0 || ranges_contain(replay->start_up, sync->blocked.start) ||
        ranges_contain(replay->occasional, sync->blocked.start))
        return;
    syncs->count++;
    syncs->longest_span = length > syncs->longest ? sync->span : syncs->longest_span;
    syncs->longest = MAX(syncs->longest, length);
}

/*
 * Adds the host's waits. A wait for input also gets a node for the making of its batch, which
 * starts when the workers delivered the batch before, and not when it is asked for.
 */
static bool add_waits(struct build *build)
{
    int64_t delivered = INT64_MAX;
    VECTOR_SORT(&build->edges.host_waits, by_start_of_wait);
    for (uint32_t i = 0; i < build->edges.host_waits.count; i++) {
        const struct host_wait *wait = &build->edges.host_waits.items[i];
        if (!is_within(build->host, wait->blocked.start) ||
            !is_within(build->host, wait->blocked.end))
            continue;
        if (wait->kind == WAIT_SYNC)
            count_sync(build->replay, wait);
        if (wait->kind == WAIT_INPUT) {
            if (!add_entry(build, ENTRY_WORK, wait->span, MIN(delivered, wait->blocked.start)))
                return false;
            delivered = wait->blocked.end;
        }
        if (!add_entry(build, ENTRY_WAIT, i, wait->blocked.end) ||
            !ranges_add(&build->blocked, wait->blocked))
            return false;
    }
    return ranges_normalize(&build->blocked);
}

static bool list_entries(struct build *build)
{
    const struct trace *trace = build->trace;
    if (!add_entry(build, ENTRY_START, 0, build->host.start) || !add_waits(build))
        return false;
    for (uint32_t i = 0; i < build->steps.count; i++)
        if (!add_entry(build, ENTRY_STEP_END, i, build->steps.items[i].end))
            return false;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops)
        if (!(work_span(trace, work)->flags & SPAN_VOID) &&
            !add_device_work(build, work_span(trace, work)))
            return false;
    VECTOR_EACH (const struct collective, collective, &trace->collectives) {
        int64_t start = trace->spans.items[collective->span].start;
        if (is_host_collective(trace, collective) && is_within(build->host, start) &&
            !add_entry(build, ENTRY_WORK, collective->span, start))
            return false;
    }
    return true;
}

static ALWAYS_INLINE bool comes_before(const void *entries, uint32_t first, uint32_t second)
{
    const struct entry *a = (const struct entry *)entries + first;
    const struct entry *b = (const struct entry *)entries + second;
    return a->time != b->time ? a->time < b->time : a->type < b->type;
}

static int64_t recorded_end(const struct replay_graph *graph, uint32_t at)
{
    const struct replay_node *node = &graph->nodes.items[at];
    return graph->times[at] + (is_point(node) ? 0 : (int64_t)node->duration);
}

/* The graph has room for it. */
static uint32_t add_node(struct build *build, struct replay_node node, int64_t time)
{
    struct replay_graph *graph = &build->replay->graph;
    graph->tasks |= BIT(node.task);
    graph->times[graph->nodes.count] = time - build->host.start;
    graph->nodes.items[graph->nodes.count] = node;
    return (uint32_t)graph->nodes.count++;
}

static uint32_t add_point(struct build *build, enum task task, int64_t time)
{
    const struct replay_graph *graph = &build->replay->graph;
    struct replay_node node = {.previous = build->last_point, .launch = NONE, .task = task};
    node.step =
        graph->step_ends.count < build->steps.count ? (uint32_t)graph->step_ends.count + 1 : NONE;
    if (node.previous != NONE) {
        struct range gap = {build->host.start + graph->times[node.previous], time};
        node.duration = (float)(range_length(gap) - ranges_cover(&build->blocked, gap));
    }
    return build->last_point = add_node(build, node, time);
}

static enum task task_of(const struct build *build, const struct span *span)
{
    if (span_is(span, INPUT_WAIT_KINDS))
        return TASK_BATCH;
    if (span_is(span, COLLECTIVE_KINDS) || communicates(build->measurement, span))
        return TASK_COMMUNICATION;
    return span_is(span, KERNEL_KINDS) ? TASK_KERNEL : TASK_COPY;
}

/*
 * Work without a launch follows the work before it if it started straight after that, as a backlog
 * does. Otherwise it is taken to be launched as it starts.
 */
static bool add_work(struct build *build, const struct entry *entry)
{
    struct replay *replay = build->replay;
    const struct replay_graph *graph = &replay->graph;
    const struct span *span = &build->trace->spans.items[entry->item];
    bool is_on_device = span_is(span, DEVICE_KINDS);
    const struct span *call = is_on_device ? launch_of(build->trace, span) : NULL;
    int64_t start = entry->time - build->host.start;
    struct replay_node node = {.duration =
                                   (float)MAX(host_time(build->trace, span).end - entry->time, 0),
                               .launch = call ? build->launches[call->call] : NONE,
                               .step = NONE,
                               .task = task_of(build, span)};
    uint32_t *last = node.task == TASK_BATCH ? &build->last_batch
                                             : &build->last_on_track[stream_of(build->trace, span)];
    node.previous = *last;
    if (node.previous != NONE)
        node.previous_lag = (float)(start - recorded_end(graph, node.previous));
    if (!is_on_device && node.previous_lag < 0)
        node.previous = NONE;

    bool follows = node.previous != NONE && node.previous_lag <= (float)LONGEST_LAG;
    if (node.launch != NONE) {
        build->has_launched = true;
    } else if (is_on_device && !build->has_launched) {
        node.step = 0;
    } else if (is_on_device && !call) {
        replay->unlaunched_time += (double)node.duration;
    }
    if (node.launch == NONE && (!follows || span_is(span, COLLECTIVE_KINDS)))
        node.launch = add_point(build, TASK_HOST, MIN(entry->time, build->host.end));
    if (node.launch != NONE)
        node.launch_lag = (float)(start - graph->times[node.launch]);
    if (node.launch != NONE && node.step == NONE && node.task != TASK_BATCH)
        node.step = graph->nodes.items[node.launch].step;
    *last = add_node(build, node, entry->time);
    if (!is_on_device)
        return map_put(&replay->node_of_host_work, entry->item, *last);
    replay->device_time += (double)node.duration;
    replay->node_of_op[span->device_op] = *last;
    return true;
}

/* Nothing is added for work outside the steps, or if the times contradict the edge. */
static bool add_edge(struct build *build, uint32_t from_span, uint32_t to)
{
    struct replay_graph *graph = &build->replay->graph;
    uint32_t from = node_of_work(build->replay, from_span);
    if (to == NONE || from >= to)
        return true;
    int64_t lag = graph->times[to] - recorded_end(graph, from);
    if (is_point(&graph->nodes.items[to]))
        lag = MIN(lag, 0);
    return VECTOR_PUSH(&graph->edges, (struct replay_edge){from, to, (float)lag});
}

static bool add_wait(struct build *build, const struct host_wait *wait)
{
    uint32_t point =
        add_point(build, wait->kind == WAIT_SYNC ? TASK_SYNC : TASK_HOST, wait->blocked.end);
    build->replay->graph.nodes.items[point].reason = wait->reason;
    for (uint32_t i = 0; i < wait->count; i++)
        if (!add_edge(build, build->edges.awaited.items[wait->first + i], point))
            return false;
    return true;
}

static bool add_node_of_entry(struct build *build, const struct entry *entry)
{
    struct replay_graph *graph = &build->replay->graph;
    switch (entry->type) {
    case ENTRY_WAIT:
        return add_wait(build, &build->edges.host_waits.items[entry->item]);
    case ENTRY_STEP_END: {
        uint32_t point = add_point(build, TASK_HOST, entry->time);
        return VECTOR_PUSH(&graph->step_ends, point);
    }
    case ENTRY_LAUNCH:
        build->launches[entry->item] = add_point(build, TASK_HOST, entry->time);
        return true;
    case ENTRY_WORK:
        return add_work(build, entry);
    default:
        add_point(build, TASK_HOST, entry->time);
        return true;
    }
}

static int by_target(const void *first, const void *second)
{
    const struct replay_edge *a = first;
    const struct replay_edge *b = second;
    return a->to != b->to ? COMPARE(a->to, b->to) : COMPARE(a->from, b->from);
}

/* Work without a launch may need a point of its own. */
static size_t most_nodes(const struct build *build)
{
    size_t count = build->entries.count;
    VECTOR_EACH (const struct entry, entry, &build->entries) {
        if (entry->type != ENTRY_WORK)
            continue;
        const struct span *span = &build->trace->spans.items[entry->item];
        const struct span *call =
            span_is(span, DEVICE_KINDS) ? launch_of(build->trace, span) : NULL;
        count += !call || call->start < build->host.start;
    }
    return count;
}

static bool add_nodes(struct build *build)
{
    struct replay *replay = build->replay;
    struct replay_graph *graph = &replay->graph;
    size_t count = build->entries.count;
    graph->nodes.capacity = most_nodes(build);
    graph->nodes.items = calloc(graph->nodes.capacity + 1, sizeof *graph->nodes.items);
    graph->times = calloc(graph->nodes.capacity + 1, sizeof *graph->times);
    uint32_t *order = calloc(count + 1, sizeof *order);
    for (uint32_t i = 0; order && i < count; i++)
        order[i] = i;
    bool ok = graph->nodes.items && graph->times && order &&
              sort_positions(order, count, comes_before, build->entries.items);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_node_of_entry(build, &build->entries.items[order[i]]);
    free(order);
    for (size_t i = 0; ok && i < build->edges.stream_waits.count; i++) {
        struct stream_wait wait = build->edges.stream_waits.items[i];
        ok = add_edge(build, wait.from, node_of_work(replay, wait.to));
    }
    VECTOR_SORT(&graph->edges, by_target);
    return ok;
}

enum lag_sort { LAG_OF_LAUNCH, LAG_IN_STREAM, LAG_ACROSS_STREAMS, LAG_SORT_COUNT };

struct lags {
    double samples[LAG_SORT_COUNT][LAG_SAMPLES];
    size_t counts[LAG_SORT_COUNT];
    float usual[LAG_SORT_COUNT];
};

/*
 * The lag of the edge that decided when some work started: the one whose source ended last, and
 * whose lag is therefore least. `edges` are those that lead to the node.
 */
static float *deciding_lag(struct replay_node *node, struct replay_edge *edges, size_t count,
                           enum lag_sort *sort)
{
    bool follows =
        node->launch == NONE || (node->previous != NONE && node->previous_lag < node->launch_lag);
    float *least = follows ? &node->previous_lag : &node->launch_lag;
    *sort = follows ? LAG_IN_STREAM : LAG_OF_LAUNCH;
    for (size_t i = 0; i < count; i++) {
        if (edges[i].lag < *least) {
            least = &edges[i].lag;
            *sort = LAG_ACROSS_STREAMS;
        }
    }
    return least;
}

static void shorten(float *lag, const float *deciding, float usual)
{
    if (lag != deciding)
        *lag = MIN(*lag, usual);
}

/*
 * Separates real latency from slack. A kernel that was launched 5 ms before its stream came free
 * has a launch lag of 5 ms, but could have started microseconds after the launch. Only the edge
 * that decided its start shows a real latency. So the first round samples the lags of deciding
 * edges, and the second, with `shortens`, caps every other lag at the median of its sort.
 */
static void visit_lags(struct replay *replay, struct lags *lags, bool shortens)
{
    struct replay_graph *graph = &replay->graph;
    size_t stride = graph->nodes.count / (16 * (size_t)LAG_SAMPLES) + 1;
    size_t seen[LAG_SORT_COUNT] = {0};
    for (size_t at = 0, first = 0, end = 0; at < graph->nodes.count; at++, first = end) {
        while (end < graph->edges.count && graph->edges.items[end].to == at)
            end++;
        struct replay_node *node = &graph->nodes.items[at];
        if (is_point(node))
            continue;
        struct replay_edge *edges = end > first ? &graph->edges.items[first] : NULL;
        enum lag_sort sort;
        const float *deciding = deciding_lag(node, edges, end - first, &sort);
        if (shortens) {
            shorten(&node->launch_lag, deciding, lags->usual[LAG_OF_LAUNCH]);
            shorten(&node->previous_lag, deciding, lags->usual[LAG_IN_STREAM]);
            for (size_t i = 0; i < end - first; i++)
                shorten(&edges[i].lag, deciding, lags->usual[LAG_ACROSS_STREAMS]);
        } else if (*deciding > (float)LONGEST_LAG) {
            replay->unexplained += (double)*deciding;
        } else if (seen[sort]++ % stride == 0 && lags->counts[sort] < LAG_SAMPLES) {
            lags->samples[sort][lags->counts[sort]++] = (double)MAX(*deciding, 0);
        }
    }
}

static void settle_lags(struct replay *replay)
{
    struct lags lags = {0};
    visit_lags(replay, &lags, false);
    for (enum lag_sort sort = 0; sort < LAG_SORT_COUNT; sort++)
        if (lags.counts[sort] > 0)
            lags.usual[sort] =
                (float)statistic_of(STATISTIC_MEDIAN, lags.samples[sort], lags.counts[sort]);
    visit_lags(replay, &lags, true);
}

static bool add_demands(struct replay *replay, const range_list *ranges, int32_t threads)
{
    VECTOR_EACH (const struct range, range, ranges)
        if (range->start < range->end &&
            (!VECTOR_PUSH(&replay->demands, (struct demand){range->start, threads}) ||
             !VECTOR_PUSH(&replay->demands, (struct demand){range->end, -threads})))
            return false;
    return true;
}

static bool is_at_work(const struct structure *structure, const struct span *span)
{
    return (is_operator(structure->trace, span) || span_is(span, INPUT_WAIT_KINDS)) &&
           node_of(structure, span);
}

/* Adds when a thread runs operators beside the loop, and to `active` when it runs anything there.
 */
static bool add_demands_of_thread(struct replay *replay, const struct thread *thread,
                                  range_list *active)
{
    const struct structure *structure = replay->structure;
    range_list working = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < thread->count; i++) {
        const struct span *span = thread_span(structure->trace, thread, i);
        const struct tree_node *node = node_of(structure, span);
        if (!node || node->is_beside_loop)
            ok = ranges_add(active, span_time(span)) &&
                 (!is_at_work(structure, span) || ranges_add(&working, span_time(span)));
    }
    ok = ok && add_demands(replay, &working, 1);
    free(working.items);
    return ok;
}

/* Lists when any thread runs an operator for the loop, as far as that lies near some times. */
static bool list_work_of_loop(const struct structure *structure, const range_list *times,
                              range_list *working)
{
    VECTOR_EACH (const struct thread, thread, &structure->threads.all) {
        size_t next = 0;
        for (size_t i = 0; i < thread->count && next < times->count; i++) {
            const struct span *span = thread_span(structure->trace, thread, i);
            if (times->items[next].end < span->start) {
                PARTITION_POINT(later, next, times->count, times->items[later].end < span->start);
                next = later;
            }
            if (next < times->count && times->items[next].start <= span->end &&
                is_at_work(structure, span) && !node_of(structure, span)->is_beside_loop &&
                !ranges_add(working, span_time(span)))
                return false;
        }
    }
    return ranges_normalize(working);
}

/*
 * Adds when the loop counts as a thread at work. That of TensorFlow or JAX does whenever it is not
 * idle. PyTorch's does while it runs operators, but that matters only while `others` are active,
 * since a change to the loop itself counts for all threads.
 */
static bool add_demands_of_loop(struct replay *replay, const range_list *others)
{
    const struct structure *structure = replay->structure;
    range_list times = {0};
    bool ok = loop_dispatches(structure->trace)
                  ? VECTOR_PUSH(&replay->demands, (struct demand){INT64_MIN, 1}) &&
                        list_idle_loop(structure, &times) && ranges_normalize(&times) &&
                        add_demands(replay, &times, -1)
                  : list_work_of_loop(structure, others, &times) && add_demands(replay, &times, 1);
    free(times.items);
    return ok;
}

static ALWAYS_INLINE bool is_earlier_demand(const void *demands, uint32_t a, uint32_t b)
{
    return ((const struct demand *)demands)[a].time < ((const struct demand *)demands)[b].time;
}

static bool list_demands(struct build *build)
{
    struct replay *replay = build->replay;
    const struct structure *structure = replay->structure;
    bool any_beside = false;
    VECTOR_EACH (const struct tree_node, node, &structure->nodes)
        any_beside |= node->is_beside_loop &&
                      (node->kind == NODE_OPERATOR || kind_in(node->span_kind, INPUT_WAIT_KINDS));
    range_list others = {0};
    bool ok = true;
    VECTOR_EACH (const struct thread, thread, &structure->threads.all)
        if (any_beside && thread != structure->threads.loop &&
            thread_does_the_work(build->trace, thread))
            ok = ok && add_demands_of_thread(replay, thread, &others);
    ok = ok && (!any_beside || (ranges_normalize(&others) && add_demands_of_loop(replay, &others)));
    free(others.items);
    return ok && add_demands(replay, &build->blocked, 2 * ALL_THREADS) &&
           sort_items(replay->demands.items, replay->demands.count, sizeof(struct demand),
                      is_earlier_demand);
}

/* One step is always left, even if the first device has only those that others call start-up. */
static uint32_t count_start_up_steps(const struct build *build)
{
    const struct scope *scope = build->measurement->structure->steps->scopes.items;
    uint32_t count = 0;
    while (count + 1 < build->steps.count &&
           sums_of_step(build->measurement, scope, count)->role == STEP_START_UP)
        count++;
    return count;
}

static bool build_graph(struct build *build)
{
    struct replay *replay = build->replay;
    const struct trace *trace = build->trace;
    if (!edges_derive(replay->structure, &build->edges) || !list_host_steps(build))
        return false;
    replay->origin = build->host.start;
    replay->graph.start_up_steps = count_start_up_steps(build);
    replay->concurrent_share =
        (double)build->edges.concurrent_launches / (double)MAX(trace->device_ops.count, 1);
    replay->node_of_op = positions_new(trace->device_ops.count);
    build->launches = positions_new(trace->calls.count);
    build->last_on_track = positions_new(trace->tracks.all.count);
    if (!replay->node_of_op || !build->launches || !build->last_on_track || !list_entries(build) ||
        !add_nodes(build))
        return false;
    /* What only the building needed goes first, as the demands can be as many as the nodes. */
    free(build->entries.items);
    build->entries.items = NULL;
    settle_lags(replay);
    return list_demands(build);
}

bool replay_build(const struct measurement *measurement, struct replay *replay)
{
    struct build build = {.measurement = measurement,
                          .trace = measurement->trace,
                          .replay = replay,
                          .last_point = NONE,
                          .last_batch = NONE};
    replay->structure = measurement->structure;
    replay->start_up = &measurement->start_up;
    replay->occasional = &measurement->occasional;
    bool ok = build_graph(&build);
    edges_free(&build.edges);
    free(build.steps.items);
    free(build.blocked.items);
    free(build.entries.items);
    free(build.launches);
    free(build.last_on_track);
    return ok;
}

void replay_graph_free(struct replay_graph *graph)
{
    free(graph->nodes.items);
    free(graph->times);
    free(graph->edges.items);
    free(graph->step_ends.items);
    *graph = (struct replay_graph){0};
}
