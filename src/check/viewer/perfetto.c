#include "check/viewer/perfetto.h"

#include "check/overlaps.h"
#include "check/viewer/viewer.h"

/* Steps are the last to leave their thread, and Python frames the first. */
static int steadiness(const struct repair_plan *plan, const struct span *span)
{
    return plan_kind(plan, span) == KIND_STEP ? 2 : !plan_is(plan, span, PYTHON_KINDS);
}

static enum verdict resolve(struct sweep *sweep, const struct span *outer, const struct span *inner)
{
    const struct repair_plan *plan = &sweep->check->plan;
    /* Of equals the shorter moves, since the longer is likelier to have children. */
    bool outer_gives_way =
        steadiness(plan, outer) != steadiness(plan, inner)
            ? steadiness(plan, outer) < steadiness(plan, inner)
            : plan_end(plan, outer) - outer->start < plan_end(plan, inner) - inner->start;
    sweep_move(sweep, outer_gives_way ? outer : inner);
    return outer_gives_way ? DROP_OUTER : DROP_INNER;
}

static bool check_overlaps(struct json_check *check)
{
    struct sweep sweep = {check, ALL_KINDS, resolve};
    bool ok = true;
    VECTOR_EACH (const struct track, track, &check->trace->tracks.all)
        ok = ok && sweep_track(&sweep, track);
    free(sweep.stack.items);
    findings_add(
        check->findings, RULE_OVERLAPPING_SPANS, with_line_number(check, sweep.moved), "span",
        "a span partly overlaps another of its thread, and Perfetto will drop or misplace it");
    return ok || fail_memory(check->error);
}

static bool check_for_perfetto(struct json_check *check)
{
    return (!wants(check, RULE_OVERLAPPING_SPANS) || check_overlaps(check)) && plan_flows(check);
}

const struct viewer perfetto_viewer = {
    .title = "Perfetto",
    .open_command = "Open it at https://ui.perfetto.dev, with \"Open trace file\": ",
    .opens = OPENS_FILE,
    .reads_xplane = XPLANE_AS_JSON,
    .size_limit = 2000000000,
    /* Its heap takes 1.94 bytes for each byte of the recording, or 0.93 without the ids. */
    .lean_size_limit = 3500000000,
    .takes_unclosed_array = true,
    .draws_flows = true,
    .needs_numbers = IDS_IN_32_BITS,
    .step_category = "user_annotation",
    .check = check_for_perfetto,
};
