/*
 * What would it save to remove a large cause for which tracefix has no advice?
 *
 * The summary starts with the largest loss, whether or not its cure is known. So each large cause
 * that advice.c has left gets a prediction too: the step is replayed without exactly the time that
 * was attributed to it. The model's own computing is no loss, and is left to the verdict
 * (verdict.c), unless a smaller loss would then come first.
 */
#include "analyze/causes/causes.h"

/* The shares of the step from which a loss without a cure is reported. */
#define LARGE_OVERHEAD 0.1
#define LARGE_COMPUTING 0.2 /* of one operator or kernel, since every model has some that large */
#define LARGE_SCATTER 0.35

/* An operator that takes less than this on average is mostly the cost of calling it. */
#define SHORT_OPERATOR (20 * MICROSECOND)
#define MANY_OPERATORS 100
/* A change that leaves less than this share of the step may have removed the job itself. */
#define NEARLY_NOTHING 0.02
/* Causes that share their advice go by the largest if that has this share of their time. */
#define NEARLY_ALL 0.8
/* Times have three digits, so a smaller share of the step is lost in their rounding. */
#define VISIBLE_SHARE 0.005

/* What XLA's programs and JAX's runtime do that is no computing. */
#define XLA_CHORES JAX_TRANSFERS "|copy|pure_callback|io_callback|debug_callback|debug_print"

static bool computes(const struct cause *cause)
{
    return cause->key.kind == CAUSE_KERNEL || cause->key.kind == CAUSE_OPERATOR;
}

bool is_models_work(const struct diagnosis *diagnosis, const struct cause *cause)
{
    const struct measurement *measurement = diagnosis->measurement;
    const struct trace *trace = measurement->trace;
    if (cause->key.kind == CAUSE_KERNEL)
        return MODEL_CLASSES &
               BIT(work_class(measurement, &trace->spans.items[cause->largest->span]));
    /* Beside a device, whatever the host does only keeps that waiting. */
    if (measurement->structure->kinds & KERNEL_KINDS)
        return false;
    /* The runtime of TensorFlow or JAX runs a compiled program, in its operators and between them.
     */
    if (trace->framework->marks_own_insides &&
        name_matches(without_number(name_text(trace, cause->key.name)), XLA_CHORES))
        return false;
    if (trace->framework->marks_own_insides)
        return cause->key.kind == CAUSE_OPERATOR || cause->key.kind == CAUSE_REGION;
    /* Only of PyTorch's operators is it known which are no part of a model. */
    if (!trace_framework(trace)->is_eager)
        return cause->key.kind == CAUSE_OPERATOR;
    struct slice name = name_text(trace, cause->key.name);
    return (cause->key.kind == CAUSE_OPERATOR &&
            (MODEL_CLASSES & BIT(class_of_kernel(EMPTY_SLICE, name)))) ||
           name_matches(name, WHOLE_LAYERS);
}

/*
 * Whether a prediction removes the job itself, as "99% faster without the matmul" would. Removing
 * nearly all of the step is a real saving only if it is overhead, and some computing remains.
 */
static bool removes_whole_job(const struct diagnosis *diagnosis, const struct cause *removed,
                              const struct prediction *prediction)
{
    const struct what_if *what_if = &diagnosis->measurement->measured->what_if;
    /* What occasional work leaves of the mean step is not the job. */
    double steady_step = 0;
    VECTOR_EACH (const struct cause, cause, &diagnosis->causes)
        steady_step += cause->steady / diagnosis->steady_steps;
    bool has_occasional_work = diagnosis->measurement->occasional.count > 0;
    double whole = has_occasional_work ? MIN(steady_step, what_if->step) : what_if->step;
    if (!(saving_of(what_if, prediction) > (1 - NEARLY_NOTHING) * whole))
        return false;
    if (computes(removed) || removed->holds_operators)
        return true;
    VECTOR_EACH (const struct cause, cause, &diagnosis->causes)
        if (computes(cause) && cause->steady > 0)
            return false;
    return true;
}

/*
 * How often does a step call what a cause is named after? JAX has a call within one of the same
 * name, which counts once. It is 0 unless all steps are steady, as the tree sums all of them.
 */
static bool count_calls(const struct diagnosis *diagnosis, const struct cause *cause,
                        uint64_t *calls)
{
    const struct measurement *measurement = diagnosis->measurement;
    const struct tree_node *nodes = measurement->structure->nodes.items;
    *calls = 0;
    if (!(BIT(cause->key.kind) & HOST_WORK_CAUSES) || cause->largest->node == NONE ||
        diagnosis->steady_steps < (double)measurement->steps.count)
        return true;
    bool *is_counted = calloc(measurement->structure->nodes.count, sizeof *is_counted);
    if (!is_counted)
        return false;
    VECTOR_EACH (const struct attribution, attribution, &diagnosis->attributions) {
        uint32_t node = &diagnosis->causes.items[attribution->cause] == cause
                            ? named_node(measurement->structure, attribution)
                            : NONE;
        if (node == NONE)
            continue;
        while (nodes[node].parent != NONE && nodes[nodes[node].parent].name == nodes[node].name)
            node = nodes[node].parent;
        *calls += is_counted[node] ? 0 : measurement->tree.nodes[node].calls;
        is_counted[node] = true;
    }
    free(is_counted);
    *calls /= measurement->steps.count;
    return true;
}

struct concentration concentration_of(const struct diagnosis *diagnosis, const struct cause *cause)
{
    const struct measurement *measurement = diagnosis->measurement;
    const struct scope *scope = measurement->structure->steps->scopes.items;
    /* Of two steps, neither is the odd one. */
    if (diagnosis->steady_steps < 3 || measurement->structure->steps->scopes.count > 1)
        return (struct concentration){0};
    /* A prefill is expected to differ from the decodes. */
    VECTOR_EACH (const struct step, step, &scope->steps)
        if (step->label != scope->steps.items[0].label)
            return (struct concentration){0};
    size_t worst = 0;
    double most = 0;
    /* The device's time is summed for slow steps only. The host's is listed piece by piece. */
    for (size_t i = 0; i < measurement->slow_count; i++) {
        size_t position = measurement->slow[i].position;
        if (measurement->steps.items[position].role == STEP_STEADY &&
            cause->by_class[i + 1] > most) {
            worst = position;
            most = cause->by_class[i + 1];
        }
    }
    size_t position = 0;
    double time = 0;
    VECTOR_EACH (const struct host_piece, piece, &diagnosis->pieces) {
        for (; position + 1 < scope->steps.count &&
               scope->steps.items[position].bounds.end <= piece->time.start;
             position++)
            time = 0;
        if (cause_of_piece(diagnosis, piece) == cause)
            time += time_measured(measurement, piece->time);
        worst = time > most ? position : worst;
        most = MAX(most, time);
    }
    double excess = most - (cause->steady - most) / (diagnosis->steady_steps - 1);
    return excess > cause->steady / 2 ? (struct concentration){&scope->steps.items[worst], excess}
                                      : (struct concentration){0};
}

/*
 * Whether a loss is large only because one step had much more of it, as on a busy machine. The
 * exceptions come in bursts by their nature, so that a short recording may well hold only one.
 */
static bool rests_on_one_step(const struct diagnosis *diagnosis, struct lead lead)
{
    const uint32_t in_bursts = BIT(CAUSE_INPUT) | BIT(CAUSE_GC) | BIT(CAUSE_COMPILE);
    double excess = concentration_of(diagnosis, lead.cause).excess;
    return excess > 0 && !(BIT(lead.cause->key.kind) & in_bursts) &&
           share_of_step(diagnosis, lead.steady - excess) < LARGE_SHARE;
}

bool lead_with(const struct diagnosis *diagnosis, struct lead lead, struct prediction *prediction)
{
    if (removes_whole_job(diagnosis, lead.cause, prediction)) {
        prediction->step = NAN;
        return true;
    }
    if (!saves_enough(&diagnosis->measurement->measured->what_if, prediction) ||
        rests_on_one_step(diagnosis, lead))
        return true;
    /* Where there is no cure, the number of calls is the best clue to one. */
    uint64_t calls = 0;
    if (!lead.topic && !lead.cause->advice && !count_calls(diagnosis, lead.cause, &calls))
        return false;
    struct buffer loss = {0};
    bool is_one_cause = !lead.topic || lead.cause->steady >= NEARLY_ALL * lead.steady;
    double steady = is_one_cause && lead.topic ? lead.cause->steady : lead.steady;
    prediction->time_lost = lead.steady / diagnosis->steady_steps;
    /* With no device and no other rank, nothing waits for the loss, so no more than it can go. */
    const struct measurement *measurement = diagnosis->measurement;
    if (!(measurement->structure->kinds & (DEVICE_KINDS | COLLECTIVE_KINDS)))
        prediction->step =
            MAX(prediction->step, measurement->measured->what_if.step - prediction->time_lost);
    if (is_one_cause)
        describe_loss(diagnosis, lead.cause, steady, &loss);
    else
        buffer_printf(&loss, "%s go to %s", format_time(prediction->time_lost).text, lead.topic);
    /* The saving is that of all, and would otherwise seem to exceed the loss. */
    if (share_of_step(diagnosis, lead.steady - steady) > VISIBLE_SHARE)
        buffer_printf(&loss, " (%s with related causes)", format_time(prediction->time_lost).text);
    if (calls >= MANY_OPERATORS)
        buffer_printf(&loss, ", in %s%s", format_count(calls, "call").text,
                      measurement->measured->has_markers ? " a step" : "");
    return (prediction->loss = buffer_take(&loss)) && (prediction->advice = strdup(lead.advice));
}

static void remove_cause(const struct diagnosis *diagnosis, const struct cause *cause,
                         struct change *change)
{
    const struct trace *trace = diagnosis->measurement->trace;
    if (cause->key.kind <= CAUSE_COPY) {
        VECTOR_EACH (const struct device_op, work, &trace->device_ops)
            if (span_name(trace, work_span(trace, work)) == cause->key.name)
                change_add(change, trace, work_span(trace, work), 0);
        return;
    }
    change->scattered = cause->brief;
    VECTOR_EACH (const struct host_piece, piece, &diagnosis->pieces)
        if (cause_of_piece(diagnosis, piece) == cause)
            change->failed |= !ranges_add(&change->removed, piece->time);
}

static const char *words_without_cure(const struct structure *structure, const struct cause *cause)
{
    if (cause->key.kind == CAUSE_WAIT)
        return "tracefix knows no cure; the time is lost in whatever this waits for";
    if (cause->key.kind == CAUSE_LAUNCH_BOUND)
        return "tracefix knows no cure but fewer, larger kernels";
    if (cause->key.kind == CAUSE_PYTHON && cause->inner == 0 && loop_dispatches(structure->trace))
        return "tracefix knows no cure; this includes what leaves no frame, such as freeing an "
               "array or waiting for one";
    /* Stacks give the whole backward pass the one line that starts it. */
    uint32_t node = cause->largest->node;
    if (!(structure->kinds & KIND_BIT(KIND_PYTHON)) &&
        trace_framework(structure->trace)->records_stacks && !structure->trace->profiler &&
        (node == NONE || structure->nodes.items[node].phase != PHASE_BACKWARD))
        return "tracefix knows no cure; with_stack=True shows which of your lines calls it";
    return "tracefix knows no cure for this";
}

static bool rank_cause(struct diagnosis *diagnosis, struct cause *cause)
{
    struct measurement *measurement = diagnosis->measurement;
    struct buffer name = {0};
    struct change change = NO_CHANGE;
    change.spares_occasional = true;
    remove_cause(diagnosis, cause, &change);
    name_cause(diagnosis, cause, &name);
    /* Ranks are replayed together by a prediction's name, so that must not vary among them. */
    struct prediction *prediction = what_if_try(
        measurement, computes(cause) ? CHANGE_COMPUTING : CHANGE_CAUSE,
        cause->key.kind == CAUSE_UNEXPLAINED ? slice_of("unrecorded") : buffer_slice(&name),
        &change);
    struct lead lead = {cause, cause->steady,
                        .advice = cause->advice
                                      ? cause->advice
                                      : words_without_cure(measurement->structure, cause)};
    bool ok = prediction && !name.failed && lead_with(diagnosis, lead, prediction);
    change_free(&change);
    buffer_free(&name);
    cause->is_explained = true;
    return ok;
}

/*
 * Whether a cause is the Python between operators. Its brief pieces are then the general cost of
 * calling operators, which rank_scatter() reports, and no loss of their own.
 */
static bool lies_between_operators(const struct diagnosis *diagnosis, const struct cause *cause)
{
    uint32_t node = cause->largest->node;
    if (cause->key.kind != CAUSE_PYTHON || cause->inner > 0 || node == NONE)
        return cause->key.kind == CAUSE_UNEXPLAINED;
    const struct measurement *measurement = diagnosis->measurement;
    return measurement->tree.nodes[node].inner > 0 ||
           measurement->structure->nodes.items[node].location.module != NONE;
}

static bool waits_for_unknown_work(const struct diagnosis *diagnosis, const struct cause *cause)
{
    const struct structure *structure = diagnosis->measurement->structure;
    if (cause->key.kind == CAUSE_WAIT)
        return cause->key.name != NONE;
    /* A sync is a cause only for the time in which no work of the trace runs. */
    return cause->key.kind == CAUSE_CALL
               ? name_matches(name_text(structure->trace, cause->key.name), "*Synchronize*")
               : has_trait(structure, cause->key.name, TRAIT_WAITS_FOR_RESULT);
}

/*
 * Whether a cause is large enough for a prediction, and of a kind that a replay can remove. A wait
 * for a device whose work is unknown is not, and neither is a gap that the host does not cause. The
 * verdict reports those.
 */
static bool is_large_loss(const struct diagnosis *diagnosis, const struct cause *cause)
{
    const uint32_t unchangeable = BIT(CAUSE_COMMUNICATION) | BIT(CAUSE_CAPTURE);
    double least =
        cause->key.kind == CAUSE_KERNEL || cause->key.kind == CAUSE_PROFILER ||
                cause->key.kind == CAUSE_LAUNCH_BOUND ||
                (computes(cause) && !(diagnosis->measurement->structure->kinds & KERNEL_KINDS))
            ? LARGE_COMPUTING
            : LARGE_OVERHEAD;
    double time = cause->steady - (lies_between_operators(diagnosis, cause) ? cause->brief : 0);
    return !cause->is_explained && share_of_step(diagnosis, time) >= least &&
           !(BIT(cause->key.kind) & unchangeable) && cause->key.awaiting == AWAITING_HOST &&
           !waits_for_unknown_work(diagnosis, cause) && !is_models_work(diagnosis, cause);
}

/* The part of an attribution that is the cost of calling operators, rather than their work. */
static double cost_of_calling(const struct diagnosis *diagnosis,
                              const struct attribution *attribution)
{
    const uint32_t between = BIT(CAUSE_PYTHON) | BIT(CAUSE_REGION) | BIT(CAUSE_UNEXPLAINED);
    if (diagnosis->causes.items[attribution->cause].is_explained)
        return 0;
    if (attribution->key.kind != CAUSE_OPERATOR || attribution->node == NONE)
        return BIT(attribution->key.kind) & between ? attribution->brief : 0;
    const struct node_sums *sums = &diagnosis->measurement->tree.nodes[attribution->node];
    double time = sums->time - (attribution->is_inner ? 0 : sums->children);
    return time < SHORT_OPERATOR * (double)sums->calls ? attribution->brief : 0;
}

/*
 * Sets `*place` to where over half of the cost of calling operators lies, or to NONE. A library's
 * function is preferred, then the user's source line, then a region.
 */
static bool find_place_of_scatter(const struct diagnosis *diagnosis, double all, uint32_t *place)
{
    const struct structure *structure = diagnosis->measurement->structure;
    double *times = calloc(structure->trace->names.ends.count, sizeof *times);
    if (!times)
        return false;
    *place = NONE;
    uint32_t library = NONE;
    VECTOR_EACH (const struct attribution, attribution, &diagnosis->attributions) {
        struct location location = attribution->node == NONE
                                       ? NO_LOCATION
                                       : structure->nodes.items[attribution->node].location;
        uint32_t name = location.source != NONE ? location.source : location.region;
        if (name != NONE && (times[name] += cost_of_calling(diagnosis, attribution)) > all / 2)
            *place = name;
        uint32_t caller = library_caller(structure, attribution->node);
        if (caller != NONE && caller != name &&
            (times[caller] += cost_of_calling(diagnosis, attribution)) > all / 2)
            library = caller;
    }
    *place = library != NONE ? library : *place;
    free(times);
    return true;
}

/* How many operators a step calls, not counting those that others call. */
static uint64_t count_operators(const struct measurement *measurement)
{
    const struct structure *structure = measurement->structure;
    uint64_t calls = 0;
    for (size_t i = 0; i < structure->nodes.count; i++) {
        const struct tree_node *node = &structure->nodes.items[i];
        if (node->kind == NODE_OPERATOR &&
            (node->parent == NONE ||
             structure->nodes.items[node->parent].location.operation == NONE))
            calls += measurement->tree.nodes[i].calls;
    }
    return calls / measurement->steps.count;
}

/*
 * Reports the cost of calling very many tiny operators as one loss. A job on CPUs that does so has
 * no single large cause, much like a launch-bound job on a device. The prediction assumes that
 * larger operators would halve the cost.
 */
static bool rank_scatter(struct diagnosis *diagnosis)
{
    struct measurement *measurement = diagnosis->measurement;
    double time = 0;
    VECTOR_EACH (const struct attribution, attribution, &diagnosis->attributions)
        time += cost_of_calling(diagnosis, attribution);
    uint64_t operators = count_operators(measurement);
    if ((measurement->structure->kinds & KERNEL_KINDS) || loop_dispatches(measurement->trace) ||
        operators < MANY_OPERATORS || share_of_step(diagnosis, time) < LARGE_SCATTER)
        return true;
    uint32_t place;
    struct change change = NO_CHANGE;
    change.spares_occasional = true;
    change.scattered = time / 2;
    struct prediction *prediction =
        what_if_try(measurement, CHANGE_CAUSE, slice_of("short operators"), &change);
    if (!prediction || !find_place_of_scatter(diagnosis, time, &place))
        return false;
    prediction->is_assumed = true;
    prediction->time_lost = time / diagnosis->steady_steps;
    prediction->loss = string_printf(
        "%s go to short operators and the Python between them%s%.*s; a step calls %s",
        format_time(time / diagnosis->steady_steps).text, place == NONE ? "" : ", mostly in ",
        SLICE_ARGS(shown_name(measurement->trace, place)),
        format_count(operators, "operator").text);
    prediction->advice = strdup("tracefix knows no cure but fewer, larger operators, as from whole "
                                "tensors in place of a loop (assumed twice as fast)");
    return prediction->loss && prediction->advice;
}

/*
 * Reports exposed communication as a loss. If the ranks are summarized together, the prediction for
 * free communication exists already and only gets its words. One rank alone cannot tell the
 * transfer from its wait for the others, and so reports what both cost.
 */
static bool rank_communication(struct diagnosis *diagnosis)
{
    struct measurement *measurement = diagnosis->measurement;
    struct what_if *what_if = &measurement->measured->what_if;
    const struct cause *largest = NULL;
    double time = 0;
    VECTOR_EACH (struct cause, cause, &diagnosis->causes) {
        if (cause->key.kind != CAUSE_COMMUNICATION || cause->is_explained || cause->steady == 0)
            continue;
        largest = largest ? largest : cause;
        time += cause->steady;
        cause->is_explained = true;
    }
    double cost = MIN(what_if->communication_cost, time / diagnosis->steady_steps);
    if (!largest || isnan(what_if->communication_cost) || cost < LARGE_OVERHEAD * what_if->step)
        return true;
    struct prediction *prediction = NULL;
    VECTOR_EACH (struct prediction, each, &what_if->predictions)
        prediction = each->kind == CHANGE_COMMUNICATION ? each : prediction;
    assert(prediction);
    if (measurement->options.has_other_files) {
        prediction->loss = strdup("collectives move data while nothing computes");
        prediction->advice =
            strdup("tracefix knows no cure but to communicate less, or less often");
        return prediction->loss && prediction->advice;
    }
    prediction = what_if_add(what_if, CHANGE_CAUSE, slice_of("collectives"), what_if->step - cost);
    struct lead lead = {.cause = largest,
                        .steady = time,
                        .topic = "communication",
                        .advice = largest->advice
                                      ? largest->advice
                                      : words_without_cure(measurement->structure, largest)};
    return prediction && lead_with(diagnosis, lead, prediction);
}

/*
 * Adds a prediction for each piece of occasional work, such as a checkpoint. Its cost was measured,
 * and is spread over all steps, so it needs no replay.
 */
static bool rank_occasional_work(struct measurement *measurement)
{
    struct what_if *what_if = &measurement->measured->what_if;
    double steps = 0;
    VECTOR_EACH (const struct step_sums, sums, &measurement->steps)
        steps += sums->role != STEP_START_UP;
    VECTOR_EACH (const struct occasional_work, work, &measurement->measured->occasional_work) {
        if (!work->advice)
            continue;
        struct prediction *prediction = what_if_add(
            what_if, CHANGE_OCCASIONAL, slice_of(work->name), what_if->step - work->cost / steps);
        if (!prediction)
            return false;
        /* New workers also slow the steps after their first. */
        prediction->is_assumed = work->kind == EXTRA_WORKERS || work->kind == EXTRA_EPOCH;
        if (saves_enough(what_if, prediction) && (!(prediction->loss = strdup(work->loss)) ||
                                                  !(prediction->advice = strdup(work->advice))))
            return false;
    }
    return true;
}

double largest_loss_told(const struct what_if *what_if)
{
    double largest = 0;
    VECTOR_EACH (const struct prediction, prediction, &what_if->predictions)
        if (prediction->advice && prediction->kind != CHANGE_QUESTION && !isnan(prediction->step))
            largest = MAX(largest, MAX(prediction->time_lost, saving_of(what_if, prediction)));
    return largest;
}

/*
 * Whether some loss is large, and saves at least half as much as removing `computing` would. Every
 * model has some large operator, so that loss is then the more useful thing to report.
 */
static bool has_comparable_loss(const struct what_if *what_if, double computing)
{
    VECTOR_EACH (const struct prediction, prediction, &what_if->predictions)
        if (prediction->advice && prediction->kind != CHANGE_COMPUTING &&
            prediction->kind != CHANGE_QUESTION &&
            saving_of(what_if, prediction) >= MAX(computing / 2, LARGE_OVERHEAD * what_if->step))
            return true;
    return false;
}

/*
 * In a job on CPUs, puts the largest piece of computing ahead of much smaller losses. Readers take
 * the first item for the answer, and a trace does not show whether computing is needed. With no
 * device or other rank to overlap it, the saving is its own time, so it needs no replay.
 */
static bool rank_computing(struct diagnosis *diagnosis)
{
    struct measurement *measurement = diagnosis->measurement;
    struct what_if *what_if = &measurement->measured->what_if;
    struct cause *largest = NULL;
    VECTOR_EACH (struct cause, cause, &diagnosis->causes)
        if ((computes(cause) || is_models_work(diagnosis, cause)) && !cause->is_explained &&
            cause->steady > (largest ? largest->steady : 0))
            largest = cause;
    double told = largest_loss_told(what_if);
    if (!largest || told == 0 || largest->steady / diagnosis->steady_steps <= told ||
        share_of_step(diagnosis, largest->steady) < LARGE_OVERHEAD ||
        has_comparable_loss(what_if, largest->steady / diagnosis->steady_steps) ||
        (measurement->structure->kinds & (DEVICE_KINDS | COLLECTIVE_KINDS)))
        return true;
    struct buffer name = {0};
    name_cause(diagnosis, largest, &name);
    struct prediction *prediction =
        what_if_add(what_if, CHANGE_COMPUTING, buffer_slice(&name),
                    MAX(what_if->step - largest->steady / diagnosis->steady_steps, 0));
    struct lead lead = {
        .cause = largest,
        .steady = largest->steady,
        .advice = "tracefix knows no cure; a trace does not show whether this computing is needed"};
    bool ok = prediction && !name.failed && lead_with(diagnosis, lead, prediction);
    largest->is_explained = ok && prediction->advice;
    buffer_free(&name);
    return ok;
}

bool rank_uncured_losses(struct diagnosis *diagnosis)
{
    if (diagnosis->measurement->measured->doubts[PART_OTHER])
        return true;
    if (!rank_occasional_work(diagnosis->measurement))
        return false;
    if (!diagnosis->measurement->replay)
        return true;
    VECTOR_EACH (struct cause, cause, &diagnosis->causes)
        if (is_large_loss(diagnosis, cause) && !rank_cause(diagnosis, cause))
            return false;
    return rank_scatter(diagnosis) && rank_communication(diagnosis) && rank_computing(diagnosis);
}
