/* What the host does only at first, and so says nothing of a steady step. */
#include "analyze/causes/causes.h"

/* An early span is start-up if it lasts this long, and so many times any later one of its name. */
#define SHORTEST_START_UP MILLISECOND
#define START_UP_FACTOR 5

#define REPEATED_KINDS (KIND_BIT(KIND_COMPILATION) | INPUT_WAIT_KINDS | CALL_KINDS)

struct calls_of_name {
    int64_t first_start;
    int64_t longest_later; /* negative without a later one */
};

static bool can_repeat(const struct trace *trace, const struct span *span)
{
    return !(span->flags & SPAN_VOID) &&
           (span_is(span, REPEATED_KINDS) || is_operator(trace, span));
}

/*
 * Without steps to compare, a long first call may simply have had more to do, as a copy has. That
 * is ruled out for what only allocates, and for an operator that hands its work to a device.
 */
static bool takes_constant_time(const struct measurement *measurement, const struct span *span)
{
    const struct structure *structure = measurement->structure;
    const struct tree_node *node = node_of(structure, span);
    uint32_t name = span_name(measurement->trace, span);
    if (span_is(span, CALL_KINDS))
        return span_is(span, LAUNCH_KINDS) || !measurement->trace->calls.items[span->call].has_work;
    return has_trait(structure, name, TRAIT_ALLOCATOR) ||
           (node && !has_trait(structure, name, TRAIT_COPIES) &&
            measurement->tree.nodes[node - structure->nodes.items].device_total > 0);
}

static bool is_early(const struct timeline *timeline, const struct calls_of_name *calls,
                     const struct span *span)
{
    const step_list *steps = &timeline->scopes.items[0].steps;
    return steps->count > 1 ? span->start < steps->items[1].marked
                            : span->start == calls->first_start;
}

static bool is_start_up(const struct measurement *measurement, const struct calls_of_name *calls,
                        const struct span *span)
{
    const struct timeline *timeline = measurement->timeline;
    const struct structure *structure = measurement->structure;
    uint32_t name = span_name(measurement->trace, span);
    int64_t length = span->end - span->start;
    /* A sync is as long as the work that it meets. */
    if (length < SHORTEST_START_UP || !is_early(timeline, calls, span) ||
        span->kind == KIND_SYNCHRONIZE)
        return false;
    if (calls->longest_later < 0)
        return has_trait(structure, name, TRAIT_STARTS_UP) ||
               (span->kind == KIND_COMPILATION && timeline->scopes.items[0].steps.count > 1);
    return length / START_UP_FACTOR > calls->longest_later &&
           (timeline->scopes.items[0].steps.count > 1 || takes_constant_time(measurement, span));
}

bool list_start_up(const struct measurement *measurement, range_list *ranges)
{
    const struct trace *trace = measurement->trace;
    struct calls_of_name *names = calloc(trace->names.ends.count, sizeof *names);
    if (!names)
        return false;
    for (size_t i = 0; i < trace->names.ends.count; i++)
        names[i] = (struct calls_of_name){INT64_MAX, -1};
    VECTOR_EACH (const struct span, span, &trace->spans) {
        struct calls_of_name *calls = &names[span_name(trace, span)];
        if (can_repeat(trace, span))
            calls->first_start = MIN(calls->first_start, span->start);
    }
    VECTOR_EACH (const struct span, span, &trace->spans) {
        struct calls_of_name *calls = &names[span_name(trace, span)];
        if (can_repeat(trace, span) && !is_early(measurement->timeline, calls, span))
            calls->longest_later = MAX(calls->longest_later, span->end - span->start);
    }
    bool ok = true;
    VECTOR_EACH (const struct span, span, &trace->spans)
        if (ok && can_repeat(trace, span) &&
            is_start_up(measurement, &names[span_name(trace, span)], span))
            ok = ranges_add(ranges, span_time(span));
    free(names);
    return ok && ranges_normalize(ranges);
}

/* A capture lasts from its first call to the one that ends it, and then the graph is built. */
bool list_captures(const struct structure *structure, range_list *ranges)
{
    const struct trace *trace = structure->trace;
    VECTOR_EACH (const struct thread, thread, &structure->threads.all) {
        int64_t start = INT64_MAX;
        for (size_t i = 0; (thread->kinds & CAPTURE_KINDS) && i < thread->count; i++) {
            const struct span *span = thread_span(trace, thread, i);
            if (span->kind == KIND_BEGIN_CAPTURE)
                start = MIN(start, span->start);
            if (span->kind != KIND_END_CAPTURE &&
                !span_has_trait(structure, span, TRAIT_BUILDS_GRAPH))
                continue;
            if (!ranges_add(ranges, (struct range){MIN(start, span->start), span->end}))
                return false;
            start = INT64_MAX;
        }
    }
    return ranges_normalize(ranges);
}
