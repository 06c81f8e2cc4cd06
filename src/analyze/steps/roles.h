/*
 * A recording is seldom N equal steps. Its first steps may be start-up, and a few others may hold
 * work that comes only now and then. Roles are given before any analysis runs, and leave these:
 *
 *     step_sums.role              the role of each step
 *     measured.step               the mean step without start-up, from which all predictions start
 *     measurement.start_up        the time that is left out of that mean
 *     measurement.occasional      the time of the steps that hold occasional work
 *     measurement.slow            the slowest few steps
 *     measured.occasional_work    what that work is, and what it cost
 */
#ifndef ANALYZE_STEPS_ROLES_H
#define ANALYZE_STEPS_ROLES_H

#include "base/ranges.h"

enum step_role {
    STEP_STEADY,     /* also a step that is slow throughout, as on a longer input */
    STEP_START_UP,   /* only leading steps are, and never all */
    STEP_OCCASIONAL, /* it holds work that the steady steps do not, which may come again */
    STEP_ROLE_COUNT,
};

/* The words of the JSON report. */
extern const char *const step_role_names[STEP_ROLE_COUNT];

/* What a slow step spends its extra time on. */
enum extra_kind {
    EXTRA_CHECKPOINT,
    EXTRA_COMPILE,
    EXTRA_GC,
    EXTRA_VALIDATION,
    EXTRA_WORKERS, /* a DataLoader starts its workers for a new epoch */
    EXTRA_EPOCH,   /* a new epoch begins, and its workers may have been kept */
    EXTRA_BATCH,   /* a batch takes long to load */
    EXTRA_PROFILER,
    EXTRA_WAIT,  /* in a collective, for other ranks */
    EXTRA_NAMED, /* a function, region, operator or call that no other kind covers */
    EXTRA_STALL, /* nothing was recorded */
    EXTRA_MORE,  /* what every step does takes longer; this is never occasional work */
    EXTRA_KIND_COUNT,
};

/* The words of the JSON report. */
extern const char *const extra_kind_names[EXTRA_KIND_COUNT];

/* One piece of occasional work, over all the steps that hold it. It owns its strings. */
struct occasional_work {
    enum extra_kind kind;
    char *name;            /* short: "checkpoint", or the name of a function */
    char *loss;            /* what takes the time, how often and for how long, as a clause */
    char *advice;          /* NULL if there is nothing to cure */
    double cost;           /* by how much its steps are longer than a steady one, in all */
    VECTOR(int64_t) steps; /* their numbers */
};

typedef VECTOR(struct occasional_work) occasional_work_list;

void occasional_work_free(occasional_work_list *list);

#define MOST_SLOW_STEPS 3

/* A step that takes over twice the median of the commonest kind, whatever its role. */
struct slow_step {
    size_t position; /* in the measurement's steps */
    double median;
};

struct measurement;

/* It needs the measurement's steps and tree. False if memory ran out. */
bool assign_roles(struct measurement *measurement);

#endif
