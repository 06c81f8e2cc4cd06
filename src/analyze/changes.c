#include "analyze/changes.h"

#include "base/text.h"

/* Of the rows that grew, and of those that shrank. */
#define MOST_ROWS 100

static const struct column columns[] = {
    {"name", "What changed", UNIT_TEXT}, {"table", "Among", UNIT_TEXT},
    {"time", "Which time", UNIT_TEXT},   {"before", "Baseline", UNIT_DURATION},
    {"after", "Now", UNIT_DURATION},     {"change", "Change", UNIT_TEXT},
};
static const struct table_type changes_table = {"changes", "What changed, for each step",
                                                COLUMNS(columns), .brief = 2};

/* The times that are compared. Those that sum others up stay the same when a kernel is renamed. */
static const struct compared {
    enum table_id table;
    const char *column;
    const char *time; /* its name in a report */
    bool sums_up;
} compared[] = {
    {TABLE_OPERATORS, "self", "self"},
    {TABLE_OPERATORS, "device", "device"},
    {TABLE_KERNELS, "time", "device"},
    {TABLE_REGIONS, "self", "self"},
    {TABLE_CLASSES, "time", "device", .sums_up = true},
    {TABLE_PHASES, "host", "host", .sums_up = true},
    {TABLE_PHASES, "device", "device", .sums_up = true},
    {TABLE_MODULES, "host", "host", .sums_up = true},
    {TABLE_MODULES, "device", "device", .sums_up = true},
    {TABLE_MODULES, "backward_host", "backward host", .sums_up = true},
    {TABLE_MODULES, "backward_device", "backward device", .sums_up = true},
};

enum { BEFORE, AFTER };

struct difference {
    size_t compared;
    const char *table, *name;
    double time[2];
};

struct comparison {
    VECTOR(struct difference) changes;
    struct map positions;
    /* A row that a table left out may have had up to this much time. */
    double unknown_below[COUNT_OF(compared)][2];
    bool has_rows[COUNT_OF(compared)][2];
    bool has_graphs[2];
};

static bool add_column(struct comparison *comparison, const struct measured *measured, size_t which,
                       size_t side, double weight)
{
    const struct table *table = &measured->tables[compared[which].table];
    /* Rows are cut by all of their times together. */
    double smallest = INFINITY;
    for (size_t row = 0; row < table_rows(table); row++) {
        const char *name = table_text(table, row, "name");
        /* A kernel's short name depends on which others the trace has. */
        bool is_kernel = compared[which].table == TABLE_KERNELS;
        uint64_t key = hash_pair(
            which, hash_bytes(slice_of(is_kernel ? table_text(table, row, "symbol") : name)));
        struct difference *change = FIND_OR_ADD(&comparison->changes, &comparison->positions, key,
                                                (struct difference){which, table->type->key, name});
        if (!change)
            return false;
        change->name = name;
        change->time[side] += weight * fmax(table_number(table, row, compared[which].column), 0);
        double all = 0;
        for (size_t i = 0; i < COUNT_OF(compared); i++)
            if (compared[i].table == compared[which].table)
                all += weight * fmax(table_number(table, row, compared[i].column), 0);
        smallest = MIN(smallest, all);
        comparison->has_rows[which][side] = true;
    }
    /* A table that was not saved at all may have had rows of any size. */
    comparison->unknown_below[which][side] += table->is_cut ? smallest : 0;
    return true;
}

bool replays_graphs(const measured_list *side)
{
    for (size_t i = 0; i < side->count; i++)
        if (table_rows(&side->items[i]->tables[TABLE_GRAPHS]) > 0)
            return true;
    return false;
}

static bool add_side(struct comparison *comparison, const measured_list *all, bool for_each_step,
                     size_t side)
{
    double count = 0;
    for (size_t i = 0; i < all->count; i++)
        count += for_each_step ? (double)all->items[i]->steps : 1;
    comparison->has_graphs[side] = replays_graphs(all);
    for (size_t i = 0; i < all->count; i++)
        for (size_t which = 0; which < COUNT_OF(compared); which++)
            if (!add_column(comparison, all->items[i], which, side, 1 / count))
                return false;
    return true;
}

/*
 * Whether a row has really changed. One that a side lacks may just have been cut from its table, so
 * it has come or gone only if it is over twice as large as what that table could have left out.
 */
static bool is_real(const struct comparison *comparison, const struct difference *change)
{
    const double *unknown_below = comparison->unknown_below[change->compared];
    const bool *has_rows = comparison->has_rows[change->compared];
    /* One side may have been recorded without stacks, or saved by an earlier release. */
    if (compared[change->compared].sums_up && !(has_rows[BEFORE] && has_rows[AFTER]))
        return false;
    if (change->time[BEFORE] == 0 || change->time[AFTER] == 0)
        return change->time[AFTER] > 2 * unknown_below[BEFORE] ||
               change->time[BEFORE] > 2 * unknown_below[AFTER];
    /* A saved time has been rounded to a nanosecond. */
    return fabs(change->time[AFTER] - change->time[BEFORE]) > 1;
}

/* The most that any row of any table grew. */
static double largest_growth(const struct comparison *comparison)
{
    double largest = 0;
    VECTOR_EACH (const struct difference, change, &comparison->changes)
        if (is_real(comparison, change))
            largest = MAX(largest, change->time[AFTER] - change->time[BEFORE]);
    return largest;
}

/*
 * Appends the row that grew most, unless that is little beside a row of another table. A new kernel
 * is passed over, since it may only have been renamed, and its operator or its class then says
 * more.
 */
static void name_largest_growth(const struct comparison *comparison, const ranking *growth,
                                struct buffer *explanation)
{
    double least = largest_growth(comparison) / 10;
    VECTOR_EACH (const struct ranked, each, growth) {
        const struct difference *change = VECTOR_AT(&comparison->changes, each->item);
        if (each->weight <= 0 || each->weight < least)
            return;
        if (compared[change->compared].table == TABLE_KERNELS && change->time[BEFORE] == 0)
            continue;
        buffer_printf(explanation, "; among %s, %s grew most, from %s to %s of %s time",
                      change->table, change->name, format_time(change->time[BEFORE]).text,
                      format_time(change->time[AFTER]).text, compared[change->compared].time);
        return;
    }
}

static const char *verb_for(const struct comparison *comparison, const struct difference *change)
{
    if (change->time[BEFORE] != 0 && change->time[AFTER] != 0)
        return change->time[AFTER] > change->time[BEFORE] ? "grew" : "shrank";
    /* A graph's kernels run without their operators, so an operator's absence proves nothing. */
    size_t lacking = change->time[BEFORE] == 0 ? BEFORE : AFTER;
    if (compared[change->compared].table == TABLE_OPERATORS && comparison->has_graphs[lacking] &&
        !comparison->has_graphs[!lacking])
        return lacking == AFTER ? "now in a graph" : "was in a graph";
    return lacking == BEFORE ? "came" : "went";
}

static bool add_rows(const struct comparison *comparison, bool sums_up, struct table *changes,
                     struct buffer *explanation)
{
    ranking growth = {0};
    if (!VECTOR_RESERVE(&growth, comparison->changes.count))
        return false;
    for (uint32_t i = 0; i < comparison->changes.count; i++) {
        const struct difference *change = &comparison->changes.items[i];
        if (compared[change->compared].sums_up == sums_up && is_real(comparison, change))
            growth.items[growth.count++] =
                (struct ranked){change->time[AFTER] - change->time[BEFORE], i};
    }
    ranking_keep_top(&growth, SIZE_MAX);
    name_largest_growth(comparison, &growth, explanation);
    for (size_t i = 0; i < growth.count; i++) {
        if (i >= MOST_ROWS && i + MOST_ROWS < growth.count)
            continue;
        const struct difference *change = VECTOR_AT(&comparison->changes, growth.items[i].item);
        const char *verb = verb_for(comparison, change);
        TABLE_ADD(changes, TEXT(slice_of(change->name)), TEXT(slice_of(change->table)),
                  TEXT(slice_of(compared[change->compared].time)), NUMBER(change->time[BEFORE]),
                  NUMBER(change->time[AFTER]), TEXT(slice_of(verb)));
    }
    free(growth.items);
    return true;
}

bool find_changes(const measured_list *before, const measured_list *after, bool for_each_step,
                  struct table *changes, struct buffer *explanation)
{
    struct comparison comparison = {0};
    changes->type = &changes_table;
    bool ok = add_side(&comparison, before, for_each_step, BEFORE) &&
              add_side(&comparison, after, for_each_step, AFTER) &&
              add_rows(&comparison, false, changes, explanation) &&
              add_rows(&comparison, true, changes, explanation);
    free(comparison.changes.items);
    map_free(&comparison.positions);
    return ok && !changes->failed;
}
