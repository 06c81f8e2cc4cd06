#include <inttypes.h>

#include "analyze/measurement.h"
#include "base/threads.h"
#include "model/recording.h"

const struct table_type *const table_types[] = {
#define ANALYSIS(function, round)
#define TABLE(id, table_type) &(table_type),
#include "analyze/analyses.def"
#undef TABLE
#undef ANALYSIS
};

void measured_start(struct measured *measured)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        measured->tables[id].type = table_types[id];
    measured->first_token = measured->further_token = NAN;
    measured->what_if.communication_cost = NAN;
}

void measured_free(struct measured *measured)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        table_free(&measured->tables[id]);
    what_if_free(&measured->what_if);
    occasional_work_free(&measured->occasional_work);
    free(measured->intervals.items);
    free(measured->memory_picture);
    free(measured->leads.items);
}

const char *remark_of_kind(const struct measured *measured, const char *kind)
{
    const struct table *remarks = &measured->tables[TABLE_REMARKS];
    for (size_t row = 0; row < table_rows(remarks); row++)
        if (strcmp(table_text(remarks, row, "kind"), kind) == 0)
            return table_text(remarks, row, "description");
    return NULL;
}

const char *why_steps_are_partial(const struct measured *measured)
{
    return remark_of_kind(measured, "left-out")
               ? "the inferred steps leave out much of the work; choose a range with `summary --in "
                 "NAME`, or all with --ignore inferred-steps"
               : NULL;
}

struct step_sums *sums_of_step(const struct measurement *measurement, const struct scope *scope,
                               size_t position)
{
    if (measurement->structure->steps->scopes.count > 1)
        position =
            map_get(&measurement->steps_by_number, (uint64_t)scope->steps.items[position].number);
    return &measurement->steps.items[position];
}

struct range time_in_window(const struct measurement *measurement, const struct span *work)
{
    const struct scope *scope = scope_of_device(
        measurement->structure->steps, trace_track(measurement->trace, work->track)->device);
    if (!scope || !is_selected(measurement->structure, work))
        return NO_RANGE;
    struct range time = host_time(measurement->trace, work);
    if (measurement->structure->steps->is_narrowed)
        time = ranges_clip(&measurement->structure->steps->window, time);
    return (struct range){MAX(time.start, scope_window(scope).start),
                          MIN(time.end, scope_window(scope).end)};
}

bool communicates(const struct measurement *measurement, const struct span *work)
{
    /* NCCL's copy engines run no kernel, so a copy counts too. */
    if (work->kind != KIND_KERNEL && work->kind != KIND_MEMCPY)
        return span_is(work, COMMUNICATION_KERNEL_KINDS);
    const struct span *launch = launch_of(measurement->trace, work);
    const struct tree_node *node = launch ? node_of(measurement->structure, launch) : NULL;
    return node && node->is_in_collective;
}

struct short_string device_label(const struct trace *trace, uint32_t device)
{
    return format_short("%s %" PRId64, trace_backend(trace)->device,
                        trace->devices.items[device].number);
}

static bool list_steps(struct measurement *measurement)
{
    bool has_several = measurement->structure->steps->scopes.count > 1;
    VECTOR_EACH (const struct scope, scope, &measurement->structure->steps->scopes) {
        for (size_t i = 0; i < scope->steps.count; i++) {
            const struct step *step = &scope->steps.items[i];
            bool is_new = map_get(&measurement->steps_by_number, (uint64_t)step->number) == NONE;
            if (is_new && has_several &&
                !map_put(&measurement->steps_by_number, (uint64_t)step->number,
                         (uint32_t)measurement->steps.count))
                return false;
            if (is_new && !VECTOR_PUSH(&measurement->steps, (struct step_sums){step}))
                return false;
            struct step_sums *sums = sums_of_step(measurement, scope, i);
            sums->scopes++;
            sums->length += time_measured(measurement, step->bounds);
            sums->metrics[METRIC_STEP] += time_measured(measurement, step_time(step));
        }
    }
    measurement->measured->steps = measurement->steps.count;
    VECTOR_EACH (const struct step_sums, sums, &measurement->steps)
        measurement->measured->window += step_length(sums);
    return true;
}

/* Kineto can close the last step only when the file is written, long after it stopped recording. */
static bool last_step_outlasts_recording(const struct measurement *measurement)
{
    const struct trace *trace = measurement->trace;
    const struct step *last = &VECTOR_LAST(&measurement->structure->steps->scopes.items[0].steps);
    struct range recording = NO_RANGE;
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        for (size_t i = 0; (track->kinds & KIND_BIT(KIND_RECORDING)) && i < track->count; i++)
            if (track_span(trace, track, i)->kind == KIND_RECORDING)
                range_include(&recording, track_span(trace, track, i)->start,
                              track_span(trace, track, i)->end);
    if (last->marked < recording.start || last->marked > recording.end)
        return false;
    VECTOR_EACH (const struct marker, marker, &trace->steps)
        if (marker->time.start == last->marked &&
            marker->time.end - recording.end > range_length(recording))
            return true;
    return false;
}

static const char *doubt_about(const struct measurement *measurement, kind_set kinds,
                               enum metric metric)
{
    const struct trace *trace = measurement->trace;
    const char *loss = why_device_time_is_wrong(&measurement->losses);
    if (lacks_whole_step(trace))
        return no_whole_step;
    if (steps_cover_little(measurement->structure->steps))
        return "the step markers miss most of the work";
    if (last_step_outlasts_recording(measurement))
        return "the last step's marker ends long after the recording did";
    if (trace->lacks_ids && trace->kernel_count > 0)
        return "this copy was written with --lean";
    if (metric == METRIC_STEP)
        return NULL;
    if (!is_understood(trace))
        return "the trace is of no framework that tracefix knows";
    if (loss)
        return loss;
    /* Collectives are few and long, so no loss among them is too small to matter. */
    if (metric == PART_COMMUNICATION && measurement->losses.collectives.count > 0)
        return "the kernel of a collective was not recorded";
    if ((metric <= PART_MEMSET || metric == METRIC_GPU) && !(kinds & DEVICE_KINDS))
        return "the trace has no device work";
    if (metric == PART_RUNTIME && !(kinds & CALL_KINDS))
        return "the trace has no runtime calls";
    if (metric == PART_DATALOADER &&
        !(kinds & (KIND_BIT(KIND_DATALOADER) | KIND_BIT(KIND_DATASET_WAIT))))
        return "the trace has no calls of a DataLoader, tf.data or Grain";
    if (metric == PART_CPU && !(kinds & KIND_BIT(KIND_OPERATOR)))
        return "the trace has no operators";
    return NULL;
}

static const struct analysis {
    bool (*run)(struct measurement *measurement);
    unsigned round;
} analyses[] = {
#define ANALYSIS(function, round) {function, round},
#define TABLE(id, type)
#include "analyze/analyses.def"
#undef TABLE
#undef ANALYSIS
};

struct round {
    struct measurement *measurement;
    unsigned number;
};

static bool run_analysis(void *context, size_t position)
{
    const struct round *round = context;
    return analyses[position].round != round->number || analyses[position].run(round->measurement);
}

/* The tables of thousands of ranks are kept until the report, so their spare room adds up. */
static bool shrink_to_fit(struct table *table)
{
    if (table->cells.count == 0)
        return true;
    struct cell *cells = realloc(table->cells.items, table->cells.count * sizeof *cells);
    if (!cells)
        return false;
    table->cells.items = cells;
    table->cells.capacity = table->cells.count;
    return true;
}

bool measure(const struct structure *structure, struct measure_options options,
             struct measured *measured)
{
    const struct trace *trace = structure->trace;
    assert(structure->steps->scopes.count > 0);
    struct measurement measurement = {.structure = structure,
                                      .trace = trace,
                                      .options = options,
                                      .measured = measured,
                                      .losses = find_losses(trace)};
    measured_start(measured);
    measured->has_markers = structure->steps->has_markers;
    measured->unmarked_recording = (double)structure->steps->unmarked_recording;
    bool ok = list_steps(&measurement) && tree_sums_make(structure, &measurement.tree) &&
              kernel_names_make(trace, &measurement.kernel_names) &&
              classify_kernels(&measurement) && assign_roles(&measurement);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        measured->doubts[metric] = doubt_about(&measurement, structure->kinds, metric);

    unsigned last_round = analyses[COUNT_OF(analyses) - 1].round;
    for (struct round round = {&measurement, 1}; ok && round.number <= last_round; round.number++)
        ok = team_run_each(threads_worth_using(trace, options.threads), COUNT_OF(analyses),
                           run_analysis, &round);
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        ok = ok && !measured->tables[id].failed && shrink_to_fit(&measured->tables[id]);
    diagnosis_free(measurement.diagnosis);
    kernel_names_free(&measurement.kernel_names);
    free(measurement.classes);
    free(measurement.shares_of_peak);
    replay_close(measurement.replay);
    tree_sums_free(&measurement.tree);
    free(measurement.steps.items);
    free(measurement.start_up.items);
    free(measurement.occasional.items);
    map_free(&measurement.steps_by_number);
    return ok;
}
