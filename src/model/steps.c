#include "model/steps.h"

#include "base/sort.h"

static bool starts_earlier(const void *context, uint32_t a, uint32_t b)
{
    const struct trace *trace = context;
    return step_span(trace, &trace->steps.items[a])->start <
           step_span(trace, &trace->steps.items[b])->start;
}

bool steps_sort(struct trace *trace, struct error *error)
{
    size_t room = trace->steps.count + 1;
    uint32_t *order = malloc(room * sizeof *order);
    struct step *sorted = malloc(room * sizeof *sorted);
    size_t count = 0;
    for (uint32_t i = 0; order && i < trace->steps.count; i++)
        if (!(step_span(trace, &trace->steps.items[i])->flags & SPAN_VOID))
            order[count++] = i;
    bool ok = order && sorted && sort_positions(order, count, starts_earlier, trace);
    for (size_t i = 0; ok && i < count; i++)
        sorted[i] = trace->steps.items[order[i]];
    free(order);
    free(ok ? trace->steps.items : sorted);
    if (!ok)
        return fail_memory(error);
    trace->steps.items = sorted;
    trace->steps.count = count;
    trace->steps.capacity = room;
    return true;
}

struct step *step_before(const struct trace *trace, int64_t time)
{
    size_t low = 0;
    for (size_t high = trace->steps.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (step_span(trace, &trace->steps.items[middle])->start <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &trace->steps.items[low - 1] : NULL;
}

struct step *step_of_call(const struct trace *trace, const struct span *call)
{
    struct step *step = step_before(trace, call->start);
    return step && call->end <= step_span(trace, step)->end ? step : NULL;
}

/* GPU work in order of correlation id. */
struct work_table {
    const struct device_op *device_ops;
    uint32_t *order;
    size_t count;
    size_t last; /* where the last search ended */
};

static ALWAYS_INLINE bool has_lower_id(const void *device_ops, uint32_t a, uint32_t b)
{
    return ((const struct device_op *)device_ops)[a].correlation <
           ((const struct device_op *)device_ops)[b].correlation;
}

static uint32_t id_at(const struct work_table *table, size_t position)
{
    return table->device_ops[table->order[position]].correlation;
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

static void claim_work(struct trace *trace, struct work_table *table, uint32_t position,
                       struct span_tally *colliding)
{
    struct span *call = &trace->spans.items[position];
    uint32_t first = find_work(table, trace->calls.items[call->ref].correlation);
    if (first == NONE)
        return;
    struct device_op *work = &trace->device_ops.items[first];
    span_set(call, SPAN_HAS_WORK, true);
    /* A runtime call and the driver call inside it share an id, but also a process. */
    if (work->launch == NONE)
        work->launch = position;
    else if (trace_track(trace, trace->spans.items[work->launch].track)->key.pid !=
             trace_track(trace, call->track)->key.pid)
        span_tally_add(colliding, call);
}

bool launches_join(struct trace *trace, struct span_tally *colliding, struct error *error)
{
    if (trace->calls.count == 0 || trace->device_ops.count == 0)
        return true;
    struct device_op *device_ops = trace->device_ops.items;
    struct work_table table = {device_ops, malloc(trace->device_ops.count * sizeof *table.order), 0,
                               0};
    for (uint32_t i = 0; table.order && i < trace->device_ops.count; i++)
        if (device_ops[i].correlation != 0)
            table.order[table.count++] = i;
    bool ok = table.order && sort_positions(table.order, table.count, has_lower_id, device_ops);
    for (uint32_t i = 0; ok && i < trace->spans.count; i++)
        if (span_is(&trace->spans.items[i], CALL_KINDS) &&
            !(trace->spans.items[i].flags & SPAN_VOID))
            claim_work(trace, &table, i, colliding);
    /* One launch of a graph has many kernels. */
    for (size_t i = 1; ok && i < table.count; i++)
        if (id_at(&table, i) == id_at(&table, i - 1))
            device_ops[table.order[i]].launch = device_ops[table.order[i - 1]].launch;
    free(table.order);
    return ok || fail_memory(error);
}

void steps_attach_work(struct trace *trace)
{
    VECTOR_EACH (struct track, track, &trace->tracks.all) {
        for (size_t i = 0; (track->kinds & DEVICE_KINDS) && i < track->count; i++) {
            const struct span *span = track_span(trace, track, i);
            uint32_t launch =
                span_is(span, DEVICE_KINDS) ? trace->device_ops.items[span->ref].launch : NONE;
            if (launch == NONE)
                continue;
            if (span->kind == KIND_NCCL_KERNEL)
                span_set(&trace->spans.items[launch], SPAN_HAS_NCCL, true);
            struct step *step = step_of_call(trace, &trace->spans.items[launch]);
            if (step) {
                range_include(&step->device, span->start, span->end);
                step->launched++;
            }
        }
    }
}

size_t steps_kept_by_plugin(const struct trace *trace)
{
    const struct step *steps = trace->steps.items;
    size_t kept = trace->steps.count;
    while (kept > 0 && steps[kept - 1].launched == 0)
        kept--;
    if (kept == 0)
        return trace->steps.count;
    return kept - (kept > 1 && steps[kept - 2].launched * 4 > steps[kept - 1].launched * 5);
}
