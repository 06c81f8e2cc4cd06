/* The first pass over a TensorFlow or JAX capture: what it holds, and what it lacks. */
#ifndef XPLANE_SURVEY_H
#define XPLANE_SURVEY_H

#include "base/map.h"
#include "base/ranges.h"
#include "xplane/pager.h"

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

struct remark {
    uint64_t count;
    struct buffer first;
};

struct survey {
    uint64_t events, kernels, iterators, gpu_events;
    uint64_t unnamed_events;
    bool has_host, has_old_host, has_gpu, has_devices, is_grouped;
    uint64_t base_ns; /* what is taken off every line's timestamp, so that picoseconds fit */
    struct remark errors, warnings, hostname;
    struct proto_damage damage;
    VECTOR(struct plane_notes) planes;
    step_list steps;          /* the devices' if they have any, else the host's */
    step_list rootless_steps; /* the outermost events that have step_num, but no "_r" */

    /* Only if times were asked for. */
    VECTOR(struct capture_device) devices;
    range_list input_waits;
    struct range extent;
};

/* Both fill a zeroed survey. Call survey_free() whatever the result. */
bool survey_xspace(struct pager *pager, bool with_times, struct survey *survey);
bool survey_legacy(struct pager *pager, struct survey *survey);
void survey_free(struct survey *survey);

#endif
