/*
 * What a repair will change in the spans and tracks of a JSON trace. The trace itself stays as it
 * was read: rules that build on earlier fixes see it through the functions below. Edits that follow
 * from one event alone, such as a new spelling of its category, are worked out again when it is
 * written, and are not kept here.
 */
#ifndef FORMATS_CHROME_RULES_PLAN_H
#define FORMATS_CHROME_RULES_PLAN_H

#include <stdatomic.h>

#include "check/rules.h"
#include "model/trace.h"

enum span_edit {
    EDIT_SHOWN = 1 << 0,      /* an annotation becomes an operator, which the plugin shows */
    EDIT_HIDDEN = 1 << 1,     /* a step gets a category that the plugin ignores */
    EDIT_RESIZED = 1 << 2,    /* it has a new end */
    EDIT_MOVED = 1 << 3,      /* it goes to an overflow track */
    EDIT_RELINKED = 1 << 4,   /* it has a new External id */
    EDIT_JOINED = 1 << 5,     /* its B event becomes an X event, and its E event goes */
    EDIT_RENUMBERED = 1 << 6, /* it has a new correlation id */
    EDIT_REJECTED = 1 << 7,   /* only while planning: it cannot be shown in this round */
};

struct planned_track {
    uint32_t origin;          /* the trace's track that it is, or that it takes the overflow of */
    int64_t new_pid, new_tid; /* what is written instead, or NO_NEW_ID */
    int64_t clock_shift;      /* what is added to the times of its events */
};

#define NO_NEW_ID (-1)

/* What becomes of an s, t or f event. */
struct planned_flow {
    int64_t delay;   /* what is added to its time */
    uint32_t new_id; /* 1 more than its number among the ids that the repair makes up; or 0 */
    bool is_dropped;
};

/* A kernel of no length, which stands in for a collective's that was not recorded. */
struct placeholder {
    int64_t time; /* by the host's clock */
    uint32_t track, external_id;
};

struct repair_plan {
    const struct trace *trace;

    /*
     * Beside the trace's spans, or its calls. A value counts only where `edits` says so. The system
     * gives memory only to the pages that are written, so a few edits cost little.
     */
    uint8_t *edits;
    int64_t *ends;
    uint32_t *overflow_tracks;
    uint32_t *external_ids, *correlations; /* 0 stands for no id */
    struct planned_flow *flows;            /* beside the notes' flows; NULL if none changes */

    VECTOR(struct placeholder) placeholders;
    uint32_t *order;                     /* NULL unless new ends have changed the trace's */
    VECTOR(struct planned_track) tracks; /* the trace's, and then the overflow tracks */
    size_t step_count;                   /* the first so many of the trace's steps are not hidden */
    int64_t shift;                       /* what moves from every time into the base */
    int64_t host_shift; /* the part of every track's `clock_shift` that is its host's */
    int64_t rank;       /* what the output's rank is, or -1 */
    /* In a combination of ranks, the file's number from 1 up, and the flows before it. Else 0. */
    uint64_t member, earlier_flows;
    uint32_t flow_count; /* of the ids that the repair makes up */
    bool keeps_synonyms; /* collectives will not be renamed */
    atomic_bool has_moves;
    bool has_new_ids, has_clock_shifts;
    bool has_crossing_frames; /* Python's, of which neither is known to have called the other */
    bool fixing[RULE_COUNT];  /* the rules whose fixes are carried out */
};

/* Starts a zeroed plan that changes nothing. False if memory ran out; free it even then. */
bool plan_start(struct repair_plan *plan, const struct trace *trace);
void plan_free(struct repair_plan *plan);

static inline unsigned plan_edits(const struct repair_plan *plan, const struct span *span)
{
    return plan->edits[span_position(plan->trace, span)];
}

static inline void plan_add(struct repair_plan *plan, const struct span *span, unsigned edits)
{
    plan->edits[span_position(plan->trace, span)] |= (uint8_t)edits;
}

static inline void plan_withdraw(struct repair_plan *plan, const struct span *span, unsigned edits)
{
    plan->edits[span_position(plan->trace, span)] &= (uint8_t)~edits;
}

/* The span's kind as far as a viewer can tell it, once the plan is carried out. */
static inline enum kind plan_kind(const struct repair_plan *plan, const struct span *span)
{
    if (span->flags & SPAN_FOREIGN)
        return KIND_OTHER;
    return (span->flags & SPAN_SYNONYM) && plan->keeps_synonyms ? KIND_OTHER_COLLECTIVE
                                                                : (enum kind)span->kind;
}

static inline bool plan_is(const struct repair_plan *plan, const struct span *span, kind_set kinds)
{
    return kind_in(plan_kind(plan, span), kinds);
}

/* Whether the plugin will leave the span out. Of annotations, it reads steps and collectives. */
static inline bool plan_hides(const struct repair_plan *plan, const struct span *span)
{
    if (!(span->flags & SPAN_ANNOTATION) ||
        plan_is(plan, span, KIND_BIT(KIND_STEP) | KIND_BIT(KIND_COLLECTIVE)))
        return plan_edits(plan, span) & EDIT_HIDDEN;
    return !(plan_edits(plan, span) & EDIT_SHOWN);
}

static inline int64_t plan_end(const struct repair_plan *plan, const struct span *span)
{
    return plan_edits(plan, span) & EDIT_RESIZED ? plan->ends[span_position(plan->trace, span)]
                                                 : span->end;
}

/* What is added to the times of a span because its device's clock is off. */
static inline int64_t plan_device_shift(const struct repair_plan *plan, const struct span *span)
{
    return plan->tracks.items[span->track].clock_shift - plan->host_shift;
}

/* A span's time once the plan is carried out, by the clock that its host had. */
static inline struct range plan_time(const struct repair_plan *plan, const struct span *span)
{
    int64_t shift = plan_device_shift(plan, span);
    return (struct range){span->start + shift, plan_end(plan, span) + shift};
}

static inline void plan_resize(struct repair_plan *plan, const struct span *span, int64_t end)
{
    plan->ends[span_position(plan->trace, span)] = end;
    plan_add(plan, span,
             EDIT_RESIZED | (span->flags & (SPAN_PAIRED | SPAN_UNPAIRED) ? EDIT_JOINED : 0));
}

static inline void plan_move(struct repair_plan *plan, const struct span *span)
{
    plan_add(plan, span,
             EDIT_MOVED | (span->flags & (SPAN_PAIRED | SPAN_UNPAIRED) ? EDIT_JOINED : 0));
    plan->has_moves = true;
}

/* Its place in the plan's `tracks`. */
static inline uint32_t plan_track(const struct repair_plan *plan, const struct span *span)
{
    return plan_edits(plan, span) & EDIT_MOVED
               ? plan->overflow_tracks[span_position(plan->trace, span)]
               : span->track;
}

static inline bool is_overflow_track(const struct repair_plan *plan,
                                     const struct planned_track *track)
{
    return track->origin != (size_t)(track - plan->tracks.items);
}

/* The External id of a call, or of device work, which follows its launch when it is relinked. */
uint32_t plan_external_id(const struct repair_plan *plan, const struct span *span);

/* A track's i-th span in time. Moved spans still count under the track that they came from. */
static inline const struct span *plan_track_span(const struct repair_plan *plan,
                                                 const struct track *track, size_t i)
{
    return &plan->trace->spans
                .items[(plan->order ? plan->order : plan->trace->order)[track->first + i]];
}

/* Sorts a track again after its spans got new ends. False if memory ran out. */
bool plan_sort(struct repair_plan *plan, const struct track *track);

/* The first span of a track that starts at or after a time, or NULL. */
const struct span *plan_span_after(const struct repair_plan *plan, const struct track *track,
                                   int64_t time);

/* The innermost span of a track that is open at a time, or NULL. */
const struct span *plan_span_at(const struct repair_plan *plan, const struct track *track,
                                int64_t time);
/* The same on the track that a span will have in the output, once tracks are assigned. */
const struct span *plan_span_beside(const struct repair_plan *plan, const struct span *span,
                                    int64_t time);

#endif
