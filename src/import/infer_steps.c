/* Steps for a trace that has none: from what it marks otherwise, or else by a guess. */
#include "import/builder.h"
#include "import/loop.h"

/* The outermost of a track's iterations, each with its parts. */
static bool list_iterations(const struct trace *trace, const struct track *track,
                            range_list *ranges)
{
    VECTOR_EACH (const struct marker, marker, &trace->iterations) {
        bool nested = ranges->count > 0 && marker->time.start < VECTOR_LAST(ranges).end;
        if (trace_track(trace, marker_span(trace, marker)->track) == track && !nested &&
            !VECTOR_PUSH(ranges, marker->time))
            return false;
    }
    return true;
}

/* An iteration of no length becomes no step, so it is no sign of a loop. */
static kind_set kinds_of(const struct trace *trace, const struct track *track)
{
    for (size_t i = 0; (track->kinds & KIND_BIT(KIND_ITERATION)) && i < trace->iterations.count;
         i++) {
        const struct marker *marker = &trace->iterations.items[i];
        if (range_length(marker->time) > 0 &&
            trace_track(trace, marker_span(trace, marker)->track) == track)
            return track->kinds;
    }
    return track->kinds & ~KIND_BIT(KIND_ITERATION);
}

/* How likely a track is to be the thread that runs the loop. */
static size_t merit_of(const struct trace *trace, const struct track *track)
{
    static const kind_set signs[] = {~KIND_BIT(KIND_RECORDING),
                                     CALL_KINDS,
                                     OPERATOR_KINDS,
                                     KIND_BIT(KIND_DATALOADER),
                                     KIND_BIT(KIND_OPTIMIZER_STEP),
                                     KIND_BIT(KIND_ITERATION)};
    size_t merit = COUNT_OF(signs);
    kind_set kinds = kinds_of(trace, track);
    while (merit > 0 && !(kinds & signs[merit - 1]))
        merit--;
    return merit +
           (trace->profiler ? COUNT_OF(signs) * (size_t)rank_as_loop_thread(trace, track) : 0);
}

static const struct track *main_track(const struct trace *trace)
{
    const struct track *best = NULL;
    size_t best_merit = 0;
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        size_t merit = merit_of(trace, track);
        if (merit > best_merit || (best && merit == best_merit && track->count > best->count)) {
            best = track;
            best_merit = merit;
        }
    }
    return best;
}

/* By the host's clock, and without what the profiler does itself. */
static struct range extent_of_work(const struct trace *trace)
{
    struct range extent = NO_RANGE;
    VECTOR_EACH (const struct span, span, &trace->spans) {
        struct range time = host_time(trace, span);
        if (span->kind != KIND_RECORDING && !(span->flags & SPAN_VOID))
            range_include(&extent, time.start, time.end);
    }
    return extent;
}

struct range extent_without_operators(const struct trace *trace)
{
    VECTOR_EACH (const struct span, span, &trace->spans) {
        /* Of annotations, a repair makes only these operators. */
        kind_set operators = span->flags & SPAN_ANNOTATION ? RANGE_KINDS | KIND_BIT(KIND_COLLECTIVE)
                                                           : OPERATOR_KINDS;
        if (span_is(span, operators) && !(span->flags & (SPAN_VOID | SPAN_FOREIGN)))
            return NO_RANGE;
    }
    return extent_of_work(trace);
}

static struct slice label_of_turn(const struct loop *loop, size_t turn)
{
    return slice_of(turn >= loop->is_prefill.count ? "step"
                    : loop->is_prefill.items[turn] ? "prefill"
                                                   : "decode");
}

/* Gives the trace the turns of its loop, which are no spans. */
static bool keep_loop(struct trace *trace, const struct track *track)
{
    struct loop loop = {0};
    bool ok = find_loop(trace, track, &loop);
    /* Only a user who asks for steps is given those that may be none. */
    for (size_t i = 0; ok && !loop.may_be_layers && i < loop.turns.count; i++) {
        uint32_t label = names_add(&trace->labels, label_of_turn(&loop, i));
        ok = label != NONE && VECTOR_PUSH(&trace->loop.labels, label) &&
             VECTOR_PUSH(&trace->loop.turns, loop.turns.items[i]);
    }
    trace->loop.track = (uint32_t)(track - trace->tracks.all.items);
    trace->loop.generates = loop.is_prefill.count > 0;
    loop_free(&loop);
    return ok;
}

/* Chooses the steps that are added as spans. */
static bool choose_steps(struct builder *builder, const struct track *track, struct loop *steps)
{
    struct trace *trace = builder->trace;
    const struct import_options *options = &builder->options;
    range_list *ranges = &steps->turns;
    if ((kinds_of(trace, track) & KIND_BIT(KIND_ITERATION)) &&
        (options->infer_steps || options->makes_iterations_steps)) {
        trace->inferred_from = "the server's iteration markers";
        return list_iterations(trace, track, ranges);
    }
    if (options->infer_steps && !find_loop(trace, track, steps))
        return false;
    trace->inferred_from = steps->sign;
    trace->loop.generates = steps->is_prefill.count > 0;
    if (!options->infer_steps && options->finds_loop && trace->iterations.count == 0 &&
        !keep_loop(trace, track))
        return false;
    bool needs_one = options->infer_steps || (options->adds_step_without_operators &&
                                              range_length(extent_without_operators(trace)) > 0);
    if (trace->inferred_from || !needs_one)
        return true;
    /* The step has to lie where the device's work will, once its clock is set right. */
    if (!set_clocks(builder))
        return false;
    trace->inferred_from = WHOLE_EXTENT;
    ranges->count = 0;
    return VECTOR_PUSH(ranges, extent_of_work(trace));
}

/* Only JAX on CPUs is followed, and its loop is on whichever thread shows one. */
static bool keep_loop_of_dispatches(struct builder *builder)
{
    struct trace *trace = builder->trace;
    if (!builder->options.finds_loop || trace->device_ops.count > 0)
        return true;
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        if (trace->loop.turns.count == 0 && track->count > 0 && !keep_loop(trace, track))
            return fail_memory(builder->error);
    return true;
}

bool look_behind_stopgap(struct builder *builder)
{
    const struct track *track = main_track(builder->trace);
    return !builder->options.finds_loop || !track || keep_loop(builder->trace, track) ||
           fail_memory(builder->error);
}

bool infer_steps(struct builder *builder)
{
    struct trace *trace = builder->trace;
    if (loop_dispatches(trace))
        return keep_loop_of_dispatches(builder);
    const struct track *track = main_track(trace);
    struct loop steps = {0};
    bool ok = !track || choose_steps(builder, track, &steps) || fail_memory(builder->error);
    for (size_t i = 0; ok && i < steps.turns.count; i++) {
        if (range_length(steps.turns.items[i]) == 0)
            continue;
        struct new_span step = {.time = steps.turns.items[i],
                                .track = (uint32_t)(track - trace->tracks.all.items),
                                .kind = KIND_STEP,
                                .step_number = (int64_t)trace->steps.count,
                                .step_label = label_of_turn(&steps, i)};
        ok = builder_add_span(builder, &step);
    }
    loop_free(&steps);
    return ok;
}
