/* What differs between two recordings beside their times. What one side lacks is not compared. */
#include "analyze/diff/diff.h"
#include "analyze/memory/memory.h"
#include "base/text.h"

#define MOST_SHAPES 3
#define LONGEST_SHAPES 60
/* Smaller changes of a count or of memory come from where a recording happens to begin. */
#define NOTABLE 0.01

static const struct column columns[] = {
    {"name", "What else differs", UNIT_TEXT},
    {"was", "Before", UNIT_TEXT},
    {"is", "After", UNIT_TEXT},
    {"kind", NULL, UNIT_TEXT},
    {"before", NULL, UNIT_NUMBER},
    {"after", NULL, UNIT_NUMBER},
};
static const struct table_type differences_table = {"differences", "What else differs",
                                                    COLUMNS(columns), .brief = 16};

static void add_texts(struct table *table, const char *kind, const char *name, const char *was,
                      const char *is)
{
    if (*was && *is && strcmp(was, is) != 0)
        TABLE_ADD(table, TEXT(slice_of(name)), TEXT(slice_of(was)), TEXT(slice_of(is)),
                  TEXT(slice_of(kind)), NUMBER(NAN), NUMBER(NAN));
}

static void add_numbers(struct table *table, const char *kind, const char *name,
                        const double values[SIDE_COUNT], struct short_string (*format)(double))
{
    if (!(fabs(values[SIDE_NEW] - values[SIDE_OLD]) > NOTABLE * values[SIDE_OLD]))
        return;
    struct short_string was = format(values[SIDE_OLD]);
    struct short_string is = format(values[SIDE_NEW]);
    TABLE_ADD(table, TEXT(slice_of(name)), TEXT(slice_of(was.text)), TEXT(slice_of(is.text)),
              TEXT(slice_of(kind)), NUMBER(values[SIDE_OLD]), NUMBER(values[SIDE_NEW]));
}

static uint64_t whole(double value)
{
    return (uint64_t)round(fmin(fmax(value, 0), 1e18));
}

static struct short_string format_calls(double count)
{
    return count < 9.95 && fabs(count - round(count)) > 0.05 ? format_short("%.1f", count)
                                                             : format_number(whole(count));
}

/* NAN if a trace lacks the table, as one does that an earlier release saved. */
static double count_of(const measured_list *side, const char *key, bool is_of_steps)
{
    double calls = 0;
    double steps = 0;
    for (size_t i = 0; i < side->count; i++) {
        const struct table *table = &side->items[i]->tables[TABLE_CALLS];
        calls += table_rows(table) > 0 ? table_number(table, 0, key) : (double)NAN;
        steps += is_of_steps ? (double)side->items[i]->steps : 1;
    }
    return calls / steps;
}

static void compare_counts(const struct diff_input *input, struct table *table)
{
    static const char *const keys[] = {"launches", "syncs", "kernels", "operators"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        double counts[SIDE_COUNT];
        for (enum side side = 0; side < SIDE_COUNT; side++)
            counts[side] = count_of(&input->sides[side], keys[i], input->is_of_steps);
        add_numbers(table, keys[i],
                    format_short("%s%s", keys[i], input->is_of_steps ? " in a step" : "").text,
                    counts, format_calls);
    }
}

static bool have_same(const struct table *a, size_t a_row, const struct table *b, size_t b_row,
                      const char *key)
{
    return strcmp(table_text(a, a_row, key), table_text(b, b_row, key)) == 0;
}

/* The costliest row of an operator whose inputs the other table does not have; or SIZE_MAX. */
static size_t find_own_inputs(const struct table *rows, const char *name,
                              const struct table *others)
{
    for (size_t row = 0; row < table_rows(rows); row++) {
        bool is_own =
            strcmp(table_text(rows, row, "name"), name) == 0 && *table_text(rows, row, "shapes");
        for (size_t other = 0; is_own && other < table_rows(others); other++)
            is_own = !(have_same(rows, row, others, other, "name") &&
                       have_same(rows, row, others, other, "shapes") &&
                       have_same(rows, row, others, other, "type"));
        if (is_own)
            return row;
    }
    return SIZE_MAX;
}

static struct short_string format_inputs(const struct table *rows, size_t row)
{
    const char *type = table_text(rows, row, "type");
    return format_short(
        "%.*s%s%.12s",
        SLICE_ARGS(utf8_prefix(slice_of(table_text(rows, row, "shapes")), LONGEST_SHAPES)),
        *type ? " " : "", type);
}

static void compare_shapes(const struct diff_input *input, struct table *table)
{
    const struct table *old = &input->sides[SIDE_OLD].items[0]->tables[TABLE_EFFICIENCY];
    const struct table *new = &input->sides[SIDE_NEW].items[0]->tables[TABLE_EFFICIENCY];
    /* The last rows of a table that was cut may only have changed places with those left out. */
    size_t rows = old->is_cut || new->is_cut ? table_rows(old) / 2 : table_rows(old);
    size_t most = table_rows(table) + MOST_SHAPES;
    for (size_t row = 0; row < rows && table_rows(table) < most; row++) {
        const char *name = table_text(old, row, "name");
        size_t other =
            find_own_inputs(old, name, new) == row ? find_own_inputs(new, name, old) : SIZE_MAX;
        if (other != SIZE_MAX)
            add_texts(table, "shapes",
                      format_short("inputs of %.*s",
                                   SLICE_ARGS(utf8_prefix(slice_of(name), LONGEST_SHAPES)))
                          .text,
                      format_inputs(old, row).text, format_inputs(new, other).text);
    }
}

/* The most in a column, among the devices or of the host. NAN if memory was not recorded. */
static double most_memory(const measured_list *side, bool of_host, const char *key)
{
    double most = NAN;
    for (size_t i = 0; i < side->count; i++) {
        const struct table *pools = &side->items[i]->tables[TABLE_MEMORY];
        for (size_t row = 0; row < table_rows(pools); row++)
            if ((strcmp(table_text(pools, row, "device"), "CPU") == 0) == of_host)
                most = fmax(most, table_number(pools, row, key));
    }
    return most;
}

/*
 * It takes the whole peak, as budgets and baselines do. On a host that is an estimate, of which a
 * summary of an earlier release has only the recorded part.
 */
static void compare_memory(const struct diff_input *input, struct table *table)
{
    bool of_host = isnan(most_memory(&input->sides[SIDE_OLD], false, "peak"));
    bool has_whole = true;
    bool is_estimate = false;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        has_whole &= !isnan(most_memory(&input->sides[side], of_host, "whole"));
        is_estimate |= most_memory(&input->sides[side], of_host, "estimated") > 0;
    }
    double peaks[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++)
        peaks[side] = most_memory(&input->sides[side], of_host, has_whole ? "whole" : "peak");
    add_numbers(table, "memory",
                !of_host      ? "peak of a device's memory"
                : !has_whole  ? "recorded part of the host's peak of memory"
                : is_estimate ? "estimated peak of the host's memory"
                              : "peak of the host's memory",
                peaks, format_bytes);
}

static struct short_string describe_devices(const measured_list *side)
{
    const struct table *devices = &side->items[0]->tables[TABLE_DEVICES];
    size_t count = table_rows(devices);
    if (count == 0)
        return format_short("%s", devices->is_cut ? "" : "the CPU alone");
    struct slice name = utf8_prefix(slice_of(table_text(devices, 0, "name")), LONGEST_SHAPES);
    return count > 1 && name.size > 0 ? format_short("%zu x %.*s", count, SLICE_ARGS(name))
                                      : format_short("%.*s", SLICE_ARGS(name));
}

static void compare_settings(const struct diff_input *input, struct table *table)
{
    const measured_list *sides = input->sides;
    const struct table *old = &sides[SIDE_OLD].items[0]->tables[TABLE_RECORDING];
    const struct table *new = &sides[SIDE_NEW].items[0]->tables[TABLE_RECORDING];
    add_texts(table, "devices", "devices", describe_devices(&sides[SIDE_OLD]).text,
              describe_devices(&sides[SIDE_NEW]).text);
    add_numbers(table, "processes", "processes",
                (double[]){(double)sides[SIDE_OLD].count, (double)sides[SIDE_NEW].count},
                format_calls);
    if (table_rows(old) == 0 || table_rows(new) == 0)
        return;
    add_texts(table, "versions", "versions", table_text(old, 0, "versions"),
              table_text(new, 0, "versions"));
    add_texts(table, "stacks", "Python's stacks, which name causes",
              table_number(old, 0, "has_stacks") > 0 ? "recorded" : "not recorded",
              table_number(new, 0, "has_stacks") > 0 ? "recorded" : "not recorded");
}

bool list_differences(const struct diff_input *input, struct table *differences)
{
    differences->type = &differences_table;
    compare_counts(input, differences);
    compare_shapes(input, differences);
    compare_memory(input, differences);
    compare_settings(input, differences);
    return !differences->failed;
}
