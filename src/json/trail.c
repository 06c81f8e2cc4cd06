#include "json/trail.h"

/* The place of a field that is a string, if a byte can hold that; else 0. */
static uint8_t place_of(const struct event *event, enum field field)
{
    bool fits = event_is_string(event, field) && event->fields[field].at <= UINT8_MAX;
    return fits ? (uint8_t)event->fields[field].at : 0;
}

static struct footprint footprint_of(const struct event *event)
{
    if (!event->text)
        return (struct footprint){0}; /* it was respelt, and has another size in the file */
    struct footprint footprint = {(uint16_t)event->size, place_of(event, FIELD_PH),
                                  place_of(event, FIELD_CAT)};
    bool suffices = event->size <= UINT16_MAX && !event->has_escapes && footprint.phase &&
                    (footprint.category || !event_has(event, FIELD_CAT));
    return suffices ? footprint : (struct footprint){0};
}

bool track_record(struct track *track, const struct event *events, size_t count)
{
    track->footprints = count > 0 ? malloc(count * sizeof *track->footprints) : NULL;
    track->count = track->footprints ? (uint32_t)count : 0;
    for (size_t i = 0; i < track->count; i++)
        track->footprints[i] = footprint_of(&events[i]);
    return track->count == count;
}

static void sketch_field(struct event *event, enum field field, uint32_t at)
{
    const char *quote = memchr(event->text + at + 1, '"', event->size - at - 1);
    if (!quote)
        return;
    event->present |= BIT(field);
    event->fields[field] = (struct extent){at, (uint32_t)(quote + 1 - event->text) - at};
}

void footprint_sketch(struct footprint footprint, const char *text, struct event *event)
{
    event->text = text;
    event->size = footprint.size;
    event->present = 0;
    event->has_escapes = false;
    event->is_sketch = true;
    sketch_field(event, FIELD_PH, footprint.phase);
    if (footprint.category)
        sketch_field(event, FIELD_CAT, footprint.category);
}

void trail_free(struct trail *trail)
{
    VECTOR_EACH (struct track, track, &trail->tracks)
        free(track->footprints);
    free(trail->tracks.items);
}
