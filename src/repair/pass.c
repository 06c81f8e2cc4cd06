#include "repair/pass.h"

#include "repair/preamble.h"
#include "trace/indexer.h"

static bool edit_batch(const struct pass *pass, const struct batch *batch, struct edited *edited,
                       struct error *error)
{
    const struct analysis *analysis = pass->analysis;
    const struct tracefix_options *options = analysis->options;
    struct slice dropped = slice_of(options->dropped ? options->dropped : "");
    bool selects = options->has_steps || options->split > 0;
    uint64_t next_span = batch->first_span;
    for (const struct event *event = batch->events; event < batch->events + batch->count; event++) {
        struct facts facts;
        facts_of(event, &facts);
        const struct span *span = NULL;
        if (facts.phase == 'X') {
            span = next_span < analysis->index.spans_in_file
                       ? &analysis->index.spans.items[next_span++]
                       : NULL;
            if (!span || span->start != facts.start)
                return fail(error, CHANGED_WHILE_READ);
        }
        if (event_is_set_aside(analysis, &facts))
            continue;
        struct window_run run =
            selects ? selection_place(pass->selection, analysis, event, &facts, span)
                    : (struct window_run){0, 1};
        if (run.first >= run.end || (dropped.size > 0 && event_in_categories(event, dropped))) {
            edited->left_out++;
            edited->left_out_bytes += event->size;
            continue;
        }
        buffer_puts(&edited->piece.text, EVENT_SEPARATOR);
        edit_event(&edited->editor, analysis, event, &facts, span, &edited->piece.text);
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
    edited->left_out = edited->left_out_bytes = 0;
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
    deflater_free(edited->deflater);
    VECTOR_EACH (struct piece, share, &edited->shares)
        piece_free(share);
    free(edited->shares.items);
}

bool pass_run(struct pass *pass)
{
    struct analysis *analysis = pass->analysis;
    struct reader_options options = {analysis->threads, analysis->options->block_size,
                                     output_dialect(analysis)};
    struct consumer consumer = {pass, sizeof(struct edited), prepare, commit, release};
    struct reading reading = {0};
    bool ok = source_unchanged(analysis->source, analysis->error) &&
              source_rewind(analysis->source, analysis->error) &&
              reader_run(analysis->source, &options, &consumer, &reading, analysis->error) &&
              source_unchanged(analysis->source, analysis->error);
    reading_free(&reading);
    return ok;
}
