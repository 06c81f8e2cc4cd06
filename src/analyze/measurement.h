/* What the analyses share while they measure one trace. */
#ifndef ANALYZE_MEASUREMENT_H
#define ANALYZE_MEASUREMENT_H

#include "analyze/kernel_classes.h"
#include "analyze/kernel_names.h"
#include "analyze/losses.h"
#include "analyze/measured.h"
#include "analyze/tree.h"
#include "base/text.h"

/* The sums for one reported step. Where devices mark their own steps, it stands for one of each. */
struct step_sums {
    const struct step *step; /* of the first scope that has it */
    double scopes;           /* how many do */
    double length;           /* without the time since the step before */
    double metrics[METRIC_COUNT];
    enum step_role role;
};

/* With the time since the step before. */
static inline double step_length(const struct step_sums *sums)
{
    return sums->metrics[METRIC_STEP] / sums->scopes;
}

struct measurement {
    const struct structure *structure;
    const struct trace *trace; /* the structure's */
    struct measure_options options;
    struct measured *measured;

    struct tree_sums tree;
    struct losses losses;
    struct replay *replay; /* after the first round; NULL if the trace cannot be replayed */
    struct kernel_names kernel_names;
    uint8_t *classes; /* beside the device's work; see work_class() */
    /*
     * Beside the device's work, after the first round: the least time that its operator's shapes
     * allow, over the time that they took. NAN where that is not known; NULL if it is nowhere.
     */
    float *shares_of_peak;
    VECTOR(struct step_sums) steps;
    /* Both are normalized. In a recording of one step, start-up is its first calls. */
    range_list start_up;                    /* the time that the measured step leaves out */
    range_list occasional;                  /* the whole of each step that holds occasional work */
    struct slow_step slow[MOST_SLOW_STEPS]; /* the slowest first */
    size_t slow_count;
    struct map steps_by_number;  /* only where there are several scopes */
    struct diagnosis *diagnosis; /* what attribute_time() leaves for measure_causes() */
};

/* It takes NULL too. */
void diagnosis_free(struct diagnosis *diagnosis);

#define ANALYSIS(function, round) bool function(struct measurement *measurement);
#define TABLE(id, type) extern const struct table_type type;
#include "analyze/analyses.def"
#undef TABLE
#undef ANALYSIS

static inline struct table *table_of(const struct measurement *measurement, enum table_id id)
{
    return &measurement->measured->tables[id];
}

/* Whether a table that is much work is not wanted. It is then marked as cut. */
static inline bool leaves_out_detail(const struct measurement *measurement, enum table_id id)
{
    table_of(measurement, id)->is_cut |= measurement->options.is_brief;
    return measurement->options.is_brief;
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

/* How much of a range is measured, which under --in is less than all of a step. */
static inline double time_measured(const struct measurement *measurement, struct range time)
{
    return (double)ranges_cover(&measurement->structure->steps->window, time);
}

/* The part of a piece of device work that lies in its device's window. It may be empty, and is
 * so for work that --in leaves out. */
struct range time_in_window(const struct measurement *measurement, const struct span *work);

/* Whether any of it lies there, which is so of work that takes no time too, and for how long. */
static inline bool runs_in_window(const struct measurement *measurement, const struct span *work,
                                  double *time)
{
    struct range inside = work->flags & SPAN_VOID ? NO_RANGE : time_in_window(measurement, work);
    *time = (double)range_length(inside);
    return inside.start < inside.end || (inside.start == inside.end && work->start == work->end);
}

/* Fills in the measurement's `classes`, before any analysis runs. False if memory ran out. */
bool classify_kernels(struct measurement *measurement);

static inline enum kernel_class work_class(const struct measurement *measurement,
                                           const struct span *work)
{
    return measurement->classes[work->device_op];
}

/* What every table calls the kernel with this symbol, which is one of the trace's names. */
static inline struct short_string kernel_label(const struct measurement *measurement,
                                               uint32_t symbol)
{
    return distinct_kernel_name(&measurement->kernel_names, measurement->trace, symbol);
}

/* Whether device work is a kernel that communicates, by its name or by what launched it. */
bool communicates(const struct measurement *measurement, const struct span *work);

/* "GPU 0" */
struct short_string device_label(const struct trace *trace, uint32_t device);

#endif
