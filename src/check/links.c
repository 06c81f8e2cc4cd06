/* Linking launches, and through them kernels, to the operators that they ran inside. */
#include "base/text.h"
#include "check/json_check.h"

/* How many enclosing operators to look through. Real stacks are a tenth as deep. */
#define MAX_ANCESTORS 256
#define LINKABLE_KINDS (BIT(KIND_STEP) | OPERATOR_KINDS | BIT(KIND_LIGHTNING_MODULE))

typedef VECTOR(const struct span *) span_list;

struct linker {
    struct json_check *check;
    struct map aside; /* operators that were moved off their thread, by id */
    uint32_t largest_id;
    span_list open;       /* outermost first */
    span_list just_ended; /* at the very start of the last operator */
    struct span_tally calls, collectives;
    uint64_t work;
};

static bool is_linkable(const struct span *span)
{
    return span_is(span, LINKABLE_KINDS) && span->ref != 0 &&
           !(span->flags & (SPAN_UNSEEN | SPAN_VOID));
}

static bool encloses(const struct span *outer, const struct span *inner)
{
    return outer->start <= inner->start && inner->end <= outer->end;
}

static bool open_operator(struct linker *linker, const struct span *span)
{
    if (linker->just_ended.count > 0 && linker->just_ended.items[0]->end < span->start)
        linker->just_ended.count = 0;
    while (linker->open.count > 0 && VECTOR_LAST(&linker->open)->end <= span->start) {
        const struct span *ended = linker->open.items[--linker->open.count];
        if (ended->end == span->start && !VECTOR_PUSH(&linker->just_ended, ended))
            return false;
    }
    return VECTOR_PUSH(&linker->open, span);
}

struct surroundings {
    const struct span *innermost, *collective;
    bool names_one; /* the call's id is already that of an operator around it */
};

static void look_through(const span_list *operators, const struct span *span,
                         const struct runtime_call *call, struct surroundings *found)
{
    for (size_t back = 1; back <= MIN(operators->count, MAX_ANCESTORS); back++) {
        const struct span *outer = operators->items[operators->count - back];
        /* Calls are timed by another clock, so one with an id of its own may stick out a little. */
        bool overlaps = call->id != call->correlation && span->start < outer->end;
        found->names_one |= outer->ref == call->id && (encloses(outer, span) || overlaps);
        if (encloses(outer, span) && !found->innermost)
            found->innermost = outer;
        if (encloses(outer, span) && !found->collective && outer->kind == KIND_COLLECTIVE)
            found->collective = outer;
    }
}

static bool names_operator_aside(const struct linker *linker, const struct span *span, uint32_t id)
{
    uint32_t position = map_get(&linker->aside, id);
    return position != NONE && encloses(&linker->check->trace.spans.items[position], span);
}

static void relink(struct span *span, struct runtime_call *call, uint32_t id,
                   struct span_tally *tally)
{
    call->id = id;
    span_set(span, SPAN_RELINKED, true);
    span_tally_add(tally, span);
}

static void link_call(struct linker *linker, struct span *span)
{
    struct json_check *check = linker->check;
    struct runtime_call *call = &check->trace.calls.items[span->ref];
    const struct span *last = linker->open.count > 0 ? VECTOR_LAST(&linker->open) : NULL;
    if (last && last->ref == call->id && encloses(last, span) && !(span->flags & SPAN_HAS_NCCL))
        return; /* as in nearly every case, in a trace of today */
    struct surroundings found = {0};
    look_through(&linker->open, span, call, &found);
    look_through(&linker->just_ended, span, call, &found);

    if ((span->flags & SPAN_HAS_NCCL) && found.collective &&
        wants(check, RULE_COLLECTIVE_UNLINKED)) {
        if (call->id != found.collective->ref)
            relink(span, call, found.collective->ref, &linker->collectives);
        return;
    }
    bool has_work = span->flags & SPAN_HAS_WORK;
    if (found.names_one || !wants(check, RULE_KERNELS_UNLINKED) || (call->id == 0 && !has_work) ||
        names_operator_aside(linker, span, call->id))
        return;
    if (found.innermost)
        relink(span, call, found.innermost->ref, &linker->calls);
    else if (has_work && call->id == call->correlation && call->id <= linker->largest_id)
        relink(span, call, 0, &linker->calls); /* or an unrelated operator would get its kernel */
}

static bool link_track(struct linker *linker, const struct track *track)
{
    linker->open.count = linker->just_ended.count = 0;
    for (size_t i = 0; i < track->count; i++) {
        struct span *span = track_span(&linker->check->trace, track, i);
        if (span_is(span, CALL_KINDS))
            link_call(linker, span);
        else if (is_linkable(span) && !(span->flags & SPAN_MOVED) && !open_operator(linker, span))
            return false;
    }
    return true;
}

static void link_work(struct linker *linker, struct span *span)
{
    struct trace *trace = &linker->check->trace;
    struct device_op *work = &trace->device_ops.items[span->ref];
    if (work->launch == NONE)
        return;
    const struct span *launch = &trace->spans.items[work->launch];
    uint32_t id = trace->calls.items[launch->ref].id;
    bool follows = launch->flags & SPAN_RELINKED;
    linker->work += follows;
    if (work->id == id)
        return;
    /* The plugin goes by the launch's id for operators, but by the kernel's for collectives. */
    bool strays = !follows && span->kind == KIND_NCCL_KERNEL && id != 0 &&
                  wants(linker->check, RULE_COLLECTIVE_UNLINKED);
    if (strays)
        span_tally_add(&linker->collectives, span);
    if (follows || strays) {
        work->id = id;
        span_set(span, SPAN_RELINKED, true);
    }
}

static bool link_all(struct linker *linker)
{
    struct trace *trace = &linker->check->trace;
    for (uint32_t i = 0; i < trace->spans.count; i++) {
        const struct span *span = &trace->spans.items[i];
        if (!is_linkable(span))
            continue;
        linker->largest_id = MAX(linker->largest_id, span->ref);
        if ((span->flags & SPAN_ASIDE) && !map_put(&linker->aside, span->ref, i))
            return false;
    }
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        if ((track->kinds & CALL_KINDS) && !link_track(linker, track))
            return false;
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        for (size_t i = 0; (track->kinds & DEVICE_KINDS) && i < track->count; i++)
            if (span_is(track_span(trace, track, i), DEVICE_KINDS))
                link_work(linker, track_span(trace, track, i));
    return true;
}

bool plan_links(struct json_check *check)
{
    struct findings *findings = check->findings;
    if (findings->target != TARGET_TENSORBOARD || check->trace.calls.count == 0 || check->is_merged)
        return true;
    struct linker linker = {.check = check};
    bool ok = link_all(&linker);
    map_free(&linker.aside);
    free(linker.open.items);
    free(linker.just_ended.items);

    struct short_string work = format_short("%s of %s GPU events", format_number(linker.work).text,
                                            format_number(check->trace.device_ops.count).text);
    struct finding *finding =
        findings_add(findings, RULE_KERNELS_UNLINKED, with_line_number(check, linker.calls), "call",
                     "TensorBoard will credit %s to no operator, or to the wrong one",
                     linker.work > 0 ? work.text : "runtime calls");
    if (linker.work == 0)
        finding_soften(findings, finding, TRACEFIX_NOTE);
    findings_add(findings, RULE_COLLECTIVE_UNLINKED, with_line_number(check, linker.collectives),
                 "launch",
                 "TensorBoard will count NCCL kernels as compute instead of communication");
    return ok || fail_memory(check->error);
}
