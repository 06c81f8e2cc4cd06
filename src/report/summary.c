/* What a summary says, in any format for people. */
#include "report/digest.h"
#include "report/page.h"

/* A format that lists every row stops at this many, so that a page stays small. */
#define MOST_ROWS 400
/* A run of more files than this, that are not ranks, gets a table of them instead. */
#define MOST_DETAILED_FILES 3
/* Differences below this share of a step are not worth a reader's time. */
#define NOTABLE 0.02

static void add_paragraph(struct page *page, enum tone tone, struct buffer *text)
{
    if (text->size > 0)
        page->paragraph(page, tone, buffer_text(text));
    page->out->failed |= text->failed;
    buffer_free(text);
}

static size_t rows_to_show(const struct page *page, const struct table *table)
{
    if (!table->type || !table->type->title)
        return 0;
    if (page->draw_file)
        return MIN(table_rows(table), MOST_ROWS);
    size_t brief = table->type->brief;
    return MIN(table_rows(table), brief > 0 && page->report->top > 0 ? page->report->top : brief);
}

static void add_table(struct page *page, const struct table *table, double steps)
{
    size_t rows = rows_to_show(page, table);
    if (rows > 0)
        page->table(page, table, rows, steps);
    page->out->failed |= table->failed;
}

static void add_introduction(struct page *page, const struct measured *measured)
{
    const struct table *kinds = &measured->tables[TABLE_STEPS];
    double step = measured->average[METRIC_STEP];
    struct buffer text = {0};
    if (!measured->has_markers)
        buffer_printf(&text, "No steps are marked, so times are for the whole recording of %s.",
                      format_time(step).text);
    else if (measured->steps == 1)
        buffer_printf(&text, "One step of %s.", format_time(step).text);
    else
        buffer_printf(&text, "%s of %s on average", format_count(measured->steps, "step").text,
                      format_time(step).text);
    double marked = 0;
    for (size_t row = 0; row < table_rows(kinds); row++)
        marked += table_number(kinds, row, "mean") * table_number(kinds, row, "count") /
                  (double)measured->steps;
    if (measured->steps > 1 && step - marked > NOTABLE * step)
        buffer_printf(&text, ", with %s between their markers", format_time(step - marked).text);
    if (measured->steps > 1)
        buffer_puts(&text, ". Times and calls below are for each step.");
    add_paragraph(page, TONE_STRONG, &text);
}

static void add_breakdown(struct page *page, const struct file_report *file)
{
    const double *average = file->measured.average;
    struct buffer text = {0};
    for (enum metric part = 0; part < PART_COUNT; part++)
        if (share_of(average, part) >= 0.005)
            buffer_printf(&text, "%s%s %s (%.0f%%)",
                          text.size > 0 ? ", " : "In all: ", metric_labels[part],
                          format_time(average[part]).text, 100 * share_of(average, part));
    add_paragraph(page, TONE_PLAIN, &text);
}

/* One line, on the parts that differ most. */
static void add_viewer_difference(struct page *page, const struct file_report *file)
{
    const double *shown = file->overview.average;
    const double *average = file->measured.average;
    struct buffer text = {0};
    uint32_t named = 0;
    for (int count = 0; count < 3 && file_is_pytorch(file) && file->overview.kept > 0; count++) {
        enum metric worst = METRIC_COUNT;
        double most = NOTABLE * average[METRIC_STEP];
        for (enum metric metric = 0; metric <= METRIC_STEP; metric++) {
            if (!(named & BIT(metric)) && metric != PART_OTHER &&
                fabs(shown[metric] - average[metric]) > most) {
                worst = metric;
                most = fabs(shown[metric] - average[metric]);
            }
        }
        if (worst == METRIC_COUNT)
            break;
        buffer_printf(&text, "%s%s %s",
                      named ? ", " : "Even after a repair, TensorBoard will show ",
                      metric_labels[worst], format_time(shown[worst]).text);
        named |= BIT(worst);
    }
    buffer_puts(&text, named ? " instead." : "");
    add_paragraph(page, TONE_SOFT, &text);
}

static bool is_worth_listing(const struct measured *measured, enum table_id id)
{
    const struct table *table = &measured->tables[id];
    /* The introduction has said all that there is to say about a single step. */
    if (id == TABLE_STEPS || id == TABLE_EACH_STEP)
        return measured->steps > 1;
    /* A job on a device may also allocate a few scalars on the host. */
    return id != TABLE_MEMORY || table_rows(table) != 1 ||
           table_number(table, 0, "peak") > (double)KIB ||
           table_rows(&measured->tables[TABLE_DEVICES]) == 0;
}

void page_add_figures(struct page *page, const struct file_report *file)
{
    const struct measured *measured = &file->measured;
    add_introduction(page, measured);
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        if (is_worth_listing(measured, id))
            add_table(page, &measured->tables[id], (double)measured->steps);
        if (id != TABLE_SLOW_STEPS)
            continue;
        if (table_rows(&measured->tables[TABLE_THREADS]) == 0)
            add_breakdown(page, file);
        add_viewer_difference(page, file);
        if (page->draw_file)
            page->draw_file(page, file);
    }
    if (file_is_pytorch(file))
        add_table(page, &file->overview.devices, 1);
}

static void add_file(struct page *page, const struct file_report *file, const char *role)
{
    struct buffer title = {0};
    buffer_printf(&title, "%s%s: ", role, file->path);
    describe_file(file, &title);
    page->heading(page, buffer_text(&title));
    page->out->failed |= title.failed;
    buffer_free(&title);
    page_add_figures(page, file);
}

/* For files that are no ranks of each other, such as the windows of one worker, or hosts. */
static void add_files(struct page *page, const struct run *run)
{
    static const struct column columns[] = {{"name", "File", UNIT_TEXT},
                                            {"step", "Step", UNIT_DURATION},
                                            {"cause", "Largest cause", UNIT_TEXT}};
    static const struct table_type type = {"files", "Files", COLUMNS(columns), .brief = 16};
    struct table files = {&type};
    for (const struct file_report *file = run->files; file < run->files + run->count; file++) {
        const struct table *causes = &file->measured.tables[TABLE_CAUSES];
        if (file->measured.steps > 0)
            TABLE_ADD(
                &files, TEXT(slice_of(path_name(file->path))),
                NUMBER(file->measured.average[METRIC_STEP]),
                TEXT(slice_of(table_rows(causes) > 0 ? table_text(causes, 0, "description") : "")));
    }
    add_table(page, &files, 1);
    table_free(&files);
}

void page_add_run(struct page *page, const struct run *run)
{
    const struct rank_comparison *ranks =
        run->ranks && table_rows(&run->ranks->ranks) > 0 ? run->ranks : NULL;
    const struct file_report *chosen = NULL;
    size_t count = 0;
    for (const struct file_report *file = run->files; file < run->files + run->count; file++) {
        if (file->measured.steps == 0)
            continue;
        count++;
        bool is_better =
            !chosen ||
            (ranks ? is_file_of_straggler(ranks, file)
                   : file->measured.average[METRIC_STEP] > chosen->measured.average[METRIC_STEP]);
        chosen = is_better ? file : chosen;
    }
    if (!chosen)
        return;
    if (!ranks && count <= MOST_DETAILED_FILES) {
        for (const struct file_report *file = run->files; file < run->files + run->count; file++)
            if (file->measured.steps > 0)
                add_file(page, file, "");
        return;
    }
    struct buffer title = {0};
    buffer_printf(
        &title, "%.*s: %s", SLICE_ARGS(run->path),
        format_count(ranks ? table_rows(&ranks->ranks) : count, ranks ? "rank" : "file").text);
    page->heading(page, buffer_text(&title));
    page->out->failed |= title.failed;
    buffer_free(&title);
    if (!ranks) {
        add_files(page, run);
        add_file(page, chosen, "The longest steps, ");
        return;
    }
    page_add_ranks(page, ranks);
    if (page->draw_run)
        page->draw_run(page, run);
    add_file(page, chosen, is_file_of_straggler(ranks, chosen) ? "The straggler, "
             : chosen->merged_ranks.count > 0 ? "All together, " : "One of them, ");
}
