/* The history of memory that a trace holds: its allocations, each with what ran when it was made.
 */
#include "analyze/measurement.h"
#include "analyze/memory/memory.h"
#include "base/search.h"
#include "base/sort.h"
#include "derive/stages.h"

/* What a node of the tree, or one around it, says about memory. */
enum sign {
    SIGN_ACCUMULATES = 1 << 0,
    SIGN_CASTS = 1 << 1,
    SIGN_CASTS_BACK = 1 << 2,
    SIGN_MULTIPLIES = 1 << 3,
    SIGN_RESETS = 1 << 4,
    SIGN_FILLS_BUCKET = 1 << 5,
    SIGN_EMPTIES_BUCKET = 1 << 6,
};

static const struct {
    enum sign sign;
    const char *pattern;
} sign_patterns[] = {
    {SIGN_ACCUMULATES, "*torch::autograd::AccumulateGrad"},
    {SIGN_CASTS, "aten::_to_copy"},
    {SIGN_CASTS_BACK, "*ToCopyBackward0"},
    {SIGN_MULTIPLIES, "aten::*mm|aten::matmul|aten::linear|aten::conv*|aten::embedding"},
    {SIGN_RESETS, "Optimizer.zero_grad#*"},
    {SIGN_FILLS_BUCKET, "torch::distributed::reducer::*"},
    {SIGN_EMPTIES_BUCKET, "torch.distributed.ddp.reducer::copy_bucket_to_grad"},
};

struct filler {
    const struct structure *structure;
    struct memory_history history;
    VECTOR(struct module_source) modules; /* beside the pools */
    struct map pools_by_label;
    uint8_t *signs;  /* beside the tree's nodes */
    bool *has_stack; /* likewise */
    unsigned all_signs;
};

static bool find_signs(struct filler *filler)
{
    const struct structure *structure = filler->structure;
    filler->signs = calloc(structure->nodes.count + 1, sizeof *filler->signs);
    for (size_t i = 0; filler->signs && i < structure->nodes.count; i++) {
        const struct tree_node *node = &structure->nodes.items[i];
        unsigned signs = node->parent == NONE ? 0 : filler->signs[node->parent];
        for (size_t row = 0; node->kind != NODE_FUNCTION && row < COUNT_OF(sign_patterns); row++)
            if (name_matches(name_text(structure->trace, node->name), sign_patterns[row].pattern))
                signs |= sign_patterns[row].sign;
        filler->signs[i] = (uint8_t)signs;
        filler->all_signs |= signs;
    }
    return filler->signs;
}

/* Every tensor is allocated by aten::empty or its kin, so their caller says more. */
static struct location allocating_location(const struct structure *structure,
                                           const struct tree_node *node)
{
    while (node->kind == NODE_OPERATOR && node->parent != NONE &&
           has_trait(structure, node->name, TRAIT_ALLOCATOR) &&
           structure->nodes.items[node->parent].location.operation != NONE)
        node = &structure->nodes.items[node->parent];
    return node->location;
}

static void describe_location(const struct trace *trace, struct location location,
                              struct buffer *out)
{
    buffer_add(out, shown_name(trace, location.region));
    buffer_puts(out, location.region != NONE && location.operation != NONE ? " > " : "");
    buffer_add(out, shown_name(trace, location.operation));
    buffer_puts(out, out->size > 0 && location.source != NONE ? ", at " : "");
    buffer_add(out, shown_name(trace, location.source));
}

static bool add_name(struct filler *filler, struct slice text, uint32_t *name)
{
    *name = text.size > 0 ? history_add_name(&filler->history, text) : NONE;
    return text.size == 0 || *name != NONE;
}

/* The stacks lie beside the tree's nodes, and get their texts only when they are needed. */
static bool describe_stack(struct filler *filler, uint32_t number)
{
    const struct structure *structure = filler->structure;
    const struct trace *trace = structure->trace;
    struct buffer place = {0};
    bool ok = true;
    while (ok && number != NONE && !filler->has_stack[number]) {
        const struct tree_node *node = &structure->nodes.items[number];
        struct stack *stack = VECTOR_AT(&filler->history.stacks, number);
        struct location at = allocating_location(structure, node);
        uint32_t site = at.source != NONE   ? at.source
                        : at.module != NONE ? at.module
                        : at.region != NONE ? at.region
                                            : at.operation;
        place.size = 0;
        describe_location(trace, at, &place);
        stack->caller = node->parent;
        ok = !place.failed && add_name(filler, shown_name(trace, node->name), &stack->frame) &&
             add_name(filler, shown_name(trace, site), &stack->site) &&
             add_name(filler, buffer_slice(&place), &stack->place);
        filler->has_stack[number] = true;
        number = node->parent;
    }
    buffer_free(&place);
    return ok;
}

static int64_t capacity_of(const struct trace *trace, struct slice pool)
{
    for (uint32_t i = 0; i < trace->devices.count; i++)
        if (slice_is(pool, device_label(trace, i).text))
            return trace->devices.items[i].hardware.memory;
    return 0;
}

/* Sets `*position` to the pool of a sample, which is added if this is its first. */
static bool find_pool(struct filler *filler, const struct memory_sample *sample, uint32_t *position)
{
    *position = map_get(&filler->pools_by_label, sample->pool);
    if (*position != NONE)
        return true;
    const struct trace *trace = filler->structure->trace;
    struct slice name = names_get(&trace->labels, sample->pool);
    *position = (uint32_t)filler->history.pools.count;
    struct pool *pool = history_add_pool(&filler->history, name, !slice_is_any_case(name, "CPU"));
    if (!pool || !VECTOR_PUSH(&filler->modules, (struct module_source){filler->structure}))
        return false;
    /* On the host, PyTorch counts only what it has seen while the profiler was on. */
    pool->hides_older = !pool->is_on_device && !trace->is_xla;
    pool->capacity = capacity_of(trace, name);
    int64_t change = sample->has_failed ? 0 : MAX(sample->change, -MAX_BLOCK_SIZE);
    pool->moments.items[0].time = sample->time;
    pool->moments.items[0].level = MAX(MIN(sample->bytes, MAX_POOL_BYTES) - change, 0);
    pool->moments.items[0].is_left_out = !sample->has_failed;
    return VECTOR_PUSH(&VECTOR_LAST(&filler->modules).origins, INT64_MIN) &&
           map_put(&filler->pools_by_label, sample->pool, *position);
}

static int64_t origin_of(const struct structure *structure, const struct span *span)
{
    for (; span && phase_of(structure, span) == PHASE_BACKWARD; span = parent_of(structure, span))
        if (forward_of(structure, span))
            return forward_of(structure, span)->start;
    return INT64_MIN;
}

static unsigned flags_of(const struct filler *filler, struct moment moment, int64_t change)
{
    if (moment.stack == NONE)
        return 0;
    unsigned signs = filler->signs[moment.stack];
    if (change > 0)
        return ((signs & SIGN_CASTS) && moment.phase == PHASE_FORWARD ? BLOCK_CAST : 0U) |
               (filler->structure->nodes.items[moment.stack].location.module != NONE ? BLOCK_OF_CALL
                                                                                     : 0U);
    return (signs & SIGN_ACCUMULATES ? BLOCK_ACCUMULATED : 0U) |
           (signs & SIGN_CASTS_BACK ? BLOCK_CAST : 0U) | (signs & SIGN_RESETS ? BLOCK_RESET : 0U);
}

/* Samples come in order of time. */
static bool add_sample(struct filler *filler, const struct memory_sample *sample,
                       struct thread_cursor *cursors)
{
    const struct structure *structure = filler->structure;
    /* A failure without figures says nothing of any pool. Only check/memory.c speaks of it. */
    if (!sample_has_figures(sample) || sample->time < structure->trace->extent.start ||
        sample->time > structure->trace->extent.end)
        return true;
    uint32_t thread = structure->threads.of_track[sample->track];
    const struct span *span =
        thread == NONE ? NULL : span_at(structure, &cursors[thread], sample->time);
    const struct tree_node *node = span ? node_of(structure, span) : NULL;
    struct moment moment = {
        .time = sample->time,
        .level = sample->bytes,
        .stack = node ? (uint32_t)(node - structure->nodes.items) : NONE,
        .phase = node && (!node->is_beside_loop || node->phase != PHASE_FORWARD) ? node->phase
                                                                                 : PHASE_OTHER,
        .is_left_out =
            structure->steps->is_narrowed && !step_on_host(structure->steps, sample->time),
    };
    uint32_t position;
    if (!describe_stack(filler, moment.stack) || !find_pool(filler, sample, &position))
        return false;
    struct pool *pool = VECTOR_AT(&filler->history.pools, position);
    if (sample->has_failed) {
        pool_refuse(pool, (struct refusal){.size = MAX(sample->change, 1),
                                           .moment = (uint32_t)pool->moments.count - 1,
                                           .stack = moment.stack,
                                           .phase = moment.phase,
                                           .allocated = sample->bytes,
                                           .reserved = sample->reserved > 0 ? sample->reserved : -1,
                                           .device_free = -1});
        return true;
    }
    unsigned flags = flags_of(filler, moment, sample->change);
    if (sample->change > 0 && moment.phase == PHASE_FORWARD &&
        (filler->signs[moment.stack] & (SIGN_MULTIPLIES | SIGN_CASTS)) == SIGN_MULTIPLIES &&
        !map_put(&pool->sizes_of_products, (uint64_t)sample->change, 0))
        return false;
    return pool_record(pool, moment, sample->address, sample->change, flags) &&
           VECTOR_PUSH(&VECTOR_AT(&filler->modules, position)->origins, origin_of(structure, span));
}

static ALWAYS_INLINE bool comes_before(const void *samples, uint32_t first, uint32_t second)
{
    const struct memory_sample *a = (const struct memory_sample *)samples + first;
    const struct memory_sample *b = (const struct memory_sample *)samples + second;
    return a->time < b->time;
}

static bool add_samples(struct filler *filler)
{
    const struct structure *structure = filler->structure;
    const struct trace *trace = structure->trace;
    uint32_t *order = malloc(trace->memory.count * sizeof *order);
    struct thread_cursor *cursors = calloc(structure->threads.all.count + 1, sizeof *cursors);
    filler->has_stack = calloc(structure->nodes.count + 1, sizeof *filler->has_stack);
    bool ok = order && cursors && filler->has_stack;
    for (size_t i = 0; ok && i < structure->nodes.count; i++)
        ok = VECTOR_PUSH(&filler->history.stacks, (struct stack){NONE, NONE, NONE, NONE});
    for (uint32_t i = 0; ok && i < trace->memory.count; i++)
        order[i] = i;
    for (size_t i = 0; ok && i < structure->threads.all.count; i++)
        cursors[i].thread = &structure->threads.all.items[i];
    ok = ok && sort_positions(order, trace->memory.count, comes_before, trace->memory.items);
    for (size_t i = 0; ok && i < trace->memory.count; i++)
        ok = add_sample(filler, &trace->memory.items[order[i]], cursors);
    free(order);
    free(cursors);
    return ok;
}

/* A step in which the pool has no moment ends where the one before did. */
static bool find_step_ends(const struct structure *structure, struct pool *pool)
{
    const step_list *steps = &structure->steps->scopes.items[0].steps;
    /* Under --in, the rise would still be that of the whole process. */
    if (structure->selected)
        return true;
    for (uint32_t i = 1; i < pool->moments.count; i++) {
        const struct step *step = step_on_host(structure->steps, pool->moments.items[i].time);
        if (!step)
            continue;
        size_t position = (size_t)(step - steps->items);
        while (pool->step_ends.count <= position) {
            uint32_t before = pool->step_ends.count > 0 ? VECTOR_LAST(&pool->step_ends) : i - 1;
            if (!VECTOR_PUSH(&pool->step_ends, before))
                return false;
        }
        VECTOR_LAST(&pool->step_ends) = i;
    }
    while (pool->step_ends.count > 0 && pool->step_ends.count < steps->count) {
        uint32_t last = VECTOR_LAST(&pool->step_ends);
        if (!VECTOR_PUSH(&pool->step_ends, last))
            return false;
    }
    return true;
}

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static bool find_resets(const struct filler *filler, struct pool *pool)
{
    const struct structure *structure = filler->structure;
    VECTOR_EACH (const struct span, span, &structure->trace->spans) {
        if (span->kind != KIND_FRAMEWORK || !has_own_node(structure, span) ||
            !(filler->signs[node_of(structure, span) - structure->nodes.items] & SIGN_RESETS))
            continue;
        if (!VECTOR_PUSH(&pool->resets, first_moment_from(pool, span->start)))
            return false;
    }
    VECTOR_SORT(&pool->resets, ascending);
    return true;
}

static bool explain_pools(struct filler *filler)
{
    const struct structure *structure = filler->structure;
    double state_copies;
    bool can_fuse;
    if (!describe_optimizers(structure, &state_copies, &can_fuse))
        return false;
    /* No operator says on which device its weights lie, so they count only if just one fits. */
    size_t devices = 0;
    VECTOR_EACH (const struct pool, pool, &filler->history.pools)
        devices += pool->is_on_device;
    bool ok = true;
    VECTOR_EACH (struct pool, pool, &filler->history.pools) {
        struct weights weights = {0};
        bool has_weights =
            pool->is_on_device ? devices == 1 : devices == 0 && structure->trace->kernel_count == 0;
        pool->state_copies = state_copies;
        pool->can_fuse = can_fuse;
        pool->has_buckets = filler->all_signs & SIGN_EMPTIES_BUCKET;
        pool->has_bucket_views = !pool->has_buckets && (filler->all_signs & SIGN_FILLS_BUCKET);
        ok = ok && find_step_ends(structure, pool) && find_resets(filler, pool) &&
             pool_find_passes(pool) && (!has_weights || find_weights(structure, pool, &weights)) &&
             pool_explain(pool, &weights);
        map_free(&weights.sizes);
    }
    return ok;
}

bool measure_memory(struct measurement *measurement)
{
    struct filler filler = {.structure = measurement->structure};
    bool ok = (measurement->trace->memory.count == 0 ||
               (find_signs(&filler) && add_samples(&filler) && explain_pools(&filler))) &&
              measure_history(&filler.history, filler.modules.items, &measurement->options,
                              measurement->measured);
    VECTOR_EACH (struct module_source, modules, &filler.modules)
        free(modules->origins.items);
    free(filler.modules.items);
    history_free(&filler.history);
    map_free(&filler.pools_by_label);
    free(filler.signs);
    free(filler.has_stack);
    return ok;
}
