/*
 * The dependency graph of a job, whose longest path, the critical path, is the job's length.
 *
 * The host is one chain of "points": its launches, the ends of its waits, and the ends of its
 * steps. A point's duration is the host's own time since the point before. All threads that work
 * for the loop share that chain. "Work", such as a kernel, starts after its launch and after the
 * work before it in its stream. Further edges lead from work to whatever waits for it. An edge has
 * a "lag", which is the delay between the end of one node and the start of the next.
 *
 * Say the host launches a kernel of 8 ms after 1 ms, works for 3 ms more, and then syncs. The step
 * takes 9 ms. Removing the 3 ms saves nothing, while halving the kernel saves 4 ms.
 *
 * Nodes are in the order of their recorded times, which is a topological order, so a replay is one
 * pass.
 */
#ifndef ANALYZE_REPLAY_GRAPH_H
#define ANALYZE_REPLAY_GRAPH_H

#include "analyze/replay.h"

enum task {
    TASK_HOST,
    TASK_SYNC, /* a point of the host, at which a sync returns */
    TASK_KERNEL,
    TASK_COPY, /* or memset */
    TASK_COMMUNICATION,
    TASK_BATCH, /* the time that a loader's workers need from one batch to the next */
};

struct replay_node {
    float duration;    /* of a point, the host's own time since the point before */
    uint32_t previous; /* in its chain or stream, or NONE */
    uint32_t launch;   /* a point, or NONE */
    float previous_lag, launch_lag;
    uint32_t step; /* from 1; 0 for work that the first step waits for; NONE for any other */
    enum task task : 8;
    enum sync_reason reason : 8; /* of TASK_SYNC */
};

static inline bool is_point(const struct replay_node *node)
{
    return node->task <= TASK_SYNC;
}

/* `to` starts no sooner than the lag after `from` has ended. */
struct replay_edge {
    uint32_t from, to;
    float lag;
};

/* It refers to no trace, so that it can be kept until the other ranks have been read. */
struct replay_graph {
    VECTOR(struct replay_node) nodes;
    int64_t *times; /* beside `nodes`: when each started, from the start of the first step */
    VECTOR(struct replay_edge) edges; /* by `to` */
    VECTOR(uint32_t) step_ends;       /* points */
    uint32_t start_up_steps;          /* how many of the first steps no mean includes */
    uint32_t tasks;                   /* BIT(task) for each that a node has */
};

void replay_graph_free(struct replay_graph *graph);

/*
 * A change in how many of the host's threads are at work. An instant gets shorter only if a change
 * covers that many threads (replay_change.c). While the host waits, the sum exceeds ALL_THREADS.
 */
struct demand {
    int64_t time;
    int32_t threads;
};

/* More than there can be threads. */
#define ALL_THREADS (1 << 20)

struct replay {
    const struct structure *structure;
    const range_list *start_up, *occasional; /* the measurement's */
    struct replay_graph graph;
    int64_t origin;                /* the start of the first step */
    uint32_t *node_of_op;          /* beside the trace's device work; see node_of_work() */
    struct map node_of_host_work;  /* by span: collectives and batches */
    VECTOR(struct demand) demands; /* in order of time */
    double step;                   /* its mean with no change, which savings count from */

    /* For each reason, the syncs of steady work that did block. */
    struct blocking_syncs {
        size_t count;
        int64_t longest;
        uint32_t longest_span;
    } syncs[SYNC_REASON_COUNT];

    /* What replay.c judges the graph by. */
    double unexplained; /* the sum of the deciding lags that exceed LONGEST_LAG */
    double device_time, unlaunched_time;
    double concurrent_share; /* of the launches */
};

/* The node of a kernel or other work, or NONE. Any other span is only time between points. */
static inline uint32_t node_of_work(const struct replay *replay, uint32_t position)
{
    const struct span *span = &replay->structure->trace->spans.items[position];
    return span_is(span, DEVICE_KINDS) ? replay->node_of_op[span->device_op]
                                       : map_get(&replay->node_of_host_work, position);
}

/* Fills a zeroed one, but for its `step`. False if memory ran out. */
bool replay_build(const struct measurement *measurement, struct replay *replay);

/* What a change makes of each node (replay_change.c). */
struct timing {
    float *durations;
    bool *skips_wait;
};

/* Fills a zeroed one, which must be freed whatever the result. False if memory ran out. */
bool timing_of_change(const struct replay *replay, const struct change *change,
                      struct timing *timing);
void timing_free(struct timing *timing);

/* The mean step with such a timing, or as recorded for NULL. False if memory ran out. */
bool replay_with_timing(const struct replay *replay, const struct timing *timing, double *step);

/* One pass over a graph (replay_pass.c). */
struct pass {
    const struct replay_graph *graph;
    const struct timing *timing; /* NULL for no change */
    float longest_lag;           /* any longer one is left out */
    double *ends;                /* beside the nodes */
    size_t next_node, next_edge;
};

/* False if memory ran out. Free its `ends` whatever the result. */
bool pass_start(struct pass *pass, const struct replay_graph *graph, const struct timing *timing);

static inline double pass_duration(const struct pass *pass, size_t node)
{
    return pass->timing ? pass->timing->durations[node] : pass->graph->nodes.items[node].duration;
}

/*
 * Works out the ends of the nodes before `limit`. A caller may set an end to NAN while it is not
 * known; the pass then stops at the first node that needs it, and returns it. Otherwise NONE.
 */
uint32_t pass_advance(struct pass *pass, size_t limit);

/* Takes the ends from the recording instead. */
void pass_take_recorded(struct pass *pass);

/* The mean step of a finished pass. False if memory ran out. */
bool pass_mean_step(const struct pass *pass, double *step);

#endif
