/* The charts of the HTML report. They are drawn in tenths of a pixel, so whole numbers will do. */
#include "report/digest.h"
#include "report/html.h"

#define WIDTH 9600
#define LEFT 800
#define PLOT_WIDTH (WIDTH - LEFT - 100)
#define TOP 200
#define BOTTOM 2000
#define HEIGHT 2300
#define WIDEST_COLUMN 900
#define GRID_LINES 4
#define MOST_LABELS 16
/* Beyond this, a column stands for several rows, and shows the largest. */
#define MOST_COLUMNS 512

static void begin_chart(struct buffer *out, const char *title, int height)
{
    html_text(out, "<h3>@</h3>\n<svg role=\"img\" aria-label=\"@\"", title, title);
    buffer_printf(out, " viewBox=\"0 0 %d %d\">\n", WIDTH, height);
}

static void draw_text(struct buffer *out, long x, long y, const char *anchor, const char *text)
{
    buffer_printf(out, "<text x=\"%ld\" y=\"%ld\" text-anchor=\"%s\">", x, y, anchor);
    html_text(out, "@</text>\n", text);
}

/* NAN counts as 0. */
static long scale(double value, double largest, long length)
{
    return value > 0 && largest > 0 ? (long)(MIN(value / largest, 1) * (double)length) : 0;
}

static long y_of(double value, double largest)
{
    return BOTTOM - scale(value, largest, BOTTOM - TOP);
}

static void draw_grid(struct buffer *out, double largest, bool of_bytes)
{
    for (int line = 0; line <= GRID_LINES; line++) {
        double value = largest * line / GRID_LINES;
        buffer_printf(out, "<path d=\"M%d %ldH%d\"/>", LEFT, y_of(value, largest), WIDTH);
        draw_text(out, LEFT - 60, y_of(value, largest) + 40, "end",
                  (of_bytes ? format_size((uint64_t)MIN(value, 1e18)) : format_time(value)).text);
    }
}

/* Stacked columns, one for each row of a table. */
struct stacks {
    const struct table *table;
    const char *number; /* the key of the column that numbers the rows */
    const char *const *keys,
        *const *labels; /* of the columns that are stacked, which are also classes */
    size_t count;
    double steps;  /* by which each value is divided */
    double marked; /* the number of a row to point at, or NAN */
};

static double stack_value(const struct stacks *stacks, size_t row, size_t part)
{
    double value = table_number(stacks->table, row, stacks->keys[part]) / stacks->steps;
    return value > 0 ? value : 0;
}

static double stack_height(const struct stacks *stacks, size_t row)
{
    double height = 0;
    for (size_t part = 0; part < stacks->count; part++)
        height += stack_value(stacks, row, part);
    return height;
}

static void draw_stack(struct buffer *out, const struct stacks *stacks, size_t row, struct range x,
                       double largest)
{
    double number = table_number(stacks->table, row, stacks->number);
    buffer_printf(out, "<g><title>%s %.0f", stacks->number, number);
    for (size_t part = 0; part < stacks->count; part++)
        if (stack_value(stacks, row, part) > 0)
            buffer_printf(out, "\n%s %s", stacks->labels[part],
                          format_time(stack_value(stacks, row, part)).text);
    buffer_puts(out, "</title>");
    double below = 0;
    for (size_t part = 0; part < stacks->count; part++) {
        long bottom = y_of(below, largest);
        below += stack_value(stacks, row, part);
        if (y_of(below, largest) < bottom)
            buffer_printf(out,
                          "<rect class=\"%s\" x=\"%ld\" y=\"%ld\" width=\"%ld\" height=\"%ld\"/>",
                          stacks->keys[part], (long)x.start, y_of(below, largest),
                          (long)range_length(x), bottom - y_of(below, largest));
    }
    buffer_puts(out, "</g>\n");
    if (number == stacks->marked)
        buffer_printf(
            out, "<text class=\"mark\" x=\"%ld\" y=\"%ld\" text-anchor=\"middle\">&#9660;</text>\n",
            (long)(x.start + x.end) / 2, y_of(below, largest) - 40);
}

/* The row that stands for some: the marked one, or else the tallest. */
static size_t choose_row(const struct stacks *stacks, size_t first, size_t end)
{
    size_t chosen = first;
    for (size_t row = first; row < end; row++) {
        if (table_number(stacks->table, row, stacks->number) == stacks->marked)
            return row;
        chosen = stack_height(stacks, row) > stack_height(stacks, chosen) ? row : chosen;
    }
    return chosen;
}

static void draw_stacks(struct buffer *out, const char *title, const struct stacks *stacks)
{
    size_t rows = table_rows(stacks->table);
    size_t columns = MIN(rows, MOST_COLUMNS);
    double largest = 0;
    uint32_t parts = 0;
    for (size_t row = 0; row < rows; row++) {
        largest = MAX(largest, stack_height(stacks, row));
        for (size_t part = 0; part < stacks->count; part++)
            parts |= stack_value(stacks, row, part) > 0 ? BIT(part) : 0;
    }
    if (rows < 2 || parts == 0)
        return;
    begin_chart(out, title, HEIGHT);
    draw_grid(out, largest, false);
    double pitch = MIN((double)PLOT_WIDTH / (double)columns, WIDEST_COLUMN);
    /* Narrow columns touch, since gaps between them would only make stripes. */
    int64_t gap = pitch > 60 ? (int64_t)(pitch / 5) : 0;
    for (size_t i = 0; i < columns; i++) {
        size_t row = choose_row(stacks, i * rows / columns, (i + 1) * rows / columns);
        struct range x = {LEFT + (int64_t)(pitch * (double)i) + gap,
                          LEFT + (int64_t)(pitch * (double)(i + 1))};
        draw_stack(out, stacks, row, x, largest);
        if (i % (columns / MOST_LABELS + 1) == 0)
            draw_text(out, (long)(x.start + x.end) / 2, BOTTOM + 180, "middle",
                      format_short("%.0f", table_number(stacks->table, row, stacks->number)).text);
    }
    draw_text(out, LEFT - 60, BOTTOM + 180, "end", stacks->number);
    buffer_puts(out, "</svg>\n<p class=\"legend\">");
    for (size_t part = 0; part < stacks->count; part++)
        if (parts & BIT(part))
            html_text(out, "<span><i class=\"@\"></i>@</span> ", stacks->keys[part],
                      stacks->labels[part]);
    buffer_puts(out, "</p>\n");
}

void html_draw_file(struct page *page, const struct file_report *file)
{
    const struct table *tables = file->measured.tables;
    struct stacks steps = {
        &tables[TABLE_EACH_STEP], "step", metric_keys, metric_labels, PART_COUNT, 1, NAN};
    draw_stacks(page->out, "The parts of each step", &steps);
}

void html_draw_run(struct page *page, const struct run *run)
{
    static const char *const keys[] = {"transfer", "wait"};
    static const char *const labels[] = {"Transfers", "Waits for others"};
    struct stacks waits = {&run->ranks->ranks,
                           "rank",
                           keys,
                           labels,
                           COUNT_OF(keys),
                           MAX(run->ranks->steps, 1),
                           (double)run->ranks->straggler};
    draw_stacks(page->out, "Time in collectives for each step, by rank", &waits);
}
