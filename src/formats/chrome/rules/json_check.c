#include "formats/chrome/rules/json_check.h"

#include <inttypes.h>

#include "formats/chrome/viewers/json_viewer.h"

static void check_rank_option(struct json_check *check)
{
    int64_t given = check->options->edits.rank;
    if (given >= 0 && given != check->plan.rank &&
        findings_add(check->findings, RULE_RANK_SET, ONCE, NULL,
                     "the rank is %" PRId64 ", as --rank says", given))
        check->plan.rank = given;
}

/* Whether a repair, as planned so far, leaves anything of the job's on the timeline. */
static bool keeps_an_event(const struct json_check *check)
{
    const struct json_notes *notes = check->notes;
    uint64_t gone = flagged(check, FLAG_WINDOW).count;
    /* A step that an earlier repair hid reads as bookkeeping, but was the job's. */
    bool was_repaired = document_get(&notes->reading.document, "tracefix").size > 0;
    kind_set profilers_own =
        KIND_BIT(KIND_RECORDING) | (was_repaired ? 0 : KIND_BIT(KIND_BOOKKEEPING));
    for (size_t i = 0; i < check->trace->spans_in_file; i++) {
        const struct span *span = &check->trace->spans.items[i];
        if (span->flags & SPAN_VOID)
            continue;
        if (!span_is(span, profilers_own) || !is_pytorch(check))
            return true;
        gone++;
    }
    gone += flagged(check, FLAG_METADATA).count + flagged(check, FLAG_NO_START).count +
            notes->strays.count +
            (wants(check, RULE_INCOMPLETE_EVENT) ? flagged(check, FLAG_INCOMPLETE).count : 0);
    for (size_t i = 0; check->plan.flows && i < notes->flows.count; i++)
        gone += check->plan.flows[i].is_dropped;
    return gone < notes->events;
}

static bool apply_rules(struct json_check *check)
{
    const struct json_viewer *viewer = json_viewer_of(check->findings->target);
    check_strays(check);
    check_syntax(check);
    check_fields(check);
    check_times(check);
    check_rank_option(check);
    if (!check_steps(check) || !close_python_calls(check) || !check_causality(check) ||
        !viewer->check(check) || !assign_tracks(check) ||
        (viewer->check_placed && !viewer->check_placed(check)))
        return false;
    check_recording(check);
    return true;
}

bool json_check_run(struct json_check *check)
{
    if (check->findings->target == TARGET_UNSET)
        check->findings->target = is_pytorch(check) ? TARGET_TENSORBOARD : TARGET_PERFETTO;
    if (!plan_start(&check->plan, check->trace))
        return fail_memory(check->error);
    check->plan.rank = check->notes->header.rank;
    check->plan.keeps_synonyms = check->options->rules.ignored[RULE_COLLECTIVE_NAME];
    if (keeps_an_event(check) && !apply_rules(check))
        return false;
    check->usable = keeps_an_event(check);
    if (!check->usable)
        check_unusable(check);
    check_secrets(check);
    VECTOR_EACH (const struct finding, finding, &check->findings->all)
        check->plan.fixing[finding->rule] |= finding->shown.fixable;
    return true;
}

void json_check_free(struct json_check *check)
{
    plan_free(&check->plan);
}
