#include "report/page.h"

#include <inttypes.h>

#include "report/digest.h"
#include "report/formats.h"

/* The drawing is in tenths of a pixel at its natural size, so that whole numbers will do. */
enum {
    WIDTH = 9600,
    HEIGHT = 2600,
    LEFT = 700,
    TOP = 200,
    BOTTOM = 2300,
    WIDEST_COLUMN = 900,
    MOST_LABELS = 16,
    GRID_LINES = 4
};

void page_text(struct buffer *out, const char *markup, ...)
{
    va_list arguments;
    va_start(arguments, markup);
    for (const char *slot; (slot = strchr(markup, '@')); markup = slot + 1) {
        buffer_add(out, slice_between(markup, slot));
        markup_escape(out, slice_of(va_arg(arguments, const char *)));
    }
    buffer_puts(out, markup);
    va_end(arguments);
}

static long y_of(double time, double longest)
{
    return BOTTOM - (long)(MIN(MAX(time / longest, 0), 1) * (BOTTOM - TOP));
}

static void draw_column(struct buffer *out, const char *noun, const struct column *column, long x,
                        long width, double longest)
{
    page_text(out, column->faded ? "<g opacity=\".45\"><title>@" : "<g><title>@",
              column->number < 0 ? "" : format_short("%s %" PRId64 " ", noun, column->number).text);
    page_text(out, "@: @", column->name ? column->name : "",
              format_time(column->metrics[METRIC_STEP]).text);
    for (enum metric part = 0; part < PART_COUNT; part++)
        if (column->metrics[part] > 0)
            buffer_printf(out, "\n%s %s", metric_labels[part],
                          format_time(column->metrics[part]).text);
    buffer_puts(out, "</title>");
    double below = 0;
    for (enum metric part = 0; part < PART_COUNT; part++) {
        long bottom = y_of(below, longest);
        long top = y_of(below += column->metrics[part], longest);
        if (top < bottom)
            buffer_printf(out,
                          "<rect class=\"p%d\" x=\"%ld\" y=\"%ld\" width=\"%ld\" height=\"%ld\"/>",
                          (int)part, x, top, width, bottom - top);
    }
    buffer_puts(out, "</g>\n");
    if (column->marked)
        buffer_printf(
            out, "<text class=\"mark\" x=\"%ld\" y=\"%ld\" text-anchor=\"middle\">&#9660;</text>\n",
            x + width / 2, y_of(below, longest) - 40);
}

void page_chart(struct buffer *out, const char *noun, const struct column *columns, size_t count)
{
    double longest = 1;
    uint32_t parts = 0;
    for (size_t i = 0; i < count; i++) {
        longest = MAX(longest, columns[i].metrics[METRIC_STEP]);
        for (enum metric part = 0; part < PART_COUNT; part++)
            parts |= columns[i].metrics[part] > 0 ? BIT(part) : 0;
    }
    buffer_printf(
        out,
        "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"The parts of the step, by %s\">\n",
        WIDTH, HEIGHT, noun);
    for (int line = 0; line <= GRID_LINES; line++) {
        double time = longest * line / GRID_LINES;
        buffer_printf(
            out, "<path d=\"M%d %ldH%d\"/><text x=\"%d\" y=\"%ld\" text-anchor=\"end\">%s</text>\n",
            LEFT, y_of(time, longest), WIDTH, LEFT - 60, y_of(time, longest) + 40,
            format_time(time).text);
    }
    double pitch = MIN((double)(WIDTH - LEFT - 100) / (double)MAX(count, 1), WIDEST_COLUMN);
    for (size_t i = 0; i < count; i++) {
        /* Narrow columns touch, since gaps between them would only make stripes. */
        long gap = pitch > 60 ? (long)(pitch / 5) : 0;
        long x = LEFT + (long)(pitch * (double)i) + gap;
        long width = MAX(LEFT + (long)(pitch * (double)(i + 1)) - x, 1);
        draw_column(out, noun, &columns[i], x, width, longest);
        if (columns[i].number >= 0 && i % (count / MOST_LABELS + 1) == 0)
            buffer_printf(out,
                          "<text x=\"%ld\" y=\"%d\" text-anchor=\"middle\">%" PRId64 "</text>\n",
                          x + width / 2, BOTTOM + 180, columns[i].number);
    }
    buffer_printf(
        out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>\n</svg>\n<p class=\"legend\">",
        LEFT - 60, BOTTOM + 180, noun);
    for (enum metric part = 0; part < PART_COUNT; part++)
        if (parts & BIT(part))
            buffer_printf(out, "<span><i class=\"p%d\"></i>%s</span> ", (int)part,
                          metric_labels[part]);
    buffer_puts(out, "</p>\n");
}
