/* What the user asked for. */
#ifndef CHECK_OPTIONS_H
#define CHECK_OPTIONS_H

#include <stdatomic.h>

#include "analyze/metric.h"
#include "analyze/question.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/vector.h"
#include "check/rules.h"
#include "model/peaks.h"

/* The most that --split writes, since each is an open file until all are whole. */
#define MAX_PARTS 999

struct budget {
    enum { BUDGET_METRIC, BUDGET_REGION, BUDGET_OPERATOR, BUDGET_MEMORY, BUDGET_MFU } subject;
    enum metric metric;
    char *label; /* as it was given: "step", or "region:forward" */
    bool is_minimum;
    bool is_share; /* of the step, from 0 to 1; otherwise nanoseconds, or bytes */
    double limit;
};

/* Which rules apply, and what their findings count for. */
struct rule_options {
    enum target target;
    bool ignored[RULE_COUNT];
    bool strict, ignore_fixable;
    char *env;
};

/* What the exit status is to vouch for. */
struct gate_options {
    bool required[RULE_COUNT]; /* absences that are errors */
    VECTOR(struct budget) budgets;
    enum statistic statistic;
    char *baseline;
    double tolerance;
    bool has_tolerance;
};

/* Which figures are worked out and shown. */
struct measuring_options {
    bool summary;
    bool only_first_screen; /* the program will render nothing else, so the rest may be left out */
    size_t top;             /* rows of a table; 0 for the default */
    bool shapes;
    struct peaks peaks;
    char *graphs_from;
    char *inside;    /* the name that --in gives, or NULL */
    uint32_t tables; /* BIT(id) for each that --tables names; 0 for the default */
    question_list questions;
};

/* For a timeline, in a page or from a server. */
struct view_options {
    bool timeline;   /* traces are kept to be drawn */
    unsigned port;   /* of `view`; 0 for any */
    uint64_t memory; /* that its traces may take; 0 for the default */
};

/* Where outputs go. */
struct writing_options {
    char *output, *out_dir;
    bool in_place, dry_run, force;
};

/* How a trace is changed, and which parts of it are kept. */
struct edit_options {
    bool infer_steps, redact, align_clocks, lean;
    range_list ranks; /* that a combination keeps, each up to but not including its end; or none */
    int64_t rank;     /* -1 if not given */
    bool has_steps;
    int64_t first_step, last_step;
    char *dropped;  /* categories with commas between them, or NULL */
    uint64_t split; /* bytes, or 0 */
};

/* How the work is divided and watched. */
struct work_options {
    unsigned jobs;          /* 0 for as many as there are CPUs */
    unsigned shard, shards; /* the first counts from 0 */
    size_t block_size;      /* for tests; 0 for the default */
    void (*show_progress)(void *context, uint64_t done, uint64_t total);
    void *progress_context;
};

struct tracefix_options {
    struct rule_options rules;
    struct gate_options gate;
    struct measuring_options measuring;
    struct view_options view;
    struct writing_options writing;
    struct edit_options edits;
    struct work_options work;

    /* These two come last, and a run does not copy them. */
    atomic_bool cancelled;
    struct error complaint;
};

/* Makes a zeroed `copy` a shallow one of the options, which keep their strings and lists. */
static inline void options_borrow(struct tracefix_options *copy,
                                  const struct tracefix_options *options)
{
    memcpy(copy, options, offsetof(struct tracefix_options, cancelled));
}

/* Whether a repair writes anything but the whole trace to one file. */
static inline bool options_select(const struct edit_options *edits)
{
    return edits->has_steps || edits->dropped || edits->lean || edits->split > 0;
}

static inline bool guesses_steps(const struct tracefix_options *options)
{
    return options->edits.infer_steps && !options->rules.ignored[RULE_INFERRED_STEPS];
}

static inline bool options_need_summary(const struct tracefix_options *options)
{
    return options->measuring.summary || options->gate.budgets.count > 0;
}

static inline bool options_require_any(const struct gate_options *gate)
{
    return memchr(gate->required, true, sizeof gate->required);
}

/* Whether the exit status is to vouch for something: --max, --min, --require or --baseline. */
static inline bool options_have_gate(const struct gate_options *gate)
{
    return gate->budgets.count > 0 || gate->baseline || options_require_any(gate);
}

/* Fills an empty buffer with the options that shape a repair's output, other than its target. */
void options_describe_repair(const struct tracefix_options *options, struct buffer *out);

/* Appends --max, --min and --require, in a form that is only good for comparing. */
void options_describe_demands(const struct gate_options *gate, struct buffer *out);

#endif
