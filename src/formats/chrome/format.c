#include "formats/chrome/chrome.h"

#include "base/text.h"
#include "check/viewers.h"
#include "formats/chrome/follow_up.h"
#include "formats/chrome/viewers/json_viewer.h"
#include "formats/chrome/write/redaction.h"
#include "formats/chrome/write/rewrite.h"
#include "formats/foreign.h"
#include "io/archive.h"
#include "json/resync.h"
#include "json/value.h"

static bool shows_events(struct slice head)
{
    struct view view = {.scanner = scanner_chosen(), .end = head.at + head.size};
    return slice_find(head, "\"traceEvents\"") || slice_find(head, "\"deviceProperties\"") ||
           holds_event(&view, head.at, view.end);
}

static enum likeness probe(struct slice head, const char *name)
{
    (void)name;
    if (starts_as_json(head) && !starts_archive(head) && shows_events(head))
        return LIKENESS_CERTAIN;
    /* Log lines may precede a trace, and zeros may stand in place of any amount of its start. */
    bool starts_with_zeros = head.size > 1 && head.at[0] == '\0' && head.at[1] == '\0';
    return !foreign_of(head) && (starts_as_json(head) || starts_with_zeros || shows_events(head))
               ? LIKENESS_POSSIBLE
               : LIKENESS_NONE;
}

/* Kineto seldom writes the rank after the events. */
static int64_t peek_rank(struct slice head)
{
    static const char key[] = "\"distributedInfo\"";
    const char *found = slice_find(head, key);
    const char *colon = found ? found + strlen(key) + strspn(found + strlen(key), " \t\r\n") : "";
    return *colon == ':' ? json_whole(json_member(json_first_value(colon + 1), "rank"), -1) : -1;
}

/* Whether another trace follows the first. The run then splits the file, if it can. */
static bool report_joined(struct findings *findings, const struct json_notes *notes)
{
    struct tally next = notes->reading.flaws[FLAW_JOINED];
    struct finding *finding = findings_add(
        findings, RULE_JOINED_TRACES, next, NULL,
        "another trace starts at line %s, byte %s; tracefix splits joined traces if it is given "
        "them as a plain file, without --in-place or --shard",
        format_number(next.first.line).text, format_number(next.first.offset).text);
    finding_set_fixable(finding, false);
    return finding;
}

static bool import(struct profile *profile)
{
    const struct tracefix_options *options = profile_options(profile);
    struct chrome_state *state = profile->state;
    enum target target = profile->findings->target;
    /* The text of a follow-up differs between passes, since the record at its start grows. */
    bool fills_cache = profile->needs.repair && !state->before;
    struct chrome_options importing = {
        .import = profile->needs.import,
        .reader = {.threads = profile->needs.import.threads,
                   .block_size = options->work.block_size,
                   .fills_cache = fills_cache ? &state->cache : NULL},
        .keeps_flows = target == TARGET_UNSET                ? FLOWS_UNLESS_PYTORCH
                       : json_viewer_of(target)->draws_flows ? FLOWS_ALWAYS
                                                             : FLOWS_NEVER,
        .keeps_moments = state->before && options->edits.has_steps,
        .dropped = slice_of(options->edits.dropped ? options->edits.dropped : ""),
    };
    if (!import_chrome(profile->source, &importing, &profile->trace, &state->notes, profile->error))
        return false;
    if (report_joined(profile->findings, &state->notes))
        return true;
    profile->has_trace = true;
    profile->counts.rank = state->notes.header.rank;
    if (trace_is_pytorch(&profile->trace))
        profile->facts.world_size = state->notes.header.world_size;
    return true;
}

static void give_rank(struct profile *profile, int64_t rank)
{
    struct chrome_state *state = profile->state;
    state->check.plan.rank = rank;
    state->check.plan.fixing[RULE_RANK_SET] = true;
}

static bool outline_repair(struct profile *profile, struct repair_outline *outline)
{
    struct chrome_state *state = profile->state;
    /* A twin stands for its xplane, of which the options select nothing either. */
    bool ok = profile->where.is_twin
                  ? (!profile_options(profile)->edits.redact || redaction_plan(&state->repair)) &&
                        (selection_of_all(&state->selection) || fail_memory(profile->error))
              : needs_reading_back(&state->repair)
                  ? follow_up_plan(profile)
                  : rewrite_plan(&state->repair, &state->selection);
    outline->files = state->selection.windows.count;
    return ok;
}

static bool repair(struct profile *profile, struct sink *sinks)
{
    struct chrome_state *state = profile->state;
    if (!(state->follow_up ? follow_up_run(state->follow_up, sinks)
                           : rewrite_run(&state->repair, &state->selection, sinks)))
        return false;
    uint64_t split = profile_options(profile)->edits.split;
    uint64_t largest = 0;
    for (size_t i = 0; i < state->selection.windows.count; i++)
        largest = MAX(largest, sinks[i].size);
    if (split > 0 && largest > split)
        findings_add(
            profile->findings, RULE_TOO_LARGE, ONCE, NULL,
            "one step alone takes %s, more than --split allows; --drop can make it smaller",
            format_size(largest).text);
    else
        check_size(chrome_size(profile, largest), profile->findings);
    return true;
}

static void release(void *context)
{
    struct chrome_state *state = context;
    follow_up_free(state->follow_up);
    free(state->selection.windows.items);
    identities_free(&state->repair.identities);
    json_check_free(&state->check);
    parse_cache_free(&state->cache);
    json_notes_free(&state->notes);
}

static const struct format bare_array = {
    .name = "array",
    .title = "bare array",
    .combine = chrome_combine,
};

const struct format chrome_format = {
    .name = "object",
    .variant = &bare_array,
    .probe = probe,
    .state_size = sizeof(struct chrome_state),
    .release = release,
    .import = import,
    .check = chrome_check,
    .walk = chrome_walk,
    .outline_repair = outline_repair,
    .repair = repair,
    .combine = chrome_combine,
    .give_rank = give_rank,
    .peek_rank = peek_rank,
};
