#include "report/terminal.h"

#include "base/text.h"

/* Returns how many columns the text takes. */
static size_t paint(struct buffer *out, const char *color, struct slice text)
{
    if (*color && text.size > 0)
        buffer_printf(out, "\x1b[%sm", color);
    size_t start = out->size;
    text_printable(out, text);
    size_t width = utf8_count(slice_from(buffer_slice(out), start));
    if (*color && text.size > 0)
        buffer_puts(out, "\x1b[0m");
    return width;
}

void put_buffer(struct terminal *terminal, const char *color, struct buffer *text)
{
    paint(terminal->out, terminal->color ? color : PLAIN, buffer_slice(text));
    terminal->out->failed |= text->failed;
    buffer_free(text);
}

void put(struct terminal *terminal, const char *color, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    put_buffer(terminal, color, &text);
}

void put_line(struct terminal *terminal, const char *color, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    put_buffer(terminal, color, &text);
    end_line(terminal);
}

/* GitHub's runner takes a line that starts with "::", after any spaces, for a command. */
static void defuse_line(struct buffer *out)
{
    const char *text = buffer_text(out);
    size_t start = out->failed ? 0 : out->size;
    while (start > 0 && text[start - 1] != '\n')
        start--;
    for (;;) {
        start += strspn(text + start, " ");
        if (text[start] != '\x1b')
            break;
        start += strcspn(text + start, "m") + 1;
    }
    if (!slice_starts(slice_of(text + start), "::") || !buffer_reserve(out, 3))
        return;
    memmove(out->data + start + 4, out->data + start + 1, out->size - start - 1);
    memcpy(out->data + start, (const char[]){'\\', 'x', '3', 'a'}, 4);
    out->size += 3;
}

void end_line(struct terminal *terminal)
{
    while (slice_ends(buffer_slice(terminal->out), " "))
        terminal->out->size--;
    defuse_line(terminal->out);
    buffer_putc(terminal->out, '\n');
}

/* Adds to the last cell, in another colour. */
static void grid_extend(struct grid *grid, const char *color, struct slice text)
{
    if (grid->text.failed)
        return;
    struct grid_cell *cell = &VECTOR_LAST(&grid->cells);
    size_t *widest = &grid->widths[(grid->cells.count - 1) % strlen(grid->alignment)];
    cell->width += paint(&grid->text, grid->color ? color : PLAIN, text);
    cell->end = grid->text.size;
    *widest = MAX(*widest, cell->width);
}

void grid_cell(struct grid *grid, const char *color, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    grid->text.failed |= text.failed || !VECTOR_PUSH(&grid->cells, (struct grid_cell){0});
    grid_extend(grid, color, buffer_slice(&text));
    buffer_free(&text);
}

void put_grid(struct terminal *terminal, struct grid *grid, size_t indent)
{
    struct buffer *out = terminal->out;
    size_t columns = strlen(grid->alignment);
    out->failed |= grid->text.failed;
    for (size_t i = 0, start = 0; !out->failed && i < grid->cells.count;
         start = grid->cells.items[i++].end) {
        size_t column = i % columns;
        size_t padding = grid->widths[column] - grid->cells.items[i].width;
        bool right = grid->alignment[column] == 'r';
        buffer_repeat(out, " ", (column == 0 ? indent : 2) + (right ? padding : 0));
        buffer_add(out, (struct slice){buffer_slice(&grid->text).at + start,
                                       grid->cells.items[i].end - start});
        buffer_repeat(out, " ", right ? 0 : padding);
        if (column + 1 == columns)
            end_line(terminal);
    }
    buffer_free(&grid->text);
    free(grid->cells.items);
}
