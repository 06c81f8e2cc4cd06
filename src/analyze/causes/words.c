/* Causes in words, and in the user's own where the framework has others. */
#include <inttypes.h>

#include "analyze/causes/causes.h"

const char *const cause_kind_names[CAUSE_KIND_COUNT] = {
    "kernel",  "copy",    "communication", "profiler",     "gc",
    "compile", "capture", "input",         "call",         "operator",
    "python",  "region",  "unexplained",   "launch-bound", "wait"};

static struct slice spelling_of(const struct trace *trace, uint32_t name)
{
    const char *spelling = users_spelling(name_text(trace, name));
    return spelling ? slice_of(spelling) : shown_name(trace, name);
}

/* Whether the host waits for another thread or process, rather than for a device. */
static bool is_blocked(const struct cause *cause)
{
    return cause->key.kind == CAUSE_WAIT && cause->key.name == NONE;
}

/* The stage of tf.data with most time of its own, or NONE. */
static uint32_t find_slowest_stage(const struct measurement *measurement)
{
    const struct structure *structure = measurement->structure;
    uint32_t slowest = NONE;
    double most = 0;
    for (uint32_t i = 0; i < structure->nodes.count; i++) {
        const struct tree_node *node = &structure->nodes.items[i];
        if (node->span_kind != KIND_DATASET_STAGE ||
            has_trait(structure, node->name, TRAIT_HANDS_ON))
            continue;
        const struct node_sums *sums = &measurement->tree.nodes[i];
        double own = sums->time;
        EACH_CHILD (child, &measurement->tree, i)
            if (structure->nodes.items[child].span_kind == KIND_DATASET_STAGE)
                own -= measurement->tree.nodes[child].time;
        slowest = own > most ? node->name : slowest;
        most = MAX(most, own);
    }
    return slowest;
}

/*
 * "step 7" or "between steps", if that holds most of a cause's unexplained time; otherwise "".
 * The time in steps of start-up is a cause of its own.
 */
static struct short_string when_unexplained(const struct diagnosis *diagnosis,
                                            const struct cause *cause, const char *before_step)
{
    const struct measurement *measurement = diagnosis->measurement;
    size_t count = measurement->steps.count;
    size_t most = 0;
    double largest = 0;
    double all = 0;
    for (size_t i = 0; i <= count; i++) {
        if (i < count && measurement->steps.items[i].role == STEP_START_UP && !cause->key.once)
            continue;
        all += diagnosis->unexplained[i];
        most = diagnosis->unexplained[i] > largest ? i : most;
        largest = MAX(largest, diagnosis->unexplained[i]);
    }
    /* Of two steps, one always holds half. */
    if (count < 2 || largest <= (count > 2 || most == count ? 0.5 : 0.75) * all)
        return (struct short_string){""};
    return most == count ? format_short("between steps")
                         : format_short("%sstep %" PRId64, before_step,
                                        measurement->steps.items[most].step->number);
}

/* The name of a cause that no span gives one. */
static struct slice name_of_nameless(const struct diagnosis *diagnosis, const struct cause *cause)
{
    const struct trace *trace = diagnosis->measurement->trace;
    struct slice region = shown_name(trace, cause->places[PLACE_REGION].name);
    if (cause->key.awaiting != AWAITING_HOST)
        return slice_of(cause->key.awaiting == AWAITING_GRAPH ? "inside a graph" : "queued work");
    switch (cause->key.kind) {
    case CAUSE_PROFILER:
        return slice_of("profiler");
    case CAUSE_COMPILE:
        return slice_starts(region, "PjitFunction(") ? region
                                                     : slice_of(trace->framework->compiler);
    case CAUSE_CAPTURE:
        return slice_of("graph capture");
    case CAUSE_INPUT: {
        uint32_t stage = find_slowest_stage(diagnosis->measurement);
        return stage == NONE ? slice_of("tf.data") : shown_name(trace, stage);
    }
    case CAUSE_WAIT:
        return slice_of("another thread or process");
    case CAUSE_LAUNCH_BOUND:
        return slice_of("short gaps");
    default:
        return slice_of("unrecorded");
    }
}

void name_cause(const struct diagnosis *diagnosis, const struct cause *cause, struct buffer *out)
{
    const struct cause_key *key = &cause->key;
    struct slice name = shown_name(diagnosis->measurement->trace, key->name);
    struct short_string when = {""};
    if (key->kind == CAUSE_UNEXPLAINED && key->awaiting == AWAITING_HOST)
        when = when_unexplained(diagnosis, cause, "");
    if (*when.text)
        buffer_puts(out, when.text);
    else if (key->name == NONE)
        buffer_add(out, name_of_nameless(diagnosis, cause));
    else if (key->kind == CAUSE_OPERATOR && loop_dispatches(diagnosis->measurement->trace))
        buffer_add(out, without_number(name));
    else if (key->kind <= CAUSE_COMMUNICATION && !is_collective_name(name))
        buffer_puts(out, kernel_label(diagnosis->measurement, key->name).text);
    else
        buffer_add(out, name.size > 0 ? name : slice_of("unnamed"));
}

/* Whether the loop has a span of an unknown category outside all others. It explains no time. */
static bool has_unknown_spans(const struct structure *structure)
{
    const struct thread *loop = structure->threads.loop;
    for (size_t i = 0; loop && (loop->kinds & KIND_BIT(KIND_OTHER)) && i < loop->count; i++) {
        const struct span *span = thread_span(structure->trace, loop, i);
        if (span->kind == KIND_OTHER && span->end > span->start && !has_own_node(structure, span) &&
            !parent_of(structure, span))
            return true;
    }
    return false;
}

static void describe_unexplained(const struct diagnosis *diagnosis, const struct cause *cause,
                                 struct buffer *out)
{
    const struct trace *trace = diagnosis->measurement->trace;
    struct short_string when = when_unexplained(diagnosis, cause, "in ");
    if (cause->key.awaiting != AWAITING_HOST) {
        buffer_printf(out, "unexplained: %s, and the %s does not start %s",
                      cause->key.awaiting == AWAITING_GRAPH ? "a graph is being replayed"
                                                            : "work is already queued",
                      trace_backend(trace)->device,
                      cause->key.awaiting == AWAITING_GRAPH ? "its next kernel" : "it");
        return;
    }
    if (!is_understood(trace))
        buffer_puts(out, "the busiest thread is between its own spans");
    else if (has_unknown_spans(diagnosis->measurement->structure))
        buffer_puts(out, "unexplained: nothing was recorded but spans of unknown categories");
    else
        buffer_puts(out, "unexplained: nothing was recorded");
    if (*when.text)
        buffer_printf(out, ", mostly %s", when.text);
}

/* The child that holds at least `least` of a node's time, or NONE. */
static uint32_t large_child(const struct tree_sums *tree, uint32_t node, double least)
{
    EACH_CHILD (child, tree, node)
        if (tree->nodes[child].time >= least)
            return child;
    return NONE;
}

/* What holds more than half of a node's time, deep inside it. Each is a name, or NONE. */
struct busiest {
    uint32_t users;     /* the innermost function or region of the user's own */
    uint32_t called;    /* what that one calls */
    uint32_t innermost; /* of any sort */
};

static struct busiest busiest_inside(const struct measurement *measurement, uint32_t node)
{
    const struct structure *structure = measurement->structure;
    double least = nextafter(measurement->tree.nodes[node].time / 2, INFINITY);
    struct busiest busiest = {.users = NONE, .called = NONE, .innermost = NONE};
    while ((node = large_child(&measurement->tree, node, least)) != NONE) {
        const struct tree_node *inner = &structure->nodes.items[node];
        if (is_named_by_user(structure, inner)) {
            busiest.users = inner->name;
            busiest.called = NONE;
        } else if (busiest.users != NONE && busiest.called == NONE) {
            busiest.called = inner->name;
        }
        busiest.innermost = inner->name;
        if (inner->kind == NODE_OPERATOR)
            break;
    }
    return busiest;
}

/* A loader is told by what it spends its time in, and a function by what it calls. */
static void describe_inside(const struct measurement *measurement, const struct cause *cause,
                            struct buffer *out)
{
    const struct structure *structure = measurement->structure;
    uint32_t node = cause->largest->node;
    bool is_loader = cause->key.kind == CAUSE_INPUT && cause->key.name != NONE;
    if (node == NONE || (!is_loader && cause->key.kind != CAUSE_PYTHON && cause->inner == 0))
        return;
    /* Where the device hides most of a node, what fills the node need not fill the cause. */
    if (!is_loader && cause->inner > 0 && cause->time < measurement->tree.nodes[node].time / 2)
        return;
    const struct trace *trace = measurement->trace;
    uint32_t inner = structure->nodes.items[node].name;
    uint32_t called = NONE;
    if (is_loader || cause->inner > 0) {
        struct busiest busiest = busiest_inside(measurement, node);
        bool only_users = has_trait(structure, cause->key.name, TRAIT_HAS_WORKERS);
        inner = busiest.users != NONE || only_users ? busiest.users : busiest.innermost;
        called = busiest.called;
    } else if (structure->nodes.items[node].kind != NODE_FUNCTION ||
               cause->largest->time <= cause->time / 2) {
        return;
    }
    if (inner == NONE || inner == cause->key.name)
        return;
    struct slice name = without_builtin_wrapping(spelling_of(trace, inner));
    if (!slice_equal(name, function_of_frame(name_text(trace, cause->key.name))))
        buffer_printf(out, ", mostly in %.*s%s", SLICE_ARGS(name),
                      slice_starts(name_text(trace, inner), "<built-in ") ? "()" : "");
    if (called != NONE)
        buffer_printf(out, " calling %.*s",
                      SLICE_ARGS(without_builtin_wrapping(spelling_of(trace, called))));
}

/*
 * A library's function means little to a user who called another. This names the outermost public
 * function of the library around a cause, if that is not much more than the cause.
 */
static void describe_entry(const struct diagnosis *diagnosis, const struct cause *cause,
                           struct buffer *out)
{
    const double most_growth = 1.5;
    const struct measurement *measurement = diagnosis->measurement;
    const struct structure *structure = measurement->structure;
    const struct trace *trace = measurement->trace;
    if (cause->key.kind != CAUSE_PYTHON && !is_blocked(cause))
        return;
    uint32_t entry = NONE;
    for (uint32_t at = cause->largest->node; at != NONE; at = structure->nodes.items[at].parent) {
        const struct tree_node *node = &structure->nodes.items[at];
        if (node->kind != NODE_FUNCTION || is_named_by_user(structure, node) ||
            measurement->tree.nodes[at].time > most_growth * cause->time)
            break;
        struct slice function = function_of_frame(name_text(trace, node->name));
        if (has_trait(structure, node->name, TRAIT_SOURCE_LINE) && node->location.source != NONE &&
            !name_matches(function, "_*|*wrap*|decorate*|inner"))
            entry = node->name;
    }
    if (entry == NONE && is_blocked(cause) && cause->largest->node != NONE)
        entry = structure->nodes.items[cause->largest->node].name;
    if (entry != NONE && entry != cause->key.name && cause->largest->time > cause->time / 2)
        buffer_printf(out, ", %s %.*s", is_blocked(cause) ? "mostly in" : "as part of",
                      SLICE_ARGS(without_builtin_wrapping(shown_name(trace, entry))));
}

/* A user who asked for top-p sampling never called aten::sort, so this says who did. */
static void describe_caller(const struct diagnosis *diagnosis, const struct cause *cause,
                            struct buffer *out)
{
    const struct structure *structure = diagnosis->measurement->structure;
    if (cause->key.kind != CAUSE_OPERATOR || !trace_framework(structure->trace)->is_eager ||
        cause->time < LARGE_SHARE * diagnosis->measurement->measured->window ||
        is_models_work(diagnosis, cause))
        return;
    /* The backward pass has no callers, so the one of the forward pass may have a small share. */
    const double least_share = 0.1;
    uint32_t caller = NONE;
    double most = 0;
    VECTOR_EACH (const struct attribution, attribution, &diagnosis->attributions) {
        if (&diagnosis->causes.items[attribution->cause] != cause || attribution->time <= most)
            continue;
        uint32_t name = library_caller(structure, attribution->node);
        caller = name != NONE ? name : caller;
        most = name != NONE ? attribution->time : most;
    }
    double share = 0;
    VECTOR_EACH (const struct attribution, attribution, &diagnosis->attributions)
        if (caller != NONE && &diagnosis->causes.items[attribution->cause] == cause &&
            library_caller(structure, attribution->node) == caller)
            share += attribution->time / cause->time;
    if (share >= least_share)
        buffer_printf(out, ", %scalled by %.*s",
                      share < 0.995 ? format_short("%.0f%% ", floor(100 * share)).text : "",
                      SLICE_ARGS(shown_name(structure->trace, caller)));
}

static void describe_place(const struct trace *trace, const struct cause *cause,
                           enum place_sort sort, const char *word, struct buffer *out)
{
    const struct place *place = &cause->places[sort];
    /* All of a script runs in its <module>, so that is no place. */
    if (place->name == NONE || place->name == cause->key.name ||
        slice_ends(name_text(trace, place->name), "<module>"))
        return;
    buffer_puts(out, ", ");
    if (!place->is_all)
        buffer_printf(out, "%.0f%% ", floor(100 * place->time / cause->time));
    buffer_printf(out, "%s %.*s", word, SLICE_ARGS(spelling_of(trace, place->name)));
}

static void describe_places(const struct trace *trace, const struct cause *cause,
                            struct buffer *out)
{
    bool is_launched = cause->key.kind <= CAUSE_COMMUNICATION;
    if (is_launched || cause->key.kind == CAUSE_CALL)
        describe_place(trace, cause, PLACE_OPERATOR, is_launched ? "from" : "under", out);
    if (!is_launched && (!trace->framework || !trace->framework->marks_own_insides))
        describe_place(trace, cause, PLACE_REGION, "under", out);
    if (cause->key.kind == CAUSE_PYTHON)
        describe_place(trace, cause, PLACE_MODULE, "in", out);
    /* The table of kernels has their lines. */
    if (cause->key.kind != CAUSE_KERNEL)
        describe_place(trace, cause, PLACE_SOURCE, is_launched ? "called at" : "at", out);
    /* The name of a kernel's operator, or of an operator, says so already. */
    if (cause->key.kind == CAUSE_CALL && cause->of_autograd > cause->time / 2 &&
        cause->places[PLACE_OPERATOR].name == NONE && cause->places[PLACE_SOURCE].name == NONE)
        buffer_printf(out, ", %.0f%% in the backward pass",
                      floor(100 * cause->of_autograd / cause->time));
}

/* What comes before a cause's name, and whether the name follows at all. */
static const char *lead_of(const struct trace *trace, const struct cause *cause, bool waits,
                           bool *has_name)
{
    static const char *const leads[CAUSE_KIND_COUNT] = {
        [CAUSE_KERNEL] = "kernel ",
        [CAUSE_COPY] = "copying, with no kernel running: ",
        [CAUSE_COMMUNICATION] = "communication: ",
        [CAUSE_PROFILER] = "the profiler's own time: ",
        [CAUSE_GC] = "garbage collection: ",
        [CAUSE_COMPILE] = "compilation: ",
        [CAUSE_CAPTURE] = "the capture of a graph",
        [CAUSE_INPUT] = "waiting for input: ",
        [CAUSE_CALL] = "runtime call ",
        [CAUSE_OPERATOR] = "operator ",
        [CAUSE_PYTHON] = "Python in ",
        [CAUSE_REGION] = "code outside operators in ",
        [CAUSE_LAUNCH_BOUND] = "many short operators and launches",
        [CAUSE_WAIT] = "waiting for a device that was not traced, in ",
    };
    enum cause_kind kind = cause->key.kind;
    *has_name = kind != CAUSE_CAPTURE && kind != CAUSE_LAUNCH_BOUND &&
                (kind != CAUSE_PROFILER || cause->key.name != NONE);
    if (!is_understood(trace))
        return "span ";
    if (cause->key.awaiting != AWAITING_HOST)
        return cause->key.awaiting == AWAITING_GRAPH ? "gaps between the kernels of a graph"
                                                     : "gaps between kernels that are queued";
    if (kind == CAUSE_PROFILER && !*has_name)
        return "the profiler's own time";
    if (is_blocked(cause))
        return waits ? "" : "waiting for ";
    if (kind != CAUSE_OPERATOR && is_spread(cause) && cause->largest->longest < SHORT_GAP)
        return "many small things in ";
    if (kind == CAUSE_REGION && name_matches(name_text(trace, cause->key.name), XLA_EXECUTOR))
        return "XLA's runtime and thread pool, in ";
    if (kind == CAUSE_REGION && trace->device_ops.count == 0 && !is_spread(cause) &&
        slice_starts(name_text(trace, cause->key.name), "PjitFunction("))
        return "the call of ";
    if (kind == CAUSE_REGION && name_matches(name_text(trace, cause->key.name), JAX_TRANSFERS))
        return "copying arrays for XLA, in ";
    /* What stands for the operators inside it is neither Python alone nor outside operators. */
    if (cause->holds_operators && trace->device_ops.count == 0)
        return "";
    if (cause->holds_operators || (kind == CAUSE_REGION && trace->framework->marks_own_insides))
        return "host code in ";
    return waits && kind == CAUSE_INPUT  ? "input: "
           : waits && kind == CAUSE_CALL ? ""
                                         : leads[kind];
}

/* Where kernels were lost, the device may have been busy after all. */
static bool keeps_device_waiting(const struct measurement *measurement, const struct cause *cause)
{
    return cause->key.kind > CAUSE_COMMUNICATION && cause->key.awaiting == AWAITING_HOST &&
           is_understood(measurement->trace) && (measurement->structure->kinds & KERNEL_KINDS) &&
           !why_device_time_is_wrong(&measurement->losses);
}

/* What the device waits on, if `waits`, or else what takes the time. */
static void describe_subject(const struct diagnosis *diagnosis, const struct cause *cause,
                             bool waits, struct buffer *out)
{
    const struct trace *trace = diagnosis->measurement->trace;
    bool has_name;
    buffer_puts(out, lead_of(trace, cause, waits, &has_name));
    if (has_name && users_spelling(name_text(trace, cause->key.name)))
        buffer_add(out, spelling_of(trace, cause->key.name));
    else if (has_name)
        name_cause(diagnosis, cause, out);
    describe_inside(diagnosis->measurement, cause, out);
    describe_entry(diagnosis, cause, out);
    describe_caller(diagnosis, cause, out);
    describe_places(trace, cause, out);
}

size_t describe_cause(const struct diagnosis *diagnosis, const struct cause *cause,
                      struct buffer *out)
{
    const struct measurement *measurement = diagnosis->measurement;
    if (cause->key.kind == CAUSE_UNEXPLAINED) {
        describe_unexplained(diagnosis, cause, out);
        return 0;
    }
    bool waits = keeps_device_waiting(measurement, cause);
    buffer_puts(out, cause->key.once ? "start-up: " : "");
    size_t start = out->size;
    if (waits)
        buffer_printf(out, "the %s waits on ", trace_backend(measurement->trace)->device);
    size_t lead = cause->key.once ? 0 : out->size - start;
    describe_subject(diagnosis, cause, waits, out);
    return lead;
}

/* Without stacks, the spans on either side of the longest silence are the only clue to its code. */
static void describe_surroundings(const struct diagnosis *diagnosis, const struct cause *cause,
                                  struct buffer *out)
{
    const struct structure *structure = diagnosis->measurement->structure;
    const struct trace *trace = structure->trace;
    const struct thread *loop = structure->threads.loop;
    struct range longest = {0};
    /* The longest is a clue only if such silences are most of the cause, and no single hiccup. */
    double long_silence = cause->steady / diagnosis->steady_steps / 2;
    double in_long_ones = 0;
    VECTOR_EACH (const struct host_piece, piece, &diagnosis->pieces) {
        double length = (double)range_length(piece->time);
        if (cause_of_piece(diagnosis, piece) != cause || length < long_silence)
            continue;
        in_long_ones += length;
        longest = length > (double)range_length(longest) ? piece->time : longest;
    }
    if (!loop || in_long_ones < cause->steady / 2)
        return;
    const struct span *before = NULL;
    const struct span *after = NULL;
    for (size_t i = 0; i < loop->count; i++) {
        const struct span *span = thread_span(trace, loop, i);
        if (!has_own_node(structure, span) || has_parent(structure, span))
            continue;
        if (span->start >= longest.start) {
            after = span;
            break;
        }
        before = span;
    }
    if (before || after)
        buffer_puts(out, ", longest");
    if (before)
        buffer_printf(out, " after %.*s%s",
                      SLICE_ARGS(spelling_of(trace, span_name(trace, before))),
                      after ? " and" : "");
    if (after)
        buffer_printf(out, " before %.*s", SLICE_ARGS(spelling_of(trace, span_name(trace, after))));
}

void describe_loss(const struct diagnosis *diagnosis, const struct cause *cause, double steady,
                   struct buffer *out)
{
    const struct measurement *measurement = diagnosis->measurement;
    const char *device = trace_backend(measurement->trace)->device;
    struct short_string time = format_time(steady / diagnosis->steady_steps);
    bool waits = keeps_device_waiting(measurement, cause);
    if (waits)
        buffer_printf(out, "the %s waits %s on ", device, time.text);
    else
        buffer_printf(out, "%s go to ", time.text);
    if (cause->key.kind != CAUSE_UNEXPLAINED) {
        describe_subject(diagnosis, cause, waits, out);
        if (cause->key.kind == CAUSE_KERNEL)
            describe_place(measurement->trace, cause, PLACE_SOURCE, "called at", out);
    } else if (cause->key.awaiting != AWAITING_HOST) {
        buffer_printf(out, "gaps in which the %s does not start work that is queued", device);
    } else {
        buffer_puts(out, "code that the profiler did not record");
        describe_surroundings(diagnosis, cause, out);
    }
    const struct step *step = concentration_of(diagnosis, cause).step;
    if (step)
        buffer_printf(out, ", most of it in step %" PRId64, step->number);
}

void describe_call(const struct structure *structure, const struct span *span, struct buffer *out)
{
    const struct trace *trace = structure->trace;
    struct location location = location_of(structure, span);
    uint32_t name = location.operation != NONE ? location.operation : span_name(trace, span);
    buffer_add(out, spelling_of(trace, name));
    if (location.source != NONE)
        buffer_printf(out, " at %.*s", SLICE_ARGS(shown_name(trace, location.source)));
    else if (location.region != NONE && !trace->framework->marks_own_insides)
        buffer_printf(out, " in %.*s", SLICE_ARGS(shown_name(trace, location.region)));
}
