/* Finding the kernels of one replay among recorded launches, by their names in order. */
#ifndef DERIVE_GRAPH_ALIGNMENT_H
#define DERIVE_GRAPH_ALIGNMENT_H

#include "derive/recorded_work.h"

struct replayed_kernel {
    uint32_t symbol, grid;

    /* What the alignment finds. */
    uint32_t launch;  /* a recorded one, or NONE */
    bool has_modules; /* all launches that fit as well lie in the same modules, */
    bool has_inputs;  /* and have the same inputs, which no grid contradicts */
};

struct replay_to_align {
    struct replayed_kernel *kernels; /* in order of their starts */
    size_t count;
    bool has_one_stream;
    /*
     * The captured launch after the last that the replay before this one matched, or NONE. Servers
     * capture a graph for each layer, which only this order tells apart. The alignment moves it on.
     */
    uint32_t expected;
};

struct aligner {
    const struct recorded_work *work;
    uint32_t *first_of_symbol; /* beside the trace's names, with one more for nameless captures */
    uint32_t *next_of_symbol;  /* beside the launches */
    size_t names;
    int64_t comparisons_left; /* after which nothing more is matched */
};

/* Fills a zeroed one, which must be freed whatever the result. False if memory ran out. */
bool aligner_start(struct aligner *aligner, const struct recorded_work *work,
                   const struct trace *trace);
void aligner_free(struct aligner *aligner);

void align_replay(struct aligner *aligner, struct replay_to_align *replay);

#endif
