/*
 * Why the window takes its time. Each instant is attributed to a node of the call tree
 * (attribution.c), attributions are gathered into causes (gather.c, spread.c), and those get words
 * (words.c), advice (advice.c) and their tables (causes.c). docs/summary.md has the definitions.
 */
#ifndef ANALYZE_CAUSES_CAUSES_H
#define ANALYZE_CAUSES_CAUSES_H

#include "analyze/measurement.h"

/* A cause with this share of the window is worth a row of its own, a prediction and advice. */
#define LARGE_SHARE 0.05
#define MOST_SLOW_STEPS 3

enum cause_kind {
    CAUSE_KERNEL,
    CAUSE_COPY,
    CAUSE_COMMUNICATION,
    CAUSE_PROFILER,
    CAUSE_GC,
    CAUSE_COMPILE,
    CAUSE_CAPTURE,
    CAUSE_INPUT,
    CAUSE_CALL,
    CAUSE_OPERATOR,
    CAUSE_PYTHON,
    CAUSE_REGION,
    CAUSE_UNEXPLAINED,
    CAUSE_LAUNCH_BOUND,
    CAUSE_KIND_COUNT,
};

/* The plain work of the host, which a function or a region around it may stand for. */
#define HOST_WORK_CAUSES \
    (BIT(CAUSE_CALL) | BIT(CAUSE_OPERATOR) | BIT(CAUSE_PYTHON) | BIT(CAUSE_REGION))

/* The words of the JSON report. */
extern const char *const cause_kind_names[CAUSE_KIND_COUNT];

/* What an idle device is waiting for. */
enum awaiting {
    AWAITING_HOST,
    AWAITING_QUEUE, /* its next work has been launched, and does not start yet */
    AWAITING_GRAPH, /* the same, between two kernels of one replay */
};

/* What makes two pieces of time one cause. */
struct cause_key {
    uint32_t name; /* or NONE */
    enum cause_kind kind : 8;
    enum awaiting awaiting : 8;
    bool once; /* it is start-up */
};

/* How short the pieces of an attribution are. */
enum brevity {
    NOT_BRIEF,
    IN_SHORT_GAP, /* between two kernels that follow each other closely, or in launching one */
    VERY_BRIEF,   /* there, and too short to matter by themselves */
};

/* The time of one key, at one node of the tree and in one class of step. */
struct attribution {
    struct cause_key key;
    uint32_t node; /* or NONE */
    uint32_t span; /* that held its longest piece, or NONE */
    uint32_t cause;
    enum brevity brevity : 8;
    uint8_t slow;  /* 0 in an ordinary step; else 1 more than the step's place among the slow */
    bool is_inner; /* it was spread below its node, which now stands for it */
    double time, longest;
};

/* The name that most of a cause's time has in its location, if any has half. */
struct place {
    uint32_t name; /* or NONE */
    double time;
    bool is_all; /* it is true of all the time */
};

enum place_sort { PLACE_OPERATOR, PLACE_REGION, PLACE_MODULE, PLACE_SOURCE, PLACE_SORT_COUNT };

struct cause {
    struct cause_key key;
    double time;
    double inner;                         /* the part that was spread below its node */
    double by_class[MOST_SLOW_STEPS + 1]; /* as an attribution's `slow` */
    struct place places[PLACE_SORT_COUNT];
    const struct attribution *largest;
    char *advice; /* or NULL */
};

static inline bool is_spread(const struct cause *cause)
{
    return cause->inner > cause->time / 4 && cause->largest->time <= cause->time / 2;
}

struct slow_step {
    size_t position; /* in the measurement's steps */
    double median;
};

struct diagnosis {
    struct measurement *measurement;
    VECTOR(struct attribution) attributions;
    struct slow_step slow[MOST_SLOW_STEPS];
    size_t slow_count;
    double *unexplained;         /* for each step, and last for the time between steps */
    VECTOR(struct cause) causes; /* the largest first */
};

/* Each of these returns false if memory ran out. */

/* When the host does what it will not do again, and when it captures a graph (start_up.c). */
bool list_start_up(const struct measurement *measurement, range_list *ranges);
bool list_captures(const struct structure *structure, range_list *ranges);

/* Moves time that is spread over many small things to the function or region around them. */
bool gather_spread_time(struct diagnosis *diagnosis);

/* Makes the causes of the attributions. */
bool gather_causes(struct diagnosis *diagnosis);

/* Gives causes their advice, and predicts what following it would save. */
bool advise(struct diagnosis *diagnosis);

/* The node whose spans are an attribution's: the frame, for a built-in function. May be NONE. */
uint32_t named_node(const struct structure *structure, const struct attribution *attribution);

/* Whether the user gave a node its name: a region, or a function of their own code. */
bool is_named_by_user(const struct structure *structure, const struct tree_node *node);

/* Each appends: a short name; a phrase such as "the GPU waits on hipFree, under aten::to". */
void name_cause(const struct diagnosis *diagnosis, const struct cause *cause, struct buffer *out);
void describe_cause(const struct diagnosis *diagnosis, const struct cause *cause,
                    struct buffer *out);

/* Appends what a span is called in the user's code, and its line: ".item() at train.py(9): step".
 */
void describe_call(const struct structure *structure, const struct span *span, struct buffer *out);

#endif
