/* One page that fetches nothing and runs no script. */
#include <inttypes.h>

#include "report/digest.h"
#include "report/formats.h"
#include "report/page.h"

/* In a larger run only the slowest file gets its own charts, which keeps the page small. */
#define MOST_DETAILED_FILES 16

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<title>tracefix report</title>\n<style>\n"
    ":root{color-scheme:light dark;--ink:#1c2128;--soft:#59636e;--paper:#fff;--rule:#d8dee4;"
    "--error:#c62828;--warning:#8a5a00;--note:#0b62b8;--fixed:#1a7f37}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e6edf3;--soft:#9da7b3;--paper:#14181d;--rule:#"
    "333b45;"
    "--error:#ff8a80;--warning:#e3b341;--note:#79b8ff;--fixed:#56d364}}\n"
    "body{font:15px/1.5 "
    "system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:60rem;"
    "margin:2rem auto;padding:0 1rem;overflow-wrap:anywhere}\n"
    "h1{margin-bottom:0}h2{margin-top:2rem;font-size:1.25rem}h3,p{margin:.4rem "
    "0}h3{font-size:1rem}\n"
    ".soft,small{color:var(--soft)}summary{cursor:pointer}details{margin:.6rem 0}\n"
    ".scroll{max-height:28rem;overflow:auto;margin:.8rem 0}\n"
    "table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums;font-size:14px}\n"
    "th,td{padding:.2rem .6rem;text-align:right;white-space:nowrap;border-bottom:1px solid "
    "var(--rule)}\n"
    "th{position:sticky;top:0;background:var(--paper)}\n"
    "th:first-child,td:first-child{text-align:left;white-space:normal;min-width:9rem}\n"
    "section{border-left:4px solid;padding:.1rem .9rem;margin:.9rem 0}section p{color:var(--ink)}\n"
    ".error{color:var(--error)}.warning{color:var(--warning)}.note{color:var(--note)}.fixed{color:"
    "var(--fixed)}\n"
    "svg{width:100%;height:auto}svg text{font-size:120px;fill:var(--soft)}svg "
    ".mark{fill:var(--warning)}\n"
    "svg path{stroke:var(--rule);stroke-width:10}rect{shape-rendering:crispEdges}\n"
    ".legend span{margin-right:1rem;white-space:nowrap}"
    ".legend i{display:inline-block;width:.8em;height:.8em;margin-right:.35em}\n"
    ".p0{fill:#3274c9;background:#3274c9}.p1{fill:#56b4e9;background:#56b4e9}.p2{fill:#7d62c9;"
    "background:#7d62c9}\n"
    ".p3{fill:#cc79a7;background:#cc79a7}.p4{fill:#e6b400;background:#e6b400}.p5{fill:#d55e00;"
    "background:#d55e00}\n"
    ".p6{fill:#009e73;background:#009e73}.p7{fill:#98a2ad;background:#98a2ad}\n"
    "</style>\n</head>\n<body>\n";

/* Opens a table, with headings that have a bar between each two. */
static void begin_table(struct buffer *out, const char *headings)
{
    buffer_puts(out, "<div class=\"scroll\"><table>\n<tr>");
    for (struct slice rest = slice_of(headings), heading; slice_split(&rest, '|', &heading);)
        buffer_printf(out, "<th>%.*s</th>", SLICE_ARGS(heading));
}

static void end_table(struct buffer *out)
{
    buffer_puts(out, "</tr>\n</table></div>\n");
}

static void begin_row(struct buffer *out, const char *first)
{
    page_text(out, "</tr>\n<tr><td>@</td>", first);
}

static void cell(struct buffer *out, const char *text)
{
    page_text(out, "<td>@</td>", text);
}

static void paragraph(struct buffer *out, const char *markup, struct buffer *text)
{
    page_text(out, markup, buffer_text(text));
    out->failed |= text->failed;
    buffer_free(text);
}

static void begin_breakdowns(struct buffer *out, const char *headings)
{
    begin_table(out, headings);
    for (enum metric part = 0; part < PART_COUNT; part++)
        page_text(out, "<th>@</th>", part == PART_COMMUNICATION ? "Comm." : metric_labels[part]);
}

static void breakdown_cells(struct buffer *out, const double *metrics)
{
    cell(out, format_time(metrics[METRIC_STEP]).text);
    for (enum metric part = 0; part < PART_COUNT; part++)
        cell(out, format_time(metrics[part]).text);
}

static void add_steps(struct buffer *out, const struct summary *summary)
{
    struct column *columns = calloc(summary->steps.count + 1, sizeof *columns);
    out->failed |= !columns;
    for (size_t i = 0; columns && i < summary->steps.count; i++)
        columns[i] = (struct column){summary->steps.items[i].metrics,
                                     summary->steps.items[i].number, .faded = i >= summary->kept};
    if (columns)
        page_chart(out, "step", columns, summary->steps.count);
    free(columns);

    begin_breakdowns(out, "Step|Time");
    begin_row(out, "Average");
    breakdown_cells(out, summary->average);
    if (summary_differs_from_plugin(summary)) {
        begin_row(out, "True average");
        breakdown_cells(out, summary->true_average);
    }
    for (size_t i = 0; i < summary->steps.count; i++) {
        begin_row(out, format_short("%" PRId64 "%s", summary->steps.items[i].number,
                                    i < summary->kept ? "" : " (dropped)")
                           .text);
        breakdown_cells(out, summary->steps.items[i].metrics);
    }
    end_table(out);
}

static void add_gpus(struct buffer *out, const struct summary *summary)
{
    if (summary->devices.count > 0)
        begin_table(out, "Name|Device|Memory|Utilisation|SM efficiency|Occupancy");
    VECTOR_EACH (const struct device_summary, device, &summary->devices) {
        begin_row(out, device->name ? device->name : "-");
        cell(out, device->label);
        cell(out,
             device->memory < 0 ? "-" : format_short("%.2f GiB", device->memory / 0x1p30).text);
        cell(out, format_share(device->utilization).text);
        cell(out, format_share(device->sm_efficiency).text);
        cell(out, format_share(device->occupancy).text);
    }
    if (summary->devices.count > 0)
        end_table(out);
    if (summary->kernels.count == 0)
        return;
    begin_table(out, "Top kernels|Calls|Time|Share");
    VECTOR_EACH (const struct kernel_summary, kernel, &summary->kernels) {
        begin_row(out, kernel->name);
        cell(out, format_number(kernel->calls).text);
        cell(out, format_time(kernel->time).text);
        cell(out, format_share(kernel->time / MAX(summary->kernel_time, 1)).text);
    }
    end_table(out);
}

static void add_file(struct buffer *out, const struct file_report *file, bool open, bool slowest)
{
    const struct summary *summary = &file->summary;
    struct buffer text = {0};
    page_text(out, open ? "<details open><summary><b>@</b>@ " : "<details><summary><b>@</b>@ ",
              path_name(file->path), slowest ? " (slowest)" : "");
    describe_file(file, &text);
    paragraph(out, "<small>@</small></summary>\n", &text);
    summary_verdict(summary, &text);
    paragraph(out, "<p>@.</p>\n", &text);
    add_steps(out, summary);
    if (summary_differs_from_plugin(summary)) {
        explain_difference(summary, &text);
        paragraph(out, "<p class=\"soft\">@</p>\n", &text);
    }
    if (summary->input_wait >= 0)
        page_text(
            out,
            "<p>In the average step a device is busy for @, and the wait for tf.data is @.</p>\n",
            format_time(summary->average[METRIC_GPU]).text, format_time(summary->input_wait).text);
    add_gpus(out, summary);
    buffer_puts(out, "</details>\n");
}

static void add_ranks(struct buffer *out, const struct run *run, const struct file_report *slowest)
{
    struct column *columns = calloc(run->count, sizeof *columns);
    size_t count = 0;
    out->failed |= !columns;
    for (const struct file_report *file = run->files; columns && file < run->files + run->count;
         file++)
        if (file->summary.kept > 0)
            columns[count++] = (struct column){file->summary.average, file->shown.rank,
                                               path_name(file->path), file == slowest, false};
    page_text(
        out,
        "<p>The average step of each file. The slowest, marked &#9660;, is <b>@</b> at @.</p>\n",
        path_name(slowest->path), format_time(slowest->summary.average[METRIC_STEP]).text);
    page_chart(out, "rank", columns, count);
    begin_breakdowns(out, "File|Rank|Time");
    for (size_t i = 0; i < count; i++) {
        page_text(out,
                  columns[i].marked ? "</tr>\n<tr class=\"warning\"><td>@ &#9660;</td>"
                                    : "</tr>\n<tr><td>@</td>",
                  columns[i].name);
        cell(out, columns[i].number < 0 ? "-" : format_short("%" PRId64, columns[i].number).text);
        breakdown_cells(out, columns[i].metrics);
    }
    end_table(out);
    free(columns);
}

static void add_run(struct buffer *out, const struct run *run)
{
    const struct file_report *slowest = run_slowest(run);
    bool headed = false;
    for (const struct file_report *file = run->files; file < run->files + run->count; file++) {
        if (file->summary.kept == 0)
            continue;
        if (!headed) {
            buffer_puts(out, "<h2>");
            markup_escape(out, slice_is(run->path, ".") ? slice_of("Steps") : run->path);
            buffer_puts(out, "</h2>\n");
        }
        if (!headed && slowest)
            add_ranks(out, run, slowest);
        headed = true;
        if (!slowest || file == slowest || run->count <= MOST_DETAILED_FILES)
            add_file(out, file, !slowest || file == slowest, file == slowest);
    }
}

static void add_runs_table(struct buffer *out, const struct tracefix_report *report)
{
    begin_table(out, "Run");
    for (size_t column = 0; column < RUN_COLUMNS; column++)
        page_text(out, "<th>@</th>", run_headings[column]);
    struct directory_counts directories = {0};
    out->failed |= !directory_counts_build(report, &directories);
    for (struct run run = {0}; report_next_run(report, &run);) {
        struct short_string cells[RUN_COLUMNS];
        run_cells(report, &directories, &run, cells);
        buffer_puts(out, "</tr>\n<tr><td>");
        markup_escape(out, run.path);
        buffer_puts(out, "</td>");
        for (size_t column = 0; column < RUN_COLUMNS; column++)
            cell(out, cells[column].text);
    }
    end_table(out);
    directory_counts_free(&directories);
}

static void add_group(struct buffer *out, const struct group *group)
{
    const struct finding *first = group->examples[0].finding;
    const struct tracefix_rule *rule = tracefix_rule(first->rule);
    page_text(out, "<section class=\"@\"><h3>@: @ <small>in @; the @ is to blame</small></h3>\n",
              finding_label(first), finding_label(first), rule->id,
              format_count(group->count, group->is_of_files ? "file" : "place").text, rule->blame);
    size_t shown = first->shown.severity == TRACEFIX_ERROR || !group->is_of_files
                       ? MIN(group->count, GROUP_EXAMPLES)
                       : 1;
    for (size_t i = 0; i < shown; i++)
        page_text(out, "<p><span class=\"soft\">@:</span> @</p>\n", group->examples[i].path,
                  group->examples[i].finding->message);
    if (first->shown.fixable && rule->fix)
        page_text(out, "<p><b>tracefix repair:</b> @</p>\n", rule->fix);
    else if (rule->advice)
        page_text(out, "<p><b>What to do:</b> @</p>\n", rule->advice);
    buffer_puts(out, "</section>\n");
}

static void add_baseline(struct buffer *out, const struct tracefix_report *report)
{
    double average[METRIC_COUNT];
    report_average(report, average);
    buffer_puts(out, "<h2>Against the baseline</h2>\n");
    begin_table(out, "Average step|Baseline|Now|Change, of the step");
    for (enum metric metric = 0; metric <= METRIC_STEP; metric++) {
        begin_row(out, metric_labels[metric]);
        cell(out, format_time(report->baseline[metric]).text);
        cell(out, format_time(average[metric]).text);
        cell(out, format_change(report, average, metric).text);
    }
    end_table(out);
}

void render_html(const struct tracefix_report *report, struct buffer *out)
{
    /* A summary is read for its figures, and a scan for its findings. */
    bool figures_first = report->command == TRACEFIX_SUMMARY;
    buffer_puts(out, head);
    page_text(out, "<h1>tracefix report</h1>\n<p class=\"soft\">@; @</p>\n",
              format_count(report->files.count, "file").text,
              format_counts(count_findings(report),
                            figures_first ? "figures as after a repair" : "no errors or warnings")
                  .text);
    VECTOR_EACH (char *, failure, &report->failures)
        page_text(out, "<p class=\"error\">@</p>\n", *failure);
    if (report->by_run && report->files.count > 0)
        add_runs_table(out, report);
    if (report->has_baseline)
        add_baseline(out, report);

    for (struct run run = {0}; figures_first && report_next_run(report, &run);)
        add_run(out, &run);
    group_list groups = {0};
    out->failed |= !group_findings(report, false, &groups);
    if (groups.count > 0)
        buffer_puts(out, "<h2>Findings</h2>\n");
    VECTOR_EACH (const struct group, group, &groups)
        add_group(out, group);
    free(groups.items);
    for (struct run run = {0}; !figures_first && report_next_run(report, &run);)
        add_run(out, &run);
    buffer_puts(out, "</body>\n</html>\n");
}
