/* The content of an output, optionally as one gzip member whose pieces any thread can deflate. */
#ifndef IO_SINK_H
#define IO_SINK_H

#include "io/codec.h"
#include "io/relay.h"
#include "io/staged.h"

#define PIECE_SIZE MIB

struct sink {
    struct staged_file file;
    struct relay *relay; /* if not NULL, it takes the text, and the sink has no file */
    bool gzip;
    uint64_t size; /* of the content so far, before compression */
    uint32_t crc;
};

/* A part of the content, which any thread can make ready for a gzip sink. */
struct piece {
    struct buffer text, deflated;
    uint32_t crc;
};

bool piece_deflate(struct piece *piece, struct deflater *deflater, struct error *error);
void piece_free(struct piece *piece);

/* Like staged_open(). Close the sink's file whatever the result. */
bool sink_open(struct sink *sink, const char *path, bool gzip, struct audience audience,
               struct error *error);

/* Appends a piece, which for a gzip sink has been deflated, and empties it. */
bool sink_put(struct sink *sink, struct piece *piece, struct error *error);
/* The same for a piece that has not been deflated. It does that PIECE_SIZE bytes at a time. */
bool sink_write(struct sink *sink, struct piece *piece, struct error *error);

/* Ends the content, and finishes the sink's file. */
bool sink_finish(struct sink *sink, const struct stat *age, struct error *error);

#endif
