/* The memory snapshots of PyTorch's allocator, which have blocks and stacks but no timeline. */
#include "analyze/memory/memory.h"
#include "check/file_rules.h"
#include "formats/profile.h"
#include "formats/snapshot/history.h"

/* Whichever key of a snapshot comes first, it follows the pickle's own few bytes at once. */
static enum likeness probe(struct slice head, const char *name)
{
    (void)name;
    const size_t room_for_key = 48;
    if (head.size < 3 || head.at[0] != '\x80' || head.at[1] < 2 || head.at[1] > 5)
        return LIKENESS_NONE;
    struct slice start = {head.at, MIN(head.size, room_for_key)};
    bool has_inner_key = slice_find(head, "segment_type") || slice_find(head, "requested_size") ||
                         slice_find(head, "device_traces") || slice_find(head, "time_us") ||
                         slice_find(head, "expandable_segments");
    if (has_inner_key)
        return slice_find(start, "segments") || slice_find(start, "device_traces") ||
                       slice_find(start, "allocator_settings") ||
                       slice_find(start, "external_annotations") || slice_find(head, "segment_type")
                   ? LIKENESS_CERTAIN
                   : LIKENESS_POSSIBLE;
    return slice_find(start, "segments") ? LIKENESS_POSSIBLE : LIKENESS_NONE;
}

static bool read_source(void *source, struct buffer *out, size_t size, struct error *error)
{
    return source_read(source, out, size, error);
}

static void report_end(const struct pickle *pickle, bool has_pools, struct findings *findings)
{
    if (pickle->end == PICKLE_CODE)
        findings_add(findings, RULE_NOT_A_TRACE, ONCE, NULL,
                     "this pickle names or calls Python code at byte %s, which no memory snapshot "
                     "does; tracefix reads only data, and has run nothing",
                     format_number(pickle->offset).text);
    else if (pickle->end != PICKLE_WHOLE)
        finding_set_fixable(
            findings_add(findings, RULE_TRUNCATED, ONCE, NULL, "the snapshot %s at byte %s, %s",
                         pickle->end == PICKLE_CUT ? "ends early" : "is damaged",
                         format_number(pickle->offset).text,
                         has_pools
                             ? "so the figures are of what comes before, and the real peak may "
                               "be higher"
                             : "before any block or allocation"),
            false);
    else if (!has_pools)
        findings_add(findings, RULE_NO_EVENTS, ONCE, NULL,
                     "the pickle has neither blocks nor allocations; a memory snapshot has them "
                     "once the job has used its device");
}

static bool import(struct profile *profile)
{
    struct memory_history *history = profile->state;
    if (profile->needs.repair || profile->needs.combination) {
        findings_add(profile->findings, RULE_NOT_A_TRACE, ONCE, NULL,
                     "this is a memory snapshot, which has no timeline to write; `tracefix "
                     "summary` and `tracefix view` read it as it is");
        return true;
    }
    struct pickle pickle = {0};
    uint64_t entries = 0;
    bool ok = pickle_read(read_source, profile->source, &pickle, profile->error) &&
              read_history(&pickle, history, &entries, profile->error);
    if (ok) {
        finding_set_fixable(check_compression(profile->findings, profile->source), false);
        report_end(&pickle, history->pools.count > 0, profile->findings);
    }
    pickle_free(&pickle);
    uint64_t blocks = 0;
    VECTOR_EACH (const struct pool, pool, &history->pools)
        blocks += pool->blocks.count;
    profile->counts.events = MAX(MAX(entries, blocks), history->pools.count);
    profile->is_usable = ok && history->pools.count > 0;
    return ok;
}

static bool measure_snapshot(struct profile *profile, const struct measure_options *options,
                             struct measured *measured)
{
    struct memory_history *history = profile->state;
    const struct weights none = {0};
    bool ok = true;
    measured_start(measured);
    VECTOR_EACH (struct pool, pool, &history->pools)
        ok = ok && pool_explain(pool, &none);
    ok = ok && measure_history(history, NULL, options, measured);
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        ok = ok && !measured->tables[id].failed;
    return ok || fail_memory(profile->error);
}

static void release(void *history)
{
    history_free(history);
}

const struct format snapshot_format = {
    .name = "snapshot",
    .title = "a memory snapshot of PyTorch",
    .probe = probe,
    .state_size = sizeof(struct memory_history),
    .release = release,
    .import = import,
    .measure = measure_snapshot,
};
