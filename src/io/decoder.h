/* Undoes one layer of compression, and gives what it can of a damaged one. */
#ifndef IO_DECODER_H
#define IO_DECODER_H

#include "base/buffer.h"
#include "base/error.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_ZSTD,
    COMPRESSION_XZ,
    COMPRESSION_BZIP2,
};

extern const char *const compression_names[];

/* How bytes with this start are compressed. One that this build cannot undo counts as none. */
enum compression compression_of(struct slice start);

/* Where compressed bytes come from. `read` appends `size` of them, or fewer at their end. */
struct supply {
    bool (*read)(void *context, struct buffer *out, size_t size, struct error *error);
    void *context;
};

/* Damage does not fail a read: the decoder gives what it can, and notes it here. */
struct stream_damage {
    bool cut, bad_checksum, corrupt;
    enum compression compression; /* of the layer with the first fault */
    uint64_t offset;              /* in the compressed bytes, of the first fault */
    uint64_t skipped;             /* compressed bytes that could not be decoded */
};

static inline bool stream_is_damaged(const struct stream_damage *damage)
{
    return damage->cut || damage->bad_checksum || damage->corrupt;
}

/* `start` is what has been taken from the supply already, and is copied. NULL without memory. */
struct decoder *decoder_new(enum compression compression, struct slice start, struct supply supply);

/* Appends `size` bytes, or fewer at the end. */
bool decoder_read(struct decoder *decoder, struct buffer *out, size_t size, struct error *error);

const struct stream_damage *decoder_damage(const struct decoder *decoder);
void decoder_free(struct decoder *decoder);

#endif
