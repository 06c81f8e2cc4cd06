/* The predictions that every summary makes, and their table. */
#include "analyze/what_if.h"

#include "analyze/measurement.h"

/* A rank that sends and receives, and only communicates for this share of a step, is a stage. */
#define PIPELINE_SHARE 0.1

static const struct column columns[] = {
    {"step", "Step, predicted", UNIT_DURATION},
    {"saving", "Saving", UNIT_DURATION},
    {"name", "Change", UNIT_TEXT},
    {"loss", NULL, UNIT_TEXT},
    {"advice", "Advice", UNIT_NOTE},
    {"kind", NULL, UNIT_TEXT},
    {"assumed", NULL, UNIT_FLAG},
    {"rank", NULL, UNIT_NUMBER},
};
static const char *const kind_names[] = {
    [CHANGE_INPUT] = "input",           [CHANGE_HOST] = "host",
    [CHANGE_SYNCS] = "syncs",           [CHANGE_COMMUNICATION] = "communication",
    [CHANGE_KERNELS] = "kernels",       [CHANGE_CAUSE] = "cause",
    [CHANGE_BALANCE] = "balance",       [CHANGE_QUESTION] = "question",
    [CHANGE_OCCASIONAL] = "occasional", [CHANGE_COMPUTING] = "cause",
};
const struct table_type what_if_table = {"what_if", "What if", COLUMNS(columns), .brief = 5};

void what_if_free(struct what_if *what_if)
{
    VECTOR_EACH (struct prediction, prediction, &what_if->predictions) {
        free(prediction->name);
        free(prediction->loss);
        free(prediction->advice);
        timing_free(&prediction->timing);
    }
    free(what_if->predictions.items);
    free(what_if->refused);
    replay_graph_free(&what_if->graph);
    timing_free(&what_if->unchanged);
    *what_if = (struct what_if){0};
}

struct prediction *what_if_add(struct what_if *what_if, enum change_kind kind, struct slice name,
                               double step)
{
    struct prediction prediction = {
        .kind = kind, .name = string_printf("%.*s", SLICE_ARGS(name)), .step = step, .rank = NAN};
    if (prediction.name && VECTOR_PUSH(&what_if->predictions, prediction))
        return &VECTOR_LAST(&what_if->predictions);
    free(prediction.name);
    return NULL;
}

struct prediction *what_if_find(const struct what_if *what_if, enum change_kind kind)
{
    VECTOR_EACH (struct prediction, prediction, &what_if->predictions)
        if (prediction->kind == kind && !isnan(prediction->step))
            return prediction;
    return NULL;
}

/*
 * Appends the loss, and the saving too if that is clearly larger, lest it look like an error. A
 * change can save more than the time that it removes: a late host keeps the device from working
 * ahead, and a late rank holds up the others.
 */
static void write_loss(const struct what_if *what_if, const struct prediction *prediction,
                       struct buffer *out)
{
    /* Times have three digits, so a smaller share of the step is lost in their rounding. */
    const double visible_share = 0.005;
    double saving = saving_of(what_if, prediction);
    buffer_puts(out, prediction->loss ? prediction->loss : "");
    if (prediction->time_lost > 0 && saving > prediction->time_lost + visible_share * what_if->step)
        buffer_printf(out, " (%s with the waiting that follows)", format_time(saving).text);
}

bool what_if_fill_table(const struct what_if *what_if, struct table *table)
{
    ranking best = {0};
    struct buffer loss = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < what_if->predictions.count; i++) {
        const struct prediction *prediction = &what_if->predictions.items[i];
        if (!isnan(prediction->step))
            ok = VECTOR_PUSH(&best, (struct ranked){round(saving_of(what_if, prediction)), i});
    }
    ranking_keep_top(&best, SIZE_MAX);
    VECTOR_EACH (const struct ranked, row, &best) {
        const struct prediction *prediction = VECTOR_AT(&what_if->predictions, row->item);
        loss.size = 0;
        write_loss(what_if, prediction, &loss);
        TABLE_ADD(table, NUMBER(prediction->step), NUMBER(saving_of(what_if, prediction)),
                  TEXT(slice_of(prediction->name)), TEXT(buffer_slice(&loss)),
                  TEXT(slice_of(prediction->advice ? prediction->advice : "")),
                  TEXT(slice_of(kind_names[prediction->kind])), NUMBER(prediction->is_assumed),
                  NUMBER(prediction->rank));
    }
    ok = ok && !loss.failed && !table->failed;
    buffer_free(&loss);
    free(best.items);
    return ok;
}

static bool keeps_graph(const struct measurement *measurement)
{
    const struct replay_graph *graph = &measurement->replay->graph;
    return (graph->tasks & BIT(TASK_COMMUNICATION)) &&
           graph->nodes.count <= measurement->options.most_nodes_kept;
}

/*
 * The factor that extends a saving in the steady steps to the occasional ones, which do a steady
 * step's work too. With 8 steady steps and 2 occasional ones it is 1.25.
 */
static double reach_of_steady_steps(const struct measurement *measurement)
{
    double counts[STEP_ROLE_COUNT] = {0};
    VECTOR_EACH (const struct step_sums, sums, &measurement->steps)
        counts[sums->role]++;
    return 1 + counts[STEP_OCCASIONAL] / MAX(counts[STEP_STEADY], 1);
}

struct prediction *what_if_try(struct measurement *measurement, enum change_kind kind,
                               struct slice name, const struct change *change)
{
    struct what_if *what_if = &measurement->measured->what_if;
    struct timing timing = {0};
    double reach = change->spares_occasional ? reach_of_steady_steps(measurement) : 1;
    double step;
    struct prediction *prediction = NULL;
    if (timing_of_change(measurement->replay, change, &timing) &&
        replay_with_timing(measurement->replay, &timing, &step))
        prediction = what_if_add(what_if, kind, name,
                                 step_after(what_if, measurement->replay->step, step, reach));
    if (prediction)
        prediction->reach = reach;
    if (prediction && keeps_graph(measurement))
        prediction->timing = timing;
    else
        timing_free(&timing);
    return prediction;
}

static bool try_free_input(struct measurement *measurement)
{
    const struct structure *structure = measurement->structure;
    struct change change = NO_CHANGE;
    change.spares_occasional = true;
    VECTOR_EACH (const struct thread, thread, &structure->threads.all) {
        for (size_t i = 0; (thread->kinds & INPUT_WAIT_KINDS) && i < thread->count; i++) {
            const struct span *span = thread_span(structure->trace, thread, i);
            if (span_is(span, INPUT_WAIT_KINDS))
                change_add(&change, structure->trace, span, 0);
        }
    }
    bool ok = (change.spans.count == 0 && !change.failed) ||
              what_if_try(measurement, CHANGE_INPUT, slice_of("input"), &change);
    change_free(&change);
    return ok;
}

static bool is_one_of_several_ranks(const struct measurement *measurement)
{
    VECTOR_EACH (const struct collective, collective, &measurement->trace->collectives)
        if (collective->group_size > 1)
            return true;
    return measurement->options.world_size > 1;
}

/* A rank cannot tell a collective's transfer from its wait for the others, which would remain. */
static bool try_free_communication(struct measurement *measurement)
{
    struct change change = NO_CHANGE;
    change.communication = 0;
    struct prediction *prediction =
        what_if_try(measurement, CHANGE_COMMUNICATION, slice_of("communication"), &change);
    struct what_if *what_if = &measurement->measured->what_if;
    if (prediction)
        what_if->communication_cost = saving_of(what_if, prediction);
    if (prediction && is_one_of_several_ranks(measurement))
        prediction->step = NAN;
    return prediction;
}

/* Without a device the host is the job, and there is no sense in asking what it costs. */
static bool try_changes_around_device(struct measurement *measurement)
{
    struct change host = NO_CHANGE;
    struct change syncs = NO_CHANGE;
    struct change kernels = NO_CHANGE;
    host.host = 0;
    syncs.without_syncs = BIT(SYNC_REASON_COUNT) - 1;
    kernels.kernels = 0.5;
    uint32_t tasks = measurement->replay->graph.tasks;
    if (!(tasks & BIT(TASK_KERNEL)))
        return true;
    if ((tasks & BIT(TASK_SYNC)) &&
        !what_if_try(measurement, CHANGE_SYNCS, slice_of("syncs"), &syncs))
        return false;
    return what_if_try(measurement, CHANGE_HOST, slice_of("host"), &host) &&
           what_if_try(measurement, CHANGE_KERNELS, slice_of("kernels"), &kernels);
}

static bool replay_unchanged(struct measurement *measurement)
{
    struct replay *replay = measurement->replay;
    struct timing *timing = &measurement->measured->what_if.unchanged;
    bool ok = timing_of_change(replay, &NO_CHANGE, timing) &&
              replay_with_timing(replay, timing, &replay->step);
    if (!keeps_graph(measurement))
        timing_free(timing);
    return ok;
}

bool predict_changes(struct measurement *measurement)
{
    struct what_if *what_if = &measurement->measured->what_if;
    what_if->step = measurement->measured->step;
    if (!replay_open(measurement, &measurement->replay, &what_if->refused))
        return false;
    if (measurement->replay) {
        if (!replay_unchanged(measurement) || !try_free_input(measurement) ||
            !try_changes_around_device(measurement))
            return false;
        if ((measurement->replay->graph.tasks & BIT(TASK_COMMUNICATION)) &&
            !try_free_communication(measurement))
            return false;
    }
    return answer_questions(measurement);
}

/* A pipeline's stage cannot be predicted alone: a change would also speed up those it waits for. */
static bool is_stage_of_pipeline(const struct measurement *measurement)
{
    bool exchanges = false;
    VECTOR_EACH (const struct collective, collective, &measurement->trace->collectives)
        exchanges |= collective->type == COLLECTIVE_POINT_TO_POINT;
    const double *average = measurement->measured->average;
    return exchanges && average[PART_COMMUNICATION] > PIPELINE_SHARE * average[METRIC_STEP];
}

static bool leave_to_all_ranks(struct what_if *what_if)
{
    VECTOR_EACH (struct prediction, prediction, &what_if->predictions)
        prediction->step = NAN;
    what_if->refused = strdup("this rank waits in send and recv for others, as a stage of a "
                              "pipeline does, so only all ranks together can tell");
    return what_if->refused;
}

bool measure_what_if(struct measurement *measurement)
{
    struct what_if *what_if = &measurement->measured->what_if;
    struct replay *replay = measurement->replay;
    if (replay && is_stage_of_pipeline(measurement) && !leave_to_all_ranks(what_if))
        return false;
    what_if->world_size = measurement->options.world_size;
    what_if->is_too_large =
        replay && replay->graph.nodes.count > measurement->options.most_nodes_kept;
    if (replay && keeps_graph(measurement)) {
        what_if->graph = replay->graph;
        what_if->origin = (int64_t)((uint64_t)measurement->trace->base + (uint64_t)replay->origin);
        replay->graph = (struct replay_graph){0};
    }
    return what_if_fill_table(what_if, table_of(measurement, TABLE_WHAT_IF));
}
