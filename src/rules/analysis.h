/*
 * The analysis of one JSON trace, which `check`, `repair` and `summary` share. Families of rules
 * run in a fixed order, each on the index as the fixes before it have left it.
 */
#ifndef RULES_ANALYSIS_H
#define RULES_ANALYSIS_H

#include "privacy/identities.h"
#include "rules/findings.h"
#include "trace/header.h"
#include "trace/index.h"
#include "json/reader.h"

enum producer { PRODUCER_OTHER, PRODUCER_KINETO, PRODUCER_LEGACY, PRODUCER_TENSORFLOW };

/* The words of the JSON report, then NULL. */
extern const char *const producer_names[];

struct analysis {
    /* Given by the caller. */
    const struct tracefix_options *options;
    struct source *source;
    const char *name; /* of the file, or NULL for standard input */
    struct findings *findings;
    struct error *error;
    unsigned threads;
    bool for_repair;

    struct reading reading;
    struct trail trail; /* only for a repair */
    struct index index;
    struct header header;
    enum producer producer;
    bool usable;               /* there are events to work with */
    uint64_t step_count;       /* distinct steps in the file */
    struct range step_numbers; /* the first and the last */
    struct range starts;       /* of the events that are not stray */
    struct range spans;        /* from the first start to the last end */
    int64_t shift;             /* what moves from every time into the base */
    int64_t rank;              /* what the output's rank is, or -1 */
    bool is_merged;            /* several ranks share ids */
    bool has_moves, has_new_ids;
    const char *inferred_from; /* what inferred steps rest on */
    bool fixing[RULE_COUNT];
    struct identities identities; /* under --redact */
    bool header_is_environment;
    bool redacts; /* they have been learned */
};

/* Reads the source and applies every rule. Call analysis_free() whatever the result. */
bool analysis_run(struct analysis *analysis);
void analysis_free(struct analysis *analysis);

/* For the families of rules */

static inline bool is_pytorch(const struct analysis *analysis)
{
    return analysis->producer == PRODUCER_KINETO || analysis->producer == PRODUCER_LEGACY;
}

static inline bool wants(const struct analysis *analysis, enum rule rule)
{
    return findings_want(analysis->findings, rule);
}

static inline struct tally marked(const struct analysis *analysis, enum mark mark)
{
    return analysis->index.marks[mark];
}

static inline struct tally placed(const struct analysis *analysis, struct span_tally tally)
{
    return index_place_tally(&analysis->index, tally);
}

void check_unusable(struct analysis *analysis); /* syntax.c */
void check_syntax(struct analysis *analysis);
void check_fields(struct analysis *analysis); /* fields.c */
void mend_times(struct analysis *analysis);   /* times.c */
void check_times(struct analysis *analysis);
bool infer_steps(struct analysis *analysis);             /* infer.c */
void check_zero_length_steps(struct analysis *analysis); /* steps.c */
bool check_steps(struct analysis *analysis);
bool mend_nesting(struct analysis *analysis);    /* nesting.c */
bool assign_lanes(struct analysis *analysis);    /* placement.c */
bool mend_links(struct analysis *analysis);      /* links.c */
void check_recording(struct analysis *analysis); /* recording.c */
void check_secrets(struct analysis *analysis);   /* privacy.c */
void check_target(struct analysis *analysis);    /* viewers.c */

/* Warns if `size` bytes of JSON are too many for the target. */
void check_size(struct analysis *analysis, uint64_t size);

#endif
