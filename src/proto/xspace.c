#include "proto/xspace.h"

#include "proto/joined_planes.h"

#include "base/text.h"

/* A real event has a dozen or two. */
#define MAX_STATS 65536

static const struct schema stat_schema = {.strings = BIT(STAT_STRING)};
static const struct schema event_schema = {.messages[EVENT_STAT] = &stat_schema};
static const struct schema event_metadata_schema = {BIT(METADATA_NAME) | BIT(METADATA_DISPLAY_NAME),
                                                    {[METADATA_STAT] = &stat_schema}};
static const struct schema stat_metadata_schema = {.strings = BIT(METADATA_NAME) | BIT(3)};
static const struct schema event_entry_schema = {.messages[ENTRY_VALUE] = &event_metadata_schema};
static const struct schema stat_entry_schema = {.messages[ENTRY_VALUE] = &stat_metadata_schema};

const struct schema line_schema = {BIT(LINE_NAME) | BIT(LINE_DISPLAY_NAME),
                                   {[LINE_EVENT] = &event_schema}};
const struct schema plane_schema = {BIT(PLANE_NAME),
                                    {[PLANE_EVENT_METADATA] = &event_entry_schema,
                                     [PLANE_STAT_METADATA] = &stat_entry_schema,
                                     [PLANE_STAT] = &stat_schema}};
const struct schema space_schema = {.strings = BIT(SPACE_ERROR) | BIT(SPACE_WARNING) |
                                               BIT(SPACE_HOSTNAME)};

/* Where a text of a message will lie, once the message is at `at`. */
static struct text_place place_of(struct slice message, uint32_t number, size_t at)
{
    struct slice text = proto_get(message, number).bytes;
    return (struct text_place){text.size ? at + (size_t)(text.at - message.at) : at, text.size};
}

static bool metadata_add(struct metadata_table *table, struct slice entry)
{
    struct slice message = proto_get(entry, ENTRY_VALUE).bytes;
    size_t at = table->bytes.size;
    bool has_stats = proto_get(message, METADATA_STAT).number != 0;
    struct metadata metadata = {{at, has_stats ? message.size : 0},
                                place_of(message, METADATA_NAME, at),
                                place_of(message, METADATA_DISPLAY_NAME, at)};
    buffer_add(&table->bytes, message);
    return !table->bytes.failed &&
           map_put(&table->positions, proto_get(entry, ENTRY_KEY).value,
                   (uint32_t)table->all.count) &&
           VECTOR_PUSH(&table->all, metadata);
}

static bool metadata_index(struct metadata_table *table)
{
    size_t count = 2 * table->all.count + 1;
    if (!VECTOR_RESERVE(&table->of_small, count))
        return false;
    for (size_t id = 0; id < count; id++)
        table->of_small.items[table->of_small.count++] = map_get(&table->positions, id);
    return true;
}

bool metadata_note_names(const struct metadata_table *table, uint8_t (*judge)(struct slice name),
                         name_notes *notes)
{
    notes->count = 0;
    for (size_t i = 0; i <= table->all.count; i++)
        if (!VECTOR_PUSH(notes, judge(metadata_name_at(table, i))))
            return false;
    return true;
}

static void metadata_free(struct metadata_table *table)
{
    map_free(&table->positions);
    free(table->of_small.items);
    free(table->all.items);
    buffer_free(&table->bytes);
}

static bool is_message(const struct paged_field *field, uint32_t number)
{
    return field->head.number == number && field->head.type == WIRE_BYTES;
}

static bool set_text(struct buffer *text, struct slice value)
{
    text->size = 0;
    buffer_add(text, value);
    return !text->failed;
}

static void pass_events(const struct proto_stream *stream, struct region *line)
{
    /* On a copy, which the compiler can keep in registers. */
    struct region rest = *line;
    struct slice event;
    while (stream_take_from_page(stream, &rest, LINE_EVENT, &event)) {
    }
    *line = rest;
}

static bool read_line_fields(struct proto_stream *stream, struct region message, struct xline *line)
{
    bool ok = true;
    for (struct paged_field field; ok && stream_next(stream, &message, &field);) {
        if (is_message(&field, LINE_EVENT)) {
            pass_events(stream, &message);
            continue;
        }
        if (!stream_load(stream, &line_schema, &field))
            continue;
        if (field.head.number == LINE_ID)
            line->id = field.head.value;
        else if (field.head.number == LINE_DISPLAY_ID)
            line->display_id = field.head.value;
        else if (field.head.number == LINE_TIMESTAMP)
            line->timestamp_ns = field.head.value;
        else if (field.head.number == LINE_NAME || field.head.number == LINE_DISPLAY_NAME)
            ok = set_text(field.head.number == LINE_NAME ? &line->name : &line->display_name,
                          field.head.bytes);
    }
    return ok || fail_memory(stream->error);
}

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

/* False if proto_check() would find fault with the message, or after setting the error. */
static ALWAYS_INLINE bool read_event(const struct xplane *plane, struct slice message,
                                     struct xevent *event, struct error *error)
{
    uint64_t id = 0;
    bool is_sound = true;
    event->offset_ps = event->duration_ps = event->stats.count = 0;
    for (struct proto_field field; proto_next(&message, &field);) {
        if (field.number == EVENT_METADATA_ID) {
            id = field.value;
        } else if (field.number == EVENT_OFFSET) {
            event->offset_ps = field.value;
        } else if (field.number == EVENT_DURATION) {
            event->duration_ps = field.value;
        } else if (field.number == EVENT_STAT && field.type == WIRE_BYTES) {
            if (event->stats.count == MAX_STATS)
                return fail_limit(error, "an event has more stats than the limit of %d", MAX_STATS);
            if (!VECTOR_RESERVE(&event->stats, 1))
                return fail_memory(error);
            is_sound &= read_stat(plane, field.bytes, &event->stats.items[event->stats.count++]);
        }
    }
    const struct metadata *found = metadata_find(&plane->events, id);
    event->metadata_id = id;
    event->entry = metadata_position(&plane->events, found);
    event->name = found ? metadata_text(&plane->events, found->name) : EMPTY_SLICE;
    event->display_name = found ? metadata_text(&plane->events, found->display_name) : EMPTY_SLICE;
    event->metadata = found ? metadata_text(&plane->events, found->message) : EMPTY_SLICE;
    return is_sound && message.size == 0;
}

/* stream_next() for a message that has been walked before, when its damage was counted. */
static ALWAYS_INLINE bool next_again(struct proto_stream *stream, struct region *message,
                                     struct paged_field *field)
{
    struct proto_damage counted = stream->damage;
    bool found = stream_next(stream, message, field);
    if (!found || field->cut)
        stream->damage = counted;
    return found;
}

/*
 * Reads a line's next event. Only one that is damaged or crosses the page's end goes the long way.
 */
static bool next_event(struct proto_stream *stream, struct region *line, const struct xplane *plane,
                       struct xevent *event)
{
    struct region rest = {line->at, line->end};
    struct slice bytes;
    if (stream_take_from_page(stream, &rest, LINE_EVENT, &bytes) &&
        read_event(plane, bytes, event, stream->error)) {
        line->at = rest.at;
        return true;
    }
    for (struct paged_field field; next_again(stream, line, &field);)
        if (is_message(&field, LINE_EVENT) && stream_load(stream, &line_schema, &field))
            return read_event(plane, field.head.bytes, event, stream->error) ||
                   !stream->error->kind;
    return false;
}

static bool walk_line(struct proto_stream *stream, struct region message,
                      const struct xplane *plane, const struct xvisitor *visitor)
{
    struct xline line = {0};
    struct xevent event = {0};
    bool ok =
        read_line_fields(stream, message, &line) && visitor->line(visitor->context, plane, &line);
    while (ok && next_event(stream, &message, plane, &event))
        ok = visitor->event(visitor->context, plane, &line, &event);
    free(event.stats.items);
    buffer_free(&line.name);
    buffer_free(&line.display_name);
    return ok;
}

static bool read_plane_fields(struct proto_stream *stream, struct region message,
                              struct xplane *plane)
{
    bool ok = true;
    for (struct paged_field field; ok && stream_next(stream, &message, &field);) {
        if (is_message(&field, PLANE_LINE) || !stream_load(stream, &plane_schema, &field))
            continue;
        /* That plane has no events to name, only whole compiled programs. */
        bool wanted =
            field.head.bytes.size > 0 && !slice_is(buffer_slice(&plane->name), "/host:metadata");
        if (field.head.number == PLANE_ID)
            plane->id = field.head.value;
        else if (field.head.number == PLANE_NAME)
            ok = set_text(&plane->name, field.head.bytes);
        else if (field.head.number == PLANE_EVENT_METADATA && wanted)
            ok = metadata_add(&plane->events, field.head.bytes);
        else if (field.head.number == PLANE_STAT_METADATA && wanted)
            ok = metadata_add(&plane->stats, field.head.bytes);
        else if (field.head.number == PLANE_STAT &&
                 plane->own_stats.size + field.head.bytes.size < 4 * KIB)
            proto_put_bytes(&plane->own_stats, PLANE_STAT, field.head.bytes);
    }
    ok = ok && metadata_index(&plane->events) && metadata_index(&plane->stats);
    return (ok && !plane->own_stats.failed) || fail_memory(stream->error);
}

/* Names follow the lines that use them, so a plane is walked twice. */
static bool walk_plane(struct proto_stream *stream, struct region message, struct planes_seen *seen,
                       const struct xvisitor *visitor)
{
    struct xplane plane = {0};
    bool ok = read_plane_fields(stream, message, &plane) &&
              (plane_make_distinct(seen, &plane) || fail_memory(stream->error)) &&
              visitor->plane(visitor->context, &plane);
    for (struct paged_field field; ok && next_again(stream, &message, &field);)
        if (is_message(&field, PLANE_LINE))
            ok = walk_line(stream, field.body, &plane, visitor);
    buffer_free(&plane.name);
    buffer_free(&plane.own_stats);
    metadata_free(&plane.events);
    metadata_free(&plane.stats);
    return ok;
}

bool xspace_walk(struct proto_stream *stream, const struct xvisitor *visitor)
{
    struct region message = stream_whole_file(stream);
    struct planes_seen seen = {0};
    bool ok = true;
    for (struct paged_field field; ok && stream_next(stream, &message, &field);) {
        if (is_message(&field, SPACE_PLANE))
            ok = walk_plane(stream, field.body, &seen, visitor);
        else if (stream_load(stream, &space_schema, &field) && visitor->message)
            visitor->message(visitor->context, field.head.number, field.head.bytes);
    }
    planes_seen_free(&seen);
    return ok && !stream->error->kind;
}
