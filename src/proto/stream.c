#include "proto/stream.h"

#define PAGE_BYTES (128 * KIB)

struct slice stream_view(struct proto_stream *stream, uint64_t offset, size_t size)
{
    struct buffer *page = &stream->page;
    if (offset < stream->page_offset || offset + size > stream->page_offset + page->size) {
        uint64_t end = stream->part_end > 0 ? stream->part_end : stream_whole_file(stream).end;
        size_t wanted = (size_t)MIN(MAX(size, PAGE_BYTES), end - offset);
        page->size = 0;
        stream->page_offset = offset;
        if (!buffer_reserve(page, wanted))
            fail_memory(stream->error);
        if (stream->error->kind ||
            !source_read_at(stream->source, page->data, wanted, offset, stream->error) ||
            (stream->part_end == 0 &&
             !source_show_progress(stream->source, offset, wanted, stream->error)))
            return EMPTY_SLICE;
        page->size = wanted;
    }
    return (struct slice){buffer_slice(page).at + (offset - stream->page_offset), size};
}

static void count(struct tally *tally, struct region region)
{
    tally_add(tally, (struct tally){1, region.end - region.at, {.offset = region.at}});
}

void damage_add(struct proto_damage *damage, const struct proto_damage *later)
{
    tally_add(&damage->lost, later->lost);
    tally_add(&damage->bad_text, later->bad_text);
    tally_add(&damage->nul_tail, later->nul_tail);
}

static bool is_nul_tail(struct proto_stream *stream, struct region region)
{
    while (region.at < region.end && region.end == stream_whole_file(stream).end) {
        struct slice bytes =
            stream_view(stream, region.at, (size_t)MIN(region.end - region.at, PAGE_BYTES));
        if (bytes.size == 0 || bytes.at[0] != '\0' ||
            memcmp(bytes.at, bytes.at + 1, bytes.size - 1) != 0)
            return false;
        region.at += bytes.size;
    }
    return region.at == region.end;
}

bool stream_next(struct proto_stream *stream, struct region *message, struct paged_field *field)
{
    if (message->at == message->end || stream->error->kind)
        return false;
    struct slice head =
        stream_view(stream, message->at, (size_t)MIN(message->end - message->at, PROTO_HEAD_SIZE));
    size_t shown = head.size;
    if (!proto_head(&head, &field->head)) {
        count(is_nul_tail(stream, *message) ? &stream->damage.nul_tail : &stream->damage.lost,
              *message);
        return false;
    }
    uint64_t body = message->at + shown - head.size;
    uint64_t length = field->head.type == WIRE_BYTES ? field->head.value : 0;
    field->cut = length > message->end - body;
    field->body = (struct region){body, field->cut ? message->end : body + length};
    field->whole = (struct region){message->at, field->body.end};
    message->at = field->body.end;
    if (field->cut)
        count(&stream->damage.lost, (struct region){message->end, message->end});
    return true;
}

bool stream_next_again(struct proto_stream *stream, struct region *message,
                       struct paged_field *field)
{
    struct proto_damage counted = stream->damage;
    bool found = stream_next(stream, message, field);
    stream->damage = counted;
    return found;
}

bool stream_load(struct proto_stream *stream, const struct schema *schema,
                 struct paged_field *field)
{
    enum soundness soundness = field->cut ? PROTO_MALFORMED : PROTO_SOUND;
    if (!field->cut && field->head.type == WIRE_BYTES && field->head.value <= MAX_LOADED_FIELD) {
        field->head.bytes = stream_view(stream, field->body.at, (size_t)field->head.value);
        soundness = proto_check(schema, field->head.number, field->head.bytes);
    }
    if (soundness != PROTO_SOUND)
        count(soundness == PROTO_BAD_TEXT ? &stream->damage.bad_text : &stream->damage.lost,
              field->whole);
    return soundness != PROTO_MALFORMED && !stream->error->kind;
}
