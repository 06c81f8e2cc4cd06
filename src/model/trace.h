/*
 * What the first pass keeps of a JSON trace. The n-th event with phase X is spans[n], and rules
 * record their edits in it, so the second pass finds them by counting.
 */
#ifndef MODEL_TRACE_H
#define MODEL_TRACE_H

#include "base/ranges.h"
#include "import/event_info.h"
#include "model/ids.h"
#include "model/tracks.h"
#include "json/flaw.h"

/* More limits of docs/limits.md. */
#define MAX_SPANS 4000000000U
#define MAX_KERNEL_NAMES (1U << 20)
#define MAX_CATEGORIES 1024

enum span_flag {
    SPAN_VOID = 1 << 0,     /* it will not be written, or has no usable time: rules skip it */
    SPAN_UNSEEN = 1 << 1,   /* the plugin leaves it out, as things stand */
    SPAN_RECAST = 1 << 2,   /* edit: a category that turns UNSEEN on (steps) or off (ranges) */
    SPAN_RESIZED = 1 << 3,  /* edit: its end */
    SPAN_MOVED = 1 << 4,    /* edit: its track */
    SPAN_RELINKED = 1 << 5, /* edit: its External id */
    SPAN_ASIDE = 1 << 6,    /* this repair or an earlier one moved it */
    SPAN_HAS_WORK = 1 << 7, /* a call for which the GPU did something */
    SPAN_HAS_NCCL = 1 << 8, /* and that was an NCCL kernel */
    SPAN_REJECTED = 1 << 8, /* on a range instead: it cannot be recast in this round */
};

struct span {
    int64_t start, end;
    /*
     * For a call or GPU work, its place in `calls` or `works`. For a Python frame, the low halves
     * of its parent's id and its own. Else its External id.
     */
    uint32_t ref;
    unsigned track : TRACK_BITS;
    unsigned kind : 5;
    unsigned flags : 9;
};

static inline bool span_is(const struct span *span, uint32_t kinds)
{
    return BIT(span->kind) & kinds;
}

static inline void span_set(struct span *span, unsigned flags, bool on)
{
    span->flags = (on ? span->flags | flags : span->flags & ~flags) & 0x1ffU;
}

struct runtime_call {
    uint32_t id, correlation;
};

/* A kernel, copy or memset. */
struct device_op {
    uint32_t id, correlation;
    uint32_t launch; /* the span of its call, or NONE */
};

/* What only a summary needs of GPU work. Missing numbers are negative. */
struct kernel_detail {
    uint32_t name;
    int32_t device;
    float blocks_per_sm, occupancy;
};

struct step {
    uint32_t span;
    int64_t number;
    struct range device; /* of the work that it launched */
    uint64_t launched;
    bool has_own_work, has_any_work; /* an operator starts in it: on its thread, or on any */
};

/* The events that start on one day. */
struct day {
    struct range starts;
    uint64_t count;
    uint64_t line; /* of the first */
};

struct trace {
    uint64_t events;
    struct tally marks[FLAG_COUNT]; /* the amounts are durations */
    VECTOR(struct span) spans;
    size_t spans_in_file; /* the rest were inferred */
    VECTOR(struct runtime_call) calls;
    VECTOR(struct device_op) device_ops;
    VECTOR(struct kernel_detail) details; /* beside `works`, or empty */
    VECTOR(struct step) steps;
    struct tracks tracks;
    uint32_t *order; /* spans that are not void: by track, then start, then outermost first */

    VECTOR(struct day) days;
    int64_t window_end; /* the time of Kineto's last event, or INT64_MIN */
    bool starts_with_call, starts_with_metadata;
    struct id_table ids;
    struct names wide_flow_ids, kernel_names, categories;
    int64_t largest_flow_id;
    uint64_t category_bytes[MAX_CATEGORIES + 1]; /* the last is for any beyond the limit */
    struct buffer line_gaps; /* for each span, the lines since the one before, as a varint */
};

static inline struct track *trace_track(const struct trace *trace, uint32_t track)
{
    return &trace->tracks.all.items[track];
}

/* A track's i-th span in time. Moved spans still count under the track that they came from. */
static inline struct span *track_span(const struct trace *trace, const struct track *track,
                                      size_t i)
{
    return &trace->spans.items[trace->order[track->first + i]];
}

static inline struct span *step_span(const struct trace *trace, const struct step *step)
{
    return &trace->spans.items[step->span];
}

/* How many of a track's spans start at or before a time. */
size_t track_count_until(const struct trace *trace, const struct track *track, int64_t time);

/* The innermost span of a track that is open at a time, or NULL. */
const struct span *track_span_at(const struct trace *trace, const struct track *track,
                                 int64_t time);

/* Works out `order`, and each track's part of it. */
bool trace_sort(struct trace *trace, unsigned threads, struct error *error);

/* Counts spans for a finding. */
struct span_tally {
    uint64_t count;
    uint64_t duration;
    const struct span *first; /* in the file */
};

static inline void span_tally_add(struct span_tally *tally, const struct span *span)
{
    tally->count++;
    tally->duration += (uint64_t)span->end - (uint64_t)span->start;
    if (!tally->first || span < tally->first)
        tally->first = span;
}

struct tally index_place_tally(const struct trace *trace, struct span_tally tally);

void trace_free(struct trace *trace);

#endif
