#include "formats/chrome/viewers/perfetto.h"

#include <inttypes.h>

#include "formats/chrome/rules/overlaps.h"
#include "formats/chrome/viewers/json_viewer.h"

#define OPENING_SIZE 128
/* Streams mislead if they fill a screen, and are several times as many as are ever busy. */
#define MANY_STREAMS 16
#define STREAMS_PER_KERNEL 4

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
        check->findings, RULE_OVERLAPPING_SPANS, with_line_number(check->trace, sweep.moved),
        "span",
        "a span partly overlaps another of its thread, and Perfetto will drop or misplace it");
    return ok || fail_memory(check->error);
}

/* It tells formats apart by their first bytes, whitespace aside (trace_type.cc). */
static void check_opening(struct json_check *check)
{
    static const char *const other_formats[] = {"{\"meta\"", "{\"libs\"", "{\"perfetto_manifest\""};
    struct slice head = buffer_slice(&check->source->head);
    char room[OPENING_SIZE];
    struct slice opening = {room, 0};
    for (size_t i = 0; i < MIN(head.size, sizeof room); i++)
        if (!is_space(head.at[i]))
            room[opening.size++] = head.at[i];
    if (opening.size < strlen("[{\""))
        findings_add(check->findings, RULE_BAD_HEADER, ONCE, NULL,
                     "the file starts with so much whitespace that Perfetto does not know it for "
                     "JSON");
    for (size_t i = 0; i < COUNT_OF(other_formats); i++)
        if (slice_starts(opening, other_formats[i]))
            findings_add(check->findings, RULE_BAD_HEADER, ONCE, NULL,
                         "by its first key, %s, Perfetto takes the file for another format",
                         other_formats[i] + 1);
}

static bool is_replayed(const struct trace *trace, const struct span *work)
{
    const struct span *launch = launch_of(trace, work);
    return launch && launch->kind == KIND_GRAPH_LAUNCH && !(work->flags & SPAN_VOID);
}

/* The most pieces of one device's replayed work that run at once. False if memory ran out. */
static bool count_concurrent(const struct trace *trace, uint32_t device, int64_t *most)
{
    VECTOR(int64_t) edges = {0}; /* twice a time, and 1 more for a start */
    bool ok = true;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops) {
        const struct span *span = work_span(trace, work);
        if (ok && is_replayed(trace, span) && trace_track(trace, span->track)->device == device)
            ok = VECTOR_PUSH(&edges, (span->start - trace->extent.start) * 2 + 1) &&
                 VECTOR_PUSH(&edges, (span->end - trace->extent.start) * 2);
    }
    VECTOR_SORT(&edges, compare_int64);
    int64_t running = 0;
    VECTOR_EACH (const int64_t, edge, &edges) {
        running += *edge % 2 == 1 ? 1 : -1;
        *most = MAX(*most, running);
    }
    free(edges.items);
    return ok;
}

static bool has_replayed_work(const struct trace *trace, const struct track *track)
{
    for (size_t i = 0; (track->kinds & DEVICE_KINDS) && i < track->count; i++)
        if (span_is(track_span(trace, track, i), DEVICE_KINDS) &&
            is_replayed(trace, track_span(trace, track, i)))
            return true;
    return false;
}

/* The driver picks streams of its own for the branches of a graph, and each gets a row. */
static bool check_graph_streams(struct json_check *check)
{
    const struct trace *trace = check->trace;
    if (!trace_has_kinds(trace, KIND_BIT(KIND_GRAPH_LAUNCH)))
        return true;
    for (uint32_t device = 0; device < MIN(trace->devices.count, MAX_DEVICES); device++) {
        int64_t streams = 0;
        int64_t most = 1;
        VECTOR_EACH (const struct track, track, &trace->tracks.all)
            streams += track->device == device && has_replayed_work(trace, track);
        if (streams >= MANY_STREAMS && !count_concurrent(trace, device, &most))
            return false;
        if (streams >= MAX(MANY_STREAMS, STREAMS_PER_KERNEL * most) &&
            findings_add(check->findings, RULE_GRAPH_STREAMS, ONCE, NULL,
                         "graph replays spread their kernels over %" PRId64 " streams, each with a "
                         "row of its own, though at most %" PRId64 " run at once",
                         streams, most))
            break;
    }
    return true;
}

static bool refuses_member(struct slice key, struct slice value)
{
    return (slice_is(key, "displayTimeUnit") || slice_is(key, "systemTraceEvents")) &&
           !json_is_string(value);
}

static bool check_for_perfetto(struct json_check *check)
{
    check_opening(check);
    if (!check_graph_streams(check))
        return fail_memory(check->error);
    return !wants(check, RULE_OVERLAPPING_SPANS) || check_overlaps(check);
}

const struct json_viewer perfetto_viewer = {
    .takes_unclosed_array = true,
    .draws_flows = true,
    .needs_numbers = IDS_IN_32_BITS,
    .step_category = "user_annotation",
    .refuses_member = refuses_member,
    .check = check_for_perfetto,
    .check_placed = plan_flows,
};
