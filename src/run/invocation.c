/* tracefix_run(): what is done before and after any command. */
#include "run/invocation.h"

#include "io/codec.h"
#include "privacy/mask.h"
#include "run/gate.h"
#include "run/timelines.h"

static const struct command_type *const commands[] = {
    [TRACEFIX_CHECK] = &check_command,   [TRACEFIX_SCAN] = &scan_command,
    [TRACEFIX_REPAIR] = &repair_command, [TRACEFIX_SUMMARY] = &summary_command,
    [TRACEFIX_MERGE] = &merge_command,   [TRACEFIX_COMBINE] = &combine_command,
    [TRACEFIX_EXPORT] = &export_command, [TRACEFIX_DIFF] = &diff_command,
};

const char *tracefix_version(void)
{
    return TRACEFIX_VERSION;
}

const char *tracefix_codec(void)
{
    return codec_name;
}

/* Says why the options cannot all be honoured, or returns NULL. */
static const char *contradiction_in(const struct invocation *invocation)
{
    const struct tracefix_options *options = invocation->options;
    const struct command_type *command = invocation->command;
    if (options->gate.has_tolerance && !options->gate.baseline)
        return "--tolerance needs a --baseline to compare with";
    if (options->gate.statistic != STATISTIC_MEAN && options->gate.budgets.count == 0 &&
        !options->gate.baseline)
        return "--statistic needs a limit to hold: --max, --min or --baseline";
    if (options->edits.lean && viewer_of(options->rules.target)->lean_size_limit == 0)
        return "--lean is for Perfetto only; the other viewers need the ids that it leaves out";
    if (options->gate.baseline && options->work.shards > 1)
        return "--baseline compares whole runs; give it to --merge instead of to each shard";
    const char *refusal = command->refusal ? command->refusal(options) : NULL;
    if (refusal)
        return refusal;
    if (options->measuring.inside && options->measuring.questions.count > 0)
        return "--what-if predicts whole steps, and --in leaves only parts; give one or the other";
    return gate_contradiction(options);
}

/* False if memory ran out. */
static bool start_report(struct tracefix_report *report, const struct tracefix_options *options)
{
    report->strict = options->rules.strict;
    report->has_budgets = options->gate.budgets.count > 0;
    report->findings = (struct findings){.options = options, .target = options->rules.target};
    report->sharding.shard = options->work.shard;
    report->sharding.shards = options->work.shards;
    report->sharding.ignore_fixable = options->rules.ignore_fixable;
    memcpy(report->sharding.ignored, options->rules.ignored, sizeof report->sharding.ignored);
    struct buffer demands = {0};
    options_describe_demands(&options->gate, &demands);
    report->sharding.demands = buffer_take(&demands);
    return report->sharding.demands &&
           (!options->measuring.inside ||
            (report->inside = mask_to_string(slice_of(options->measuring.inside))));
}

static int by_rank(const void *first, const void *second)
{
    const struct file_report *a = first;
    const struct file_report *b = second;
    return a->shown.rank != b->shown.rank ? COMPARE(a->shown.rank, b->shown.rank)
                                          : COMPARE(a->order, b->order);
}

static void finish_report(struct tracefix_report *report)
{
    /* Names put rank 10 before rank 2. */
    for (struct run run = {0};
         report->by_run && report->sharding.shards == 1 && report_next_run(report, &run);)
        qsort(report->files.items + (run.files - report->files.items), run.count, sizeof *run.files,
              by_rank);
    findings_finish(&report->findings);
    VECTOR_EACH (struct file_report, file, &report->files)
        file_report_publish(file);
}

static void run_command(struct invocation *invocation, const char *const *paths, size_t count)
{
    const struct tracefix_options *options = invocation->options;
    struct tracefix_report *report = invocation->report;
    const char *contradiction = contradiction_in(invocation);
    if (contradiction) {
        report_add_failure(report, NULL, contradiction);
        return;
    }
    for (size_t i = 0; i < count; i++)
        audience_narrow(&report->audience, audience_of(paths[i]));
    if (options->measuring.graphs_from)
        audience_narrow(&report->audience, audience_of(options->measuring.graphs_from));
    if (options->writing.output && stat(options->writing.output, &invocation->output_at_start) != 0)
        invocation->output_at_start = (struct stat){0};
    invocation->command->run(invocation, paths, count);
    if (!invocation->must_restart && !report->findings.failed)
        finish_report(report);
}

/* The invocation has its command, its meter, an empty inventory and the joined files. */
static struct tracefix_report *run_once(struct invocation *invocation, const char *const *paths,
                                        size_t count, const struct tracefix_options *options)
{
    const struct command_type *command = invocation->command;
    struct tracefix_report *report = calloc(1, sizeof *report);
    if (!report)
        return NULL;
    struct tracefix_options own = {0};
    options_borrow(&own, options);
    own.measuring.summary |= command->only_figures;
    if (own.rules.target == TARGET_UNSET && own.edits.lean)
        own.rules.target = TARGET_PERFETTO;
    report->command = command->kind;
    report->top = own.measuring.top;
    report->tables = own.measuring.tables;
    invocation->options = &own;
    invocation->report = report;
    if (command->prepare)
        command->prepare(invocation);

    bool ok = start_report(report, &own);
    if (ok)
        run_command(invocation, paths, count);
    free(invocation->clock_shifts);
    invocation->options = NULL;
    report->findings.options = NULL;
    VECTOR_EACH (struct file_report, file, &report->files)
        file->findings.options = NULL;
    if (ok && !report->findings.failed && !invocation->must_restart)
        return report;
    tracefix_report_free(report);
    return NULL;
}

static struct tracefix_report *run_until(const atomic_bool *cancelled,
                                         enum tracefix_command command, const char *const *paths,
                                         size_t count, const struct tracefix_options *options,
                                         struct inventory *inventory)
{
    struct names joined_files = {0};
    for (;;) {
        struct invocation invocation = {
            .command = commands[command],
            .meter = {.show = options->work.show_progress,
                      .context = options->work.progress_context,
                      .cancelled = cancelled,
                      .lock = PTHREAD_MUTEX_INITIALIZER},
            .inventory = inventory,
            .destinations.lock = PTHREAD_MUTEX_INITIALIZER,
            .joined_files = &joined_files,
        };
        struct tracefix_report *report = run_once(&invocation, paths, count, options);
        if (!invocation.must_restart) {
            names_free(&joined_files);
            return report;
        }
        inventory_free(inventory);
        *inventory = (struct inventory){0};
    }
}

struct tracefix_report *run_keeping_inventory(enum tracefix_command command,
                                              const char *const *paths, size_t count,
                                              const struct tracefix_options *options,
                                              struct inventory *inventory)
{
    return run_until(&options->cancelled, command, paths, count, options, inventory);
}

struct tracefix_report *tracefix_run(enum tracefix_command command, const char *const *paths,
                                     size_t count, const struct tracefix_options *options)
{
    struct inventory inventory = {0};
    struct tracefix_report *report =
        run_keeping_inventory(command, paths, count, options, &inventory);
    if (report && options->view.timeline &&
        !embed_timelines(&(struct finished_run){report, &inventory, options})) {
        tracefix_report_free(report);
        report = NULL;
    }
    inventory_free(&inventory);
    return report;
}

struct tracefix_report *run_within(const struct invocation *invocation,
                                   enum tracefix_command command, const char *const *paths,
                                   size_t count, const struct tracefix_options *options)
{
    struct inventory inventory = {0};
    struct tracefix_report *report =
        run_until(invocation->meter.cancelled, command, paths, count, options, &inventory);
    inventory_free(&inventory);
    return report;
}
