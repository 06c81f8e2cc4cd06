/* What a viewer asks of a file as a whole: its shape, its rank and its size. */
#include <inttypes.h>

#include "base/text.h"
#include "check/json_check.h"
#include "import/file_names.h"

/* Bytes of JSON from which each viewer fails. */
static const uint64_t size_limits[TARGET_UNSET] = {
    [TARGET_TENSORBOARD] = 500000000, [TARGET_PERFETTO] = 2000000000, [TARGET_HTA] = UINT64_MAX};

/* Whether HTA's pattern finds the right rank in the file as it is. */
static bool hta_finds_rank(const struct json_check *check)
{
    const struct document *document = &check->reading.document;
    bool event_comes_first = flagged(check, FLAG_SPACED_RANK).count > 0 &&
                             (!document->has_spaced_rank || document->spaced_rank_follows_events);
    return !event_comes_first &&
           (document->has_spaced_rank ? document->spaced_rank : 0) == check->rank;
}

static void check_rank(struct json_check *check)
{
    struct findings *findings = check->findings;
    int64_t given = check->options->rank;
    if (given >= 0 && given != check->rank &&
        findings_add(findings, RULE_RANK_SET, ONCE, NULL, "the rank is %" PRId64 ", as --rank says",
                     given)) {
        check->rank = given;
        return;
    }
    if (!wants(check, RULE_RANK_UNREADABLE))
        return;
    if (check->rank < 0 && check->name)
        check->rank = name_rank(check->name);
    if (check->rank < 0)
        findings_add(findings, RULE_NO_RANK, ONCE, NULL,
                     "the trace has no rank, so HTA will take it as rank 0; repair with --rank N, "
                     "or put rank3 or rank-3 in its name");
    else if (check->rank != check->header.rank || !hta_finds_rank(check))
        findings_add(findings, RULE_RANK_UNREADABLE, ONCE, NULL,
                     "HTA will not find this file's rank, %" PRId64 ", in its text", check->rank);
}

static bool is_dispensable(struct slice category)
{
    static const char *const categories[] = {"python_function", "cpu_instant_event", "ac2g",
                                             "fwdbwd",          "cuda_sync",         NULL};
    return slice_index(category, categories) >= 0;
}

/* Names the largest categories, and collects those that the Overview does not need. */
static double list_largest(const struct trace *trace, struct buffer *shares,
                           struct buffer *dispensable)
{
    uint64_t bytes[MAX_CATEGORIES] = {0};
    uint64_t total = trace->category_bytes[MAX_CATEGORIES] + 1;
    for (size_t i = 0; i < trace->categories.ends.count; i++)
        total += bytes[i] = trace->category_bytes[i];
    double saved = 0;
    for (int place = 0; place < 4; place++) {
        uint32_t largest = 0;
        for (uint32_t i = 1; i < MAX_CATEGORIES; i++)
            largest = bytes[i] > bytes[largest] ? i : largest;
        if (bytes[largest] == 0)
            break;
        struct slice name = names_get(&trace->categories, largest);
        double share = (double)bytes[largest] / (double)total;
        buffer_printf(shares, "%s%s %.0f%%", place ? ", " : "", name.size ? name.at : "no category",
                      100 * share);
        if (is_dispensable(name)) {
            buffer_printf(dispensable, "%s%s", saved > 0 ? "," : "", name.at);
            saved += share;
        }
        bytes[largest] = 0;
    }
    return saved;
}

void check_size(struct json_check *check, uint64_t size)
{
    const struct trace *trace = &check->trace;
    uint64_t limit = size_limits[check->findings->target];
    if (size <= limit)
        return;
    uint64_t comfortable = limit / 5 * 4;
    struct buffer shares = {0};
    struct buffer dispensable = {0};
    struct buffer flags = {0};
    double saved = list_largest(trace, &shares, &dispensable);
    size_t fitting = (size_t)((double)trace->steps.count * (double)comfortable / (double)size);
    if ((1 - saved) * (double)size <= (double)limit)
        buffer_printf(&flags, "--drop %s, or ", buffer_text(&dispensable));
    if (fitting > 0 && trace->steps.items[0].number <= trace->steps.items[fitting - 1].number)
        buffer_printf(&flags, "--steps %" PRId64 "-%" PRId64 ", or ", trace->steps.items[0].number,
                      trace->steps.items[fitting - 1].number);
    if (trace->steps.count > 1 || (trace->steps.count == 0 && is_pytorch(check)))
        buffer_printf(&flags, "%s--split %" PRIu64 "MB", trace->steps.count ? "" : "--infer-steps ",
                      comfortable / 1000000);
    else
        buffer_puts(&flags, "--drop and the largest categories");
    findings_add(check->findings, RULE_TOO_LARGE, ONCE, NULL,
                 "%s of JSON is past the %s that the viewer can show (%s); repair with %s",
                 format_size(size).text, format_size(limit).text, buffer_text(&shares),
                 buffer_text(&flags));
    buffer_free(&shares);
    buffer_free(&dispensable);
    buffer_free(&flags);
}

/* Both faults can also arise from a repair, when it leaves events out. */
static void check_for_hta(struct json_check *check)
{
    struct findings *findings = check->findings;
    const struct trace *trace = &check->trace;
    const struct finding *strays = findings_get(findings, RULE_STRAY_TIME);
    uint64_t lost = flagged(check, FLAG_NO_START).count + (strays ? strays->shown.count : 0);
    if (flagged(check, FLAG_HAS_ARGS).count <= lost)
        findings_add(findings, RULE_NO_ARGS, ONCE, NULL, "no event %s args, and HTA fails on that",
                     lost > 0 ? "may be left that has" : "has");

    bool may_lose_first =
        !trace->starts_with_metadata && (lost > 0 || options_select(check->options));
    if (trace->starts_with_call || (may_lose_first && trace->calls.count > 0))
        findings_add(findings, RULE_LAUNCH_FIRST, ONCE, NULL,
                     "%s a launch, whose kernel HTA will not link",
                     trace->starts_with_call ? "the first event is"
                                             : "once events are left out, the first may be");
}

void check_target(struct json_check *check)
{
    struct findings *findings = check->findings;
    const struct document *document = &check->reading.document;
    const struct trace *trace = &check->trace;
    if (document->is_array)
        findings_add(findings, RULE_BARE_ARRAY, ONCE, NULL,
                     "the events are a bare array, on which the viewer fails with \"list indices "
                     "must be integers\"");
    if (document->bracket_after_events && flagged(check, FLAG_KERNEL).count > 0)
        findings_add(findings, RULE_EVENTS_NOT_LAST, ONCE, NULL,
                     "an array follows the events, so TensorBoard's Trace view will break or lose "
                     "its GPU counters");
    check_for_hta(check);
    if (!is_pytorch(check) && (trace->spans.count == 1000000 || trace->spans.count == 5000000))
        finding_set_fixable(findings_add(findings, RULE_CAPPED_JSON, ONCE, NULL,
                                         "exactly %s suggest TensorFlow's or JAX's cap; `tracefix "
                                         "repair --for perfetto` on the xplane gives all of them",
                                         format_count(trace->spans.count, "span").text),
                            false);
    check_rank(check);
}
