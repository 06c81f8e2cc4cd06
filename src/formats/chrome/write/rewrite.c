#include "formats/chrome/write/rewrite.h"

#include "formats/chrome/write/pass.h"
#include "formats/chrome/write/preamble.h"

struct writer {
    struct sink *sinks;
    bool has_events[MAX_PARTS];
    struct omissions omissions;
};

/* Deals the batch's events out to their windows. */
static bool share_out(struct edited *edited)
{
    if (edited->events.count == 0)
        return true;
    struct window_run all = {SIZE_MAX, 0};
    VECTOR_EACH (const struct placed_event, event, &edited->events)
        all = (struct window_run){MIN(all.first, event->run.first), MAX(all.end, event->run.end)};
    edited->first_window = all.first;
    for (size_t window = all.first; window < all.end; window++)
        if (window - all.first == edited->shares.count &&
            !VECTOR_PUSH(&edited->shares, (struct piece){0}))
            return false;
    if (all.first + 1 == all.end) {
        struct buffer spare = edited->shares.items[0].text;
        edited->shares.items[0].text = edited->piece.text;
        edited->piece.text = spare;
        return true;
    }
    size_t start = 0;
    VECTOR_EACH (const struct placed_event, event, &edited->events) {
        for (size_t window = event->run.first; window < event->run.end; window++)
            buffer_add(&edited->shares.items[window - all.first].text,
                       (struct slice){edited->piece.text.data + start, event->end - start});
        start = event->end;
    }
    return true;
}

/* So that a very large event is never held whole as text and as gzip at once. */
static bool is_left_to_sink(const struct piece *share)
{
    return share->text.size > PIECE_SIZE;
}

static bool deflate_shares(const struct pass *pass, struct edited *edited, struct error *error)
{
    const struct writer *writer = pass->context;
    if (!share_out(edited))
        return fail_memory(error);
    if (!writer->sinks[0].gzip)
        return true;
    if (!edited->deflater)
        edited->deflater = deflater_new();
    VECTOR_EACH (struct piece, share, &edited->shares)
        if (!is_left_to_sink(share) && !piece_deflate(share, edited->deflater, error))
            return false;
    return true;
}

/* Writes a piece of events that may be its sink's first, and so have a comma too many. */
static bool write_first_events(struct writer *writer, size_t window, struct piece *piece,
                               struct error *error)
{
    writer->has_events[window] = piece->text.size > 0;
    buffer_drop_front(&piece->text, writer->has_events[window]);
    piece->deflated.size = 0;
    return sink_write(&writer->sinks[window], piece, error);
}

static bool write_shares(const struct pass *pass, struct edited *edited, struct error *error)
{
    struct writer *writer = pass->context;
    omissions_add(&writer->omissions, edited);
    for (size_t i = 0; i < edited->shares.count; i++) {
        struct piece *share = &edited->shares.items[i];
        size_t window = edited->first_window + i;
        if (share->text.size == 0 && !share->text.failed)
            continue;
        if (!(writer->has_events[window] ? (is_left_to_sink(share) ? sink_write : sink_put)(
                                               &writer->sinks[window], share, error)
                                         : write_first_events(writer, window, share, error)))
            return false;
        /*
         * Only the first share keeps its memory for the next batch. With hundreds of parts, the
         * others would each hold on to as much as a whole batch needs.
         */
        if (i > 0)
            piece_free(share);
    }
    return true;
}

static bool add_events(const struct repair *repair, struct writer *writer, size_t window,
                       struct range time, struct piece *piece)
{
    struct added_events added = {.window = time};
    for (bool has_more = true; has_more;) {
        has_more = write_added_events(repair, &added, &piece->text);
        if (!(writer->has_events[window]
                  ? sink_write(&writer->sinks[window], piece, repair->error)
                  : write_first_events(writer, window, piece, repair->error)))
            return false;
    }
    return true;
}

static bool write_traces(struct repair *repair, const struct selection *selection,
                         struct writer *writer)
{
    struct sink *sinks = writer->sinks;
    struct pass pass = {repair, selection, writer, deflate_shares, write_shares};
    struct piece piece = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < selection->windows.count; i++) {
        write_header(repair, &piece.text);
        ok = sink_write(&sinks[i], &piece, repair->error) &&
             add_events(repair, writer, i, selection->windows.items[i].host, &piece);
    }
    ok = ok && pass_run(&pass);
    for (size_t i = 0; ok && i < selection->windows.count; i++) {
        buffer_puts(&piece.text, TRACE_ENDING);
        ok = sink_write(&sinks[i], &piece, repair->error);
    }
    piece_free(&piece);
    return ok;
}

bool rewrite_run(struct repair *repair, const struct selection *selection, struct sink *sinks)
{
    return write_traces(repair, selection, &(struct writer){.sinks = sinks});
}

bool rewrite_relay(struct repair *repair, const struct selection *selection, struct relay *relay,
                   struct omissions *omissions)
{
    struct writer writer = {.sinks = &(struct sink){.relay = relay}};
    assert(selection->windows.count == 1);
    bool ok = write_traces(repair, selection, &writer);
    *omissions = writer.omissions;
    return ok;
}

bool rewrite_append(struct repair *repair, const struct selection *selection, struct sink *sink)
{
    struct writer writer = {sink, {true}};
    struct piece piece = {0};
    assert(selection->windows.count == 1);
    bool ok = add_events(repair, &writer, 0, selection->windows.items[0].host, &piece) &&
              pass_run(&(struct pass){repair, selection, &writer, deflate_shares, write_shares});
    piece_free(&piece);
    return ok;
}
