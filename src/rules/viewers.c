/* What a viewer asks of a file as a whole: its shape, its rank and its size. */
#include <inttypes.h>

#include "base/text.h"
#include "rules/analysis.h"
#include "trace/naming.h"

/* Bytes of JSON from which each viewer fails. */
static const uint64_t size_limits[TARGET_UNSET] = {
    [TARGET_TENSORBOARD] = 500000000, [TARGET_PERFETTO] = 2000000000, [TARGET_HTA] = UINT64_MAX};

/* Whether HTA's pattern finds the right rank in the file as it is. */
static bool hta_finds_rank(const struct analysis *analysis)
{
    const struct document *document = &analysis->reading.document;
    bool event_comes_first = marked(analysis, MARK_SPACED_RANK).count > 0 &&
                             (!document->has_spaced_rank || document->spaced_rank_follows_events);
    return !event_comes_first &&
           (document->has_spaced_rank ? document->spaced_rank : 0) == analysis->rank;
}

static void check_rank(struct analysis *analysis)
{
    struct findings *findings = analysis->findings;
    int64_t given = analysis->options->rank;
    if (given >= 0 && given != analysis->rank &&
        findings_add(findings, RULE_RANK_SET, ONCE, NULL, "the rank is %" PRId64 ", as --rank says",
                     given)) {
        analysis->rank = given;
        return;
    }
    if (!wants(analysis, RULE_RANK_UNREADABLE))
        return;
    if (analysis->rank < 0 && analysis->name)
        analysis->rank = name_rank(analysis->name);
    if (analysis->rank < 0)
        findings_add(findings, RULE_NO_RANK, ONCE, NULL,
                     "the trace has no rank, so HTA will take it as rank 0; repair with --rank N, "
                     "or put rank3 or rank-3 in its name");
    else if (analysis->rank != analysis->header.rank || !hta_finds_rank(analysis))
        findings_add(findings, RULE_RANK_UNREADABLE, ONCE, NULL,
                     "HTA will not find this file's rank, %" PRId64 ", in its text",
                     analysis->rank);
}

static bool is_dispensable(struct slice category)
{
    static const char *const categories[] = {"python_function", "cpu_instant_event", "ac2g",
                                             "fwdbwd",          "cuda_sync",         NULL};
    return slice_index(category, categories) >= 0;
}

/* Names the largest categories, and collects those that the Overview does not need. */
static double list_largest(const struct index *index, struct buffer *shares,
                           struct buffer *dispensable)
{
    uint64_t bytes[MAX_CATEGORIES] = {0};
    uint64_t total = index->category_bytes[MAX_CATEGORIES] + 1;
    for (size_t i = 0; i < index->categories.ends.count; i++)
        total += bytes[i] = index->category_bytes[i];
    double saved = 0;
    for (int place = 0; place < 4; place++) {
        uint32_t largest = 0;
        for (uint32_t i = 1; i < MAX_CATEGORIES; i++)
            largest = bytes[i] > bytes[largest] ? i : largest;
        if (bytes[largest] == 0)
            break;
        struct slice name = names_get(&index->categories, largest);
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

void check_size(struct analysis *analysis, uint64_t size)
{
    const struct index *index = &analysis->index;
    uint64_t limit = size_limits[analysis->findings->target];
    if (size <= limit)
        return;
    uint64_t comfortable = limit / 5 * 4;
    struct buffer shares = {0};
    struct buffer dispensable = {0};
    struct buffer flags = {0};
    double saved = list_largest(index, &shares, &dispensable);
    size_t fitting = (size_t)((double)index->steps.count * (double)comfortable / (double)size);
    if ((1 - saved) * (double)size <= (double)limit)
        buffer_printf(&flags, "--drop %s, or ", buffer_text(&dispensable));
    if (fitting > 0 && index->steps.items[0].number <= index->steps.items[fitting - 1].number)
        buffer_printf(&flags, "--steps %" PRId64 "-%" PRId64 ", or ", index->steps.items[0].number,
                      index->steps.items[fitting - 1].number);
    if (index->steps.count > 1 || (index->steps.count == 0 && is_pytorch(analysis)))
        buffer_printf(&flags, "%s--split %" PRIu64 "MB", index->steps.count ? "" : "--infer-steps ",
                      comfortable / 1000000);
    else
        buffer_puts(&flags, "--drop and the largest categories");
    findings_add(analysis->findings, RULE_TOO_LARGE, ONCE, NULL,
                 "%s of JSON is past the %s that the viewer can show (%s); repair with %s",
                 say_size(size).text, say_size(limit).text, buffer_text(&shares),
                 buffer_text(&flags));
    buffer_free(&shares);
    buffer_free(&dispensable);
    buffer_free(&flags);
}

/* Both faults can also arise from a repair, when it leaves events out. */
static void check_for_hta(struct analysis *analysis)
{
    struct findings *findings = analysis->findings;
    const struct index *index = &analysis->index;
    const struct finding *strays = findings_get(findings, RULE_STRAY_TIME);
    uint64_t lost = marked(analysis, MARK_NO_START).count + (strays ? strays->shown.count : 0);
    if (marked(analysis, MARK_HAS_ARGS).count <= lost)
        findings_add(findings, RULE_NO_ARGS, ONCE, NULL, "no event %s args, and HTA fails on that",
                     lost > 0 ? "may be left that has" : "has");

    bool may_lose_first =
        !index->starts_with_metadata && (lost > 0 || options_select(analysis->options));
    if (index->starts_with_call || (may_lose_first && index->calls.count > 0))
        findings_add(findings, RULE_LAUNCH_FIRST, ONCE, NULL,
                     "%s a launch, whose kernel HTA will not link",
                     index->starts_with_call ? "the first event is"
                                             : "once events are left out, the first may be");
}

void check_target(struct analysis *analysis)
{
    struct findings *findings = analysis->findings;
    const struct document *document = &analysis->reading.document;
    const struct index *index = &analysis->index;
    if (document->is_array)
        findings_add(findings, RULE_BARE_ARRAY, ONCE, NULL,
                     "the events are a bare array, on which the viewer fails with \"list indices "
                     "must be integers\"");
    if (document->bracket_after_events && marked(analysis, MARK_KERNEL).count > 0)
        findings_add(findings, RULE_EVENTS_NOT_LAST, ONCE, NULL,
                     "an array follows the events, so TensorBoard's Trace view will break or lose "
                     "its GPU counters");
    check_for_hta(analysis);
    if (!is_pytorch(analysis) && (index->spans.count == 1000000 || index->spans.count == 5000000))
        finding_set_fixable(findings_add(findings, RULE_CAPPED_JSON, ONCE, NULL,
                                         "exactly %s suggest TensorFlow's or JAX's cap; `tracefix "
                                         "repair --for perfetto` on the xplane gives all of them",
                                         say_count(index->spans.count, "span").text),
                            false);
    check_rank(analysis);
}
