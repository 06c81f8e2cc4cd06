/*
 * Can a replay of this trace be trusted?
 *
 * Before it predicts anything, the graph is run with no change, and must give the recorded step to
 * within MOST_ERROR. It must do so again with its long lags left out, since those stand for waits
 * that no edge explains. If a step of 100 ms shrinks to 70 without them, the graph does not know
 * what holds the job up, and the replay is refused with the reason.
 */
#include "analyze/replay.h"

#include "analyze/measurement.h"
#include "derive/edges.h"

/* The limits, as shares of the step, the window, the devices' time and the launches, in turn. */
#define MOST_ERROR 0.05
#define MOST_UNEXPLAINED 0.2
#define MOST_UNLAUNCHED 0.2
#define MOST_CONCURRENT 0.2

static bool run_pass(const struct replay *replay, const struct timing *timing, float longest_lag,
                     double *step)
{
    struct pass pass;
    bool ok = pass_start(&pass, &replay->graph, timing);
    if (ok) {
        pass.longest_lag = longest_lag;
        pass_advance(&pass, replay->graph.nodes.count);
        ok = pass_mean_step(&pass, step);
    }
    free(pass.ends);
    return ok;
}

bool replay_with_timing(const struct replay *replay, const struct timing *timing, double *step)
{
    return run_pass(replay, timing, INFINITY, step);
}

static bool find_recorded_step(const struct replay *replay, double *step)
{
    struct pass pass;
    bool ok = pass_start(&pass, &replay->graph, NULL);
    if (ok) {
        pass_take_recorded(&pass);
        ok = pass_mean_step(&pass, step);
    }
    free(pass.ends);
    return ok;
}

/* Why there is no use in building a graph, or NULL. */
static const char *obstacle_to_replay(const struct measurement *measurement)
{
    const struct trace *trace = measurement->trace;
    if (measurement->measured->doubts[PART_OTHER])
        return measurement->measured->doubts[PART_OTHER];
    if (measurement->structure->steps->is_narrowed)
        return "a prediction is of whole steps, and --in leaves only parts of the job";
    if (trace->is_merged)
        return "the trace holds several processes";
    if (trace->device_ops.count > 0 && trace->calls.count == 0)
        return "the trace does not show when the host launched the device's work";
    if (!measurement->structure->threads.loop)
        return "the trace has nothing of the host";
    return NULL;
}

/*
 * Whether the host may be waiting where the graph has it working. The sign is a host that takes as
 * long as a device which is always busy, and yet records almost nothing.
 */
static bool may_hide_waits(const struct replay *replay, double window)
{
    const double nearly_all = 0.9;
    const struct structure *structure = replay->structure;
    double own = 0;
    VECTOR_EACH (const struct replay_node, node, &replay->graph.nodes)
        own += is_point(node) ? (double)node->duration : 0;
    if (MIN(own, replay->device_time) < nearly_all * window)
        return false;
    double recorded = 0;
    VECTOR_EACH (const struct thread, thread, &structure->threads.all)
        recorded += thread_busy_time(structure->trace, thread, HOST_THREAD_KINDS & ~MARKER_KINDS);
    return recorded < (1 - nearly_all) * window;
}

/* Appends why the graph cannot be trusted, if that is so. False if memory ran out. */
static bool judge(struct replay *replay, struct buffer *why)
{
    double recorded;
    double explained;
    double replayed;
    if (!find_recorded_step(replay, &recorded) || !replay_with_timing(replay, NULL, &replayed) ||
        !run_pass(replay, NULL, (float)LONGEST_LAG, &explained))
        return false;
    double window = (double)range_length(scope_window(replay->structure->steps->scopes.items));
    double error = MAX(fabs(explained - recorded), fabs(replayed - recorded));
    if (recorded <= 0)
        buffer_puts(why, "the step has no length");
    else if (replay->concurrent_share > MOST_CONCURRENT &&
             !loop_dispatches(replay->structure->trace))
        buffer_puts(why, "several threads launch work independently of each other");
    else if (replay->unlaunched_time > MOST_UNLAUNCHED * replay->device_time)
        buffer_printf(why, "%.0f%% of the device's work has no launch in the trace",
                      100 * replay->unlaunched_time / replay->device_time);
    else if (replay->unexplained > MOST_UNEXPLAINED * window)
        buffer_puts(why, "work on the device waits for something that the trace does not show");
    else if (may_hide_waits(replay, window))
        buffer_puts(why, "the trace does not show whether the host works or waits while the "
                         "device is busy");
    else if (error > MOST_ERROR * recorded)
        buffer_printf(why, "the launches and waits in the trace account for a step of %s, not %s",
                      format_time(fabs(explained - recorded) < error ? replayed : explained).text,
                      format_time(recorded).text);
    return !why->failed;
}

bool replay_open(const struct measurement *measurement, struct replay **opened, char **refused)
{
    const char *obstacle = obstacle_to_replay(measurement);
    if (obstacle)
        return (*refused = strdup(obstacle));
    struct buffer why = {0};
    struct replay *replay = calloc(1, sizeof *replay);
    bool ok = replay && replay_build(measurement, replay) && judge(replay, &why);
    if (ok && why.size == 0) {
        *opened = replay;
        return true;
    }
    replay_close(replay);
    *refused = buffer_take(&why);
    return ok && *refused;
}

void replay_close(struct replay *replay)
{
    if (!replay)
        return;
    replay_graph_free(&replay->graph);
    free(replay->node_of_op);
    map_free(&replay->node_of_host_work);
    free(replay->demands.items);
    free(replay);
}
