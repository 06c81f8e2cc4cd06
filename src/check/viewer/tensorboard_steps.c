/* Steps as the plugin bounds them, in StepParser of its event_parser.py. */
#include "check/viewer/tensorboard.h"

/* It follows StepParser.update_device_steps() in event_parser.py. */
size_t steps_kept_by_plugin(const struct repair_plan *plan)
{
    const struct marker *steps = plan->trace->steps.items;
    size_t kept = plan->step_count;
    while (kept > 0 && steps[kept - 1].launched == 0)
        kept--;
    if (kept == 0)
        return plan->step_count;
    return kept - (kept > 1 && steps[kept - 2].launched * 4 > steps[kept - 1].launched * 5);
}

/* Whether a piece of GPU work was launched during a step, which is `only` if the trace has none. */
static bool was_launched_in_step(const struct trace *trace, const struct span *work,
                                 struct range only)
{
    const struct span *call = launch_of(trace, work);
    if (!call)
        return false;
    return trace->steps.count > 0 ? step_of_call(trace, call) != NULL
                                  : only.start <= call->start && call->end <= only.end;
}

/* The first step waits for earlier work that ends before its own begins. */
static int64_t first_step_start(const struct trace *trace, struct range host, struct range device)
{
    int64_t start = host.start;
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        for (size_t i = 0;
             device.start <= device.end && (track->kinds & DEVICE_KINDS) && i < track->count; i++) {
            const struct span *span = track_span(trace, track, i);
            if (span->start >= device.start)
                break;
            if (span_is(span, DEVICE_KINDS) && span->end < device.start &&
                !was_launched_in_step(trace, span, host))
                start = MAX(start, span->end);
        }
    }
    return start;
}

struct range only_plugin_step(const struct repair_plan *plan, struct range host)
{
    const struct trace *trace = plan->trace;
    if (host.start > host.end)
        host = trace->extent;
    if (host.start > host.end)
        host = (struct range){0, 0};
    struct range device = NO_RANGE;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops) {
        const struct span *span = work_span(trace, work);
        if (plan_is(plan, span, DEVICE_KINDS) && !(span->flags & SPAN_VOID) &&
            was_launched_in_step(trace, span, host))
            range_include(&device, span->start, span->end);
    }
    return (struct range){first_step_start(trace, host, device), MAX(host.end, device.end)};
}

bool list_plugin_steps(const struct repair_plan *plan, range_list *times)
{
    const struct trace *trace = plan->trace;
    bool uses_gpu = false;
    VECTOR_EACH (const struct marker, step, &trace->steps)
        uses_gpu = uses_gpu || step->launched > 0;
    for (size_t i = 0; i < plan->step_count; i++) {
        const struct marker *step = &trace->steps.items[i];
        struct range time = {marker_span(trace, step)->start,
                             plan_end(plan, marker_span(trace, step))};
        if (uses_gpu) {
            time.start = i == 0 ? first_step_start(trace, time, step->device)
                                : MAX(time.start, VECTOR_LAST(times).end);
            time.end = MAX(MAX(time.end, step->device.end), time.start);
        }
        if (!VECTOR_PUSH(times, time))
            return false;
    }
    return true;
}
