/*
 * What a file says happened, whatever its format. The importers fill it, and everything after them
 * takes it as const: a repair keeps its edits in a plan of its own.
 */
#ifndef MODEL_TRACE_H
#define MODEL_TRACE_H

#include "base/ranges.h"
#include "model/arguments.h"
#include "model/backends.h"
#include "model/extras.h"
#include "model/frameworks.h"
#include "model/ids.h"
#include "model/profiler.h"
#include "model/tracks.h"

/* More limits of docs/limits.md. */
#define MAX_SPANS 4000000000U
#define MAX_NAMES (1U << 17)
#define MAX_NAMES_SIZE (16 * MIB)

/* What a step rests on that a repair adds over everything, since a viewer needs one. */
#define WHOLE_EXTENT "the extent of all events"

enum producer { PRODUCER_OTHER, PRODUCER_KINETO, PRODUCER_LEGACY, PRODUCER_TENSORFLOW };

/* The words of the JSON report, then NULL. */
extern const char *const producer_names[];

enum span_flag {
    SPAN_VOID = 1 << 0,         /* it has no usable time, or is left out: nothing looks at it */
    SPAN_ANNOTATION = 1 << 1,   /* the program named it, as with record_function */
    SPAN_SYNONYM = 1 << 2,      /* a collective under a newer name */
    SPAN_FOREIGN = 1 << 3,      /* its kind does not come from a category that viewers know */
    SPAN_BAD_DURATION = 1 << 4, /* the file's was negative or absurd, and has been replaced */
    SPAN_WAS_MOVED = 1 << 5,    /* an earlier repair moved it off its thread */
    SPAN_PAIRED = 1 << 6,       /* it was written as a B event, which an E event ends */
    SPAN_UNPAIRED = 1 << 7,     /* a B or an E event whose partner a viewer will not find */
};

/* 24 bytes, since a trace may have a hundred million. Rarer fields are in tables beside. */
struct span {
    int64_t start, end;
    union {
        uint32_t call;      /* CALL_KINDS: its place in `calls` */
        uint32_t device_op; /* DEVICE_KINDS: its place in `device_ops` */
        struct {
            uint16_t id, parent;
        } frame;              /* PYTHON_KINDS: the low halves of the profiler's numbers */
        uint32_t begin;       /* KIND_END: the place of the span that it ends, or NONE */
        uint32_t external_id; /* any other kind */
    };
    unsigned track : TRACK_BITS;
    unsigned kind : 6;
    unsigned flags : 8;
};

_Static_assert(KIND_COUNT <= 64, "a kind has six bits, and a set of kinds has 64");

struct runtime_call {
    uint32_t external_id, correlation;
    uint32_t span;
    bool has_work;    /* a device did something for it */
    bool has_nccl;    /* and that was an NCCL kernel */
    bool is_captured; /* it was recorded into a graph, and so ran nothing */
    bool repeats_id;  /* an unrelated call has its correlation id too */
};

/* A kernel, copy or memset. */
struct device_op {
    uint32_t external_id, correlation;
    uint32_t launch; /* the span of its call, or NONE */
    uint32_t span;
};

/* How a kernel used its device. Missing numbers are negative. */
struct kernel_detail {
    int32_t device;
    float blocks_per_sm, occupancy;
};

/* A span that marks a step. */
struct marker {
    uint32_t span;
    uint32_t label;    /* in `labels`: the kind of step, such as "train" or "decode" */
    int64_t number;    /* negative if it has none */
    struct range time; /* of its span, and of those of any markers that are parts of its step */

    /* These are set only in the trace's `steps`. */
    struct range device; /* of the work that it launched, by correlation id */
    uint64_t launched;
    bool has_work; /* an operator or a launch starts in it */
};

typedef VECTOR(struct marker) marker_list;

/* An operator that autograd numbered. A backward one has the number of its forward one. */
struct sequenced {
    uint32_t span;
    /* 0 in the forward pass. Else PyTorch's own number, from 1, for the thread that ran that. */
    uint32_t forward_thread;
    int64_t number;
};

/* What a trace says of a device's hardware. Each is 0 if it does not. */
struct hardware {
    int64_t major, minor; /* the compute capability */
    int64_t multiprocessors, memory;
    bool is_amd;
    double peak_flops, peak_bandwidth; /* FLOPs and bytes a second; only xplanes have them */
};

struct device {
    int64_t number;
    char *name; /* the product's, or NULL */
    /* What must be added to its times, if its clock disagrees with the host's; else 0. */
    int64_t clock_shift;
    struct hardware hardware;
};

/* What a kernel or region that communicates says about itself. Missing numbers are negative. */
struct collective {
    uint32_t span;
    int32_t group_size;
    uint64_t group; /* a hash that all ranks of the process group share, or 0 */
    int64_t sequence, bytes;
    enum collective_type {
        COLLECTIVE_OTHER,
        COLLECTIVE_ALL_REDUCE,
        COLLECTIVE_ALL_GATHER,
        COLLECTIVE_REDUCE_SCATTER,
        COLLECTIVE_ALL_TO_ALL,
        COLLECTIVE_BROADCAST,
        COLLECTIVE_REDUCE,
        COLLECTIVE_GATHER,
        COLLECTIVE_SCATTER,
        COLLECTIVE_POINT_TO_POINT,
    } type;
    bool only_enqueues; /* it is a region such as nccl:all_reduce, whose work a kernel does */
};

/* Kineto's record of a wait, on a device's track. */
struct sync_event {
    uint32_t span, correlation;
    enum { SYNC_OTHER, SYNC_STREAM, SYNC_EVENT, SYNC_STREAM_WAITS } kind;
    int64_t record; /* the correlation id of the call that recorded what it waits on; or -1 */
    int64_t stream; /* on which that was recorded; or -1 */
};

/* How much memory was allocated just after an allocation or a release. */
struct memory_sample {
    int64_t time, bytes;
    int64_t change;   /* the size of the block, negative for a release; 0 if it is not known */
    uint64_t address; /* of the block, or 0 */
    int64_t reserved; /* by the allocator; 0 if it is not known */
    uint32_t track;
    uint16_t pool;   /* in `labels`: "CPU", "GPU 0" or an allocator's name */
    bool has_failed; /* the allocator ran out, and `change` is what it was asked for */
};

/* `tracefix record` may know that an allocation failed, and nothing else about it. */
static inline bool sample_has_figures(const struct memory_sample *sample)
{
    return !sample->has_failed || sample->change != 0;
}

struct trace {
    enum producer producer;
    bool is_xla; /* TensorFlow or JAX recorded it, even if it came as JSON */
    /* The one whose names are understood. Without it, a trace shows only spans with names. */
    const struct framework *framework;
    const struct profiler *profiler; /* NULL unless one from outside the framework recorded it */
    const struct backend *backend;   /* NULL if nothing shows an accelerator */
    int64_t base;        /* the time from which all others count, if the file gives it */
    char versions[64];   /* of the device's software, such as "CUDA 12.4, driver 12.8"; or "" */
    struct range extent; /* from the start of the first event to the end of the last */

    /* In the order of the file. In JSON, each X, B and E event has a place here. */
    VECTOR(struct span) spans;
    size_t spans_in_file;  /* the rest are inferred steps, or frames of a detailed twin */
    size_t detailed_steps; /* of such a twin; see import/details.h */
    /* In a file of text: for each span, the lines since the one before, as a varint. */
    struct buffer line_gaps;
    unsigned span_flags; /* every flag that some span has */
    struct tracks tracks;
    uint32_t *order; /* spans that are not void: by track, then start, then outermost first */

    /* In the order of the file too. */
    VECTOR(struct runtime_call) calls;
    VECTOR(struct device_op) device_ops;
    uint64_t kernel_count;
    VECTOR(struct device) devices;
    VECTOR(struct collective) collectives;
    VECTOR(struct sync_event) sync_events;
    struct id_table ids;
    bool is_merged; /* several processes use the same ids */
    bool lacks_ids; /* they were left out on purpose, so no device work has its launch */

    /* Each list is in order of time. */
    marker_list steps;             /* of KIND_STEP */
    marker_list zero_length_steps; /* those that last no time, or only repeat another */
    marker_list iterations, device_steps;
    const char *inferred_from; /* what `steps` rest on, if they were inferred */
    bool has_stopgap_step; /* its only step is from WHOLE_EXTENT: for a viewer, and not measured */
    /* The turns of a loop that no marker shows, if they were looked for. They are no spans. */
    struct {
        range_list turns;
        VECTOR(uint32_t) labels; /* beside the turns: their kinds of step */
        uint32_t track;
        bool generates; /* each turn, or each inferred step, makes one token of a sequence */
    } loop;
    struct names labels;
    bool had_credentials; /* in a text of its events, which is masked here and not in the file */

    /* The rest is filled only for a command that needs names. */
    bool has_names;
    struct names names;
    VECTOR(uint32_t) span_names;          /* beside `spans` */
    VECTOR(struct kernel_detail) details; /* beside `device_ops` */
    VECTOR(struct memory_sample) memory;  /* the failures are here for every command */
    VECTOR(struct sequenced) sequenced;   /* in the order of the file */
    struct arguments arguments;           /* those that the command chose */
    struct extras extras;
};

/* The name that stands for all those past MAX_NAMES. It comes first in `names`. */
#define NAME_OF_THE_REST 0

static inline bool trace_is_pytorch(const struct trace *trace)
{
    return trace->producer == PRODUCER_KINETO || trace->producer == PRODUCER_LEGACY;
}

/* Each is as the trace's row of frameworks.def says. */
static inline bool loop_dispatches(const struct trace *trace)
{
    return trace->framework && trace->framework->dispatches;
}

static inline bool work_describes_itself(const struct trace *trace)
{
    return trace->framework && trace->framework->describes_work;
}

/* How many of the threads at hand are worth starting, to go over a trace's spans. */
static inline unsigned threads_worth_using(const struct trace *trace, unsigned threads)
{
    const size_t spans_per_thread = 25000;
    return (unsigned)MAX(MIN(trace->spans.count / spans_per_thread, MIN(threads, 8)), 1);
}

static inline const struct backend *trace_backend(const struct trace *trace)
{
    return trace->backend ? trace->backend : backend_default();
}

static inline bool span_is(const struct span *span, kind_set kinds)
{
    return kind_in(span->kind, kinds);
}

static inline struct range span_time(const struct span *span)
{
    return (struct range){span->start, span->end};
}

static inline uint32_t span_position(const struct trace *trace, const struct span *span)
{
    return (uint32_t)(span - trace->spans.items);
}

static inline uint32_t span_name(const struct trace *trace, const struct span *span)
{
    assert(trace->has_names);
    return trace->span_names.items[span_position(trace, span)];
}

static inline const struct track *trace_track(const struct trace *trace, uint32_t track)
{
    return &trace->tracks.all.items[track];
}

/* A track's i-th span in time. */
static inline const struct span *track_span(const struct trace *trace, const struct track *track,
                                            size_t i)
{
    return &trace->spans.items[trace->order[track->first + i]];
}

/* What marks the host's steps: the profiler's own markers, or else the program's iterations. */
static inline const marker_list *host_markers(const struct trace *trace)
{
    return trace->steps.count > 0 ? &trace->steps : &trace->iterations;
}

static inline const struct span *marker_span(const struct trace *trace, const struct marker *marker)
{
    return &trace->spans.items[marker->span];
}

static inline const struct span *call_span(const struct trace *trace,
                                           const struct runtime_call *call)
{
    return &trace->spans.items[call->span];
}

static inline const struct span *work_span(const struct trace *trace, const struct device_op *work)
{
    return &trace->spans.items[work->span];
}

/* The call that launched a kernel, copy or memset, or NULL. */
static inline const struct span *launch_of(const struct trace *trace, const struct span *work)
{
    uint32_t launch = trace->device_ops.items[work->device_op].launch;
    return launch == NONE ? NULL : &trace->spans.items[launch];
}

/* Whether its span lasts as long as data moves or is waited for, as far as the trace can show. */
static inline bool collective_transfers(const struct trace *trace,
                                        const struct collective *collective)
{
    return !collective->only_enqueues || trace->kernel_count == 0;
}

/* A runtime call and the driver call inside it are one call, and share an id. */
static inline bool is_one_call(const struct trace *trace, const struct span *a,
                               const struct span *b)
{
    bool same_thread =
        track_key_equal(trace_track(trace, a->track)->home, trace_track(trace, b->track)->home);
    bool same_time = a->start == b->start && a->end == b->end;
    return same_thread && !same_time && a->start < b->end && b->start < a->end;
}

/* A span's time by the host's clock. */
static inline struct range host_time(const struct trace *trace, const struct span *span)
{
    uint32_t device = trace_track(trace, span->track)->device;
    int64_t shift = device == NONE ? 0 : trace->devices.items[device].clock_shift;
    return (struct range){span->start + shift, span->end + shift};
}

/* The order of the spans of one track, for sort_positions(). */
static ALWAYS_INLINE bool span_comes_before(const void *spans, uint32_t first, uint32_t second)
{
    const struct span *a = (const struct span *)spans + first;
    const struct span *b = (const struct span *)spans + second;
    if (a->start != b->start)
        return a->start < b->start;
    return a->end != b->end ? a->end > b->end : a->kind < b->kind;
}

/* Recent versions of PyTorch give it such a name. */
static inline bool is_autograd_thread(const struct trace *trace, const struct track *track)
{
    return slice_starts(thread_name(&trace->tracks, track), "pt_autograd");
}

/*
 * How well a thread fits the loop of a job that an outside profiler recorded: 0 if it launches
 * nothing, then autograd's thread, any other, and at most 3 for the first of its process.
 */
int rank_as_loop_thread(const struct trace *trace, const struct track *track);

/* How many of a track's spans start at or before a time. */
size_t track_count_until(const struct trace *trace, const struct track *track, int64_t time);

/* The last of the markers that starts at or before a time, or NULL. */
const struct marker *marker_before(const struct trace *trace, const marker_list *markers,
                                   int64_t time);

/* The ProfilerStep during which a call ran, or NULL. */
const struct marker *step_of_call(const struct trace *trace, const struct span *call);

/*
 * The line on which a span of the file starts, or 0 in a file without lines. It takes a time that
 * grows with the position.
 */
uint64_t line_of_span(const struct trace *trace, size_t position);

void trace_free(struct trace *trace);

#endif
