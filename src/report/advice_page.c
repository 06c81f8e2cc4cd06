/* What is worth doing, and what bounds any change, for people. */
#include "report/page.h"

#define MOST_ADVICE 3

static bool is_of_kind(const struct table *what_if, size_t row, const char *kind)
{
    return strcmp(table_text(what_if, row, "kind"), kind) == 0;
}

/* Whether a row is put in front: the user's own questions, and the best few with advice. */
static bool leads(const struct table *what_if, size_t row)
{
    size_t better = 0;
    for (size_t i = 0; i < row; i++)
        better += *table_text(what_if, i, "advice") != '\0';
    return is_of_kind(what_if, row, "question") ||
           (*table_text(what_if, row, "advice") && better < MOST_ADVICE);
}

bool advice_leads(const struct table *what_if, const char *advice)
{
    for (size_t row = 0; row < table_rows(what_if); row++)
        if (leads(what_if, row) && strcmp(table_text(what_if, row, "advice"), advice) == 0)
            return true;
    return false;
}

static void add_bounds(struct page *page, const struct table *what_if, double step)
{
    static const char *const phrases[][2] = {
        {"input", "with free input"},
        {"host", "with a free host"},
        {"syncs", "with no syncs"},
        {"communication", "with free communication"},
        {"kernels", "with kernels twice as fast"},
        {"balance", "if no rank waited for another"},
    };
    struct buffer text = {0};
    for (size_t row = 0; row < table_rows(what_if); row++) {
        for (size_t i = 0; i < COUNT_OF(phrases); i++) {
            if (!is_of_kind(what_if, row, phrases[i][0]) || leads(what_if, row))
                continue;
            if (text.size == 0)
                buffer_printf(&text, "Of %s there would remain ", format_time(step).text);
            else
                buffer_puts(&text, ", ");
            buffer_printf(&text, "%s %s", format_time(table_number(what_if, row, "step")).text,
                          phrases[i][1]);
        }
    }
    buffer_puts(&text, text.size > 0 ? "." : "");
    page_add_text(page, TONE_SOFT, &text);
}

void page_add_advice(struct page *page, const struct table *what_if, const char *refused)
{
    struct buffer text = {0};
    double step = 0;
    for (size_t row = 0; row < table_rows(what_if); row++) {
        step = table_number(what_if, row, "step") + table_number(what_if, row, "saving");
        if (!leads(what_if, row))
            continue;
        buffer_printf(
            &text, "%s -> at best %s  %s", format_time(step).text,
            format_time(table_number(what_if, row, "step")).text,
            table_text(what_if, row, is_of_kind(what_if, row, "question") ? "name" : "advice"));
        page_add_text(page, TONE_ADVICE, &text);
    }
    add_bounds(page, what_if, step);
    if (refused)
        buffer_printf(&text, "No saving is predicted: %s.", refused);
    page_add_text(page, TONE_SOFT, &text);
}
