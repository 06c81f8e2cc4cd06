#include "report/html.h"

#include "html_assets.h"
#include "report/formats.h"

/* This keeps the tables, as markup and as data, under half of what docs/limits.md allows a page. */
#define MOST_FIGURES (800 * KIB)
/* Past this many runs, the page lists them but leaves their figures to a summary of each. */
#define MOST_DETAILED_RUNS 16

/* `markup` with each "@" in it replaced by the next argument, a string, which is escaped. */
static void html_text(struct buffer *out, const char *markup, ...)
{
    va_list arguments;
    va_start(arguments, markup);
    for (const char *slot; (slot = strchr(markup, '@')); markup = slot + 1) {
        buffer_add(out, slice_between(markup, slot));
        markup_escape(out, slice_of(va_arg(arguments, const char *)));
    }
    buffer_puts(out, markup);
    va_end(arguments);
}

static void add_heading(struct page *page, const char *text)
{
    html_text(page->out, "<h2>@</h2>\n", text);
}

static void add_paragraph(struct page *page, enum tone tone, const char *text)
{
    static const char *const classes[] = {[TONE_PLAIN] = "plain",
                                          [TONE_STRONG] = "strong",
                                          [TONE_ADVICE] = "worth",
                                          [TONE_SOFT] = "soft"};
    html_text(page->out, "<p class=\"@\">@</p>\n", classes[tone], text);
}

static void add_table(struct page *page, const struct table *table, size_t rows, double steps)
{
    struct buffer *out = page->out;
    struct buffer text = {0};
    uint32_t shown = 0;
    size_t all = table_rows(table);
    html_text(out, "<h3>@</h3>\n<div class=\"scroll\"><table>\n<thead><tr>", table->type->title);
    for (size_t column = 0; column < table->type->width; column++) {
        if (!column_is_shown(table, column, rows))
            continue;
        shown |= BIT(column);
        html_text(out, "<th class=\"@\">@</th>",
                  column_is_numeric(table, column) ? "number" : "text",
                  table->type->columns[column].heading);
    }
    buffer_puts(out, "</tr></thead>\n<tbody>\n");
    size_t row = 0;
    for (size_t text_size = 0; row < rows && text_size < MOST_TEXT_IN_TABLE; row++) {
        buffer_puts(out, "<tr>");
        for (size_t column = 0; column < table->type->width; column++) {
            if (!(shown & BIT(column)))
                continue;
            buffer_puts(out, column_is_numeric(table, column) ? "<td>" : "<td class=\"text\">");
            size_t before = out->size;
            html_text(out, "@</td>", format_cell(table, row, column, steps, LONGEST_CELL, &text));
            text_size += column_is_numeric(table, column) ? 0 : out->size - before;
        }
        buffer_puts(out, "</tr>\n");
    }
    buffer_puts(out, "</tbody></table></div>\n");
    if (row < all || table->is_cut)
        html_text(out,
                  "<p class=\"soft\">Only @ shown; tracefix summary --format json --top N gives "
                  "more.</p>\n",
                  row == 1 ? "1 row is"
                           : format_short("%s rows are", format_number(row).text).text);
    out->failed |= text.failed;
    buffer_free(&text);
}

static void add_runs_table(struct buffer *out, const struct tracefix_report *report)
{
    buffer_puts(out, "<section>\n<div class=\"scroll\"><table>\n"
                     "<thead><tr><th class=\"text\">Run</th>");
    for (size_t column = 0; column < RUN_COLUMNS; column++)
        html_text(out, "<th>@</th>", run_headings[column]);
    buffer_puts(out, "</tr></thead>\n<tbody>\n");
    struct directory_counts directories = {0};
    out->failed |= !directory_counts_build(report, &directories);
    for (struct run run = {0}; report_next_run(report, &run);) {
        struct short_string cells[RUN_COLUMNS];
        run_cells(report, &directories, &run, cells);
        buffer_puts(out, "<tr><td class=\"text\">");
        markup_escape(out, run.path);
        buffer_puts(out, "</td>");
        for (size_t column = 0; column < RUN_COLUMNS; column++)
            html_text(out, "<td>@</td>", cells[column].text);
        buffer_puts(out, "</tr>\n");
    }
    buffer_puts(out, "</tbody></table></div>\n</section>\n");
    directory_counts_free(&directories);
}

static void add_group(struct buffer *out, const struct group *group)
{
    const struct finding *first = group->examples[0].finding;
    const struct tracefix_rule *rule = tracefix_rule(first->rule);
    html_text(out,
              "<div class=\"finding @\"><h3>@: @ <small>in @; the @ is to blame</small></h3>\n",
              finding_label(first), finding_label(first), rule->id,
              format_count(group->count, group->is_of_files ? "file" : "place").text, rule->blame);
    for (size_t i = 0; i < html_examples_shown(group); i++)
        html_text(out, "<p><span class=\"soft\">@:</span> @</p>\n", group->examples[i].path,
                  group->examples[i].finding->message);
    if (first->shown.fixable && rule->fix)
        html_text(out, "<p><b>tracefix repair:</b> @</p>\n", rule->fix);
    else if (rule->advice)
        html_text(out, "<p><b>What to do:</b> @</p>\n", rule->advice);
    buffer_puts(out, "</div>\n");
}

static void add_findings(const struct tracefix_report *report, struct buffer *out)
{
    group_list groups = {0};
    out->failed |= !group_findings(report, false, &groups);
    if (groups.count > 0)
        buffer_puts(out, "<h2 id=\"findings\">Findings</h2>\n");
    VECTOR_EACH (const struct group, group, &groups)
        add_group(out, group);
    free(groups.items);
}

void html_add_figures(struct page *page)
{
    size_t limit = page->out->size + MOST_FIGURES;
    if (page->report->command == TRACEFIX_DIFF) {
        page_add_diff(page);
        return;
    }
    page_add_baseline(page);
    size_t detailed = 0;
    for (struct run run = {0}; report_next_run(page->report, &run);) {
        if (detailed++ == MOST_DETAILED_RUNS || page->out->size > limit) {
            page->heading(page, "The other runs");
            page->paragraph(
                page, TONE_SOFT,
                "Only the first runs have their figures here. Give a run's directory to "
                "`tracefix summary` for its own.");
            break;
        }
        page_add_run(page, &run);
    }
}

static void add_head(bool is_served, struct buffer *out)
{
    /* A page that is a file may fetch nothing, and one that is served only from its server. */
    buffer_printf(out,
                  "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "style-src 'unsafe-inline'; script-src 'unsafe-inline'%s\">\n"
                  "<title>tracefix report</title>\n<style>\n%s</style>\n</head>\n",
                  is_served ? "; connect-src 'self'" : "", (const char *)page_css);
}

static void add_document(struct page *page)
{
    const struct tracefix_report *report = page->report;
    struct buffer *out = page->out;
    struct short_string counts = format_counts(count_findings(report), "");
    html_text(out, "<header>\n<h1>tracefix report</h1>\n<p class=\"soft\">@; ",
              format_count(report->files.count, "file").text);
    if (*counts.text)
        html_text(out, "<a class=\"warning\" href=\"#findings\">@</a>", counts.text);
    else
        buffer_puts(out, "no errors or warnings");
    buffer_puts(out, "</p>\n</header>\n");
    VECTOR_EACH (char *, failure, &report->failures)
        html_text(out, "<div class=\"finding error\"><h3>failed</h3>\n<p>@</p>\n</div>\n",
                  *failure);

    /* A summary is read for its figures, and a scan for its findings. */
    bool figures_first = report_is_of_figures(report);
    if (figures_first)
        html_add_figures(page);
    if (html_lists_runs(report))
        add_runs_table(out, report);
    add_findings(report, out);
    if (!figures_first)
        html_add_figures(page);
}

void html_write_page(const struct tracefix_report *report, const struct served *served,
                     struct shown_files *shown, struct buffer *out)
{
    struct page page = {.report = report,
                        .out = out,
                        .heading = add_heading,
                        .paragraph = add_paragraph,
                        .table = add_table,
                        .lists_all = true};
    add_head(served, out);
    buffer_puts(out, "<body>\n<main id=\"report\" class=\"document\">\n");
    if (served)
        buffer_puts(out, "<noscript>This page needs its scripts. tracefix summary -o report.html "
                         "writes one that does not.</noscript>\n");
    else
        add_document(&page);
    buffer_puts(out, "</main>\n<script type=\"application/json\" id=\"data\">");
    html_write_data(report, served, shown, out);
    buffer_printf(out, "</script>\n<script>\n\"use strict\";\n%s</script>\n</body>\n</html>\n",
                  (const char *)page_js);
}

void render_html(const struct tracefix_report *report, struct buffer *out)
{
    struct shown_files shown;
    html_write_page(report, NULL, &shown, out);
}
