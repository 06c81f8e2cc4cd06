#include "analyze/losses.h"

/* One launch in this many may lack its kernel before device time counts as wrong. */
#define TOLERATED_LOSS 20

/*
 * Whether a launch lacks its kernel. One after the last step does not count, since its kernel may
 * well have run after the recording.
 */
static bool is_unanswered(const struct trace *trace, const struct span *span)
{
    const struct runtime_call *call = &trace->calls.items[span->call];
    return !call->has_work && !call->is_captured && call->correlation != 0 &&
           (trace->steps.count == 0 || step_of_call(trace, span));
}

static bool is_launch(const struct span *span)
{
    return span_is(span, LAUNCH_KINDS) && !(span->flags & SPAN_VOID);
}

static void count_launches(const struct trace *trace, struct losses *losses)
{
    int64_t last_answered = INT64_MIN;
    VECTOR_EACH (const struct runtime_call, call, &trace->calls) {
        const struct span *span = call_span(trace, call);
        if (!is_launch(span))
            continue;
        losses->launches += !call->is_captured;
        if (call->has_work)
            last_answered = MAX(last_answered, span->start);
        else if (is_unanswered(trace, span))
            span_tally_add(span->kind == KIND_LAUNCH ? &losses->missing : &losses->replays, span);
    }
    for (size_t i = 0;
         losses->missing.count > 0 && last_answered > INT64_MIN && i < trace->calls.count; i++) {
        const struct span *span = call_span(trace, &trace->calls.items[i]);
        if (span->start > last_answered && is_launch(span) && is_unanswered(trace, span))
            span_tally_add(&losses->trailing, span);
    }
}

static void count_lost_collectives(const struct trace *trace, struct losses *losses)
{
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        int64_t end_of_collective = INT64_MIN;
        for (size_t i = 0; (track->kinds & COLLECTIVE_KINDS) && i < track->count; i++) {
            const struct span *span = track_span(trace, track, i);
            if (span_is(span, COLLECTIVE_KINDS))
                end_of_collective = MAX(end_of_collective, span->end);
            else if (span->start < end_of_collective && is_launch(span) &&
                     is_unanswered(trace, span))
                span_tally_add(&losses->collectives, span);
        }
    }
}

/*
 * Counts the spans of other processes' tracks on which no span is of a known kind. Without kernels,
 * those are likely an accelerator that tracefix does not know. Beside a known one they are an
 * overlay, so the caller does not ask then.
 */
static void count_unknown_work(const struct trace *trace, struct losses *losses)
{
    const struct track *host = NULL;
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        if (!host && (track->kinds & (OPERATOR_KINDS | KIND_BIT(KIND_STEP))))
            host = track;
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        bool is_unknown =
            host && track->key.pid != host->key.pid && track->kinds == KIND_BIT(KIND_OTHER);
        for (size_t i = 0; is_unknown && i < track->count; i++)
            span_tally_add(&losses->unknown, track_span(trace, track, i));
    }
}

bool has_untimed_kernels(const struct trace *trace)
{
    const unsigned unusable = SPAN_VOID | SPAN_BAD_DURATION;
    uint64_t untimed = 0;
    bool any_has_length = false;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops) {
        const struct span *span = work_span(trace, work);
        if (!span_is(span, KERNEL_KINDS))
            continue;
        untimed += (span->flags & unusable) != 0;
        any_has_length |= span->end > span->start;
        if (any_has_length && !(trace->span_flags & unusable))
            return false;
    }
    return trace->kernel_count > 0 &&
           (!any_has_length || untimed * TOLERATED_LOSS >= trace->kernel_count);
}

struct losses find_losses(const struct trace *trace)
{
    struct losses losses = {.has_untimed_kernels = has_untimed_kernels(trace)};
    if (!trace_framework(trace)->records_launches)
        return losses;
    count_launches(trace, &losses);
    if (losses.missing.count > 0)
        count_lost_collectives(trace, &losses);
    if (trace->kernel_count == 0)
        count_unknown_work(trace, &losses);
    return losses;
}

bool is_serious_loss(const struct losses *losses, struct span_tally lost)
{
    return lost.count > 0 && lost.count * TOLERATED_LOSS >= losses->launches;
}

const char *why_device_time_is_wrong(const struct losses *losses)
{
    if (losses->unknown.count > 0)
        return "the trace has an accelerator that tracefix does not understand";
    if (losses->has_untimed_kernels)
        return "kernels have no usable times";
    if (losses->replays.count > 0)
        return "graph replays recorded no kernels";
    return is_serious_loss(losses, losses->missing) ? "launches lack their kernels" : NULL;
}
