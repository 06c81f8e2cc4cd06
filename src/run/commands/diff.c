/* `diff`: the comparison of --baseline, explained instead of judged. */
#include "run/baseline.h"
#include "run/memory_changes.h"
#include "run/regression.h"
#include "run/step_times.h"

/* A change that is smaller than this is not worth telling from chance. */
#define SMALLEST_CHANGE 0.02

struct diff_side {
    struct tracefix_report *summary;
    bool is_loaded;
    struct attempts attempts;
    const struct attempt *attempt;
    struct step_times times;
};

static void set_options(struct tracefix_options *options)
{
    /* The sentence and the differences say these, and none is a fault here. */
    static const enum rule told[] = {RULE_REGRESSION, RULE_INCONCLUSIVE, RULE_DEVICES_DIFFER};
    for (size_t i = 0; i < COUNT_OF(told); i++)
        options->rules.ignored[told[i]] = true;
    options->gate.statistic = STATISTIC_MEAN;
}

static void prepare(struct invocation *invocation)
{
    set_options(invocation->options);
}

/* The latest attempt of the side's one run. Otherwise it is left NULL, after a failure. */
static void choose_attempt(struct tracefix_report *report, const char *path, struct diff_side *side)
{
    size_t runs = 0;
    const struct attempt *latest = NULL;
    VECTOR_EACH (const struct attempt, attempt, &side->attempts.all) {
        runs += !attempt->is_superseded;
        latest = attempt->is_superseded ? latest : attempt;
    }
    const char *inside = side->summary->inside;
    if (side->summary->failures.count > 0)
        report_add_failure(report, NULL, side->summary->failures.items[0]);
    else if (side->summary->sharding.shards > 1)
        report_add_failure(report, path,
                           "it is one shard of a summary; --merge the shards, and give the result");
    else if (!latest && has_snapshots(side->summary))
        report_add_failure(report, path,
                           "it is a memory snapshot, which can be compared only with another");
    else if (!latest)
        report_add_failure(report, path,
                           "there are no step times in it; give a trace, a logdir, or what "
                           "`summary --format json` wrote");
    else if (runs > 1)
        report_add_failure(report, path,
                           "it has several runs; give the directory of the one to compare");
    else if (strcmp(inside ? inside : "", report->inside ? report->inside : "") != 0)
        report_add_failure(report, path, "it was saved with another --in than this run has");
    else if (detail_of_attempt(latest) >= DETAIL_PLUGIN)
        report_add_failure(
            report, path,
            "release 1.0 saved it, without causes; `summary --baseline` can still compare with it");
    else
        side->attempt = latest;
}

static bool load_side(struct invocation *invocation, const char *path, struct diff_side *side)
{
    struct tracefix_report *report = invocation->report;
    struct error error = {0};
    side->summary = summary_of_path(invocation, path, &error);
    if (error.kind) {
        report_add_failure(report, path, error.message);
        return true;
    }
    if (!side->summary || !find_timed_attempts(side->summary, &side->attempts))
        return false;
    audience_narrow(&report->audience, side->summary->audience);
    note_superseded(&report->findings, &side->attempts, "the comparison takes");
    side->is_loaded = true;
    return true;
}

static bool has_only_snapshots(const struct diff_side *side)
{
    return side->is_loaded && side->attempts.all.count == 0 && side->summary->failures.count == 0 &&
           side->summary->sharding.shards <= 1 && has_snapshots(side->summary);
}

/* Whether the change is at most twice the median absolute deviations of both sides together. */
static bool is_within_spread(const struct diff_input *input)
{
    double spread = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        for (size_t i = 0; i < input->sides[side].count; i++)
            spread +=
                input->sides[side].items[i]->spread[METRIC_STEP] / (double)input->sides[side].count;
    return input->is_of_steps && fabs(input->time.after - input->time.before) <= 2 * spread;
}

/*
 * Whether the steps of some kind have become slower or faster by more than chance explains. A large
 * change that too few steps cannot prove counts as well, if it stands clear of their spread.
 */
static bool test_change(const struct diff_side *sides, struct diff_input *input)
{
    bool is_unclear = is_within_spread(input);
    const struct step_times *old = &sides[SIDE_OLD].times;
    const struct step_times *new = &sides[SIDE_NEW].times;
    struct step_criteria criteria = {STATISTIC_MEAN, SMALLEST_CHANGE, MAX(new->series.count, 1)};
    for (uint32_t kind = 0; kind < new->series.count; kind++) {
        uint32_t same = old->series.count == 1 && new->series.count == 1
                            ? 0
                            : names_find(&old->kinds, names_get(&new->kinds, kind));
        if (same >= old->series.count)
            continue;
        const struct step_sample *samples[] = {&old->series.items[same].sample,
                                               &new->series.items[kind].sample};
        bool is_faster = new->average[METRIC_STEP] < old->average[METRIC_STEP];
        struct step_comparison result;
        if (!compare_steps(samples[is_faster], samples[!is_faster], criteria, &result))
            return false;
        input->is_beyond_chance |=
            result.verdict >= (is_unclear ? STEPS_SLOWER : STEPS_LIKELY_SLOWER);
    }
    input->is_noise = is_unclear && !input->is_beyond_chance;
    return true;
}

static bool list_figures(const struct attempt *attempt, enum step_detail detail,
                         measured_list *list)
{
    for (size_t i = 0; i < attempt->count; i++) {
        const struct file_report *file = attempt->files[i].file;
        if (file->measured.steps > 0 && has_step_times(file, detail) &&
            !VECTOR_PUSH(list, &file->measured))
            return false;
    }
    return true;
}

/* Those for all ranks together, if the side has ranks. */
static const struct table *predictions_of(const struct diff_side *side)
{
    const struct file_report *file = side->attempt->files->file;
    for (struct run run = {0}; report_next_run(side->summary, &run);)
        if (file >= run.files && file < run.files + run.count && run.ranks &&
            table_rows(&run.ranks->what_if) > 0)
            return &run.ranks->what_if;
    return &file->measured.tables[TABLE_WHAT_IF];
}

static bool explain(struct tracefix_report *report, struct diff_side *sides)
{
    enum step_detail detail =
        MAX(detail_of_attempt(sides[SIDE_OLD].attempt), detail_of_attempt(sides[SIDE_NEW].attempt));
    struct diff_input input = {.what_if = predictions_of(&sides[SIDE_OLD]),
                               .is_of_steps = !is_of_recordings(detail)};
    bool ok = true;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        ok = ok && step_times_collect(sides[side].attempt, detail, &sides[side].times) &&
             list_figures(sides[side].attempt, detail, &input.sides[side]);
    /* Causes are not kept for each kind of step, so what they explain is the mean of all. */
    if (ok && (sides[SIDE_OLD].times.series.count > 1 || sides[SIDE_NEW].times.series.count > 1))
        ok = add_verdict_on_all_steps(report, &sides[SIDE_OLD].times, &sides[SIDE_NEW].times);
    if (ok) {
        input.time = (struct figure_pair){table_number(&report->comparison.verdicts, 0, "before"),
                                          table_number(&report->comparison.verdicts, 0, "after")};
        ok = test_change(sides, &input) && diff_make(&input, &report->diff);
    }
    for (enum side side = 0; side < SIDE_COUNT; side++)
        free((void *)input.sides[side].items);
    return ok;
}

/* The report lists the files of both sides, and so what is wrong with either. */
static bool take_files(struct tracefix_report *report, struct tracefix_report *summary)
{
    if (!VECTOR_RESERVE(&report->files, summary->files.count))
        return false;
    VECTOR_EACH (struct file_report, file, &summary->files) {
        /* A saved summary was made without this run's --ignore. */
        for (enum rule rule = 0; rule < RULE_COUNT; rule++)
            if (report->findings.options->rules.ignored[rule])
                findings_remove(&file->findings, rule);
        report->files.items[report->files.count++] = *file;
    }
    summary->files.count = 0;
    return true;
}

static bool compare_sides(struct tracefix_report *report, struct diff_side *sides)
{
    bool ok = !sides[SIDE_OLD].attempt || !sides[SIDE_NEW].attempt ||
              (judge_attempt(report, sides[SIDE_OLD].attempt, sides[SIDE_NEW].attempt) &&
               (report->failures.count > 0 || explain(report, sides)));
    /* The ledger has taken its place, and knows what has only moved. */
    table_free(&report->comparison.changes);
    report->comparison.changes = (struct table){0};
    return ok;
}

struct tracefix_report *diff_of_summaries(struct tracefix_report *const *summaries,
                                          const char *const *paths,
                                          const struct tracefix_options *options)
{
    struct tracefix_report *report = calloc(1, sizeof *report);
    if (!report)
        return NULL;
    struct tracefix_options own = {0};
    options_borrow(&own, options);
    set_options(&own);
    report->command = TRACEFIX_DIFF;
    report->findings.options = &own;
    const char *inside = summaries[SIDE_NEW]->inside;
    bool ok = !inside || (report->inside = strdup(inside));
    struct diff_side sides[SIDE_COUNT] = {0};
    for (enum side side = 0; ok && side < SIDE_COUNT; side++) {
        sides[side].summary = summaries[side];
        ok = find_timed_attempts(summaries[side], &sides[side].attempts);
        if (ok)
            choose_attempt(report, paths[side], &sides[side]);
    }
    ok = ok && compare_sides(report, sides) && !report->findings.failed;
    for (struct diff_side *side = sides; side < sides + SIDE_COUNT; side++) {
        step_times_free(&side->times);
        attempts_free(&side->attempts);
    }
    report->findings.options = NULL;
    if (ok)
        return report;
    tracefix_report_free(report);
    return NULL;
}

static void run(struct invocation *invocation, const char *const *paths, size_t count)
{
    struct tracefix_report *report = invocation->report;
    if (count != SIDE_COUNT) {
        report_add_failure(report, NULL, "diff needs two paths, the older first");
        return;
    }
    struct diff_side sides[SIDE_COUNT] = {0};
    bool ok = load_side(invocation, paths[SIDE_OLD], &sides[SIDE_OLD]) &&
              load_side(invocation, paths[SIDE_NEW], &sides[SIDE_NEW]);
    if (ok && has_only_snapshots(&sides[SIDE_OLD]) && has_only_snapshots(&sides[SIDE_NEW]))
        diff_snapshots(report, sides[SIDE_OLD].summary, sides[SIDE_NEW].summary);
    else
        for (enum side side = 0; ok && side < SIDE_COUNT; side++)
            if (sides[side].is_loaded)
                choose_attempt(report, paths[side], &sides[side]);
    ok = ok && compare_sides(report, sides);
    for (struct diff_side *side = sides; side < sides + SIDE_COUNT; side++) {
        ok = ok && (!side->summary || take_files(report, side->summary));
        step_times_free(&side->times);
        attempts_free(&side->attempts);
        tracefix_report_free(side->summary);
    }
    report->findings.failed |= !ok;
}

const struct command_type diff_command = {
    .kind = TRACEFIX_DIFF, .only_figures = true, .prepare = prepare, .run = run};
