/*
 * What were the host and the devices doing at each moment?
 *
 * A sweep line moves through all tracks at once, and stops wherever a span starts or ends. A kernel
 * from 0 to 5 and an operator from 3 to 8 give three stretches: the kernel alone, both, and the
 * operator alone. A min-heap holds the stops to come, which are the next start of each track and
 * the end of each open span.
 *
 * Each activity keeps its open spans in a linked list, in order of start, so the last is the
 * innermost even where spans cross. The thread of the training loop has separate lists, which take
 * precedence over those of the other threads.
 */
#include "analyze/causes/activity.h"

#include "analyze/causes/causes.h"
#include "base/heap.h"

#define PREFETCH_DISTANCE 8

struct track_cursor {
    const uint32_t *next, *end; /* positions of spans */
    bool is_loop, is_device;
};

struct open_span {
    const struct span *span;
    uint32_t before, after; /* in its list; `after` also chains the free ones */
    enum activity activity;
    bool is_loop, serves_loop;
};

struct moment {
    int64_t time;
    uint32_t item; /* a cursor whose next span starts, or an open span that ends */
    bool starts;
};

struct activity_sweep {
    const struct measurement *measurement;
    const struct trace *trace;
    VECTOR(struct track_cursor) cursors;
    VECTOR(struct moment) heap;
    VECTOR(struct open_span) open;
    struct map late_ends;
    uint32_t first_free;
    uint32_t innermost[ACTIVITY_NONE][2]; /* of the other tracks, and of the loop's */
    uint32_t active, open_framework, open_serving;
    int64_t now;
    bool failed;
};

static ALWAYS_INLINE bool is_earlier(struct moment a, struct moment b)
{
    /* Ends come first. Starts of one time keep the order of their tracks, for a stable result. */
    if (a.time != b.time)
        return a.time < b.time;
    return a.starts != b.starts ? b.starts : a.starts && a.item < b.item;
}

static ALWAYS_INLINE void push_moment(struct activity_sweep *sweep, struct moment moment)
{
    if (VECTOR_RESERVE(&sweep->heap, 1))
        HEAP_PUSH(&sweep->heap, moment, is_earlier);
    else
        sweep->failed = true;
}

static ALWAYS_INLINE void replace_first(struct activity_sweep *sweep, struct moment moment)
{
    HEAP_REPLACE_FIRST(&sweep->heap, moment, is_earlier);
}

static ALWAYS_INLINE void remove_first(struct activity_sweep *sweep)
{
    replace_first(sweep, sweep->heap.items[--sweep->heap.count]);
}

static enum activity activity_on_device(const struct activity_sweep *sweep, const struct span *span)
{
    if (communicates(sweep->measurement, span))
        return ACTIVITY_COMMUNICATION;
    if (span_is(span, KERNEL_KINDS))
        return ACTIVITY_KERNEL;
    return span->kind == KIND_MEMCPY   ? ACTIVITY_MEMCPY
           : span->kind == KIND_MEMSET ? ACTIVITY_MEMSET
                                       : ACTIVITY_NONE;
}

/* Where a kernel does the work of a collective, the host only enqueues it. */
static bool only_enqueues(const struct trace *trace, const struct span *collective)
{
    struct slice name = name_text(trace, span_name(trace, collective));
    return trace->kernel_count > 0 && is_collective_name(name) && !is_host_collective_name(name);
}

static enum activity activity_of_frame(const struct activity_sweep *sweep, const struct span *frame)
{
    const struct structure *structure = sweep->measurement->structure;
    /* A frame without a node, such as one that the recorder calls, counts as the one around it. */
    return span_has_trait(structure, frame, TRAIT_COLLECTS_GARBAGE) ? ACTIVITY_GC
           : span_has_trait(structure, frame, TRAIT_PROFILER)       ? ACTIVITY_PROFILER
           : has_own_node(structure, frame)                         ? ACTIVITY_PYTHON
                                                                    : ACTIVITY_NONE;
}

static enum activity activity_on_host(const struct activity_sweep *sweep, const struct span *span,
                                      bool is_loop)
{
    const struct trace *trace = sweep->trace;
    if (span_has_trait(sweep->measurement->structure, span, TRAIT_RECORDER))
        return ACTIVITY_NONE;
    if (!is_understood(trace))
        return is_region(trace, span) ? ACTIVITY_REGION : ACTIVITY_NONE;
    if (span_is(span, CALL_KINDS))
        return ACTIVITY_CALL;
    switch (span->kind) {
    case KIND_COLLECTIVE:
    case KIND_OTHER_COLLECTIVE:
        return only_enqueues(trace, span) ? ACTIVITY_OPERATOR : ACTIVITY_COLLECTIVE;
    case KIND_BOOKKEEPING:
        return span_has_trait(sweep->measurement->structure, span, TRAIT_PROFILER)
                   ? ACTIVITY_PROFILER
                   : ACTIVITY_NONE;
    case KIND_GARBAGE_COLLECTION:
        return ACTIVITY_GC;
    case KIND_COMPILATION:
        return ACTIVITY_COMPILE;
    case KIND_DATASET_WAIT:
        return ACTIVITY_INPUT;
    case KIND_DATASET_STAGE:
        return ACTIVITY_NONE;
    case KIND_DATALOADER:
        /* On a thread without the steps it is a prefetch, which keeps nothing waiting. */
        return is_loop || sweep->measurement->structure->steps->loop_track == NONE ? ACTIVITY_INPUT
                                                                                   : ACTIVITY_NONE;
    case KIND_PYTHON:
    case KIND_MODULE:
        return is_loop ? activity_of_frame(sweep, span) : ACTIVITY_NONE;
    default:
        return is_operator(trace, span) ? ACTIVITY_OPERATOR
               : is_region(trace, span) ? ACTIVITY_REGION
                                        : ACTIVITY_NONE;
    }
}

/* The innermost open span of an activity, by preference on the given side, or NULL. */
static ALWAYS_INLINE const struct open_span *innermost(const struct activity_sweep *sweep,
                                                       enum activity activity, bool prefers_loop)
{
    uint32_t item = sweep->innermost[activity][prefers_loop];
    if (item == NONE)
        item = sweep->innermost[activity][!prefers_loop];
    return item == NONE ? NULL : &sweep->open.items[item];
}

/* Whether a region of another thread runs a program of the loop's, or copies an array for one. */
static bool serves_loop(const struct trace *trace, const struct span *region)
{
    return loop_dispatches(trace) && trace->device_ops.count == 0 &&
           span_is_called(trace, region, XLA_EXECUTOR "|" JAX_TRANSFERS);
}

static void open_span(struct activity_sweep *sweep, const struct span *span, enum activity activity,
                      bool is_loop)
{
    uint32_t late_end = activity == ACTIVITY_OPERATOR && loop_dispatches(sweep->trace)
                            ? map_get(&sweep->late_ends, span_position(sweep->trace, span))
                            : NONE;
    /* An operation that continues in the pool yields to those that this thread runs next. */
    is_loop &= late_end == NONE;
    uint32_t *last = &sweep->innermost[activity][is_loop];
    /* A frame that the profiler never closed lasts until the recording ends, or its caller does. */
    int64_t end = span_is(span, PYTHON_KINDS) ? nested_time(sweep->measurement->structure, span).end
                                              : host_time(sweep->trace, span).end;
    if (late_end != NONE)
        end = sweep->trace->spans.items[late_end].start;
    uint32_t item = sweep->first_free;
    if (item == NONE && !VECTOR_RESERVE(&sweep->open, 1)) {
        sweep->failed = true;
        return;
    }
    if (item == NONE)
        item = (uint32_t)sweep->open.count++;
    else
        sweep->first_free = sweep->open.items[item].after;
    bool serves = activity == ACTIVITY_REGION && !is_loop && serves_loop(sweep->trace, span);
    sweep->open.items[item] = (struct open_span){.span = span,
                                                 .before = *last,
                                                 .after = NONE,
                                                 .activity = activity,
                                                 .is_loop = is_loop,
                                                 .serves_loop = serves};
    sweep->open_serving += serves;
    if (*last != NONE)
        sweep->open.items[*last].after = item;
    *last = item;
    sweep->active |= BIT(activity);
    sweep->open_framework += span_is(span, RANGE_KINDS);
    push_moment(sweep, (struct moment){end, item, false});
}

static void close_span(struct activity_sweep *sweep, uint32_t item)
{
    struct open_span *open = &sweep->open.items[item];
    if (open->before != NONE)
        sweep->open.items[open->before].after = open->after;
    if (open->after != NONE)
        sweep->open.items[open->after].before = open->before;
    else
        sweep->innermost[open->activity][open->is_loop] = open->before;
    if (!innermost(sweep, open->activity, true))
        sweep->active &= ~BIT(open->activity);
    sweep->open_framework -= span_is(open->span, RANGE_KINDS);
    sweep->open_serving -= open->serves_loop;
    open->after = sweep->first_free;
    sweep->first_free = item;
}

static ALWAYS_INLINE struct moment next_start(const struct activity_sweep *sweep, uint32_t item)
{
    const struct span *span = &sweep->trace->spans.items[*sweep->cursors.items[item].next];
    return (struct moment){host_time(sweep->trace, span).start, item, true};
}

/* For the cursor whose moment is the first. */
static void start_next_span(struct activity_sweep *sweep, uint32_t item)
{
    struct track_cursor *cursor = &sweep->cursors.items[item];
    const struct span *span = &sweep->trace->spans.items[*cursor->next++];
    if (cursor->next < cursor->end)
        replace_first(sweep, next_start(sweep, item));
    else
        remove_first(sweep);
    /* The sweep hops between tracks, which is more than the CPU's own prefetching follows. */
    if (cursor->end - cursor->next > PREFETCH_DISTANCE) {
        uint32_t ahead = cursor->next[PREFETCH_DISTANCE];
        __builtin_prefetch(&sweep->trace->spans.items[ahead]);
        __builtin_prefetch(&sweep->trace->span_names.items[ahead]);
        __builtin_prefetch(&sweep->measurement->structure->node_of_span[ahead]);
    }
    enum activity activity = cursor->is_device ? activity_on_device(sweep, span)
                                               : activity_on_host(sweep, span, cursor->is_loop);
    if (activity != ACTIVITY_NONE && span->end > span->start &&
        is_selected(sweep->measurement->structure, span))
        open_span(sweep, span, activity, cursor->is_loop);
}

static void add_cursor(struct activity_sweep *sweep, struct track_cursor cursor)
{
    if (!VECTOR_PUSH(&sweep->cursors, cursor))
        sweep->failed = true;
    else if (cursor.next < cursor.end)
        push_moment(sweep, next_start(sweep, (uint32_t)sweep->cursors.count - 1));
}

/* A thread of XLA's pool may get only copies to do, and no operation. */
static bool only_serves_loop(const struct trace *trace, const struct thread *thread)
{
    for (size_t i = 0;
         loop_dispatches(trace) && !(thread->kinds & PYTHON_KINDS) && i < thread->count; i++)
        if (serves_loop(trace, thread_span(trace, thread, i)))
            return true;
    return false;
}

struct activity_sweep *activity_sweep_new(const struct measurement *measurement,
                                          const struct scope *scope)
{
    const struct trace *trace = measurement->trace;
    struct activity_sweep *sweep = malloc(sizeof *sweep);
    if (!sweep)
        return NULL;
    *sweep = (struct activity_sweep){measurement, trace, .first_free = NONE, .now = INT64_MIN};
    memset(sweep->innermost, 0xff, sizeof sweep->innermost);
    sweep->failed = !find_late_ends(trace, &sweep->late_ends);
    VECTOR_EACH (const struct thread, thread, &measurement->structure->threads.all) {
        bool is_loop = thread == measurement->structure->threads.loop;
        /* Kineto writes its own overhead on a row of its own. */
        if (is_loop || thread_does_the_work(trace, thread) || only_serves_loop(trace, thread) ||
            thread->kinds == KIND_BIT(KIND_BOOKKEEPING))
            add_cursor(sweep, (struct track_cursor){thread->order, thread->order + thread->count,
                                                    is_loop, false});
    }
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        const uint32_t *order = trace->order + track->first;
        if (is_understood(trace) && track->device != NONE &&
            (scope->device == NONE || scope->device == track->device))
            add_cursor(sweep, (struct track_cursor){order, order + track->count, false, true});
    }
    return sweep;
}

bool activity_sweep_free(struct activity_sweep *sweep)
{
    if (!sweep)
        return false;
    bool ok = !sweep->failed;
    free(sweep->cursors.items);
    free(sweep->heap.items);
    free(sweep->open.items);
    map_free(&sweep->late_ends);
    free(sweep);
    return ok;
}

/*
 * Whether the loop of a JAX job is only waiting for a result, in which case the time belongs to the
 * runtime's threads and not to Python. Most waits, such as an array's block_until_ready(), leave no
 * frame. So the loop also counts as waiting whenever one of its programs is running, even in the
 * gaps between that program's operations.
 */
static bool loop_is_waiting(const struct activity_sweep *sweep)
{
    if (sweep->open_serving > 0)
        return true;
    const struct open_span *frame = innermost(sweep, ACTIVITY_PYTHON, true);
    return frame && sweep->innermost[ACTIVITY_REGION][false] != NONE &&
           span_has_trait(sweep->measurement->structure, frame->span, TRAIT_WAITS_FOR_RESULT);
}

bool activity_next(struct activity_sweep *sweep, struct stretch *stretch)
{
    while (!sweep->failed && sweep->heap.count > 0 && sweep->heap.items[0].time <= sweep->now) {
        struct moment moment = sweep->heap.items[0];
        if (moment.starts) {
            start_next_span(sweep, moment.item);
        } else {
            remove_first(sweep);
            close_span(sweep, moment.item);
        }
    }
    if (sweep->failed || sweep->now == INT64_MAX)
        return false;
    int64_t end = sweep->heap.count > 0 ? sweep->heap.items[0].time : INT64_MAX;
    *stretch = (struct stretch){{sweep->now, end}, sweep->active, sweep->open_framework > 0};
    if (loop_is_waiting(sweep))
        stretch->active &= ~BIT(ACTIVITY_PYTHON);
    sweep->now = end;
    return true;
}

const struct span *activity_span(const struct activity_sweep *sweep, enum activity activity)
{
    if (activity == ACTIVITY_NONE)
        return NULL;
    const struct open_span *open =
        innermost(sweep, activity, activity != ACTIVITY_REGION || !loop_is_waiting(sweep));
    assert(open);
    /* A frame outlives the regions that it opens, and the tree has the frame above them. */
    uint32_t region = activity == ACTIVITY_PYTHON ? sweep->innermost[ACTIVITY_REGION][true] : NONE;
    return region != NONE && sweep->open.items[region].span->start >= open->span->start
               ? sweep->open.items[region].span
               : open->span;
}
