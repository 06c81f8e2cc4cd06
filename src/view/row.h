/*
 * One row of a timeline, and the question that a screen asks of it: "in each bucket of time from
 * here to there, which span is the longest, and how much of the bucket is filled?"
 *
 * The spans of a row follow each other, so those of a bucket are a range of positions, which a
 * search finds. A running sum of their lengths gives the fill. Above the spans stand levels, in
 * which each node has the longest of eight below it, so a range has its longest in a few nodes of
 * each level. A bucket therefore costs the logarithm of the spans in it, whatever the trace's size.
 * Perfetto answers the same question in much the same way, with a binary tree.
 */
#ifndef VIEW_ROW_H
#define VIEW_ROW_H

#include "base/map.h"
#include "base/ranges.h"

/* Packed, since a trace may have a hundred million, and padding would be a sixth of each. */
struct __attribute__((packed, aligned(4))) row_entry {
    int64_t start;
    uint64_t sum; /* of the lengths up to and including this one; it may wrap around */
    uint32_t id;
};

/* A zeroed row is empty. A counter's samples have the id NONE, and their value as their length. */
struct row {
    VECTOR(struct row_entry) entries;
    struct row_peak *levels; /* one after the other, the lowest first */
};

/* Add entries in order of start, then finish the row. Both return false if memory ran out. */
bool row_add(struct row *row, uint32_t id, int64_t start, int64_t length);
bool row_finish(struct row *row);
void row_free(struct row *row);

/* The bytes that a finished row takes. */
size_t row_size(const struct row *row);

static inline bool row_is_of_counter(const struct row *row)
{
    return row->entries.count > 0 && row->entries.items[0].id == NONE;
}

static inline int64_t row_length(const struct row *row, size_t position)
{
    const struct row_entry *entries = row->entries.items;
    return (int64_t)(entries[position].sum - (position > 0 ? entries[position - 1].sum : 0));
}

static inline struct range row_time(const struct row *row, size_t position)
{
    int64_t start = row->entries.items[position].start;
    return (struct range){start, start + row_length(row, position)};
}

/* The first position, from `first` on, whose entry starts at or after a time; else the count. */
size_t row_seek(const struct row *row, size_t first, int64_t time);

/* The position of the longest entry from `first` up to `end`, which is later. The earliest wins. */
size_t row_longest(const struct row *row, size_t first, size_t end);

/* One span, or several that start in one bucket and are each shorter than it. */
struct piece {
    struct range time;
    uint32_t id; /* of the longest */
    uint32_t count;
    int64_t filled; /* the sum of their lengths */
};

struct row_cursor {
    const struct row *row;
    size_t next, end;
    int64_t bucket;
};

/*
 * Goes over what a range shows of a row, in at most two pieces for each bucket. Buckets lie at
 * multiples of their length, so a pan changes no piece. With a length of 0, nothing is merged.
 */
struct row_cursor row_visit(const struct row *row, struct range range, int64_t bucket);
bool row_next_span(struct row_cursor *cursor, struct piece *piece);

/* The samples of a counter in one bucket. */
struct level {
    int64_t time, highest, last;
};

/* The same for a counter. It starts with the sample that is in force when the range starts. */
bool row_next_level(struct row_cursor *cursor, struct level *level);

#endif
