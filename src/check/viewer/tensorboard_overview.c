/*
 * The step breakdown of the plugin's Overview, as its event_parser.py and overall_parser.py make
 * it.
 */
#include "check/viewer/overview.h"
#include "check/viewer/tensorboard.h"

/* The parts before PART_OTHER, and then what the plugin files wrongly. */
enum {
    CLAIM_NCCL_AS_KERNEL = PART_OTHER,
    CLAIM_UNKNOWN_COLLECTIVE,
    CLAIM_COUNT,
    NO_CLAIM = CLAIM_COUNT
};

struct breakdown {
    const struct repair_plan *plan;
    bool is_lightning;
    struct map collective_ids;
    range_list claims[CLAIM_COUNT];
    range_list times;  /* of the steps */
};

static unsigned claim_of(const struct breakdown *breakdown, const struct span *span)
{
    const struct repair_plan *plan = breakdown->plan;
    enum kind kind = plan_kind(plan, span);
    if (kind_in(kind, KERNEL_KINDS)) {
        if (map_get(&breakdown->collective_ids, plan_external_id(plan, span)) != NONE)
            return PART_COMMUNICATION;
        return kind == KIND_NCCL_KERNEL ? CLAIM_NCCL_AS_KERNEL : PART_KERNEL;
    }
    if (kind_in(kind, DEVICE_KINDS))
        return kind == KIND_MEMCPY ? PART_MEMCPY : PART_MEMSET;
    if (kind_in(kind, CALL_KINDS))
        return PART_RUNTIME;
    if (plan_hides(plan, span))
        return NO_CLAIM;
    if (kind == KIND_DATALOADER || kind == KIND_COLLECTIVE)
        return kind == KIND_DATALOADER ? PART_DATALOADER : PART_COMMUNICATION;
    kind_set operators = !trace_is_pytorch(plan->trace)
                             ? ALL_KINDS
                             : OPERATOR_KINDS | (breakdown->is_lightning ? 0 : LIGHTNING_KINDS);
    return kind_in(kind, operators) ? PART_CPU : NO_CLAIM;
}

static bool claim_track(struct breakdown *breakdown, const struct track *track)
{
    const struct repair_plan *plan = breakdown->plan;
    for (size_t i = 0; i < track->count; i++) {
        const struct span *span = plan_track_span(plan, track, i);
        struct range time = plan_time(plan, span);
        unsigned claim = claim_of(breakdown, span);
        if (claim != NO_CLAIM && !ranges_add(&breakdown->claims[claim], time))
            return false;
        if (plan_kind(plan, span) == KIND_OTHER_COLLECTIVE &&
            !ranges_add(&breakdown->claims[CLAIM_UNKNOWN_COLLECTIVE], time))
            return false;
    }
    return true;
}

static bool collect_claims(struct breakdown *breakdown)
{
    const struct trace *trace = breakdown->plan->trace;
    bool ok = true;
    VECTOR_EACH (const struct collective, collective, &trace->collectives) {
        const struct span *span = &trace->spans.items[collective->span];
        if (span->kind == KIND_COLLECTIVE && span->external_id != 0 && !(span->flags & SPAN_VOID))
            ok = ok && map_put(&breakdown->collective_ids, span->external_id, 0);
    }
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        ok = ok && claim_track(breakdown, track);
    for (size_t claim = 0; claim < CLAIM_COUNT; claim++)
        ok = ok && ranges_normalize(&breakdown->claims[claim]);
    return ok;
}

static bool add_steps(struct breakdown *breakdown, struct overview *overview)
{
    range_list times = {0};
    bool ok = list_plugin_steps(breakdown->plan, &times);
    for (size_t i = 0; ok && i < times.count; i++) {
        int64_t number =
            i < breakdown->plan->step_count ? breakdown->plan->trace->steps.items[i].number : 0;
        ok = overview_add_step(overview, &breakdown->times, number, times.items[i]);
    }
    overview->kept = steps_kept_by_plugin(breakdown->plan);
    free(times.items);
    return ok;
}

/* Apportions the steps with one list added to the claim of one part. */
static bool apportion_with(struct breakdown *breakdown, struct overview_step *steps,
                           enum metric part, range_list *added)
{
    const range_list *claims[PART_OTHER];
    for (enum metric i = 0; i < PART_OTHER; i++)
        claims[i] = i == part && added->count > 0 ? added : &breakdown->claims[i];
    return (added->count == 0 || ranges_unite(added, &breakdown->claims[part])) &&
           overview_apportion(steps, &breakdown->times, claims);
}

static bool apportion(struct breakdown *breakdown, struct overview *overview)
{
    range_list *nccl = &breakdown->claims[CLAIM_NCCL_AS_KERNEL];
    range_list *unknown = &breakdown->claims[CLAIM_UNKNOWN_COLLECTIVE];
    struct overview_step *steps = overview->steps.items;
    bool misfiles = nccl->count + unknown->count > 0;
    overview->has_true_average = misfiles || overview->kept < overview->steps.count;
    if (!ranges_unite(unknown, nccl) ||
        !apportion_with(breakdown, steps, PART_COMMUNICATION, unknown))
        return false;
    overview_average(steps, overview->steps.count, overview->true_average);
    return !misfiles || apportion_with(breakdown, steps, PART_KERNEL, nccl);
}

bool overview_of_plugin(const struct repair_plan *plan, bool is_lightning, struct slice properties,
                        struct overview *overview)
{
    struct breakdown breakdown = {plan, is_lightning};
    bool ok = collect_claims(&breakdown) &&
              add_steps(&breakdown, overview) &&
              apportion(&breakdown, overview) &&
              overview_add_gpus(plan, properties, &breakdown.times, overview);
    if (ok)
        overview_average(overview->steps.items, overview->kept, overview->average);
    for (size_t claim = 0; claim < CLAIM_COUNT; claim++)
        free(breakdown.claims[claim].items);
    free(breakdown.times.items);
    map_free(&breakdown.collective_ids);
    return ok;
}
