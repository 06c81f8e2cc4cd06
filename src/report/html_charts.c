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
#define STRIP_HEIGHT 360
#define LETTER_WIDTH 66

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

static struct range extent_of(const struct table *strip, size_t row, double step)
{
    double start = table_number(strip, row, "start");
    return (struct range){
        LEFT + scale(start, step, PLOT_WIDTH),
        LEFT + scale(start + table_number(strip, row, "duration"), step, PLOT_WIDTH)};
}

/* What the host did for longest while the device was idle. */
static const char *cause_of_gap(const struct table *strip, struct range gap, double step)
{
    const char *cause = "";
    int64_t longest = 0;
    for (size_t row = 0;
         row < table_rows(strip) && strcmp(table_text(strip, row, "side"), "host") == 0; row++) {
        int64_t overlap = range_overlap(extent_of(strip, row, step), gap);
        cause = overlap > longest ? table_text(strip, row, "name") : cause;
        longest = MAX(longest, overlap);
    }
    /* A gap that no one thing fills is not blamed on the first that happened to be sampled. */
    return 2 * longest >= range_length(gap) ? cause : "";
}

static void draw_strip_piece(struct buffer *out, const struct table *strip, size_t row, double step)
{
    const char *kind = table_text(strip, row, "kind");
    struct range x = extent_of(strip, row, step);
    long y = strcmp(table_text(strip, row, "side"), "host") == 0 ? 0 : STRIP_HEIGHT + 60;
    bool is_gap = strcmp(kind, "idle") == 0;
    const char *name = is_gap ? cause_of_gap(strip, x, step) : table_text(strip, row, "name");
    struct short_string label =
        is_gap ? format_short("idle%s%.*s", *name ? ": " : "",
                              SLICE_ARGS(utf8_prefix(slice_of(name), 70)))
               : format_short("%.*s", SLICE_ARGS(utf8_prefix(slice_of(*name ? name : kind), 78)));
    html_text(out, "<g class=\"piece\"><title>@ (@), @</title><rect class=\"@\"", label.text, kind,
              format_time(table_number(strip, row, "duration")).text, kind);
    buffer_printf(out, " x=\"%ld\" y=\"%ld\" width=\"%ld\" height=\"%d\"/>", (long)x.start, y,
                  (long)range_length(x), STRIP_HEIGHT);
    size_t room = (size_t)range_length(x) / LETTER_WIDTH;
    if (room > strlen("idle")) {
        label.text[utf8_prefix(slice_of(label.text), room - 1).size] = '\0';
        draw_text(out, (long)x.start + 40, y + STRIP_HEIGHT / 2 + 40, "start", label.text);
    }
    buffer_puts(out, "</g>\n");
}

static void draw_strip(struct buffer *out, const struct table *strip, bool has_markers)
{
    size_t rows = table_rows(strip);
    if (rows == 0)
        return;
    double step =
        table_number(strip, rows - 1, "start") + table_number(strip, rows - 1, "duration");
    bool has_device = strcmp(table_text(strip, rows - 1, "side"), "device") == 0;
    int bottom = has_device ? 2 * STRIP_HEIGHT + 60 : STRIP_HEIGHT;
    begin_chart(
        out,
        has_markers
            ? format_short("A typical step: number %.0f", table_number(strip, 0, "step")).text
            : "The recording",
        bottom + 240);
    draw_text(out, LEFT - 60, STRIP_HEIGHT / 2 + 40, "end", "host");
    if (has_device)
        draw_text(out, LEFT - 60, bottom - STRIP_HEIGHT / 2 + 40, "end", "device");
    for (size_t row = 0; row < rows; row++)
        draw_strip_piece(out, strip, row, step);
    for (int tick = 0; tick <= GRID_LINES; tick++)
        draw_text(out, LEFT + PLOT_WIDTH * tick / GRID_LINES, bottom + 170,
                  tick == GRID_LINES ? "end" : "middle",
                  format_time(step * tick / GRID_LINES).text);
    buffer_puts(out, "</svg>\n<p class=\"legend\">");
    for (size_t row = 0; row < rows; row++) {
        const char *kind = table_text(strip, row, "kind");
        size_t first = 0;
        while (strcmp(table_text(strip, first, "kind"), kind) != 0)
            first++;
        if (first == row)
            html_text(out, "<span><i class=\"@\"></i>@</span> ", kind, kind);
    }
    buffer_puts(out, "</p>\n");
}

static void draw_memory(struct buffer *out, const struct table *course)
{
    size_t rows = table_rows(course);
    double largest = 0;
    double end = 0;
    for (size_t row = 0; row < rows; row++) {
        largest = MAX(largest, table_number(course, row, "allocated"));
        end = MAX(end, table_number(course, row, "time"));
    }
    if (!(largest > 0))
        return;
    struct buffer legend = {0};
    begin_chart(out, "Allocated memory over time", HEIGHT);
    draw_grid(out, largest, true);
    for (size_t row = 0, line = 0; row < rows; line++) {
        const char *device = table_text(course, row, "device");
        struct short_string class = format_short("line%zu", line % 4);
        html_text(out, "<polyline class=\"@\" points=\"", class.text);
        for (; row < rows && strcmp(table_text(course, row, "device"), device) == 0; row++)
            buffer_printf(out, "%ld,%ld ",
                          LEFT + scale(table_number(course, row, "time"), end, PLOT_WIDTH),
                          y_of(table_number(course, row, "allocated"), largest));
        buffer_puts(out, "\"/>\n");
        html_text(&legend, "<span><i class=\"@\"></i>@</span> ", class.text, device);
    }
    for (int tick = 0; tick <= GRID_LINES; tick++)
        draw_text(out, LEFT + PLOT_WIDTH * tick / GRID_LINES, BOTTOM + 180,
                  tick == GRID_LINES ? "end" : "middle", format_time(end * tick / GRID_LINES).text);
    buffer_printf(out, "</svg>\n<p class=\"legend\">%s</p>\n", buffer_text(&legend));
    out->failed |= legend.failed;
    buffer_free(&legend);
}

void html_draw_file(struct page *page, const struct file_report *file)
{
    const struct table *tables = file->measured.tables;
    struct stacks steps = {
        &tables[TABLE_EACH_STEP], "step", metric_keys, metric_labels, PART_COUNT, 1, NAN};
    draw_strip(page->out, &tables[TABLE_TYPICAL_STEP], file->measured.has_markers);
    draw_stacks(page->out, "The parts of each step", &steps);
    draw_memory(page->out, &tables[TABLE_MEMORY_OVER_TIME]);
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
