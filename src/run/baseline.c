/* summary --baseline. */
#include "analyze/changes.h"
#include "report/digest.h"
#include "report/saved.h"
#include "run/run.h"

static struct tracefix_report *summarize_path(const char *path,
                                              const struct tracefix_options *given)
{
    struct tracefix_options options = {.target = TARGET_UNSET,
                                       .rank = -1,
                                       .shards = 1,
                                       .jobs = given->jobs,
                                       .infer_steps = given->infer_steps,
                                       .shapes = given->shapes,
                                       .top = given->top,
                                       .has_steps = given->has_steps,
                                       .first_step = given->first_step,
                                       .last_step = given->last_step};
    return tracefix_run(TRACEFIX_SUMMARY, &path, 1, &options);
}

/* A saved summary, or a fresh one of a trace or a logdir. NULL after an error. */
static struct tracefix_report *summary_of(const struct tracefix_options *given, struct error *error)
{
    if (path_is_directory(given->baseline))
        return summarize_path(given->baseline, given);
    /* A pipe is copied to a file, since its start has to be seen before it is read. */
    struct source source;
    struct tracefix_report *report = NULL;
    if (source_open(&source, given->baseline, true, NULL, error)) {
        struct stat status;
        struct short_string copy = format_short("/dev/fd/%d", source.fd);
        const char *path = stat(given->baseline, &status) == 0 && S_ISREG(status.st_mode)
                               ? given->baseline
                               : copy.text;
        if (!is_saved_report(buffer_slice(&source.head)))
            report = summarize_path(path, given);
        else if ((report = calloc(1, sizeof *report)))
            saved_report_load(path, report, error);
    }
    source_close(&source);
    return report;
}

/* Growth within this many times the steps' median distance from their median may be noise. */
#define SPREADS 3

/* The mean over the files of a report. */
struct figures {
    measured_list measured;
    size_t count;
    double average[METRIC_COUNT], median[METRIC_COUNT], spread[METRIC_COUNT];
};

/*
 * A summary that release 1.0 saved has only the plugin's figures, which compare with nothing else.
 */
static bool add_up(const struct tracefix_report *report, bool as_plugin, struct figures *figures)
{
    VECTOR_EACH (const struct file_report, file, &report->files)
        figures->count += as_plugin ? file->overview.kept > 0 : file->measured.steps > 0;
    VECTOR_EACH (const struct file_report, file, &report->files) {
        if (as_plugin ? file->overview.kept == 0 : file->measured.steps == 0)
            continue;
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
            figures->average[metric] +=
                (as_plugin ? file->overview.average : file->measured.average)[metric] /
                (double)figures->count;
            figures->median[metric] +=
                (as_plugin ? file->overview.average : file->measured.median)[metric] /
                (double)figures->count;
            figures->spread[metric] += file->measured.spread[metric] / (double)figures->count;
        }
        if (!as_plugin && !VECTOR_PUSH(&figures->measured, &file->measured))
            return false;
    }
    return true;
}

static const struct file_report *first_with_figures(const struct tracefix_report *report)
{
    VECTOR_EACH (const struct file_report, file, &report->files)
        if (file->overview.kept > 0 || file->measured.steps > 0)
            return file;
    return NULL;
}

/* "" for a device without a name. */
static const char *device_of(const struct file_report *file)
{
    const struct table *devices =
        file->measured.steps > 0 ? &file->measured.tables[TABLE_DEVICES] : &file->overview.devices;
    return table_rows(devices) > 0 ? table_text(devices, 0, "name") : "the CPU alone";
}

static void check_devices(struct tracefix_report *report, const struct tracefix_report *baseline,
                          struct slice path)
{
    const char *before = device_of(first_with_figures(baseline));
    const char *now = device_of(first_with_figures(report));
    if (*before && *now && strcmp(before, now) != 0)
        findings_add_at(&report->findings, RULE_DEVICES_DIFFER, path, 1,
                        "this ran on %s, but the baseline on %s", now, before);
}

static bool has_grown(const struct figures *before, const struct figures *now, enum metric metric,
                      double tolerance)
{
    double noise = SPREADS * MAX(before->spread[metric], now->spread[metric]);
    /* A saved figure has been rounded to a nanosecond. */
    double allowed = MAX(tolerance * before->average[METRIC_STEP], noise) + 1;
    if (now->average[metric] - before->average[metric] <= allowed)
        return false;
    /*
     * A stall moves time from part to part. Unless the step grew, the usual step must show it too.
     */
    return metric == METRIC_STEP || has_grown(before, now, METRIC_STEP, tolerance) ||
           now->median[metric] - before->median[metric] > allowed;
}

static void check_growth(struct tracefix_report *report, const struct figures *before,
                         const struct figures *now, struct slice path)
{
    const struct table *changes = &report->changes;
    struct buffer culprit = {0};
    if (table_rows(changes) > 0 &&
        table_number(changes, 0, "after") > table_number(changes, 0, "before"))
        buffer_printf(&culprit, "; %s grew most, from %s to %s a step",
                      table_text(changes, 0, "name"),
                      format_time(table_number(changes, 0, "before")).text,
                      format_time(table_number(changes, 0, "after")).text);
    double tolerance = report->findings.options->tolerance;
    for (enum metric metric = 0; metric <= METRIC_STEP; metric++) {
        if (has_grown(before, now, metric, tolerance))
            findings_add_at(&report->findings, RULE_REGRESSION, path, 1,
                            "%s time went from %s to %s, which is %s of the baseline's step, with "
                            "a tolerance of %s%s",
                            metric_labels[metric], format_time(before->average[metric]).text,
                            format_time(now->average[metric]).text,
                            format_change(report, metric).text, format_share(tolerance).text,
                            buffer_text(&culprit));
    }
    report->findings.failed |= culprit.failed;
    buffer_free(&culprit);
}

static void compare(struct tracefix_report *report, const struct tracefix_report *baseline)
{
    bool as_plugin = first_with_figures(baseline)->measured.steps == 0;
    struct figures before = {0};
    struct figures now = {0};
    bool ok = add_up(baseline, as_plugin, &before) && add_up(report, as_plugin, &now) &&
              (before.measured.count == 0 || now.measured.count == 0 ||
               find_changes(&before.measured, &now.measured, &report->changes));
    report->findings.failed |= !ok;
    report->has_baseline = true;
    memcpy(report->baseline, before.average, sizeof report->baseline);
    memcpy(report->against_baseline, now.average, sizeof report->against_baseline);
    const char *first = first_with_figures(report)->path;
    struct slice path = now.count > 1 ? path_parent(slice_of(first)) : slice_of(first);
    check_devices(report, baseline, path);
    check_growth(report, &before, &now, path);
    free(before.measured.items);
    free(now.measured.items);
}

void compare_with_baseline(struct tracefix_report *report)
{
    if (!first_with_figures(report))
        return;
    const char *path = report->findings.options->baseline;
    struct error error = {0};
    struct tracefix_report *baseline = summary_of(report->findings.options, &error);
    if (error.kind)
        report_add_failure(report, path, error.message);
    else if (!baseline)
        report->findings.failed = true;
    else if (first_with_figures(baseline))
        compare(report, baseline);
    else if (baseline->failures.count > 0)
        report_add_failure(report, NULL, baseline->failures.items[0]);
    else
        report_add_failure(report, path,
                           "there are no step times in it; a baseline is a trace, or what `summary "
                           "--format json` wrote");
    tracefix_report_free(baseline);
}
