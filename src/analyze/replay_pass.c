#include <math.h>

#include "analyze/replay_graph.h"

/*
 * When does each node end? This is the forward pass of the critical path method: in topological
 * order, a node starts at the latest end, plus lag, among its predecessors. A kernel that is
 * launched at 2 ms, behind one that ends at 5 ms, starts at 5 ms.
 */
bool pass_start(struct pass *pass, const struct replay_graph *graph, const struct timing *timing)
{
    *pass = (struct pass){.graph = graph, .timing = timing, .longest_lag = INFINITY};
    pass->ends = calloc(graph->nodes.count, sizeof *pass->ends);
    return pass->ends;
}

/*
 * The earliest time for what follows the node `from` by `lag`. A negative lag is an overlap with
 * the end of that node, and shrinks in proportion to it.
 */
static inline double ready_after(const struct pass *pass, uint32_t from, float lag)
{
    double recorded = lag < 0 ? (double)pass->graph->nodes.items[from].duration : 0;
    if (recorded > 0)
        return pass->ends[from] + (double)lag * pass_duration(pass, from) / recorded;
    return pass->ends[from] + (lag > pass->longest_lag ? 0 : (double)lag);
}

/* Like fmax(), but without its call to the library. `other` may be NaN. */
static double later_of(double known, double other)
{
    return other > known ? other : known;
}

uint32_t pass_advance(struct pass *pass, size_t limit)
{
    const struct replay_graph *graph = pass->graph;
    for (size_t at = pass->next_node; at < limit; at = ++pass->next_node) {
        const struct replay_node *node = &graph->nodes.items[at];
        if (node->previous != NONE && isnan(pass->ends[node->previous]))
            return node->previous;
        double start = 0;
        if (node->previous != NONE)
            start = ready_after(pass, node->previous, node->previous_lag);
        if (node->launch != NONE)
            start = later_of(start, ready_after(pass, node->launch, node->launch_lag));
        /* The host does its own work and then waits. Other work waits before it starts. */
        double own = pass_duration(pass, at);
        double end = start + own;
        size_t next = pass->next_edge;
        for (; next < graph->edges.count && graph->edges.items[next].to == at; next++) {
            const struct replay_edge *edge = &graph->edges.items[next];
            if (pass->timing && pass->timing->skips_wait[at])
                continue;
            if (isnan(pass->ends[edge->from]))
                return edge->from;
            end = later_of(end,
                           ready_after(pass, edge->from, edge->lag) + (is_point(node) ? 0 : own));
        }
        pass->next_edge = next;
        pass->ends[at] = end;
    }
    return NONE;
}

void pass_take_recorded(struct pass *pass)
{
    for (size_t at = 0; at < pass->graph->nodes.count; at++) {
        const struct replay_node *node = &pass->graph->nodes.items[at];
        pass->ends[at] =
            (double)pass->graph->times[at] + (is_point(node) ? 0 : (double)node->duration);
    }
}

/*
 * A step is complete when its last node has ended. The mean cannot simply be the window over the
 * count: with a device, the window holds its first backlog and its last tail, which a long job has
 * only once. So the later steps are measured from the completion of the first, and the first counts
 * as at most their mean, unless the host alone needed longer for it. Completions at 130, 230 and
 * 330 ms give a step of 100 ms, not 110.
 *
 * The steps are never shorter than the host's own time, though they may seem so while a device
 * catches up. After steps of start-up, the others are measured from the end of those.
 */
bool pass_mean_step(const struct pass *pass, double *step)
{
    const struct replay_graph *graph = pass->graph;
    size_t count = graph->step_ends.count;
    double *completions = calloc(count + 1, sizeof *completions);
    if (!completions)
        return false;
    size_t skipped = graph->start_up_steps;
    double first_own = 0;
    double later_own = 0;
    /* Neighbours are mostly of one step, and such a run is added up in registers. */
    for (size_t at = 0; at < graph->nodes.count;) {
        uint32_t number = graph->nodes.items[at].step;
        double completion = 0;
        double own = 0;
        for (; at < graph->nodes.count && graph->nodes.items[at].step == number; at++) {
            completion = later_of(completion, pass->ends[at]);
            own += pass_duration(pass, at) * is_point(&graph->nodes.items[at]);
        }
        if (number == NONE)
            continue;
        completions[number] = later_of(completions[number], completion);
        if (number > skipped)
            *(number == 1 ? &first_own : &later_own) += own;
    }
    for (size_t i = 1; i <= count; i++)
        completions[i] = fmax(completions[i], completions[i - 1]);
    bool has_device = graph->tasks & (BIT(TASK_KERNEL) | BIT(TASK_COPY));
    if (count == 1 || skipped > 0 || !has_device) {
        *step = fmax(completions[count] - completions[skipped], first_own + later_own) /
                (double)(count - skipped);
    } else {
        double later = fmax(completions[count] - completions[1], later_own);
        double first = fmin(later / (double)(count - 1), completions[1] - completions[0]);
        *step = (later + fmax(first, first_own)) / (double)count;
    }
    free(completions);
    return true;
}
