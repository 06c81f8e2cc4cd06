/* What is kept of a profile when its trace has been freed: what the rules across files go by. */
#ifndef FORMATS_FACTS_H
#define FORMATS_FACTS_H

#include "formats/format.h"
#include "model/trace.h"

/* Hashes of how many kernels each collective has in the plugin's eyes. All ranks must agree. */
struct collective_kernels {
    uint32_t recorded, repaired;
};

struct profile_facts {
    const struct format *format; /* NULL if it is in none */
    enum producer producer;
    const struct profiler *profiler; /* as in the trace */
    uint64_t fingerprint;            /* of the recording: the same before and after a repair */
    int64_t base;                    /* by the host's calendar, and `extent` from there */
    struct range extent;

    int64_t world_size, first_step, last_step; /* each is -1 if the file does not say */
    uint64_t collectives;
    struct collective_kernels collective_kernels;
    bool is_xla; /* as in the trace; of JSON, only a command that reads names finds it out */
    bool has_nccl, has_gloo;
    bool shares_file;  /* it is one of several processes in a file, which counts as a directory */
    bool blanks_tools; /* as it is, it spoils its session for the other hosts */
};

#define NO_FACTS ((struct profile_facts){.world_size = -1, .first_step = -1, .last_step = -1})

#endif
