#include "report/digest.h"
#include "report/formats.h"
#include "report/terminal.h"

/* Past this many files, a command that names them all is no longer worth printing. */
#define MOST_PATHS_IN_COMMAND 4
#define MOST_MEMBERS_LISTED 16

static bool is_shown(const struct terminal *terminal, const struct file_report *file,
                     const struct finding *finding)
{
    return (terminal->quiet ? finding_is_urgent : finding_is_relevant)(terminal->report, file,
                                                                       finding);
}

static void put_outcome(struct terminal *terminal, const struct file_report *file)
{
    const char *verb = file->outcome == OUTCOME_PLANNED      ? "would write"
                       : file->outcome == OUTCOME_UP_TO_DATE ? "up to date:"
                                                             : "wrote";
    if (file->outcome == OUTCOME_UNCHANGED)
        put_line(terminal, PLAIN, "  nothing to fix; left as it is");
    else if (file->outputs.count == 0)
        put_line(terminal, PLAIN, "  nothing was written");
    VECTOR_EACH (char *, output, &file->outputs)
        put_line(terminal, PLAIN, "  %s %s", verb, *output);
    if (file->original)
        put_line(terminal, PLAIN, "  kept the original as %s", file->original);
}

static void put_file(struct terminal *terminal, const struct file_report *file)
{
    struct grid grid = {"lll", .color = terminal->color};
    VECTOR_EACH (const struct finding, finding, &file->findings.all) {
        if (is_shown(terminal, file, finding)) {
            grid_cell(&grid, color_of_finding(finding), "%s", finding_label(finding));
            grid_cell(&grid, BOLD, "%s", finding->shown.rule);
            grid_cell(&grid, PLAIN, "%s", finding->message);
        }
    }
    if (grid.cells.count > 0 || !(terminal->quiet || file->failure)) {
        struct buffer description = {0};
        describe_file(file, &description);
        put(terminal, BOLD, "%s: ", file->path);
        put_buffer(terminal, PLAIN, &description);
        end_line(terminal);
    }
    put_grid(terminal, &grid, 2);
    if (terminal->quiet || file->failure)
        return;
    if (terminal->report->command == TRACEFIX_REPAIR)
        put_outcome(terminal, file);
}

static void put_runs(struct terminal *terminal)
{
    struct grid grid = {"lrrrrrl", .color = terminal->color};
    struct directory_counts directories = {0};
    terminal->out->failed |= !directory_counts_build(terminal->report, &directories);
    grid_cell(&grid, BOLD, "Run");
    for (size_t column = 0; column < RUN_COLUMNS; column++)
        grid_cell(&grid, BOLD, "%s", run_headings[column]);
    for (struct run run = {0}; report_next_run(terminal->report, &run);) {
        struct short_string cells[RUN_COLUMNS];
        enum tracefix_severity worst = run_cells(terminal->report, &directories, &run, cells);
        grid_cell(&grid, PLAIN, "%.*s", SLICE_ARGS(run.path));
        for (size_t column = 0; column < RUN_COLUMNS; column++) {
            const char *cell = cells[column].text;
            bool is_verdict = column + 1 == RUN_COLUMNS;
            grid_cell(&grid,
                      !is_verdict                 ? PLAIN
                      : worst == TRACEFIX_ERROR   ? RED
                      : worst == TRACEFIX_WARNING ? YELLOW
                                                  : GREEN,
                      "%s", cell);
        }
    }
    directory_counts_free(&directories);
    put_grid(terminal, &grid, 0);
    end_line(terminal);
}

static void put_group(struct terminal *terminal, const struct group *group)
{
    const struct finding *first = group->examples[0].finding;
    put(terminal, color_of_finding(first), "%s", finding_label(first));
    put(terminal, BOLD, "  %s", first->shown.rule);
    if (group->count > 1)
        put(terminal, PLAIN, "  in %s",
            format_count(group->count, group->is_of_files ? "file" : "place").text);
    end_line(terminal);
    /* Which files are broken matters. For the rest, one example says it all. */
    bool each =
        !group->is_of_files || (first->shown.severity == TRACEFIX_ERROR && !first->shown.fixed);
    size_t shown = each ? MIN(group->count, GROUP_EXAMPLES) : 1;
    for (size_t i = 0; i < shown; i++) {
        put(terminal, DIM, "  %s%s: ", !each && group->count > 1 ? "such as " : "",
            group->examples[i].path);
        put_line(terminal, PLAIN, "%s", group->examples[i].finding->message);
    }
    if (each && group->count > shown)
        put_line(terminal, DIM, "  and %s more; --format json lists all",
                 format_number(group->count - shown).text);
}

static void put_groups(struct terminal *terminal, bool with_files)
{
    group_list groups = {0};
    terminal->out->failed |= !group_findings(terminal->report, terminal->quiet, &groups);
    bool any = false;
    VECTOR_EACH (const struct group, group, &groups) {
        if (with_files || !group->is_of_files) {
            put_group(terminal, group);
            any = true;
        }
    }
    if (any && with_files && !terminal->quiet)
        end_line(terminal);
    free(groups.items);
}

static void add_repair_command(const struct tracefix_report *report, struct buffer *out)
{
    buffer_puts(out, "`tracefix repair");
    if (report->findings.target != TARGET_UNSET)
        buffer_printf(out, " --for %s", target_names[report->findings.target]);
    size_t named = report->directories.count;
    VECTOR_EACH (const struct file_report, file, &report->files)
        named += !file->in_directory;
    for (size_t i = 0;
         named <= MOST_PATHS_IN_COMMAND && i < report->directories.count + report->files.count;
         i++) {
        const struct file_report *file = i < report->directories.count
                                             ? NULL
                                             : &report->files.items[i - report->directories.count];
        if (!file || !file->in_directory) {
            buffer_putc(out, ' ');
            text_shell_word(out, file ? file->path : report->directories.items[i]);
        }
    }
    buffer_putc(out, '`');
}

static void put_all_sound(struct terminal *terminal)
{
    put_line(terminal, GREEN, "No errors or warnings: the files are sound.");
    if (!terminal->report->by_run || terminal->report->sharding.shards > 1)
        return;
    put_line(terminal, PLAIN, "If the viewer still shows nothing, it is to blame:");
    if (!terminal->report->env)
        put_line(terminal, PLAIN,
                 "  --env DIR checks the TensorBoard and plugins in a Python environment.");
    put_line(terminal, PLAIN,
             "  TensorBoard needs the internet for its charts, and spins forever without it.");
    put_line(terminal, PLAIN,
             "  `tracefix repair --for perfetto` and `tracefix summary` do without TensorBoard.");
}

static void put_check_verdict(struct terminal *terminal, struct counts counts)
{
    uint64_t problems = counts.by_severity[TRACEFIX_ERROR] + counts.by_severity[TRACEFIX_WARNING];
    if (terminal->report->has_budgets && counts.by_severity[TRACEFIX_ERROR] == 0 &&
        terminal->report->failures.count == 0)
        put_line(terminal, GREEN, "Every budget was measured, and is kept.");
    if (problems == 0) {
        /* The shards of a repair were merged, whose inputs are as faulty as they were. */
        if (counts.fixed > 0)
            put_line(terminal, PLAIN, "%s fixed; no errors or warnings left",
                     format_number(counts.fixed).text);
        else if (terminal->report->failures.count == 0)
            put_all_sound(terminal);
        return;
    }
    struct buffer line = {0};
    buffer_puts(&line, format_counts(counts, "").text);
    if (counts.viewer_to_blame == problems)
        buffer_puts(&line, ", with the viewer to blame and not the file");
    if (counts.fixable > 0) {
        buffer_puts(&line, "; ");
        add_repair_command(terminal->report, &line);
        buffer_printf(&line, " fixes %s",
                      counts.fixable < problems ? format_number(counts.fixable).text
                      : problems > 1            ? "them"
                                                : "it");
    }
    if (counts.fixable < problems)
        buffer_printf(&line, "; `tracefix explain RULE` says what to do%s",
                      counts.fixable > 0 ? " about the rest" : "");
    put_buffer(terminal, PLAIN, &line);
    end_line(terminal);
}

static void put_viewer_command(struct terminal *terminal, const struct file_report *file)
{
    if (file->facts.format && file->facts.format->is_obsolete &&
        viewer_of_file(file)->reads_xplane == XPLANE_AS_IT_IS) {
        buffer_puts(
            terminal->out,
            "No TensorBoard of today shows an old .trace. Convert it for ui.perfetto.dev with: "
            "tracefix repair --for perfetto -o timeline.json.gz ");
        text_shell_word(terminal->out, file->path);
        buffer_putc(terminal->out, '\n');
        return;
    }
    buffer_puts(terminal->out, viewer_of_file(file)->open_command);
    text_shell_word(terminal->out, file->viewer_path);
    buffer_putc(terminal->out, '\n');
}

static void put_repair_verdict(struct terminal *terminal, struct counts counts)
{
    const struct tracefix_report *report = terminal->report;
    VECTOR_EACH (char *, path, &report->replaced)
        put_line(terminal, PLAIN, "would replace %s", *path);
    VECTOR_EACH (char *, path, &report->removed)
        put_line(terminal, PLAIN, "would remove %s", *path);
    uint64_t outcomes[OUTCOME_LEFT_OUT + 1] = {0};
    VECTOR_EACH (const struct file_report, file, &report->files)
        outcomes[file->outcome]++;
    static const char *const words[] = {"not written", "written",   "to write",
                                        "up to date",  "unchanged", "left out"};
    const char *separator = "Files: ";
    for (size_t i = 1; report->by_run && i <= COUNT_OF(outcomes); i++) {
        size_t outcome = i % COUNT_OF(outcomes);
        if (outcomes[outcome] > 0) {
            put(terminal, PLAIN, "%s%s %s", separator, format_number(outcomes[outcome]).text,
                words[outcome]);
            separator = ", ";
        }
    }
    if (*separator == ',')
        end_line(terminal);
    if (outcomes[OUTCOME_WRITTEN] + outcomes[OUTCOME_PLANNED] > 0) {
        struct short_string left = format_counts(counts, "");
        put_line(terminal, PLAIN, "%s %s; %s%s",
                 counts.fixed > 0 ? format_number(counts.fixed).text : "Nothing",
                 outcomes[OUTCOME_PLANNED] > 0 || counts.fixed == 0 ? "to fix" : "fixed", left.text,
                 *left.text ? " left" : "no errors or warnings left");
    }

    const struct file_report *last[TARGET_UNSET] = {0};
    size_t printed = 0;
    VECTOR_EACH (const struct file_report, file, &report->files) {
        if (!file->viewer_path || file->outcome == OUTCOME_PLANNED)
            continue;
        const struct file_report **before = &last[file->findings.target];
        if ((!*before || strcmp((*before)->viewer_path, file->viewer_path) != 0) &&
            printed++ < MOST_PATHS_IN_COMMAND)
            put_viewer_command(terminal, file);
        *before = file;
    }
}

static void put_combination(struct terminal *terminal)
{
    const struct combined *combined = &terminal->report->combined;
    if (!combined->path) {
        put_line(terminal, PLAIN, "Nothing was written.");
        return;
    }
    size_t rows = table_rows(&combined->members);
    size_t shown = rows > MOST_MEMBERS_LISTED ? MOST_MEMBERS_LISTED / 2 : rows;
    struct page page = text_page(terminal);
    page.table(&page, &combined->members, shown, 1);
    if (shown < rows)
        put_line(terminal, DIM, "  and %s more; --format json lists all",
                 format_number(rows - shown).text);
    end_line(terminal);
    put_line(terminal, PLAIN, "Wrote %s as %s: %s of JSON; %s", format_count(rows, "file").text,
             combined->path, format_size(combined->size).text,
             format_counts(count_findings(terminal->report), "no errors or warnings").text);
    if (path_descriptor(combined->path) >= 0)
        return;
    buffer_puts(terminal->out, viewer_of(terminal->report->findings.target)->open_command);
    text_shell_word(terminal->out, combined->path);
    buffer_putc(terminal->out, '\n');
}

static void put_export(struct terminal *terminal)
{
    const struct exported *exported = &terminal->report->exported;
    put_groups(terminal, true);
    if (terminal->quiet)
        return;
    if (!exported->path) {
        put_line(terminal, PLAIN, "Nothing was written.");
        return;
    }
    put_line(terminal, PLAIN, "Wrote %s of %s to %s",
             exported->spans > 0 ? format_count(exported->spans, "span").text : "the tables",
             format_count(exported->files, "file").text, exported->path);
}

void render_text(const struct tracefix_report *report, unsigned style, struct buffer *out)
{
    struct terminal terminal = {report, out, style & TRACEFIX_COLOR, style & TRACEFIX_QUIET};
    if (report->command == TRACEFIX_EXPORT) {
        put_export(&terminal);
        return;
    }
    if (report->command == TRACEFIX_COMBINE) {
        /* Where it refused, what it would have mended is beside the point. */
        if (report->failures.count == 0)
            put_groups(&terminal, true);
        if (!terminal.quiet)
            put_combination(&terminal);
        return;
    }
    if (report_is_of_figures(report) && !terminal.quiet) {
        put_screen(&terminal);
        return;
    }
    if (!report->by_run) {
        VECTOR_EACH (const struct file_report, file, &report->files)
            put_file(&terminal, file);
    } else if (!terminal.quiet && report->files.count > 0) {
        put_runs(&terminal);
    }
    put_groups(&terminal, report->by_run);
    if (terminal.quiet)
        return;
    (report->command == TRACEFIX_REPAIR ? put_repair_verdict
                                        : put_check_verdict)(&terminal, count_findings(report));
}
