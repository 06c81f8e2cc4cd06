/* A cause of time, for the files that charge instants to causes and put them into words. */
#ifndef ANALYZE_CAUSES_H
#define ANALYZE_CAUSES_H

#include "analyze/activity.h"

enum cause_kind {
    CAUSE_KERNEL,
    CAUSE_COPY,
    CAUSE_COMMUNICATION,
    CAUSE_GC,
    CAUSE_COMPILE,
    CAUSE_INPUT,
    CAUSE_CALL,
    CAUSE_OPERATOR,
    CAUSE_PYTHON,
    CAUSE_REGION,
    CAUSE_UNEXPLAINED,
    CAUSE_LAUNCH_BOUND,
    CAUSE_KIND_COUNT,
};

struct cause {
    enum cause_kind kind;
    uint32_t name;          /* or NONE; for CAUSE_LAUNCH_BOUND, that of the region */
    struct context context; /* in which most of its time lies */
    double time;
};

/* What the words for a cause rest on. */
struct evidence {
    const struct measurement *measurement;
    kind_set kinds;         /* of all spans */
    uint32_t slowest_stage; /* the name of the tf.data stage with most time of its own, or NONE */
    bool has_reduced_precision;  /* some kernel computes in 16 bits or fewer */
    double launch_bound;         /* the time of all causes of that kind */
    struct short_string silence; /* the step that holds most of the unexplained time, or "" */
};

/* The words of the JSON report (cause_words.c). */
extern const char *const cause_kind_names[CAUSE_KIND_COUNT];

/* Works out what it can of the evidence from the trace alone. False if memory ran out. */
bool gather_evidence(struct evidence *evidence);

/*
 * Each appends: a short name; a phrase such as "the GPU waits on hipFree, under aten::to"; advice.
 */
void name_cause(const struct evidence *evidence, const struct cause *cause, struct buffer *out);
void describe_cause(const struct evidence *evidence, const struct cause *cause, struct buffer *out);
void advise_on_cause(const struct evidence *evidence, const struct cause *cause,
                     struct buffer *out);

#endif
