#include "report/model.h"
#include "import/file_names.h"
#include "view/view.h"

const char *const role_names[] = {"trace", "capture", "capture-json", "companion", NULL};
const char *const outcome_names[] = {"none",      "written",  "planned", "up-to-date",
                                     "unchanged", "left-out", NULL};

void file_report_publish(struct file_report *file)
{
    file->shown.path = file->path;
    file->shown.format = format_name(file->facts.format);
    file->shown.producer = producer_names[file->facts.producer];
    file->shown.output = file->outputs.count > 0 ? file->outputs.items[0] : NULL;
}

void file_report_free(struct file_report *file)
{
    free(file->path);
    free(file->failure);
    free(file->original);
    free(file->viewer_path);
    findings_free(&file->findings);
    measured_free(&file->measured);
    view_free(file->view);
    free(file->excerpt);
    overview_free(&file->overview);
    rank_digest_free(&file->digest);
    VECTOR_EACH (struct rank_digest, digest, &file->merged_ranks)
        rank_digest_free(digest);
    free(file->merged_ranks.items);
    string_list_free(&file->outputs);
}

void tracefix_report_free(struct tracefix_report *report)
{
    if (!report)
        return;
    VECTOR_EACH (struct file_report, file, &report->files)
        file_report_free(file);
    free(report->files.items);
    VECTOR_EACH (struct rank_comparison, ranks, &report->runs)
        rank_comparison_free(ranks);
    free(report->runs.items);
    table_free(&report->comparison.verdicts);
    table_free(&report->comparison.changes);
    table_free(&report->memory_changes);
    diff_free(&report->diff);
    table_free(&report->combined.members);
    findings_free(&report->findings);
    string_list_free(&report->failures);
    string_list_free(&report->replaced);
    string_list_free(&report->removed);
    string_list_free(&report->directories);
    free(report->inside);
    free(report->env);
    free(report->exported.path);
    free(report->sharding.demands);
    free(report);
}

int64_t file_rank(const struct file_report *file)
{
    return file->shown.rank >= 0 || !file_is_pytorch(file) ? file->shown.rank
                                                           : name_rank(path_name(file->path));
}

void report_add_failure(struct tracefix_report *report, const char *path, const char *cause)
{
    if (!string_list_add(&report->failures,
                         path ? string_printf("%s: %s", path, cause) : strdup(cause)))
        report->findings.failed = true;
}

bool finding_bears_on_figures(const struct file_report *file, const struct finding *finding)
{
    enum blame blame = rule_blame(finding->rule);
    if (finding->rule == RULE_DUPLICATE_RANK)
        return true;
    /* Only the plugin divides by their length. */
    if (finding->rule == RULE_ZERO_LENGTH_STEPS)
        return false;
    if (blame == BLAME_FILE)
        return !finding->shown.fixable ||
               (gap_kind_of(finding->rule) == GAP_DATA && !(file && file->role == ROLE_TWIN));
    if (gap_kind_of(finding->rule) == GAP_DATA && finding->shown.severity > TRACEFIX_NOTE)
        return true;
    bool skews = finding->rule == RULE_LEAN_COPY || finding->rule == RULE_EMPTY_STEP ||
                 finding->rule == RULE_MEAN_OVER_BUDGET || finding->rule == RULE_MISSING_RANKS ||
                 finding->rule == RULE_MEMORY_ESTIMATED;
    return blame == BLAME_RECORDING && (skews || finding->shown.severity > TRACEFIX_NOTE);
}

bool finding_fails(const struct tracefix_report *report, const struct file_report *file,
                   const struct finding *finding)
{
    if (finding->shown.fixed || (file && file->outcome == OUTCOME_LEFT_OUT))
        return false;
    /* `diff` is no gate, even where a saved summary brings the verdict of one along. */
    if (report->command == TRACEFIX_DIFF && gap_kind_of(finding->rule) != GAP_DATA)
        return false;
    /* Where nothing at all was read there are no figures, however mild the reason. */
    if (report_is_of_figures(report) && !file && report->files.count == 0 &&
        report->sharding.shards <= 1 && gap_kind_of(finding->rule) == GAP_DATA)
        return true;
    /* A summary fails for want of figures, or on what it shows. What only viewers mind it hides. */
    if (report_is_of_figures(report) && !finding_bears_on_figures(file, finding) &&
        (file ? file->usable || file->role == ROLE_TWIN : finding->rule != RULE_NO_PROFILE))
        return false;
    return finding->shown.severity >= (report->strict ? TRACEFIX_WARNING : TRACEFIX_ERROR);
}

enum tracefix_status tracefix_report_status(const struct tracefix_report *report)
{
    bool fails = false;
    VECTOR_EACH (const struct finding, finding, &report->findings.all)
        fails = fails || finding_fails(report, NULL, finding);
    VECTOR_EACH (const struct file_report, file, &report->files) {
        /* Even if the reason is a rule that was ignored. */
        fails = fails || (report_is_of_writing(report) && file->outcome == OUTCOME_NONE);
        VECTOR_EACH (const struct finding, finding, &file->findings.all)
            fails = fails || finding_fails(report, file, finding);
    }
    return report->failures.count > 0 ? TRACEFIX_FAILED
           : fails                    ? TRACEFIX_FOUND_ERRORS
                                      : TRACEFIX_PASSED;
}

bool report_next_run(const struct tracefix_report *report, struct run *run)
{
    const struct file_report *files = report->files.items;
    size_t first = run->files ? (size_t)(run->files - files) + run->count : 0;
    if (!files || first == report->files.count)
        return false;
    struct slice path = path_parent(slice_of(files[first].path));
    size_t end = first + 1;
    for (; end < report->files.count; end++) {
        bool is_beside = slice_equal(path_parent(slice_of(files[end].path)), path);
        if (!is_beside && !report->is_one_run)
            break;
        path = is_beside ? path : slice_of(".");
    }
    const struct rank_comparison *ranks = first == 0   ? report->runs.items
                                          : run->ranks ? run->ranks + 1
                                                       : NULL;
    bool is_compared = ranks && ranks < report->runs.items + report->runs.count;
    *run = (struct run){path, files + first, end - first, is_compared ? ranks : NULL};
    return true;
}

const struct tracefix_file *tracefix_report_file(const struct tracefix_report *report, size_t i)
{
    return i < report->files.count ? &report->files.items[i].shown : NULL;
}

static const struct tracefix_finding *finding_at(const struct findings *findings, size_t i)
{
    return i < findings->all.count ? &findings->all.items[i].shown : NULL;
}

const struct tracefix_finding *tracefix_file_finding(const struct tracefix_file *file, size_t i)
{
    return finding_at(&((const struct file_report *)file)->findings, i);
}

const struct tracefix_finding *tracefix_report_finding(const struct tracefix_report *report,
                                                       size_t i)
{
    return finding_at(&report->findings, i);
}

const char *tracefix_report_failure(const struct tracefix_report *report, size_t i)
{
    return i < report->failures.count ? report->failures.items[i] : NULL;
}
