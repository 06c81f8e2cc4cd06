#include "formats/chrome/write/selection.h"

/* How far to look for the first kernel under an annotation on the GPU's row. */
#define LOOK_AHEAD 16

bool selection_of_all(struct selection *selection)
{
    return VECTOR_PUSH(&selection->windows, (struct window){{INT64_MIN, INT64_MAX}, INT64_MAX});
}

struct range selection_chosen_steps(const struct repair_plan *plan,
                                    const struct tracefix_options *options)
{
    struct range chosen = NO_RANGE;
    for (int64_t i = 0; i < (int64_t)plan->step_count; i++) {
        int64_t number = plan->trace->steps.items[i].number;
        if (!options->edits.has_steps ||
            (number >= options->edits.first_step && number <= options->edits.last_step))
            range_include(&chosen, i, i + 1);
    }
    return chosen;
}

/* Makes each window's tail reach to the end of the work that was launched in its step or before. */
static void extend_tails(const struct repair_plan *plan, struct range chosen,
                         struct selection *selection)
{
    const struct trace *trace = plan->trace;
    struct window *windows = selection->windows.items;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops) {
        const struct span *span = work_span(trace, work);
        const struct span *launch = launch_of(trace, span);
        if (!launch || work->correlation == 0 || (span->flags & (SPAN_VOID | SPAN_FOREIGN)))
            continue;
        const struct marker *step = step_of_call(trace, launch);
        int64_t at = step ? step - trace->steps.items - chosen.start : -1;
        if (at >= 0 && at < (int64_t)selection->windows.count)
            windows[at].tail = MAX(windows[at].tail, plan_time(plan, span).end);
    }
    for (size_t i = 1; i < selection->windows.count; i++)
        windows[i].tail = MAX(windows[i].tail, windows[i - 1].tail);
}

bool selection_of_steps(const struct repair_plan *plan, const struct tracefix_options *options,
                        struct selection *selection)
{
    const struct trace *trace = plan->trace;
    int64_t latest_end = INT64_MIN;
    struct range chosen = selection_chosen_steps(plan, options);
    for (int64_t i = chosen.start; i < chosen.end; i++) {
        const struct marker *step = &trace->steps.items[i];
        const struct span *span = marker_span(trace, step);
        /* The last window ends with the chosen steps, since the output will have no next one. */
        latest_end = MAX(latest_end, MIN(span->end, plan_end(plan, span)));
        struct window window = {{span->start, latest_end + 1}, 0};
        if (i + 1 < (int64_t)plan->step_count) {
            /* Even if the next starts with it, a step's window must hold the step itself. */
            int64_t next = MAX(marker_span(trace, step + 1)->start, span->start + 1);
            window.host.end = i + 1 < chosen.end ? next : MIN(window.host.end, next);
        }
        window.tail = window.host.end;
        if (!VECTOR_PUSH(&selection->windows, window))
            return false;
    }
    if (selection->windows.count > 0)
        extend_tails(plan, chosen, selection);
    if (!options->edits.has_steps && selection->windows.count > 0) {
        selection->windows.items[0].host.start = INT64_MIN;
        VECTOR_LAST(&selection->windows).host.end = VECTOR_LAST(&selection->windows).tail =
            INT64_MAX;
    }
    return true;
}

void selection_join(struct selection *selection, struct window_run run, size_t slot)
{
    struct window joined = selection->windows.items[run.end - 1];
    joined.host.start = selection->windows.items[run.first].host.start;
    selection->windows.items[slot] = joined;
}

bool selection_of_cut(const struct repair_plan *plan, const struct tracefix_options *options,
                      struct selection *selection)
{
    if (!selection_of_steps(plan, options, selection))
        return false;
    if (selection->windows.count > 1) {
        selection_join(selection, (struct window_run){0, selection->windows.count}, 0);
        selection->windows.count = 1;
    }
    return true;
}

enum edge { START, END, TAIL };

/* How many windows have this edge at or before a time. */
static size_t count_until(const struct selection *selection, enum edge edge, int64_t time)
{
    const struct window *windows = selection->windows.items;
    PARTITION_POINT(at, 0, selection->windows.count,
                    (edge == START ? windows[at].host.start
                     : edge == END ? windows[at].host.end
                                   : windows[at].tail) <= time);
    return at;
}

/* The GPU work that an event is about: a flow's end, or an annotation over kernels. */
static const struct span *work_under(const struct trace *trace, const struct track *track,
                                     struct range time)
{
    if (!(track->kinds & DEVICE_KINDS))
        return NULL;
    size_t first = track_count_until(trace, track, time.start - 1);
    for (size_t i = first; i < MIN(track->count, first + LOOK_AHEAD); i++) {
        const struct span *work = track_span(trace, track, i);
        if (span_is(work, DEVICE_KINDS) && work->start <= time.end)
            return work;
    }
    return NULL;
}

/* An annotation that a repair has moved off its stream is still about that stream's work. */
static const struct span *annotated_work(const struct trace *trace, const struct span *annotation)
{
    uint32_t home = tracks_find(&trace->tracks, trace_track(trace, annotation->track)->home);
    return work_under(trace, trace_track(trace, home == NONE ? annotation->track : home),
                      span_time(annotation));
}

static struct window_run windows_at(const struct selection *selection, int64_t time)
{
    return (struct window_run){count_until(selection, END, time),
                               count_until(selection, START, time)};
}

static struct window_run place_span(const struct selection *selection,
                                    const struct repair_plan *plan, const struct span *span)
{
    const struct trace *trace = plan->trace;
    const struct span *work = span->kind == KIND_GPU_ANNOTATION ? annotated_work(trace, span)
                              : span_is(span, DEVICE_KINDS)     ? span
                                                                : NULL;
    const struct span *launch = work ? launch_of(trace, work) : NULL;
    struct range time = plan_time(plan, span);
    struct window_run run = windows_at(selection, launch ? launch->start : time.start);
    if (span_is(span, KIND_BIT(KIND_STEP) | KIND_BIT(KIND_GPU_ANNOTATION)))
        return run;
    /* Work that starts before all windows runs in the tail of none, however late its launch. */
    if (count_until(selection, START, time.start) > 0)
        run.first = MIN(run.first, count_until(selection, TAIL, time.start));
    if (!span_is(span, DEVICE_KINDS))
        run.end = MAX(run.end, count_until(selection, START, time.end - 1));
    return run;
}

/* An event that is no span. */
static struct window_run place_moment(const struct selection *selection,
                                      const struct repair_plan *plan, struct instant moment)
{
    const struct trace *trace = plan->trace;
    if (moment.track == NONE)
        return windows_at(selection, moment.time);
    const struct span *work = work_under(trace, trace_track(trace, moment.track),
                                         (struct range){moment.time, moment.time});
    const struct span *launch = work ? launch_of(trace, work) : NULL;
    int64_t shift = plan->tracks.items[moment.track].clock_shift - plan->host_shift;
    return windows_at(selection, launch ? launch->start : moment.time + shift);
}

/* An event whose phase is X, B or E. An E event goes wherever its B event goes. */
static struct window_run place_edge(const struct selection *selection,
                                    const struct repair_plan *plan, const struct span *span)
{
    if (span->kind == KIND_RECORDING)
        return (struct window_run){0, selection->windows.count};
    if (span->kind == KIND_END && span->begin != NONE)
        span = &plan->trace->spans.items[span->begin];
    /* An allocation that was written as a span will be an instant, and reach into no later step. */
    bool is_moment =
        span->kind == KIND_END || (span->kind == KIND_MEMORY && plan->fixing[RULE_MEMORY_SPANS]);
    return is_moment ? place_moment(selection, plan, (struct instant){span->start, span->track})
                     : place_span(selection, plan, span);
}

struct window_run selection_place(const struct selection *selection, const struct repair_plan *plan,
                                  const struct event *event, const struct event_info *info,
                                  const struct span *span)
{
    bool has_time = info->timed || (span && !(span->flags & SPAN_VOID));
    if (!has_time || info_has(info, FLAG_WINDOW))
        return (struct window_run){0, selection->windows.count};
    if (span)
        return place_edge(selection, plan, span);
    uint32_t track = tracks_find(&plan->trace->tracks, track_key_of(event));
    return place_moment(selection, plan, (struct instant){info->start, track});
}

static bool is_empty(struct window_run run)
{
    return run.first >= run.end;
}

uint64_t selection_count_outside(const struct selection *selection, const struct repair *repair)
{
    uint64_t count = 0;
    for (size_t i = 0; i < repair->trace->spans_in_file; i++)
        count += is_empty(place_edge(selection, repair->plan, &repair->trace->spans.items[i]));
    VECTOR_EACH (const struct instant, moment, &repair->notes->moments)
        count += is_empty(place_moment(selection, repair->plan, *moment));
    return count;
}

bool selection_holds(const struct selection *selection, const struct repair_plan *plan,
                     const struct span *span)
{
    return !is_empty(place_span(selection, plan, span));
}
