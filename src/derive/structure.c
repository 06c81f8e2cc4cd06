#include "derive/structure.h"

#include "derive/stages.h"

const char *const node_kind_names[] = {"region", "function", "module", "operator",
                                       "call",   "threads",  NULL};
const char *const phase_names[] = {"input", "forward", "backward", "optimizer", "other", NULL};

bool structure_derive(const struct trace *trace, struct steps *steps, bool by_shapes,
                      struct structure *structure)
{
    assert(trace->has_names);
    structure->trace = trace;
    structure->steps = steps;
    structure->by_shapes = by_shapes;
    structure->traits = calloc(trace->names.ends.count, sizeof *structure->traits);
    structure->parents = positions_new(trace->spans.count);
    structure->node_of_span = positions_new(trace->spans.count);
    structure->marks = calloc(trace->spans.count + 1, sizeof *structure->marks);
    structure->owners = calloc(trace->calls.count + 1, sizeof *structure->owners);
    if (!structure->traits || !structure->parents || !structure->node_of_span ||
        !structure->marks || !structure->owners)
        return false;
    for (size_t call = 0; call < trace->calls.count; call++)
        structure->owners[call] = (struct call_owners){NONE, NONE};
    for (uint32_t name = 0; name < trace->names.ends.count; name++)
        structure->traits[name] = traits_of_name(names_get(&trace->names, name));
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        structure->kinds |= track->kinds;
    return threads_list(trace, steps, &structure->threads) && nest_spans(structure) &&
           join_backward_to_forward(structure) && name_graph_kernels(structure);
}

void structure_free(struct structure *structure)
{
    threads_free(&structure->threads);
    free(structure->traits);
    free(structure->parents);
    free(structure->node_of_span);
    free(structure->marks);
    free(structure->owners);
    free(structure->nodes.items);
    map_free(&structure->forward_spans);
    map_free(&structure->cut_positions);
    free(structure->cut_ends.items);
    recorded_work_free(&structure->recorded);
    free(structure->graph_matches);
    free(structure->selected);
    *structure = (struct structure){0};
}

const struct span *operator_of(const struct structure *structure, const struct span *span)
{
    if (span_is(span, DEVICE_KINDS))
        span = parent_of(structure, span);
    if (!span || !span_is(span, CALL_KINDS))
        return span;
    uint32_t operation = structure->owners[span->call].operation;
    return operation == NONE ? NULL : &structure->trace->spans.items[operation];
}

const struct step *step_of(const struct structure *structure, const struct span *span)
{
    const struct trace *trace = structure->trace;
    const struct steps *steps = structure->steps;
    uint32_t device = trace_track(trace, span->track)->device;
    const struct scope *scope =
        device != NONE ? scope_of_device(steps, device) : steps->scopes.items;
    if (!scope || steps->scopes.count == 0 || (span->flags & SPAN_VOID))
        return NULL;
    /* Where devices mark their own steps, the host's clock does not say which one work is of. */
    if (device != NONE && trace->device_steps.count == 0 && parent_of(structure, span)) {
        span = parent_of(structure, span);
        device = NONE;
    }
    int64_t time = host_time(trace, span).start;
    if (device == NONE)
        return step_on_host(steps, time);
    size_t position = step_ending_after(scope, time);
    bool is_inside = position < scope->steps.count && scope->steps.items[position].since <= time;
    return is_inside ? &scope->steps.items[position] : NULL;
}

const struct span *span_at(const struct structure *structure, struct thread_cursor *cursor,
                           int64_t time)
{
    for (; cursor->next < cursor->thread->count; cursor->next++) {
        const struct span *span = thread_span(structure->trace, cursor->thread, cursor->next);
        if (span->start > time)
            break;
        if (has_own_node(structure, span))
            cursor->innermost = span;
    }
    while (cursor->innermost && nested_time(structure, cursor->innermost).end < time)
        cursor->innermost = parent_of(structure, cursor->innermost);
    return cursor->innermost;
}
