/*
 * What happened in a trace, by the definitions of docs/reference.md. It depends on no viewer and on
 * no repair, and it outlives its trace. Times are nanoseconds.
 */
#ifndef ANALYZE_MEASURED_H
#define ANALYZE_MEASURED_H

#include "analyze/metric.h"
#include "analyze/steps/roles.h"
#include "analyze/table.h"
#include "analyze/what_if.h"
#include "derive/structure.h"
#include "model/peaks.h"

enum table_id {
#define ANALYSIS(function, round)
#define TABLE(id, type) TABLE_##id,
#include "analyze/analyses.def"
#undef TABLE
#undef ANALYSIS
    TABLE_COUNT
};

_Static_assert(TABLE_COUNT <= 32, "a set of tables has 32 bits");

extern const struct table_type *const table_types[TABLE_COUNT];

/* A stretch of the window that has one cause. It lasts until the next starts, or the window ends.
 */
struct cause_interval {
    int64_t start;
    uint32_t cause; /* a row of TABLE_CAUSES */
    uint32_t span;  /* the one that held the time, or NONE */
};

typedef VECTOR(struct cause_interval) cause_interval_list;
typedef VECTOR(uint8_t) lead_list;

struct measured {
    size_t steps; /* 0 if nothing was measured */
    bool has_markers;
    double window;
    double step;               /* the mean without start-up, from which every prediction starts */
    double start_up;           /* the part of the window that this leaves out */
    double unmarked_recording; /* its length, if the steps in it were inferred; else 0 */
    /* Where the steps are the tokens of generate(); otherwise each is NAN. */
    double first_token, further_token;
    double average[METRIC_COUNT]; /* of all steps, each with the time since the step before */
    double median[METRIC_COUNT];
    double spread[METRIC_COUNT]; /* the median distance of the steps from their median */
    /* Why a metric is missing from this trace or cannot be trusted, or NULL. */
    const char *doubts[METRIC_COUNT];
    struct table tables[TABLE_COUNT];
    struct what_if what_if; /* a report saves only its table, and why it was refused */
    occasional_work_list occasional_work; /* the costliest first; a report saves only its table */
    /* In order of time, for the first scope. Only `with_intervals`, and no report saves them. */
    cause_interval_list intervals;
    char *memory_picture; /* likewise: JSON for the page, or NULL; see memory/picture.c */
    /* Likewise, beside the first rows of causes: what describe_cause() returned. */
    lead_list leads;
};

/* Gives the tables of a zeroed one their types. */
void measured_start(struct measured *measured);
void measured_free(struct measured *measured);

/* A memory snapshot has no steps, and only the tables about memory. */
static inline bool has_only_memory(const struct measured *measured)
{
    return measured->steps == 0 && table_rows(&measured->tables[TABLE_MEMORY]) > 0;
}

static inline bool has_tables(const struct measured *measured)
{
    return measured->steps > 0 || has_only_memory(measured);
}

/* The sentence of the first remark of a kind, such as "trend"; or NULL. */
const char *remark_of_kind(const struct measured *measured, const char *kind);

/* Why no gate may pass on the strength of the steps, though their figures are sound; or NULL. */
const char *why_steps_are_partial(const struct measured *measured);

struct measure_options {
    size_t rows; /* of a table that ranks names */
    unsigned threads;
    bool is_brief;                  /* without the tree, modules and efficiency */
    bool with_intervals;            /* for a timeline */
    struct peaks peaks;             /* those that the user gave */
    const question_list *questions; /* may be NULL */
    int64_t world_size;             /* as the file gives it, or less than 1 */
    bool has_other_files;           /* are summarized with this one, or in other shards */
    size_t most_nodes_kept;         /* of a replay, for replaying the ranks together */
};

/* Fills a zeroed one. False if memory ran out. */
bool measure(const struct structure *structure, struct measure_options options,
             struct measured *measured);

/* A metric of one row of TABLE_EACH_STEP. */
static inline double step_metric(const struct measured *measured, size_t step, enum metric metric)
{
    return table_number(&measured->tables[TABLE_EACH_STEP], step, metric_keys[metric]);
}

/*
 * For each step of the first scope, the time in which something of this name was
 * running, or device work that it launched (named_time.c). The name is as for choose_nodes(), and
 * `*found` says whether the trace has it at all. False if memory ran out.
 */
bool measure_name(const struct structure *structure, struct slice name, double *times, bool *found);

#endif
