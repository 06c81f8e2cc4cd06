#include "analyze/changes.h"

/* Of the rows that grew, and of those that shrank. */
#define MOST_ROWS 100

static const struct column columns[] = {
    {"name", "What changed", UNIT_TEXT},   {"table", "Among", UNIT_TEXT},
    {"before", "Baseline", UNIT_DURATION}, {"after", "Now", UNIT_DURATION},
    {"change", "Change", UNIT_TEXT},
};
static const struct table_type changes_table = {
    "changes", "What changed, in its own time for each step", COLUMNS(columns), .brief = 8};

enum { BEFORE, AFTER };

struct change {
    enum table_id table;
    const char *name;
    double time[2];
};

struct comparison {
    VECTOR(struct change) changes;
    struct map positions;
    /* A row that a table left out may have had up to this much time. */
    double unknown_below[TABLE_COUNT][2];
};

static double own_time(const struct table *table, size_t row)
{
    double time = 0;
    for (size_t i = 0; i < COUNT_OF(table->type->own) && table->type->own[i]; i++)
        time += table_number(table, row, table->type->own[i]);
    return isnan(time) ? 0 : time;
}

static bool add_table(struct comparison *comparison, const struct table *table, enum table_id id,
                      size_t side, double weight)
{
    double smallest = INFINITY;
    for (size_t row = 0; row < table_rows(table); row++) {
        const char *name = table_text(table, row, "name");
        uint64_t key = hash_pair(id, hash_bytes(slice_of(name)));
        struct change *change = FIND_OR_ADD(&comparison->changes, &comparison->positions, key,
                                            (struct change){id, name});
        if (!change)
            return false;
        change->time[side] += weight * own_time(table, row);
        smallest = MIN(smallest, weight * own_time(table, row));
    }
    comparison->unknown_below[id][side] += table->is_cut && table_rows(table) > 0 ? smallest : 0;
    return true;
}

static bool add_side(struct comparison *comparison, const measured_list *all, size_t side)
{
    for (size_t i = 0; i < all->count; i++) {
        const struct measured *measured = all->items[i];
        double weight = 1 / ((double)measured->steps * (double)all->count);
        for (enum table_id id = 0; id < TABLE_COUNT; id++)
            if (measured->tables[id].type->own[0] &&
                !add_table(comparison, &measured->tables[id], id, side, weight))
                return false;
    }
    return true;
}

static bool is_real(const struct comparison *comparison, const struct change *change)
{
    const double *unknown_below = comparison->unknown_below[change->table];
    if (change->time[BEFORE] == 0 || change->time[AFTER] == 0)
        return change->time[AFTER] > 2 * unknown_below[BEFORE] ||
               change->time[BEFORE] > 2 * unknown_below[AFTER];
    /* A saved time has been rounded to a nanosecond. */
    return fabs(change->time[AFTER] - change->time[BEFORE]) > 1;
}

bool find_changes(const measured_list *before, const measured_list *after, struct table *changes)
{
    struct comparison comparison = {0};
    ranking growth = {0};
    changes->type = &changes_table;
    bool ok = add_side(&comparison, before, BEFORE) && add_side(&comparison, after, AFTER);
    for (uint32_t i = 0; ok && i < comparison.changes.count; i++) {
        const struct change *change = &comparison.changes.items[i];
        if (is_real(&comparison, change))
            ok = VECTOR_PUSH(&growth,
                             (struct ranked){change->time[AFTER] - change->time[BEFORE], i});
    }
    ranking_keep_top(&growth, SIZE_MAX);
    for (size_t i = 0; i < growth.count; i++) {
        if (i >= MOST_ROWS && i + MOST_ROWS < growth.count)
            continue;
        const struct change *change = VECTOR_AT(&comparison.changes, growth.items[i].item);
        const char *verb = change->time[BEFORE] == 0    ? "came"
                           : change->time[AFTER] == 0   ? "went"
                           : growth.items[i].weight > 0 ? "grew"
                                                        : "shrank";
        TABLE_ADD(changes, TEXT(slice_of(change->name)),
                  TEXT(slice_of(after->items[0]->tables[change->table].type->key)),
                  NUMBER(change->time[BEFORE]), NUMBER(change->time[AFTER]), TEXT(slice_of(verb)));
    }
    free(growth.items);
    free(comparison.changes.items);
    map_free(&comparison.positions);
    return ok && !changes->failed;
}
