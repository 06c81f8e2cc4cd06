/*
 * A sweep through a trace in order of time, which says for each stretch what the devices and the
 * host were doing in it.
 */
#ifndef ANALYZE_ACTIVITY_H
#define ANALYZE_ACTIVITY_H

#include "analyze/measurement.h"

/* In the order in which they claim an instant as its cause. */
enum activity {
    ACTIVITY_KERNEL,
    ACTIVITY_MEMCPY,
    ACTIVITY_MEMSET,
    ACTIVITY_COMMUNICATION, /* a kernel that communicates */
    ACTIVITY_COLLECTIVE,    /* the host does; from here on, no device is busy */
    ACTIVITY_GC,
    ACTIVITY_COMPILE,
    ACTIVITY_INPUT,
    ACTIVITY_CALL,
    ACTIVITY_OPERATOR,
    ACTIVITY_PYTHON,
    ACTIVITY_REGION,
    ACTIVITY_NONE,
};

#define FIRST_HOST_ACTIVITY ACTIVITY_COLLECTIVE

/* Where in the program something ran. Each is a name, or NONE. */
struct context {
    uint32_t operation, region;
    uint32_t source; /* the innermost Python frame that is the user's own */
};

#define NO_CONTEXT ((struct context){NONE, NONE, NONE})

struct doing {
    const struct span *span;
    uint32_t name;
    struct context context;
};

struct stretch {
    struct range time;
    uint32_t active;   /* BIT(activity) for each that is going on */
    bool in_framework; /* the host is in a region of PyTorch's own, such as an optimizer's step */
};

struct activity_sweep;

/* Sweeps a scope's devices and the host's working threads. NULL if memory ran out. */
struct activity_sweep *activity_sweep_new(const struct measurement *measurement,
                                          const struct scope *scope);
/* Returns whether memory sufficed all along. It takes NULL too. */
bool activity_sweep_free(struct activity_sweep *sweep);

/*
 * The next stretch in which nothing starts or ends. Together they cover all time. False at the end.
 */
bool activity_next(struct activity_sweep *sweep, struct stretch *stretch);

/* The innermost span of an activity of the current stretch. It is valid until the next call. */
const struct doing *activity_doing(struct activity_sweep *sweep, enum activity activity);

/* The first activity of a stretch, from `first` on. */
static inline enum activity first_activity(const struct stretch *stretch, enum activity first)
{
    return (enum activity)__builtin_ctz((stretch->active | BIT(ACTIVITY_NONE)) >> first << first);
}

#endif
