/*
 * The plugin's Distributed view compares the i-th collective of every rank, kernel by kernel, and
 * is dropped if their numbers differ (loader.py). Where a collective's launch has lost its kernel,
 * a repair adds one of no length. That needs no other rank, and changes no time in any other view.
 */
#include "formats/chrome/viewers/tensorboard.h"

/* If more than one collective in this many lacks its kernel, the view is better left out. */
#define TOLERATED_LOSS 4

struct collective_node {
    const struct span *span;
    uint32_t kernels;
    bool is_shadowed; /* a later collective has its id, and so gets any kernel with that id */
};

typedef VECTOR(struct collective_node) node_list;

static int by_start(const void *first, const void *second)
{
    const struct span *a = ((const struct collective_node *)first)->span;
    const struct span *b = ((const struct collective_node *)second)->span;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a, b);
}

static bool list_nodes(const struct repair_plan *plan, node_list *nodes, struct map *by_id)
{
    VECTOR_EACH (const struct collective, collective, &plan->trace->collectives) {
        const struct span *span = &plan->trace->spans.items[collective->span];
        if (plan_kind(plan, span) == KIND_COLLECTIVE && !(span->flags & SPAN_VOID) &&
            span->external_id != 0 && !VECTOR_PUSH(nodes, (struct collective_node){span}))
            return false;
    }
    VECTOR_SORT(nodes, by_start);
    for (uint32_t i = 0; i < nodes->count; i++) {
        uint32_t earlier = map_get(by_id, nodes->items[i].span->external_id);
        if (earlier != NONE)
            nodes->items[earlier].is_shadowed = true;
        if (!map_put(by_id, nodes->items[i].span->external_id, i))
            return false;
    }
    return true;
}

/* The import sets an earlier repair's placeholder aside, but the plugin sees it. */
static bool is_seen(const struct json_check *check, const struct device_op *work)
{
    const struct span *span = work_span(check->trace, work);
    bool is_placeholder = span->start == span->end && work->correlation == 0 &&
                          span->start >= check->notes->starts.start &&
                          span->start <= check->notes->starts.end;
    return plan_is(&check->plan, span, KERNEL_KINDS) &&
           (!(span->flags & SPAN_VOID) || is_placeholder);
}

/* Returns the track of one of the kernels, or NONE. */
static uint32_t count_kernels(const struct json_check *check, node_list *nodes,
                              const struct map *by_id)
{
    uint32_t track = NONE;
    VECTOR_EACH (const struct device_op, work, &check->trace->device_ops) {
        const struct span *span = work_span(check->trace, work);
        uint32_t node = map_get(by_id, plan_external_id(&check->plan, span));
        if (node != NONE && is_seen(check, work)) {
            nodes->items[node].kernels++;
            track = span->track;
        }
    }
    return track;
}

static bool has_unanswered_launch(const struct trace *trace, const struct span *collective)
{
    const size_t most_searched = 256;
    const struct track *track = trace_track(trace, collective->track);
    size_t first = track_count_until(trace, track, collective->start - 1);
    for (size_t i = first; i < MIN(track->count, first + most_searched); i++) {
        const struct span *span = track_span(trace, track, i);
        if (span->start >= collective->end)
            break;
        if (span->kind == KIND_LAUNCH && !trace->calls.items[span->call].has_work &&
            !trace->calls.items[span->call].is_captured)
            return true;
    }
    return false;
}

static bool has_lost_kernel(const struct trace *trace, const struct collective_node *node)
{
    return node->kernels == 0 && !node->is_shadowed && has_unanswered_launch(trace, node->span);
}

static uint32_t hash_of_counts(const node_list *nodes)
{
    uint64_t hash = 0;
    VECTOR_EACH (const struct collective_node, node, nodes)
        hash = hash_pair(hash, node->kernels);
    return (uint32_t)hash;
}

static bool plan_placeholders(struct json_check *check, node_list *nodes, uint32_t track)
{
    const struct trace *trace = check->trace;
    struct span_tally lost = {0};
    VECTOR_EACH (const struct collective_node, node, nodes)
        if (has_lost_kernel(trace, node))
            span_tally_add(&lost, node->span);
    if (lost.count > MAX(nodes->count / TOLERATED_LOSS, 1) ||
        !findings_add(check->findings, RULE_COLLECTIVE_KERNEL_LOST,
                      with_line_number(check->trace, lost), "collective",
                      "a collective's kernel was not recorded; if another rank has it, TensorBoard "
                      "drops the Distributed view"))
        return true;

    /* The plugin would start its first step after device work that comes before all the rest. */
    int64_t earliest = INT64_MAX;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops)
        if (work->launch != NONE && !(work_span(trace, work)->flags & SPAN_VOID))
            earliest = MIN(earliest, plan_time(&check->plan, work_span(trace, work)).start);
    VECTOR_EACH (struct collective_node, node, nodes) {
        if (!has_lost_kernel(trace, node))
            continue;
        node->kernels++;
        struct placeholder kernel = {
            .time = MAX(node->span->start, earliest == INT64_MAX ? INT64_MIN : earliest),
            .track = track,
            .external_id = node->span->external_id};
        if (!VECTOR_PUSH(&check->plan.placeholders, kernel))
            return false;
    }
    return true;
}

bool check_collective_kernels(struct json_check *check)
{
    const struct header *header = &check->notes->header;
    if (flagged(check, FLAG_NCCL).count == 0 || check->is_merged)
        return true;
    node_list nodes = {0};
    struct map by_id = {0};
    bool ok = list_nodes(&check->plan, &nodes, &by_id);
    uint32_t track = ok ? count_kernels(check, &nodes, &by_id) : NONE;
    check->collective_kernels.recorded = hash_of_counts(&nodes);
    if (track != NONE && header->world_size != 1 && check->plan.rank >= 0 &&
        !check->trace->lacks_ids)
        ok = plan_placeholders(check, &nodes, track);
    check->collective_kernels.repaired = hash_of_counts(&nodes);
    free(nodes.items);
    map_free(&by_id);
    return ok || fail_memory(check->error);
}
