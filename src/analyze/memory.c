/* For each pool of memory: its peak, how it grows from step to step, and an allocation that failed.
 */
#include "analyze/measurement.h"
#include "base/sort.h"

static const struct column columns[] = {
    {"device", "Memory of", UNIT_TEXT},  {"peak", "Peak", UNIT_BYTES},
    {"inside", "Reached in", UNIT_TEXT}, {"growth", NULL, UNIT_BYTES},
    {"grows_in", NULL, UNIT_TEXT},       {"refused", NULL, UNIT_BYTES},
    {"refused_in", NULL, UNIT_TEXT},
};
const struct table_type memory_table = {"memory", "Memory", COLUMNS(columns), .brief = 2};

/* A sample, with what ran when it was taken. */
struct placed_sample {
    const struct memory_sample *sample;
    const struct tree_node *node; /* or NULL */
    uint32_t step;                /* a position among the first scope's, or NONE */
    bool is_live;                 /* it is an allocation that was never released */
};

typedef VECTOR(struct placed_sample) sample_list;

static ALWAYS_INLINE bool comes_before(const void *samples, uint32_t first, uint32_t second)
{
    const struct memory_sample *a = (const struct memory_sample *)samples + first;
    const struct memory_sample *b = (const struct memory_sample *)samples + second;
    return a->time < b->time;
}

/* Adds a sample to those of its pool. They come in order of time. */
static bool place_sample(const struct structure *structure, const struct memory_sample *sample,
                         struct thread_cursor *cursors, sample_list *pools)
{
    if (sample->time < structure->trace->extent.start ||
        sample->time > structure->trace->extent.end)
        return true;
    uint32_t thread = structure->threads.of_track[sample->track];
    const struct span *span =
        thread == NONE ? NULL : span_at(structure, &cursors[thread], sample->time);
    const struct step *step = step_on_host(structure->timeline, sample->time);
    if (structure->timeline->is_narrowed && !step)
        return true;
    struct placed_sample placed = {
        .sample = sample,
        .node = span ? node_of(structure, span) : NULL,
        .step = step ? (uint32_t)(step - structure->timeline->scopes.items[0].steps.items) : NONE,
    };
    return VECTOR_PUSH(&pools[sample->pool], placed);
}

static bool place_samples(const struct structure *structure, sample_list *pools)
{
    const struct trace *trace = structure->trace;
    uint32_t *order = malloc(trace->memory.count * sizeof *order);
    struct thread_cursor *cursors = calloc(structure->threads.all.count + 1, sizeof *cursors);
    bool ok = order && cursors;
    for (uint32_t i = 0; ok && i < trace->memory.count; i++)
        order[i] = i;
    for (size_t i = 0; ok && i < structure->threads.all.count; i++)
        cursors[i].thread = &structure->threads.all.items[i];
    ok = ok && sort_positions(order, trace->memory.count, comes_before, trace->memory.items);
    for (size_t i = 0; ok && i < trace->memory.count; i++)
        ok = place_sample(structure, &trace->memory.items[order[i]], cursors, pools);
    free(order);
    free(cursors);
    return ok;
}

/* Every tensor is allocated by aten::empty or its kin, so their caller says more. */
static struct location allocating_location(const struct structure *structure,
                                           const struct tree_node *node)
{
    while (node && node->kind == NODE_OPERATOR && node->parent != NONE &&
           has_trait(structure, node->name, TRAIT_ALLOCATOR) &&
           structure->nodes.items[node->parent].location.operation != NONE)
        node = &structure->nodes.items[node->parent];
    return node ? node->location : NO_LOCATION;
}

static struct slice describe_location(const struct trace *trace, struct location location,
                                      struct buffer *out)
{
    buffer_add(out, shown_name(trace, location.region));
    buffer_puts(out, location.region != NONE && location.operation != NONE ? " > " : "");
    buffer_add(out, shown_name(trace, location.operation));
    buffer_puts(out, out->size > 0 && location.source != NONE ? ", at " : "");
    buffer_add(out, shown_name(trace, location.source));
    return buffer_slice(out);
}

/* The median rise from one step's end to the next, or NAN. `rises` has room for every step. */
static double find_growth(const sample_list *samples, size_t steps, double *rises)
{
    size_t count = 0;
    size_t next = 0;
    double level = NAN;
    for (uint32_t step = 0; step < steps; step++) {
        double before = level;
        for (; next < samples->count; next++) {
            const struct placed_sample *placed = &samples->items[next];
            if (placed->step != NONE && placed->step > step)
                break;
            if (placed->step == step && !placed->sample->has_failed)
                level = (double)placed->sample->bytes;
        }
        if (!isnan(before))
            rises[count++] = level - before;
    }
    return count > 0 ? statistic_of(STATISTIC_MEDIAN, rises, count) : (double)NAN;
}

static bool mark_live_allocations(sample_list *samples)
{
    struct map by_address = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < samples->count; i++) {
        const struct memory_sample *sample = samples->items[i].sample;
        if (sample->address == 0 || sample->has_failed)
            continue;
        uint32_t earlier = map_get(&by_address, sample->address);
        if (earlier != NONE)
            samples->items[earlier].is_live = false;
        samples->items[i].is_live = sample->change > 0;
        ok = map_put(&by_address, sample->address, i);
    }
    map_free(&by_address);
    return ok;
}

/*
 * Finds the place that allocated most of what is never released, if one did. The first step sets up
 * what lasts, and what the last one allocated has had no time to go, so neither counts.
 */
static bool find_leak(const struct structure *structure, sample_list *samples, size_t steps,
                      struct location *leak)
{
    struct kept {
        struct location location;
        double bytes;
    };
    VECTOR(struct kept) places = {0};
    struct map positions = {0};
    double all = 0;
    bool ok = mark_live_allocations(samples);
    for (size_t i = 0; ok && i < samples->count; i++) {
        const struct placed_sample *placed = &samples->items[i];
        if (!placed->is_live || placed->step == 0 || placed->step >= steps - 1)
            continue;
        struct location at = allocating_location(structure, placed->node);
        uint64_t key = hash_pair((uint64_t)at.region << 32 | at.operation, at.source);
        struct kept *place = FIND_OR_ADD(&places, &positions, key, (struct kept){at, 0});
        ok = place;
        if (place)
            place->bytes += (double)placed->sample->change;
        all += (double)placed->sample->change;
    }
    VECTOR_EACH (const struct kept, place, &places)
        if (place->bytes > all / 2)
            *leak = place->location;
    map_free(&positions);
    free(places.items);
    return ok;
}

static const struct placed_sample *find_peak(const sample_list *samples)
{
    const struct placed_sample *peak = samples->items;
    VECTOR_EACH (const struct placed_sample, placed, samples)
        peak = placed->sample->bytes > peak->sample->bytes ? placed : peak;
    return peak;
}

static bool add_pool(const struct measurement *measurement, sample_list *samples)
{
    const struct structure *structure = measurement->structure;
    const struct trace *trace = measurement->trace;
    size_t steps = measurement->timeline->scopes.items[0].steps.count;
    double *rises = calloc(steps, sizeof *rises);
    if (!rises)
        return false;
    /* Under --in, the rise would still be that of the whole process. */
    double growth = structure->selected ? (double)NAN : find_growth(samples, steps, rises);
    free(rises);
    struct location leak = NO_LOCATION;
    if (growth > 0 && !find_leak(structure, samples, steps, &leak))
        return false;
    const struct placed_sample *peak = find_peak(samples);
    struct memory_peak *fullest = &measurement->measured->memory;
    bool is_on_device = !slice_is_any_case(names_get(&trace->labels, peak->sample->pool), "CPU");
    /* The largest pool comes first. */
    if (!fullest->is_known || (is_on_device && !fullest->is_on_device))
        *fullest = (struct memory_peak){.bytes = (double)peak->sample->bytes,
                                        .pool = peak->sample->pool,
                                        .is_known = true,
                                        .is_on_device = is_on_device};
    const struct placed_sample *refused = NULL;
    VECTOR_EACH (const struct placed_sample, placed, samples)
        refused = !refused && placed->sample->has_failed ? placed : refused;

    struct buffer places[3] = {0};
    TABLE_ADD(
        table_of(measurement, TABLE_MEMORY), TEXT(names_get(&trace->labels, peak->sample->pool)),
        NUMBER(peak->sample->bytes),
        TEXT(describe_location(trace, allocating_location(structure, peak->node), &places[0])),
        NUMBER(growth), TEXT(describe_location(trace, leak, &places[1])),
        NUMBER(refused ? (double)refused->sample->change : (double)NAN),
        TEXT(describe_location(
            trace, allocating_location(structure, refused ? refused->node : NULL), &places[2])));
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        ok &= !places[i].failed;
        buffer_free(&places[i]);
    }
    return ok;
}

bool measure_memory(struct measurement *measurement)
{
    const struct trace *trace = measurement->trace;
    if (trace->memory.count == 0)
        return true;
    uint32_t count = (uint32_t)trace->labels.ends.count;
    sample_list *pools = calloc(count, sizeof *pools);
    ranking largest = {0};
    bool ok = pools && place_samples(measurement->structure, pools);
    for (uint32_t pool = 0; ok && pool < count; pool++)
        if (pools[pool].count > 0)
            ok = VECTOR_PUSH(&largest,
                             (struct ranked){(double)find_peak(&pools[pool])->sample->bytes, pool});
    ranking_keep_top(&largest, SIZE_MAX);
    for (size_t i = 0; ok && i < largest.count; i++)
        ok = add_pool(measurement, &pools[largest.items[i].item]);
    for (uint32_t pool = 0; pools && pool < count; pool++)
        free(pools[pool].items);
    free(pools);
    free(largest.items);
    return ok;
}
