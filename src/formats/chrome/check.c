/* From the rules about a JSON trace to what its profile says. */
#include "formats/chrome/chrome.h"

#include "check/viewers.h"
#include "formats/chrome/viewers/plugin_overview.h"

/* Counts the distinct steps that the file itself has. False if memory ran out. */
static bool count_steps(struct profile *profile)
{
    const struct trace *trace = &profile->trace;
    const marker_list *lists[] = {&trace->steps, &trace->zero_length_steps};
    range_list numbers = {0}; /* steps are numbered in runs, so this stays short */
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        VECTOR_EACH (const struct marker, step, lists[i]) {
            if (ok && step->span < trace->spans_in_file)
                ok = ranges_add(&numbers, (struct range){step->number, step->number + 1});
        }
    }
    ok = ok && ranges_normalize(&numbers);
    if (ok && numbers.count > 0) {
        profile->counts.steps = (uint64_t)ranges_length(&numbers);
        profile->facts.first_step = numbers.items[0].start;
        profile->facts.last_step = VECTOR_LAST(&numbers).end - 1;
    }
    free(numbers.items);
    return ok;
}

static bool enter_facts(struct profile *profile)
{
    const struct chrome_state *state = profile->state;
    const struct json_notes *notes = &state->notes;
    const struct document *document = &notes->reading.document;
    struct profile_facts *facts = &profile->facts;
    if (notes->events == 0 && !document->has_events)
        facts->format = NULL;
    else if (document->is_array)
        facts->format = chrome_format.variant;
    facts->producer = profile->trace.producer;
    facts->profiler = profile->trace.profiler;
    profile->is_usable = profile->is_measurable = state->check.usable;
    profile->is_merged = state->check.is_merged;
    profile->counts.events = notes->events;
    profile->counts.rank = state->check.plan.rank;
    if (!trace_is_pytorch(&profile->trace))
        return true;
    profile->counts.kernels = profile->trace.kernel_count;
    profile->counts.dataloader = notes->flags[FLAG_DATALOADER].count;
    facts->collective_kernels = state->check.collective_kernels;
    facts->has_nccl = notes->flags[FLAG_NCCL].count > 0;
    facts->has_gloo = notes->flags[FLAG_GLOO].count > 0;
    facts->collectives = notes->flags[FLAG_NCCL].count + notes->flags[FLAG_GLOO].count;
    uint64_t base = (uint64_t)notes->header.base;
    uint64_t when =
        hash_pair(base + (uint64_t)notes->starts.start, base + (uint64_t)notes->starts.end);
    facts->fingerprint = hash_pair(hash_pair(when, (uint64_t)notes->header.rank),
                                   hash_pair(facts->collectives, profile->counts.kernels));
    return count_steps(profile);
}

static bool ignores_any_rule(const struct tracefix_options *options)
{
    return memchr(options->rules.ignored, true, sizeof options->rules.ignored);
}

static struct json_check check_of(struct profile *profile, struct findings *findings)
{
    struct chrome_state *state = profile->state;
    return (struct json_check){
        .options = findings->options,
        .trace = &profile->trace,
        .notes = &state->notes,
        .source = profile->source,
        .findings = findings,
        .error = profile->error,
        .threads = profile->needs.import.threads,
    };
}

/* The plugin's figures are those after a whole repair for it, whatever this run is to plan. */
static bool add_plugin_overview(struct profile *profile)
{
    const struct chrome_state *state = profile->state;
    const struct header *header = &state->notes.header;
    struct overview *overview = &profile->overview;
    overview_start(overview);
    if (profile->findings->target == TARGET_TENSORBOARD &&
        !ignores_any_rule(profile_options(profile)))
        return overview_of_plugin(&state->check.plan, header->is_lightning, header->devices,
                                  overview);
    struct tracefix_options defaults = {.edits.rank = -1};
    struct findings unreported = {.options = &defaults, .target = TARGET_TENSORBOARD};
    struct json_check check = check_of(profile, &unreported);
    bool ok = json_check_run(&check) && !unreported.failed &&
              overview_of_plugin(&check.plan, header->is_lightning, header->devices, overview);
    json_check_free(&check);
    findings_free(&unreported);
    return ok;
}

struct trace_size chrome_size(const struct profile *profile, uint64_t bytes)
{
    const struct chrome_state *state = profile->state;
    size_t steps = state->check.plan.step_count;
    return (struct trace_size){
        .bytes = bytes,
        .categories = &state->notes.categories,
        .first_step = steps > 0 ? profile->trace.steps.items[0].number : -1,
        .steps = steps,
        .is_pytorch = trace_is_pytorch(&profile->trace),
        .is_lean = profile_options(profile)->edits.lean || state->notes.header.is_lean,
    };
}

/* Whether the viewer will find the file, and hold it. */
static void check_loading(struct profile *profile)
{
    const struct chrome_state *state = profile->state;
    const struct source *source = profile->source;
    if (!profile->needs.repair && !profile->needs.combination)
        check_size(chrome_size(profile, state->notes.reading.end.offset), profile->findings);
    /* Any other compression has a finding of its own, whatever the name. */
    bool is_readable = source->gzip || !source_is_compressed(source);
    if (profile->where.name && !profile_options(profile)->writing.output && is_readable)
        check_file_name(profile->findings, profile->where.name, source->gzip,
                        profile->where.in_scan);
}

bool chrome_check(struct profile *profile)
{
    struct chrome_state *state = profile->state;
    struct json_check *check = &state->check;
    *check = check_of(profile, profile->findings);
    check->name = profile->where.name;
    check->clock_shift = profile->needs.clock_shift;
    check->renumbers_flows = profile->needs.repair && profile->needs.combination;
    check->cuts_steps = profile->needs.repair && check->options->edits.has_steps;
    state->repair = (struct repair){
        .options = check->options,
        .trace = check->trace,
        .notes = check->notes,
        .plan = &check->plan,
        .name = check->name,
        .findings = check->findings,
        .error = check->error,
        .source = profile->source,
        .cache = &state->cache,
        .threads = check->threads,
        .before = state->before,
    };
    if (!json_check_run(check))
        return false;
    bool has_overview = check->usable && profile->needs.overview && is_pytorch(check);
    if ((has_overview && !add_plugin_overview(profile)) || !enter_facts(profile))
        return fail_memory(profile->error);
    if (check->usable && !profile->where.is_twin)
        check_loading(profile);
    return true;
}
