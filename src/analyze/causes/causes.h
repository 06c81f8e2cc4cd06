/*
 * Where does the time of the measured window go, and what would win it back?
 *
 * Each instant is first charged to one node of the call tree, and the total of a node is called an
 * attribution (attribution.c). Attributions of the same kind and name are then gathered into a
 * cause, such as "aten::item" or "garbage collection" (gather.c, spread.c). Causes get a
 * description (words.c), advice (advice.c) and tables (causes.c). docs/reference.md has the
 * definitions.
 */
#ifndef ANALYZE_CAUSES_CAUSES_H
#define ANALYZE_CAUSES_CAUSES_H

#include "analyze/measurement.h"

/* A cause with this share of the window is worth a row of its own, a prediction and advice. */
#define LARGE_SHARE 0.05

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
    CAUSE_WAIT, /* for another thread, or for a device that was not traced */
    CAUSE_KIND_COUNT,
};

/* Ordinary work of the host, which spread.c may charge to a function or region around it. */
#define HOST_WORK_CAUSES \
    (BIT(CAUSE_CALL) | BIT(CAUSE_OPERATOR) | BIT(CAUSE_PYTHON) | BIT(CAUSE_REGION))

/* What a model is made of. */
#define MODEL_CLASSES \
    (BIT(CLASS_MATMUL) | BIT(CLASS_CONVOLUTION) | BIT(CLASS_ATTENTION) | BIT(CLASS_NORMALIZATION))
/* These are whole layers, and may hold their computing in their own time. */
#define WHOLE_LAYERS                                                     \
    "Torch-Compiled Region*|CompiledFunction*|## Call CompiledFxGraph*|" \
    "aten::*rnn*|aten::*lstm*|aten::*gru*|aten::_transformer_*"

/* XLA's runtime on a CPU while it runs a program, and JAX while it copies an array for one. */
#define XLA_EXECUTOR "ThunkExecutor::Execute*"
#define JAX_TRANSFERS "DevicePut|H2D Dispatch"
/* The call of a jitted function. */
#define JAX_DISPATCH "PjitFunction(*"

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
    uint8_t slow;      /* 0 in an ordinary step; else 1 more than the step's place among the slow */
    bool is_inner;     /* it came from below `node`, and was moved up to it */
    bool was_operator; /* before such a move, it was an operator's or a call's time */
    double time, longest;
    double steady; /* the part of the time that is neither start-up nor in an occasional step */
    double brief;  /* the part of that which the host spent in pieces too short to be listed */
};

/* A stretch of a steady step in which the host did one thing, and no device worked. */
struct host_piece {
    struct range time;
    uint32_t attribution;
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
    double steady, brief;                 /* as an attribution's */
    double inner;                         /* the part that was spread below its node */
    double of_autograd;                   /* the part on the thread of the backward pass */
    double by_class[MOST_SLOW_STEPS + 1]; /* as an attribution's `slow` */
    struct place places[PLACE_SORT_COUNT];
    const struct attribution *largest;
    bool holds_operators; /* some of its attributions have `was_operator` set */
    char *advice;         /* or NULL */
    bool is_explained;    /* a prediction has dealt with its time, so that no other should */
};

static inline bool is_spread(const struct cause *cause)
{
    return cause->inner > cause->time / 4 && cause->largest->time <= cause->time / 2;
}

struct diagnosis {
    struct measurement *measurement;
    VECTOR(struct attribution) attributions;
    double *unexplained;              /* for each step, and last for the time between steps */
    VECTOR(struct cause) causes;      /* the largest first */
    VECTOR(struct host_piece) pieces; /* of the first scope, in order of time */
    double steady_steps;              /* how many there are */
    bool has_untraced_device;
};

static inline const struct cause *cause_of_piece(const struct diagnosis *diagnosis,
                                                 const struct host_piece *piece)
{
    return &diagnosis->causes.items[diagnosis->attributions.items[piece->attribution].cause];
}

/* A time in steady steps, as a share of the measured step. */
static inline double share_of_step(const struct diagnosis *diagnosis, double steady)
{
    return steady / MAX(diagnosis->steady_steps * diagnosis->measurement->measured->step, 1);
}

/* Each of these returns false if memory ran out. */

/* When the host captures a graph (captures.c). */
bool list_captures(const struct structure *structure, range_list *ranges);

/*
 * Charges the time inside nested operators, or inside a dispatch of JAX, to the outermost call
 * (outer_calls.c).
 */
bool gather_outer_calls(struct diagnosis *diagnosis);

/* "sort" for XLA's operation "sort.2". */
struct slice without_number(struct slice operation);

/* It takes NULL too, which has no name. */
static inline bool span_is_called(const struct trace *trace, const struct span *span,
                                  const char *pattern)
{
    return span && name_matches(name_text(trace, span_name(trace, span)), pattern);
}

/* Moves time that is spread over many small things to the function or region around them. */
bool gather_spread_time(struct diagnosis *diagnosis);

/* Makes the causes of the attributions. */
bool gather_causes(struct diagnosis *diagnosis);

/* Gives causes their advice, and predicts what following it would save. */
bool advise(struct diagnosis *diagnosis);

/* Makes predictions for the large losses that no advice has dealt with (uncured.c). */
bool rank_uncured_losses(struct diagnosis *diagnosis);

/* The most time per step that any prediction with advice loses or saves, or 0 if there is none. */
double largest_loss_told(const struct what_if *what_if);

/* Whether a cause is the computing that a model is made of, and so no loss. */
bool is_models_work(const struct diagnosis *diagnosis, const struct cause *cause);

/* The steady step that has most of a cause's time, and what it has more than the others' mean. */
struct concentration {
    const struct step *step; /* NULL if the cause is not mostly that excess */
    double excess;
};

struct concentration concentration_of(const struct diagnosis *diagnosis, const struct cause *cause);

/*
 * Lets a prediction compete for the top of the summary, by giving it a description of the loss and
 * its advice. It gets neither if it saves too little, removes the whole job, or rests on one step.
 * `steady` is the time of all causes that it changes, of which `cause` is the largest; `topic` is
 * their common name, or NULL.
 */
struct lead {
    const struct cause *cause;
    double steady;
    const char *topic, *advice;
};

bool lead_with(const struct diagnosis *diagnosis, struct lead lead, struct prediction *prediction);

/* The node whose spans are an attribution's: the frame, for a built-in function. May be NONE. */
uint32_t named_node(const struct structure *structure, const struct attribution *attribution);

/*
 * Whether the program, and not its framework, gave a node its name: a region, or a function that
 * lies in no known library (authors.c).
 */
bool is_named_by_user(const struct structure *structure, const struct tree_node *node);

/* The same, where nothing suggests a library either. Only such a node is to be made cheaper. */
bool is_users_to_change(const struct measurement *measurement, const struct tree_node *node);

/* The name of the innermost function of a library between a node and the user's line, or NONE. */
uint32_t library_caller(const struct structure *structure, uint32_t node);

/* Each appends: a short name; a phrase such as "the GPU waits on hipFree, under aten::to". */
void name_cause(const struct diagnosis *diagnosis, const struct cause *cause, struct buffer *out);
/* It returns the length of "the GPU waits on " if the phrase starts so, and else 0. */
size_t describe_cause(const struct diagnosis *diagnosis, const struct cause *cause,
                      struct buffer *out);

/* The same with its time in a steady step: "the GPU waits 44.0 ms on hipFree, under aten::to". */
void describe_loss(const struct diagnosis *diagnosis, const struct cause *cause, double steady,
                   struct buffer *out);

/* Appends what a span is called in the user's code, and its line: ".item() at train.py(9): step".
 */
void describe_call(const struct structure *structure, const struct span *span, struct buffer *out);

#endif
