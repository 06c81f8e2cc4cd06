#include "formats/chrome/follow_up.h"

#include "base/text.h"
#include "check/trace_rules.h"
#include "formats/chrome/write/rewrite.h"
#include "write/record.h"

/* Each takes a pass over the input. */
#define MAX_FOLLOW_UPS 8

struct follow_up {
    struct follow_up *before; /* NULL if it follows the first repair */

    /* The text that it reads is the output of `writer`. */
    const struct chrome_state *writer;
    struct omissions omissions;
    struct relay relay;
    struct source text;

    struct tracefix_options options; /* a copy that owns nothing */
    struct findings findings;
    struct profile profile;
    struct chrome_state state;
};

/*
 * Whether the rules that follow a fix see all that comes of it. These are the fixes that sound
 * recordings get, for which another pass would be a waste. Any rule that is not listed has its
 * result read back.
 */
static bool is_foreseen(enum rule rule)
{
    switch (rule) {
    /* They change the header, or how one event is spelt. */
    case RULE_NEEDS_CONVERSION:
    case RULE_QUOTED_NUMBER:
    case RULE_MISSING_DEVICE:
    case RULE_MISSING_CATEGORY:
    case RULE_NEW_CATEGORIES:
    case RULE_RUNTIME_HIDDEN:
    case RULE_DATALOADER_HIDDEN:
    case RULE_ANNOTATION_HIDDEN:
    case RULE_GPU_ANNOTATION_COPY:
    case RULE_COLLECTIVE_NAME:
    case RULE_EMPTY_LAST_STEP:
    case RULE_MEMORY_SPANS:
    case RULE_EVENTS_NOT_LAST:
    case RULE_RANK_UNREADABLE:
    case RULE_RANK_SET:
    case RULE_LAUNCH_FIRST:
    case RULE_SECRET:
    case RULE_REDACTED:
    /* They move all times alike. */
    case RULE_EPOCH_TIME:
    case RULE_CLOCK_SKEW:
    /* They settle the spans of a thread in rounds of their own, or add steps to it. */
    case RULE_UNCLOSED_CALL:
    case RULE_ROUNDED_CHILD:
    case RULE_CROSSING_OPERATOR:
    case RULE_OVERLAPPING_SPANS:
    case RULE_SUB_MICROSECOND:
    case RULE_ITERATIONS_HIDDEN:
    case RULE_INFERRED_STEPS:
    /* They change ids and flows, after the rules that read them. */
    case RULE_KERNELS_UNLINKED:
    case RULE_COLLECTIVE_UNLINKED:
    case RULE_HOST_STREAM:
    case RULE_STREAM_ZERO:
    case RULE_BAD_THREAD_ID:
    case RULE_WIDE_ID:
    case RULE_MIXED_ID:
    case RULE_BROKEN_FLOW:
    case RULE_KERNEL_BEFORE_LAUNCH:
        return true;
    default:
        /* The importer sees the text only once the reader has recovered it. */
        return rule >= RULE_GZIP_DAMAGED && rule <= RULE_NOT_AN_EVENT;
    }
}

/* No rule but their own reads Python's frames, which are what --drop is mostly given. */
static bool drops_evidence(const struct repair *repair)
{
    for (size_t i = 0; repair->options->edits.dropped && i < repair->trace->spans.count; i++) {
        const struct span *span = &repair->trace->spans.items[i];
        if ((span->flags & SPAN_VOID) && !span_is(span, PYTHON_KINDS))
            return true;
    }
    return false;
}

/* A track's pid, and whether it also has the host's events, decide whose clock times it. */
static bool regroups_device_work(const struct repair_plan *plan)
{
    VECTOR_EACH (const struct planned_track, planned, &plan->tracks) {
        const struct track *track = trace_track(plan->trace, planned->origin);
        bool is_parted = is_overflow_track(plan, planned) && (track->kinds & HOST_THREAD_KINDS);
        if (track->device != NONE && (is_parted || planned->new_pid != NO_NEW_ID))
            return true;
    }
    return false;
}

/* Once a step is hidden, a step around it gets its calls. */
static bool hides_inner_step(const struct repair_plan *plan)
{
    const marker_list *steps = &plan->trace->steps;
    for (size_t i = 0; plan->step_count < steps->count && i < plan->step_count; i++)
        if (steps->items[i].time.end > steps->items[plan->step_count].time.start)
            return true;
    return false;
}

/* The rules that move spans pass over added steps, and HTA cannot have one this short. */
static bool adds_tiny_step(const struct trace *trace)
{
    VECTOR_EACH (const struct marker, step, &trace->steps)
        if (step->span >= trace->spans_in_file && range_length(step->time) < MICROSECOND)
            return true;
    return false;
}

bool needs_reading_back(const struct repair *repair)
{
    if (repair->options->edits.split > 0)
        return false;
    VECTOR_EACH (const struct finding, finding, &repair->findings->all)
        if (record_lists(finding) && !is_foreseen(finding->rule))
            return true;
    /* Once one of two crossing frames has moved, the other may show as the caller of a third. */
    const struct repair_plan *plan = repair->plan;
    bool parts_frames = plan->has_crossing_frames && plan->has_moves;
    return repair->options->edits.has_steps || drops_evidence(repair) || parts_frames ||
           regroups_device_work(plan) || hides_inner_step(plan) || adds_tiny_step(repair->trace);
}

/* It runs on the relay's thread, and so has an error of its own. */
static bool write_text(void *context, struct error *error)
{
    struct follow_up *follow_up = context;
    struct repair repair = follow_up->writer->repair;
    repair.error = error;
    return rewrite_relay(&repair, &follow_up->writer->selection, &follow_up->relay,
                         &follow_up->omissions);
}

/* A relay's thread reads from the relay before it, so the last has to stop first. */
static void stop_relays(struct follow_up *last)
{
    for (struct follow_up *follow_up = last; follow_up; follow_up = follow_up->before)
        relay_stop(&follow_up->relay);
}

/* Puts one more behind the last. NULL if memory ran out. */
static struct follow_up *add_follow_up(struct profile *first)
{
    struct chrome_state *state = first->state;
    struct follow_up *next = calloc(1, sizeof *next);
    if (!next)
        return NULL;
    next->before = state->follow_up;
    next->writer = next->before ? &next->before->state : state;
    next->relay = (struct relay){.produce = write_text, .context = next};
    /* These two speak of the input's own text: a fix may write a category that --drop names. */
    next->options = *profile_options(first);
    next->options.edits.dropped = NULL;
    next->options.edits.redact = false;
    next->findings = (struct findings){
        .options = &next->options, .target = first->findings->target, .has_no_places = true};
    next->state.before = &next->writer->repair;
    next->profile = (struct profile){
        .findings = &next->findings,
        .error = first->error,
        .needs = {.import = first->needs.import, .repair = true},
        .source = &next->text,
        .format = &chrome_format,
        .facts = NO_FACTS,
        .state = &next->state,
    };
    return state->follow_up = next;
}

/* A device's clock is judged among the rules that need the steps. */
static bool apply_rules(struct profile *profile)
{
    if (!profile_check(profile))
        return false;
    if (!profile->is_usable || !trace_is_pytorch(&profile->trace))
        return true;
    struct steps steps = {0};
    bool ok = steps_build(&profile->trace, ALL_STEPS, &steps);
    if (ok && steps.scopes.count > 0)
        check_trace(&profile->trace, &steps, profile->findings);
    steps_free(&steps);
    return ok || fail_memory(profile->error);
}

/* Its selection gets no window if it would have nothing to write. */
static bool select_events(struct follow_up *follow_up)
{
    struct repair *repair = &follow_up->state.repair;
    struct selection *selection = &follow_up->state.selection;
    if (!follow_up->profile.is_usable)
        return true;
    if (!rewrite_select(repair, selection))
        return false;
    if (repair->options->edits.has_steps && selection->windows.count > 0)
        findings_add(repair->findings, RULE_LEFT_OUT,
                     (struct tally){.count = selection_count_outside(selection, repair)}, "event",
                     "an event no longer belongs to the chosen steps, and is left out");
    return true;
}

static bool read_back(struct follow_up *follow_up, const struct source *input)
{
    struct profile *profile = &follow_up->profile;
    const struct source *file = input->origin ? input->origin : input;
    bool ok = source_open_derived(&follow_up->text, &follow_up->relay, file, profile->error) &&
              chrome_format.import(profile);
    stop_relays(follow_up);
    return ok && (!profile->has_trace || apply_rules(profile)) && select_events(follow_up) &&
           (!follow_up->findings.failed || fail_memory(profile->error));
}

static bool changes_anything(const struct follow_up *follow_up)
{
    VECTOR_EACH (const struct finding, finding, &follow_up->findings.all)
        if (record_lists(finding))
            return follow_up->state.selection.windows.count > 0;
    return false;
}

/* Copies the findings that the follow-ups fix, in their order. */
static void report_fixes(const struct follow_up *last, struct findings *findings)
{
    const struct follow_up *all[MAX_FOLLOW_UPS];
    size_t count = 0;
    for (; last; last = last->before)
        all[count++] = last;
    while (count-- > 0) {
        VECTOR_EACH (const struct finding, finding, &all[count]->findings.all) {
            if (!record_lists(finding))
                continue;
            struct finding copy = *finding;
            copy.message = string_printf("after the other changes, %s", finding->message);
            findings_adopt(findings, copy);
        }
    }
}

/* Returns the one before it. */
static struct follow_up *free_last(struct follow_up *last)
{
    struct follow_up *before = last->before;
    if (last->text.relay)
        source_close(&last->text);
    chrome_format.release(&last->state);
    trace_free(&last->profile.trace);
    findings_free(&last->findings);
    free(last);
    return before;
}

bool follow_up_plan(struct profile *profile)
{
    struct chrome_state *state = profile->state;
    if (!rewrite_select(&state->repair, &state->selection))
        return false;
    for (int round = 0; state->selection.windows.count > 0 && round < MAX_FOLLOW_UPS; round++) {
        struct follow_up *next = add_follow_up(profile);
        if (!next)
            return fail_memory(profile->error);
        if (!read_back(next, profile->source))
            return false;
        if (round == 0)
            rewrite_report(&state->repair, &state->selection, &next->omissions);
        if (!changes_anything(next)) {
            state->follow_up = free_last(next);
            report_fixes(state->follow_up, profile->findings);
            return true;
        }
    }
    /* A fix that is found again and again is no fix, and to repeat it could only do harm. */
    follow_up_free(state->follow_up);
    state->follow_up = NULL;
    return true;
}

bool follow_up_run(struct follow_up *last, struct sink *sink)
{
    bool ok = rewrite_run(&last->state.repair, &last->state.selection, sink);
    stop_relays(last);
    return ok;
}

void follow_up_free(struct follow_up *last)
{
    while (last)
        last = free_last(last);
}
