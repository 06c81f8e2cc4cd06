/* The first pass over a TensorFlow or JAX capture: what it holds, and what it lacks. */
#ifndef IMPORT_XSPACE_SCAN_H
#define IMPORT_XSPACE_SCAN_H

#include "base/map.h"
#include "base/ranges.h"
#include "proto/stream.h"

/* What a rewrite needs to know about a plane. */
struct plane_notes {
    struct map unnamed_events, unnamed_stats; /* ids that are used but have no name */
    bool has_step_num, has_root;
    uint64_t step_num_id;
    uint64_t root_id;      /* that of the stat "_r", or a free one for it */
    struct map runner_ids; /* events such as FunctionRun, which are never steps */
};

struct capture_step {
    int64_t number;
    struct range time;
};

typedef VECTOR(struct capture_step) step_list;

struct capture_device {
    char *name;
    range_list busy;
};

struct profiler_message {
    uint64_t count;
    struct buffer first;
};

struct xspace_scan {
    uint64_t events, kernels, iterators, gpu_events;
    uint64_t unnamed_events;
    bool has_host, has_old_host, has_gpu, has_devices, is_grouped;
    uint64_t base_ns; /* what is taken off every line's timestamp, so that picoseconds fit */
    struct profiler_message errors, warnings, hostname;
    struct proto_damage damage;
    VECTOR(struct plane_notes) planes;
    step_list steps;          /* the devices' if they have any, else the host's */
    step_list rootless_steps; /* the outermost events that have step_num, but no "_r" */

    /* Only if times were asked for. */
    VECTOR(struct capture_device) devices;
    range_list input_waits;
    struct range extent;
};

/* Both fill a zeroed scan. Call xspace_scan_free() whatever the result. */
bool scan_xspace(struct proto_stream *stream, bool with_times, struct xspace_scan *scan);
bool scan_tf1_trace(struct proto_stream *stream, struct xspace_scan *scan);
void xspace_scan_free(struct xspace_scan *scan);

#endif
