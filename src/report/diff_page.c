/* What `diff` says, in any format for people. */
#include "report/page.h"

/* A row with less than this share of the older step is left to the line for the rest. */
#define NOTABLE 0.005

static void add_prediction(struct page *page, const struct table *prediction)
{
    if (table_rows(prediction) == 0)
        return;
    struct buffer text = {0};
    const char *advice = table_text(prediction, 0, "advice");
    buffer_printf(&text, "The older run predicted a step of about %s, and it takes %s.",
                  format_time(table_number(prediction, 0, "predicted")).text,
                  format_time(table_number(prediction, 0, "after")).text);
    if (*advice)
        buffer_printf(&text, " It said: %s.", advice);
    page_add_text(page, TONE_PLAIN, &text);
}

/* The largest rows, and one for all the others, so that what is shown adds up too. */
static void add_explanation(struct page *page, const struct table *rows)
{
    const struct tracefix_report *report = page->report;
    size_t room = report->top > 0 ? report->top : page->lists_all ? SIZE_MAX : rows->type->brief;
    double least = report->top > 0 ? 0 : NOTABLE * report->comparison.baseline[METRIC_STEP];
    struct table shown = {rows->type};
    size_t row = 0;
    for (; row < MIN(table_rows(rows), room) && fabs(table_number(rows, row, "change")) >= least;
         row++)
        table_copy_row(&shown, rows, row);
    double rest = 0;
    struct short_string others = format_count(table_rows(rows) - row, "smaller change");
    for (size_t i = row; i < table_rows(rows); i++)
        rest += table_number(rows, i, "change");
    if (row > 0 && row < table_rows(rows))
        TABLE_ADD(&shown, NUMBER(rest), NUMBER(NAN), NUMBER(NAN), TEXT(slice_of(others.text)),
                  TEXT(EMPTY_SLICE), TEXT(EMPTY_SLICE), TEXT(EMPTY_SLICE));
    page->out->failed |= shown.failed;
    if (row > 0 && !shown.failed)
        page->table(page, &shown, table_rows(&shown), 1);
    table_free(&shown);
}

void page_add_diff(struct page *page)
{
    const struct tracefix_report *report = page->report;
    const struct diff *diff = &report->diff;
    const struct table *memory = &report->memory_changes;
    if (!diff->sentence && table_rows(memory) == 0)
        return;
    page->heading(page, "What changed");
    /* Two snapshots have no times to explain. */
    if (!diff->sentence) {
        page->table(page, memory, table_rows(memory), 1);
        return;
    }
    page->paragraph(page, TONE_STRONG, diff->sentence);
    add_prediction(page, &diff->prediction);
    add_explanation(page, &diff->explanation);
    if (table_rows(&report->comparison.verdicts) > 1)
        page->table(page, &report->comparison.verdicts, table_rows(&report->comparison.verdicts),
                    1);
    if (table_rows(&diff->differences) > 0)
        page->table(page, &diff->differences, table_rows(&diff->differences), 1);
}
