/* Steps for a trace that has none: from what it marks otherwise, or else by a guess. */
#include "import/builder.h"

/* A loop shows itself only after this many turns. */
#define FEWEST_TURNS 4

/* The outermost spans of one kind on a track. */
static bool list_ranges(const struct trace *trace, const struct track *track, enum kind kind,
                        range_list *ranges)
{
    ranges->count = 0;
    for (size_t i = 0; (track->kinds & KIND_BIT(kind)) && i < track->count; i++) {
        const struct span *span = track_span(trace, track, i);
        bool nested = ranges->count > 0 && span->start < VECTOR_LAST(ranges).end;
        if (span->kind == kind && !nested &&
            !VECTOR_PUSH(ranges, (struct range){span->start, span->end}))
            return false;
    }
    return true;
}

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

/* How likely a track is to be the thread that runs the loop. */
static size_t merit_of(const struct track *track)
{
    static const kind_set signs[] = {~KIND_BIT(KIND_RECORDING),
                                     CALL_KINDS,
                                     OPERATOR_KINDS,
                                     KIND_BIT(KIND_DATALOADER),
                                     KIND_BIT(KIND_OPTIMIZER_STEP),
                                     KIND_BIT(KIND_ITERATION)};
    size_t merit = COUNT_OF(signs);
    while (merit > 0 && !(track->kinds & signs[merit - 1]))
        merit--;
    return merit;
}

static const struct track *main_track(const struct trace *trace)
{
    const struct track *best = NULL;
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        size_t best_merit = best ? merit_of(best) : 0;
        if (merit_of(track) > best_merit ||
            (best && merit_of(track) == best_merit && track->count > best->count))
            best = track;
    }
    return best;
}

/* The extent of the spans of some kinds that start at or after a time. */
static struct range extent_from(const struct trace *trace, kind_set kinds, int64_t time)
{
    struct range extent = NO_RANGE;
    VECTOR_EACH (const struct span, span, &trace->spans)
        if (span_is(span, kinds) && span->start >= time && !(span->flags & SPAN_VOID))
            range_include(&extent, span->start, span->end);
    return extent;
}

/* A step runs from one fetch to the next. */
static void start_at_each(const struct trace *trace, range_list *ranges)
{
    struct range last = VECTOR_LAST(ranges);
    struct range after = extent_from(trace, OPERATOR_KINDS, last.end);
    for (size_t i = 0; i + 1 < ranges->count; i++)
        ranges->items[i].end = ranges->items[i + 1].start;
    VECTOR_LAST(ranges).end = after.end;
    /* The fetch that finds the data exhausted starts no step. */
    ranges->count -= after.start > after.end;
}

/* A step runs from the end of one optimizer step to the end of the next. */
static void end_at_each(const struct trace *trace, range_list *ranges)
{
    ranges->items[0].start = extent_from(trace, OPERATOR_KINDS, INT64_MIN).start;
    for (size_t i = 1; i < ranges->count; i++)
        ranges->items[i].start = ranges->items[i - 1].end;
}

/* Where one name occurs among a thread's outermost operators. */
struct occurrences {
    uint32_t count, first, last;
    uint32_t period; /* the distance between the last two */
    bool is_irregular;
};

typedef VECTOR(const struct span *) span_list;

/*
 * The operator that starts each turn of a loop: one that comes back after always the same number of
 * others, as seldom as any does. The first turn may differ, as a model's prefill does.
 */
static const struct occurrences *find_loop(const struct trace *trace, const span_list *operators,
                                           struct occurrences *names)
{
    for (uint32_t i = 0; i < operators->count; i++) {
        struct occurrences *name = &names[span_name(trace, operators->items[i])];
        name->is_irregular |= name->count > 2 && i - name->last != name->period;
        name->first = name->count++ == 0 ? i : name->first;
        name->period = i - name->last;
        name->last = i;
    }
    const struct occurrences *best = NULL;
    for (const struct occurrences *name = names; name < names + trace->names.ends.count; name++) {
        bool covers_most = (size_t)name->count * name->period * 2 >= operators->count;
        if (name->count < FEWEST_TURNS || name->is_irregular || !covers_most)
            continue;
        if (!best || name->period > best->period ||
            (name->period == best->period && name->first < best->first))
            best = name;
    }
    /* The last two whole turns must run the very same operators. */
    for (size_t i = 1; best && i <= best->period; i++)
        if (span_name(trace, operators->items[best->last - i]) !=
            span_name(trace, operators->items[best->last - best->period - i]))
            return NULL;
    return best && best->period > 1 ? best : NULL;
}

static bool list_turns(const struct trace *trace, const struct track *track, range_list *ranges)
{
    span_list operators = {0};
    struct occurrences *names = calloc(trace->names.ends.count, sizeof *names);
    bool ok = names;
    for (size_t i = 0; ok && i < track->count; i++) {
        const struct span *span = track_span(trace, track, i);
        bool is_nested = operators.count > 0 && span->start < VECTOR_LAST(&operators)->end;
        if (span->kind == KIND_OPERATOR && !(span->flags & SPAN_ANNOTATION) && !is_nested)
            ok = VECTOR_PUSH(&operators, span);
    }
    const struct occurrences *loop =
        ok && operators.count > 0 ? find_loop(trace, &operators, names) : NULL;
    ranges->count = 0;
    for (size_t i = 0; ok && loop && i < operators.count; i++)
        if (&names[span_name(trace, operators.items[i])] == loop)
            ok = VECTOR_PUSH(ranges, span_time(operators.items[i]));
    free(operators.items);
    free(names);
    return ok;
}

/* Sets `*from` to what the guess rests on, if there is one. */
static bool guess_ranges(const struct trace *trace, const struct track *track, range_list *ranges,
                         const char **from)
{
    static const struct {
        enum kind kind;
        void (*widen)(const struct trace *trace, range_list *ranges);
        const char *description;
    } signs[] = {
        {KIND_DATALOADER, start_at_each, "DataLoader calls"},
        {KIND_OPTIMIZER_STEP, end_at_each, "optimizer steps"},
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (!list_ranges(trace, track, signs[i].kind, ranges))
            return false;
        if (ranges->count < 2)
            continue;
        *from = signs[i].description;
        signs[i].widen(trace, ranges);
        return true;
    }
    if (!list_turns(trace, track, ranges))
        return false;
    if (ranges->count > 0) {
        *from = "a repeating sequence of operators";
        start_at_each(trace, ranges);
    }
    return true;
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

static bool choose_ranges(struct builder *builder, const struct track *track, range_list *ranges)
{
    struct trace *trace = builder->trace;
    const struct import_options *options = &builder->options;
    if ((track->kinds & KIND_BIT(KIND_ITERATION)) &&
        (options->infer_steps || options->makes_iterations_steps)) {
        trace->inferred_from = "the server's iteration markers";
        return list_iterations(trace, track, ranges);
    }
    if (options->infer_steps && !guess_ranges(trace, track, ranges, &trace->inferred_from))
        return false;
    if (!options->infer_steps && options->finds_loop && trace->iterations.count == 0) {
        trace->loop.track = (uint32_t)(track - trace->tracks.all.items);
        const char *sign;
        trace->loop.label = names_add(&trace->labels, slice_of("step"));
        if (trace->loop.label == NONE || !guess_ranges(trace, track, &trace->loop.turns, &sign))
            return false;
    }
    bool needs_one = options->infer_steps || (options->adds_step_without_operators &&
                                              range_length(extent_without_operators(trace)) > 0);
    if (trace->inferred_from || !needs_one)
        return true;
    /* The step has to lie where the device's work will, once its clock is set right. */
    if (!set_clocks(builder))
        return false;
    trace->inferred_from = "the extent of all events";
    ranges->count = 0;
    return VECTOR_PUSH(ranges, extent_of_work(trace));
}

bool infer_steps(struct builder *builder)
{
    struct trace *trace = builder->trace;
    const struct track *track = main_track(trace);
    range_list ranges = {0};
    bool ok = !track || choose_ranges(builder, track, &ranges) || fail_memory(builder->error);
    for (size_t i = 0; ok && i < ranges.count; i++) {
        if (range_length(ranges.items[i]) == 0)
            continue;
        struct new_span step = {ranges.items[i], (uint32_t)(track - trace->tracks.all.items),
                                KIND_STEP, .step_number = (int64_t)trace->steps.count,
                                .step_label = slice_of("step")};
        ok = builder_add_span(builder, &step);
    }
    free(ranges.items);
    return ok;
}
