/* What a step would take after each of some changes, for one trace or for the ranks of a run. */
#ifndef ANALYZE_WHAT_IF_H
#define ANALYZE_WHAT_IF_H

#include "analyze/question.h"
#include "analyze/replay_graph.h"
#include "analyze/table.h"

enum change_kind {
    CHANGE_INPUT,
    CHANGE_HOST,
    CHANGE_SYNCS,
    CHANGE_COMMUNICATION,
    CHANGE_KERNELS,
    CHANGE_CAUSE,    /* a named cause is gone */
    CHANGE_BALANCE,  /* no rank waits for another */
    CHANGE_QUESTION, /* of --what-if */
};

struct prediction {
    enum change_kind kind;
    char *name;
    double step;          /* NAN if this trace cannot tell */
    char *advice;         /* NULL, or a string that is freed with the prediction */
    struct timing timing; /* kept only with the graph */
    bool lacks_subject; /* it is a question about nothing in the trace, and `advice` has near names
                         */
};

/* A zeroed one is empty. */
struct what_if {
    double step; /* with no change, or 0 if there is no prediction */
    VECTOR(struct prediction) predictions;
    /* What this rank's collectives cost it in a step, its waits for others included; or NAN. */
    double communication_cost;
    char *refused; /* why there is none, as a clause; or NULL */

    /* A rank's graph, if it is kept for replaying the ranks together, and its start. */
    struct replay_graph graph;
    int64_t origin;
    int64_t world_size; /* how many ranks the file says that its job has, if more than 1 */
    bool is_too_large;  /* to be kept */
};

void what_if_free(struct what_if *what_if);

/* The result is valid until the next is added. NULL if memory ran out. */
struct prediction *what_if_add(struct what_if *what_if, enum change_kind kind, struct slice name,
                               double step);

/* The first of a kind that has a step, or NULL. */
struct prediction *what_if_find(const struct what_if *what_if, enum change_kind kind);

static inline double saving_of(const struct what_if *what_if, const struct prediction *prediction)
{
    return what_if->step - prediction->step;
}

/* Advice that would save less is not given. */
static inline bool saves_enough(const struct what_if *what_if, const struct prediction *prediction)
{
    const double least_share = 0.03;
    return saving_of(what_if, prediction) >= least_share * what_if->step;
}

/* Adds the predictions to a table of this type, the largest saving first. False without memory. */
extern const struct table_type what_if_table;
bool what_if_fill_table(const struct what_if *what_if, struct table *table);

/*
 * Replays a change, and adds the result to the measurement's predictions, as what_if_add() does.
 * Where ranks are replayed together, the changes of one name are made on all at once. The
 * measurement must have a replay, and only one analysis of a round may call this.
 */
struct prediction *what_if_try(struct measurement *measurement, enum change_kind kind,
                               struct slice name, const struct change *change);

/* Adds a prediction for each question, and one for all together (questions.c). False if memory ran
 * out. */
bool answer_questions(struct measurement *measurement);

#endif
