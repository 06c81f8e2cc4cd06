/*
 * The tracks of a timeline, from the top: steps, causes, the devices' streams, memory, extras, and
 * the host's threads. Threads come last because one with Python's frames fills a screen.
 */
#include "base/sort.h"
#include "base/threads.h"
#include "view/view.h"

/* A browser holds whole numbers of this many digits exactly. */
#define COUNTER_DIGITS 14

static kind_set drawn_kinds(const struct trace_view *view)
{
    static const kind_set by_lens[] = {
        [LENS_ALL] = ALL_KINDS,
        [LENS_WITHOUT_PYTHON] = ~KIND_BIT(KIND_PYTHON),
        [LENS_COLLECTIVES] = COMMUNICATION_KERNEL_KINDS | COLLECTIVE_KINDS,
    };
    return by_lens[view->lens] & ~UNDRAWN_KINDS;
}

static bool begin_track(struct trace_view *view, enum view_track_type type, uint32_t subject)
{
    return VECTOR_PUSH(&view->tracks, (struct view_track){.type = type,
                                                          .subject = subject,
                                                          .first_row = (uint32_t)view->rows.count});
}

/* A row of the last track, which gains rows as needed. NULL if memory ran out. */
static struct row *row_at_depth(struct trace_view *view, size_t depth)
{
    struct view_track *track = &VECTOR_LAST(&view->tracks);
    for (; track->row_count <= depth; track->row_count++)
        if (!VECTOR_PUSH(&view->rows, (struct row){0}))
            return NULL;
    return &view->rows.items[track->first_row + depth];
}

static void end_track(struct trace_view *view)
{
    view->tracks.count -= VECTOR_LAST(&view->tracks).row_count == 0;
}

static bool add_derived(struct trace_view *view, size_t depth, struct derived_span span)
{
    size_t id = view_ids(view);
    struct row *row = row_at_depth(view, depth);
    return id < NONE && row && VECTOR_PUSH(&view->derived, span) &&
           row_add(row, (uint32_t)id, span.time.start, range_length(span.time));
}

static bool add_steps(struct trace_view *view)
{
    if (!view->steps.has_markers)
        return true;
    const step_list *steps = view_steps(view);
    bool ok = begin_track(view, VIEW_STEPS, NONE);
    for (uint32_t i = 0; ok && i < steps->count; i++)
        ok = add_derived(view, 0,
                         (struct derived_span){step_time(&steps->items[i]), DERIVED_STEP, i, 1});
    return ok;
}

/* Causes */

static bool is_device_work(const struct trace_view *view, const struct cause_interval *interval)
{
    return interval->span != NONE && span_is(view_span(view, interval->span), DEVICE_KINDS);
}

/* Adds the intervals from `first` up to `end`, with neighbours of one cause as one span. */
static bool add_runs_of_causes(struct trace_view *view, size_t depth, size_t first, size_t end)
{
    const struct cause_interval *intervals = view->intervals.items;
    for (size_t next = first; first < end; first = next) {
        while (next < end && intervals[next].cause == intervals[first].cause)
            next++;
        struct range time = {intervals[first].start, view_interval(view, next - 1).end};
        if (!add_derived(view, depth,
                         (struct derived_span){time, DERIVED_CAUSE, intervals[first].cause, 1}))
            return false;
    }
    return true;
}

/* Adds the same intervals as one gap. `times` is zeroed room for each cause, and is left so. */
static bool add_gap(struct trace_view *view, size_t first, size_t end, int64_t *times)
{
    const struct cause_interval *intervals = view->intervals.items;
    uint32_t largest = intervals[first].cause;
    for (size_t i = first; i < end; i++) {
        times[intervals[i].cause] += range_length(view_interval(view, i));
        largest = times[intervals[i].cause] > times[largest] ? intervals[i].cause : largest;
    }
    struct range time = {intervals[first].start, view_interval(view, end - 1).end};
    float share = (float)times[largest] / (float)MAX(range_length(time), 1);
    for (size_t i = first; i < end; i++)
        times[intervals[i].cause] = 0;
    return add_derived(view, 0, (struct derived_span){time, DERIVED_IDLE, largest, share});
}

/* With a device, one row has its gaps and the next their causes. Without, all time has a cause. */
static bool add_causes(struct trace_view *view)
{
    const struct cause_interval *intervals = view->intervals.items;
    size_t count = view->intervals.count;
    bool has_device = view_has_device(view);
    int64_t *times = calloc(table_rows(&view->causes) + 1, sizeof *times);
    bool ok = times && begin_track(view, VIEW_CAUSES, NONE);
    for (size_t first = 0, end = 0; ok && first < count; first = MAX(end, first + 1)) {
        for (end = first; end < count && !is_device_work(view, &intervals[end]);) {
            end++;
            /* --in leaves holes in the window, which are no part of any gap. */
            if (end < count && view_interval(view, end - 1).end < intervals[end].start)
                break;
        }
        if (end > first)
            ok = (!has_device || add_gap(view, first, end, times)) &&
                 add_runs_of_causes(view, has_device, first, end);
    }
    if (ok)
        end_track(view);
    free(times);
    return ok;
}

/* Streams and threads */

/* Until when each row of a track is taken. All rows from `open` on are free. */
struct depths {
    int64_t ends[MAX_VIEW_DEPTH];
    size_t open;
};

/*
 * In which row is a span drawn? Spans come in order of start, and each takes the first free row
 * below the innermost span that contains it. That is greedy interval colouring, which keeps
 * children under their parents. After 0-10 in row 0 and 2-6 in row 1, the span 4-8 finds row 1
 * taken and gets row 2.
 */
static size_t take_row(struct depths *depths, size_t rows, struct range time)
{
    while (depths->open > 0 && depths->ends[depths->open - 1] <= time.start)
        depths->open--;
    size_t depth = depths->open;
    while (depth > 0 && depths->ends[depth - 1] < MAX(time.end, time.start + 1))
        depth--;
    while (depth < depths->open && depths->ends[depth] > time.start)
        depth++;
    depth = MIN(depth, rows - 1);
    depths->ends[depth] = time.end;
    depths->open = MAX(depths->open, depth + 1);
    return depth;
}

typedef VECTOR(struct row) row_list;

/* Sorts the spans of one of the trace's tracks, or of its thread, into rows of their own. */
static bool fill_rows(const struct trace_view *view, uint32_t number, row_list *rows)
{
    const struct track *track = trace_track(&view->trace, number);
    const struct thread *thread = thread_of_track(&view->structure.threads, number);
    const uint32_t *order = thread ? thread->order : view->trace.order + track->first;
    size_t count = thread ? thread->count : track->count;
    kind_set kinds = (thread ? thread->kinds : track->kinds) & drawn_kinds(view);
    /* Steps cross Python's frames, so beside those they get a row above all others. */
    size_t first_row = (kinds & PYTHON_KINDS) && (kinds & KIND_BIT(KIND_STEP));
    struct depths depths = {.open = 0};
    int64_t step_end = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        const struct span *span = view_span(view, order[i]);
        if (!span_is(span, kinds))
            continue;
        struct range time = view_time(view, order[i]);
        bool is_on_top = first_row > 0 && span->kind == KIND_STEP && time.start >= step_end;
        step_end = is_on_top ? time.end : step_end;
        size_t depth = is_on_top ? 0 : first_row + take_row(&depths, MAX_VIEW_DEPTH - 1, time);
        while (rows->count <= depth)
            if (!VECTOR_PUSH(rows, (struct row){0}))
                return false;
        if (!row_add(&rows->items[depth], order[i], time.start, range_length(time)))
            return false;
    }
    return true;
}

/* Takes over the rows, unless memory runs out. */
static bool add_track(struct trace_view *view, uint32_t number, row_list *rows)
{
    bool is_thread = thread_of_track(&view->structure.threads, number);
    if (!VECTOR_RESERVE(&view->rows, rows->count) ||
        !begin_track(view, is_thread ? VIEW_THREAD : VIEW_STREAM, number))
        return false;
    VECTOR_EACH (const struct row, row, rows)
        view->rows.items[view->rows.count++] = *row;
    VECTOR_LAST(&view->tracks).row_count = (uint32_t)rows->count;
    rows->count = 0;
    end_track(view);
    return true;
}

/* Streams by device and id; then the loop's thread, and the others with the busiest first. */
static bool track_comes_before(const void *context, uint32_t first, uint32_t second)
{
    const struct trace_view *view = context;
    const struct threads *threads = &view->structure.threads;
    const struct thread *a = thread_of_track(threads, first);
    const struct thread *b = thread_of_track(threads, second);
    if (a && b)
        return b != threads->loop && (a == threads->loop || a->count > b->count);
    if (a || b)
        return b;
    const struct track *one = trace_track(&view->trace, first);
    const struct track *other = trace_track(&view->trace, second);
    if (one->device == other->device)
        return one->key.tid < other->key.tid;
    const struct device *devices = view->trace.devices.items;
    return one->device != NONE &&
           (other->device == NONE || devices[one->device].number < devices[other->device].number);
}

typedef VECTOR(uint32_t) position_list;

/* The tracks that have something to draw, or as many as fit of those with most spans, in order. */
static bool choose_tracks(struct trace_view *view, position_list *chosen)
{
    ranking largest = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < view->trace.tracks.all.count; i++) {
        const struct track *track = trace_track(&view->trace, i);
        const struct thread *thread = thread_of_track(&view->structure.threads, i);
        size_t count = !thread ? track->count : thread->track == track ? thread->count : 0;
        if (count > 0 && ((thread ? thread->kinds : track->kinds) & drawn_kinds(view)))
            ok = VECTOR_PUSH(&largest, (struct ranked){(double)count, i});
    }
    size_t all = largest.count;
    ranking_keep_top(&largest, MAX_VIEW_TRACKS);
    view->tracks_left_out = all - largest.count;
    for (size_t i = 0; ok && i < largest.count; i++)
        ok = VECTOR_PUSH(chosen, largest.items[i].item);
    free(largest.items);
    return ok && sort_positions(chosen->items, chosen->count, track_comes_before, view);
}

/* Memory */

static bool sample_comes_before(const void *samples, uint32_t first, uint32_t second)
{
    return ((const struct memory_sample *)samples)[first].time <
           ((const struct memory_sample *)samples)[second].time;
}

static bool add_memory(struct trace_view *view)
{
    const struct trace *trace = &view->trace;
    if (trace->memory.count == 0)
        return true;
    position_list order = {calloc(trace->memory.count, sizeof(uint32_t))};
    bool ok = order.items;
    for (uint32_t i = 0; ok && i < trace->memory.count; i++) {
        const struct memory_sample *sample = &trace->memory.items[i];
        if (sample_has_figures(sample) && sample->time >= trace->extent.start &&
            sample->time <= trace->extent.end)
            order.items[order.count++] = i;
    }
    ok = ok && sort_positions(order.items, order.count, sample_comes_before, trace->memory.items);

    struct map rows = {0}; /* by pool */
    for (size_t i = 0; ok && i < order.count; i++) {
        const struct memory_sample *sample = &trace->memory.items[order.items[i]];
        if (map_get(&rows, sample->pool) == NONE && rows.count < MAX_VIEW_COUNTERS)
            ok = map_put(&rows, sample->pool, (uint32_t)view->rows.count) &&
                 begin_track(view, VIEW_MEMORY, sample->pool) && row_at_depth(view, 0);
        uint32_t row = map_get(&rows, sample->pool);
        if (ok && row != NONE)
            ok = row_add(VECTOR_AT(&view->rows, row), NONE, sample->time, MAX(sample->bytes, 0));
    }
    map_free(&rows);
    free(order.items);
    return ok;
}

/* Extras */

/* Positions of extras by lane, start, and then outermost first; and where each lane's begin. */
struct lanes {
    position_list order;
    size_t firsts[MAX_EXTRA_LANES + 1];
    bool is_added[MAX_EXTRA_LANES];
};

static bool extra_comes_before(const void *extras, uint32_t first, uint32_t second)
{
    const struct extra *a = (const struct extra *)extras + first;
    const struct extra *b = (const struct extra *)extras + second;
    return a->lane != b->lane               ? a->lane < b->lane
           : a->time.start != b->time.start ? a->time.start < b->time.start
                                            : a->time.end > b->time.end;
}

/*
 * Sorts the extras into lanes. One that lies further from the recording than the recording is long
 * is taken for a stray, and only counted.
 */
static bool sort_extras(struct trace_view *view, struct lanes *lanes)
{
    const struct extras *extras = &view->trace.extras;
    struct range near = view->overview;
    range_include(&near, view->trace.extent.start, view->trace.extent.end);
    double reach = (double)near.end - (double)near.start;
    for (uint32_t i = 0; i < extras->all.count; i++) {
        const struct extra *extra = &extras->all.items[i];
        if ((double)extra->time.start < (double)near.start - reach ||
            (double)extra->time.end > (double)near.end + reach)
            continue;
        if (!VECTOR_PUSH(&lanes->order, i))
            return false;
        lanes->firsts[extra->lane + 1]++;
    }
    for (size_t lane = 0; lane < extras->lanes.count; lane++)
        lanes->firsts[lane + 1] += lanes->firsts[lane];
    view->extras_left_out = extras->left_out + extras->all.count - lanes->order.count;
    return sort_positions(lanes->order.items, lanes->order.count, extra_comes_before,
                          extras->all.items);
}

static bool add_counter(struct trace_view *view, const uint32_t *order, size_t count)
{
    const struct extra *extras = view->trace.extras.all.items;
    double lowest = 0;
    double largest = 1;
    for (size_t i = 0; i < count; i++) {
        lowest = MIN(lowest, extras[order[i]].value);
        largest = MAX(largest, fabs(extras[order[i]].value));
    }
    struct view_track *track = &VECTOR_LAST(&view->tracks);
    track->decimals = MIN(COUNTER_DIGITS - (int)ceil(log10(largest)), 9);
    double scale = pow(10, track->decimals);
    track->floor = llround(lowest * scale);
    struct row *row = row_at_depth(view, 0);
    for (size_t i = 0; row && i < count; i++)
        if (!row_add(row, NONE, extras[order[i]].time.start,
                     llround(extras[order[i]].value * scale) - track->floor))
            return false;
    return row;
}

static int64_t clock_shift_of(const struct trace *trace, int64_t number)
{
    VECTOR_EACH (const struct device, device, &trace->devices)
        if (device->number == number)
            return device->clock_shift;
    return 0;
}

static bool add_lane(struct trace_view *view, struct lanes *lanes, uint32_t number)
{
    const struct extra_lane *lane = &view->trace.extras.lanes.items[number];
    size_t count = lanes->firsts[number + 1] - lanes->firsts[number];
    if (count == 0 || lanes->is_added[number])
        return true;
    lanes->is_added[number] = true;
    const uint32_t *order = lanes->order.items + lanes->firsts[number];
    if (lane->type == LANE_COUNTER)
        return begin_track(view, VIEW_COUNTER, number) && add_counter(view, order, count);
    int64_t shift = clock_shift_of(&view->trace, lane->device);
    struct depths depths = {.open = 0};
    bool ok = begin_track(view, VIEW_EXTRAS, number);
    for (size_t i = 0; ok && i < count; i++) {
        struct range time = view->trace.extras.all.items[order[i]].time;
        time = (struct range){time.start + shift, time.end + shift};
        ok = add_derived(view, take_row(&depths, MAX_VIEW_DEPTH, time),
                         (struct derived_span){time, DERIVED_EXTRA, order[i], 1});
    }
    return ok;
}

/* The lanes of one of the trace's devices or, for NONE, all that have not been added. */
static bool add_lanes(struct trace_view *view, struct lanes *lanes, uint32_t device)
{
    const struct trace *trace = &view->trace;
    for (uint32_t i = 0; i < trace->extras.lanes.count; i++)
        if ((device == NONE ||
             trace->extras.lanes.items[i].device == trace->devices.items[device].number) &&
            !add_lane(view, lanes, i))
            return false;
    return true;
}

/* All tracks */

static void find_extent(struct trace_view *view)
{
    view->extent = view->overview;
    VECTOR_EACH (const struct view_track, track, &view->tracks) {
        for (uint32_t i = 0; track->type != VIEW_MEMORY && i < track->row_count; i++) {
            const struct row *row = VECTOR_AT(&view->rows, track->first_row + i);
            if (row->entries.count == 0)
                continue;
            struct range last = row_time(row, row->entries.count - 1);
            range_include(&view->extent, row_time(row, 0).start,
                          track->type == VIEW_COUNTER ? last.start : last.end);
        }
    }
}

/* NONE past the last of the tracks too. */
static uint32_t device_at(const struct trace_view *view, const position_list *tracks, size_t at)
{
    return at < tracks->count ? trace_track(&view->trace, tracks->items[at])->device : NONE;
}

/* Tracks are filled side by side, and then put in their order. */
struct layout {
    struct trace_view *view;
    position_list tracks;
    row_list *rows; /* beside `tracks` */
};

/* The first task makes the tracks at the top. It alone changes the view, and only its own part. */
static bool fill_tracks(void *context, size_t task)
{
    const struct layout *layout = context;
    struct trace_view *view = layout->view;
    if (task > 0)
        return fill_rows(view, layout->tracks.items[task - 1], &layout->rows[task - 1]);
    return add_steps(view) && (view->lens == LENS_COLLECTIVES || add_causes(view));
}

static bool add_lower_tracks(const struct layout *layout)
{
    struct trace_view *view = layout->view;
    const position_list *tracks = &layout->tracks;
    bool is_bare = view->lens == LENS_COLLECTIVES;
    struct lanes lanes = {.order = {0}};
    bool ok = is_bare || sort_extras(view, &lanes);
    size_t next = 0;
    for (; ok && next < tracks->count &&
           !thread_of_track(&view->structure.threads, tracks->items[next]);
         next++) {
        uint32_t device = device_at(view, tracks, next);
        bool ends_device = device != NONE && device != device_at(view, tracks, next + 1);
        ok = add_track(view, tracks->items[next], &layout->rows[next]) &&
             (!ends_device || add_lanes(view, &lanes, device));
    }
    ok = ok && (is_bare || add_memory(view)) && add_lanes(view, &lanes, NONE);
    for (; ok && next < tracks->count; next++)
        ok = add_track(view, tracks->items[next], &layout->rows[next]);
    free(lanes.order.items);
    return ok;
}

static bool finish_row(void *context, size_t row)
{
    return row_finish(&((struct trace_view *)context)->rows.items[row]);
}

bool view_lay_out(struct trace_view *view)
{
    struct layout layout = {view};
    if (choose_tracks(view, &layout.tracks))
        layout.rows = calloc(layout.tracks.count + 1, sizeof *layout.rows);
    bool ok = layout.rows &&
              team_run_each(view->threads, layout.tracks.count + 1, fill_tracks, &layout) &&
              add_lower_tracks(&layout) &&
              team_run_each(view->threads, view->rows.count, finish_row, view);
    if (ok)
        find_extent(view);
    for (size_t i = 0; layout.rows && i < layout.tracks.count; i++) {
        VECTOR_EACH (struct row, row, &layout.rows[i])
            row_free(row);
        free(layout.rows[i].items);
    }
    free(layout.rows);
    free(layout.tracks.items);
    return ok;
}
