/*
 * Walking protobuf messages that are too large to load, in a file that may be cut short. Whatever
 * cannot be read is passed over and counted.
 */
#ifndef PROTO_STREAM_H
#define PROTO_STREAM_H

#include "io/source.h"
#include "proto/wire.h"
#include "json/flaw.h"

/* A larger field (the HLO of a big model) is carried along, but neither loaded nor checked. */
#define MAX_LOADED_FIELD (8 * MIB)

struct region {
    uint64_t at, end;
};

struct proto_damage {
    struct tally lost, bad_text, nul_tail;
};

struct proto_stream {
    struct source *source; /* flattened */
    struct error *error;   /* once it is set, every walk ends */
    struct proto_damage damage;
    bool is_known_sound; /* a whole walk found no damage, so later ones need not check fields */
    struct buffer page;
    uint64_t page_offset;
};

struct paged_field {
    struct proto_field head; /* its bytes are set by stream_load(), and last until the next call */
    struct region whole, body;
    bool cut; /* its length runs past the message that holds it; the regions stop there */
};

static inline struct region stream_whole_file(const struct proto_stream *stream)
{
    return (struct region){0, (uint64_t)stream->source->status.st_size};
}

/* Bytes of the file, which last until the next call. Empty after an error. */
struct slice stream_view(struct proto_stream *stream, uint64_t offset, size_t size);

/* Takes the next field of a message. False at its end, or at something malformed. */
bool stream_next(struct proto_stream *stream, struct region *message, struct paged_field *field);

/* Loads and checks a field of a message of this schema. False if it is not whole and well-formed.
 */
bool stream_load(struct proto_stream *stream, const struct schema *schema,
                 struct paged_field *field);

#endif
