/* A repair as a whole: what must hold before it starts, and what is left to do after the files. */
#include "base/text.h"
#include "repair/record.h"
#include "run/destination.h"
#include "run/run.h"
#include "xplane/marker.h"

static const char *conflict_of(const struct inventory *inventory,
                               const struct tracefix_report *report)
{
    const struct tracefix_options *options = report->findings.options;
    bool several = report->directories.count > 0 || inventory->entries.count > 1;
    if ((options->output != NULL) + (options->out_dir != NULL) + options->in_place > 1)
        return "give only one of -o, --out-dir and --in-place";
    if (options->output && several)
        return "-o takes one input file; --out-dir takes several, or a directory";
    if (options->output && options->split > 0)
        return "--split writes several files, so it needs --out-dir instead of -o";
    if (options->rank >= 0 && inventory->entries.count > 1)
        return "--rank would give every file the same rank; repair them one by one, or put rank3 "
               "or rank-3 in their names";
    VECTOR_EACH (const struct entry, entry, &inventory->entries) {
        struct stat status;
        if (options->in_place && (strcmp(entry->path, "-") == 0 ||
                                  (stat(entry->path, &status) == 0 && !S_ISREG(status.st_mode))))
            return "--in-place needs a file, not a pipe";
    }
    return NULL;
}

bool repair_may_start(const struct inventory *inventory, struct tracefix_report *report)
{
    const char *conflict = conflict_of(inventory, report);
    if (conflict)
        report_add_failure(report, NULL, conflict);
    /* In a directory, one bad file does not stop the rest. */
    VECTOR_EACH (const struct entry, entry, &inventory->entries) {
        if (!conflict && entry->clash && !entry->in_directory) {
            conflict = entry->clash;
            report_add_failure(report, entry->path, conflict);
        }
    }
    return !conflict;
}

static void write_markers(const struct inventory *inventory, struct tracefix_report *report)
{
    char marker[MARKER_SIZE];
    marker_fill(marker, 0);
    VECTOR_EACH (char *, run, &inventory->unmarked_runs) {
        struct error error = {0};
        char *path = path_join(slice_of(*run), MARKER_NAME);
        char *sessions = path_join(slice_of(*run), SESSIONS);
        /* Where no capture could be written, there is no run to mark. */
        if (!path || !sessions)
            fail_memory(&error);
        else if (path_is_directory(sessions) && !path_exists(path))
            sink_write_file(path, (struct slice){marker, sizeof marker}, &error);
        if (error.kind)
            report_add_failure(report, *run, error.message);
        free(path);
        free(sessions);
    }
}

/* A host that is beyond repair is no failure where the others of its capture are saved. */
static void leave_out_hosts(struct job *job, const struct inventory *inventory,
                            const struct run *run, struct tracefix_report *report)
{
    bool any_saved = false;
    for (const struct file_report *file = run->files; file < run->files + run->count; file++)
        any_saved = any_saved || (file->role == ROLE_CAPTURE && file->outcome != OUTCOME_NONE);
    struct file_report *files = report->files.items + (run->files - report->files.items);
    for (struct file_report *file = files; any_saved && file < files + run->count; file++) {
        if (file->role != ROLE_CAPTURE || file->outcome != OUTCOME_NONE || file->failure)
            continue;
        file->outcome = OUTCOME_LEFT_OUT;
        struct subject subject = subject_of(job, &inventory->entries.items[file->order], file);
        if (job->options->in_place && !job->options->dry_run && !destination_retire(&subject))
            report_add_failure(report, file->path, subject.error.message);
    }
}

/* HTA loads whatever else the output's directory holds. */
static void check_neighbours(const char *directory, struct tracefix_report *report)
{
    string_list names = {0};
    const char *first = NULL;
    uint64_t foreign = 0;
    directory_list(directory, &names);
    VECTOR_EACH (char *, name, &names) {
        char *path = slice_ends(slice_of(*name), ".json") || slice_ends(slice_of(*name), ".gz")
                         ? path_join(slice_of(directory), *name)
                         : NULL;
        struct record record =
            path ? record_read(path, report->findings.options) : (struct record){0};
        if (path && !(record.found && record.target == TARGET_HTA) && foreign++ == 0)
            first = *name;
        free(path);
    }
    struct finding *finding =
        !first ? NULL
               : findings_add_at(&report->findings, RULE_FOREIGN_JSON, slice_of(directory), foreign,
                                 "HTA will also load %s in the output's directory, such as %s; use "
                                 "a directory of its own",
                                 say_count(foreign, "other file").text, first);
    finding_set_fixable(finding, false);
    finding_soften(&report->findings, finding, TRACEFIX_WARNING);
    string_list_free(&names);
}

void repair_finish(struct job *job, const struct inventory *inventory,
                   struct tracefix_report *report)
{
    const struct tracefix_options *options = job->options;
    if (*job->meter.cancelled)
        return;
    if (!options->dry_run)
        write_markers(inventory, report);
    for (struct run run = {0}; report_next_run(report, &run);)
        leave_out_hosts(job, inventory, &run, report);
    VECTOR_EACH (struct finding, finding, &report->findings.all)
        finding->shown.fixed = finding->shown.fixable;

    const char *checked = "";
    VECTOR_EACH (const struct file_report, file, &report->files) {
        if (options->target == TARGET_HTA && !options->output && !options->in_place &&
            file->viewer_path && strcmp(file->viewer_path, checked) != 0)
            check_neighbours(checked = file->viewer_path, report);
    }
}
