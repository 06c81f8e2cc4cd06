/* Holistic Trace Analysis 0.5.0. */
#include <inttypes.h>

#include "check/viewer/viewer.h"
#include "import/file_names.h"

/* Whether HTA's pattern finds the right rank in the file as it is. */
static bool hta_finds_rank(const struct json_check *check)
{
    const struct document *document = &check->notes->reading.document;
    bool event_comes_first = flagged(check, FLAG_SPACED_RANK).count > 0 &&
                             (!document->has_spaced_rank || document->spaced_rank_follows_events);
    return !event_comes_first &&
           (document->has_spaced_rank ? document->spaced_rank : 0) == check->plan.rank;
}

static void check_rank(struct json_check *check)
{
    struct findings *findings = check->findings;
    if (!wants(check, RULE_RANK_UNREADABLE) || findings_get(findings, RULE_RANK_SET))
        return;
    if (check->plan.rank < 0 && check->name)
        check->plan.rank = name_rank(check->name);
    if (check->plan.rank < 0)
        findings_add(findings, RULE_NO_RANK, ONCE, NULL,
                     "the trace has no rank, so HTA will take it as rank 0; repair with --rank N, "
                     "or put rank3 or rank-3 in its name");
    else if (check->plan.rank != check->notes->header.rank || !hta_finds_rank(check))
        findings_add(findings, RULE_RANK_UNREADABLE, ONCE, NULL,
                     "HTA will not find this file's rank, %" PRId64 ", in its text",
                     check->plan.rank);
}

/* Both faults can also arise from a repair, when it leaves events out. */
static void check_first_events(struct json_check *check)
{
    struct findings *findings = check->findings;
    const struct trace *trace = check->trace;
    uint64_t lost = flagged(check, FLAG_NO_START).count +
                    (wants(check, RULE_STRAY_TIME) ? check->notes->strays.count : 0);
    if (flagged(check, FLAG_HAS_ARGS).count <= lost)
        findings_add(findings, RULE_NO_ARGS, ONCE, NULL, "no event %s args, and HTA fails on that",
                     lost > 0 ? "may be left that has" : "has");

    bool may_lose_first =
        !check->notes->starts_with_metadata && (lost > 0 || options_select(check->options));
    if (check->notes->starts_with_call || (may_lose_first && trace->calls.count > 0))
        findings_add(findings, RULE_LAUNCH_FIRST, ONCE, NULL,
                     "%s a launch, whose kernel HTA will not link",
                     check->notes->starts_with_call ? "the first event is"
                                                    : "once events are left out, the first may be");
}

/* HTA rounds starts up and ends down (trace_parser.py). */
static bool lasts_minus_one(const struct repair_plan *plan, const struct span *span)
{
    int64_t into = (span->start + plan->tracks.items[span->track].clock_shift) % MICROSECOND;
    return into > 0 && into + plan_end(plan, span) - span->start < MICROSECOND;
}

/*
 * Such a span closes its parent in HTA's call graph, which fails outright where it meets a span of
 * no length. On a thread of their own they do neither, and keep their times.
 */
static void check_short_spans(struct json_check *check)
{
    const kind_set unread = DEVICE_KINDS | KIND_BIT(KIND_SYNC_EVENT) |
                            KIND_BIT(KIND_GPU_ANNOTATION) | KIND_BIT(KIND_MEMORY) |
                            KIND_BIT(KIND_RECORDING);
    struct repair_plan *plan = &check->plan;
    struct span_tally on_host = {0};
    struct span_tally kernels = {0};
    if (!wants(check, RULE_SUB_MICROSECOND))
        return;
    VECTOR_EACH (const struct span, span, &check->trace->spans) {
        if ((span->flags & (SPAN_VOID | SPAN_PAIRED | SPAN_UNPAIRED | SPAN_WAS_MOVED)) ||
            !lasts_minus_one(plan, span))
            continue;
        if (span_is(span, KERNEL_KINDS)) {
            span_tally_add(&kernels, span);
        } else if (!span_is(span, unread) &&
                   span_position(check->trace, span) < check->trace->spans_in_file) {
            span_tally_add(&on_host, span);
            plan_move(plan, span);
        }
    }
    findings_add(
        check->findings, RULE_SUB_MICROSECOND, with_line_number(check, on_host), "span",
        "HTA will round a span within one microsecond to -1 us, and its call graph fails on that");
    finding_set_fixable(
        findings_add(
            check->findings, RULE_SUB_MICROSECOND, with_line_number(check, kernels), "kernel",
            "HTA will round a kernel shorter than a microsecond to -1 us; the file is right"),
        false);
}

static bool check_for_hta(struct json_check *check)
{
    check_short_spans(check);
    check_first_events(check);
    check_rank(check);
    return true;
}

const struct viewer hta_viewer = {
    .title = "HTA",
    .open_command = "Open it with: python -i -c 'import sys; from hta.trace_analysis import "
                    "TraceAnalysis; analysis = TraceAnalysis(trace_dir=sys.argv[1])' ",
    .opens = OPENS_DIRECTORY_OF_RANKS,
    .suffix = ".json",
    .gzip_suffix = ".gz",
    .reads_xplane = XPLANE_NEVER,
    .size_limit = UINT64_MAX,
    .step_category = "user_annotation",
    .finds_steps_by_name = true,
    .needs_numbers = IDS_OF_HOST,
    .check = check_for_hta,
};
