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

/* What tracefix worked out, drawn as a span. */
struct derived_span {
    struct range time;
    enum { DERIVED_STEP, DERIVED_IDLE, DERIVED_CAUSE } type;
    /* A step's position in the first scope. Otherwise the cause with most of its time. */
    uint32_t subject;
    float share; /* of its time, that this cause holds */
};

enum view_track_type { VIEW_STEPS, VIEW_CAUSES, VIEW_STREAM, VIEW_MEMORY, VIEW_THREAD };

struct view_track {
    enum view_track_type type;
    uint32_t subject; /* the trace's track, or for memory its pool */
    uint32_t first_row, row_count;
};

/*
 * The ids in its rows are positions of the trace's spans, and past those of `derived`. Times are by
 * the host's clock.
 */
struct trace_view {
    struct trace trace;
    struct timeline timeline;
    struct structure structure;
    struct kernel_names kernel_names;
    struct table causes;
    cause_interval_list intervals;

    VECTOR(struct derived_span) derived;
    VECTOR(struct view_track) tracks;
    VECTOR(struct row) rows;
    size_t tracks_left_out;
    struct range extent;   /* of all that is drawn */
    struct range overview; /* what the page opens on; the times that it shows count from there */
};

/*
 * Takes over a measured trace and the intervals of its causes, and zeroes what it has taken. NULL
 * if memory ran out.
 */
struct trace_view *view_new(struct trace *trace, struct timeline *timeline,
                            struct structure *structure, struct measured *measured);
/* It takes NULL too. */
void view_free(struct trace_view *view);

/* About how many bytes it holds. */
size_t view_size(const struct trace_view *view);

/* NULL for the id of a derived span. */
static inline const struct span *view_span(const struct trace_view *view, uint32_t id)
{
    return id < view->trace.spans.count ? &view->trace.spans.items[id] : NULL;
}

static inline const struct derived_span *view_derived(const struct trace_view *view, uint32_t id)
{
    return VECTOR_AT(&view->derived, id - view->trace.spans.count);
}

static inline const step_list *view_steps(const struct trace_view *view)
{
    return &view->timeline.scopes.items[0].steps;
}

static inline bool view_has_device(const struct trace_view *view)
{
    return is_understood(&view->trace) && (view->structure.kinds & DEVICE_KINDS);
}

/* The time of one of `intervals`. */
struct range view_interval(const struct trace_view *view, size_t position);

/* Where a span is drawn. */
struct view_place {
    uint32_t row;
    size_t position;
};

/* False if no span with this id is drawn. */
bool view_locate(const struct trace_view *view, uint32_t id, struct view_place *place);

/* Fills in the tracks, the rows and `derived`. False if memory ran out (layout.c). */
bool view_lay_out(struct trace_view *view);

/* When a span is drawn, which for a frame that crosses another span is less than it lasts. */
struct range view_time(const struct trace_view *view, uint32_t id);

#endif
