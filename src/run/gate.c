#include "run/gate.h"

#include "analyze/changes.h"
#include "report/digest.h"
#include "run/step_times.h"

/* The most false alarms that noise may raise, where it is larger than the tolerance. */
#define ALLOWED_CHANCE 0.01

static const struct column columns[] = {
    {"path", NULL, UNIT_TEXT},
    {"name", "Mean step", UNIT_TEXT},
    {"before", "Baseline", UNIT_DURATION},
    {"before_count", "Steps", UNIT_NUMBER},
    {"after", "Now", UNIT_DURATION},
    {"after_count", "Steps", UNIT_NUMBER},
    {"change", "Change", UNIT_TEXT},
    {"verdict", "Verdict", UNIT_TEXT},
};
static const struct table_type verdicts_table = {"verdicts", "Each kind of step", COLUMNS(columns),
                                                 .brief = 16};

struct comparison {
    struct tracefix_report *report;
    struct slice path;
    enum step_detail detail;
    bool is_same_trace; /* it seems; and a later release may find other steps in it */
    struct step_times before, now;
    size_t kinds; /* that both have */
    struct table changes;
    struct buffer explanation;
};

struct slice launch_path(const struct job_launch *launch)
{
    struct slice first = slice_of(launch->files->file->path);
    return launch->count > 1 ? path_parent(first) : first;
}

/* "" for a device without a name. */
static const char *device_of(const struct file_report *file)
{
    const struct table *devices =
        file->measured.steps > 0 ? &file->measured.tables[TABLE_DEVICES] : &file->overview.devices;
    return table_rows(devices) > 0 ? table_text(devices, 0, "name") : "the CPU alone";
}

static void check_devices(struct findings *findings, const struct job_launch *before,
                          const struct job_launch *now)
{
    const char *old = device_of(before->files->file);
    const char *new = device_of(now->files->file);
    if (*old && *new &&strcmp(old, new) != 0)
        findings_add_at(findings, RULE_DEVICES_DIFFER, launch_path(now), 1,
                        "this ran on %s, but the baseline on %s", new, old);
}

static bool list_measured(const struct job_launch *launch, measured_list *list)
{
    for (size_t i = 0; i < launch->count; i++) {
        const struct measured *measured = &launch->files[i].file->measured;
        if (measured->steps > 0 && !VECTOR_PUSH(list, measured))
            return false;
    }
    return true;
}

static bool explain(struct comparison *comparison, const struct job_launch *before,
                    const struct job_launch *now)
{
    const double *old = comparison->before.average;
    const double *new = comparison->now.average;
    enum metric most = 0;
    for (enum metric part = 1; part < PART_COUNT; part++)
        most = new[part] - old[part] > new[most] - old[most] ? part : most;
    if (new[most] > old[most])
        buffer_printf(&comparison->explanation, "; %s time went from %s to %s", metric_labels[most],
                      format_time(old[most]).text, format_time(new[most]).text);
    if (comparison->detail >= DETAIL_PLUGIN)
        return true;
    measured_list sides[2] = {0};
    bool ok = list_measured(before, &sides[0]) && list_measured(now, &sides[1]) &&
              find_changes(&sides[0], &sides[1], comparison->detail != DETAIL_RECORDING,
                           &comparison->changes, &comparison->explanation);
    free(sides[0].items);
    free(sides[1].items);
    return ok;
}

/* The baseline's steps of a kind that this launch has, or NULL. */
static const struct sample *counterpart_of(const struct comparison *comparison, uint32_t kind)
{
    const struct step_times *before = &comparison->before;
    /* The profiler's own steps are of no kind in particular, so they compare with any one kind. */
    bool is_plain = names_find(&before->kinds, slice_of("step")) != NONE ||
                    names_find(&comparison->now.kinds, slice_of("step")) != NONE;
    if (before->series.count == 1 && comparison->now.series.count == 1 &&
        (is_plain || comparison->is_same_trace))
        return &before->series.items[0].sample;
    uint32_t found = names_find(&before->kinds, names_get(&comparison->now.kinds, kind));
    return found < before->series.count ? &before->series.items[found].sample : NULL;
}

static struct short_string format_growth(const struct sample *before, const struct sample *now)
{
    double percent = 100 * (now->mean - before->mean) / MAX(before->mean, 1);
    /* Or a tiny decrease would read -0.0%. */
    return format_short("%+.1f%%", fabs(percent) < 0.05 ? 0 : percent);
}

/* Returns the verdict, and adds a finding unless it is "ok". */
static const char *judge(struct comparison *comparison, const char *subject,
                         const struct sample *before, const struct sample *now)
{
    struct findings *findings = &comparison->report->findings;
    double tolerance = findings->options->tolerance;
    /* A saved figure has been rounded to a nanosecond. */
    if (now->mean - before->mean <= tolerance * before->mean + 1)
        return "ok";
    struct short_string from = format_time(before->mean);
    struct short_string to = format_time(now->mean);
    if (chance_of_growth(before, now) * (double)comparison->kinds < ALLOWED_CHANCE) {
        findings_add_at(findings, RULE_REGRESSION, comparison->path, 1,
                        "%s went from %s to %s (%s), with a tolerance of %s%s", subject, from.text,
                        to.text, format_growth(before, now).text, format_share(tolerance).text,
                        buffer_text(&comparison->explanation));
        return "regression";
    }
    findings_add_at(findings, RULE_INCONCLUSIVE, comparison->path, 1,
                    "%s went from %s to %s (%s), but with %s before and %s now, as uneven as "
                    "these, that could be chance; about %s on each side would tell",
                    subject, from.text, to.text, format_growth(before, now).text,
                    format_count(before->count, "step").text, format_number(now->count).text,
                    format_count(count_that_would_tell(before, now), "step").text);
    return "inconclusive";
}

static void judge_kind(struct comparison *comparison, uint32_t kind)
{
    const struct sample *before = counterpart_of(comparison, kind);
    const struct sample *now = &comparison->now.series.items[kind].sample;
    struct slice name = names_get(&comparison->now.kinds, kind);
    struct table *verdicts = &comparison->report->verdicts;
    if (!before) {
        TABLE_ADD(verdicts, TEXT(comparison->path), TEXT(name), NUMBER(NAN), NUMBER(0),
                  NUMBER(now->mean), NUMBER(now->count), TEXT(EMPTY_SLICE), TEXT(slice_of("new")));
        return;
    }
    bool is_whole = is_of_recordings(comparison->detail);
    struct short_string subject =
        comparison->now.series.count > 1
            ? format_short("the mean %.*s step", SLICE_ARGS(utf8_prefix(name, 60)))
            : format_short(is_whole ? "the whole recording" : "the mean step");
    const char *verdict = judge(comparison, subject.text, before, now);
    struct short_string growth = format_growth(before, now);
    name = name.size > 0 ? name : slice_of(is_whole ? "whole recording" : "all steps");
    TABLE_ADD(verdicts, TEXT(comparison->path), TEXT(name), NUMBER(before->mean),
              NUMBER(before->count), NUMBER(now->mean), NUMBER(now->count),
              TEXT(slice_of(growth.text)), TEXT(slice_of(verdict)));
}

static void keep_if_worst(struct comparison *comparison)
{
    struct tracefix_report *report = comparison->report;
    const double *old = comparison->before.average;
    const double *new = comparison->now.average;
    if (report->has_baseline &&
        new[METRIC_STEP] / MAX(old[METRIC_STEP], 1) <=
            report->against_baseline[METRIC_STEP] / MAX(report->baseline[METRIC_STEP], 1))
        return;
    report->has_baseline = true;
    memcpy(report->baseline, old, sizeof report->baseline);
    memcpy(report->against_baseline, new, sizeof report->against_baseline);
    table_free(&report->changes);
    report->changes = comparison->changes;
    comparison->changes = (struct table){0};
}

static bool compare(struct comparison *comparison, const struct job_launch *before,
                    const struct job_launch *now)
{
    if (!step_times_collect(before, comparison->detail, &comparison->before) ||
        !step_times_collect(now, comparison->detail, &comparison->now) ||
        !explain(comparison, before, now))
        return false;
    for (uint32_t kind = 0; kind < comparison->now.series.count; kind++)
        comparison->kinds += counterpart_of(comparison, kind) != NULL;
    /* Steps that a program marks cannot be held against a recording of an unknown number. */
    bool is_lopsided =
        is_of_recordings(comparison->detail) && !comparison->is_same_trace &&
        (before->files->file->shown.steps > 0) != (now->files->file->shown.steps > 0);
    if (comparison->kinds == 0 || is_lopsided) {
        report_add_failure(comparison->report, now->files->file->path,
                           "it has no kind of step in common with the baseline, so the two cannot "
                           "be compared; record the baseline again");
        return true;
    }
    comparison->report->verdicts.type = &verdicts_table;
    for (uint32_t kind = 0; kind < comparison->now.series.count; kind++)
        judge_kind(comparison, kind);
    check_devices(&comparison->report->findings, before, now);
    keep_if_worst(comparison);
    return !comparison->explanation.failed && !comparison->report->verdicts.failed;
}

bool judge_launch(struct tracefix_report *report, const struct job_launch *before,
                  const struct job_launch *now)
{
    struct comparison comparison = {
        .report = report,
        .path = launch_path(now),
        .detail = MAX(detail_of_launch(before), detail_of_launch(now)),
        .is_same_trace = before->files->file->shown.events == now->files->file->shown.events &&
                         before->files->file->shown.kernels == now->files->file->shown.kernels,
    };
    bool ok = compare(&comparison, before, now);
    step_times_free(&comparison.before);
    step_times_free(&comparison.now);
    table_free(&comparison.changes);
    buffer_free(&comparison.explanation);
    return ok;
}
