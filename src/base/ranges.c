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

int64_t ranges_cover(const range_list *list, struct range range)
{
    if (list->count == 1)
        return range_overlap(list->items[0], range);
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle].end <= range.start)
            low = middle + 1;
        else
            high = middle;
    }
    int64_t covered = 0;
    for (; low < list->count && list->items[low].start < range.end; low++)
        covered += range_overlap(list->items[low], range);
    return covered;
}

bool ranges_contain(const range_list *list, int64_t time)
{
    return ranges_cover(list, (struct range){time, time + 1}) > 0;
}
