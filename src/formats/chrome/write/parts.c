/* Measuring what --steps and --drop leave, and packing steps into the parts of --split. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/chrome/write/pass.h"
#include "formats/chrome/write/preamble.h"
#include "formats/chrome/write/redaction.h"
#include "formats/chrome/write/rewrite.h"

/* Room for what the record gains after the header has been measured, and for the ending. */
#define ADDED_SPAN_SIZE 256 /* at most, for an inferred step or a placeholder */
#define HEADER_SLACK 64

struct measure {
    /*
     * Bytes of the events whose run of windows starts, and ends, at each window. As running sums,
     * they give the size of any part: what starts by its last window and has not ended by its
     * first.
     */
    struct edges {
        uint64_t starting, ending;
    } * edges;
    struct omissions omissions;
};

static bool add_up(const struct pass *pass, struct edited *edited, struct error *error)
{
    (void)error;
    struct measure *measure = pass->context;
    size_t start = 0;
    VECTOR_EACH (const struct placed_event, event, &edited->events) {
        measure->edges[event->run.first].starting += event->end - start;
        measure->edges[event->run.end].ending += event->end - start;
        start = event->end;
    }
    omissions_add(&measure->omissions, edited);
    return true;
}

static uint64_t size_of(const struct measure *measure, struct window_run run)
{
    return measure->edges[run.end - 1].starting - measure->edges[run.first].ending;
}

/* An upper bound on what every part has besides the input's events. */
static uint64_t overhead_of(const struct repair *repair)
{
    struct buffer preamble = {0};
    write_header(repair, &preamble);
    struct added_events added = {0};
    uint64_t size = HEADER_SLACK + repair->plan->placeholders.count * ADDED_SPAN_SIZE;
    for (bool has_more = true; has_more; preamble.size = 0) {
        has_more = write_added_events(repair, &added, &preamble);
        size += preamble.size;
    }
    repair->findings->failed |= preamble.failed;
    buffer_free(&preamble);
    return size;
}

static void pack(const struct repair *repair, const struct measure *measure,
                 struct selection *selection)
{
    const uint64_t inferred_step_size = repair->trace->inferred_from ? ADDED_SPAN_SIZE : 0;
    uint64_t limit = repair->options->edits.split > 0 ? repair->options->edits.split : UINT64_MAX;
    uint64_t overhead = overhead_of(repair);
    size_t parts = 0;
    for (struct window_run run = {0, 0}; run.end < selection->windows.count; parts++) {
        run = (struct window_run){run.end, run.end + 1};
        while (run.end < selection->windows.count &&
               overhead + size_of(measure, (struct window_run){run.first, run.end + 1}) +
                       (run.end + 1 - run.first) * inferred_step_size <=
                   limit)
            run.end++;
        selection_join(selection, run, parts);
    }
    selection->windows.count = parts;
}

static void report_missing_steps(struct repair *repair)
{
    const struct trace *trace = repair->trace;
    if (repair->plan->step_count == 0)
        findings_add(repair->findings, RULE_NO_SUCH_STEPS, ONCE, NULL,
                     "the trace has no steps to choose from or split at; --infer-steps adds some "
                     "to a PyTorch trace");
    else
        findings_add(
            repair->findings, RULE_NO_SUCH_STEPS, ONCE, NULL,
            "--steps names none of the trace's steps, which run from %" PRId64 " to %" PRId64,
            trace->steps.items[0].number, trace->steps.items[repair->plan->step_count - 1].number);
}

void rewrite_report(struct repair *repair, struct selection *selection,
                    const struct omissions *omissions)
{
    if (!omissions->keeps_any && repair->options->edits.dropped) {
        findings_add(repair->findings, RULE_NO_EVENTS, ONCE, NULL, "--drop leaves no events");
        selection->windows.count = 0;
        return;
    }
    struct tally left_out = omissions->left_out;
    findings_add(repair->findings, RULE_LEFT_OUT, left_out, NULL, "%s of %s left out, as asked",
                 format_count(left_out.count, "event").text, format_size(left_out.amount).text);
    findings_add(repair->findings, RULE_LEAN, omissions->made_lean, "event",
                 "running ids are left out of args, as asked");
}

static bool measure_and_pack(struct repair *repair, struct selection *selection,
                             struct measure *measure)
{
    struct pass pass = {repair, selection, measure, NULL, add_up};
    if (!pass_run(&pass))
        return false;
    size_t count = selection->windows.count;
    for (size_t i = 1; i <= count; i++) {
        measure->edges[i].starting += measure->edges[i - 1].starting;
        measure->edges[i].ending += measure->edges[i - 1].ending;
    }
    rewrite_report(repair, selection, &measure->omissions);
    pack(repair, measure, selection);
    return selection->windows.count <= MAX_PARTS ||
           fail(repair->error, "--split would make %s, past the limit of %d; give it a larger size",
                format_count(selection->windows.count, "part").text, MAX_PARTS);
}

static bool has_category(const struct names *categories, struct slice wanted)
{
    for (uint32_t i = 0; i < categories->ends.count; i++) {
        struct slice known = names_get(categories, i);
        if (known.size == wanted.size && strncasecmp(known.at, wanted.at, known.size) == 0)
            return true;
    }
    return false;
}

/* A category that the trace lacks may be misspelt, and then --drop has not done what was meant. */
static void report_absent_categories(struct repair *repair)
{
    const struct names *categories = &repair->notes->categories.names;
    struct slice list =
        slice_of(repair->options->edits.dropped ? repair->options->edits.dropped : "");
    for (struct slice item; slice_split(&list, ',', &item);) {
        /* Past its limit, the list of a trace's categories is not whole. */
        if (categories->ends.count >= MAX_CATEGORIES || has_category(categories, item))
            continue;
        struct suggestion suggestion = {.typed = item};
        for (uint32_t i = 0; i < categories->ends.count; i++)
            suggestion_offer(&suggestion, names_get(categories, i).at);
        findings_add(repair->findings, RULE_OPTION_NOT_APPLIED, ONCE, NULL,
                     "--drop %.*s leaves nothing out, since the trace has no such category%s%s%s",
                     SLICE_ARGS(item), suggestion.best ? "; did you mean '" : "",
                     suggestion.best ? suggestion.best : "", suggestion.best ? "'?" : "");
    }
}

bool rewrite_select(struct repair *repair, struct selection *selection)
{
    const struct tracefix_options *options = repair->options;
    if (options->edits.redact && !redaction_plan(repair))
        return false;
    report_absent_categories(repair);
    if (!(options->edits.split > 0   ? selection_of_steps(repair->plan, options, selection)
          : options->edits.has_steps ? selection_of_cut(repair->plan, options, selection)
                                     : selection_of_all(selection)))
        return fail_memory(repair->error);
    if (selection->windows.count == 0)
        report_missing_steps(repair);
    return true;
}

bool rewrite_plan(struct repair *repair, struct selection *selection)
{
    if (!rewrite_select(repair, selection))
        return false;
    if (selection->windows.count == 0 || !options_select(&repair->options->edits))
        return true;
    struct measure measure = {.edges = calloc(selection->windows.count + 1, sizeof *measure.edges)};
    bool ok =
        measure.edges ? measure_and_pack(repair, selection, &measure) : fail_memory(repair->error);
    free(measure.edges);
    return ok;
}
