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
    unsigned threads;      /* that a walk may use; 0 is 1 */
    size_t batch_size;     /* how many bytes of events a thread takes at once; 0 for the default */
    struct proto_damage damage;
    struct buffer page;
    uint64_t page_offset;
    uint64_t part_end; /* unless it is 0, the stream is a helper's: see stream_move_to_part() */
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

/*
 * Lets a thread's own stream read a part of a file that others are reading too. It forgets its
 * damage, reads no further than `end`, and shows no progress.
 */
static inline void stream_move_to_part(struct proto_stream *stream, uint64_t end)
{
    stream->damage = (struct proto_damage){0};
    stream->part_end = end;
}

/* Adds damage that lies later in the file. */
void damage_add(struct proto_damage *damage, const struct proto_damage *later);

/* Bytes of the file, which last until the next call. Empty after an error. */
struct slice stream_view(struct proto_stream *stream, uint64_t offset, size_t size);

/* Takes the next field of a message. False at its end, or at something malformed. */
bool stream_next(struct proto_stream *stream, struct region *message, struct paged_field *field);

/* The same for a message that has been walked before, when its damage was counted. */
bool stream_next_again(struct proto_stream *stream, struct region *message,
                       struct paged_field *field);

static inline bool is_message(const struct paged_field *field, uint32_t number)
{
    return field->head.number == number && field->head.type == WIRE_BYTES;
}

/*
 * The quick way through a run of small messages: takes the next field, unchecked, if it is a
 * message of this number that the page holds whole. Otherwise it takes nothing.
 */
static ALWAYS_INLINE bool stream_take_from_page(const struct proto_stream *stream,
                                                struct region *message, uint32_t number,
                                                struct slice *bytes)
{
    uint64_t end = MIN(message->end, stream->page_offset + stream->page.size);
    if (message->at < stream->page_offset || message->at >= end)
        return false;
    struct slice rest = {stream->page.data + (message->at - stream->page_offset),
                         (size_t)(end - message->at)};
    uint64_t tag;
    uint64_t size;
    if (!take_varint(&rest, &tag) || tag != (number << 3 | WIRE_BYTES) ||
        !take_varint(&rest, &size) || size > rest.size)
        return false;
    *bytes = (struct slice){rest.at, (size_t)size};
    message->at = end - rest.size + size;
    return true;
}

/*
 * Loads and checks a field of a message of this schema. False if it is not whole and well-formed.
 */
bool stream_load(struct proto_stream *stream, const struct schema *schema,
                 struct paged_field *field);

#endif
