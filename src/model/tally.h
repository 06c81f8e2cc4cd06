/* Counting spans, for a finding. */
#ifndef MODEL_TALLY_H
#define MODEL_TALLY_H

#include "model/trace.h"

struct span_tally {
    uint64_t count;
    uint64_t duration;
    const struct span *first; /* in the file */
};

static inline void span_tally_add(struct span_tally *tally, const struct span *span)
{
    tally->count++;
    tally->duration += (uint64_t)span->end - (uint64_t)span->start;
    if (!tally->first || span < tally->first)
        tally->first = span;
}

static inline void span_tally_merge(struct span_tally *tally, struct span_tally other)
{
    tally->count += other.count;
    tally->duration += other.duration;
    if (!tally->first || (other.first && other.first < tally->first))
        tally->first = other.first;
}

#endif
