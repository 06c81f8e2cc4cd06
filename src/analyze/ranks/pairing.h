/* Finding which records of different ranks are of one collective. */
#ifndef ANALYZE_RANKS_PAIRING_H
#define ANALYZE_RANKS_PAIRING_H

#include "analyze/ranks.h"

/* One collective, as all the ranks that took part saw it. */
struct paired_collective {
    int64_t transfer;               /* its shortest duration on any rank */
    const struct step_record *step; /* on the rank that recorded most of its group */
    uint32_t ranks;
    bool synchronizes;
};

struct paired_input {
    uint32_t *matches; /* for each of the digest's records, a place in `collectives`, or NONE */
    bool has_unpaired_group; /* so some of its waits are not known */
};

struct pairing {
    VECTOR(struct paired_collective) collectives;
    VECTOR(struct paired_input) inputs; /* beside the rank_inputs */
    uint64_t paired;                    /* how many of the collectives have matches */
    uint64_t unpaired;                  /* groups with a rank that could not be paired */
};

/*
 * Fills a zeroed pairing. Only collectives from the stretch that all ranks of their group recorded
 * are matched. False if memory ran out. Free it whatever the result.
 */
bool pair_collectives(const struct rank_input *inputs, size_t count, struct pairing *pairing);
void pairing_free(struct pairing *pairing);

/* What to add to an input's times to make them count from another's origin. */
static inline double origin_from(const struct rank_input *first, const struct rank_input *input)
{
    return (double)(int64_t)((uint64_t)input->digest->origin - (uint64_t)first->digest->origin);
}

#endif
