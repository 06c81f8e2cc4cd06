/*
 * A job repeats itself, so most events differ from an earlier one only in their digits. Such an
 * event is as valid as the earlier one, and has its fields in the same places. Finding that out
 * takes a few wide comparisons, where parsing takes a step for each key and value.
 *
 * A shape covers an event together with the comma and the whitespace before it.
 */
#ifndef JSON_SHAPES_H
#define JSON_SHAPES_H

#include "base/map.h"
#include "json/event.h"
#include "json/scanner.h"

struct shape {
    struct event event; /* the first of this shape, but for its text and line */
    struct event_counts counts;
    uint16_t size, gap_size; /* of all that it covers, and of the part before the event */
    uint16_t newlines, gap_newlines;
    char outline[];
};

/* The events that one thread has parsed lately. A zeroed one is empty. */
struct shapes {
    struct map by_hash; /* of an outline, to the place of its shape in `store` */
    struct buffer store;
    const char
        *outlined; /* the text that was looked up last; NULL if it has no outline or is gone */
    struct outline outline;
};

/*
 * The shape of what follows an event, or NULL. It is valid until the next shape is learned. The
 * text starts just after that event, and the scanner must have outlines.
 */
static inline const struct shape *shapes_find(struct shapes *shapes, const struct scanner *scanner,
                                              struct slice text)
{
    const struct outline *outline = &shapes->outline;
    shapes->outlined = scanner->outline(&shapes->outline, text) ? text.at : NULL;
    uint32_t place = shapes->outlined ? map_get(&shapes->by_hash, outline->hash) : NONE;
    if (place == NONE)
        return NULL;
    const struct shape *shape = (const void *)(shapes->store.data + place);
    bool is_same =
        shape->size == outline->size && memcmp(shape->outline, outline->text, outline->size) == 0;
    return is_same ? shape : NULL;
}

/*
 * Learns the shape of a valid event, if that is what the last lookup did not find and just one
 * comma precedes it. If memory runs out, it only learns no more shapes.
 */
void shapes_learn(struct shapes *shapes, const struct scanner *scanner, const struct event *event);

void shapes_free(struct shapes *shapes);

#endif
