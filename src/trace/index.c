#include "trace/index.h"

#include "base/sort.h"
#include "base/threads.h"

/* How many ended spans to look past for one that is still open. */
#define LOOK_BACK 64
/* Fewer spans are sorted sooner than a thread starts. */
#define WORTH_THREADS 50000

size_t lane_count_until(const struct index *index, const struct lane *lane, int64_t time)
{
    size_t low = 0;
    for (size_t high = lane->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (lane_span(index, lane, middle)->start <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct span *lane_span_at(const struct index *index, const struct lane *lane, int64_t time)
{
    size_t count = lane_count_until(index, lane, time);
    for (size_t back = 1; back <= MIN(count, LOOK_BACK); back++) {
        const struct span *span = lane_span(index, lane, count - back);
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
    struct index *index;
    atomic_size_t next_lane;
    atomic_bool failed;
};

static void *sort_lanes(void *context)
{
    struct sorter *sorter = context;
    struct index *index = sorter->index;
    for (size_t i; (i = sorter->next_lane++) < index->lanes.all.count;) {
        const struct lane *lane = &index->lanes.all.items[i];
        if (!sort_positions(index->order + lane->first, lane->count, comes_before,
                            index->spans.items))
            sorter->failed = true;
    }
    return NULL;
}

bool index_sort(struct index *index, unsigned threads, struct error *error)
{
    free(index->order);
    index->order = malloc((index->spans.count + 1) * sizeof *index->order);
    if (!index->order)
        return fail_memory(error);

    uint32_t next = 0;
    VECTOR_EACH (struct lane, lane, &index->lanes.all) {
        lane->first = next;
        next += lane->capacity;
        lane->count = lane->kinds = 0;
    }
    for (uint32_t i = 0; i < index->spans.count; i++) {
        const struct span *span = &index->spans.items[i];
        struct lane *lane = index_lane(index, span->lane);
        if (!(span->flags & SPAN_VOID)) {
            index->order[lane->first + lane->count++] = i;
            lane->kinds |= BIT(span->kind);
        }
    }
    struct sorter sorter = {.index = index};
    team_run(index->spans.count < WORTH_THREADS ? 1 : MIN(threads, 8), sort_lanes, &sorter);
    return !sorter.failed || fail_memory(error);
}

struct tally index_place_tally(const struct index *index, struct span_tally tally)
{
    struct tally placed = {.count = tally.count, .amount = tally.duration};
    size_t position = tally.first ? (size_t)(tally.first - index->spans.items) : SIZE_MAX;
    if (position >= index->spans_in_file)
        return placed;
    const unsigned char *gap = (const unsigned char *)index->line_gaps.data;
    for (size_t span = 0, shift = 0; span <= position; gap++) {
        placed.first.line += (uint64_t)(*gap & 0x7f) << shift;
        span += *gap < 0x80;
        shift = *gap < 0x80 ? 0 : shift + 7;
    }
    return placed;
}

void index_free(struct index *index)
{
    free(index->spans.items);
    free(index->calls.items);
    free(index->works.items);
    free(index->details.items);
    free(index->steps.items);
    free(index->days.items);
    free(index->order);
    lanes_free(&index->lanes);
    ids_free(&index->ids);
    names_free(&index->wide_flow_ids);
    names_free(&index->kernel_names);
    names_free(&index->categories);
    buffer_free(&index->line_gaps);
}
