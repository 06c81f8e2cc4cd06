/* Matching two ranks' lists of the collectives of one group. */
#ifndef ANALYZE_RANKS_MATCHING_H
#define ANALYZE_RANKS_MATCHING_H

#include "base/vector.h"

struct occurrence {
    double start, end; /* from an origin that both ranks share, by the rank's own clock */
    /* What the trace says of its place: either is -1 if it says nothing. */
    int64_t step, sequence;
    uint32_t record; /* in its rank's digest */
    uint32_t place;  /* among its rank's occurrences in order of time */
};

struct occurrences {
    struct occurrence *by_time;
    struct occurrence *by_place; /* the same, by step, sequence and then time */
    size_t count;
};

/* Fills a zeroed one, and takes over the array, which is in order of time. False if memory ran out.
 */
bool occurrences_start(struct occurrences *list, struct occurrence *by_time, size_t count);
void occurrences_free(struct occurrences *list);

/*
 * For each of `own` in order of time, sets `matches` to the place of its counterpart in
 * `reference`, or to NONE. False if memory ran out.
 */
bool match_occurrences(const struct occurrences *reference, const struct occurrences *own,
                       uint32_t *matches);

#endif
