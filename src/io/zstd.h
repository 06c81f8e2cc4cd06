/* zstd, through libzstd. A build may go without it. */
#ifndef IO_ZSTD_H
#define IO_ZSTD_H

#include "io/codec.h"

/* A frame's window takes this many bits of memory at most, as for `zstd -d` itself. */
#define MAX_ZSTD_WINDOW_BITS 27

extern const bool has_zstd;

/* Whether the bytes start a frame, or a skippable one, as pzstd writes first. */
bool starts_zstd_frame(struct slice bytes);

/* Like the inflater of codec.h, with a frame for a member. Use it only if `has_zstd`. */
struct zstd_decoder *zstd_decoder_new(void);
void zstd_decoder_reset(struct zstd_decoder *decoder);
enum inflated zstd_decoder_run(struct zstd_decoder *decoder, struct flow *flow);
void zstd_decoder_free(struct zstd_decoder *decoder);

#endif
