/* The step breakdown of a JSON trace, from an index that the plugin's rules have recovered. */
#include "model/steps.h"
#include "summary/summary.h"

/* The parts before PART_OTHER, and then what the plugin files wrongly. */
enum {
    CLAIM_NCCL_AS_KERNEL = PART_OTHER,
    CLAIM_UNKNOWN_COLLECTIVE,
    CLAIM_COUNT,
    NO_CLAIM = CLAIM_COUNT
};

struct breakdown {
    const struct json_check *check;
    struct map collective_ids;
    range_list claims[CLAIM_COUNT];
    struct range host; /* of operators */
    range_list times;  /* of the steps */
};

static unsigned claim_of(const struct breakdown *breakdown, const struct span *span)
{
    const struct json_check *check = breakdown->check;
    if (span_is(span, KERNEL_KINDS)) {
        if (map_get(&breakdown->collective_ids, check->trace.device_ops.items[span->ref].id) !=
            NONE)
            return PART_COMMUNICATION;
        return span->kind == KIND_NCCL_KERNEL ? CLAIM_NCCL_AS_KERNEL : PART_KERNEL;
    }
    if (span_is(span, DEVICE_KINDS))
        return span->kind == KIND_MEMCPY ? PART_MEMCPY : PART_MEMSET;
    if (span_is(span, CALL_KINDS))
        return PART_RUNTIME;
    if (span->flags & SPAN_UNSEEN)
        return NO_CLAIM;
    if (span->kind == KIND_DATALOADER || span->kind == KIND_COLLECTIVE)
        return span->kind == KIND_DATALOADER ? PART_DATALOADER : PART_COMMUNICATION;
    uint32_t operators = !is_pytorch(check)
                             ? UINT32_MAX
                             : OPERATOR_KINDS | (check->header.is_lightning ? 0 : LIGHTNING_KINDS);
    return span_is(span, operators) ? PART_CPU : NO_CLAIM;
}

static bool claim_track(struct breakdown *breakdown, const struct track *track)
{
    for (size_t i = 0; i < track->count; i++) {
        const struct span *span = track_span(&breakdown->check->trace, track, i);
        struct range time = {span->start, span->end};
        unsigned claim = claim_of(breakdown, span);
        if ((claim != NO_CLAIM && !ranges_add(&breakdown->claims[claim], time)) ||
            (span->kind == KIND_OTHER_COLLECTIVE &&
             !ranges_add(&breakdown->claims[CLAIM_UNKNOWN_COLLECTIVE], time)))
            return false;
        if (claim != NO_CLAIM && !span_is(span, CALL_KINDS | DEVICE_KINDS))
            range_include(&breakdown->host, time.start, time.end);
    }
    return true;
}

static bool collect_claims(struct breakdown *breakdown)
{
    const struct trace *trace = &breakdown->check->trace;
    bool ok = true;
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        for (size_t i = 0; ok && (track->kinds & BIT(KIND_COLLECTIVE)) && i < track->count; i++)
            if (track_span(trace, track, i)->kind == KIND_COLLECTIVE)
                ok = map_put(&breakdown->collective_ids, track_span(trace, track, i)->ref, 0);
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        ok = ok && claim_track(breakdown, track);
    for (size_t claim = 0; claim < CLAIM_COUNT; claim++)
        ok = ok && ranges_normalize(&breakdown->claims[claim]);
    return ok;
}

/* Whether a piece of GPU work was launched during a step, which is `only` if the trace has none. */
static bool was_launched_in_step(const struct trace *trace, const struct span *work,
                                 struct range only)
{
    uint32_t launch = trace->device_ops.items[work->ref].launch;
    if (launch == NONE)
        return false;
    const struct span *call = &trace->spans.items[launch];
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

/* Without steps, the plugin makes one, "0", over all operators. */
static bool add_only_step(struct breakdown *breakdown, struct summary *summary)
{
    const struct json_check *check = breakdown->check;
    const struct trace *trace = &check->trace;
    struct range host = breakdown->host;
    if (host.start > host.end)
        host = check->spans.start <= check->spans.end ? check->spans : check->starts;
    if (host.start > host.end)
        host = (struct range){0, 0};
    struct range device = NO_RANGE;
    VECTOR_EACH (const struct span, span, &trace->spans)
        if (span_is(span, DEVICE_KINDS) && !(span->flags & SPAN_VOID) &&
            was_launched_in_step(trace, span, host))
            range_include(&device, span->start, span->end);
    summary->kept = 1;
    struct range time = {first_step_start(trace, host, device), MAX(host.end, device.end)};
    return summary_add_step(summary, &breakdown->times, 0, time);
}

/* With a GPU, a step ends with the last work that it launched, and the next waits for that. */
static bool add_steps(struct breakdown *breakdown, struct summary *summary)
{
    const struct trace *trace = &breakdown->check->trace;
    bool uses_gpu = false;
    VECTOR_EACH (const struct step, step, &trace->steps)
        uses_gpu = uses_gpu || step->launched > 0;
    int64_t previous_end = INT64_MIN;
    VECTOR_EACH (const struct step, step, &trace->steps) {
        struct range time = {step_span(trace, step)->start, step_span(trace, step)->end};
        if (uses_gpu) {
            time.start = step == trace->steps.items ? first_step_start(trace, time, step->device)
                                                    : MAX(time.start, previous_end);
            time.end = previous_end = MAX(MAX(time.end, step->device.end), time.start);
        }
        if (!summary_add_step(summary, &breakdown->times, step->number, time))
            return false;
    }
    summary->kept = steps_kept_by_plugin(trace);
    return true;
}

/* Apportions the steps with one list added to the claim of one part. */
static bool apportion_with(struct breakdown *breakdown, struct step_summary *steps,
                           enum metric part, range_list *added)
{
    const range_list *claims[PART_OTHER];
    for (enum metric i = 0; i < PART_OTHER; i++)
        claims[i] = i == part && added->count > 0 ? added : &breakdown->claims[i];
    return (added->count == 0 || ranges_unite(added, &breakdown->claims[part])) &&
           summary_apportion(steps, &breakdown->times, claims);
}

static bool apportion(struct breakdown *breakdown, struct summary *summary)
{
    range_list *nccl = &breakdown->claims[CLAIM_NCCL_AS_KERNEL];
    range_list *unknown = &breakdown->claims[CLAIM_UNKNOWN_COLLECTIVE];
    struct step_summary *steps = summary->steps.items;
    summary->has_unknown_collectives = nccl->count + unknown->count > 0;
    if (!ranges_unite(unknown, nccl) ||
        !apportion_with(breakdown, steps, PART_COMMUNICATION, unknown))
        return false;
    summary_average(steps, summary->steps.count, summary->true_average);
    return !summary->has_unknown_collectives || apportion_with(breakdown, steps, PART_KERNEL, nccl);
}

bool summarize_trace(const struct json_check *check, struct summary *summary)
{
    struct breakdown breakdown = {.check = check, .host = NO_RANGE};
    summary->input_wait = -1;
    bool ok = collect_claims(&breakdown) &&
              (check->trace.steps.count > 0 ? add_steps : add_only_step)(&breakdown, summary) &&
              apportion(&breakdown, summary) && summarize_gpus(check, &breakdown.times, summary);
    if (ok)
        summary_finish(summary);
    for (size_t claim = 0; claim < CLAIM_COUNT; claim++)
        free(breakdown.claims[claim].items);
    free(breakdown.times.items);
    map_free(&breakdown.collective_ids);
    return ok;
}
