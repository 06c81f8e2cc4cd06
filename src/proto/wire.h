/* The protobuf wire format, for messages that are in memory. */
#ifndef PROTO_WIRE_H
#define PROTO_WIRE_H

#include "base/buffer.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

struct proto_field {
    uint32_t number;
    enum wire_type type;
    uint64_t value;     /* for WIRE_BYTES, the length */
    struct slice bytes; /* empty unless it is WIRE_BYTES */
};

/* A tag and two varints at most. */
#define PROTO_HEAD_SIZE 20

#define LARGEST_FIELD_NUMBER ((1U << 29) - 1)

/* These are inline because an event has a dozen fields, of two or three bytes each. */

static ALWAYS_INLINE bool take_varint(struct slice *in, uint64_t *value)
{
    if (LIKELY(in->size > 0 && !(in->at[0] & 0x80))) {
        *value = (uint64_t)in->at[0];
        *in = slice_from(*in, 1);
        return true;
    }
    *value = 0;
#pragma GCC unroll 10
    for (size_t i = 0; i < 10; i++) {
        if (i == in->size)
            break;
        *value |= (uint64_t)(in->at[i] & 0x7f) << 7 * i;
        if (!(in->at[i] & 0x80)) {
            *in = slice_from(*in, i + 1);
            return true;
        }
    }
    return false;
}

static ALWAYS_INLINE bool take_fixed(struct slice *in, size_t size, uint64_t *value)
{
    if (in->size < size)
        return false;
    *value = 0;
    for (size_t i = 0; i < size; i++)
        *value |= (uint64_t)(unsigned char)in->at[i] << 8 * i;
    *in = slice_from(*in, size);
    return true;
}

/* Takes a field up to where its bytes start. False, with `in` as it was, if that is malformed. */
static ALWAYS_INLINE bool proto_head(struct slice *in, struct proto_field *field)
{
    struct slice rest = *in;
    uint64_t tag;
    if (!take_varint(&rest, &tag) || tag >> 3 == 0 || tag >> 3 > LARGEST_FIELD_NUMBER)
        return false;
    *field = (struct proto_field){(uint32_t)(tag >> 3), (enum wire_type)(tag & 7), 0, EMPTY_SLICE};
    bool ok = field->type == WIRE_VARINT || field->type == WIRE_BYTES
                  ? take_varint(&rest, &field->value)
              : field->type == WIRE_FIXED64
                  ? take_fixed(&rest, 8, &field->value)
                  : field->type == WIRE_FIXED32 && take_fixed(&rest, 4, &field->value);
    if (ok)
        *in = rest;
    return ok;
}

/* Takes a whole field. False at the end, or where `in` is left at something malformed. */
static ALWAYS_INLINE bool proto_next(struct slice *in, struct proto_field *field)
{
    struct slice rest = *in;
    if (!proto_head(&rest, field) || (field->type == WIRE_BYTES && field->value > rest.size))
        return false;
    if (field->type == WIRE_BYTES)
        field->bytes = (struct slice){rest.at, (size_t)field->value};
    *in = slice_from(rest, field->bytes.size);
    return true;
}

/* The last field with a number; one with a value of 0 and no bytes if there is none. */
struct proto_field proto_get(struct slice message, uint32_t number);

void proto_put_varint(struct buffer *out, uint32_t number, uint64_t value);
void proto_put_length(struct buffer *out, uint32_t number, uint64_t length);
void proto_put_bytes(struct buffer *out, uint32_t number, struct slice bytes);

#define SCHEMA_FIELDS 12

/* Which fields of a message must be UTF-8, and which are messages. */
struct schema {
    uint32_t strings; /* BIT(number) */
    const struct schema *messages[SCHEMA_FIELDS];
};

enum soundness { PROTO_SOUND, PROTO_BAD_TEXT, PROTO_MALFORMED };

/* What a protobuf library would make of a field's bytes, in a message of this schema. */
enum soundness proto_check(const struct schema *schema, uint32_t number, struct slice bytes);

/* Writes such a field, which is not malformed, with U+FFFD for what is not UTF-8. */
void proto_put_recovered(struct buffer *out, const struct schema *schema, uint32_t number,
                         struct slice bytes);

#endif
