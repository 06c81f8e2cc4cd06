#include "report/digest.h"

const char *const run_headings[RUN_COLUMNS] = {"Files",   "Ranks",      "Steps",
                                               "Kernels", "DataLoader", "Verdict"};

const struct profiler *profiler_of_file(const struct file_report *file)
{
    /* A saved report has only the format. */
    return file->facts.profiler || !file->facts.format ? file->facts.profiler
                                                       : file->facts.format->profiler;
}

void describe_file(const struct file_report *file, struct buffer *out)
{
    static const char *const producers[] = {
        [PRODUCER_OTHER] = "a trace in Chrome's JSON",
        [PRODUCER_KINETO] = "PyTorch",
        [PRODUCER_LEGACY] = "PyTorch without Kineto",
        [PRODUCER_TENSORFLOW] = "TensorFlow or JAX",
    };
    const struct tracefix_file *shown = &file->shown;
    if (shown->events == 0) {
        buffer_puts(out, file->outcome == OUTCOME_LEFT_OUT && !file->facts.format ? "not read"
                                                                                  : "no events");
        return;
    }
    if (file->facts.format && file->facts.format->measure) {
        buffer_printf(out, "%s, %s", file->facts.format->title,
                      format_count(shown->events, "event").text);
        return;
    }
    const struct profiler *profiler = profiler_of_file(file);
    bool is_json_of_xla = file->facts.producer == PRODUCER_OTHER && file->facts.is_xla;
    buffer_puts(out, profiler         ? profiler->name
                     : is_json_of_xla ? "TensorFlow or JAX (JSON)"
                                      : producers[file->facts.producer]);
    if (file->facts.format && file->facts.format->title)
        buffer_printf(out, " (%s)", file->facts.format->title);
    buffer_printf(out, ", %s", format_count(shown->events, "event").text);
    if (profiler)
        buffer_printf(out, ", %s", format_count(shown->kernels, "kernel").text);
    else if (file->facts.producer != PRODUCER_OTHER)
        buffer_printf(out, ", %s, %s, %s",
                      (shown->steps == 0 && file->measured.has_markers &&
                               file->measured.unmarked_recording == 0
                           ? format_count(file->measured.steps, "iteration")
                           : format_count(shown->steps, "step"))
                          .text,
                      format_count(shown->kernels, "kernel").text,
                      format_count(shown->dataloader,
                                   file_is_pytorch(file) ? "DataLoader call" : "tf.data event")
                          .text);
    if (shown->rank >= 0)
        buffer_printf(out, ", rank %lld", (long long)shown->rank);
}

bool finding_is_urgent(const struct tracefix_report *report, const struct file_report *file,
                       const struct finding *finding)
{
    /* Whoever is not told of another name will open the wrong profile. */
    return finding->rule == RULE_NAME_TAKEN || finding_fails(report, file, finding);
}

bool finding_is_relevant(const struct tracefix_report *report, const struct file_report *file,
                         const struct finding *finding)
{
    /* What one rank's recording lacks, such as a DataLoader, says nothing about its timeline. */
    if (report->command == TRACEFIX_COMBINE && file && finding->shown.severity == TRACEFIX_NOTE)
        return finding->shown.fixed || finding->rule == RULE_NOT_COMBINED;
    return !report_is_of_figures(report) || finding_fails(report, file, finding) ||
           finding_bears_on_figures(file, finding);
}

const char *finding_label(const struct finding *finding)
{
    return finding->shown.fixed ? "fixed" : severity_names[finding->shown.severity];
}

static void count_list(const struct tracefix_report *report, const struct file_report *file,
                       struct counts *counts)
{
    VECTOR_EACH (const struct finding, finding,
                 file ? &file->findings.all : &report->findings.all) {
        if (!finding_is_relevant(report, file, finding))
            continue;
        if (finding->shown.fixed) {
            counts->fixed++;
            continue;
        }
        counts->by_severity[finding->shown.severity]++;
        if (finding->shown.severity > TRACEFIX_NOTE) {
            counts->fixable += finding->shown.fixable;
            counts->viewer_to_blame += rule_blame(finding->rule) == BLAME_VIEWER;
        }
    }
}

struct counts count_findings(const struct tracefix_report *report)
{
    struct counts counts = {0};
    count_list(report, NULL, &counts);
    VECTOR_EACH (const struct file_report, file, &report->files)
        count_list(report, file, &counts);
    return counts;
}

struct short_string format_counts(struct counts counts, const char *otherwise)
{
    uint64_t errors = counts.by_severity[TRACEFIX_ERROR];
    uint64_t warnings = counts.by_severity[TRACEFIX_WARNING];
    if (errors > 0 && warnings > 0)
        return format_short("%s, %s", format_count(errors, "error").text,
                            format_count(warnings, "warning").text);
    return errors > 0     ? format_count(errors, "error")
           : warnings > 0 ? format_count(warnings, "warning")
                          : format_short("%s", otherwise);
}

static struct short_string format_range(uint64_t least, uint64_t most)
{
    if (least >= most)
        return least == most ? format_number(most) : format_short("-");
    return format_short("%s-%s", format_number(least).text, format_number(most).text);
}

bool directory_counts_build(const struct tracefix_report *report,
                            struct directory_counts *directories)
{
    VECTOR_EACH (const struct finding, finding, &report->findings.all) {
        if (finding->shown.fixed || !finding_is_relevant(report, NULL, finding))
            continue;
        uint32_t number = names_add(&directories->paths, slice_of(finding->path));
        if (number == NONE || (number == directories->counts.count &&
                               !VECTOR_PUSH(&directories->counts, (struct counts){0})))
            return false;
        directories->counts.items[number].by_severity[finding->shown.severity]++;
    }
    return true;
}

void directory_counts_free(struct directory_counts *directories)
{
    names_free(&directories->paths);
    free(directories->counts.items);
}

/* A run answers for its own directory and, if it is a session, for the TensorBoard run above. */
static void count_directories(const struct directory_counts *directories, struct slice run,
                              struct counts *counts)
{
    for (size_t end = 1; end <= run.size; end++) {
        if (end < run.size && !slice_starts(slice_from(run, end), "/plugins/profile/"))
            continue;
        uint32_t number = names_find(&directories->paths, (struct slice){run.at, end});
        for (size_t severity = 0; number < directories->counts.count && severity <= TRACEFIX_ERROR;
             severity++)
            counts->by_severity[severity] +=
                directories->counts.items[number].by_severity[severity];
    }
}

enum tracefix_severity run_cells(const struct tracefix_report *report,
                                 const struct directory_counts *directories, const struct run *run,
                                 struct short_string cells[RUN_COLUMNS])
{
    uint64_t ranks[] = {UINT64_MAX, 0};
    uint64_t steps[] = {UINT64_MAX, 0};
    uint64_t kernels = 0;
    uint64_t dataloader = 0;
    struct counts counts = {0};
    bool failed = false;
    for (const struct file_report *file = run->files; file < run->files + run->count; file++) {
        count_list(report, file, &counts);
        failed = failed || file->failure;
        if (file->shown.events == 0 || file->facts.producer == PRODUCER_OTHER)
            continue;
        if (file->shown.rank >= 0) {
            ranks[0] = MIN(ranks[0], (uint64_t)file->shown.rank);
            ranks[1] = MAX(ranks[1], (uint64_t)file->shown.rank);
        }
        steps[0] = MIN(steps[0], file->shown.steps);
        steps[1] = MAX(steps[1], file->shown.steps);
        kernels += file->shown.kernels;
        dataloader += file->shown.dataloader;
    }
    count_directories(directories, run->path, &counts);
    bool any_read = steps[0] <= steps[1];
    cells[0] = format_number(run->count);
    cells[1] = format_range(ranks[0], ranks[1]);
    cells[2] = format_range(steps[0], steps[1]);
    cells[3] = any_read ? format_number(kernels) : format_short("-");
    cells[4] = any_read ? format_number(dataloader) : format_short("-");
    cells[5] = format_counts(counts, failed ? "failed" : counts.fixed > 0 ? "fixed" : "ok");
    return failed || counts.by_severity[TRACEFIX_ERROR] > 0 ? TRACEFIX_ERROR
           : counts.by_severity[TRACEFIX_WARNING] > 0       ? TRACEFIX_WARNING
                                                            : TRACEFIX_NOTE;
}

/* What is unsolved comes first, the worst of it foremost. */
static int urgency(const struct finding *finding)
{
    return finding->rule == RULE_NO_KINETO ? 4
           : finding->shown.fixed          ? -1
                                           : (int)finding->shown.severity;
}

static bool add_to_groups(group_list *groups, struct example example)
{
    const struct finding *finding = example.finding;
    struct group *group = NULL;
    VECTOR_EACH (struct group, candidate, groups) {
        const struct finding *first = candidate->examples[0].finding;
        if (first->rule == finding->rule && urgency(first) == urgency(finding) &&
            candidate->is_of_files == !finding->path)
            group = candidate;
    }
    if (!group && !VECTOR_PUSH(groups, (struct group){.is_of_files = !finding->path}))
        return false;
    if (!group)
        group = &VECTOR_LAST(groups);
    if (group->count < GROUP_EXAMPLES)
        group->examples[group->count] = example;
    group->count++;
    return true;
}

static int by_urgency(const void *first, const void *second)
{
    const struct finding *a = ((const struct group *)first)->examples[0].finding;
    const struct finding *b = ((const struct group *)second)->examples[0].finding;
    if (urgency(a) != urgency(b))
        return COMPARE(urgency(b), urgency(a));
    return a->rule != b->rule ? COMPARE(a->rule, b->rule) : COMPARE(!a->path, !b->path);
}

bool group_findings(const struct tracefix_report *report, bool failing_only, group_list *groups)
{
    bool (*wanted)(const struct tracefix_report *, const struct file_report *,
                   const struct finding *) = failing_only ? finding_is_urgent : finding_is_relevant;
    bool ok = true;
    VECTOR_EACH (const struct finding, finding, &report->findings.all)
        ok = ok && (!wanted(report, NULL, finding) ||
                    add_to_groups(groups, (struct example){finding->path, finding,
                                                           finding_fails(report, NULL, finding)}));
    VECTOR_EACH (const struct file_report, file, &report->files)
        VECTOR_EACH (const struct finding, finding, &file->findings.all)
            ok = ok &&
                 (!wanted(report, file, finding) ||
                  add_to_groups(groups, (struct example){file->path, finding,
                                                         finding_fails(report, file, finding)}));
    if (ok)
        VECTOR_SORT(groups, by_urgency);
    return ok;
}

struct short_string format_share(double share)
{
    return share < 0 || isnan(share) ? format_short("-") : format_short("%.1f%%", 100 * share);
}

double share_of(const double *metrics, enum metric metric)
{
    return metrics[METRIC_STEP] > 0 ? MIN(MAX(metrics[metric] / metrics[METRIC_STEP], 0), 1) : 0;
}

struct short_string format_percent_change(double change, double whole)
{
    double percent = 100 * change / MAX(whole, 1);
    /* Or a tiny decrease would read -0.0%. */
    return format_short("%+.1f%%", fabs(percent) < 0.05 ? 0 : percent);
}

struct short_string format_change(const struct tracefix_report *report, enum metric metric)
{
    const double *before = report->comparison.baseline;
    return format_percent_change(report->comparison.against_baseline[metric] - before[metric],
                                 before[METRIC_STEP]);
}
