#include "proto/xspace.h"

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

static const struct metadata *find(const struct metadata_table *table, uint64_t id)
{
    uint32_t position = map_get(&table->positions, id);
    return position == NONE ? NULL : &table->all.items[position];
}

bool metadata_has(const struct metadata_table *table, uint64_t id)
{
    return find(table, id);
}

struct slice metadata_name(const struct metadata_table *table, uint64_t id)
{
    const struct metadata *found = find(table, id);
    return found ? (struct slice){table->bytes.data + found->name_at, found->name_size}
                 : EMPTY_SLICE;
}

struct slice metadata_message(const struct metadata_table *table, uint64_t id)
{
    const struct metadata *found = find(table, id);
    return found ? (struct slice){table->bytes.data + found->at, found->size} : EMPTY_SLICE;
}

static bool metadata_add(struct metadata_table *table, struct slice entry)
{
    struct slice message = proto_get(entry, ENTRY_VALUE).bytes;
    struct slice name = proto_get(message, METADATA_NAME).bytes;
    size_t at = table->bytes.size;
    struct metadata metadata = {at, message.size,
                                name.size ? at + (size_t)(name.at - message.at) : at, name.size};
    buffer_add(&table->bytes, message);
    return !table->bytes.failed &&
           map_put(&table->positions, proto_get(entry, ENTRY_KEY).value,
                   (uint32_t)table->all.count) &&
           VECTOR_PUSH(&table->all, metadata);
}

static void metadata_free(struct metadata_table *table)
{
    map_free(&table->positions);
    free(table->all.items);
    buffer_free(&table->bytes);
}

bool xstat_next(struct slice *message, uint32_t number, struct xstat *stat)
{
    struct proto_field field;
    do {
        if (!proto_next(message, &field))
            return false;
    } while (field.number != number || field.type != WIRE_BYTES);
    *stat = (struct xstat){.value.bytes = EMPTY_SLICE};
    for (struct proto_field part; proto_next(&field.bytes, &part);) {
        if (part.number == STAT_METADATA_ID)
            stat->id = part.value;
        else
            stat->value = part;
    }
    return true;
}

struct slice xstat_text(const struct xplane *plane, const struct xstat *stat)
{
    if (stat->value.number == STAT_REF)
        return metadata_name(&plane->stats, stat->value.value);
    return stat->value.number == STAT_STRING ? stat->value.bytes : EMPTY_SLICE;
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

static bool read_line_fields(struct proto_stream *stream, struct region message, struct xline *line)
{
    bool ok = true;
    for (struct paged_field field; ok && stream_next(stream, &message, &field);) {
        if (is_message(&field, LINE_EVENT) || !stream_load(stream, &line_schema, &field))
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

static struct xevent event_from(struct slice message)
{
    struct xevent event = {.message = message};
    for (struct proto_field field; proto_next(&message, &field);) {
        if (field.number == EVENT_METADATA_ID)
            event.metadata_id = field.value;
        else if (field.number == EVENT_OFFSET)
            event.offset_ps = field.value;
        else if (field.number == EVENT_DURATION)
            event.duration_ps = field.value;
    }
    return event;
}

/* stream_next() for a message that has been walked before, when its damage was counted. */
static bool next_again(struct proto_stream *stream, struct region *message,
                       struct paged_field *field)
{
    struct proto_damage counted = stream->damage;
    bool found = stream_next(stream, message, field);
    if (!found || field->cut)
        stream->damage = counted;
    return found;
}

static bool walk_line(struct proto_stream *stream, struct region message,
                      const struct xplane *plane, const struct xvisitor *visitor)
{
    struct xline line = {0};
    bool ok =
        read_line_fields(stream, message, &line) && visitor->line(visitor->context, plane, &line);
    for (struct paged_field field; ok && next_again(stream, &message, &field);) {
        if (is_message(&field, LINE_EVENT) && stream_load(stream, &line_schema, &field)) {
            struct xevent event = event_from(field.head.bytes);
            ok = visitor->event(visitor->context, plane, &line, &event);
        }
    }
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
    return (ok && !plane->own_stats.failed) || fail_memory(stream->error);
}

/* Names follow the lines that use them, so a plane is walked twice. */
static bool walk_plane(struct proto_stream *stream, struct region message,
                       const struct xvisitor *visitor)
{
    struct xplane plane = {0};
    bool ok =
        read_plane_fields(stream, message, &plane) && visitor->plane(visitor->context, &plane);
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
    bool ok = true;
    for (struct paged_field field; ok && stream_next(stream, &message, &field);) {
        if (is_message(&field, SPACE_PLANE))
            ok = walk_plane(stream, field.body, visitor);
        else if (stream_load(stream, &space_schema, &field) && visitor->message)
            visitor->message(visitor->context, field.head.number, field.head.bytes);
    }
    return ok && !stream->error->kind;
}
