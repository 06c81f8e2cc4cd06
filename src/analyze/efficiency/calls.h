/* The calls of operators whose work is known, each with the time that it took. */
#ifndef ANALYZE_EFFICIENCY_CALLS_H
#define ANALYZE_EFFICIENCY_CALLS_H

#include "analyze/efficiency/formulas.h"
#include "analyze/measurement.h"

/* An operator with one set of arguments. */
struct signature {
    uint32_t name, argument_set;
    struct work work;
};

struct operator_call {
    uint32_t signature;
    const struct span *longest; /* of its device work; or itself, in a trace without any */
    double time;
    double time_in_window;
    bool is_incomplete; /* the trace lacks a kernel that it launched */
};

struct operator_calls {
    VECTOR(struct signature) signatures;
    VECTOR(struct operator_call) all;
    uint32_t *of_work; /* beside the trace's device work: a place in `all`, or NONE */
    bool are_on_host;  /* the trace has no device, so the operators' own times count */
};

/* Fills a zeroed one, which must be freed whatever the result. False if memory ran out. */
bool operator_calls_find(const struct measurement *measurement, struct operator_calls *calls);
void operator_calls_free(struct operator_calls *calls);

#endif
