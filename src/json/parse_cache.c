#include "json/parse_cache.h"

/* The place of a field that is a string, if a byte can hold that; else 0. */
static uint8_t place_of(const struct event *event, enum field field)
{
    bool fits = event_is_string(event, field) && event->fields[field].at <= UINT8_MAX;
    return fits ? (uint8_t)event->fields[field].at : 0;
}

static struct event_offsets offsets_of(const struct event *event)
{
    if (!event->text)
        return (struct event_offsets){0}; /* it was rewritten, and has another size in the file */
    struct event_offsets offsets = {(uint16_t)event->size, place_of(event, FIELD_PH),
                                    place_of(event, FIELD_CAT)};
    bool suffices = event->size <= UINT16_MAX && !event->has_escapes && offsets.phase &&
                    event->fields[FIELD_PH].size == PHASE_SIZE &&
                    (offsets.category || !event_has(event, FIELD_CAT));
    return suffices ? offsets : (struct event_offsets){0};
}

bool cache_block(struct cached_block *cached, const struct event *events, size_t count)
{
    cached->offsets = count > 0 ? malloc(count * sizeof *cached->offsets) : NULL;
    cached->count = cached->offsets ? (uint32_t)count : 0;
    for (size_t i = 0; i < cached->count; i++)
        cached->offsets[i] = offsets_of(&events[i]);
    return cached->count == count;
}

void parse_cache_free(struct parse_cache *cache)
{
    VECTOR_EACH (struct cached_block, cached, &cache->blocks)
        free(cached->offsets);
    free(cache->blocks.items);
}
