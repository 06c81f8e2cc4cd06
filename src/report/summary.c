/* What a summary says, in any format for people. */
#include "report/digest.h"
#include "report/page.h"

/* A format that lists every row stops at this many, so that a page stays small. */
#define MOST_ROWS 400
/* A table that was asked for by name gets this many. */
#define CHOSEN_ROWS 25
/* A run of more files than this, that are not ranks, gets a table of them instead. */
#define MOST_DETAILED_FILES 3
/* Differences below this share of a step are not worth a reader's time. */
#define NOTABLE 0.02

static size_t rows_to_show(const struct page *page, const struct table *table)
{
    if (!table->type || !table->type->title)
        return 0;
    if (page->draw_file)
        return MIN(table_rows(table), MOST_ROWS);
    const struct tracefix_report *report = page->report;
    size_t rows = report->tables ? CHOSEN_ROWS : table->type->brief;
    return MIN(table_rows(table), rows > 0 && report->top > 0 ? report->top : rows);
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
    if (page->report->inside)
        buffer_printf(&text, "Only what lies in %s is measured. ", page->report->inside);
    if (measured->unmarked_recording > 0)
        buffer_puts(&text, "No steps are marked, so they are inferred from what repeats. ");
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
    page_add_text(page, TONE_STRONG, &text);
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
    page_add_text(page, TONE_PLAIN, &text);
}

/* One line, on the parts that differ most. */
static void add_viewer_difference(struct page *page, const struct file_report *file)
{
    const double *shown = file->overview.average;
    const double *average = file->measured.average;
    struct buffer text = {0};
    uint32_t named = 0;
    for (int count = 0; count < 3 && file->overview.kept > 0; count++) {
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
    page_add_text(page, TONE_SOFT, &text);
}

static bool is_worth_listing(const struct page *page, const struct measured *measured,
                             enum table_id id)
{
    const struct table *table = &measured->tables[id];
    /* The introduction has said all that there is to say about a single step. */
    if (id == TABLE_STEPS || id == TABLE_EACH_STEP)
        return measured->steps > 1;
    /* Without a peak, a rate says little. */
    if (id == TABLE_EFFICIENCY)
        return page->draw_file || !isnan(table_number(table, 0, "least_time"));
    /* A job on a device may also allocate a few scalars on the host. */
    return id != TABLE_MEMORY || table_rows(table) != 1 ||
           table_number(table, 0, "peak") > (double)KIB ||
           table_rows(&measured->tables[TABLE_DEVICES]) == 0;
}

/* A line for each side on which there is more than one phase. */
static void add_phases(struct page *page, const struct measured *measured)
{
    const struct table *phases = &measured->tables[TABLE_PHASES];
    static const char *const sides[] = {"host", "device"};
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        double all = 0;
        for (size_t row = 0; row < table_rows(phases); row++)
            all += table_number(phases, row, sides[side]);
        struct buffer text = {0};
        size_t named = 0;
        for (size_t row = 0; row < table_rows(phases); row++) {
            double time = table_number(phases, row, sides[side]);
            if (time <= 0.005 * all)
                continue;
            if (named++ == 0)
                buffer_printf(&text, "Phases on the %s: ", sides[side]);
            buffer_printf(&text, "%s%s %s (%.0f%%)", named > 1 ? ", " : "",
                          table_text(phases, row, "name"),
                          format_time(time / (double)measured->steps).text, 100 * time / all);
        }
        if (side == 0 && all > (1 + 2 * NOTABLE) * measured->window)
            buffer_puts(&text, "; more than a step, since it starts before its device");
        text.size = named > 1 ? text.size : 0;
        page_add_text(page, TONE_SOFT, &text);
    }
}

static void add_place(struct buffer *text, const char *words, const char *place)
{
    if (*place)
        buffer_printf(text, "%s%s", words, place);
    buffer_putc(text, '.');
}

/* Memory that ran out, or that will. A single rise between two steps is no trend. */
static void add_memory_warnings(struct page *page, const struct measured *measured)
{
    const struct table *memory = &measured->tables[TABLE_MEMORY];
    for (size_t row = 0; row < MIN(table_rows(memory), memory->type->brief); row++) {
        const char *pool = table_text(memory, row, "device");
        double refused = table_number(memory, row, "refused");
        double growth = table_number(memory, row, "growth");
        struct buffer text = {0};
        if (!isnan(refused)) {
            buffer_printf(&text, "%s ran out of memory: an allocation of %s failed", pool,
                          format_size((uint64_t)MIN(MAX(refused, 0), 1e18)).text);
            add_place(&text, " in ", table_text(memory, row, "refused_in"));
        }
        if (measured->steps > 2 &&
            growth > MIN((double)MIB, NOTABLE * table_number(memory, row, "peak"))) {
            buffer_printf(&text, "%sThe memory of %s grows by %s in each step",
                          text.size > 0 ? " " : "", pool,
                          format_size((uint64_t)MIN(MAX(growth, 0), 1e18)).text);
            add_place(&text, ", allocated in ", table_text(memory, row, "grows_in"));
        }
        page_add_text(page, TONE_STRONG, &text);
    }
}

static size_t lines_of_table(const struct table *table, size_t rows)
{
    size_t lines = rows + 2;
    for (size_t column = 0; column < table->type->width; column++)
        for (size_t row = 0; table->type->columns[column].unit == UNIT_NOTE && row < rows; row++)
            lines += table_row(table, row)[column].text != NULL;
    return lines;
}

/* Tables stand in order of importance, so where room is short the first that fit are taken. */
static uint32_t choose_tables(const struct page *page, const struct measured *measured)
{
    if (page->report->tables)
        return page->report->tables;
    size_t room = page->lines > 0 && page->report->top == 0 ? page->lines : SIZE_MAX;
    uint32_t chosen = 0;
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        const struct table *table = &measured->tables[id];
        size_t rows = rows_to_show(page, table);
        if (rows == 0 || !is_worth_listing(page, measured, id) ||
            lines_of_table(table, rows) > room ||
            ((id == TABLE_PHASES || id == TABLE_WHAT_IF) && !page->draw_file))
            continue;
        room -= lines_of_table(table, rows);
        chosen |= BIT(id);
    }
    return chosen;
}

static void add_what_else(struct page *page, const struct measured *measured, uint32_t shown)
{
    struct buffer text = {0};
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        if (!(shown & BIT(id)) && table_rows(&measured->tables[id]) > 0)
            buffer_printf(&text, "%s%s", text.size > 0 ? "," : "--tables ", table_types[id]->key);
    buffer_printf(&text, "%s--in NAME looks inside any name above.",
                  text.size > 0 ? " shows more, and " : "");
    page_add_text(page, TONE_PLAIN, &text);
}

static void add_remarks(struct page *page, const struct measured *measured)
{
    const struct table *remarks = &measured->tables[TABLE_REMARKS];
    for (size_t row = 0; row < table_rows(remarks); row++)
        page->paragraph(page, TONE_PLAIN, table_text(remarks, row, "description"));
}

/* Advice that stands in front is not given twice. */
static void add_causes(struct page *page, const struct measured *measured,
                       const struct table *what_if)
{
    const struct table *causes = &measured->tables[TABLE_CAUSES];
    struct table shown = {causes->type};
    for (size_t row = 0; row < rows_to_show(page, causes); row++) {
        table_copy_row(&shown, causes, row);
        if (!shown.failed && advice_leads(what_if, table_text(causes, row, "advice")))
            table_clear_notes(&shown, row);
    }
    add_table(page, &shown, (double)measured->steps);
    table_free(&shown);
}

/* What is said of the step as a whole, between its causes and the other tables. */
static void add_sentences(struct page *page, const struct file_report *file)
{
    add_remarks(page, &file->measured);
    if (table_rows(&file->measured.tables[TABLE_THREADS]) == 0)
        add_breakdown(page, file);
    if (!page->draw_file)
        add_phases(page, &file->measured);
    add_viewer_difference(page, file);
    page_add_flops(page, &file->measured, page->draw_file || page->report->tables);
    page_add_graph_matches(page, &file->measured);
    add_memory_warnings(page, &file->measured);
}

/* Those of the sentences above that belong to the tables that were asked for. */
static void add_sentences_on_tables(struct page *page, const struct measured *measured,
                                    uint32_t chosen)
{
    if (chosen & (BIT(TABLE_FLOPS) | BIT(TABLE_EFFICIENCY)))
        page_add_flops(page, measured, true);
    if (chosen & BIT(TABLE_GRAPHS))
        page_add_graph_matches(page, measured);
    if (chosen & BIT(TABLE_MEMORY))
        add_memory_warnings(page, measured);
}

static void add_chosen_table(struct page *page, const struct measured *measured, enum table_id id)
{
    const struct table *table = &measured->tables[id];
    if (table_rows(table) == 0) {
        struct buffer text = {0};
        buffer_printf(&text, "This trace has nothing for the table %s.", table->type->key);
        page_add_text(page, TONE_SOFT, &text);
        if (id == TABLE_WHAT_IF)
            page_add_advice(page, table, measured->what_if.refused);
    } else if (id == TABLE_REMARKS) {
        add_remarks(page, measured);
    } else if (id == TABLE_TREE) {
        page_add_tree(page, measured, rows_to_show(page, table));
    } else {
        add_table(page, table, (double)measured->steps);
    }
}

/* `of_run` is the predictions that were made for all ranks together, if there are any. */
static void add_figures_of_file(struct page *page, const struct file_report *file,
                                const struct table *of_run)
{
    const struct measured *measured = &file->measured;
    uint32_t chosen = choose_tables(page, measured);
    bool is_default = page->report->tables == 0;
    bool wants_all = chosen == (uint32_t)((UINT64_C(1) << TABLE_COUNT) - 1);
    add_introduction(page, measured);
    const struct table *what_if = of_run ? of_run : &measured->tables[TABLE_WHAT_IF];
    bool leads =
        is_default || (chosen & (BIT(TABLE_CAUSES) | BIT(TABLE_WHAT_IF))) == BIT(TABLE_CAUSES);
    if (leads && !of_run && table_rows(&measured->tables[TABLE_THREADS]) == 0)
        page_add_advice(page, what_if, measured->what_if.refused);
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        if (id == TABLE_CAUSES && leads)
            add_causes(page, measured, what_if);
        else if ((chosen & BIT(id)) &&
                 (!wants_all || (table_rows(&measured->tables[id]) > 0 && id != TABLE_REMARKS)))
            add_chosen_table(page, measured, id);
        if (id != TABLE_SLOW_STEPS)
            continue;
        if (is_default || wants_all)
            add_sentences(page, file);
        else
            add_sentences_on_tables(page, measured, chosen);
        if (page->draw_file)
            page->draw_file(page, file);
    }
    if (is_default && page->draw_file)
        add_table(page, &file->overview.devices, 1);
    if (is_default && page->lines > 0)
        add_what_else(page, measured,
                      chosen | BIT(TABLE_PHASES) | BIT(TABLE_FLOPS) | BIT(TABLE_REMARKS));
}

void page_add_figures(struct page *page, const struct file_report *file)
{
    add_figures_of_file(page, file, NULL);
}

static void add_file(struct page *page, const struct file_report *file, const char *role,
                     const struct table *of_run)
{
    struct buffer title = {0};
    buffer_printf(&title, "%s%s: ", role, file->path);
    describe_file(file, &title);
    page->heading(page, buffer_text(&title));
    page->out->failed |= title.failed;
    buffer_free(&title);
    add_figures_of_file(page, file, of_run);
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
        bool is_better = !chosen || (ranks ? is_file_of_straggler(ranks, file) &&
                                                 (!is_file_of_straggler(ranks, chosen) ||
                                                  file->measured.steps >= chosen->measured.steps)
                                           : file->measured.average[METRIC_STEP] >
                                                 chosen->measured.average[METRIC_STEP]);
        chosen = is_better ? file : chosen;
    }
    if (!chosen)
        return;
    if (!ranks && count <= MOST_DETAILED_FILES) {
        for (const struct file_report *file = run->files; file < run->files + run->count; file++)
            if (file->measured.steps > 0)
                add_file(page, file, "", NULL);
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
        add_file(page, chosen, "The longest steps, ", NULL);
        return;
    }
    page_add_ranks(page, ranks);
    if (page->draw_run)
        page->draw_run(page, run);
    add_file(page, chosen,
             is_file_of_straggler(ranks, chosen) ? "The straggler, "
             : chosen->merged_ranks.count > 0    ? "All together, "
                                                 : "One of them, ",
             &ranks->what_if);
}
