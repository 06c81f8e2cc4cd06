/* A summary's paragraphs and tables, for a terminal. */
#include "report/terminal.h"

#define INDENT 2
/* With the sentences around the tables, this fills a screen of 40 lines. */
#define TABLE_LINES 24
/* A name that other columns follow has to leave them room on the line. */
#define LONGEST_INNER_TEXT 56
#define LONGEST_LAST_TEXT 200

static bool follows_blank_line(const struct page *page)
{
    return page->out->size == 0 || slice_ends(buffer_slice(page->out), "\n\n");
}

static void put_heading(struct page *page, const char *text)
{
    if (!follows_blank_line(page))
        end_line(page->format);
    put_line(page->format, BOLD, "%s", text);
}

static void put_paragraph(struct page *page, enum tone tone, const char *text)
{
    static const char *const colors[] = {
        [TONE_PLAIN] = PLAIN, [TONE_STRONG] = BOLD, [TONE_ADVICE] = BOLD, [TONE_SOFT] = DIM};
    bool continues = tone == TONE_SOFT || (tone == TONE_ADVICE && page->last_tone == tone);
    if (!continues && !follows_blank_line(page))
        end_line(page->format);
    page->last_tone = tone;
    put(page->format, PLAIN, "%*s", INDENT, "");
    put_line(page->format, colors[tone], "%s", text);
}

static void put_table(struct page *page, const struct table *table, size_t rows, double steps)
{
    struct terminal *terminal = page->format;
    size_t shown[MAX_COLUMNS];
    char alignment[MAX_COLUMNS + 1] = "";
    size_t width = 0;
    size_t note = SIZE_MAX;
    for (size_t column = 0; column < table->type->width; column++) {
        if (table->type->columns[column].unit == UNIT_NOTE) {
            note = column;
        } else if (column_is_shown(table, column, rows)) {
            alignment[width] = column_is_numeric(table, column) ? 'r' : 'l';
            shown[width++] = column;
        }
    }
    if (width == 0)
        return;
    struct grid grid = {alignment, .color = terminal->color};
    struct buffer text = {0};
    for (size_t i = 0; i < width; i++)
        grid_cell(&grid, BOLD, "%s", table->type->columns[shown[i]].heading);
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < width; i++)
            grid_cell(&grid, PLAIN, "%s",
                      format_cell(table, row, shown[i], steps,
                                  i + 1 < width ? LONGEST_INNER_TEXT : LONGEST_LAST_TEXT, &text));
        const char *remark = note == SIZE_MAX ? NULL : table_row(table, row)[note].text;
        for (size_t i = 0; remark && i < width; i++)
            grid_cell(&grid, CYAN, "%s%s", i + 1 < width ? "" : "-> ", i + 1 < width ? "" : remark);
    }
    if (!follows_blank_line(page))
        end_line(terminal);
    put_grid(terminal, &grid, INDENT);
    page->out->failed |= text.failed;
    buffer_free(&text);
}

struct page text_page(struct terminal *terminal)
{
    return (struct page){terminal->report,    terminal->out, terminal,
                         put_heading,         put_paragraph, put_table,
                         .lines = TABLE_LINES};
}
