/*
 * The analysis of one JSON trace, which `check`, `repair` and `summary` share. Families of rules
 * run in a fixed order, each on the index as the fixes before it have left it.
 */
#ifndef CHECK_JSON_CHECK_H
#define CHECK_JSON_CHECK_H

#include "check/findings.h"
#include "import/header.h"
#include "model/trace.h"
#include "privacy/identities.h"
#include "json/reader.h"

enum producer { PRODUCER_OTHER, PRODUCER_KINETO, PRODUCER_LEGACY, PRODUCER_TENSORFLOW };

/* The words of the JSON report, then NULL. */
extern const char *const producer_names[];

struct json_check {
    /* Given by the caller. */
    const struct tracefix_options *options;
    struct source *source;
    const char *name; /* of the file, or NULL for standard input */
    struct findings *findings;
    struct error *error;
    unsigned threads;
    bool for_repair;

    struct reading reading;
    struct parse_cache cache; /* only for a repair */
    struct trace trace;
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

/* Reads the source and applies every rule. Call json_check_free() whatever the result. */
bool json_check_run(struct json_check *check);
void json_check_free(struct json_check *check);

/* For the families of rules */

static inline bool is_pytorch(const struct json_check *check)
{
    return check->producer == PRODUCER_KINETO || check->producer == PRODUCER_LEGACY;
}

static inline bool wants(const struct json_check *check, enum rule rule)
{
    return findings_want(check->findings, rule);
}

static inline struct tally flagged(const struct json_check *check, enum event_flag mark)
{
    return check->trace.marks[mark];
}

static inline struct tally with_line_number(const struct json_check *check, struct span_tally tally)
{
    return index_place_tally(&check->trace, tally);
}

void check_unusable(struct json_check *check); /* syntax.c */
void check_syntax(struct json_check *check);
void check_fields(struct json_check *check);    /* fields.c */
void check_durations(struct json_check *check); /* times.c */
void check_times(struct json_check *check);
bool infer_steps(struct json_check *check);             /* infer.c */
void check_zero_length_steps(struct json_check *check); /* steps.c */
bool check_steps(struct json_check *check);
bool plan_nesting(struct json_check *check);    /* nesting.c */
bool assign_tracks(struct json_check *check);   /* placement.c */
bool plan_links(struct json_check *check);      /* links.c */
void check_recording(struct json_check *check); /* recording.c */
void check_secrets(struct json_check *check);   /* privacy.c */
void check_target(struct json_check *check);    /* viewers.c */

/* Warns if `size` bytes of JSON are too many for the target. */
void check_size(struct json_check *check, uint64_t size);

#endif
