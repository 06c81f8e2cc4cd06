#include "run/gate.h"

const char *gate_contradiction(const struct tracefix_options *options)
{
    if (options->gate.budgets.count > 0 && options->rules.ignored[RULE_OVER_BUDGET])
        return "--ignore over-budget would switch off --max and --min; give one or the other";
    if (options->gate.baseline && options->rules.ignored[RULE_REGRESSION])
        return "--ignore regression would switch off --baseline; give one or the other";
    if (options_have_gate(&options->gate) && options->rules.ignored[RULE_NOT_MEASURED])
        return "--ignore not-measured would pass what was never measured; name only the traces "
               "that are to be judged";
    for (enum rule rule = 0; rule < RULE_COUNT; rule++)
        if (options->gate.required[rule] && options->rules.ignored[rule])
            return "--ignore names a rule that --require asks for; give one or the other";
    return NULL;
}

static bool has_figures(const struct file_report *file)
{
    return (file->measured.steps > 0 && file->measured.window > 0) ||
           has_only_memory(&file->measured);
}

/* Whether all that the options demand of a file was worked out for it. */
static bool has_evidence(const struct tracefix_options *options, const struct file_report *file)
{
    /* The rules behind --require are applied to a file only if it is usable, and has a timeline. */
    if (options_require_any(&options->gate) &&
        (!file->usable || (file->facts.format && file->facts.format->measure)))
        return false;
    return has_figures(file) || (options->gate.budgets.count == 0 && !options->gate.baseline);
}

static void judge_file(const struct tracefix_options *options, struct file_report *file)
{
    /* A budget knows for itself whether it depends on the steps. */
    const struct gap *gap =
        findings_first_gap(&file->findings, options->gate.baseline ? GAP_STEP_TIMES : GAP_DATA);
    if (!has_evidence(options, file))
        findings_add(&file->findings, RULE_NOT_MEASURED, ONCE, NULL,
                     "nothing could be measured in this file, so it cannot pass");
    else if (gap)
        findings_add(&file->findings, RULE_NOT_MEASURED, ONCE, NULL,
                     "what this trace holds may not be what the job did (%s), so it cannot pass",
                     tracefix_rule(gap->rule)->id);
    else if (options->gate.baseline && why_steps_are_partial(&file->measured))
        findings_add(&file->findings, RULE_NOT_MEASURED, ONCE, NULL, "it cannot pass, since %s",
                     why_steps_are_partial(&file->measured));
}

/* Whether a twin repeats a file beside it, which is then judged in its place. */
static bool is_by_product(const struct tracefix_report *report, const struct run *run,
                          const struct file_report *file)
{
    if (file->role != ROLE_TWIN)
        return false;
    /* The other file may be in another shard. The merge will see both. */
    bool has_original = report->sharding.shards > 1;
    for (size_t i = 0; !has_original && i < run->count; i++)
        has_original = run->files[i].role != ROLE_TWIN;
    return has_original;
}

static void judge_files(struct tracefix_report *report)
{
    for (struct run run = {0}; report_next_run(report, &run);) {
        struct file_report *files = report->files.items + (run.files - report->files.items);
        for (struct file_report *file = files; file < files + run.count; file++) {
            /* A file that could not be read has failed the run already. */
            if (file->failure || is_by_product(report, &run, file))
                continue;
            findings_remove(&file->findings, RULE_NOT_MEASURED);
            judge_file(report->findings.options, file);
            findings_finish(&file->findings);
            report->findings.failed |= file->findings.failed;
        }
    }
}

void gate_demand_evidence(struct tracefix_report *report)
{
    struct findings *findings = &report->findings;
    if (!options_have_gate(&findings->options->gate))
        return;
    /* A merge judges again what its shards have judged, since it may demand more than they did. */
    findings_remove(findings, RULE_NOT_MEASURED);
    judge_files(report);
    VECTOR_EACH (const struct gap, gap, &findings->gaps)
        findings_add_at(findings, RULE_NOT_MEASURED, slice_of(gap->path ? gap->path : "."), 1,
                        "traces here are missing or were not read (%s), so the run cannot pass",
                        tracefix_rule(gap->rule)->id);
    size_t files =
        report->sharding.shards > 1 ? report->sharding.files_in_all_shards : report->files.count;
    if (files == 0 && findings->gaps.count == 0 && report->failures.count == 0)
        findings_add_at(
            findings, RULE_NOT_MEASURED,
            slice_of(report->directories.count > 0 ? report->directories.items[0] : "."), 1,
            "no trace was found, so the run cannot pass");
}

static void report_gap_in_baseline(struct findings *findings, const struct gap *gap,
                                   const char *path)
{
    findings_add_at(findings, RULE_NOT_MEASURED, slice_of(findings->options->gate.baseline), 1,
                    "the baseline is not sound (%s in %s), so nothing can pass against it; record "
                    "it again",
                    tracefix_rule(gap->rule)->id, path ? path : "it");
}

void gate_demand_sound_baseline(struct tracefix_report *report,
                                const struct tracefix_report *baseline)
{
    VECTOR_EACH (const struct file_report, file, &baseline->files) {
        const struct gap *gap = findings_first_gap(&file->findings, GAP_STEP_TIMES);
        if (gap && file->role != ROLE_TWIN)
            report_gap_in_baseline(&report->findings, gap, file->path);
        else if (file->role != ROLE_TWIN && why_steps_are_partial(&file->measured))
            findings_add_at(&report->findings, RULE_NOT_MEASURED,
                            slice_of(report->findings.options->gate.baseline), 1,
                            "nothing can pass against this baseline, since %s",
                            why_steps_are_partial(&file->measured));
    }
    VECTOR_EACH (const struct gap, gap, &baseline->findings.gaps)
        report_gap_in_baseline(&report->findings, gap, gap->path);
}
