/*
 * The kernels of a graph's replay have no operators. An eager run of the same work has them, and so
 * has a recording of the graph's capture. This is what is kept of such traces: their launches in
 * order, each with the modules and operators around it. Names and argument sets are numbered as in
 * the trace that has the replays.
 */
#ifndef DERIVE_RECORDED_WORK_H
#define DERIVE_RECORDED_WORK_H

#include "model/trace.h"

/* Limits of docs/limits.md. */
#define MAX_RECORDED_LAUNCHES (1U << 22)
#define MAX_RECORDED_DEPTH 64

/* A call of a module or an operator. */
struct recorded_span {
    uint32_t parent; /* the next one around it, or NONE */
    uint32_t name, argument_set;
    uint32_t source; /* the user's line around it, or NONE */
    uint8_t depth;
    uint8_t kind, phase, span_kind; /* as in its node of the tree */
    bool is_module;
    /* Hashes of its path: of the operators' names, of all names, and of the operators' inputs. */
    uint64_t operators, modules, inputs;
};

struct recorded_launch {
    uint32_t symbol;  /* NONE in a capture under CUDA, which does not name its kernels */
    uint32_t grid;    /* a hash, or 0 */
    uint32_t span;    /* the innermost recorded span around it, or NONE */
    uint32_t forward; /* in the backward pass, that of the forward operator; else NONE */
    uint32_t capture; /* a number for the capture that it is part of, or NONE if it ran eagerly */
    bool is_own;      /* it is of the same trace as the replays, and so may well be other work */
};

/* A zeroed one is empty. */
struct recorded_work {
    VECTOR(struct recorded_span) spans;
    VECTOR(struct recorded_launch) launches;
};

struct structure;

/*
 * Adds the captured launches of a trace, and if asked its eager ones. Those of another need the
 * trace that has the replays as `target`, whose names and argument sets gain what they lack; for
 * its own, that is NULL. False if memory ran out.
 */
bool recorded_work_add(struct recorded_work *work, const struct structure *from,
                       struct trace *target, bool with_eager_kernels);
void recorded_work_free(struct recorded_work *work);

/* A hash of the grid that a kernel ran with, or 0 if the trace lacks it. */
uint32_t grid_of(const struct trace *trace, const struct span *kernel);

#endif
