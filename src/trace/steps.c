#include "trace/steps.h"

#include "base/sort.h"

static bool starts_earlier(const void *context, uint32_t a, uint32_t b)
{
    const struct index *index = context;
    return step_span(index, &index->steps.items[a])->start <
           step_span(index, &index->steps.items[b])->start;
}

bool steps_sort(struct index *index, struct error *error)
{
    size_t room = index->steps.count + 1;
    uint32_t *order = malloc(room * sizeof *order);
    struct step *sorted = malloc(room * sizeof *sorted);
    size_t count = 0;
    for (uint32_t i = 0; order && i < index->steps.count; i++)
        if (!(step_span(index, &index->steps.items[i])->flags & SPAN_VOID))
            order[count++] = i;
    bool ok = order && sorted && sort_positions(order, count, starts_earlier, index);
    for (size_t i = 0; ok && i < count; i++)
        sorted[i] = index->steps.items[order[i]];
    free(order);
    free(ok ? index->steps.items : sorted);
    if (!ok)
        return fail_memory(error);
    index->steps.items = sorted;
    index->steps.count = count;
    index->steps.capacity = room;
    return true;
}

struct step *step_before(const struct index *index, int64_t time)
{
    size_t low = 0;
    for (size_t high = index->steps.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (step_span(index, &index->steps.items[middle])->start <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &index->steps.items[low - 1] : NULL;
}

struct step *step_of_call(const struct index *index, const struct span *call)
{
    struct step *step = step_before(index, call->start);
    return step && call->end <= step_span(index, step)->end ? step : NULL;
}

/* GPU work in order of correlation id. */
struct work_table {
    const struct work *works;
    uint32_t *order;
    size_t count;
    size_t last; /* where the last search ended */
};

static ALWAYS_INLINE bool has_lower_id(const void *works, uint32_t a, uint32_t b)
{
    return ((const struct work *)works)[a].correlation <
           ((const struct work *)works)[b].correlation;
}

static uint32_t id_at(const struct work_table *table, size_t position)
{
    return table->works[table->order[position]].correlation;
}

/* The first work with an id, or NONE. Calls mostly come in order, so it looks near the last. */
static uint32_t find_work(struct work_table *table, uint32_t correlation)
{
    size_t low = table->last;
    size_t high = table->last;
    for (size_t step = 1; low > 0 && id_at(table, low - 1) >= correlation; step *= 2)
        low -= MIN(step, low);
    for (size_t step = 1; high < table->count && id_at(table, high) < correlation; step *= 2)
        high += MIN(step, table->count - high);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (id_at(table, middle) < correlation)
            low = middle + 1;
        else
            high = middle;
    }
    table->last = low;
    return low < table->count && id_at(table, low) == correlation ? table->order[low] : NONE;
}

static void claim_work(struct index *index, struct work_table *table, uint32_t position,
                       struct span_tally *colliding)
{
    struct span *call = &index->spans.items[position];
    uint32_t first = find_work(table, index->calls.items[call->ref].correlation);
    if (first == NONE)
        return;
    struct work *work = &index->works.items[first];
    span_set(call, SPAN_HAS_WORK, true);
    /* A runtime call and the driver call inside it share an id, but also a process. */
    if (work->launch == NONE)
        work->launch = position;
    else if (index_lane(index, index->spans.items[work->launch].lane)->key.pid !=
             index_lane(index, call->lane)->key.pid)
        span_tally_add(colliding, call);
}

bool launches_join(struct index *index, struct span_tally *colliding, struct error *error)
{
    if (index->calls.count == 0 || index->works.count == 0)
        return true;
    struct work *works = index->works.items;
    struct work_table table = {works, malloc(index->works.count * sizeof *table.order), 0, 0};
    for (uint32_t i = 0; table.order && i < index->works.count; i++)
        if (works[i].correlation != 0)
            table.order[table.count++] = i;
    bool ok = table.order && sort_positions(table.order, table.count, has_lower_id, works);
    for (uint32_t i = 0; ok && i < index->spans.count; i++)
        if (span_is(&index->spans.items[i], CALL_KINDS) &&
            !(index->spans.items[i].flags & SPAN_VOID))
            claim_work(index, &table, i, colliding);
    /* One launch of a graph has many kernels. */
    for (size_t i = 1; ok && i < table.count; i++)
        if (id_at(&table, i) == id_at(&table, i - 1))
            works[table.order[i]].launch = works[table.order[i - 1]].launch;
    free(table.order);
    return ok || fail_memory(error);
}

void steps_attach_work(struct index *index)
{
    VECTOR_EACH (struct lane, lane, &index->lanes.all) {
        for (size_t i = 0; (lane->kinds & WORK_KINDS) && i < lane->count; i++) {
            const struct span *span = lane_span(index, lane, i);
            uint32_t launch =
                span_is(span, WORK_KINDS) ? index->works.items[span->ref].launch : NONE;
            if (launch == NONE)
                continue;
            if (span->kind == KIND_NCCL_KERNEL)
                span_set(&index->spans.items[launch], SPAN_HAS_NCCL, true);
            struct step *step = step_of_call(index, &index->spans.items[launch]);
            if (step) {
                range_include(&step->device, span->start, span->end);
                step->launched++;
            }
        }
    }
}

size_t steps_kept_by_plugin(const struct index *index)
{
    const struct step *steps = index->steps.items;
    size_t kept = index->steps.count;
    while (kept > 0 && steps[kept - 1].launched == 0)
        kept--;
    if (kept == 0)
        return index->steps.count;
    return kept - (kept > 1 && steps[kept - 2].launched * 4 > steps[kept - 1].launched * 5);
}
