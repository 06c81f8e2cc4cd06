/*
 * Operators nest: linear holds addmm, and convolution holds _convolution. So that work counts once,
 * it belongs to the outermost operator that has a formula and usable shapes.
 */
#include "analyze/efficiency/calls.h"

/* Operators with formulas lie this close to their kernels, and a tree may be very deep. */
#define LEVELS_SEARCHED 12

#define NO_FORMULA (NONE - 1)

struct finder {
    const struct measurement *measurement;
    const struct trace *trace;
    struct operator_calls *calls;
    struct map signatures; /* by name and argument set; NO_FORMULA for those without */
    struct map positions;  /* of calls, by their owners' keys */
    bool failed;
};

/* The call that work belongs to. */
struct owner {
    uint32_t signature; /* NO_FORMULA if there is none */
    uint64_t key;
};

#define NO_OWNER ((struct owner){NO_FORMULA})

static uint32_t signature_of(struct finder *finder, uint32_t name, uint32_t argument_set)
{
    if (argument_set == EMPTY_ARGUMENT_SET)
        return NO_FORMULA;
    uint64_t key = (uint64_t)name << 32 | argument_set;
    uint32_t number = map_get(&finder->signatures, key);
    if (number != NONE)
        return number;
    const struct trace *trace = finder->trace;
    struct slice arguments = names_get(&trace->arguments.sets, argument_set);
    struct signature signature = {name, argument_set};
    bool is_known = work_describes_itself(trace)
                        ? work_of_xla_operation(arguments, &signature.work)
                        : work_of_operator(name_text(trace, name), arguments, &signature.work);
    number = is_known ? (uint32_t)finder->calls->signatures.count : NO_FORMULA;
    finder->failed |= (is_known && !VECTOR_PUSH(&finder->calls->signatures, signature)) ||
                      !map_put(&finder->signatures, key, number);
    return finder->failed ? NO_FORMULA : number;
}

static struct owner as_owner(struct finder *finder, const struct span *span)
{
    uint32_t position = span_position(finder->trace, span);
    return (struct owner){signature_of(finder, span_name(finder->trace, span),
                                       argument_set_of(&finder->trace->arguments, position)),
                          position};
}

/* A wrapper's shapes can lack an input, which the operator of the same name inside it has. */
static bool knows_more(const struct finder *finder, struct owner inner, struct owner outer)
{
    if (inner.signature == NO_FORMULA)
        return false;
    const struct signature *a = VECTOR_AT(&finder->calls->signatures, inner.signature);
    const struct signature *b = VECTOR_AT(&finder->calls->signatures, outer.signature);
    return a->name == b->name && a->work.bytes > b->work.bytes;
}

/* Among an operator, which may be NULL, and those around it. */
static struct owner owner_around(struct finder *finder, const struct span *span)
{
    struct owner owner = NO_OWNER;
    for (int level = 0; span && level < LEVELS_SEARCHED; level++) {
        struct owner outer = is_operator(finder->trace, span) ? as_owner(finder, span) : NO_OWNER;
        owner = outer.signature == NO_FORMULA || knows_more(finder, owner, outer) ? owner : outer;
        span = parent_of(finder->measurement->structure, span);
    }
    return owner;
}

/* Each replay of a graph makes the recorded call once more. */
static struct owner owner_in_graph(struct finder *finder, const struct span *launch,
                                   uint32_t recorded)
{
    const struct recorded_work *work = &finder->measurement->structure->recorded;
    struct owner owner = NO_OWNER;
    for (int level = 0; recorded != NONE && level < LEVELS_SEARCHED; level++) {
        const struct recorded_span *span = &work->spans.items[recorded];
        uint32_t signature = signature_of(finder, span->name, span->argument_set);
        if (signature != NO_FORMULA)
            owner = (struct owner){signature, (uint64_t)(launch->call + 1) << 32 | recorded};
        recorded = span->parent;
    }
    return owner;
}

static struct owner owner_of_work(struct finder *finder, const struct span *work)
{
    const struct structure *structure = finder->measurement->structure;
    if (work_describes_itself(finder->trace))
        return as_owner(finder, work);
    const struct graph_match *match = graph_match_of(structure, work);
    if (match)
        return owner_in_graph(finder, launch_of(finder->trace, work), match->sized_span);
    return owner_around(finder, operator_of(structure, work));
}

static uint32_t add_time(struct finder *finder, struct owner owner, const struct span *span,
                         double time_in_window)
{
    struct operator_call *call = FIND_OR_ADD(&finder->calls->all, &finder->positions, owner.key,
                                             (struct operator_call){owner.signature, span});
    finder->failed |= !call;
    if (!call)
        return NONE;
    if (range_length(span_time(span)) > range_length(span_time(call->longest)))
        call->longest = span;
    call->time += (double)range_length(span_time(span));
    call->time_in_window += time_in_window;
    return (uint32_t)(call - finder->calls->all.items);
}

static void find_on_devices(struct finder *finder)
{
    const struct trace *trace = finder->trace;
    for (size_t i = 0; i < trace->device_ops.count; i++) {
        const struct span *span = work_span(trace, &trace->device_ops.items[i]);
        struct owner owner = span->flags & SPAN_VOID ? NO_OWNER : owner_of_work(finder, span);
        double time;
        runs_in_window(finder->measurement, span, &time);
        finder->calls->of_work[i] =
            owner.signature == NO_FORMULA ? NONE : add_time(finder, owner, span, time);
    }
    /* All of a call's FLOPs over part of its time would be a rate that nothing reached. */
    VECTOR_EACH (const struct runtime_call, launch, &trace->calls) {
        const struct span *span = call_span(trace, launch);
        if (span->kind != KIND_LAUNCH || launch->has_work || (span->flags & SPAN_VOID))
            continue;
        struct owner owner =
            owner_around(finder, operator_of(finder->measurement->structure, span));
        uint32_t call =
            owner.signature == NO_FORMULA ? NONE : map_get(&finder->positions, owner.key);
        if (call != NONE)
            finder->calls->all.items[call].is_incomplete = true;
    }
}

static void find_on_host(struct finder *finder)
{
    const struct structure *structure = finder->measurement->structure;
    VECTOR_EACH (const struct span, span, &finder->trace->spans) {
        if (!is_operator(finder->trace, span) || !has_own_node(structure, span) ||
            !is_selected(structure, span))
            continue;
        struct owner owner = as_owner(finder, span);
        if (owner.signature != NO_FORMULA && owner_around(finder, span).key == owner.key)
            add_time(finder, owner, span, time_on_host(structure, span));
    }
}

bool operator_calls_find(const struct measurement *measurement, struct operator_calls *calls)
{
    const struct trace *trace = measurement->trace;
    struct finder finder = {measurement, trace, calls};
    calls->of_work = malloc((trace->device_ops.count + 1) * sizeof *calls->of_work);
    if (!calls->of_work)
        return false;
    /* With launches but no kernels, an operator's time is only that of asking for its work. */
    calls->are_on_host =
        !(measurement->structure->kinds & (DEVICE_KINDS | LAUNCH_KINDS)) && trace_is_pytorch(trace);
    find_on_devices(&finder);
    if (calls->are_on_host)
        find_on_host(&finder);
    map_free(&finder.signatures);
    map_free(&finder.positions);
    return !finder.failed;
}

void operator_calls_free(struct operator_calls *calls)
{
    free(calls->signatures.items);
    free(calls->all.items);
    free(calls->of_work);
}
