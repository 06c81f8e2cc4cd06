/*
 * An output file that appears whole or not at all, optionally as one gzip member.
 *
 * It is written without a name where the file system allows that, else under a hidden one that no
 * viewer loads, and is synced before it is renamed into place. "-", devices and pipes are written
 * to directly.
 */
#ifndef IO_SINK_H
#define IO_SINK_H

#include <sys/stat.h>

#include "base/error.h"
#include "io/codec.h"

struct sink {
    char *path;
    bool gzip;
    uint64_t size; /* of the content so far, before compression */

    /* The rest is private. */
    int fd;
    bool direct;
    char *hidden_path; /* NULL while the file has no name */
    uint32_t crc;
    size_t unsynced;
};

/* A part of the content, which any thread can make ready for a gzip sink. */
struct piece {
    struct buffer text, deflated;
    uint32_t crc;
};

bool piece_deflate(struct piece *piece, struct deflater *deflater, struct error *error);
void piece_free(struct piece *piece);

/*
 * The file is no more readable to others than `origin`, if that is given. Call sink_close()
 * whatever the result.
 */
bool sink_open(struct sink *sink, const char *path, bool gzip, const struct stat *origin,
               struct error *error);

/* Appends a piece, which for a gzip sink has been deflated, and empties it. */
bool sink_put(struct sink *sink, struct piece *piece, struct error *error);
/* The same for a piece that has not been deflated. */
bool sink_write(struct sink *sink, struct piece *piece, struct error *error);

/* Ends the content and makes it durable, with the modification time of `age` if that is given. */
bool sink_finish(struct sink *sink, const struct stat *age, struct error *error);
/* Gives a finished file its name, replacing whatever had it. */
bool sink_publish(struct sink *sink, struct error *error);

/* Removes the file unless it was published. */
void sink_close(struct sink *sink);

/* Writes and publishes a small file. */
bool sink_write_file(const char *path, struct slice content, struct error *error);

#endif
