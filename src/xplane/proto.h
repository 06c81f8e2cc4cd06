/* The protobuf wire format, for messages that are in memory. */
#ifndef XPLANE_PROTO_H
#define XPLANE_PROTO_H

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

/* Takes a field up to where its bytes start. False, with `in` as it was, if that is malformed. */
bool proto_head(struct slice *in, struct proto_field *field);
/* Takes a whole field. False at the end, or where `in` is left at something malformed. */
bool proto_next(struct slice *in, struct proto_field *field);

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
void proto_put_mended(struct buffer *out, const struct schema *schema, uint32_t number,
                      struct slice bytes);

#endif
