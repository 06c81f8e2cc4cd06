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
    if (page->lists_all)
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
    /* The headline has said all that there is to say about a single step. */
    if (id == TABLE_STEPS || id == TABLE_EACH_STEP)
        return measured->steps > 1;
    /* Without a peak, a rate says little. */
    if (id == TABLE_EFFICIENCY)
        return page->lists_all || !isnan(table_number(table, 0, "least_time"));
    /* A job on a device may also allocate a few scalars on the host. */
    return id != TABLE_MEMORY || table_rows(table) != 1 ||
           table_number(table, 0, "peak") > (double)KIB ||
           table_rows(&measured->tables[TABLE_DEVICES]) == 0;
}

/* A line for each side on which there is more than one phase. What is in none goes unsaid. */
static void add_phases(struct page *page, const struct measured *measured)
{
    const struct table *phases = &measured->tables[TABLE_PHASES];
    static const char *const sides[] = {"host", "device"};
    bool has_said = false;
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        double all = 0;
        for (size_t row = 0; row < table_rows(phases); row++)
            all += table_number(phases, row, sides[side]);
        struct buffer text = {0};
        size_t named = 0;
        for (size_t row = 0; row < table_rows(phases); row++) {
            double time = table_number(phases, row, sides[side]);
            if (time <= 0.005 * all ||
                strcmp(table_text(phases, row, "name"), phase_names[PHASE_OTHER]) == 0)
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
        enum tone tone = named > 1 && !has_said ? TONE_PLAIN : TONE_SOFT;
        has_said |= named > 1;
        page_add_text(page, tone, &text);
    }
}

static bool is_asked_for(const struct page *page, const struct measured *measured, enum table_id id)
{
    if (page->report->tables)
        return page->report->tables & BIT(id);
    /* These are put into words, unless the format lists everything. */
    bool is_in_words = id == TABLE_PHASES || id == TABLE_WHAT_IF || id == TABLE_MEMORY_WHAT_IF;
    return rows_to_show(page, &measured->tables[id]) > 0 && is_worth_listing(page, measured, id) &&
           (!is_in_words || page->lists_all);
}

static uint32_t choose_tables(const struct page *page, const struct measured *measured)
{
    uint32_t chosen = 0;
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        chosen |= is_asked_for(page, measured, id) ? BIT(id) : 0;
    return chosen;
}

/* The headline has told those on the steps. The verdict goes before the advice, the rest later. */
static void add_remarks(struct page *page, const struct measured *measured, bool of_verdict)
{
    const struct table *remarks = &measured->tables[TABLE_REMARKS];
    for (size_t row = 0; row < table_rows(remarks); row++)
        if ((strcmp(table_text(remarks, row, "kind"), "verdict") == 0) == of_verdict &&
            strcmp(table_text(remarks, row, "kind"), "trend") != 0 &&
            strcmp(table_text(remarks, row, "kind"), "left-out") != 0)
            page->paragraph(page, of_verdict ? TONE_STRONG : TONE_PLAIN,
                            table_text(remarks, row, "description"));
}

/* Advice that stands in front is not given twice. */
static void add_causes(struct page *page, const struct measured *measured,
                       const struct table *what_if)
{
    const struct table *causes = &measured->tables[TABLE_CAUSES];
    struct table shown = {causes->type};
    for (size_t row = 0; row < rows_to_show(page, causes); row++) {
        table_copy_row(&shown, causes, row);
        if (!shown.failed && advice_leads(page, what_if, table_text(causes, row, "advice")))
            table_clear_notes(&shown, row);
    }
    add_table(page, &shown, (double)measured->steps);
    table_free(&shown);
}

/* The time of a cause in a steady step. A summary that an earlier release saved has only its total.
 */
static double steady_time(const struct measured *measured, size_t row)
{
    const struct table *causes = &measured->tables[TABLE_CAUSES];
    double steady = table_number(causes, row, "steady");
    return isnan(steady) ? table_number(causes, row, "time") / (double)measured->steps : steady;
}

/* Whether the verdict, which stands in front, has quoted this advice. */
static bool is_in_verdict(const struct measured *measured, const char *advice)
{
    const struct table *remarks = &measured->tables[TABLE_REMARKS];
    for (size_t row = 0; row < table_rows(remarks); row++)
        if (strcmp(table_text(remarks, row, "advice"), advice) == 0)
            return true;
    return false;
}

/* The first screen has told start-up and occasional work already, so its causes are of the rest. */
static void add_steady_causes(struct page *page, const struct measured *measured,
                              const struct table *what_if, const char *heading)
{
    const struct column columns[] = {{"share", "Share", UNIT_SHARE},
                                     {"time", "Time", UNIT_DURATION},
                                     {"description", heading, UNIT_TEXT},
                                     {"advice", "Advice", UNIT_NOTE}};
    const struct table_type type = {"causes", heading, COLUMNS(columns),
                                    .brief = page_shows(page, DETAIL_OF_SMALL_CAUSES) ? 5 : 3};
    const struct table *causes = &measured->tables[TABLE_CAUSES];
    ranking largest = {0};
    double all = 0;
    for (uint32_t row = 0; row < table_rows(causes); row++) {
        all += steady_time(measured, row);
        page->out->failed |=
            !VECTOR_PUSH(&largest, (struct ranked){steady_time(measured, row), row});
    }
    ranking_keep_top(&largest, type.brief);
    struct table shown = {&type};
    VECTOR_EACH (const struct ranked, cause, &largest) {
        const char *advice = table_text(causes, cause->item, "advice");
        bool is_told =
            advice_leads(page, what_if, advice) ||
            (what_if == &measured->tables[TABLE_WHAT_IF] && is_in_verdict(measured, advice));
        if (cause->weight > NOTABLE / 2 * all)
            TABLE_ADD(&shown, NUMBER(cause->weight / all), NUMBER(cause->weight),
                      TEXT(slice_of(table_text(causes, cause->item, "description"))),
                      TEXT(slice_of(is_told ? "" : advice)));
    }
    add_table(page, &shown, 1);
    table_free(&shown);
    free(largest.items);
}

/* What is said of the step as a whole, between its causes and the other tables. */
static void add_sentences(struct page *page, const struct file_report *file)
{
    add_remarks(page, &file->measured, false);
    if (table_rows(&file->measured.tables[TABLE_THREADS]) == 0)
        add_breakdown(page, file);
    if (!page->lists_all)
        add_phases(page, &file->measured);
    if (page->report->tables)
        add_viewer_difference(page, file);
    page_add_flops(page, &file->measured, page->lists_all || page->report->tables);
    page_add_graph_matches(page, &file->measured);
    if (!memory_leads(&file->measured))
        page_add_memory(page, &file->measured);
}

/* Those of the sentences above that belong to the tables that were asked for. */
static void add_sentences_on_tables(struct page *page, const struct measured *measured,
                                    uint32_t chosen)
{
    if (chosen & (BIT(TABLE_FLOPS) | BIT(TABLE_EFFICIENCY)))
        page_add_flops(page, measured, true);
    if (chosen & BIT(TABLE_GRAPHS))
        page_add_graph_matches(page, measured);
    if ((chosen & BIT(TABLE_MEMORY)) && !memory_leads(measured))
        page_add_memory(page, measured);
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
        add_remarks(page, measured, true);
        add_remarks(page, measured, false);
    } else if (id == TABLE_TREE) {
        page_add_tree(page, measured, rows_to_show(page, table));
    } else {
        add_table(page, table, (double)measured->steps);
    }
}

static void add_basis_of_tables(struct page *page, const struct measured *measured)
{
    struct buffer text = {0};
    if (measured->start_up > 0)
        buffer_printf(&text, "The tables include start-up, with which %s takes %s.",
                      measured->steps > 1 ? "the mean step" : "it",
                      format_time(measured->average[METRIC_STEP]).text);
    if (measured->steps > 1)
        buffer_printf(&text, "%sTimes and calls below are for each step.",
                      text.size > 0 ? " " : "");
    page_add_text(page, TONE_PLAIN, &text);
}

/* The slow steps that no role explains. */
static void add_slow_steps(struct page *page, const struct measured *measured)
{
    if (measured->start_up == 0 && table_rows(&measured->tables[TABLE_OCCASIONAL]) == 0)
        add_table(page, &measured->tables[TABLE_SLOW_STEPS], 1);
}

/* What follows the advice on the first screen. `whose` is for the heading of the causes. */
static void add_rest_of_screen(struct page *page, const struct measured *measured,
                               const struct table *what_if, const char *whose)
{
    /* The other tables are over all steps, and would not add up to the step above. */
    const struct table *occasional = &measured->tables[TABLE_OCCASIONAL];
    bool has_occasional = table_rows(occasional) > 0;
    double set_apart = measured->start_up;
    for (size_t row = 0; row < table_rows(occasional); row++)
        set_apart += table_number(occasional, row, "time");
    bool is_even = set_apart <= NOTABLE * measured->window;
    struct short_string heading =
        format_short("Where the time goes%s%s", has_occasional ? " in a steady step" : "", whose);
    page->has_left_out = true;
    if (page_shows(page, DETAIL_OF_CAUSES))
        add_steady_causes(page, measured, what_if, heading.text);
    if (page_shows(page, DETAIL_OF_SLOW_STEPS))
        add_slow_steps(page, measured);
    if (page_shows(page, DETAIL_OF_REMARKS)) {
        add_remarks(page, measured, false);
        /* A rate that rests on a small part of the work would mislead a newcomer. */
        const struct table *flops = &measured->tables[TABLE_FLOPS];
        if (is_even && table_rows(flops) > 0 && table_number(flops, 0, "coverage") >= 0.5 &&
            table_number(flops, 0, "share_of_peak") >= 0.001)
            page_add_flops(page, measured, false);
    }
    if (!memory_leads(measured))
        page_add_memory(page, measured);
    if (is_even && page_shows(page, DETAIL_OF_PHASES))
        add_phases(page, measured);
    enum table_id work =
        table_rows(&measured->tables[TABLE_THREADS]) > 0 ? TABLE_THREADS : TABLE_CLASSES;
    /* A single row says no more than the causes have. */
    if (is_even && page_shows(page, DETAIL_OF_WORK) && table_rows(&measured->tables[work]) > 1)
        add_table(page, &measured->tables[work], (double)measured->steps);
}

static void add_leading_memory(struct page *page, const struct measured *measured)
{
    page_add_refusals(page, measured);
    if (memory_leads(measured))
        page_add_memory(page, measured);
}

static void add_snapshot(struct page *page, const struct file_report *file)
{
    const struct measured *measured = &file->measured;
    page_add_refusals(page, measured);
    page_add_memory(page, measured);
    if (page->draw_file)
        page->draw_file(page, file);
    for (enum table_id id = 0; !page->is_screen && id < TABLE_COUNT; id++)
        if (is_asked_for(page, measured, id))
            add_table(page, &measured->tables[id], 1);
}

/* `of_run` is the predictions that were made for all ranks together, if there are any. */
static void add_figures_of_file(struct page *page, const struct file_report *file,
                                const struct table *of_run)
{
    const struct measured *measured = &file->measured;
    if (has_only_memory(measured)) {
        add_snapshot(page, file);
        return;
    }
    uint32_t chosen = choose_tables(page, measured);
    bool is_default = page->report->tables == 0;
    bool wants_all = chosen == (uint32_t)((UINT64_C(1) << TABLE_COUNT) - 1);
    add_leading_memory(page, measured);
    page_add_headline(page, measured);
    const struct table *what_if = of_run ? of_run : &measured->tables[TABLE_WHAT_IF];
    bool leads =
        is_default || (chosen & (BIT(TABLE_CAUSES) | BIT(TABLE_WHAT_IF))) == BIT(TABLE_CAUSES);
    if ((leads || wants_all) && !of_run && table_rows(&measured->tables[TABLE_THREADS]) == 0) {
        add_remarks(page, measured, true);
        page_add_advice(page, what_if, measured->what_if.refused);
    }
    if (page->is_screen) {
        add_rest_of_screen(page, measured, what_if, "");
        return;
    }
    add_basis_of_tables(page, measured);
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
    if (is_default && page->lists_all)
        add_table(page, &file->overview.devices, 1);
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
    describe_recording(file, &title);
    page->heading(page, buffer_text(&title));
    page->out->failed |= title.failed;
    buffer_free(&title);
    if (has_tables(&file->measured))
        add_figures_of_file(page, file, of_run);
}

void page_add_file(struct page *page, const struct file_report *file)
{
    add_file(page, file, "", NULL);
}

static const struct column list_columns[] = {{"name", "Recording", UNIT_TEXT},
                                             {"step", "Step", UNIT_DURATION},
                                             {"cause", "Largest loss", UNIT_TEXT}};
static const struct table_type list_type = {"files", "Files", COLUMNS(list_columns), .brief = 16};

static void add_to_list(const struct page *page, struct table *list, struct slice path, double step,
                        const struct measured *measured, const struct table *what_if)
{
    /* On the first screen a row is one line. It is the end of a path that tells it apart. */
    const size_t longest_path = 34;
    const size_t longest_loss = 46;
    const struct table *causes = &measured->tables[TABLE_CAUSES];
    const char *loss = first_loss(what_if);
    if (!loss)
        loss = table_rows(causes) > 0 ? table_text(causes, 0, "description") : "";
    size_t cut = page->is_screen && path.size > longest_path ? path.size - longest_path : 0;
    while (cut > 0 && cut < path.size && utf8_length(slice_from(path, cut)) == 0)
        cut++;
    struct slice kept =
        page->is_screen ? utf8_prefix(slice_of(loss), longest_loss) : slice_of(loss);
    struct buffer name = {0};
    struct buffer words = {0};
    buffer_printf(&name, "%s%.*s", cut > 0 ? "..." : "", SLICE_ARGS(slice_from(path, cut)));
    buffer_printf(&words, "%.*s%s", SLICE_ARGS(kept), loss[kept.size] ? "..." : "");
    TABLE_ADD(list, TEXT(buffer_slice(&name)), NUMBER(step), TEXT(buffer_slice(&words)));
    list->failed |= name.failed || words.failed;
    buffer_free(&name);
    buffer_free(&words);
}

static void add_file_to_list(const struct page *page, struct table *list, struct slice path,
                             const struct measured *measured)
{
    if (measured->steps > 0)
        add_to_list(page, list, path, measured->step, measured, &measured->tables[TABLE_WHAT_IF]);
}

/* Adds the first rows of a list and frees it. */
static void add_list(struct page *page, struct table *list, size_t rows)
{
    struct buffer text = {0};
    rows = MIN(rows, table_rows(list));
    if (rows > 0)
        page->table(page, list, rows, 1);
    if (rows < table_rows(list))
        buffer_printf(&text, "and %s more", format_number(table_rows(list) - rows).text);
    page_add_text(page, TONE_SOFT, &text);
    page->out->failed |= list->failed;
    table_free(list);
}

static const struct rank_comparison *ranks_of(const struct run *run)
{
    return run->ranks && table_rows(&run->ranks->ranks) > 0 ? run->ranks : NULL;
}

/* The file that stands for a run: the straggler's, or else that with the longest step. Or NULL. */
static const struct file_report *choose_file(const struct run *run, size_t *measured_files)
{
    const struct rank_comparison *ranks = ranks_of(run);
    const struct file_report *chosen = NULL;
    *measured_files = 0;
    for (const struct file_report *file = run->files; file < run->files + run->count; file++) {
        if (file->measured.steps == 0)
            continue;
        ++*measured_files;
        bool is_better = !chosen || (ranks ? is_file_of_straggler(ranks, file) &&
                                                 (!is_file_of_straggler(ranks, chosen) ||
                                                  file->measured.steps >= chosen->measured.steps)
                                           : file->measured.step > chosen->measured.step);
        chosen = is_better ? file : chosen;
    }
    return chosen;
}

void page_add_list_of_runs(struct page *page)
{
    const struct tracefix_report *report = page->report;
    struct table list = {&list_type};
    for (struct run run = {0}; report->by_run && report_next_run(report, &run);) {
        size_t count;
        const struct file_report *chosen = choose_file(&run, &count);
        /* The directories of a TensorFlow session are the same for every run. */
        struct slice path = run.path;
        for (size_t i = 0; i < path.size; i++)
            path.size = slice_starts(slice_from(path, i), "/plugins/profile/") ? i : path.size;
        if (chosen && ranks_of(&run))
            add_to_list(page, &list, path, step_of_run(&run), &chosen->measured,
                        &run.ranks->what_if);
        else if (chosen)
            add_file_to_list(page, &list, path, &chosen->measured);
    }
    for (size_t i = 0; !report->by_run && i < report->files.count; i++)
        add_file_to_list(page, &list, slice_of(report->files.items[i].path),
                         &report->files.items[i].measured);
    if (table_rows(&list) > 0)
        page->heading(
            page,
            format_short("%s; give one of them alone for its advice",
                         format_count(table_rows(&list), report->by_run ? "run" : "file").text)
                .text);
    add_list(page, &list, list_type.brief);
    const struct file_report *fullest =
        page_add_snapshots(page, EMPTY_SLICE, report->files.items, report->files.count);
    if (fullest)
        add_file(page, fullest, "", NULL);
}

/* For files that are no ranks of each other, such as the windows of one worker, or hosts. */
static void add_files(struct page *page, const struct run *run)
{
    const size_t rows_on_screen = 5;
    struct table list = {&list_type};
    for (const struct file_report *file = run->files; file < run->files + run->count; file++)
        add_file_to_list(page, &list, slice_of(path_name(file->path)), &file->measured);
    add_list(page, &list, page->is_screen ? rows_on_screen : rows_to_show(page, &list));
}

static void add_ranks(struct page *page, const struct run *run, const struct file_report *chosen)
{
    const struct rank_comparison *ranks = run->ranks;
    bool is_straggler = is_file_of_straggler(ranks, chosen);
    if (page->is_screen)
        add_leading_memory(page, &chosen->measured);
    page_add_headline_of_ranks(page, run, &chosen->measured);
    page_add_ranks(page, ranks);
    if (page->draw_run)
        page->draw_run(page, run);
    if (page->is_screen) {
        int64_t rank = file_rank(chosen);
        /* Where a rank has several files, as one for each stage, its number does not say which. */
        struct buffer text = {0};
        if (run->count > table_rows(&ranks->ranks) && page_shows(page, DETAIL_OF_CAUSES))
            buffer_printf(&text, "What follows is from %s.", chosen->path);
        page_add_text(page, TONE_PLAIN, &text);
        add_rest_of_screen(page, &chosen->measured, &ranks->what_if,
                           chosen->merged_ranks.count > 0 ? ""
                           : rank >= 0    ? format_short(" on rank %lld", (long long)rank).text
                           : is_straggler ? " on the straggler"
                                          : " on one rank");
        return;
    }
    add_file(page, chosen,
             is_straggler                     ? "The straggler, "
             : chosen->merged_ranks.count > 0 ? "All together, "
                                              : "One of them, ",
             &ranks->what_if);
}

static void add_traces(struct page *page, const struct run *run)
{
    const struct rank_comparison *ranks = ranks_of(run);
    size_t count;
    const struct file_report *chosen = choose_file(run, &count);
    if (!chosen)
        return;
    if (!ranks && count <= (page_shows(page, DETAIL_OF_EACH_RUN) ? MOST_DETAILED_FILES : 1)) {
        for (const struct file_report *file = run->files; file < run->files + run->count; file++)
            if (file->measured.steps > 0)
                add_file(page, file, "", NULL);
        return;
    }
    struct buffer title = {0};
    buffer_printf(
        &title, "%.*s: %s", SLICE_ARGS(run->path),
        format_count(ranks ? table_rows(&ranks->ranks) : count, ranks ? "rank" : "file").text);
    if (ranks) {
        buffer_puts(&title, " of ");
        describe_job(chosen, &title);
    }
    page->heading(page, buffer_text(&title));
    page->out->failed |= title.failed;
    buffer_free(&title);
    if (ranks) {
        add_ranks(page, run, chosen);
    } else {
        add_files(page, run);
        add_file(page, chosen, "The longest steps, ", NULL);
    }
}

void page_add_run(struct page *page, const struct run *run)
{
    const struct file_report *fullest = page_add_snapshots(page, run->path, run->files, run->count);
    if (fullest)
        add_file(page, fullest, "", NULL);
    add_traces(page, run);
}
