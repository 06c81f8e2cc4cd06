/* Device work that a PyTorch trace shows to have run, but did not record. */
#ifndef ANALYZE_LOSSES_H
#define ANALYZE_LOSSES_H

#include "model/tally.h"

struct losses {
    uint64_t launches;             /* but for those that a graph captured */
    struct span_tally missing;     /* kernel launches without a kernel */
    struct span_tally trailing;    /* launches of any kind after the last that has a kernel */
    struct span_tally replays;     /* graph launches without a kernel */
    struct span_tally collectives; /* those of the missing that a collective launched */
    /* Spans of a process that is neither the host nor a device which tracefix understands. */
    struct span_tally unknown;
    bool has_untimed_kernels;
};

struct losses find_losses(const struct trace *trace);

/* Whether none of the kernels has a length, or too many have a time that cannot be true. */
bool has_untimed_kernels(const struct trace *trace);

/* Whether so many of the launches lack their kernels that device time is wrong. */
bool is_serious_loss(const struct losses *losses, struct span_tally lost);

/* Why the trace's device time cannot be trusted, or NULL if it can. */
const char *why_device_time_is_wrong(const struct losses *losses);

#endif
