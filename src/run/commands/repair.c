/* `repair`. */
#include "run/repair.h"
#include "run/align.h"
#include "run/output_names.h"
#include "run/stages.h"

static const char *refusal(const struct tracefix_options *options)
{
    if (options->edits.align_clocks && options->writing.in_place && options->work.shards > 1)
        return "--align-clocks compares all ranks, which other shards would be changing; leave out "
               "--in-place or --shard";
    return refuse_name_of_output(&options->writing);
}

static const char *conflict_of(const struct inventory *inventory,
                               const struct tracefix_report *report)
{
    const struct tracefix_options *options = report->findings.options;
    if ((options->writing.output != NULL) + (options->writing.out_dir != NULL) +
            options->writing.in_place >
        1)
        return "give only one of -o, --out-dir and --in-place";
    if (options->writing.force && !options->writing.output)
        return "--force goes with -o; elsewhere tracefix replaces only its own outputs";
    if (options->writing.output && inventory->entries.count > 1)
        return "-o takes one input trace, and there are several here; put `--out-dir DIR` in its "
               "place for a file each, or run `tracefix combine PATH -o FILE` for one of all ranks";
    if (options->writing.output && report->directories.count > 0)
        return "-o takes one input file; put `--out-dir DIR` in its place for a directory";
    if (options->writing.output && options->edits.split > 0)
        return "--split writes several files, so it needs --out-dir instead of -o";
    if (options->edits.rank >= 0 && inventory->entries.count > 1)
        return "--rank would give every file the same rank; repair them one by one, or put rank3 "
               "or rank-3 in their names";
    VECTOR_EACH (const struct entry, entry, &inventory->entries) {
        struct stat status;
        if (options->writing.in_place &&
            (strcmp(entry->path, "-") == 0 ||
             (stat(entry->path, &status) == 0 && !S_ISREG(status.st_mode))))
            return "--in-place needs a file, not a pipe";
    }
    return NULL;
}

/* Whether the options and the inputs fit together. If not, the report says why. */
static bool may_start(const struct inventory *inventory, struct tracefix_report *report)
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

/* What one file's repair has to know of the others. False if memory ran out. */
static bool relate_files(struct invocation *invocation, const char *const *paths, size_t count)
{
    bool ok =
        (!invocation->options->edits.align_clocks || find_clock_shifts(invocation, paths, count)) &&
        find_process_ranks(invocation);
    invocation->report->findings.failed |= !ok;
    return ok;
}

static void run(struct invocation *invocation, const char *const *paths, size_t count)
{
    const struct tracefix_options *options = invocation->options;
    struct file_work work = {.run = input_repair,
                             .passes =
                                 1U + !options->writing.dry_run + options_select(&options->edits)};
    if (!list_files(invocation, paths, count))
        return;
    if (!inventory_find_clashes(invocation->inventory, options->writing.in_place)) {
        invocation->report->findings.failed = true;
        return;
    }
    if (may_start(invocation->inventory, invocation->report) && copies_open(invocation) &&
        relate_files(invocation, paths, count) && each_file(invocation, work)) {
        compare_files(invocation);
        copies_finish(invocation);
        hold_to_demands(invocation);
    }
    copies_close(invocation);
}

const struct command_type repair_command = {
    .kind = TRACEFIX_REPAIR, .repairs = true, .refusal = refusal, .run = run};
