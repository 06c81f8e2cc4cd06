/*
 * A stable merge sort of positions, for input that is nearly in order: it merges only the parts
 * of two runs that interleave. It is inline so that the comparison is too.
 */
#ifndef BASE_SORT_H
#define BASE_SORT_H

#include <stdlib.h>
#include <string.h>

#include "base/common.h"

typedef bool sort_before(const void *context, uint32_t a, uint32_t b);

/* How many of the sorted `items` do not come after `item`. */
static ALWAYS_INLINE size_t sort_rank(const uint32_t *items, size_t count, uint32_t item,
                                      sort_before *before, const void *context)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (before(context, item, items[middle]))
            count = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* False if memory ran out; the items are then still a permutation. */
static ALWAYS_INLINE bool sort_positions(uint32_t *items, size_t count, sort_before *before,
                                         const void *context)
{
    uint32_t *spare = malloc((count + 1) * sizeof *spare);
    if (!spare)
        return false;
    for (size_t width = 1; width < count; width *= 2) {
        for (size_t middle = width; middle < count; middle += 2 * width) {
            if (!before(context, items[middle], items[middle - 1]))
                continue;
            size_t out = middle - width;
            out += sort_rank(items + out, width - 1, items[middle], before, context);
            size_t waiting = middle - out;
            size_t end = MIN(middle + width, count);
            memcpy(spare, items + out, waiting * sizeof *spare);
            size_t left = 0;
            for (size_t right = middle; left < waiting && right < end;)
                items[out++] =
                    before(context, items[right], spare[left]) ? items[right++] : spare[left++];
            memcpy(items + out, spare + left, (waiting - left) * sizeof *spare);
        }
    }
    free(spare);
    return true;
}

#endif
