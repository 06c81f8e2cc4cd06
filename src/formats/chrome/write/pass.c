#include "formats/chrome/write/pass.h"

#include "formats/chrome/import/import.h"
#include "formats/chrome/write/edit.h"
#include "formats/chrome/write/preamble.h"
#include "formats/chrome/write/redaction.h"

/* The event with all its fields, perhaps in `room`. NULL if it is no longer JSON. */
static const struct event *filled_in(const struct event *event, struct event *room)
{
    struct strict parser = {.scanner = scanner_chosen()};
    return !event->is_partial ? event : strict_event(&parser, event->text, room) ? room : NULL;
}

/* Finds what the first pass kept of the next event, by counting. False if that pass saw fewer. */
static bool find_records(const struct repair *repair, struct event_counts *before,
                         struct planned_event *planned)
{
    struct event_counts position = *before;
    event_counts_add(before, planned->event);
    if (before->spans > repair->trace->spans_in_file ||
        (repair->plan->flows && before->flows > repair->notes->flows.count))
        return false;
    if (before->spans > position.spans)
        planned->span = &repair->trace->spans.items[position.spans];
    if (before->flows > position.flows && repair->plan->flows)
        planned->flow = &repair->plan->flows[position.flows];
    return true;
}

static bool selects_steps(const struct tracefix_options *options)
{
    return options->edits.has_steps || options->edits.split > 0;
}

/* Whether an event is more than what the profiler says of every recording. */
static bool is_of_the_job(const struct repair *repair, const struct event_info *info)
{
    return info->phase != 'M' && !info_has(info, FLAG_WINDOW) &&
           !(info->kind == KIND_RECORDING && trace_is_pytorch(repair->trace));
}

static bool needs_no_fields(const struct repair *repair, const struct edited *edited,
                            const struct span *span)
{
    /*
     * A cut places a span by what the trace has of it, and any other event by its own time. Only
     * its fields tell whether such an event is the job's, and one that is will do for a batch.
     */
    bool is_in_trace = span && !(span->flags & SPAN_VOID);
    return (is_in_trace || (edited->keeps_any && !selects_steps(repair->options))) &&
           partial_event_suffices_for(repair->plan, span);
}

static bool edit_batch(const struct pass *pass, const struct batch *batch, struct edited *edited,
                       struct error *error)
{
    const struct repair *repair = pass->repair;
    const struct tracefix_options *options = repair->options;
    struct slice dropped = slice_of(options->edits.dropped ? options->edits.dropped : "");
    bool selects = selects_steps(options);
    struct event_counts before = batch->before;
    for (size_t i = 0; i < batch->count; i++) {
        struct planned_event planned = {&batch->events[i]};
        if (!find_records(repair, &before, &planned))
            return fail(error, CHANGED_WHILE_READ);
        struct event room;
        if (planned.event->is_partial && needs_no_fields(repair, edited, planned.span))
            event_info_of_partial(planned.event, &planned.info);
        else if ((planned.event = filled_in(planned.event, &room)))
            event_info_of(planned.event, &planned.info);
        else
            return fail(error, CHANGED_WHILE_READ);
        if (event_is_set_aside(repair, &planned))
            continue;
        const struct event *event = planned.event;
        struct window_run run = selects ? selection_place(pass->selection, repair->plan, event,
                                                          &planned.info, planned.span)
                                        : (struct window_run){0, 1};
        if (run.first >= run.end || (dropped.size > 0 && event_in_categories(event, dropped))) {
            edited->left_out++;
            edited->left_out_bytes += event->size;
            continue;
        }
        edited->keeps_any = edited->keeps_any || is_of_the_job(repair, &planned.info);
        size_t start = edited->piece.text.size;
        buffer_puts(&edited->piece.text, EVENT_SEPARATOR);
        edit_event(&edited->editor, repair, &planned, &edited->piece.text);
        if (options->edits.lean) {
            size_t whole = edited->piece.text.size;
            make_lean(&edited->piece.text, start + strlen(EVENT_SEPARATOR));
            edited->made_lean += edited->piece.text.size < whole;
        }
        if (repair->redacts)
            edited->redactions +=
                redact_written_events(repair, &edited->unknown_keys, &edited->piece.text, start);
        if (!VECTOR_PUSH(&edited->events, (struct placed_event){edited->piece.text.size, run}))
            return fail_memory(error);
    }
    return !edited->piece.text.failed || fail_memory(error);
}

static bool prepare(const void *context, void *state, const struct batch *batch,
                    struct error *error)
{
    const struct pass *pass = context;
    struct edited *edited = state;
    edited->piece.text.size = edited->events.count = 0;
    edited->left_out = edited->left_out_bytes = edited->made_lean = edited->redactions = 0;
    edited->keeps_any = false;
    names_free(&edited->unknown_keys);
    return (batch->count == 0 || edit_batch(pass, batch, edited, error)) &&
           (!pass->prepare || pass->prepare(pass, edited, error));
}

static bool commit(void *context, void *state, const struct batch *batch, struct error *error)
{
    (void)batch;
    const struct pass *pass = context;
    return pass->commit(pass, state, error);
}

static void release(void *state)
{
    struct edited *edited = state;
    buffer_free(&edited->editor.texts);
    piece_free(&edited->piece);
    free(edited->events.items);
    names_free(&edited->unknown_keys);
    deflater_free(edited->deflater);
    VECTOR_EACH (struct piece, share, &edited->shares)
        piece_free(share);
    free(edited->shares.items);
}

void omissions_add(struct omissions *omissions, const struct edited *edited)
{
    omissions->made_lean.count += edited->made_lean;
    omissions->left_out.count += edited->left_out;
    omissions->left_out.amount += edited->left_out_bytes;
    omissions->keeps_any |= edited->keeps_any;
}

bool pass_run(struct pass *pass)
{
    struct repair *repair = pass->repair;
    struct reader_options options = {repair->threads, repair->options->work.block_size,
                                     output_dialect(repair), .reads_cache = repair->cache,
                                     .wants_whole_events = !partial_events_can_suffice(repair)};
    struct consumer consumer = {pass, sizeof(struct edited), prepare, commit, release};
    struct reading reading = {0};
    bool ok = source_unchanged(repair->source, repair->error) &&
              source_rewind(repair->source, repair->error) &&
              reader_run(repair->source, &options, &consumer, &reading, repair->error) &&
              source_unchanged(repair->source, repair->error);
    reading_free(&reading);
    return ok;
}
