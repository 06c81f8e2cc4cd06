#include "base/ranges.h"

#include "base/sort.h"

static ALWAYS_INLINE bool starts_before(const void *ranges, uint32_t a, uint32_t b)
{
    return ((const struct range *)ranges)[a].start < ((const struct range *)ranges)[b].start;
}

static bool replace(range_list *list, range_list *with, bool ok)
{
    free(ok ? list->items : with->items);
    if (ok)
        *list = *with;
    return ok;
}

bool ranges_normalize(range_list *list)
{
    size_t ordered = 1;
    while (ordered < list->count && list->items[ordered - 1].end < list->items[ordered].start)
        ordered++;
    if (ordered >= list->count)
        return true;

    uint32_t *order = malloc(list->count * sizeof *order);
    for (uint32_t i = 0; order && i < list->count; i++)
        order[i] = i;
    range_list sorted = {0};
    bool ok = order && sort_positions(order, list->count, starts_before, list->items);
    for (size_t i = 0; ok && i < list->count; i++)
        ok = ranges_add(&sorted, list->items[order[i]]);
    free(order);
    return replace(list, &sorted, ok);
}

bool ranges_unite(range_list *list, const range_list *other)
{
    if (other->count == 0)
        return true;
    range_list united = {0};
    bool ok = true;
    for (size_t i = 0, j = 0; ok && (i < list->count || j < other->count);) {
        bool mine =
            j == other->count || (i < list->count && list->items[i].start < other->items[j].start);
        ok = ranges_add(&united, mine ? list->items[i++] : other->items[j++]);
    }
    return replace(list, &united, ok);
}

bool ranges_intersect(range_list *list, const range_list *other)
{
    range_list shared = {0};
    bool ok = true;
    for (size_t i = 0, j = 0; ok && i < list->count && j < other->count;) {
        struct range a = list->items[i];
        struct range b = other->items[j];
        if (range_overlap(a, b) > 0)
            ok = ranges_add(&shared, (struct range){MAX(a.start, b.start), MIN(a.end, b.end)});
        i += a.end <= b.end;
        j += b.end <= a.end;
    }
    return replace(list, &shared, ok);
}

/* How many of the list end at or before a time. */
static size_t count_ended(const range_list *list, int64_t time)
{
    PARTITION_POINT(at, 0, list->count, list->items[at].end <= time);
    return at;
}

int64_t ranges_cover_by_search(const range_list *list, struct range range)
{
    int64_t covered = 0;
    for (size_t i = count_ended(list, range.start);
         i < list->count && list->items[i].start < range.end; i++)
        covered += range_overlap(list->items[i], range);
    return covered;
}

struct range ranges_clip(const range_list *list, struct range range)
{
    size_t first = count_ended(list, range.start - (range.start == range.end));
    if (first == list->count || list->items[first].start > range.end)
        return NO_RANGE;
    return (struct range){MAX(range.start, list->items[first].start),
                          MIN(range.end, list->items[first].end)};
}

struct range ranges_last_before(const range_list *list, int64_t time)
{
    size_t count = count_ended(list, time);
    return count > 0 ? list->items[count - 1] : NO_RANGE;
}
