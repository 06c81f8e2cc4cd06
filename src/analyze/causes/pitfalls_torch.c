/* PyTorch's pitfalls, each known by the calls that its source makes. */
#include "analyze/causes/pitfalls.h"
#include "derive/stages.h"

#define CONVOLUTIONS "aten::*convolution*"

/* Starting one process takes longer than this, and nothing else between the same operators does. */
#define SHORTEST_FORK (2 * MILLISECOND)
/* A sampler runs no more operators than this to shuffle. */
#define MOST_SAMPLER_OPERATORS 12

/* These compute nothing, and take a few microseconds unless they save a traceback. */
#define VIEWS "aten::t|aten::view|aten::transpose|aten::permute|aten::unsqueeze|aten::squeeze"
#define SHORTEST_TRACEBACK (30 * MICROSECOND)

/* The time of an operator of the forward pass before any other inside it; empty for other spans. */
static struct range opening_of(const struct structure *structure, size_t position)
{
    const struct thread *loop = structure->threads.loop;
    const struct span *span = thread_span(structure->trace, loop, position);
    const struct tree_node *node = node_of(structure, span);
    struct range time = span_time(span);
    if (!node || node->phase != PHASE_FORWARD || !span_has_trait(structure, span, TRAIT_COMPUTES))
        time.end = time.start;
    else if (position + 1 < loop->count)
        time.end = MIN(time.end, thread_span(structure->trace, loop, position + 1)->start);
    return time;
}

/*
 * Estimates the time in which anomaly detection saves tracebacks, in a trace without stacks. An
 * operator saves one before it does anything else, so that looks like the operator's own time.
 * Views such as aten::t compute nothing, so the median of their slow calls is the cost of one
 * traceback, which is then taken from the start of each operator. An operator with weights saves
 * one for each of those too, so up to three are taken if they fit before its first inner operator.
 */
static bool add_unseen_tracebacks(const struct measurement *measurement, range_list *time)
{
    const struct structure *structure = measurement->structure;
    const struct thread *loop = structure->threads.loop;
    ranking views = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < loop->count; i++) {
        int64_t length = range_length(opening_of(structure, i));
        if (length >= SHORTEST_TRACEBACK &&
            span_is_called(structure->trace, thread_span(structure->trace, loop, i), VIEWS))
            ok = VECTOR_PUSH(&views, (struct ranked){(double)length, 0});
    }
    ranking_keep_top(&views, SIZE_MAX);
    int64_t usual = views.count < MAX(measurement->steps.count, 1)
                        ? 0
                        : (int64_t)views.items[views.count / 2].weight;
    free(views.items);
    for (size_t i = 0; ok && usual > 0 && i < loop->count; i++) {
        struct range opening = opening_of(structure, i);
        bool has_inner = opening.end < thread_span(structure->trace, loop, i)->end;
        opening.end = opening.start + MIN(range_length(opening), has_inner ? 3 * usual : usual);
        ok = range_length(opening) <= usual / 2 || ranges_add(time, opening);
    }
    return ok;
}

/*
 * Finds the cost of autograd's anomaly detection. After each node of the backward pass, the engine
 * itself runs isnan(), _is_any_true() and item() on every gradient. In the forward pass it saves a
 * traceback for each operator.
 */
bool find_anomaly_checks(const struct measurement *measurement, struct occurrences *found)
{
    const struct structure *structure = measurement->structure;
    const struct trace *trace = measurement->trace;
    VECTOR_EACH (const struct span, span, &trace->spans) {
        if ((span->flags & SPAN_VOID) || !span_is(span, OPERATOR_KINDS | PYTHON_KINDS))
            continue;
        bool is_check = span_is_called(trace, span, "aten::isnan|aten::_is_any_true|aten::item") &&
                        span_is_called(trace, parent_of(structure, span), "autograd::engine::*");
        found->count += is_check && span_is_called(trace, span, "aten::_is_any_true");
        if ((is_check || span_is_called(trace, span, "torch/fx/traceback.py(*): format_stack")) &&
            !ranges_add(&found->time, span_time(span)))
            return false;
    }
    if (found->count == 0)
        found->time.count = 0;
    return found->count == 0 || (structure->kinds & KIND_BIT(KIND_PYTHON)) ||
           add_unseen_tracebacks(measurement, &found->time);
}

/*
 * The fallback of scaled_dot_product_attention also scales, masks and drops out, each in an
 * operator of its own. The fused form replaces all of those, and their nodes in the backward pass.
 */
bool find_unfused_attention(const struct measurement *measurement, struct occurrences *found)
{
    const char *const fallback = "aten::*attention_math";
    const struct structure *structure = measurement->structure;
    const struct trace *trace = measurement->trace;
    VECTOR_EACH (const struct span, span, &trace->spans) {
        if ((span->flags & SPAN_VOID) || !span_is(span, OPERATOR_KINDS))
            continue;
        const struct span *forward = forward_of(structure, span);
        while (forward && !span_is_called(trace, forward, fallback))
            forward = parent_of(structure, forward);
        if ((forward || span_is_called(trace, span, fallback)) &&
            !ranges_add(&found->time, span_time(span)))
            return false;
    }
    return true;
}

/* Whether any operator may make a call of some sort. The tree says so, without a look at a span. */
static bool some_operator_calls(const struct structure *structure, enum trait trait)
{
    VECTOR_EACH (const struct tree_node, node, &structure->nodes)
        if (node->location.operation != NONE && has_trait(structure, node->name, trait))
            return true;
    return structure->is_cut;
}

/* The calls of one operator, which follow each other on its thread. */
struct calls {
    const struct span *operation; /* or NULL */
    size_t begin, end;            /* places in the thread, between which other spans may lie too */
};

/* Moves on to the next operator that makes calls. Start with zeroes. False at the end. */
static bool next_calls(const struct structure *structure, const struct thread *thread,
                       struct calls *calls)
{
    *calls = (struct calls){.end = calls->end};
    for (; (thread->kinds & CALL_KINDS) && calls->end < thread->count; calls->end++) {
        const struct span *span = thread_span(structure->trace, thread, calls->end);
        if (calls->operation && span->start >= calls->operation->end)
            break;
        if (!calls->operation && span_is(span, CALL_KINDS)) {
            const struct span *operation = operator_of(structure, span);
            /* One that only holds others, as a compiled region does, makes no calls of its own. */
            bool is_aten = operation && span_has_trait(structure, operation, TRAIT_COMPUTES);
            calls->operation = is_aten ? operation : NULL;
            calls->begin = calls->end;
        }
    }
    return calls->operation;
}

/*
 * The time in which a convolution searches for its fastest algorithm (cudnn.benchmark), or an empty
 * range. cuDNN times each candidate between two events, and PyTorch then frees its cache, so the
 * search lasts to the last sync. What follows is the convolution itself.
 */
static struct range time_of_search(const struct structure *structure, const struct thread *thread,
                                   const struct calls *calls)
{
    struct range time = {calls->operation->start, calls->operation->start};
    size_t timings = 0;
    for (size_t i = calls->begin; i < calls->end; i++) {
        const struct span *call = thread_span(structure->trace, thread, i);
        timings += span_has_trait(structure, call, TRAIT_WAITS_FOR_EVENT);
        if (timings > 1 && span_has_trait(structure, call, TRAIT_SYNCHRONIZES))
            time.end = call->end;
    }
    return timings > 1 && span_is_called(structure->trace, calls->operation, CONVOLUTIONS)
               ? time
               : NO_RANGE;
}

bool find_algorithm_searches(const struct measurement *measurement, struct occurrences *found)
{
    const struct structure *structure = measurement->structure;
    if (!some_operator_calls(structure, TRAIT_WAITS_FOR_EVENT))
        return true;
    bool recurs = false;
    VECTOR_EACH (const struct thread, thread, &structure->threads.all) {
        for (struct calls calls = {0}; next_calls(structure, thread, &calls);) {
            struct range time = time_of_search(structure, thread, &calls);
            if (time.start >= time.end || !is_after_start_up(measurement, calls.operation))
                continue;
            if (!ranges_add(&found->time, time))
                return false;
            found->count++;
            recurs |= step_of(structure, calls.operation) != measurement->steps.items[0].step;
        }
    }
    /* Every job that benchmarks does so in its first step. */
    if (!recurs)
        found->time.count = 0;
    return true;
}

/*
 * The time in which the allocator, out of memory, frees its cache and tries again; or an empty
 * range. The sign is a free and then an allocation inside one operator, before any launch. Other
 * frees differ: empty_cache() runs outside any operator, and a library frees its scratch memory
 * after its kernels.
 */
static struct range time_of_retry(const struct structure *structure, const struct thread *thread,
                                  const struct calls *calls)
{
    const struct trace *trace = structure->trace;
    bool only_allocates = span_has_trait(structure, calls->operation, TRAIT_ALLOCATOR);
    struct range time = {thread_span(trace, thread, calls->begin)->start, INT64_MIN};
    bool has_freed = false;
    for (size_t i = calls->begin; i < calls->end; i++) {
        const struct span *call = thread_span(trace, thread, i);
        if (span_is(call, LAUNCH_KINDS))
            break;
        bool frees = span_has_trait(structure, call, TRAIT_FREES_MEMORY);
        has_freed |= frees;
        if (has_freed &&
            (frees ? only_allocates : span_is_called(trace, call, ALLOCATES_DEVICE_MEMORY)))
            time.end = call->end;
    }
    return time;
}

bool find_allocator_retries(const struct measurement *measurement, struct occurrences *found)
{
    const struct structure *structure = measurement->structure;
    const struct trace *trace = measurement->trace;
    if (!some_operator_calls(structure, TRAIT_FREES_MEMORY))
        return true;
    int64_t first = INT64_MAX;
    VECTOR_EACH (const struct thread, thread, &structure->threads.all) {
        for (struct calls calls = {0}; next_calls(structure, thread, &calls);) {
            struct range time = time_of_retry(structure, thread, &calls);
            struct range search = time_of_search(structure, thread, &calls);
            if (time.start >= time.end || search.start < search.end ||
                !is_after_start_up(measurement, calls.operation))
                continue;
            if (!ranges_add(&found->time, time))
                return false;
            found->count++;
            first = MIN(first, time.start);
        }
    }
    /* From then on, the allocator has to fill its cache again. */
    for (size_t i = 0; found->count > 0 && i < trace->calls.count; i++) {
        const struct span *call = call_span(trace, &trace->calls.items[i]);
        if (call->start > first && span_is_called(trace, call, ALLOCATES_DEVICE_MEMORY) &&
            !ranges_add(&found->time, span_time(call)))
            return false;
    }
    return true;
}

/* What the loop has done since its last fetch from workers. */
struct since_fetch {
    const struct span *fetch; /* NULL before the first */
    size_t operators;
    int64_t seeded; /* when the last operator ended, if it drew a seed; else INT64_MAX */
    int64_t start;  /* of a new iterator, if it has made one; else INT64_MAX */
};

/*
 * Detects that the loop makes a new DataLoader iterator. That draws a seed with random_() and
 * item(), and then starts its workers, which shows as a pause before the next operator. A sampler
 * draws a seed too, but shuffles without a pause. Persistent workers need no seed.
 */
static void note_next_span(const struct trace *trace, const struct span *span,
                           struct since_fetch *since)
{
    if (span_is_called(trace, span, "aten::item|aten::_local_scalar_dense"))
        return;
    if (span->start - SHORTEST_FORK >= since->seeded) {
        /* A fetch just before found the epoch at its end, and stopped the old workers. */
        bool follows_fetch = since->fetch && since->operators <= MOST_SAMPLER_OPERATORS;
        since->start = follows_fetch ? since->fetch->start : since->seeded;
        since->operators = 0;
    }
    since->seeded = span_is_called(trace, span, "aten::random_") ? span->end : INT64_MAX;
    since->operators++;
}

/* Takes one ordinary fetch off each start of workers, since the first batch is needed anyway. */
static void leave_usual_fetch(struct occurrences *found, int64_t usual)
{
    VECTOR_EACH (struct range, time, &found->time)
        time->end = MAX(time->start, time->end - usual);
}

/* Finds the time that a DataLoader loses by starting its workers again in each epoch. */
bool find_worker_starts(const struct measurement *measurement, struct occurrences *found)
{
    const struct structure *structure = measurement->structure;
    const struct thread *loop = structure->threads.loop;
    struct since_fetch since = {.seeded = INT64_MAX, .start = INT64_MAX};
    int64_t shortest_fetch = INT64_MAX;
    for (size_t i = 0; (loop->kinds & KIND_BIT(KIND_DATALOADER)) && i < loop->count; i++) {
        const struct span *span = thread_span(structure->trace, loop, i);
        bool is_fetch = span_has_trait(structure, span, TRAIT_HAS_WORKERS);
        if (!is_fetch && (!span_has_trait(structure, span, TRAIT_COMPUTES) ||
                          (since.fetch && span->start < since.fetch->end)))
            continue;
        note_next_span(structure->trace, span, &since);
        if (!is_fetch)
            continue;
        struct range time = {since.start, span->end};
        if (since.start == INT64_MAX || since.operators > MOST_SAMPLER_OPERATORS) {
            shortest_fetch = MIN(shortest_fetch, span->end - span->start);
        } else if (since.fetch && is_after_start_up(measurement, span) &&
                   ranges_cover(&measurement->occasional, time) == 0) {
            found->count++;
            if (!ranges_add(&found->time, time))
                return false;
        }
        since = (struct since_fetch){.fetch = span, .seeded = INT64_MAX, .start = INT64_MAX};
    }
    leave_usual_fetch(found, shortest_fetch == INT64_MAX ? 0 : shortest_fetch);
    return true;
}
