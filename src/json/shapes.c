#include "json/shapes.h"

#include <stdatomic.h>

/* When the store is full it starts again, and soon holds the shapes that are in use by then. */
#define STORE_SIZE (2 * MIB)

_Static_assert(LONGEST_OUTLINE <= UINT16_MAX, "a shape keeps its sizes in 16 bits");

static bool is_one_comma(const struct scanner *scanner, struct slice gap)
{
    const char *comma = scanner->skip_space(gap.at);
    return *comma == ',' && scanner->skip_space(comma + 1) == gap.at + gap.size;
}

/* Room for a shape with an outline, under its hash; or NULL. */
static struct shape *add_shape(struct shapes *shapes, const struct outline *outline)
{
    if (shapes->store.size >= STORE_SIZE) {
        map_free(&shapes->by_hash);
        shapes->store.size = 0;
    }
    const size_t alignment = _Alignof(struct shape);
    size_t size = sizeof(struct shape) + (outline->size + alignment - 1) / alignment * alignment;
    struct shape *shape = (void *)buffer_reserve(&shapes->store, size);
    if (!shape || !map_put(&shapes->by_hash, outline->hash, (uint32_t)shapes->store.size))
        return NULL;
    shapes->store.size += size;
    return shape;
}

void shapes_learn(struct shapes *shapes, const struct scanner *scanner, const struct event *event)
{
    const struct outline *outline = &shapes->outline;
    /* Braces in strings can mislead an outline, and the digits of a \u escape have a meaning. */
    struct slice text = {shapes->outlined, outline->size};
    if (!text.at || text.at + text.size != event->text + event->size || event->has_escapes)
        return;
    struct slice gap = slice_between(text.at, event->text);
    struct shape *shape = is_one_comma(scanner, gap) ? add_shape(shapes, outline) : NULL;
    if (!shape)
        return;
    *shape = (struct shape){.event = *event,
                            .size = (uint16_t)text.size,
                            .gap_size = (uint16_t)gap.size,
                            .newlines = (uint16_t)scanner->count_newlines(text),
                            .gap_newlines = (uint16_t)scanner->count_newlines(gap)};
    event_counts_add(&shape->counts, event);
    /* Threads share the count, since a batch of events may come from any of them. */
    static _Atomic uint64_t count;
    shape->event.shape = ++count;
    memcpy(shape->outline, outline->text, text.size);
}

void shapes_free(struct shapes *shapes)
{
    map_free(&shapes->by_hash);
    buffer_free(&shapes->store);
}
