#include "check/json_check.h"

#include "import/chrome.h"
#include "model/steps.h"

const char *const producer_names[] = {"other", "kineto", "pytorch-legacy", "tensorflow", NULL};

static void identify(struct json_check *check)
{
    check->header = header_read(&check->reading.document);
    if (flagged(check, FLAG_LEGACY).count > 0)
        check->producer = PRODUCER_LEGACY;
    else if (flagged(check, FLAG_KINETO).count > 0 || flagged(check, FLAG_WINDOW).count > 0)
        check->producer = PRODUCER_KINETO;
    if (check->findings->target == TARGET_UNSET)
        check->findings->target = is_pytorch(check) ? TARGET_TENSORBOARD : TARGET_PERFETTO;
}

/* Counts the distinct steps, and tallies those that another process has too. */
static bool count_steps(const struct json_check *check, uint64_t *count,
                        struct span_tally *colliding)
{
    const struct trace *trace = &check->trace;
    struct map tracks_by_number = {0};
    bool ok = true;
    VECTOR_EACH (const struct step, step, &trace->steps) {
        const struct span *span = step_span(trace, step);
        uint32_t track = map_get(&tracks_by_number, (uint64_t)step->number);
        if (track == NONE)
            ok = ok && map_put(&tracks_by_number, (uint64_t)step->number, span->track);
        else if (trace_track(trace, track)->key.pid != trace_track(trace, span->track)->key.pid)
            span_tally_add(colliding, span);
    }
    *count = tracks_by_number.count;
    map_free(&tracks_by_number);
    return ok || fail_memory(check->error);
}

/* The steps as the file has them, before any is hidden or inferred. */
static bool note_steps(struct json_check *check)
{
    check->step_numbers = NO_RANGE;
    VECTOR_EACH (const struct step, step, &check->trace.steps)
        range_include(&check->step_numbers, step->number, step->number);
    return count_steps(check, &check->step_count, &(struct span_tally){0});
}

static bool join(struct json_check *check)
{
    struct span_tally colliding = {0};
    if (!count_steps(check, &(uint64_t){0}, &colliding) ||
        !launches_join(&check->trace, &colliding, check->error))
        return false;
    steps_attach_work(&check->trace);
    check->is_merged = colliding.count > 0;
    findings_add(check->findings, RULE_MERGED_RANKS, with_line_number(check, colliding),
                 "collision",
                 "several ranks were merged into this file, and viewers will mix up their steps "
                 "and kernels");
    return true;
}

static bool apply_rules(struct json_check *check)
{
    struct trace *trace = &check->trace;
    if (!steps_sort(trace, check->error))
        return false;
    check_durations(check);
    if (!check->usable)
        return true;
    check_syntax(check);
    check_fields(check);
    if (!steps_sort(trace, check->error) || !trace_sort(trace, check->threads, check->error) ||
        !note_steps(check))
        return false;
    check_zero_length_steps(check);
    if (!infer_steps(check) || !check_steps(check) || !join(check))
        return false;
    if (!plan_nesting(check) || !assign_tracks(check) || !plan_links(check))
        return false;
    check_times(check);
    check_recording(check);
    check_target(check);
    return true;
}

bool json_check_run(struct json_check *check)
{
    const struct tracefix_options *options = check->options;
    struct import_options indexing = {
        .reader = {.threads = check->threads,
                   .block_size = options->block_size,
                   .fills_cache = check->for_repair ? &check->cache : NULL},
        .with_details = options_need_summary(options),
        .keep_synonyms = options->ignored[RULE_COLLECTIVE_NAME],
        .dropped = slice_of(options->dropped ? options->dropped : ""),
    };
    if (!import_chrome(check->source, &indexing, &check->trace, &check->reading, check->error))
        return false;
    identify(check);
    check->rank = check->header.rank;
    check->usable = check->trace.events > 0;
    if (!check->usable)
        check_unusable(check);
    else if (!apply_rules(check))
        return false;
    check_secrets(check);
    VECTOR_EACH (const struct finding, finding, &check->findings->all)
        check->fixing[finding->rule] |= finding->shown.fixable;
    return true;
}

void json_check_free(struct json_check *check)
{
    reading_free(&check->reading);
    parse_cache_free(&check->cache);
    trace_free(&check->trace);
    identities_free(&check->identities);
}
