/*
 * Comparing the ranks of a job by their collectives. Of each collective the shortest duration among
 * the ranks is the transfer, and the rest of a rank's duration is its wait. That needs no common
 * clock.
 */
#ifndef ANALYZE_RANKS_H
#define ANALYZE_RANKS_H

#include "analyze/measured.h"

/* A rank's later collectives are not compared. */
#define MAX_DIGEST_COLLECTIVES 8192

/* A collective may seem to end this much before it starts elsewhere, and clocks still be sound. */
#define CLOCK_TOLERANCE (100 * MICROSECOND)

struct collective_record {
    uint32_t group; /* a hash of the process group and the kind of collective */
    bool is_all_reduce;
    int64_t sequence;  /* Kineto's number for it, or -1 */
    struct range time; /* from the digest's origin */
};

/* What the comparison needs of one trace. It outlives the trace, and goes into a shard's report. */
struct rank_digest {
    int64_t origin;       /* when the window starts, by the host's own calendar */
    double window, steps; /* that the collectives are of */
    VECTOR(struct collective_record) collectives; /* in order of time */
};

/* Fills a zeroed digest with the first `limit` collectives. False if memory ran out. */
bool rank_digest_make(const struct trace *trace, const struct timeline *timeline, size_t limit,
                      struct rank_digest *digest);

struct rank_input {
    int64_t rank;
    size_t cycle; /* a profiler with `repeat` writes a trace of each rank for each cycle */
    int64_t first_step;
    const struct rank_digest *digest;
    const struct measured *measured; /* which may be empty */
};

struct rank_comparison {
    struct table ranks, meanwhile;
    double steps;      /* that the tables' totals are over */
    int64_t straggler; /* -1 if there is none */
    uint64_t paired,
        unpaired; /* collectives that could be matched among ranks, and groups that could not */
    double lead;  /* how much less the straggler waits than the median of the other ranks */
    /* The rank whose clock is provably off the most, and by how much; -1 if none is. */
    int64_t skewed_rank;
    double skew;
};

struct rank_comparison rank_comparison_empty(void);

/*
 * The inputs are in order of cycle and then rank, with no rank twice in a cycle. False if memory
 * ran out. Free the comparison whatever the result.
 */
bool compare_ranks(const struct rank_input *inputs, size_t count,
                   struct rank_comparison *comparison);
void rank_comparison_free(struct rank_comparison *comparison);

#endif
