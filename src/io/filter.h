/* xz and bzip2, through libarchive's filters. A build may go without them. */
#ifndef IO_FILTER_H
#define IO_FILTER_H

#include "io/decoder.h"

extern const bool has_libarchive;

/* Use these only if `has_libarchive`. NULL if memory ran out. */
struct filter *filter_new(enum compression compression, struct supply supply);

/*
 * Appends `size` bytes, or fewer at the end. A fault in the data is that end, and sets `*broken`;
 * libarchive then withholds what it had decoded of its last 64 KiB.
 */
bool filter_read(struct filter *filter, struct buffer *out, size_t size, bool *broken,
                 struct error *error);

void filter_free(struct filter *filter);

#endif
