/*
 * When does the host wait, and for which work?
 *
 * A trace shows that a call took long, but seldom what it waited for. So each sort of wait has a
 * rule below, which picks work that was queued by then and had ended when the wait did: syncs,
 * blocking copies, launches that meet a full queue, collectives on the host, and input.
 *
 * Only the time until that work has ended is a wait. If hipFree lasts from 0 to 10 ms and the last
 * kernel ends at 6, the host waits for 6 ms, and the other 4 are its own time.
 */
#include "derive/streams.h"

/* The two clocks differ by so much that a call can seem to return before its work has ended. */
#define CLOCK_ERROR (20 * MICROSECOND)
/* A copy that is asked not to block, but takes this long, did block. */
#define SLOW_COPY_CALL (100 * MICROSECOND)
/* A call this slow, with so much work outstanding, has met a full queue. */
#define SLOW_CALL (30 * MICROSECOND)
#define FULL_QUEUE 500
/* A thread with fewer of the launches runs beside the loop, and its waits hold nothing up. */
#define LEAST_SHARE_OF_LAUNCHES 0.1
/* A thread that another wakes goes on within this time, and within this share of its sleep. */
#define LONGEST_WAKING MILLISECOND
#define MOST_WAKING_SHARE 0.25
/* A fetch that takes this share of a step has found its workers behind. */
#define STARVED_SHARE 0.2
/* Workers that were behind at the last fetch are still behind if this one takes this share. */
#define STILL_STARVED_SHARE 0.05

struct search {
    const struct structure *structure;
    const struct trace *trace;
    const struct streams *streams;
    struct edges *edges;
    size_t *launches; /* beside the threads: how much work each launched */
    /* Of each stream, the work last awaited for each reason, since a change may remove only one. */
    uint32_t synced[SYNC_REASON_COUNT][MOST_STREAMS_TRIED];
    size_t first_awaited; /* by the wait that is being put together */
    int64_t awaited_end;
    bool failed;
};

static void await_span(struct search *search, const struct span *work)
{
    search->awaited_end = MAX(search->awaited_end, host_time(search->trace, work).end);
    search->failed |= !VECTOR_PUSH(&search->edges->awaited, span_position(search->trace, work));
}

/* Awaits device work, unless it outlasts the wait. */
static bool await_op(struct search *search, uint32_t op, int64_t until)
{
    if (op == NONE || time_of_op(search->streams, op).start >= until ||
        time_of_op(search->streams, op).end > until + CLOCK_ERROR)
        return false;
    await_span(search, span_of_op(search->streams, op));
    return true;
}

/* The copy that an operator, or else a call by itself, has launched last by a time; or NONE. */
static uint32_t copy_before(const struct search *search, const struct span *call, int64_t time)
{
    const struct streams *streams = search->streams;
    const struct span *operation = operator_of(search->structure, call);
    size_t queued = count_queued_before(streams, time);
    if (queued == 0)
        return NONE;
    uint32_t op = streams->by_launch[queued - 1];
    const struct span *launch = launch_of(search->trace, span_of_op(streams, op));
    bool is_own = launch == call ||
                  (launch && operation && operator_of(search->structure, launch) == operation);
    return is_own && span_of_op(streams, op)->kind == KIND_MEMCPY ? op : NONE;
}

static enum sync_reason reason_for_sync(const struct search *search, const struct span *span)
{
    const struct structure *structure = search->structure;
    const struct trace *trace = search->trace;
    if (!span_is(span, CALL_KINDS))
        return SYNC_FOR_RESULT;
    if (slice_find(names_get(&trace->names, span_name(trace, span)), "Free"))
        return SYNC_FOR_OTHER;
    uint32_t copy = copy_before(search, span, span->start + 1);
    const struct tree_node *node = node_of(structure, span);
    uint32_t operation = location_of(structure, span).operation;
    /* An optimizer that offloads its state moves it by design, and the user asked for no result. */
    if (copy != NONE && node && node->phase == PHASE_OPTIMIZER &&
        has_trait(structure, operation, TRAIT_COPIES))
        return SYNC_FOR_OTHER;
    if (copy != NONE)
        return route_of_copy(trace, span_of_op(search->streams, copy)).to_device ? SYNC_FOR_UPLOAD
                                                                                 : SYNC_FOR_RESULT;
    /* What is left in an operator of ATen is its own, such as timing a convolution's algorithms. */
    bool is_operators_own = has_trait(structure, operation, TRAIT_COMPUTES) &&
                            !has_trait(structure, operation, TRAIT_FETCHES_RESULT) &&
                            !has_trait(structure, operation, TRAIT_COPIES);
    return is_operators_own ? SYNC_FOR_OTHER : SYNC_FOR_RESULT;
}

/* Adds a wait for all that was awaited since the last one, which blocks at most during `time`. */
static void add_wait(struct search *search, enum wait_kind kind, const struct span *span,
                     struct range time)
{
    struct host_wait wait = {
        .blocked = search->awaited_end > time.start
                       ? (struct range){time.start, MIN(search->awaited_end, time.end)}
                       : (struct range){time.end, time.end},
        .span = span ? span_position(search->trace, span) : NONE,
        .first = (uint32_t)search->first_awaited,
        .count = (uint32_t)(search->edges->awaited.count - search->first_awaited),
        .kind = kind,
        .reason = kind == WAIT_SYNC ? reason_for_sync(search, span) : SYNC_FOR_OTHER,
    };
    search->failed |= wait.count > 0 && !VECTOR_PUSH(&search->edges->host_waits, wait);
    search->first_awaited = search->edges->awaited.count;
    search->awaited_end = INT64_MIN;
}

/*
 * Awaits the last work that each stream had queued, as a sync of the whole device does. A stream
 * that was still busy when the call returned cannot have been waited for, and is left out.
 */
static void await_drained_streams(struct search *search, const struct span *span, struct range time)
{
    uint32_t *synced = search->synced[reason_for_sync(search, span)];
    const struct streams *streams = search->streams;
    for (uint32_t stream = 0; stream < MIN(streams->all.count, MOST_STREAMS_TRIED); stream++) {
        uint32_t last = last_queued_before(streams, stream, time.start);
        bool is_done =
            last != NONE && last == synced[stream] && time_of_op(streams, last).end <= time.start;
        if (!is_done && await_op(search, last, time.end))
            synced[stream] = last;
    }
    uint32_t latest = last_ended_by(streams, time.end, time.start);
    if (latest != NONE && stream_of_op(streams, latest) >= MOST_STREAMS_TRIED)
        await_op(search, latest, time.end);
}

/*
 * The stream of a call that waits for one, or NONE if nothing shows it. PyTorch makes that call
 * straight after a copy on the same stream. Otherwise it is the stream whose work released the
 * call.
 */
static uint32_t stream_awaited_by(const struct search *search, const struct span *call)
{
    const struct streams *streams = search->streams;
    uint32_t op = copy_before(search, call, call->start);
    if (op != NONE)
        return stream_of_op(streams, op);
    op = last_ended_by(streams, call->end, call->start);
    return op != NONE && time_of_op(streams, op).end > MAX(call->start, call->end - CLOCK_ERROR)
               ? stream_of_op(streams, op)
               : NONE;
}

/* Awaits the work that a synchronizing call waits for: a stream's, an event's or the device's. */
static void await_as_call(struct search *search, const struct span *call)
{
    const struct streams *streams = search->streams;
    const struct sync_event *sync = span_is(call, CALL_KINDS) ? sync_event_of(streams, call) : NULL;
    uint32_t op;
    if (sync && sync->kind == SYNC_STREAM) {
        uint32_t stream = stream_of_sync(streams, sync);
        if (stream != NONE)
            await_op(search, last_queued_before(streams, stream, call->start), call->end);
    } else if (sync && sync->kind == SYNC_EVENT && work_before_event(streams, sync, &op)) {
        await_op(search, op, call->end);
    } else if (span_has_trait(search->structure, call, TRAIT_WAITS_FOR_EVENT)) {
        await_op(search, last_ended_by(streams, call->end, call->start), call->end);
    } else {
        uint32_t stream = span_has_trait(search->structure, call, TRAIT_WAITS_FOR_STREAM)
                              ? stream_awaited_by(search, call)
                              : NONE;
        if (stream == NONE ||
            !await_op(search, last_queued_before(streams, stream, call->start), call->end))
            await_drained_streams(search, call, span_time(call));
    }
}

static void add_sync(struct search *search, const struct span *call)
{
    await_as_call(search, call);
    add_wait(search, WAIT_SYNC, call, span_time(call));
}

static bool synchronizes(const struct search *search, const struct span *span)
{
    return !(span->flags & SPAN_VOID) &&
           (span->kind == KIND_SYNCHRONIZE ||
            span_has_trait(search->structure, span, TRAIT_SYNCHRONIZES));
}

static bool copy_blocks(const struct search *search, const struct span *call,
                        const struct span *copy)
{
    if (copy->kind != KIND_MEMCPY || span_is(call, LAUNCH_KINDS) ||
        host_time(search->trace, copy).start >= call->end)
        return false;
    struct copy_route route = route_of_copy(search->trace, copy);
    return span_has_trait(search->structure, call, TRAIT_BLOCKING_COPY) ||
           (route.to_host && route.is_pageable) || call->end - call->start > SLOW_COPY_CALL;
}

/*
 * A blocking copy is two waits: one for its turn on the stream, and one for the copy itself. The
 * time between them, in which the call may stage the data, is the host's own.
 */
static void add_blocking_copy(struct search *search, const struct span *call, uint32_t op)
{
    const struct streams *streams = search->streams;
    struct range copy = time_of_op(streams, op);
    await_op(search, last_queued_before(streams, stream_of_op(streams, op), call->start),
             copy.start);
    uint32_t latest = last_ended_by(streams, copy.start, call->start);
    if (latest != NONE && time_of_op(streams, latest).end >
                              MAX(call->start + SLOW_COPY_CALL, copy.start - LONGEST_LAG))
        await_op(search, latest, copy.start);
    add_wait(search, WAIT_SYNC, call, (struct range){call->start, MAX(copy.start, call->start)});
    await_span(search, span_of_op(streams, op));
    add_wait(search, WAIT_SYNC, call, (struct range){MAX(copy.start, call->start), call->end});
}

static void add_wait_for_queue(struct search *search, const struct span *call)
{
    const struct streams *streams = search->streams;
    if (count_queued_before(streams, call->start) <
        count_ended_by(streams, call->start) + FULL_QUEUE)
        return;
    uint32_t op = last_ended_by(streams, call->end, call->start - 1);
    if (op != NONE && time_of_op(streams, op).end > call->start)
        await_op(search, op, call->end);
    add_wait(search, WAIT_QUEUE, call, span_time(call));
}

static bool holds_up_loop(const struct search *search, const struct span *call)
{
    const struct threads *threads = &search->structure->threads;
    const struct thread *thread = thread_of_track(threads, call->track);
    const struct tree_node *node = node_of(search->structure, call);
    return thread && ((node && !node->is_beside_loop) || thread == threads->loop ||
                      (double)search->launches[thread - threads->all.items] >=
                          LEAST_SHARE_OF_LAUNCHES * (double)search->streams->count);
}

/*
 * Counts each thread's launches, and those that are concurrent. Threads that take turns, as
 * autograd's does with the loop, hand over between operators. So a launch is concurrent if its
 * operator began before that of the previous launch, on another thread, had ended.
 */
static void count_launches(struct search *search)
{
    const struct streams *streams = search->streams;
    const struct threads *threads = &search->structure->threads;
    const struct thread *previous = NULL;
    int64_t busy_until = INT64_MIN;
    for (size_t i = 0; i < streams->count; i++) {
        const struct span *launch =
            launch_of(search->trace, span_of_op(streams, streams->by_launch[i]));
        const struct thread *thread = launch ? thread_of_track(threads, launch->track) : NULL;
        if (!thread)
            continue;
        const struct span *operation = operator_of(search->structure, launch);
        search->launches[thread - threads->all.items]++;
        search->edges->concurrent_launches +=
            thread != previous && (operation ? operation : launch)->start < busy_until;
        busy_until = (operation ? operation : launch)->end;
        previous = thread;
    }
}

static void find_blocking_calls(struct search *search)
{
    const struct trace *trace = search->trace;
    const struct streams *streams = search->streams;
    VECTOR_EACH (const struct runtime_call, call, &trace->calls) {
        const struct span *span = call_span(trace, call);
        bool syncs = synchronizes(search, span);
        if ((!syncs && span->end - span->start <= SLOW_CALL) || (span->flags & SPAN_VOID) ||
            !holds_up_loop(search, span))
            continue;
        uint32_t op = syncs || !call->has_work || span_is(span, LAUNCH_KINDS)
                          ? NONE
                          : streams->by_launch[MIN(count_queued_before(streams, span->start),
                                                   streams->count - 1)];
        if (syncs)
            add_sync(search, span);
        else if (op == NONE || !copy_blocks(search, span, span_of_op(streams, op)))
            add_wait_for_queue(search, span);
    }
    for (size_t i = 0; i < streams->count; i++) {
        const struct span *work = span_of_op(streams, streams->by_launch[i]);
        const struct span *call = launch_of(trace, work);
        if (call && copy_blocks(search, call, work) && holds_up_loop(search, call))
            add_blocking_copy(search, call, streams->by_launch[i]);
    }
}

/* Intel's tracer records a thread's waits apart from its calls, under the same thread's number. */
static void find_recorded_waits(struct search *search)
{
    const struct trace *trace = search->trace;
    VECTOR_EACH (const struct sync_event, sync, &trace->sync_events) {
        const struct span *span = &trace->spans.items[sync->span];
        if (synchronizes(search, span) && trace_track(trace, span->track)->home.tid ==
                                              search->structure->threads.loop->track->home.tid)
            add_sync(search, span);
    }
}

/*
 * Finds the waits of TensorFlow and JAX, which make no call to wait: they sit in a frame of the
 * loop, while other threads may still be launching. A frame that runs a program may or may not
 * wait, so it counts only if the last work that was queued ends inside it.
 */
static void find_waits_for_results(struct search *search)
{
    const struct streams *streams = search->streams;
    const struct thread *loop = search->structure->threads.loop;
    for (size_t i = 0; i < loop->count; i++) {
        const struct span *span = thread_span(search->trace, loop, i);
        uint32_t name = span_name(search->trace, span);
        bool must_wait = has_trait(search->structure, name, TRAIT_WAITS_FOR_RESULT);
        if (!must_wait && !has_trait(search->structure, name, TRAIT_RUNS_PROGRAM))
            continue;
        struct range time = nested_time(search->structure, span);
        size_t queued = count_queued_before(streams, time.end);
        if (queued == 0)
            continue;
        uint32_t last = streams->by_launch[queued - 1];
        const struct span *launch = launch_of(search->trace, span_of_op(streams, last));
        time.start = MIN(MAX(time.start, launch ? launch->end : time.start), time.end);
        int64_t end = time_of_op(streams, last).end;
        if (must_wait || (end > time.start + LONGEST_LAG && end <= time.end)) {
            await_drained_streams(search, span, time);
            add_wait(search, WAIT_SYNC, span, time);
        }
    }
}

struct ending {
    int64_t time;
    uint32_t span;
};

static int by_end(const void *first, const void *second)
{
    const struct ending *a = first;
    const struct ending *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->span, b->span);
}

/* Follows the loop's thread, to say for how long it has done nothing that was recorded. */
struct quiet_cursor {
    const struct thread *loop;
    size_t next;
    VECTOR(int64_t) open_ends;
    int64_t last_event; /* the latest start or end of a span */
    int64_t busy_until; /* the end of what computes, or fetches input */
};

static void close_until(struct quiet_cursor *cursor, int64_t time)
{
    for (; cursor->open_ends.count > 0 && VECTOR_LAST(&cursor->open_ends) < time;
         cursor->open_ends.count--)
        cursor->last_event = MAX(cursor->last_event, VECTOR_LAST(&cursor->open_ends));
}

static void move_to(struct search *search, struct quiet_cursor *cursor, int64_t time)
{
    for (; cursor->next < cursor->loop->count; cursor->next++) {
        const struct span *span = thread_span(search->trace, cursor->loop, cursor->next);
        if (span->start >= time)
            break;
        close_until(cursor, span->start);
        cursor->last_event = span->start;
        if (span->kind == KIND_DATALOADER ||
            span_has_trait(search->structure, span, TRAIT_COMPUTES))
            cursor->busy_until = MAX(cursor->busy_until, span->end);
        if (!span_is(span, COLLECTIVE_KINDS))
            search->failed |= !VECTOR_PUSH(&cursor->open_ends, span->end);
    }
    close_until(cursor, time);
}

/* When the loop next starts or ends a span, after the time that the cursor was moved to. */
static int64_t next_event(const struct search *search, const struct quiet_cursor *cursor)
{
    int64_t end = cursor->open_ends.count > 0 ? VECTOR_LAST(&cursor->open_ends) : INT64_MAX;
    return cursor->next < cursor->loop->count
               ? MIN(end, thread_span(search->trace, cursor->loop, cursor->next)->start)
               : end;
}

/* Whether the loop may sleep in the innermost span that it has open, which may be NULL. */
static bool may_sleep_in(const struct structure *structure, const struct span *span)
{
    if (structure->threads.loop->kinds & KIND_BIT(KIND_PYTHON))
        return span && span_has_trait(structure, span, TRAIT_BLOCKS);
    return !span || is_region(structure->trace, span);
}

/*
 * A loop may leave its sync to another thread and wait for that, as vLLM's does in Future.result().
 * It then waits for the same work. This shows as a silence of the loop that ends just after the
 * other thread's call returns:
 *
 *     loop    launches |--------- silent ----------| goes on
 *     helper       |----- cudaEventSynchronize ---|
 */
static void find_waits_through_threads(struct search *search)
{
    const struct structure *structure = search->structure;
    const struct trace *trace = search->trace;
    VECTOR(struct ending) endings = {0};
    VECTOR_EACH (const struct runtime_call, call, &trace->calls) {
        const struct span *span = call_span(trace, call);
        if (synchronizes(search, span) && !holds_up_loop(search, span))
            search->failed |= !VECTOR_PUSH(&endings, (struct ending){span->end, call->span});
    }
    VECTOR_SORT(&endings, by_end);
    struct quiet_cursor cursor = {
        .loop = structure->threads.loop, .last_event = INT64_MIN, .busy_until = INT64_MIN};
    struct thread_cursor open = {structure->threads.loop};
    VECTOR_EACH (const struct ending, ending, &endings) {
        const struct span *call = &trace->spans.items[ending->span];
        move_to(search, &cursor, call->end);
        int64_t woken = next_event(search, &cursor);
        struct range quiet = {MAX(cursor.last_event, call->start), call->end};
        if (woken > call->end + LONGEST_WAKING ||
            (double)(woken - call->end) >= MOST_WAKING_SHARE * (double)range_length(quiet) ||
            !may_sleep_in(structure, span_at(structure, &open, call->end)))
            continue;
        await_as_call(search, call);
        add_wait(search, WAIT_SYNC, call, quiet);
    }
    free(cursor.open_ends.items);
    free(endings.items);
}

/*
 * Infers the waits for Gloo, which PyTorch does not record. The loop is taken to wait if it has
 * recorded nothing for a while when a collective ends. It then waits for all collectives that have
 * ended since its last wait, as DDP needs every bucket.
 */
static void find_waits_for_collectives(struct search *search)
{
    const struct trace *trace = search->trace;
    VECTOR(struct ending) endings = {0};
    VECTOR_EACH (const struct collective, collective, &trace->collectives)
        if (is_host_collective(trace, collective))
            search->failed |=
                !VECTOR_PUSH(&endings, (struct ending){trace->spans.items[collective->span].end,
                                                       collective->span});
    VECTOR_SORT(&endings, by_end);
    struct quiet_cursor cursor = {
        .loop = search->structure->threads.loop, .last_event = INT64_MIN, .busy_until = INT64_MIN};
    VECTOR_EACH (const struct ending, ending, &endings) {
        const struct span *span = &trace->spans.items[ending->span];
        move_to(search, &cursor, ending->time);
        await_span(search, span);
        struct range quiet = {MAX(cursor.last_event, span->start), span->end};
        if (cursor.busy_until < span->end && range_length(quiet) > LONGEST_LAG)
            add_wait(search, WAIT_COLLECTIVE, NULL, quiet);
    }
    search->edges->awaited.count = search->first_awaited;
    search->awaited_end = INT64_MIN;
    free(cursor.open_ends.items);
    free(endings.items);
}

/* Whether stages of tf.data run on threads that wait for no batch themselves. */
static bool has_pipeline_threads(const struct threads *threads)
{
    VECTOR_EACH (const struct thread, thread, &threads->all)
        if ((thread->kinds & KIND_BIT(KIND_DATASET_STAGE)) &&
            !(thread->kinds & KIND_BIT(KIND_DATASET_WAIT)))
            return true;
    return false;
}

/*
 * Finds long fetches from a loader's workers. They are waits, and not the host's own time: a loop
 * that outruns its workers would get no batch sooner by being faster still.
 */
static void find_waits_for_input(struct search *search)
{
    const struct structure *structure = search->structure;
    const struct scope *scope = structure->steps->scopes.items;
    double step = (double)range_length(scope_window(scope)) / (double)scope->steps.count;
    kind_set prefetched =
        has_pipeline_threads(&structure->threads) ? KIND_BIT(KIND_DATASET_WAIT) : 0;
    VECTOR_EACH (const struct thread, thread, &structure->threads.all) {
        kind_set kinds =
            prefetched | (thread == structure->threads.loop ? KIND_BIT(KIND_DATALOADER) : 0);
        int64_t previous_end = INT64_MIN;
        bool is_starved = false;
        for (size_t i = 0; (thread->kinds & kinds) && i < thread->count; i++) {
            const struct span *span = thread_span(search->trace, thread, i);
            if (!span_is(span, kinds) || span->start < previous_end ||
                !(span_is(span, prefetched) || span_has_trait(structure, span, TRAIT_HAS_WORKERS)))
                continue;
            previous_end = span->end;
            is_starved = (double)(span->end - span->start) >=
                         (is_starved ? STILL_STARVED_SHARE : STARVED_SHARE) * step;
            if (!is_starved)
                continue;
            await_span(search, span);
            add_wait(search, WAIT_INPUT, span, span_time(span));
        }
    }
}

bool find_host_waits(const struct structure *structure, const struct streams *streams,
                     struct edges *edges)
{
    if (!structure->threads.loop)
        return true;
    struct search search = {.structure = structure,
                            .trace = structure->trace,
                            .streams = streams,
                            .edges = edges,
                            .launches = calloc(structure->threads.all.count, sizeof(size_t)),
                            .awaited_end = INT64_MIN};
    if (!search.launches)
        return false;
    memset(search.synced, 0xff, sizeof search.synced);
    if (streams->count > 0) {
        count_launches(&search);
        find_blocking_calls(&search);
        find_recorded_waits(&search);
        find_waits_through_threads(&search);
    }
    if (streams->count > 0 && loop_dispatches(search.trace))
        find_waits_for_results(&search);
    find_waits_for_collectives(&search);
    find_waits_for_input(&search);
    free(search.launches);
    return !search.failed;
}
