/* What a summary says of a job's ranks, in any format for people. */
#include <inttypes.h>

#include "import/file_names.h"
#include "report/digest.h"
#include "report/page.h"

/* A format that lists every row stops at this many, so that a page stays small. */
#define MOST_RANK_ROWS 2048
#define MOST_NAMED_STRAGGLERS 6
/* Less waiting than this share of a step is how any job's ranks differ. */
#define NOTABLE 0.05

/* Of a process that had no rank; otherwise "". */
static const char *name_of_rank(const struct rank_comparison *ranks, int64_t rank)
{
    bool is_numbered = rank >= 0 && (size_t)rank < table_rows(&ranks->ranks);
    return is_numbered ? table_text(&ranks->ranks, (size_t)rank, "name") : "";
}

bool is_file_of_straggler(const struct rank_comparison *ranks, const struct file_report *file)
{
    const char *name = name_of_rank(ranks, ranks->straggler);
    if (ranks->straggler_origin != 0 && file->digest.steps.count > 0 &&
        file->digest.origin != ranks->straggler_origin)
        return false;
    return *name ? slice_is(name_stem(path_name(file->path)), name)
                 : ranks->straggler >= 0 && file_rank(file) == ranks->straggler;
}

static void name_stragglers(const struct rank_comparison *ranks, struct buffer *text)
{
    size_t count = ranks->stragglers.count;
    if (!*name_of_rank(ranks, ranks->straggler))
        buffer_puts(text, count > 1 ? "Ranks " : "Rank ");
    for (size_t i = 0; i < MIN(count, MOST_NAMED_STRAGGLERS); i++) {
        const char *name = name_of_rank(ranks, ranks->stragglers.items[i]);
        buffer_puts(text, i == 0 ? "" : i + 1 < count ? ", " : " and ");
        buffer_puts(text, *name ? name : format_short("%" PRId64, ranks->stragglers.items[i]).text);
    }
    if (count > MOST_NAMED_STRAGGLERS)
        buffer_printf(text, " and %s more", format_number(count - MOST_NAMED_STRAGGLERS).text);
}

static void describe_stragglers(const struct rank_comparison *ranks, struct buffer *text)
{
    bool is_alone = ranks->stragglers.count == 1;
    struct short_string lead = format_time(ranks->lead / (ranks->steps > 0 ? ranks->steps : 1));
    name_stragglers(ranks, text);
    if (isnan(ranks->bubble) && ranks->steps == 1)
        buffer_printf(text,
                      " comes last: the others wait %s longer than it does. One step cannot show "
                      "whether it always does.",
                      lead.text);
    else if (isnan(ranks->bubble))
        buffer_printf(text, " %s: the others wait %s longer than %s does in each step.",
                      is_alone ? "is the straggler" : "are stragglers", lead.text,
                      is_alone ? "it" : "the first");
    else
        buffer_printf(text, " %s of the pipeline: %s works %s longer than the others in each step.",
                      is_alone ? "is the slow stage" : "are the slow stages",
                      is_alone ? "it" : "the first", lead.text);
}

static bool predicts(const struct rank_comparison *ranks, const char *kind)
{
    for (size_t row = 0; row < table_rows(&ranks->what_if); row++)
        if (strcmp(table_text(&ranks->what_if, row, "kind"), kind) == 0)
            return true;
    return false;
}

static void add_verdict(struct page *page, const struct rank_comparison *ranks)
{
    struct buffer text = {0};
    if (ranks->straggler >= 0)
        describe_stragglers(ranks, &text);
    else if (!isnan(ranks->bubble))
        buffer_puts(&text, "No stage of the pipeline holds the others up in most steps.");
    else if (ranks->steps == 1 && ranks->paired > 0 && predicts(ranks, "balance"))
        buffer_puts(&text, "The ranks wait for each other; one step cannot show whether one is "
                           "steadily the slow one.");
    else if (predicts(ranks, "balance"))
        buffer_puts(&text, "The ranks wait for each other, but none is steadily the slow one.");
    else if (ranks->imbalance >= NOTABLE && predicts(ranks, "occasional"))
        buffer_puts(&text, "No rank is steadily the slow one, but they wait for occasional work.");
    else if (ranks->imbalance >= NOTABLE)
        buffer_puts(&text, "No rank is a straggler. Waiting costs little: most of it is in the "
                           "first step, or hidden by other work.");
    else if (ranks->paired > 0)
        buffer_puts(&text,
                    "No rank is a straggler: none keeps the others waiting for much of a step.");
    else
        buffer_puts(&text, "Whether a rank is a straggler is not known: the ranks have no "
                           "collectives that can be paired.");
    if (!isnan(ranks->bubble))
        buffer_printf(
            &text,
            " The bubble, in which the mean stage only communicates or waits, is %s of the step.",
            format_share(ranks->bubble).text);
    else if (ranks->imbalance >= NOTABLE || (ranks->straggler >= 0 && ranks->imbalance > 0))
        buffer_printf(&text, " The mean rank waits for %s of the step.",
                      format_share(ranks->imbalance).text);
    if (ranks->paired > 0 && ranks->unpaired > 0)
        buffer_printf(&text, " The collectives of %s could not all be paired, and are left out.",
                      format_count(ranks->unpaired, "group").text);
    page_add_text(page, TONE_STRONG, &text);
}

static size_t rows_to_show(const struct page *page, const struct table *table)
{
    return MIN(table_rows(table), page->report->top > 0 ? page->report->top : table->type->brief);
}

static bool is_among_worst(const struct rank_comparison *ranks, size_t count, double rank)
{
    for (size_t i = 0; i < count; i++)
        if ((double)ranks->stragglers.items[i] == rank)
            return true;
    return false;
}

/* Where not all ranks fit, the stragglers are among those that are shown. */
static void add_ranks(struct page *page, const struct rank_comparison *ranks)
{
    size_t all = table_rows(&ranks->ranks);
    size_t room = page->lists_all ? MOST_RANK_ROWS : MAX(rows_to_show(page, &ranks->ranks), 2);
    size_t worst = MIN(ranks->stragglers.count, MIN(room / 2, MOST_NAMED_STRAGGLERS));
    size_t others = 0;
    struct table shown = {ranks->ranks.type};
    for (size_t row = 0; row < all; row++)
        if (is_among_worst(ranks, worst, table_number(&ranks->ranks, row, "rank")) ||
            others++ < room - worst)
            table_copy_row(&shown, &ranks->ranks, row);
    page->out->failed |= shown.failed;
    if (table_rows(&shown) > 0)
        page->table(page, &shown, table_rows(&shown), ranks->steps);
    struct buffer text = {0};
    if (table_rows(&shown) < all)
        buffer_printf(&text, "%s of %s; --format json has all.",
                      format_number(table_rows(&shown)).text, format_count(all, "rank").text);
    page_add_text(page, TONE_SOFT, &text);
    table_free(&shown);
}

void page_add_ranks(struct page *page, const struct rank_comparison *ranks)
{
    add_verdict(page, ranks);
    page_add_advice(page, &ranks->what_if, ranks->what_if_refused);
    if (table_rows(&ranks->meanwhile) > 0 && page_shows(page, DETAIL_OF_MEANWHILE))
        page->table(page, &ranks->meanwhile, rows_to_show(page, &ranks->meanwhile), 1);
    if (page_shows(page, DETAIL_OF_RANKS))
        add_ranks(page, ranks);
    if (page->lists_all && ranks->stragglers.count > 0)
        page->paragraph(
            page, TONE_SOFT,
            "These are each rank's means. A straggler is held against the typical other "
            "rank of each step in turn, which may give another figure.");
}
