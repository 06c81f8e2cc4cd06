/* What the analyses share while they measure one trace. */
#ifndef ANALYZE_MEASUREMENT_H
#define ANALYZE_MEASUREMENT_H

#include "analyze/losses.h"
#include "analyze/measured.h"
#include "base/text.h"

/* A thread of the host, together with the spans that a repair moved off it. */
struct thread {
    const struct track *track;
    kind_set kinds;
    const uint32_t *order; /* its spans, sorted as those of a track are */
    size_t count;
    uint32_t *merged; /* `order`, if that is not the trace's own */
};

struct threads {
    VECTOR(struct thread) all;
    const struct thread *loop; /* the one that runs the steps, or else the busiest; may be NULL */
};

/* False if memory ran out. Free them whatever the result (threads.c). */
bool threads_list(const struct trace *trace, const struct timeline *timeline,
                  struct threads *threads);
void threads_free(struct threads *threads);

static inline const struct span *thread_span(const struct trace *trace, const struct thread *thread,
                                             size_t i)
{
    return &trace->spans.items[thread->order[i]];
}

/* Of another tool's trace, tracefix knows only that it has spans with names. */
static inline bool is_understood(const struct trace *trace)
{
    return trace_is_pytorch(trace) || trace->is_xla;
}

static inline bool is_operator(const struct trace *trace, const struct span *span)
{
    kind_set kinds = KIND_BIT(KIND_OPERATOR) | (trace->is_xla ? 0 : KIND_BIT(KIND_COMPILATION));
    return span_is(span, kinds) && !(span->flags & SPAN_ANNOTATION) && is_understood(trace);
}

/* A stretch of the program that it, or its framework, gave a name. */
static inline bool is_region(const struct trace *trace, const struct span *span)
{
    if (!is_understood(trace))
        return !span_is(span, MARKER_KINDS | KIND_BIT(KIND_RECORDING));
    kind_set kinds = (OPERATOR_KINDS & ~MARKER_KINDS) | LIGHTNING_KINDS |
                     (trace->is_xla ? KIND_BIT(KIND_OTHER) : 0);
    return span_is(span, kinds) && !is_operator(trace, span);
}

/* The sums for one reported step. Where devices mark their own steps, it stands for one of each. */
struct step_sums {
    const struct step *step; /* of the first scope that has it */
    double scopes;           /* how many do */
    double length;           /* without the time since the step before */
    double metrics[METRIC_COUNT];
};

struct measurement {
    const struct trace *trace;
    const struct timeline *timeline;
    struct measure_options options;
    struct measured *measured;

    struct threads threads;
    struct losses losses;
    bool *in_collective; /* for each call, whether a collective made it */
    VECTOR(struct step_sums) steps;
    struct map steps_by_number; /* only where there are several scopes */
    struct ledger *ledger;      /* what charge_causes() leaves for measure_causes() */
};

/* It takes NULL too. */
void ledger_free(struct ledger *ledger);

#define ANALYSIS(function, round) bool function(struct measurement *measurement);
#define TABLE(id, type) extern const struct table_type type;
#include "analyze/analyses.def"
#undef TABLE
#undef ANALYSIS

static inline struct table *table_of(const struct measurement *measurement, enum table_id id)
{
    return &measurement->measured->tables[id];
}

/* The text of a name, or nothing for NONE. */
static inline struct slice name_text(const struct trace *trace, uint32_t name)
{
    return name == NONE ? EMPTY_SLICE : names_get(&trace->names, name);
}

/* The same, cut to a length that a report has room for. */
static inline struct slice shown_name(const struct trace *trace, uint32_t name)
{
    return utf8_prefix(name_text(trace, name), 256);
}

struct step_sums *sums_of_step(const struct measurement *measurement, const struct scope *scope,
                               size_t position);

/* The part of a piece of device work that lies in its device's window. It may be empty. */
struct range time_in_window(const struct measurement *measurement, const struct span *work);

/* Whether device work is a kernel that communicates, by its name or by what launched it. */
bool communicates(const struct measurement *measurement, const struct span *work);

/* "GPU 0" */
struct short_string device_label(const struct trace *trace, uint32_t device);

#endif
