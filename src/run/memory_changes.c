#include "run/memory_changes.h"

#include "analyze/memory/memory.h"

static const struct column columns[] = {
    {"name", "Memory", UNIT_TEXT}, {"before", "Baseline", UNIT_BYTES},
    {"after", "Now", UNIT_BYTES},  {"change", "Change", UNIT_TEXT},
    {"device", NULL, UNIT_TEXT},
};
static const struct table_type changes_table = {
    "memory_changes", "The peak of memory, and its parts", COLUMNS(columns)};

/* NAN if it has none, as a summary of an earlier release has not. */
static double whole_peak(const struct file_report *file)
{
    const struct table *memory = file ? &file->measured.tables[TABLE_MEMORY] : NULL;
    return memory && table_rows(memory) > 0 ? table_number(memory, 0, "whole") : (double)NAN;
}

static const struct file_report *fuller(const struct file_report *a, const struct file_report *b)
{
    return isnan(whole_peak(b)) || whole_peak(a) >= whole_peak(b) ? a : b;
}

static const char *pool_of(const struct file_report *file)
{
    return table_text(&file->measured.tables[TABLE_MEMORY], 0, "device");
}

static double bytes_of_part(const struct file_report *file, const char *part)
{
    const struct table *parts = &file->measured.tables[TABLE_MEMORY_PARTS];
    for (size_t row = 0; row < table_rows(parts); row++)
        if (strcmp(table_text(parts, row, "name"), part) == 0 &&
            strcmp(table_text(parts, row, "device"), pool_of(file)) == 0)
            return table_number(parts, row, "bytes");
    return 0;
}

static void add_row(struct table *table, const char *name, double before, double after,
                    const char *pool)
{
    struct short_string change = after == before
                                     ? format_short("none")
                                     : format_short("%c%s", after > before ? '+' : '-',
                                                    format_bytes(fabs(after - before)).text);
    TABLE_ADD(table, TEXT(slice_of(name)), NUMBER(before), NUMBER(after),
              TEXT(slice_of(change.text)), TEXT(slice_of(pool)));
}

/* --top and --tables may have left parts out of a saved summary. */
static bool has_all_parts(const struct file_report *file)
{
    return !file->measured.tables[TABLE_MEMORY_PARTS].is_cut;
}

static void compare_files(struct tracefix_report *report, const struct file_report *before,
                          const struct file_report *now)
{
    struct table *table = &report->memory_changes;
    if (!before || !now ||
        (table_rows(table) > 0 &&
         table_number(table, 0, "after") - table_number(table, 0, "before") >=
             whole_peak(now) - whole_peak(before)))
        return;
    table_free(table);
    table->type = &changes_table;
    add_row(table, "peak", whole_peak(before), whole_peak(now), pool_of(now));
    for (const char *const *part = memory_part_names; *part && has_all_parts(before); part++)
        if (bytes_of_part(before, *part) > 0 || bytes_of_part(now, *part) > 0)
            add_row(table, *part, bytes_of_part(before, *part), bytes_of_part(now, *part),
                    pool_of(now));
    report->findings.failed |= table->failed;
}

static const struct file_report *fullest_file(const struct attempt *attempt)
{
    const struct file_report *fullest = NULL;
    for (size_t i = 0; i < attempt->count; i++)
        fullest = fuller(fullest, attempt->files[i].file);
    return fullest;
}

void compare_memory(struct tracefix_report *report, const struct attempt *before,
                    const struct attempt *now)
{
    compare_files(report, fullest_file(before), fullest_file(now));
}

static const struct file_report *fullest_snapshot(const struct tracefix_report *report)
{
    const struct file_report *fullest = NULL;
    VECTOR_EACH (const struct file_report, file, &report->files)
        if (has_only_memory(&file->measured))
            fullest = fuller(fullest, file);
    return fullest;
}

bool has_snapshots(const struct tracefix_report *report)
{
    return fullest_snapshot(report);
}

static bool has_cell(const struct file_report *file, const char *key)
{
    const struct table *memory = &file->measured.tables[TABLE_MEMORY];
    for (size_t row = 0; row < table_rows(memory); row++)
        if (table_number(memory, row, key) > 0)
            return true;
    return false;
}

/* What keeps a snapshot's peak from being the job's, as it does for a budget. */
static void demand_real_peaks(struct tracefix_report *report, const struct file_report *before)
{
    if (has_cell(before, "lacks_history"))
        findings_add_at(
            &report->findings, RULE_NOT_MEASURED, slice_of(before->path), 1,
            "the baseline has no history, and so no peak that anything can pass against");
    VECTOR_EACH (const struct file_report, file, &report->files)
        if (has_only_memory(&file->measured) &&
            (has_cell(file, "refused") || has_cell(file, "lacks_history")))
            findings_add_at(&report->findings, RULE_NOT_MEASURED, slice_of(file->path), 1,
                            "%s, so it cannot pass",
                            has_cell(file, "refused")
                                ? "an allocation failed, and the job needs more than its peak"
                                : "the snapshot has no history, and no peak");
}

void diff_snapshots(struct tracefix_report *report, const struct tracefix_report *old,
                    const struct tracefix_report *new)
{
    const struct file_report *sides[] = {fullest_snapshot(old), fullest_snapshot(new)};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (has_cell(sides[i], "lacks_history"))
            report_add_failure(report, sides[i]->path,
                               "the snapshot has no history, and so no peak to compare; call "
                               "torch.cuda.memory._record_memory_history() first");
    if (report->failures.count == 0)
        compare_files(report, sides[0], sides[1]);
}

void compare_snapshots(struct tracefix_report *report, const struct tracefix_report *baseline)
{
    const struct tracefix_options *options = report->findings.options;
    const struct file_report *before = fullest_snapshot(baseline);
    const struct file_report *now = fullest_snapshot(report);
    if (!now)
        return;
    if (!before) {
        report_add_failure(report, now->path,
                           "it is a memory snapshot, and the baseline has none to compare it with");
        return;
    }
    compare_files(report, before, now);
    demand_real_peaks(report, before);
    double tolerance = options->gate.tolerance;
    /* A baseline that ran out of memory needed more than it shows. */
    if (!has_cell(before, "refused") && whole_peak(now) > (1 + tolerance) * whole_peak(before))
        findings_add_at(&report->findings, RULE_REGRESSION, slice_of(now->path), 1,
                        "the peak of memory grew from %s to %s, which is more than %.3g%%",
                        format_bytes(whole_peak(before)).text, format_bytes(whole_peak(now)).text,
                        100 * tolerance);
}
