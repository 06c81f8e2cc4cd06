#include "model/trace.h"

#include "base/sort.h"
#include "base/threads.h"

/* How many ended spans to look past for one that is still open. */
#define LOOK_BACK 64
/* Fewer spans are sorted sooner than a thread starts. */
#define WORTH_THREADS 50000

size_t track_count_until(const struct trace *trace, const struct track *track, int64_t time)
{
    size_t low = 0;
    for (size_t high = track->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (track_span(trace, track, middle)->start <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct span *track_span_at(const struct trace *trace, const struct track *track, int64_t time)
{
    size_t count = track_count_until(trace, track, time);
    for (size_t back = 1; back <= MIN(count, LOOK_BACK); back++) {
        const struct span *span = track_span(trace, track, count - back);
        if (time < span->end || time == span->start)
            return span;
    }
    return NULL;
}

static ALWAYS_INLINE bool comes_before(const void *spans, uint32_t first, uint32_t second)
{
    const struct span *a = (const struct span *)spans + first;
    const struct span *b = (const struct span *)spans + second;
    if (a->start != b->start)
        return a->start < b->start;
    return a->end != b->end ? a->end > b->end : a->kind < b->kind;
}

struct sorter {
    struct trace *trace;
    atomic_size_t next_track;
    atomic_bool failed;
};

static void *sort_tracks(void *context)
{
    struct sorter *sorter = context;
    struct trace *trace = sorter->trace;
    for (size_t i; (i = sorter->next_track++) < trace->tracks.all.count;) {
        const struct track *track = &trace->tracks.all.items[i];
        if (!sort_positions(trace->order + track->first, track->count, comes_before,
                            trace->spans.items))
            sorter->failed = true;
    }
    return NULL;
}

bool trace_sort(struct trace *trace, unsigned threads, struct error *error)
{
    free(trace->order);
    trace->order = malloc((trace->spans.count + 1) * sizeof *trace->order);
    if (!trace->order)
        return fail_memory(error);

    uint32_t next = 0;
    VECTOR_EACH (struct track, track, &trace->tracks.all) {
        track->first = next;
        next += track->capacity;
        track->count = track->kinds = 0;
    }
    for (uint32_t i = 0; i < trace->spans.count; i++) {
        const struct span *span = &trace->spans.items[i];
        struct track *track = trace_track(trace, span->track);
        if (!(span->flags & SPAN_VOID)) {
            trace->order[track->first + track->count++] = i;
            track->kinds |= BIT(span->kind);
        }
    }
    struct sorter sorter = {.trace = trace};
    team_run(trace->spans.count < WORTH_THREADS ? 1 : MIN(threads, 8), sort_tracks, &sorter);
    return !sorter.failed || fail_memory(error);
}

struct tally index_place_tally(const struct trace *trace, struct span_tally tally)
{
    struct tally placed = {.count = tally.count, .amount = tally.duration};
    size_t position = tally.first ? (size_t)(tally.first - trace->spans.items) : SIZE_MAX;
    if (position >= trace->spans_in_file)
        return placed;
    const unsigned char *gap = (const unsigned char *)trace->line_gaps.data;
    for (size_t span = 0, shift = 0; span <= position; gap++) {
        placed.first.line += (uint64_t)(*gap & 0x7f) << shift;
        span += *gap < 0x80;
        shift = *gap < 0x80 ? 0 : shift + 7;
    }
    return placed;
}

void trace_free(struct trace *trace)
{
    free(trace->spans.items);
    free(trace->calls.items);
    free(trace->device_ops.items);
    free(trace->details.items);
    free(trace->steps.items);
    free(trace->days.items);
    free(trace->order);
    tracks_free(&trace->tracks);
    ids_free(&trace->ids);
    names_free(&trace->wide_flow_ids);
    names_free(&trace->kernel_names);
    names_free(&trace->categories);
    buffer_free(&trace->line_gaps);
}
