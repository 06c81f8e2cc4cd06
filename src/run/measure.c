#include "run/measure.h"

#include <inttypes.h>

#include "analyze/replay_ranks.h"
#include "base/threads.h"
#include "check/trace_rules.h"
#include "derive/selection.h"
#include "logdir/layout.h"
#include "privacy/mask.h"
#include "run/details.h"
#include "run/timelines.h"

#define COLLECTIVES_FOR_CLOCKS 256
#define TABLE_ROWS 100
#define TABLE_ROWS_OF_MANY_FILES 10

static bool needs_figures(const struct input_file *input)
{
    return options_need_summary(options_of(input)) && input->file->role != ROLE_TWIN;
}

static bool chooses_steps(const struct input_file *input)
{
    return options_of(input)->edits.has_steps && !input->will_be_written;
}

static bool apply_rules(void *context)
{
    struct input_file *input = context;
    return profile_check(&input->profile);
}

/* The trace's names have been masked, so one that the user gave must be too. */
static bool look_inside(struct input_file *input)
{
    char *name = mask_to_string(slice_of(options_of(input)->measuring.inside));
    bool found = false;
    bool ok = name && select_name(&input->structure, slice_of(name), &found);
    input->lacks_name = !found;
    free(name);
    return ok;
}

/* Each file has an equal share, so that no result depends on which was read first. */
static size_t most_nodes_kept(const struct invocation *invocation)
{
    size_t files = invocation->inventory->entries.count;
    bool has_all_ranks = invocation->command->only_figures && invocation->options->work.shards == 1;
    return has_all_ranks && files > 1 && files <= MAX_REPLAYED_FILES ? MAX_KEPT_NODES / files : 0;
}

/* Among very many files, one gets its detail only if an option asks for that. */
static bool is_measured_briefly(const struct input_file *input)
{
    const struct tracefix_options *options = options_of(input);
    VECTOR_EACH (const struct budget, budget, &options->gate.budgets)
        if (budget->subject == BUDGET_MFU)
            return false;
    return has_many_files(input->invocation) && !input_wants_view(input) &&
           options->measuring.tables == 0 && options->measuring.top == 0 &&
           !options->measuring.shapes && !options->measuring.graphs_from;
}

/* In a twin without its xplane, only names tell steps and kernels from other spans. */
static bool needs_names_for_requirements(const struct input_file *input)
{
    return options_require_any(&options_of(input)->gate) && input->file->role == ROLE_TRACE &&
           sort_of(path_name(input->entry->path), true) == FILE_TWIN;
}

static struct import_options import_options_of(const struct input_file *input)
{
    const struct tracefix_options *options = options_of(input);
    bool infers = guesses_steps(options);
    bool measures = needs_figures(input);
    /* tracefix's own figures need no steps that are added for a viewer's sake. */
    bool adds_steps = input->will_be_written || !measures;
    struct findings rules = {.options = options, .target = input->file->findings.target};
    if (rules.target == TARGET_UNSET)
        rules.target = TARGET_TENSORBOARD;
    return (struct import_options){
        .threads = input->threads,
        .with_names = measures || infers || needs_names_for_requirements(input),
        .arguments = input_wants_view(input)                   ? ARGUMENTS_ALL
                     : measures && !is_measured_briefly(input) ? ARGUMENTS_MEASURED
                                                               : ARGUMENTS_NONE,
        .infer_steps = infers,
        .finds_loop = measures && !options->rules.ignored[RULE_INFERRED_STEPS],
        .makes_iterations_steps = adds_steps && findings_want(&rules, RULE_ITERATIONS_HIDDEN),
        .adds_step_without_operators = adds_steps && findings_want(&rules, RULE_NO_HOST_EVENTS),
    };
}

struct needs needs_of(const struct input_file *input)
{
    const struct invocation *invocation = input->invocation;
    return (struct needs){
        .import = import_options_of(input),
        .only_figures = invocation->command->only_figures,
        .overview = needs_figures(input) && !options_of(input)->measuring.inside &&
                    !options_of(input)->measuring.only_first_screen,
        .repair = input->will_be_written,
        .combination = invocation->command->combines,
        .clock_shift = input_clock_shift(input),
    };
}

static struct measure_options measure_options_of(const struct input_file *input)
{
    const struct tracefix_options *options = options_of(input);
    bool is_one_of_many = has_many_files(input->invocation);
    struct measure_options measuring = {
        .rows = MAX(options->measuring.top, is_one_of_many ? TABLE_ROWS_OF_MANY_FILES : TABLE_ROWS),
        .threads = input->threads,
        .is_brief = is_measured_briefly(input),
        .with_intervals = input_wants_view(input),
        .questions = &options->measuring.questions,
        .world_size = input->profile.facts.world_size,
        .has_other_files =
            input->invocation->inventory->entries.count > 1 || input->invocation->is_one_of_several,
        .most_nodes_kept = most_nodes_kept(input->invocation),
    };
    measuring.peaks = options->measuring.peaks;
    return measuring;
}

static bool work_out_figures(void *context)
{
    struct input_file *input = context;
    const struct tracefix_options *options = options_of(input);
    struct range chosen = {options->edits.first_step, options->edits.last_step};
    if (!steps_build(&input->profile.trace, chooses_steps(input) ? chosen : ALL_STEPS,
                     &input->steps))
        return false;
    if (input->steps.scopes.count == 0 || !needs_figures(input))
        return true;
    if (!structure_derive(&input->profile.trace, &input->steps, options->measuring.shapes,
                          &input->structure) ||
        (options->measuring.inside && !look_inside(input)))
        return false;
    return input->lacks_name ||
           measure(&input->structure, measure_options_of(input), &input->file->measured);
}

static void forget_figures(struct input_file *input)
{
    struct file_report *file = input->file;
    structure_free(&input->structure);
    steps_free(&input->steps);
    measured_free(&file->measured);
    overview_free(&input->profile.overview);
    file->measured = (struct measured){0};
    input->profile.overview = (struct overview){0};
}

bool input_check_and_measure(struct input_file *input)
{
    if (needs_figures(input) && !is_measured_briefly(input) && !read_graph_sources(input))
        return false;
    /*
     * No figure depends on a rule, so the two can be worked out side by side. Only the frames of a
     * detailed twin have to wait for the rules, which are about the file.
     */
    bool ok = input->entry->detailed
                  ? apply_rules(input) && input_add_details(input) && work_out_figures(input)
                  : team_run_both(threads_worth_using(&input->profile.trace, input->threads),
                                  apply_rules, work_out_figures, input);
    /* But none may be shown, or held to a budget, for a trace that the rules find useless. */
    if (!ok || !input->profile.is_measurable || input->steps.scopes.count == 0)
        forget_figures(input);
    return ok || fail_memory(&input->error); /* unless a limit has been reported already */
}

bool input_measure_untimed(struct input_file *input)
{
    const struct tracefix_options *options = options_of(input);
    struct file_report *file = input->file;
    struct measure_options measuring = measure_options_of(input);
    bool ok = input->profile.format->measure(&input->profile, &measuring, &file->measured);
    if (ok)
        check_memory(NULL, &file->measured, &file->findings);
    bool is_narrowed = options->measuring.inside || options->edits.has_steps;
    if (is_narrowed)
        findings_add(&file->findings,
                     options->measuring.inside ? RULE_NO_SUCH_NAME : RULE_NO_SUCH_STEPS, ONCE, NULL,
                     "%s chooses part of a timeline, and this file has none",
                     options->measuring.inside ? "--in" : "--steps");
    if (!ok || is_narrowed || !needs_figures(input))
        forget_figures(input);
    return ok;
}

static bool add_digests(struct input_file *input)
{
    const struct invocation *invocation = input->invocation;
    struct file_report *file = input->file;
    size_t files = invocation->inventory->entries.count;
    if (input->will_be_written || file->facts.producer == PRODUCER_OTHER ||
        file->role == ROLE_TWIN || input->steps.is_narrowed)
        return true;
    if (invocation->command->only_figures &&
        !merged_digests_make(&input->profile.trace, &input->steps, &file->merged_ranks))
        return false;
    /* A combination needs only enough collectives to find a clock's offset. */
    size_t most = invocation->command->combines ? COLLECTIVES_FOR_CLOCKS : SIZE_MAX;
    return files == 1 || rank_digest_make(&input->profile.trace, &input->steps,
                                          MIN(digest_limit(files), most), &file->digest);
}

static void report_missing_name(struct input_file *input)
{
    const char *name = options_of(input)->measuring.inside;
    if (read_stretch(slice_of(name), &(struct range){0})) {
        struct range all = timeline_overview(&input->profile.trace, &input->steps);
        findings_add(&input->file->findings, RULE_NO_SUCH_NAME, ONCE, NULL,
                     "%s is no stretch of the recording, whose times run from 0 to %s", name,
                     format_time((double)range_length(all)).text);
        return;
    }
    struct buffer nearest = {0};
    list_nearest_names(&input->structure, slice_of(name), &nearest);
    findings_add(&input->file->findings, RULE_NO_SUCH_NAME, ONCE, NULL,
                 "nothing called %s ran in the measured steps%s%s", name,
                 nearest.size > 0 ? "; the nearest names are " : "", buffer_text(&nearest));
    input->file->findings.failed |= nearest.failed;
    buffer_free(&nearest);
}

/* Instants and counters give a trace a length, but no work to time. */
static bool has_timed_work(const struct trace *trace)
{
    const kind_set untimed = KIND_BIT(KIND_BOOKKEEPING) | KIND_BIT(KIND_RECORDING) |
                             KIND_BIT(KIND_MEMORY) | KIND_BIT(KIND_END);
    VECTOR_EACH (const struct span, span, &trace->spans)
        if (!(span->flags & SPAN_VOID) && !span_is(span, untimed))
            return true;
    return false;
}

bool input_report_steps(struct input_file *input)
{
    const struct tracefix_options *options = options_of(input);
    struct file_report *file = input->file;
    file->facts.base = input->profile.trace.base;
    file->facts.extent = input->profile.trace.extent;
    if (needs_figures(input) && !has_timed_work(&input->profile.trace))
        findings_note_gap(&file->findings, RULE_NO_EVENTS, NULL);
    if (input->steps.scopes.count == 0) {
        if (chooses_steps(input))
            findings_add(&file->findings, RULE_NO_SUCH_STEPS, ONCE, NULL,
                         "the trace has no step from %" PRId64 " to %" PRId64,
                         options->edits.first_step, options->edits.last_step);
        return true;
    }
    if (input->lacks_name) {
        report_missing_name(input);
        return true;
    }
    /* Another tool's trace has no steps or devices that a check could speak of. */
    if (file->facts.producer != PRODUCER_OTHER)
        check_trace(&input->profile.trace, &input->steps, &file->findings);
    check_memory(&input->profile.trace, &file->measured, &file->findings);
    bool ok = add_digests(input);
    return ok || fail_memory(&input->error);
}
