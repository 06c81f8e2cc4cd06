/*
 * Which span lies inside which, and what call tree do they make?
 *
 * Each thread's spans are taken in order of start, with a stack of those that are open. A new span
 * pops all that do not contain it, and becomes a child of the top. Its node is looked up by the
 * parent's node and its name, as in a trie, so a thousand calls of forward > aten::mm are one node.
 * The loop's thread goes first, so that the others can be hung under it.
 *
 * Real spans cross. A region starts inside the frame of __enter__ and ends inside that of __exit__,
 * times in whole microseconds let neighbours overlap, and a frame that the profiler never closed
 * lasts until the recording ends. Of two spans that cross, one is cut short. After a span from 0 to
 * 10, one from 2 to 11 lies mostly inside, and becomes a child that ends at 10. One from 9 to 20
 * becomes a sibling, and the first then ends at 9.
 */
#include "derive/stages.h"

#define NO_OWNERS ((struct call_owners){NONE, NONE})
#define OUTSIDE_OPTIMIZER INT64_MAX

struct open_span {
    uint32_t span, node;
    int64_t end;
    struct call_owners owners;
    int64_t update_start; /* from when what starts inside it is the optimizer's own work */
};

struct nesting {
    struct structure *structure;
    const struct trace *trace;
    VECTOR(struct open_span) stack;
    struct map nodes_by_path;
    range_list backward;          /* when any thread runs the backward pass */
    VECTOR(uint32_t) loose_spans; /* calls and device work that only an id ties to an operator */
    bool has_closures;            /* some optimizer's step holds a backward pass */
    struct range recorder_work;   /* the latest on this thread; see is_of_recorder() */
    uint32_t beside_loop;         /* the node of NODE_THREADS, or NONE */
};

/* NODE_KIND_COUNT for a span that is no part of the program, such as a step's marker. */
static enum node_kind node_kind_of(const struct trace *trace, const struct span *span)
{
    if (is_operator(trace, span))
        return NODE_OPERATOR;
    if (is_region(trace, span))
        return NODE_REGION;
    if (span_is(span, CALL_KINDS))
        return NODE_CALL;
    if (span_is(span, PYTHON_KINDS))
        return span->kind == KIND_MODULE ? NODE_MODULE : NODE_FUNCTION;
    return NODE_KIND_COUNT;
}

/* The innermost span that says which phase it is decides for all inside it. */
static enum phase phase_within(const struct nesting *nesting, const struct open_span *outer,
                               const struct span *span, enum node_kind kind, int64_t update_start)
{
    const struct tree_node *parent =
        outer->node == NONE ? NULL : &nesting->structure->nodes.items[outer->node];
    enum phase inherited = parent ? parent->phase : PHASE_OTHER;
    if (span_is(span, KIND_BIT(KIND_DATALOADER) | DATASET_KINDS) || inherited == PHASE_INPUT)
        return PHASE_INPUT;
    if (span_has_trait(nesting->structure, span, TRAIT_BACKWARD))
        return PHASE_BACKWARD;
    if (span->start >= update_start)
        return PHASE_OPTIMIZER;
    /* A module may launch a kernel of its own, with no operator around it. */
    bool computes = kind == NODE_OPERATOR ||
                    (span_is(span, LAUNCH_KINDS) && parent && parent->location.module != NONE);
    return inherited == PHASE_OTHER && computes ? PHASE_FORWARD : inherited;
}

/* The backward pass that an optimizer's step holds, or an empty range. */
static struct range closure_of(const struct nesting *nesting, const struct span *optimizer)
{
    struct range last = ranges_last_before(&nesting->backward, optimizer->end);
    return last.start > optimizer->start && last.end <= optimizer->end ? last : (struct range){0};
}

/*
 * When an optimizer's step begins to update the parameters. Lightning and L-BFGS run forward and
 * backward as a closure inside that step, so the update starts after the closure. Lightning's
 * profiler also stops in there, so its last step ends before any backward pass, and has no update.
 */
static int64_t start_of_update(const struct nesting *nesting, const struct span *optimizer)
{
    struct range closure = closure_of(nesting, optimizer);
    if (range_length(closure) > 0)
        return closure.end;
    bool is_cut = nesting->has_closures && optimizer->kind == KIND_OPTIMIZER_STEP &&
                  optimizer->start >= VECTOR_LAST(&nesting->backward).end;
    return is_cut ? optimizer->end : optimizer->start;
}

static struct location location_within(const struct structure *structure, struct location location,
                                       const struct tree_node *node)
{
    if (node->kind == NODE_OPERATOR)
        location.operation = node->name;
    else if (node->kind == NODE_REGION)
        location.region = node->name;
    else if (node->kind == NODE_FUNCTION && has_trait(structure, node->name, TRAIT_SOURCE_LINE) &&
             !has_trait(structure, node->name, TRAIT_LIBRARY))
        location.source = node->name;
    /* Where Lightning names the modules too, the frames stand for them. */
    if (node->span_kind ==
        (structure->kinds & KIND_BIT(KIND_MODULE) ? KIND_MODULE : KIND_LIGHTNING_MODULE))
        location.module = node->name;
    return location;
}

static bool add_node(struct nesting *nesting, struct tree_node node, uint64_t key, uint32_t *number)
{
    struct structure *structure = nesting->structure;
    if (structure->nodes.count == MAX_TREE_NODES) {
        structure->is_cut = true;
        return true;
    }
    const struct tree_node *parent =
        node.parent == NONE ? NULL : VECTOR_AT(&structure->nodes, node.parent);
    node.location = location_within(structure, parent ? parent->location : NO_LOCATION, &node);
    node.is_beside_loop = parent ? parent->is_beside_loop : node.kind == NODE_THREADS;
    node.is_in_collective = kind_in(node.span_kind, COLLECTIVE_KINDS) ||
                            (parent && parent->is_in_collective && node.kind != NODE_OPERATOR);
    *number = (uint32_t)structure->nodes.count;
    return VECTOR_PUSH(&structure->nodes, node) && map_put(&nesting->nodes_by_path, key, *number);
}

/* Sets `*number` to the node with this parent and name, or to NONE if the tree is full. */
static ALWAYS_INLINE bool find_node(struct nesting *nesting, struct tree_node wanted,
                                    uint32_t *number)
{
    const struct structure *structure = nesting->structure;
    _Static_assert(MAX_NAMES <= 1U << 20, "a name takes 20 bits of a path's key");
    uint64_t key = (uint64_t)wanted.parent << 32 | (wanted.name & 0xfffff) << 12 |
                   (unsigned)wanted.span_kind << 6 | (unsigned)wanted.phase << 3 | wanted.kind;
    if (structure->by_shapes && wanted.kind == NODE_OPERATOR)
        key = hash_pair(key, hash_bytes(shapes_in(
                                 names_get(&nesting->trace->arguments.sets, wanted.argument_set))));
    *number = map_get(&nesting->nodes_by_path, key);
    return *number != NONE || add_node(nesting, wanted, key, number);
}

/* Makes a span the child of `outer`, and says in `*open` what its own children inherit. */
static ALWAYS_INLINE bool attach(struct nesting *nesting, const struct open_span *outer,
                                 const struct span *span, enum node_kind kind,
                                 struct open_span *open)
{
    struct structure *structure = nesting->structure;
    uint32_t position = span_position(nesting->trace, span);
    *open = (struct open_span){.span = position,
                               .end = MIN(span->end, outer->end),
                               .owners = outer->owners,
                               .update_start = outer->update_start};
    if (span_has_trait(nesting->structure, span, TRAIT_OPTIMIZER))
        open->update_start = start_of_update(nesting, span);
    if (kind == NODE_OPERATOR && span_has_trait(nesting->structure, span, TRAIT_BACKWARD) &&
        open->owners.backward == NONE)
        open->owners.backward = position;
    if (kind == NODE_OPERATOR)
        open->owners.operation = position;
    if (span_is(span, CALL_KINDS))
        structure->owners[span->call] = open->owners;

    struct tree_node node = {.parent = outer->node,
                             .name = span_name(nesting->trace, span),
                             .argument_set = argument_set_of(&nesting->trace->arguments, position),
                             .kind = kind,
                             .phase = phase_within(nesting, outer, span, kind, open->update_start),
                             .span_kind = span->kind};
    if (!find_node(nesting, node, &open->node))
        return false;
    if (open->node == NONE)
        open->node = outer->node;
    else
        structure->marks[position] |= MARK_HAS_NODE;
    if (outer->span != NONE)
        structure->marks[outer->span] |=
            structure->marks[outer->span] & MARK_HAS_CHILD ? MARK_HAS_CHILDREN : MARK_HAS_CHILD;
    structure->parents[position] = outer->span;
    structure->node_of_span[position] = open->node;
    return true;
}

/* Closes the innermost open span, at `time` if it has not ended by then. */
static bool close_span(struct nesting *nesting, int64_t time)
{
    struct structure *structure = nesting->structure;
    struct open_span open = nesting->stack.items[--nesting->stack.count];
    const struct span *span = &nesting->trace->spans.items[open.span];
    int64_t end = MAX(MIN(open.end, time), span->start);
    if (end >= span->end)
        return true;
    structure->marks[open.span] |= MARK_CUT_SHORT;
    return map_put(&structure->cut_positions, open.span, (uint32_t)structure->cut_ends.count) &&
           VECTOR_PUSH(&structure->cut_ends, end);
}

static bool lies_inside(const struct nesting *nesting, const struct open_span *open,
                        const struct span *span)
{
    const struct span *outer = &nesting->trace->spans.items[open->span];
    /* Times in whole microseconds can put a short call at the very end of its operator. */
    if (span->start >= open->end)
        return span->end == open->end && span_is(span, CALL_KINDS);
    if (span->end <= open->end)
        return true;
    /* A frame that outlasts its caller or its region was never closed, or is that of __exit__. */
    if (span_is(span, PYTHON_KINDS) && !is_operator(nesting->trace, outer))
        return true;
    return open->end - span->start >= span->end - open->end;
}

/* What a span of another thread inherits from the one that adopts it. */
static struct open_span adoptive_parent(const struct nesting *nesting, const struct span *span)
{
    uint32_t position = span_position(nesting->trace, span);
    return (struct open_span){.span = position,
                              .node = nesting->structure->node_of_span[position],
                              .end = INT64_MAX,
                              .owners = NO_OWNERS,
                              .update_start = OUTSIDE_OPTIMIZER};
}

/*
 * Whether a span of another thread is work that the loop waits for, as autograd's is. Its name may
 * say so. An outside profiler records no operators, so there a thread of the loop's process that
 * launches kernels counts too, unless the program gave it ranges of its own. Even then it counts if
 * it is named as autograd's, or if the loop is in a range that is named for the backward pass.
 */
static bool works_for_loop(const struct nesting *nesting, const struct thread *thread,
                           const struct span *span, struct thread_cursor *loop)
{
    const struct trace *trace = nesting->trace;
    if (span_has_trait(nesting->structure, span, TRAIT_AUTOGRAD))
        return true;
    if (!trace->profiler || !(thread->kinds & LAUNCH_KINDS) ||
        thread->track->key.pid != loop->thread->track->key.pid)
        return false;
    if (!(thread->kinds & OPERATOR_KINDS) || is_autograd_thread(trace, thread->track))
        return true;
    const struct span *waiting = span_at(nesting->structure, loop, span->start);
    return waiting && name_matches(names_get(&trace->names, span_name(trace, waiting)),
                                   "*ackward*|*BACKWARD*|*bwd*");
}

/* Finds what stands above a span that has nothing around it on its own thread. */
static bool find_root(struct nesting *nesting, const struct thread *thread, const struct span *span,
                      struct thread_cursor *loop, struct open_span *root)
{
    const struct structure *structure = nesting->structure;
    *root = (struct open_span){NONE, NONE, INT64_MAX, NO_OWNERS, OUTSIDE_OPTIMIZER};
    if (thread == structure->threads.loop)
        return true;
    if (loop && works_for_loop(nesting, thread, span, loop)) {
        /* If the loop is at work, it does not wait: another thread has called backward(). */
        const struct span *waiting = span_at(structure, loop, span->start);
        if (!waiting)
            return true;
        if (!is_operator(nesting->trace, waiting) && !span_is(waiting, CALL_KINDS)) {
            *root = adoptive_parent(nesting, waiting);
            return true;
        }
    }
    if (nesting->beside_loop == NONE &&
        !find_node(nesting,
                   (struct tree_node){NONE, NONE, NONE, .kind = NODE_THREADS, .phase = PHASE_OTHER},
                   &nesting->beside_loop))
        return false;
    root->node = nesting->beside_loop;
    return true;
}

/* The External id that may name a span's operator, or 0. */
static uint32_t operator_id_of(const struct trace *trace, const struct span *span)
{
    bool is_call = span_is(span, CALL_KINDS);
    uint32_t id = is_call ? trace->calls.items[span->call].external_id
                          : trace->device_ops.items[span->device_op].external_id;
    uint32_t correlation = is_call ? trace->calls.items[span->call].correlation
                                   : trace->device_ops.items[span->device_op].correlation;
    /* Until 2024 Kineto wrote the correlation id there, which names no operator. */
    return id == correlation ? 0 : id;
}

/* A span that is no part of the program gets a parent, and changes nothing for the others. */
static void place_bystander(struct nesting *nesting, const struct span *span)
{
    const struct open_span *open = nesting->stack.count > 0 ? &VECTOR_LAST(&nesting->stack) : NULL;
    if (!open || span->end > open->end || span_is(span, MARKER_KINDS))
        return;
    uint32_t position = span_position(nesting->trace, span);
    nesting->structure->parents[position] = open->span;
    nesting->structure->node_of_span[position] = open->node;
}

/*
 * The frames of `tracefix record` are no part of the program. Most only pass a call on to it, but
 * what those that notice a step call is the recorder's too, whichever library it belongs to.
 */
static bool is_of_recorder(struct nesting *nesting, const struct span *span)
{
    const struct trace *trace = nesting->trace;
    if (span->kind == KIND_PYTHON && span->start >= nesting->recorder_work.start &&
        span->start < nesting->recorder_work.end && span->end <= nesting->recorder_work.end)
        return true;
    if (!span_has_trait(nesting->structure, span, TRAIT_RECORDER))
        return false;
    if (name_matches(names_get(&trace->names, span_name(trace, span)), "*_tracefix_*.py* notice*"))
        nesting->recorder_work = span_time(span);
    return true;
}

static bool nest_span(struct nesting *nesting, const struct thread *thread, const struct span *span,
                      struct thread_cursor *loop)
{
    enum node_kind kind =
        is_of_recorder(nesting, span) ? NODE_KIND_COUNT : node_kind_of(nesting->trace, span);
    while (nesting->stack.count > 0) {
        const struct open_span *open = &VECTOR_LAST(&nesting->stack);
        if (kind == NODE_KIND_COUNT ? span->start <= open->end : lies_inside(nesting, open, span))
            break;
        if (!close_span(nesting, span->start))
            return false;
    }
    if (kind == NODE_KIND_COUNT) {
        place_bystander(nesting, span);
        return true;
    }
    struct open_span outer;
    struct open_span open;
    if (nesting->stack.count > 0)
        outer = VECTOR_LAST(&nesting->stack);
    else if (kind == NODE_CALL && operator_id_of(nesting->trace, span) != 0)
        return VECTOR_PUSH(&nesting->loose_spans, span_position(nesting->trace, span));
    else if (!find_root(nesting, thread, span, loop, &outer))
        return false;
    return attach(nesting, &outer, span, kind, &open) && VECTOR_PUSH(&nesting->stack, open);
}

static bool nest_thread(struct nesting *nesting, const struct thread *thread)
{
    struct thread_cursor loop = {nesting->structure->threads.loop};
    nesting->recorder_work = (struct range){0};
    for (size_t i = 0; i < thread->count; i++)
        if (!nest_span(nesting, thread, thread_span(nesting->trace, thread, i), &loop))
            return false;
    while (nesting->stack.count > 0)
        if (!close_span(nesting, INT64_MAX))
            return false;
    return true;
}

static bool list_backward_passes(struct nesting *nesting)
{
    if (!(nesting->structure->kinds & KIND_BIT(KIND_OPTIMIZER_STEP)))
        return true;
    VECTOR(const struct span *) optimizers = {0};
    bool ok = true;
    VECTOR_EACH (const struct span, span, &nesting->trace->spans) {
        if (!ok || (span->flags & SPAN_VOID))
            continue;
        if (span->kind == KIND_OPTIMIZER_STEP)
            ok = VECTOR_PUSH(&optimizers, span);
        else if (span_has_trait(nesting->structure, span, TRAIT_BACKWARD) &&
                 span->kind == KIND_OPERATOR)
            ok = ranges_add(&nesting->backward, span_time(span));
    }
    ok = ok && ranges_normalize(&nesting->backward);
    for (size_t i = 0; ok && i < optimizers.count; i++)
        nesting->has_closures |= range_length(closure_of(nesting, optimizers.items[i])) > 0;
    free((void *)optimizers.items);
    return ok;
}

static bool list_unlaunched_work(struct nesting *nesting)
{
    const struct trace *trace = nesting->trace;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops)
        if (work->launch == NONE && !(work_span(trace, work)->flags & SPAN_VOID) &&
            operator_id_of(trace, work_span(trace, work)) != 0 &&
            !VECTOR_PUSH(&nesting->loose_spans, work->span))
            return false;
    return true;
}

/* Finds the first operator with each id that a loose span has. Others get the number of spans. */
static bool find_operators_by_id(const struct nesting *nesting, struct map *operators)
{
    const struct trace *trace = nesting->trace;
    uint32_t unknown = (uint32_t)trace->spans.count;
    VECTOR_EACH (const uint32_t, loose, &nesting->loose_spans)
        if (!map_put(operators, operator_id_of(trace, &trace->spans.items[*loose]), unknown))
            return false;
    for (uint32_t i = 0; operators->count > 0 && i < trace->spans.count; i++) {
        const struct span *span = &trace->spans.items[i];
        if (is_operator(trace, span) && has_own_node(nesting->structure, span) &&
            map_get(operators, span->external_id) == unknown &&
            !map_put(operators, span->external_id, i))
            return false;
    }
    return true;
}

static bool adopt_loose_span(struct nesting *nesting, const struct span *span, uint32_t operation)
{
    struct structure *structure = nesting->structure;
    const struct trace *trace = nesting->trace;
    bool is_found = operation < trace->spans.count;
    if (span_is(span, DEVICE_KINDS)) {
        structure->parents[span_position(trace, span)] = is_found ? operation : NONE;
        return true;
    }
    struct open_span outer;
    struct open_span open;
    if (is_found) {
        outer = adoptive_parent(nesting, &trace->spans.items[operation]);
        outer.owners.operation = operation;
    } else if (!find_root(nesting, thread_of_track(&structure->threads, span->track), span, NULL,
                          &outer)) {
        return false;
    }
    return attach(nesting, &outer, span, NODE_CALL, &open);
}

static bool adopt_loose_spans(struct nesting *nesting)
{
    const struct trace *trace = nesting->trace;
    struct map operators = {0};
    bool ok = list_unlaunched_work(nesting) && find_operators_by_id(nesting, &operators);
    for (size_t i = 0; ok && i < nesting->loose_spans.count; i++) {
        const struct span *span = &trace->spans.items[nesting->loose_spans.items[i]];
        ok = adopt_loose_span(nesting, span, map_get(&operators, operator_id_of(trace, span)));
    }
    map_free(&operators);
    return ok;
}

static void place_device_work(struct structure *structure)
{
    VECTOR_EACH (const struct device_op, work, &structure->trace->device_ops) {
        uint32_t *parent = &structure->parents[work->span];
        if (work->launch != NONE)
            *parent = work->launch;
        if (*parent != NONE)
            structure->node_of_span[work->span] = structure->node_of_span[*parent];
    }
}

static bool nest_threads(struct nesting *nesting)
{
    const struct threads *threads = &nesting->structure->threads;
    if (threads->loop && !nest_thread(nesting, threads->loop))
        return false;
    VECTOR_EACH (const struct thread, thread, &threads->all)
        if (thread != threads->loop && !nest_thread(nesting, thread))
            return false;
    return true;
}

bool nest_spans(struct structure *structure)
{
    struct nesting nesting = {structure, structure->trace, .beside_loop = NONE};
    bool ok = list_backward_passes(&nesting) && nest_threads(&nesting);
    if (ok && is_understood(structure->trace)) {
        ok = adopt_loose_spans(&nesting);
        place_device_work(structure);
    }
    free(nesting.stack.items);
    map_free(&nesting.nodes_by_path);
    free(nesting.backward.items);
    free(nesting.loose_spans.items);
    return ok;
}
