#include "derive/steps.h"

/* The host is swept once for each scope. Past this many devices, all share their steps. */
#define MAX_SCOPES 32

size_t step_ending_after(const struct scope *scope, int64_t time)
{
    PARTITION_POINT(at, 0, scope->steps.count, scope->steps.items[at].bounds.end <= time);
    return at;
}

/* The host turns to a step when the one before ends, or earlier if it runs ahead of its device. */
static int64_t start_on_host(const struct step *step)
{
    return MIN(step->since, step->marked);
}

const struct step *step_on_host(const struct steps *all_steps, int64_t time)
{
    if (all_steps->scopes.count == 0 || !ranges_contain(&all_steps->host, time))
        return NULL;
    const step_list *steps = &all_steps->scopes.items[0].steps;
    PARTITION_POINT(next, 1, steps->count, start_on_host(&steps->items[next]) <= time);
    return &steps->items[next - 1];
}

const struct scope *scope_of_device(const struct steps *steps, uint32_t device)
{
    VECTOR_EACH (const struct scope, scope, &steps->scopes)
        if (scope->device == NONE || scope->device == device)
            return scope;
    return NULL;
}

/* Adds a marker's step. A marker inside another, or one of the same number across it, joins it. */
static bool add_marker(const struct trace *trace, const struct marker *marker, step_list *steps)
{
    const struct span *span = marker_span(trace, marker);
    struct range time = span->kind == KIND_DEVICE_STEP ? host_time(trace, span) : marker->time;
    struct step *last = steps->count > 0 ? VECTOR_AT(steps, steps->count - 1) : NULL;
    if (last && time.start < last->bounds.end &&
        (time.end <= last->bounds.end || (marker->number >= 0 && marker->number == last->number))) {
        last->bounds.end = MAX(last->bounds.end, time.end);
        return true;
    }
    int64_t number =
        marker->number >= 0 || span->kind == KIND_STEP ? marker->number : (int64_t)steps->count;
    return VECTOR_PUSH(steps, (struct step){time, 0, number, marker->label, time.start});
}

/* Gives each of PyTorch's steps the label of the server's iterations in it, if they all agree. */
static void adopt_labels(const struct trace *trace, struct scope *scope)
{
    const struct step *current = NULL;
    uint32_t own_label = 0;
    VECTOR_EACH (const struct marker, iteration, &trace->iterations) {
        const struct span *span = marker_span(trace, iteration);
        size_t position = step_ending_after(scope, span->start);
        if (position == scope->steps.count ||
            scope->steps.items[position].bounds.start > span->start)
            continue;
        struct step *step = VECTOR_AT(&scope->steps, position);
        if (step != current) {
            current = step;
            own_label = step->label;
            step->label = iteration->label;
        } else if (step->label != iteration->label) {
            step->label = own_label;
        }
    }
}

/* The last ProfilerStep is an empty stub if the loop ended while the profiler still recorded. */
static size_t count_real_steps(const struct trace *trace)
{
    size_t count = trace->steps.count;
    while (count > 0 && !trace->steps.items[count - 1].has_work)
        count--;
    return count > 0 ? count : trace->steps.count;
}

static bool add_host_steps(const struct trace *trace, struct steps *steps, struct scope *scope)
{
    bool has_own = trace->steps.count > 0 && !trace->has_stopgap_step;
    const marker_list *markers = has_own ? &trace->steps : &trace->iterations;
    size_t count = has_own ? count_real_steps(trace) : markers->count;
    for (size_t i = 0; i < count; i++)
        if (!add_marker(trace, &markers->items[i], &scope->steps))
            return false;
    if (has_own)
        adopt_labels(trace, scope);
    steps->has_markers = count > 0;
    return true;
}

/* Whether a span is one in which the profiler starts, or stops, as the pattern says. */
static bool is_profiler_frame(const struct trace *trace, const struct span *span,
                              const char *pattern)
{
    return span->kind == KIND_PYTHON && !(span->flags & SPAN_VOID) && pattern &&
           name_matches(names_get(&trace->names, span_name(trace, span)), pattern);
}

/* JAX's profiler takes seconds to start, and records that too. */
static struct range without_profiler(const struct trace *trace, struct range extent)
{
    struct range work = NO_RANGE;
    VECTOR_EACH (const struct span, span, &trace->spans)
        if (span_is(span, DEVICE_KINDS | CALL_KINDS | KIND_BIT(KIND_OPERATOR)) &&
            !(span->flags & SPAN_VOID) && span->kind != KIND_SYNCHRONIZE)
            range_include(&work, host_time(trace, span).start, host_time(trace, span).end);
    VECTOR_EACH (const struct span, span, &trace->spans) {
        if (span->start <= work.start && span->end > extent.start &&
            is_profiler_frame(trace, span, trace->framework->profiler_start))
            extent.start = MIN(span->end, work.start);
        if (span->end >= work.end && span->start < extent.end &&
            is_profiler_frame(trace, span, trace->framework->profiler_stop))
            extent.end = MAX(span->start, work.end);
    }
    return extent;
}

/* Without markers the recording is one step, from the first thing that the job did to the last. */
static bool add_whole_recording(const struct trace *trace, struct scope *scope)
{
    kind_set idle = KIND_BIT(KIND_RECORDING) | KIND_BIT(KIND_BOOKKEEPING) | KIND_BIT(KIND_MEMORY) |
                    KIND_BIT(KIND_GPU_ANNOTATION) | KIND_BIT(KIND_SYNC_EVENT) | MARKER_KINDS;
    struct range extent = NO_RANGE;
    VECTOR_EACH (const struct span, span, &trace->spans) {
        struct range time = host_time(trace, span);
        if (!(span->flags & SPAN_VOID) && !span_is(span, idle) && time.end > time.start)
            range_include(&extent, time.start, time.end);
    }
    if (extent.start > extent.end)
        extent = trace->extent;
    else if (trace->has_names && trace->framework)
        extent = without_profiler(trace, extent);
    return extent.start > extent.end ||
           VECTOR_PUSH(&scope->steps, (struct step){extent, 0, 0, NONE, extent.start});
}

/* Cuts the whole recording into the turns of its loop, if those plainly make up most of it. */
static bool cut_into_turns(const struct trace *trace, struct steps *steps, struct scope *scope)
{
    const size_t fewest_turns = 3;
    const double least_share = 0.7;
    const range_list *turns = &trace->loop.turns;
    if (scope->steps.count == 0 || steps->ignores_loop ||
        turns->count < (trace->profiler ? 2 : fewest_turns))
        return true;
    int64_t recording = range_length(scope->steps.items[0].bounds);
    struct range all = {turns->items[0].start, VECTOR_LAST(turns).end};
    /* A recording that starts with its process is mostly start-up, which the turns leave out. */
    if (!trace->profiler && (double)range_length(all) < least_share * (double)recording)
        return true;
    steps->has_markers = true;
    steps->unmarked_recording = recording;
    steps->loop_track = trace->loop.track;
    scope->steps.count = 0;
    VECTOR_EACH (const struct range, turn, turns)
        if (!VECTOR_PUSH(&scope->steps,
                         (struct step){*turn, 0, turn - turns->items,
                                       trace->loop.labels.items[turn - turns->items], turn->start}))
            return false;
    return true;
}

/* The position of the step in whose marker device work was launched, or the number of steps. */
static size_t step_of_work(const struct trace *trace, const struct scope *scope,
                           const struct span *work)
{
    const struct span *launch = launch_of(trace, work);
    size_t position = launch ? step_ending_after(scope, launch->start) : scope->steps.count;
    bool is_inside =
        position < scope->steps.count && scope->steps.items[position].bounds.start <= launch->start;
    return is_inside ? position : scope->steps.count;
}

/*
 * Moves the steps' bounds to the device's work. A step ends with the last work that it launched, so
 * a marker from 0 to 10 ms whose last kernel ends at 14 gives a step of 14 ms. The first step
 * starts only when the device has finished the work from before it.
 */
static bool include_device_work(const struct trace *trace, struct scope *scope)
{
    size_t count = scope->steps.count;
    struct range *launched = malloc((count + 1) * sizeof *launched);
    if (!launched)
        return false;
    for (size_t i = 0; i <= count; i++)
        launched[i] = NO_RANGE;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops) {
        const struct span *span = work_span(trace, work);
        if (!(span->flags & SPAN_VOID)) {
            struct range time = host_time(trace, span);
            range_include(&launched[step_of_work(trace, scope, span)], time.start, time.end);
        }
    }
    int64_t start = scope->steps.items[0].bounds.start;
    bool has_earlier_work =
        launched[0].start <= launched[0].end && launched[count].start < launched[0].start;
    for (size_t i = 0; has_earlier_work && i < trace->device_ops.count; i++) {
        const struct span *span = work_span(trace, &trace->device_ops.items[i]);
        if (!(span->flags & SPAN_VOID) && host_time(trace, span).end < launched[0].start &&
            step_of_work(trace, scope, span) == count)
            start = MAX(start, host_time(trace, span).end);
    }
    scope->steps.items[0].bounds.start = start;
    for (size_t i = 0; i < count; i++)
        scope->steps.items[i].bounds.end = MAX(scope->steps.items[i].bounds.end, launched[i].end);
    free(launched);
    return true;
}

/* Makes the steps tile the window: each starts after the one before, and owns the gap to it. */
static void chain_steps(step_list *steps)
{
    VECTOR_EACH (struct step, step, steps) {
        step->since = step == steps->items ? step->bounds.start : step[-1].bounds.end;
        step->bounds.start = MAX(step->bounds.start, step->since);
        step->bounds.end = MAX(step->bounds.end, step->bounds.start);
    }
}

static bool add_device_scopes(const struct trace *trace, struct steps *steps)
{
    steps->has_markers = true;
    VECTOR_EACH (const struct marker, marker, &trace->device_steps) {
        uint32_t device = trace_track(trace, marker_span(trace, marker)->track)->device;
        const struct scope *found = scope_of_device(steps, device);
        size_t position = found ? (size_t)(found - steps->scopes.items) : steps->scopes.count;
        struct scope scope = {trace->devices.count > MAX_SCOPES ? NONE : device};
        if ((!found && !VECTOR_PUSH(&steps->scopes, scope)) ||
            !add_marker(trace, marker, &steps->scopes.items[position].steps))
            return false;
    }
    VECTOR_EACH (struct scope, scope, &steps->scopes) {
        chain_steps(&scope->steps);
        if (!VECTOR_PUSH(&steps->host, scope_window(scope)))
            return false;
    }
    return ranges_normalize(&steps->host);
}

static bool add_host_scope(const struct trace *trace, struct steps *steps)
{
    if (!VECTOR_PUSH(&steps->scopes, (struct scope){NONE}))
        return false;
    struct scope *scope = steps->scopes.items;
    if (!add_host_steps(trace, steps, scope) ||
        (!steps->has_markers &&
         !(add_whole_recording(trace, scope) && cut_into_turns(trace, steps, scope))))
        return false;
    if (scope->steps.count == 0)
        return true;
    if (steps->has_markers && trace->device_ops.count > 0 && !include_device_work(trace, scope))
        return false;
    chain_steps(&scope->steps);
    return VECTOR_PUSH(&steps->host,
                       (struct range){scope->steps.items[0].marked, scope_window(scope).end});
}

/*
 * The share of the recorded work that lies inside the steps. The work is the kernels if there are
 * any, and otherwise the host's operators and collectives.
 */
static double share_covered(const struct trace *trace, const struct steps *steps)
{
    kind_set work =
        trace->kernel_count > 0 ? KERNEL_KINDS : KIND_BIT(KIND_OPERATOR) | COLLECTIVE_KINDS;
    double all = 0;
    double inside = 0;
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        const struct scope *scope = scope_of_device(steps, track->device);
        struct range window = scope ? scope_window(scope) : NO_RANGE;
        int64_t counted_until = INT64_MIN;
        for (size_t i = 0; (track->kinds & work) && i < track->count; i++) {
            const struct span *span = track_span(trace, track, i);
            bool is_region = span->kind == KIND_OPERATOR && (span->flags & SPAN_ANNOTATION);
            if (!span_is(span, work) || is_region || span->end <= counted_until)
                continue;
            counted_until = span->end;
            struct range time = host_time(trace, span);
            /* Work that was launched before the recording began is no step's fault. */
            if (span_is(span, DEVICE_KINDS) && time.start < window.start && scope &&
                !launch_of(trace, span) && trace->calls.count > 0)
                continue;
            /* Nor is the start-up of a process. */
            if (trace->profiler && time.start < window.start)
                continue;
            all += (double)range_length(time);
            inside += (double)(track->device == NONE ? ranges_cover(&steps->host, time)
                                                     : range_overlap(time, window));
        }
    }
    return all > 0 ? inside / all : 1;
}

/* Keeps the steps from the first that has a chosen number to the last. */
static void choose_steps(struct steps *steps, struct range chosen)
{
    size_t kept = 0;
    struct range time = NO_RANGE;
    VECTOR_EACH (struct scope, scope, &steps->scopes) {
        struct range found = NO_RANGE;
        for (size_t i = 0; i < scope->steps.count; i++)
            if (scope->steps.items[i].number >= chosen.start &&
                scope->steps.items[i].number <= chosen.end)
                range_include(&found, (int64_t)i, (int64_t)i + 1);
        if (found.start > found.end || (!steps->has_markers && chosen.start != INT64_MIN)) {
            free(scope->steps.items);
            continue;
        }
        int64_t next_marked = (size_t)found.end < scope->steps.count
                                  ? scope->steps.items[found.end].marked
                                  : INT64_MAX;
        scope->steps.count = (size_t)range_length(found);
        memmove(scope->steps.items, scope->steps.items + found.start,
                scope->steps.count * sizeof *scope->steps.items);
        chain_steps(&scope->steps);
        /* A host that runs ahead of its device is already at the next step when this one ends. */
        range_include(&time, scope->steps.items[0].marked,
                      MIN(scope_window(scope).end, next_marked));
        steps->scopes.items[kept++] = *scope;
    }
    steps->scopes.count = kept;
    VECTOR_EACH (struct range, range, &steps->host) {
        range->start = MIN(MAX(range->start, time.start), range->end);
        range->end = MAX(MIN(range->end, time.end), range->start);
    }
}

bool steps_build(const struct trace *trace, struct range chosen, struct steps *steps)
{
    const marker_list *markers = host_markers(trace);
    steps->loop_track = markers->count > 0 ? marker_span(trace, markers->items)->track : NONE;
    if (!(trace->device_steps.count > 0 ? add_device_scopes : add_host_scope)(trace, steps))
        return false;
    steps->covered = steps->has_markers ? share_covered(trace, steps) : 1;
    choose_steps(steps, chosen);
    VECTOR_EACH (const struct scope, scope, &steps->scopes)
        if (!VECTOR_PUSH(&steps->window, scope_window(scope)))
            return false;
    return ranges_normalize(&steps->window);
}

bool steps_forget_loop(const struct trace *trace, struct steps *steps)
{
    steps_free(steps);
    steps->ignores_loop = true;
    return steps_build(trace, ALL_STEPS, steps);
}

bool steps_has_kind(const struct steps *steps, uint32_t label)
{
    VECTOR_EACH (const struct scope, scope, &steps->scopes)
        VECTOR_EACH (const struct step, step, &scope->steps)
            if (step->label == label)
                return true;
    return false;
}

/* Removes the steps of other kinds, and adds the times of the rest to the two lists. */
static bool keep_kind_in_scope(struct scope *scope, uint32_t label, range_list *host,
                               range_list *window)
{
    size_t kept = 0;
    VECTOR_EACH (const struct step, step, &scope->steps) {
        if (step->label != label)
            continue;
        int64_t end = step < &VECTOR_LAST(&scope->steps) ? start_on_host(step + 1) : INT64_MAX;
        if (!ranges_add(host, (struct range){start_on_host(step), end}) ||
            !ranges_add(window, step_time(step)))
            return false;
        scope->steps.items[kept++] = *step;
    }
    scope->steps.count = kept;
    return true;
}

bool steps_keep_kind(struct steps *steps, uint32_t label)
{
    range_list host = {0};
    range_list window = {0};
    size_t kept = 0;
    bool ok = true;
    VECTOR_EACH (struct scope, scope, &steps->scopes) {
        ok = ok && keep_kind_in_scope(scope, label, &host, &window);
        if (scope->steps.count > 0)
            steps->scopes.items[kept++] = *scope;
        else
            free(scope->steps.items);
    }
    steps->scopes.count = kept;
    ok = ok && ranges_normalize(&host) && ranges_normalize(&window) &&
         steps_narrow(steps, &host, &window);
    free(host.items);
    free(window.items);
    return ok;
}

bool steps_narrow(struct steps *steps, const range_list *host, const range_list *window)
{
    int64_t before = ranges_length(&steps->window);
    if (!ranges_intersect(&steps->host, host) || !ranges_intersect(&steps->window, window))
        return false;
    steps->is_narrowed |= ranges_length(&steps->window) < before;
    return true;
}

struct range timeline_overview(const struct trace *trace, const struct steps *steps)
{
    /* One stray timestamp, or --steps, would otherwise leave all of interest in a few pixels. */
    const double least_share = 0.1;
    struct range window = scope_window(steps->scopes.items);
    struct range all = window;
    VECTOR_EACH (const struct span, span, &trace->spans) {
        if ((span->flags & SPAN_VOID) || span_is(span, UNDRAWN_KINDS))
            continue;
        struct range time = host_time(trace, span);
        range_include(&all, time.start, time.end);
    }
    if ((double)range_length(window) < least_share * ((double)all.end - (double)all.start))
        all = window;
    return (struct range){all.start, MAX(all.end, all.start + 1)};
}

bool timeline_keep_stretch(struct steps *steps, struct range stretch)
{
    VECTOR_EACH (struct scope, scope, &steps->scopes) {
        scope->steps.items[0] = (struct step){
            .bounds = stretch, .since = stretch.start, .label = NONE, .marked = stretch.start};
        scope->steps.count = 1;
    }
    steps->is_narrowed = steps->has_markers = true;
    steps->unmarked_recording = 0;
    steps->covered = 1;
    steps->window.count = steps->host.count = 0;
    return VECTOR_PUSH(&steps->window, stretch) && VECTOR_PUSH(&steps->host, stretch);
}

void steps_free(struct steps *steps)
{
    VECTOR_EACH (struct scope, scope, &steps->scopes)
        free(scope->steps.items);
    free(steps->scopes.items);
    free(steps->window.items);
    free(steps->host.items);
    memset(steps, 0, sizeof *steps);
}
