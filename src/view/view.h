/* A trace laid out as a timeline: tracks, each with rows in which no two spans overlap. */
#ifndef VIEW_VIEW_H
#define VIEW_VIEW_H

#include "analyze/kernel_names.h"
#include "analyze/measured.h"
#include "base/text.h"
#include "derive/structure.h"
#include "view/row.h"

/* Limits of docs/limits.md. The last row of a track takes all that lies deeper. */
#define MAX_VIEW_TRACKS 2048
#define MAX_VIEW_DEPTH 256
#define MAX_VIEW_COUNTERS 16

/* What is drawn as a span and is none of the trace's: tracefix worked it out, or it is an extra. */
struct derived_span {
    struct range time;
    enum { DERIVED_STEP, DERIVED_IDLE, DERIVED_CAUSE, DERIVED_EXTRA } type;
    /* The position of an extra, or of a step in the first scope; or the cause with most time. */
    uint32_t subject;
    float share; /* of its time, that this cause holds */
};

enum view_track_type {
    VIEW_STEPS,
    VIEW_CAUSES,
    VIEW_STREAM,
    VIEW_MEMORY,
    VIEW_THREAD,
    VIEW_EXTRAS,
    VIEW_COUNTER
};

/* Which spans are laid out. */
enum lens { LENS_ALL, LENS_WITHOUT_PYTHON, LENS_COLLECTIVES, LENS_COUNT };

struct view_track {
    enum view_track_type type;
    uint32_t subject; /* the trace's track, a pool of memory, or a lane of extras */
    uint32_t first_row, row_count;
    /* Rows hold whole numbers from 0 up. A counter's value is (number + floor) / 10^decimals. */
    int64_t floor;
    int decimals;
};

/*
 * The ids in its rows are positions of the trace's spans, and past those of `derived`. Times are by
 * the host's clock.
 */
struct trace_view {
    struct trace trace;
    struct steps steps;
    struct structure structure;
    struct kernel_names kernel_names;
    struct table causes;
    lead_list leads; /* as in struct measured */
    cause_interval_list intervals;
    unsigned threads; /* that may lay it out */

    enum lens lens; /* with any but the first, all that is above is borrowed from another view */
    VECTOR(struct derived_span) derived;
    VECTOR(struct view_track) tracks;
    VECTOR(struct row) rows;
    size_t tracks_left_out;
    uint64_t extras_left_out;
    struct range extent;   /* of all that is drawn */
    struct range overview; /* what the page opens on; the times that it shows count from there */
};

/*
 * Takes over a measured trace and the intervals of its causes, and zeroes what it has taken. NULL
 * if memory ran out.
 */
struct trace_view *view_new(struct trace *trace, struct steps *steps, struct structure *structure,
                            struct measured *measured, unsigned threads);
/* Another layout of a view, which must outlive it. NULL if memory ran out. */
struct trace_view *view_through(const struct trace_view *whole, enum lens lens);
/* It takes NULL too. */
void view_free(struct trace_view *view);

/* About how many bytes it holds. */
size_t view_size(const struct trace_view *view);

/* All ids are below this. */
static inline size_t view_ids(const struct trace_view *view)
{
    return view->trace.spans.count + view->derived.count;
}

/* NULL for the id of a derived span. */
static inline const struct span *view_span(const struct trace_view *view, uint32_t id)
{
    return id < view->trace.spans.count ? &view->trace.spans.items[id] : NULL;
}

static inline const struct derived_span *view_derived(const struct trace_view *view, uint32_t id)
{
    return VECTOR_AT(&view->derived, id - view->trace.spans.count);
}

/* NULL for the id of any other span. */
static inline const struct extra *view_extra(const struct trace_view *view, uint32_t id)
{
    const struct derived_span *span = view_span(view, id) ? NULL : view_derived(view, id);
    return span && span->type == DERIVED_EXTRA ? &view->trace.extras.all.items[span->subject]
                                               : NULL;
}

/* Whether the file has the span, and tracefix did not work it out. */
static inline bool view_is_recorded(const struct trace_view *view, uint32_t id)
{
    return view_span(view, id) || view_extra(view, id);
}

/* Whether it draws one of the trace's tracks, which its subject then is. */
static inline bool track_is_of_trace(const struct view_track *track)
{
    return track->type == VIEW_STREAM || track->type == VIEW_THREAD;
}

static inline bool track_is_of_levels(const struct view_track *track)
{
    return track->type == VIEW_MEMORY || track->type == VIEW_COUNTER;
}

static inline const step_list *view_steps(const struct trace_view *view)
{
    return &view->steps.scopes.items[0].steps;
}

static inline bool view_has_device(const struct trace_view *view)
{
    return is_understood(&view->trace) && (view->structure.kinds & DEVICE_KINDS);
}

/* From when the host began a step, which a device that lags is later than. */
static inline struct range whole_step(const struct step *step)
{
    return (struct range){MIN(step->since, step->marked), step->bounds.end};
}

/* The positions of the median step and of the longest. False if memory ran out. */
bool view_choose_steps(const struct trace_view *view, uint32_t *typical, uint32_t *slowest);

/* The time of one of `intervals`. */
struct range view_interval(const struct trace_view *view, size_t position);

/* Where a span is drawn. */
struct view_place {
    uint32_t row;
    size_t position;
};

/* False if no span with this id is drawn. */
bool view_locate(const struct trace_view *view, uint32_t id, struct view_place *place);

/*
 * Fills in the tracks, the rows, `derived` and `extent`, once there is an overview. False if memory
 * ran out (layout.c).
 */
bool view_lay_out(struct trace_view *view);

/* When a span is drawn, which for a frame that crosses another span is less than it lasts. */
struct range view_time(const struct trace_view *view, uint32_t id);

#endif
