#include "proto/xevents.h"

/* A real event has a dozen or two. */
#define MAX_STATS 65536

/* False if it is malformed, or has a string that is not UTF-8. */
static ALWAYS_INLINE bool read_stat(const struct xplane *plane, struct slice message,
                                    struct xstat *stat)
{
    bool is_sound = true;
    *stat = (struct xstat){.text = EMPTY_SLICE};
    for (struct proto_field field; proto_next(&message, &field);) {
        if (field.number == STAT_METADATA_ID) {
            stat->id = field.value;
            continue;
        }
        stat->type = field.number;
        stat->has_bytes = field.type == WIRE_BYTES;
        stat->number = field.value;
        stat->text = field.number == STAT_STRING ? field.bytes : EMPTY_SLICE;
        is_sound = is_sound && (stat->text.size == 0 || utf8_valid(stat->text));
    }
    if (stat->type == STAT_REF)
        stat->text = metadata_name(&plane->stats, stat->number);
    const struct metadata *found = metadata_find(&plane->stats, stat->id);
    stat->entry = metadata_position(&plane->stats, found);
    stat->key = found ? metadata_text(&plane->stats, found->name) : EMPTY_SLICE;
    return is_sound && message.size == 0;
}

bool xstat_next(const struct xplane *plane, struct slice *message, uint32_t number,
                struct xstat *stat)
{
    for (struct proto_field field; proto_next(message, &field);) {
        if (field.number == number && field.type == WIRE_BYTES) {
            read_stat(plane, field.bytes, stat);
            return true;
        }
    }
    return false;
}

/*
 * Fills the place after the list's last event. False if proto_check() would find fault with the
 * message, or after setting the error.
 */
static ALWAYS_INLINE bool read_event(const struct xplane *plane, struct slice message,
                                     struct xevent_list *list, struct error *error)
{
    if (!VECTOR_RESERVE(&list->events, 1))
        return fail_memory(error);
    struct xevent *event = &list->events.items[list->events.count];
    uint64_t id = 0;
    size_t stats = 0;
    bool is_sound = true;
    event->offset_ps = event->duration_ps = 0;
    for (struct proto_field field; proto_next(&message, &field);) {
        if (field.number == EVENT_METADATA_ID) {
            id = field.value;
        } else if (field.number == EVENT_OFFSET) {
            event->offset_ps = field.value;
        } else if (field.number == EVENT_DURATION) {
            event->duration_ps = field.value;
        } else if (field.number == EVENT_STAT && field.type == WIRE_BYTES) {
            if (stats == MAX_STATS)
                return fail_limit(error, "an event has more stats than the limit of %d", MAX_STATS);
            if (!VECTOR_RESERVE(&list->stats, stats + 1))
                return fail_memory(error);
            is_sound &=
                read_stat(plane, field.bytes, &list->stats.items[list->stats.count + stats++]);
        }
    }
    const struct metadata *found = metadata_find(&plane->events, id);
    event->metadata_id = id;
    event->entry = metadata_position(&plane->events, found);
    event->stats.count = stats;
    event->name = found ? metadata_text(&plane->events, found->name) : EMPTY_SLICE;
    event->display_name = found ? metadata_text(&plane->events, found->display_name) : EMPTY_SLICE;
    event->metadata = found ? metadata_text(&plane->events, found->message) : EMPTY_SLICE;
    return is_sound && message.size == 0;
}

static ALWAYS_INLINE void keep_event(struct xevent_list *list)
{
    list->stats.count += list->events.items[list->events.count++].stats.count;
}

/* Reads events for as long as they are sound and lie in the page. */
static void read_sound_events(const struct proto_stream *stream, struct region *fields,
                              const struct xplane *plane, struct xevent_list *list)
{
    struct region rest = *fields;
    for (struct slice bytes; stream_take_from_page(stream, &rest, LINE_EVENT, &bytes) &&
                             read_event(plane, bytes, list, stream->error);) {
        keep_event(list);
        fields->at = rest.at;
    }
}

/* The long way through one field, which counts its damage. False at the end. */
static bool read_other_field(struct proto_stream *stream, struct region *fields,
                             const struct xplane *plane, struct xevent_list *list)
{
    struct paged_field field;
    if (!stream_next_again(stream, fields, &field))
        return false;
    if (is_message(&field, LINE_EVENT) && stream_load(stream, &line_schema, &field) &&
        (read_event(plane, field.head.bytes, list, stream->error) || !stream->error->kind))
        keep_event(list);
    return true;
}

bool xevents_read(struct proto_stream *stream, struct region fields, const struct xplane *plane,
                  struct xevent_list *list)
{
    list->events.count = list->stats.count = 0;
    if (fields.end > fields.at && fields.end - fields.at <= MAX_LOADED_FIELD)
        stream_view(stream, fields.at, (size_t)(fields.end - fields.at));
    do
        read_sound_events(stream, &fields, plane, list);
    while (read_other_field(stream, &fields, plane, list));

    /* Only now that the stats have stopped moving can the events point to them. */
    size_t first = 0;
    VECTOR_EACH (struct xevent, event, &list->events) {
        event->stats.items = event->stats.count > 0 ? &list->stats.items[first] : NULL;
        first += event->stats.count;
    }
    return !stream->error->kind;
}

void xevent_list_free(struct xevent_list *list)
{
    free(list->events.items);
    free(list->stats.items);
}
