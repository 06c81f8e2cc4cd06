#include "io/relay.h"

static void *write_piece(void *context)
{
    struct relay *relay = context;
    sink_write(relay->sink, &relay->piece, &relay->error);
    return NULL;
}

bool relay_wait(struct relay *relay, struct error *error)
{
    if (relay->is_writing)
        pthread_join(relay->writer, NULL);
    relay->is_writing = false;
    if (relay->error.kind && !error->kind)
        *error = relay->error;
    return !error->kind;
}

bool relay_write(struct relay *relay, struct buffer *text, struct error *error)
{
    if (!relay_wait(relay, error))
        return false;
    struct buffer emptied = relay->piece.text;
    relay->piece.text = *text;
    *text = emptied;
    /* Starting a thread costs little beside deflating a piece, and needs no queue or lock. */
    relay->is_writing =
        relay->threads > 1 && pthread_create(&relay->writer, NULL, write_piece, relay) == 0;
    if (!relay->is_writing)
        write_piece(relay);
    return true;
}

bool relay_finish(struct relay *relay, struct error *error)
{
    bool ok = relay_wait(relay, error);
    piece_free(&relay->piece);
    return ok;
}
