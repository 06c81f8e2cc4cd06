#include "json/shapes.h"

#include <stdatomic.h>

/* When the store is full it starts again, and soon holds the shapes that are in use by then. */
#define STORE_SIZE (2 * MIB)

struct shape {
    struct event event;
    size_t newlines;
    char outline[];
};

static const struct shape *find(const struct shapes *shapes, const struct outline *outline)
{
    uint32_t place = map_get(&shapes->by_hash, outline->hash);
    if (place == NONE)
        return NULL;
    const struct shape *shape = (const void *)(shapes->store.data + place);
    bool is_same = shape->event.size == outline->size + 1 &&
                   memcmp(shape->outline, outline->text, outline->size) == 0;
    return is_same ? shape : NULL;
}

static void learn(struct shapes *shapes, const struct outline *outline, const struct event *event,
                  size_t newlines)
{
    if (shapes->store.size >= STORE_SIZE) {
        map_free(&shapes->by_hash);
        shapes->store.size = 0;
    }
    const size_t alignment = _Alignof(struct shape);
    size_t size = sizeof(struct shape) + (outline->size + alignment - 1) / alignment * alignment;
    struct shape *shape = (void *)buffer_reserve(&shapes->store, size);
    if (!shape || !map_put(&shapes->by_hash, outline->hash, (uint32_t)shapes->store.size))
        return;
    /* Threads share the count, since a batch of events may come from any of them. */
    static _Atomic uint64_t count;
    shape->event = *event;
    shape->event.shape = ++count;
    shape->newlines = newlines;
    memcpy(shape->outline, outline->text, outline->size);
    shapes->store.size += size;
}

const char *shapes_parse_event(struct shapes *shapes, struct strict *parser, struct slice text,
                               struct event *event)
{
    struct outline outline;
    if (!shapes || !parser->scanner->outline || !parser->scanner->outline(&outline, text))
        return strict_event(parser, text.at, event);
    const struct shape *shape = find(shapes, &outline);
    if (shape) {
        *parser = (struct strict){.scanner = parser->scanner, .newlines = shape->newlines};
        *event = shape->event;
        event->text = text.at;
        return text.at + event->size;
    }
    const char *end = strict_event(parser, text.at, event);
    /* Braces in strings can mislead an outline, and the digits of a \u escape have a meaning. */
    if (end == text.at + 1 + outline.size && !event->has_escapes)
        learn(shapes, &outline, event, parser->newlines);
    return end;
}

void shapes_free(struct shapes *shapes)
{
    map_free(&shapes->by_hash);
    buffer_free(&shapes->store);
}
