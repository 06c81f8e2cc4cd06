/*
 * What a first reading leaves behind so that a second need not parse again: for each block a
 * checksum, and for each of its events four bytes from which a sketch of it can be made.
 */
#ifndef JSON_TRAIL_H
#define JSON_TRAIL_H

#include "base/vector.h"
#include "json/event.h"

struct footprint {
    uint16_t size;           /* 0 if the event has to be parsed */
    uint8_t phase, category; /* where their strings start; `category` is 0 if there is none */
};

/* The footprints of the events of one block, from its guessed start on. */
struct track {
    uint32_t checksum; /* of the block's text */
    uint32_t count;
    struct footprint *footprints;
};

struct trail {
    VECTOR(struct track) tracks;
};

/* Fills in a track for events that follow each other with no flaw. False if memory ran out. */
bool track_record(struct track *track, const struct event *events, size_t count);

/* Makes the sketch of the event that starts at `text`. */
void footprint_sketch(struct footprint footprint, const char *text, struct event *event);

void trail_free(struct trail *trail);

#endif
