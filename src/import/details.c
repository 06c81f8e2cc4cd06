/*
 * How do the stacks and shapes of a detailed recording get into a light one, whose times are true?
 *
 * For each thread and step, the two sequences of operators are aligned by name, as a diff aligns
 * lines. A matched pair hands over its shapes, and is an anchor for a map of times (time_map.h). If
 * aten::mm starts 9 ms into the detailed step and 6 ms into the light one, a frame that starts just
 * before 9 ms is moved to just before 6 ms. Allocations are moved in the same way.
 */
#include "import/details.h"

#include <math.h>

#include "import/builder.h"
#include "import/time_map.h"

#define MOST_DETAILED_STEPS 64
/* After a difference, so many operators must agree again, within so many of it. */
#define AGREEING_RUN 3
#define MOST_SKIPPED 64

enum { LIGHT, DETAILED, SIDES };

typedef VECTOR(const struct span *) span_list;

/* What of one thread lies in a light step, and in the detailed step that stands for it. */
struct passage {
    const struct track *tracks[SIDES];
    struct range steps[SIDES];
};

struct join {
    struct builder builder;
    const struct trace *traces[SIDES];
    const marker_list *steps[SIDES];
    size_t detailed_steps;
    uint32_t *light_names;   /* beside the detailed trace's names; NONE for one that only it has */
    bool *has_steady_shapes; /* likewise */
    uint32_t *tracks;        /* beside its tracks: the same in the light trace, or NONE */
    size_t light_tracks;     /* how many that had at first */

    span_list work[SIDES];
    struct time_map map;
    VECTOR(uint32_t) open_frames, continued; /* those that last until the end of a step */
    VECTOR(struct new_span) frames; /* to be added once no pointer into the spans is held */
};

static bool is_work(const struct span *span)
{
    return !span_is(span, PYTHON_KINDS | MARKER_KINDS | KIND_BIT(KIND_RECORDING) |
                              KIND_BIT(KIND_BOOKKEEPING) | KIND_BIT(KIND_MEMORY));
}

/* The spans of a track that start in a step are those from the first place up to the second. */
static struct range places_in(const struct trace *trace, const struct track *track,
                              struct range step)
{
    return (struct range){(int64_t)track_count_until(trace, track, step.start - 1),
                          (int64_t)track_count_until(trace, track, step.end - 1)};
}

static const struct track *loop_track(const struct join *join, size_t side)
{
    const struct trace *trace = join->traces[side];
    return trace_track(trace, marker_span(trace, join->steps[side]->items)->track);
}

static double count_work(const struct join *join, size_t side, size_t step)
{
    const struct track *track = loop_track(join, side);
    struct range places = places_in(join->traces[side], track, join->steps[side]->items[step].time);
    double count = 0;
    for (int64_t i = places.start; i < places.end; i++)
        count += is_work(track_span(join->traces[side], track, (size_t)i));
    return count;
}

static double shortest_step(const marker_list *steps)
{
    double shortest = INFINITY;
    VECTOR_EACH (const struct marker, step, steps)
        shortest = fmin(shortest, (double)range_length(step->time));
    return shortest;
}

/*
 * Picks for each light step the detailed one that is most like it: with the nearest number of
 * operators and, among those, the nearest time above its recording's shortest step. So a step that
 * saves a checkpoint gets one that does too.
 */
static void choose_steps(const struct join *join, size_t *chosen)
{
    double counts[MOST_DETAILED_STEPS];
    double overhead = shortest_step(join->steps[DETAILED]) - shortest_step(join->steps[LIGHT]);
    for (size_t j = 0; j < join->detailed_steps; j++)
        counts[j] = count_work(join, DETAILED, j);
    for (size_t i = 0; i < join->steps[LIGHT]->count; i++) {
        double count = count_work(join, LIGHT, i);
        double length = (double)range_length(join->steps[LIGHT]->items[i].time) + overhead;
        double best_count = INFINITY;
        double best_time = INFINITY;
        for (size_t j = 0; j < join->detailed_steps; j++) {
            double off_count = fabs(counts[j] - count);
            double off_time =
                fabs((double)range_length(join->steps[DETAILED]->items[j].time) - length);
            if (off_count < best_count || (off_count == best_count && off_time < best_time)) {
                chosen[i] = j;
                best_count = off_count;
                best_time = off_time;
            }
        }
    }
}

/*
 * Which operators have the same shapes from one step to the next, mostly? Where batches differ in
 * length, one step's shapes with another's time would give a rate that no step had.
 */
static bool find_steady_shapes(struct join *join)
{
    const struct trace *trace = join->traces[DETAILED];
    size_t names = trace->names.ends.count;
    size_t steps = join->detailed_steps;
    uint64_t *sums = calloc(names * steps, sizeof *sums);
    if (!sums)
        return false;
    for (uint32_t i = 0; i < trace->spans.count; i++) {
        const struct span *span = &trace->spans.items[i];
        const struct marker *step = span->kind == KIND_OPERATOR && !(span->flags & SPAN_VOID)
                                        ? marker_before(trace, join->steps[DETAILED], span->start)
                                        : NULL;
        size_t position = step ? (size_t)(step - join->steps[DETAILED]->items) : steps;
        if (position < steps && span->start < step->time.end)
            sums[span_name(trace, span) * steps + position] +=
                hash_bytes(shapes_in(arguments_of(&trace->arguments, i)));
    }
    for (size_t name = 0; name < names; name++) {
        size_t changes = 0;
        for (const uint64_t *sum = sums + name * steps + 1; sum < sums + (name + 1) * steps; sum++)
            changes += sum[0] && sum[-1] && sum[0] != sum[-1];
        join->has_steady_shapes[name] = 2 * changes < steps;
    }
    free(sums);
    return true;
}

/* Whether so many operators from these places on have the same names, or all until both end. */
static bool agree(const struct join *join, const size_t at[SIDES], const size_t end[SIDES],
                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (at[LIGHT] + i >= end[LIGHT] || at[DETAILED] + i >= end[DETAILED])
            return i > 0 && at[LIGHT] + i == end[LIGHT] && at[DETAILED] + i == end[DETAILED];
        uint32_t name =
            span_name(join->traces[DETAILED], join->work[DETAILED].items[at[DETAILED] + i]);
        if (join->light_names[name] !=
            span_name(join->traces[LIGHT], join->work[LIGHT].items[at[LIGHT] + i]))
            return false;
    }
    return true;
}

/*
 * Moves on to where the two agree again with the fewest operators skipped, or else to their ends.
 */
static void skip_difference(const struct join *join, size_t at[SIDES], const size_t end[SIDES])
{
    for (size_t skipped = 1; skipped <= MOST_SKIPPED; skipped++) {
        for (size_t light = 0; light <= skipped; light++) {
            size_t next[SIDES] = {at[LIGHT] + light, at[DETAILED] + skipped - light};
            if (agree(join, next, end, AGREEING_RUN)) {
                memcpy(at, next, sizeof next);
                return;
            }
        }
    }
    memcpy(at, end, SIDES * sizeof *at);
}

static bool hand_over_shapes(struct join *join, const struct span *light,
                             const struct span *detailed)
{
    const struct trace *from = join->traces[DETAILED];
    struct arguments *arguments = &join->builder.trace->arguments;
    struct slice set = arguments_of(&from->arguments, span_position(from, detailed));
    if (!join->has_steady_shapes[span_name(from, detailed)] || shapes_in(set).size == 0)
        return true;
    uint32_t position = span_position(join->traces[LIGHT], light);
    uint32_t number = arguments_add_set(arguments, set);
    return number != NONE && arguments_replace_set(arguments, position, number);
}

static bool pair(struct join *join, const struct passage *passage, const size_t at[SIDES],
                 bool with_shapes)
{
    const struct span *light = join->work[LIGHT].items[at[LIGHT]];
    const struct span *detailed = join->work[DETAILED].items[at[DETAILED]];
    bool end_inside =
        light->end <= passage->steps[LIGHT].end && detailed->end <= passage->steps[DETAILED].end;
    return time_map_add_anchor(&join->map, detailed->start, light->start) &&
           (!end_inside || time_map_add_anchor(&join->map, detailed->end, light->end)) &&
           (!with_shapes || hand_over_shapes(join, light, detailed));
}

/*
 * Aligns the operators by a greedy diff, which need not find the longest common subsequence. The
 * common prefix and suffix are paired first, so that any amount of extra work may lie between them.
 * There, each difference is skipped up to the nearest run that agrees.
 */
static bool pair_work(struct join *join, const struct passage *passage, bool with_shapes)
{
    size_t at[SIDES] = {0, 0};
    size_t end[SIDES] = {join->work[LIGHT].count, join->work[DETAILED].count};
    for (; agree(join, at, end, 1); at[LIGHT]++, at[DETAILED]++)
        if (!pair(join, passage, at, with_shapes))
            return false;
    while (end[LIGHT] > at[LIGHT] && end[DETAILED] > at[DETAILED]) {
        size_t last[SIDES] = {end[LIGHT] - 1, end[DETAILED] - 1};
        if (!agree(join, last, end, 1))
            break;
        if (!pair(join, passage, last, with_shapes))
            return false;
        memcpy(end, last, sizeof last);
    }
    while (at[LIGHT] < end[LIGHT]) {
        size_t first = at[LIGHT];
        if (agree(join, at, end, 1)) {
            if (!pair(join, passage, at, with_shapes))
                return false;
            at[LIGHT]++;
            at[DETAILED]++;
            continue;
        }
        skip_difference(join, at, end);
        for (size_t i = first; i < at[LIGHT]; i++)
            if (!ranges_add(&join->map.unknown, span_time(join->work[LIGHT].items[i])))
                return false;
    }
    return true;
}

static bool list_work(struct join *join, const struct passage *passage, size_t side)
{
    const struct trace *trace = join->traces[side];
    struct range places = places_in(trace, passage->tracks[side], passage->steps[side]);
    join->work[side].count = 0;
    for (int64_t i = places.start; i < places.end; i++) {
        const struct span *span = track_span(trace, passage->tracks[side], (size_t)i);
        if ((is_work(span) && !VECTOR_PUSH(&join->work[side], span)) ||
            (side == LIGHT && span->kind == KIND_GARBAGE_COLLECTION &&
             !ranges_add(&join->map.unknown, span_time(span))))
            return false;
    }
    return true;
}

/*
 * Whether a frame is to be moved. Garbage collections are not, since they come at other times in
 * each recording.
 */
static bool is_frame_in(const struct span *span, struct range step)
{
    return span_is(span, PYTHON_KINDS) && span->kind != KIND_GARBAGE_COLLECTION &&
           span->end > step.start;
}

static bool map_times(struct join *join, const struct passage *passage, bool with_shapes)
{
    const struct trace *trace = join->traces[DETAILED];
    struct range step = passage->steps[DETAILED];
    time_map_clear(&join->map);
    if (!time_map_add_anchor(&join->map, step.start, passage->steps[LIGHT].start) ||
        !time_map_add_anchor(&join->map, step.end, passage->steps[LIGHT].end) ||
        !list_work(join, passage, LIGHT) || !list_work(join, passage, DETAILED) ||
        !pair_work(join, passage, with_shapes))
        return false;
    int64_t count = places_in(trace, passage->tracks[DETAILED], step).end;
    for (int64_t i = 0; i < count; i++) {
        const struct span *span = track_span(trace, passage->tracks[DETAILED], (size_t)i);
        if (is_frame_in(span, step) && span->start < span->end &&
            !time_map_add_frame(&join->map, span_time(span), step))
            return false;
    }
    return time_map_finish(&join->map);
}

/* A frame that was open at the end of one step and at the start of the next is one call. */
static bool move_frames(struct join *join, const struct passage *passage)
{
    const struct trace *trace = join->traces[DETAILED];
    struct range step = passage->steps[DETAILED];
    uint32_t track = join->tracks[passage->tracks[DETAILED] - trace->tracks.all.items];
    int64_t count = places_in(trace, passage->tracks[DETAILED], step).end;
    size_t depth = 0;
    join->continued.count = 0;
    for (int64_t i = 0; i < count; i++) {
        const struct span *span = track_span(trace, passage->tracks[DETAILED], (size_t)i);
        if (!is_frame_in(span, step))
            continue;
        struct new_span frame = {.time = time_map_get_frame(&join->map, span_time(span)),
                                 .track = track,
                                 .kind = span->kind,
                                 .name = names_get(&trace->names, span_name(trace, span)),
                                 .name_hint = span_name(trace, span)};
        uint32_t position = (uint32_t)join->frames.count;
        bool continues =
            span->start < step.start && depth < join->open_frames.count &&
            VECTOR_AT(&join->frames, join->open_frames.items[depth])->name_hint == frame.name_hint;
        if (continues) {
            position = join->open_frames.items[depth++];
            join->frames.items[position].time.end = frame.time.end;
        } else if (frame.time.start == frame.time.end) {
            continue;
        } else if (!VECTOR_PUSH(&join->frames, frame)) {
            return false;
        }
        depth = continues ? depth : SIZE_MAX;
        if (span->end >= step.end && !VECTOR_PUSH(&join->continued, position))
            return false;
    }
    join->open_frames.count = 0;
    VECTOR_EACH (const uint32_t, position, &join->continued)
        if (!VECTOR_PUSH(&join->open_frames, *position))
            return false;
    return true;
}

static bool move_memory(struct join *join, const struct passage *passage, uint32_t track)
{
    const struct trace *trace = join->traces[DETAILED];
    VECTOR_EACH (const struct memory_sample, sample, &trace->memory) {
        if (sample->track != track || sample->time < passage->steps[DETAILED].start ||
            sample->time >= passage->steps[DETAILED].end)
            continue;
        struct memory_sample moved = *sample;
        moved.time = time_map_get(&join->map, sample->time);
        moved.track = join->tracks[track];
        if (!builder_add_memory(&join->builder, moved, names_get(&trace->labels, sample->pool)))
            return false;
    }
    return true;
}

/* A thread without operators has no anchors of its own, and goes by the loop's. */
static bool map_step(struct join *join, uint32_t track, size_t light_step, size_t detailed_step,
                     bool with_shapes, struct passage *passage)
{
    bool is_in_both = join->tracks[track] < join->light_tracks;
    *passage = (struct passage){
        .tracks = {is_in_both ? trace_track(join->traces[LIGHT], join->tracks[track])
                              : loop_track(join, LIGHT),
                   is_in_both ? trace_track(join->traces[DETAILED], track)
                              : loop_track(join, DETAILED)},
        .steps = {join->steps[LIGHT]->items[light_step].time,
                  join->steps[DETAILED]->items[detailed_step].time}};
    bool ok = map_times(join, passage, with_shapes && is_in_both);
    passage->tracks[DETAILED] = trace_track(join->traces[DETAILED], track);
    return ok;
}

static bool has_memory(const struct trace *trace, uint32_t track)
{
    VECTOR_EACH (const struct memory_sample, sample, &trace->memory)
        if (sample->track == track)
            return true;
    return false;
}

static bool join_thread(struct join *join, uint32_t track, const size_t *chosen)
{
    struct passage passage;
    join->open_frames.count = 0;
    for (size_t i = 0; i < join->steps[LIGHT]->count; i++)
        if (!map_step(join, track, i, chosen[i], true, &passage) || !move_frames(join, &passage))
            return false;
    /* Memory has a history, so its steps keep their order, and none comes twice. */
    size_t steps = has_memory(join->traces[DETAILED], track)
                       ? MIN(join->steps[LIGHT]->count, join->detailed_steps)
                       : 0;
    for (size_t i = 0; i < steps; i++)
        if (!map_step(join, track, i, i, false, &passage) || !move_memory(join, &passage, track))
            return false;
    return true;
}

/* Threads that ran only Python are missing from the light recording, and are added. */
static bool pair_tracks(struct join *join)
{
    const struct trace *detailed = join->traces[DETAILED];
    const struct names *texts = &detailed->tracks.texts;
    struct tracks *tracks = &join->builder.trace->tracks;
    join->light_tracks = tracks->all.count;
    for (uint32_t i = 0; i < detailed->tracks.all.count; i++) {
        const struct track *track = trace_track(detailed, i);
        join->tracks[i] = track->device == NONE ? tracks_find(tracks, track->key) : NONE;
        if (join->tracks[i] != NONE || !(track->kinds & PYTHON_KINDS))
            continue;
        join->tracks[i] = tracks_add(tracks, track->key, names_get(texts, track->pid_text),
                                     names_get(texts, track->tid_text), join->builder.error);
        struct slice name = thread_name(&detailed->tracks, track);
        if (join->tracks[i] == NONE ||
            (name.size > 0 && !tracks_name_thread(tracks, join->tracks[i], name)))
            return false;
    }
    return true;
}

static bool join_traces(struct join *join, size_t *chosen)
{
    const struct trace *detailed = join->traces[DETAILED];
    for (uint32_t name = 0; name < detailed->names.ends.count; name++)
        join->light_names[name] =
            names_find(&join->traces[LIGHT]->names, names_get(&detailed->names, name));
    choose_steps(join, chosen);
    if (!find_steady_shapes(join) || !pair_tracks(join))
        return false;
    for (uint32_t track = 0; track < detailed->tracks.all.count; track++)
        if (join->tracks[track] != NONE && !join_thread(join, track, chosen))
            return false;
    VECTOR_EACH (const struct new_span, frame, &join->frames)
        if (!builder_add_span(&join->builder, frame))
            return false;
    join->builder.trace->detailed_steps = join->detailed_steps;
    return builder_sort_spans(&join->builder);
}

bool trace_add_details(struct trace *light, const struct trace *detailed, struct error *error)
{
    struct join join = {
        .builder = {.trace = light, .options = {.threads = 1, .with_names = true}, .error = error},
        .traces = {light, detailed},
        .steps = {host_markers(light), host_markers(detailed)},
        .detailed_steps = MIN(host_markers(detailed)->count, MOST_DETAILED_STEPS),
    };
    if (join.steps[LIGHT]->count == 0 || join.detailed_steps == 0)
        return true;
    size_t *chosen = calloc(join.steps[LIGHT]->count, sizeof *chosen);
    join.light_names = calloc(detailed->names.ends.count, sizeof *join.light_names);
    join.has_steady_shapes = calloc(detailed->names.ends.count, sizeof *join.has_steady_shapes);
    join.tracks = calloc(detailed->tracks.all.count, sizeof *join.tracks);
    bool ok = chosen && join.light_names && join.has_steady_shapes && join.tracks &&
              join_traces(&join, chosen);
    free(chosen);
    free(join.light_names);
    free(join.has_steady_shapes);
    free(join.tracks);
    free((void *)join.work[LIGHT].items);
    free((void *)join.work[DETAILED].items);
    time_map_free(&join.map);
    free(join.open_frames.items);
    free(join.continued.items);
    free(join.frames.items);
    builder_free(&join.builder);
    return ok || fail_memory(error); /* unless a limit has been reported already */
}
