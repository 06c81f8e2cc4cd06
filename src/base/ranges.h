/* Intervals of time, and unions of them. */
#ifndef BASE_RANGES_H
#define BASE_RANGES_H

#include "base/search.h"
#include "base/vector.h"

struct range {
    int64_t start, end;
};

#define NO_RANGE ((struct range){INT64_MAX, INT64_MIN})

static inline void range_include(struct range *range, int64_t start, int64_t end)
{
    range->start = MIN(range->start, start);
    range->end = MAX(range->end, end);
}

static inline int64_t range_length(struct range range)
{
    return range.end > range.start ? range.end - range.start : 0;
}

/* The length of the part that two ranges share. */
static inline int64_t range_overlap(struct range a, struct range b)
{
    int64_t start = MAX(a.start, b.start);
    int64_t end = MIN(a.end, b.end);
    return end > start ? end - start : 0;
}

typedef VECTOR(struct range) range_list;

/* Functions that return bool return false if memory ran out. */

/* Adds a range, as part of the last one if it starts inside that. */
static inline bool ranges_add(range_list *list, struct range range)
{
    if (list->count == 0 || range.start < VECTOR_LAST(list).start ||
        range.start > VECTOR_LAST(list).end)
        return VECTOR_PUSH(list, range);
    VECTOR_LAST(list).end = MAX(VECTOR_LAST(list).end, range.end);
    return true;
}

/* Makes a list ordered and disjoint, as the functions below need it. */
bool ranges_normalize(range_list *list);
bool ranges_unite(range_list *list, const range_list *other);
bool ranges_intersect(range_list *list, const range_list *other);
/* The part of a range that lies in the first of the list that it touches, or NO_RANGE. */
struct range ranges_clip(const range_list *list, struct range range);
/* The last that ends at or before a time, or NO_RANGE. */
struct range ranges_last_before(const range_list *list, int64_t time);

/* What ranges_cover() does for a list of two or more. */
int64_t ranges_cover_by_search(const range_list *list, struct range range);

/* How much of a range the list covers. It takes a time that grows with the ranges inside. */
static inline int64_t ranges_cover(const range_list *list, struct range range)
{
    /* This is asked for every span, and mostly of a list that is empty or one window. */
    return list->count > 1    ? ranges_cover_by_search(list, range)
           : list->count == 1 ? range_overlap(list->items[0], range)
                              : 0;
}

static inline bool ranges_contain(const range_list *list, int64_t time)
{
    return ranges_cover(list, (struct range){time, time + 1}) > 0;
}

static inline int64_t ranges_length(const range_list *list)
{
    return ranges_cover(list, (struct range){INT64_MIN, INT64_MAX});
}

#endif
