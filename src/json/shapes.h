/*
 * A job repeats itself, so most events differ from an earlier one only in their digits. Such an
 * event is as valid as the earlier one, and has its fields in the same places. Finding that out
 * takes a few wide comparisons, where parsing takes a step for each key and value.
 */
#ifndef JSON_SHAPES_H
#define JSON_SHAPES_H

#include "base/map.h"
#include "json/strict.h"

/* The events that one thread has parsed lately. A zeroed one is empty. */
struct shapes {
    struct map by_hash; /* of an outline, to the place of its shape in `store` */
    struct buffer store;
};

/*
 * Gives the very result of strict_event() for the event that `text` starts with, and numbers its
 * shape if that is known. `shapes` may be NULL. If memory runs out, it only learns no more shapes.
 */
const char *shapes_parse_event(struct shapes *shapes, struct strict *parser, struct slice text,
                               struct event *event);

void shapes_free(struct shapes *shapes);

#endif
