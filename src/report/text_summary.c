/* Summaries as text, with bars. */
#include <inttypes.h>

#include "report/digest.h"
#include "report/terminal.h"

#define BAR_WIDTH 30
#define LONGEST_KERNEL_NAME 90

/* Each part has a mark of its own, so that stacked bars can be read without colour. */
static const char *const marks[PART_COUNT] = {"█", "▚", "▞", "▓", "=", "▒", "░", "·"};
static const char *const colors[PART_COUNT] = {"34", "36", "96", "35", "33", "31", "32", "90"};

/* `longest` is the time that fills the width. */
static void add_bar(struct table *table, const double *metrics, uint32_t parts, double longest)
{
    table_cell(table, PLAIN, "%s", "");
    double time = 0;
    size_t drawn = 0;
    for (enum metric part = 0; part < PART_COUNT; part++) {
        time += parts & BIT(part) ? MAX(metrics[part], 0) : 0;
        size_t end = (size_t)(MIN(time / MAX(longest, 1), 1) * BAR_WIDTH + 0.5);
        struct buffer segment = {0};
        buffer_repeat(&segment, marks[part], end - drawn);
        table_extend(table, colors[part], buffer_slice(&segment));
        buffer_free(&segment);
        drawn = end;
    }
}

static uint32_t parts_in(const double *metrics)
{
    uint32_t parts = 0;
    for (enum metric part = 0; part < PART_COUNT; part++)
        parts |= metrics[part] > 0 ? BIT(part) : 0;
    return parts;
}

static void put_average(struct terminal *terminal, const struct summary *summary)
{
    bool differs = summary_differs_from_plugin(summary);
    struct table table = {differs ? "lrrlr" : "lrrl", .color = terminal->color};
    for (size_t row = 0; row <= PART_COUNT; row++) {
        enum metric metric = row == 0 ? METRIC_STEP : (enum metric)(row - 1);
        if (!summary_measures(summary, metric))
            continue;
        const char *emphasis = row == 0 ? BOLD : summary->average[metric] > 0 ? PLAIN : DIM;
        table_cell(&table, emphasis, "%s", row == 0 ? "Average step" : metric_labels[metric]);
        table_cell(&table, emphasis, "%s", format_time(summary->average[metric]).text);
        table_cell(&table, emphasis, "%s",
                   row == 0 ? "" : format_share(share_of(summary->average, metric)).text);
        add_bar(&table, summary->average, row == 0 ? 0 : BIT(metric),
                summary->average[METRIC_STEP]);
        if (differs) {
            struct short_string truth = format_time(summary->true_average[metric]);
            bool same = strcmp(truth.text, format_time(summary->average[metric]).text) == 0;
            table_cell(&table, YELLOW, "%s%s", same ? "" : "truly ", same ? "" : truth.text);
        }
    }
    put_table(terminal, &table, 2);
    if (summary->input_wait >= 0)
        put_line(terminal, PLAIN,
                 "  In the average step a device is busy for %s, and the wait for tf.data is %s.",
                 format_time(summary->average[METRIC_GPU]).text,
                 format_time(summary->input_wait).text);
    if (differs) {
        struct buffer why = {0};
        explain_difference(summary, &why);
        put(terminal, PLAIN, "  ");
        put_buffer(terminal, PLAIN, &why);
        end_line(terminal);
    }
}

/* A table of breakdowns: a label, the step, each part that occurs, a bar, and a remark. */
struct breakdowns {
    struct table table;
    char alignment[MAX_COLUMNS];
    uint32_t parts;
    double longest;
};

static void allow_for(struct breakdowns *breakdowns, const double *metrics)
{
    breakdowns->parts |= parts_in(metrics);
    breakdowns->longest = MAX(breakdowns->longest, metrics[METRIC_STEP]);
}

static void add_headings(struct breakdowns *breakdowns, const char *label, bool color)
{
    size_t numbers = 1 + (size_t)__builtin_popcount(breakdowns->parts);
    memset(breakdowns->alignment, 'l', numbers + 3);
    memset(breakdowns->alignment + 1, 'r', numbers);
    breakdowns->table = (struct table){breakdowns->alignment, .color = color};
    table_cell(&breakdowns->table, BOLD, "%s", label);
    table_cell(&breakdowns->table, BOLD, "Time");
    for (enum metric part = 0; part < PART_COUNT; part++) {
        if (breakdowns->parts & BIT(part)) {
            table_cell(&breakdowns->table, colors[part], "%s ", marks[part]);
            table_extend(&breakdowns->table, BOLD,
                         slice_of(part == PART_COMMUNICATION ? "Comm." : metric_labels[part]));
        }
    }
    table_cell(&breakdowns->table, PLAIN, "%s", "");
    table_cell(&breakdowns->table, PLAIN, "%s", "");
}

/* The rest of a row, after its label. */
static void add_breakdown(struct breakdowns *breakdowns, const double *metrics, const char *remark)
{
    table_cell(&breakdowns->table, PLAIN, "%s", format_time(metrics[METRIC_STEP]).text);
    for (enum metric part = 0; part < PART_COUNT; part++)
        if (breakdowns->parts & BIT(part))
            table_cell(&breakdowns->table, PLAIN, "%s", format_time(metrics[part]).text);
    add_bar(&breakdowns->table, metrics, breakdowns->parts, breakdowns->longest);
    table_cell(&breakdowns->table, YELLOW, "%s", remark);
}

static void put_steps(struct terminal *terminal, const struct summary *summary)
{
    struct breakdowns breakdowns = {0};
    VECTOR_EACH (const struct step_summary, step, &summary->steps)
        allow_for(&breakdowns, step->metrics);
    add_headings(&breakdowns, "Step", terminal->color);
    for (size_t i = 0; i < summary->steps.count; i++) {
        table_cell(&breakdowns.table, PLAIN, "%" PRId64, summary->steps.items[i].number);
        add_breakdown(&breakdowns, summary->steps.items[i].metrics,
                      i < summary->kept ? "" : "dropped by TensorBoard");
    }
    put_table(terminal, &breakdowns.table, 2);
}

static void put_devices(struct terminal *terminal, const struct summary *summary)
{
    static const char *const headings[] = {"Device",      "Name",          "Memory",
                                           "Utilisation", "SM efficiency", "Occupancy"};
    struct table table = {"llrrrr", .color = terminal->color};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        table_cell(&table, BOLD, "%s", headings[i]);
    VECTOR_EACH (const struct device_summary, device, &summary->devices) {
        table_cell(&table, PLAIN, "%s", device->label);
        table_cell(&table, PLAIN, "%s", device->name ? device->name : "-");
        table_cell(&table, PLAIN, "%s",
                   device->memory < 0 ? "-"
                                      : format_short("%.2f GiB", device->memory / 0x1p30).text);
        table_cell(&table, PLAIN, "%s", format_share(device->utilization).text);
        table_cell(&table, PLAIN, "%s", format_share(device->sm_efficiency).text);
        table_cell(&table, PLAIN, "%s", format_share(device->occupancy).text);
    }
    put_table(terminal, &table, 2);
}

static void put_kernels(struct terminal *terminal, const struct summary *summary)
{
    static const char *const headings[] = {"Time", "Share", "Calls", "Top kernels"};
    struct table table = {"rrrl", .color = terminal->color};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        table_cell(&table, BOLD, "%s", headings[i]);
    VECTOR_EACH (const struct kernel_summary, kernel, &summary->kernels) {
        struct slice name = utf8_prefix(slice_of(kernel->name), LONGEST_KERNEL_NAME);
        table_cell(&table, PLAIN, "%s", format_time(kernel->time).text);
        table_cell(&table, PLAIN, "%s",
                   format_share(kernel->time / MAX(summary->kernel_time, 1)).text);
        table_cell(&table, PLAIN, "%s", format_number(kernel->calls).text);
        table_cell(&table, PLAIN, "%.*s%s", SLICE_ARGS(name), kernel->name[name.size] ? "..." : "");
    }
    put_table(terminal, &table, 2);
}

static void put_verdict(struct terminal *terminal, const struct summary *summary)
{
    struct buffer verdict = {0};
    summary_verdict(summary, &verdict);
    buffer_putc(&verdict, '.');
    put(terminal, PLAIN, "  ");
    put_buffer(terminal, BOLD, &verdict);
    end_line(terminal);
    end_line(terminal);
}

void put_summary(struct terminal *terminal, const struct file_report *file)
{
    const struct summary *summary = &file->summary;
    end_line(terminal);
    put_average(terminal, summary);
    end_line(terminal);
    put_steps(terminal, summary);
    end_line(terminal);
    if (summary->devices.count > 0) {
        put_devices(terminal, summary);
        end_line(terminal);
    }
    if (summary->kernels.count > 0) {
        put_kernels(terminal, summary);
        end_line(terminal);
    }
    put_verdict(terminal, summary);
}

void put_ranks(struct terminal *terminal, const struct run *run)
{
    const struct file_report *slowest = run_slowest(run);
    struct breakdowns breakdowns = {0};
    for (const struct file_report *file = run->files; file < run->files + run->count; file++) {
        allow_for(&breakdowns, file->summary.average);
        if (!slowest && file->summary.kept > 0) {
            put_line(terminal, BOLD, "%s", file->path);
            put_summary(terminal, file);
        }
    }
    if (!slowest)
        return;
    put_line(terminal, BOLD, "%.*s: the average step of each file", SLICE_ARGS(run->path));
    end_line(terminal);
    add_headings(&breakdowns, "Rank and file", terminal->color);
    for (const struct file_report *file = run->files; file < run->files + run->count; file++) {
        if (file->summary.kept == 0)
            continue;
        table_cell(&breakdowns.table, PLAIN, "%4s  %s",
                   file->shown.rank < 0 ? "-" : format_short("%" PRId64, file->shown.rank).text,
                   path_name(file->path));
        add_breakdown(&breakdowns, file->summary.average, file == slowest ? "<- slowest" : "");
    }
    put_table(terminal, &breakdowns.table, 2);
    end_line(terminal);
    put_line(terminal, BOLD, "The slowest: %s", slowest->path);
    put_summary(terminal, slowest);
}

void put_baseline(struct terminal *terminal)
{
    static const char *const headings[] = {"Average step", "Baseline", "Now",
                                           "Change, as a share of the baseline's step"};
    const struct tracefix_report *report = terminal->report;
    double average[METRIC_COUNT];
    report_average(report, average);
    struct table table = {"lrrl", .color = terminal->color};
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        table_cell(&table, BOLD, "%s", headings[i]);
    for (enum metric metric = 0; metric <= METRIC_STEP; metric++) {
        if (average[metric] == 0 && report->baseline[metric] == 0)
            continue;
        table_cell(&table, PLAIN, "%s", metric_labels[metric]);
        table_cell(&table, PLAIN, "%s", format_time(report->baseline[metric]).text);
        table_cell(&table, PLAIN, "%s", format_time(average[metric]).text);
        table_cell(&table, PLAIN, "%s", format_change(report, average, metric).text);
    }
    put_table(terminal, &table, 0);
}
