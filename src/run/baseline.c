/* summary --baseline. */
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
                                       .infer_steps = given->infer_steps};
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

static void load_baseline(struct tracefix_report *report)
{
    const char *path = report->findings.options->baseline;
    struct error error = {0};
    struct tracefix_report *baseline = summary_of(report->findings.options, &error);
    if (error.kind)
        report_add_failure(report, path, error.message);
    else if (!baseline)
        report->findings.failed = true;
    else if (report_average(baseline, report->baseline))
        report->has_baseline = true;
    else if (baseline->failures.count > 0)
        report_add_failure(report, NULL, baseline->failures.items[0]);
    else
        report_add_failure(report, path,
                           "there are no step times in it; a baseline is a trace, or what `summary "
                           "--format json` wrote");
    tracefix_report_free(baseline);
}

void compare_with_baseline(struct tracefix_report *report)
{
    const struct tracefix_options *options = report->findings.options;
    double average[METRIC_COUNT];
    if (report_average(report, average))
        load_baseline(report);
    /* A saved figure has been rounded to a nanosecond. */
    double allowed = options->tolerance * report->baseline[METRIC_STEP] + 1;
    for (enum metric metric = 0; report->has_baseline && metric <= METRIC_STEP; metric++)
        if (average[metric] - report->baseline[metric] > allowed)
            findings_add_at(&report->findings, RULE_REGRESSION, slice_of(options->baseline), 1,
                            "%s time went from %s to %s, which is %s of the baseline's step; the "
                            "tolerance is %s",
                            metric_labels[metric], format_time(report->baseline[metric]).text,
                            format_time(average[metric]).text,
                            format_change(report, average, metric).text,
                            format_share(options->tolerance).text);
}
