/* The content of a file or pipe, decompressed if it is gzip or zstd. */
#ifndef IO_SOURCE_H
#define IO_SOURCE_H

#include <sys/stat.h>

#include "io/meter.h"
#include "io/zstd.h"

#define CHANGED_WHILE_READ "it changed while it was being read; wait until its writer has finished"

/*
 * Damage to compressed data does not fail a read: the source gives what it can, and notes it here.
 */
struct stream_damage {
    bool cut, bad_checksum, corrupt;
    uint64_t offset;  /* in the file, of the first fault */
    uint64_t skipped; /* bytes of the file that could not be decoded */
};

struct source {
    bool gzip, zstd;
    bool regular;       /* a file that can be read again */
    struct stat status; /* as it was when opened */
    struct stream_damage damage;
    struct buffer head; /* the first 64 KiB of the content, padded with NULs */

    int fd; /* of the file, or of its temporary copy */

    /* The rest is private. */
    struct meter *meter;
    uint64_t offset;  /* of the next byte to read from the file */
    size_t head_used; /* how much of the head has been handed out */
    struct buffer raw;
    size_t raw_used;
    struct inflater *inflater;
    struct zstd_decoder *decoder;
    bool in_member, raw_ended;
    size_t gap; /* NULs still to hand out in place of undecodable data */
};

static inline bool source_is_compressed(const struct source *source)
{
    return source->gzip || source->zstd;
}

/*
 * Opens a path, or standard input for "-". With `rereadable`, a pipe is first copied to an
 * unnamed file in $TMPDIR. Call source_close() whatever the result.
 */
bool source_open(struct source *source, const char *path, bool rereadable, struct meter *meter,
                 struct error *error);

/* Appends `size` bytes, or fewer at the end of the content. */
bool source_read(struct source *source, struct buffer *out, size_t size, struct error *error);

bool source_rewind(struct source *source, struct error *error);

/* Fails if the file has been written to since it was opened. */
bool source_unchanged(const struct source *source, struct error *error);

/*
 * Readies an unread source for source_read_at(), by copying its content to an unnamed file if it
 * is compressed, or a pipe. `status.st_size` is then the size of the content.
 */
bool source_flatten(struct source *source, struct error *error);
bool source_read_at(struct source *source, char *out, size_t size, uint64_t offset,
                    struct error *error);

void source_close(struct source *source);

#endif
