#include "write/xplane_to_json.h"

#include <inttypes.h>

#include "base/text.h"
#include "check/overflow.h"
#include "import/xla.h"
#include "io/relay.h"
#include "proto/tf1_trace.h"
#include "proto/xspace.h"
#include "write/preamble.h"
#include "json/number.h"
#include "json/write.h"

#define CHUNK (512 * KIB)
#define HOST_PID 701

struct converter {
    struct relay relay;
    struct error *error;
    struct buffer text;
    bool has_events;
    struct combination *combination; /* NULL if the capture is a trace of its own */
    struct range window;
    int64_t shift;
    uint32_t pid, tid;

    uint64_t base_ns;
    uint32_t other_planes, lines;
    bool has_host, skips_line;
    uint32_t line_tid;
    range_list open; /* the spans around the latest on the line's own thread, outermost first */
    struct overflow overflow;               /* of the line */
    uint32_t earlier_overflow;              /* how many extra threads the lines before it have */
    VECTOR(struct xstat) args;              /* of the current event */
    uint32_t *arg_positions;                /* in those, beside the plane's table of stats */
    name_notes hidden_events, hidden_stats; /* of the plane */
    struct short_string span_head; /* a span's text up to its start, on the thread `head_tid` */
    size_t head_size;              /* 0 when it has to be made again */
    uint32_t head_tid;
};

static ALWAYS_INLINE struct buffer *begin_event(struct converter *converter, const char *phase)
{
    struct buffer *out = &converter->text;
    buffer_puts(out, converter->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    converter->has_events = true;
    buffer_puts(out, phase);
    buffer_puts(out, "\",\"pid\":");
    number_write(out, converter->pid, 0);
    return out;
}

static ALWAYS_INLINE bool end_event(struct converter *converter, const char *closers)
{
    buffer_puts(&converter->text, closers);
    return converter->text.size < CHUNK ||
           relay_write(&converter->relay, &converter->text, converter->error);
}

/* Names and ranks the current process or, with "thread", its current thread. */
static bool describe(struct converter *converter, const char *what, struct slice name,
                     uint32_t rank)
{
    struct short_string tid = what[0] == 't' ? format_short(",\"tid\":%" PRIu32, converter->tid)
                                             : (struct short_string){""};
    struct buffer *out = begin_event(converter, "M");
    buffer_printf(out, "%s,\"name\":\"%s_name\",\"args\":{\"name\":", tid.text, what);
    json_write_string(out, name.size > 0 ? name : slice_of("unnamed"));
    buffer_puts(out, "}}");
    buffer_printf(begin_event(converter, "M"),
                  "%s,\"name\":\"%s_sort_index\",\"args\":{\"sort_index\":%" PRIu32, tid.text, what,
                  rank);
    return end_event(converter, "}}");
}

/* Writes a span up to where the members of its args go. */
static struct buffer *begin_span(struct converter *converter, struct slice name, struct range time)
{
    struct buffer *out = &converter->text;
    if (converter->head_size == 0 || converter->head_tid != converter->tid) {
        converter->span_head = format_short(
            ",\n{\"ph\":\"X\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"ts\":", converter->pid,
            converter->tid);
        converter->head_size = strlen(converter->span_head.text);
        converter->head_tid = converter->tid;
    }
    buffer_add(out, slice_from((struct slice){converter->span_head.text, converter->head_size},
                               !converter->has_events));
    converter->has_events = true;
    number_write(out, time.start, 3);
    buffer_puts(out, ",\"dur\":");
    if (time.end > time.start)
        number_write(out, time.end - time.start, 3);
    else
        buffer_puts(out, "0.000001"); /* as TensorFlow writes an instant */
    buffer_puts(out, ",\"name\":");
    json_write_string(out, name);
    buffer_puts(out, ",\"args\":{");
    return out;
}

static void add_key(struct buffer *out, struct slice key)
{
    if (!slice_ends(buffer_slice(out), "{"))
        buffer_putc(out, ',');
    json_write_string(out, key);
    buffer_putc(out, ':');
}

static void add_arg(struct buffer *out, struct slice key, struct slice value)
{
    add_key(out, key);
    json_write_string(out, value);
}

static void begin_trace(struct converter *converter, struct slice record)
{
    buffer_printf(&converter->text, "{%.*s,\"displayTimeUnit\":\"ns\",", SLICE_ARGS(record));
    if (converter->base_ns > 0)
        buffer_printf(&converter->text, "\"baseTimeNanoseconds\":%" PRIu64 ",", converter->base_ns);
    buffer_puts(&converter->text, "\"traceEvents\":[");
}

static bool end_trace(struct converter *converter)
{
    buffer_puts(&converter->text, converter->combination ? "" : TRACE_ENDING);
    relay_write(&converter->relay, &converter->text, converter->error);
    bool ok = relay_finish(&converter->relay, converter->error);
    buffer_free(&converter->text);
    free(converter->args.items);
    free(converter->hidden_events.items);
    free(converter->hidden_stats.items);
    free(converter->arg_positions);
    free(converter->open.items);
    overflow_free(&converter->overflow);
    return ok;
}

/* xprof's trace viewer leaves these out too. */
static uint8_t is_hidden_stat(struct slice key)
{
    return key.size == 0 || slice_is(key, "_pt") || slice_is(key, "_p") || slice_is(key, "_ct") ||
           slice_is(key, "_c") || slice_is(key, "_r") || slice_is(key, "flops") ||
           slice_is(key, "program_id") || slice_is(key, "symbol_id");
}

static uint8_t is_hidden_event(struct slice name)
{
    return xla_is_internal(name);
}

static bool visit_plane(void *context, const struct xplane *plane)
{
    struct converter *converter = context;
    bool is_host = is_host_plane(plane) && !converter->has_host;
    converter->has_host |= is_host;
    converter->lines = 0;
    converter->pid = is_host ? HOST_PID
                     : is_device_plane(plane) && plane->id + 1 < HOST_PID
                         ? (uint32_t)plane->id + 1
                         : HOST_PID + ++converter->other_planes;
    free(converter->arg_positions);
    converter->arg_positions = calloc(plane->stats.all.count + 1, sizeof *converter->arg_positions);
    return (converter->arg_positions &&
            metadata_note_names(&plane->events, is_hidden_event, &converter->hidden_events) &&
            metadata_note_names(&plane->stats, is_hidden_stat, &converter->hidden_stats)) ||
           fail_memory(converter->error);
}

static struct slice name_of_line(const struct xline *line)
{
    return buffer_slice(line->display_name.size > 0 ? &line->display_name : &line->name);
}

static bool begin_process(struct converter *converter, struct slice name)
{
    if (!converter->combination)
        return describe(converter, "process", name, converter->pid);
    if (!relay_wait(&converter->relay, converter->error))
        return false;
    converter->pid = combination_process(converter->combination, converter->pid, name, NULL);
    return converter->pid != NONE;
}

static bool visit_line(void *context, const struct xplane *plane, const struct xline *line)
{
    struct converter *converter = context;
    converter->earlier_overflow += (uint32_t)converter->overflow.threads.count;
    overflow_free(&converter->overflow);
    converter->open.count = converter->head_size = 0;
    converter->tid = converter->line_tid =
        (uint32_t)(line->display_id ? line->display_id : line->id);
    converter->skips_line = slice_is(buffer_slice(&line->name), "Async XLA Ops");
    if (converter->lines++ == 0 && !begin_process(converter, buffer_slice(&plane->name)))
        return false;
    return converter->skips_line ||
           describe(converter, "thread", name_of_line(line), converter->lines);
}

static bool crosses(range_list *open, struct range time)
{
    while (open->count > 0 && VECTOR_LAST(open).end <= time.start)
        open->count--;
    return open->count > 0 && VECTOR_LAST(open).start < time.start &&
           VECTOR_LAST(open).end < time.end;
}

/* A span leaves its line's thread if it partly overlaps another, or Perfetto would drop it. */
static bool choose_thread(struct converter *converter, const struct xline *line, struct range time)
{
    range_list *open = &converter->open;
    if (!crosses(open, time)) {
        converter->tid = converter->line_tid;
        /* Lines are in order of start, but for a span that is not, the stack must not grow. */
        bool in_order = open->count == 0 || VECTOR_LAST(open).start <= time.start;
        return !in_order || VECTOR_PUSH(open, time) || fail_memory(converter->error);
    }
    size_t named = converter->overflow.threads.count;
    uint32_t number = overflow_place(&converter->overflow, time);
    if (number == NONE)
        return fail_memory(converter->error);
    converter->tid = FIRST_NEW_ID + converter->earlier_overflow + number;
    if (number < named)
        return true;
    struct short_string name =
        format_short("%.*s (overlapping)", SLICE_ARGS(utf8_prefix(name_of_line(line), 64)));
    return describe(converter, "thread", slice_of(name.text), converter->lines);
}

static void write_number(struct buffer *out, const struct xstat *stat)
{
    double real;
    memcpy(&real, &stat->number, sizeof real);
    if (stat->type == STAT_DOUBLE)
        buffer_puts(out, format_short("%g", real).text);
    else if (stat->type == STAT_INT || stat->number <= INT64_MAX)
        number_write(out, (int64_t)stat->number, 0);
    else
        buffer_printf(out, "%" PRIu64, stat->number);
}

/* Adds a stat that is shown to the event's args. Of two with one id, the later counts. */
static ALWAYS_INLINE bool collect_stat(struct converter *converter, const struct xstat *stat)
{
    if (stat->type == 0 || converter->hidden_stats.items[stat->entry])
        return true;
    /* The positions are never reset, so one may be from an earlier event. */
    uint32_t *at = &converter->arg_positions[stat->entry];
    if (*at < converter->args.count && converter->args.items[*at].id == stat->id) {
        converter->args.items[*at] = *stat;
        return true;
    }
    *at = (uint32_t)converter->args.count;
    return VECTOR_PUSH(&converter->args, *stat);
}

static bool collect_stats(struct converter *converter, const struct xplane *plane,
                          const struct xevent *event)
{
    converter->args.count = 0;
    struct slice metadata = event->metadata;
    for (struct xstat stat; xstat_next(plane, &metadata, METADATA_STAT, &stat);)
        if (!collect_stat(converter, &stat))
            return false;
    VECTOR_EACH (const struct xstat, stat, &event->stats)
        if (!collect_stat(converter, stat))
            return false;
    return true;
}

static void add_stat(struct buffer *out, const struct xstat *stat)
{
    if (stat->type == STAT_STRING || stat->type == STAT_REF) {
        add_arg(out, stat->key, stat->text);
    } else if (stat->has_bytes) {
        add_arg(out, stat->key, slice_of("<opaque bytes>"));
    } else {
        add_key(out, stat->key);
        buffer_putc(out, '"');
        write_number(out, stat);
        buffer_putc(out, '"');
    }
}

static bool visit_event(void *context, const struct xplane *plane, const struct xline *line,
                        const struct xevent *event)
{
    struct converter *converter = context;
    struct slice name = event->name;
    if (converter->skips_line || converter->hidden_events.items[event->entry])
        return true;
    struct short_string placeholder;
    if (name.size == 0) {
        placeholder = unknown_event_name(event);
        name = slice_of(placeholder.text);
    }
    struct slice display_name = event->display_name;
    if (!collect_stats(converter, plane, event))
        return fail_memory(converter->error);
    struct slice shown = display_name.size > 0 ? display_name : name;
    VECTOR_EACH (const struct xstat, arg, &converter->args)
        if (slice_is(arg->key, "step_name") && arg->text.size > 0)
            shown = arg->text;

    uint64_t start_ps = (line->timestamp_ns - converter->base_ns) * 1000 + event->offset_ps;
    struct range time = in_nanoseconds(start_ps, event->duration_ps);
    if (time.end < converter->window.start || time.start >= converter->window.end)
        return true;
    time = (struct range){time.start - converter->shift, time.end - converter->shift};
    if (!choose_thread(converter, line, time))
        return false;
    struct buffer *out = begin_span(converter, shown, time);
    if (converter->tid != converter->line_tid)
        buffer_printf(out, "\"original tid\":%" PRIu32, converter->line_tid);
    if (display_name.size > 0)
        add_arg(out, slice_of("long_name"), name);
    VECTOR_EACH (const struct xstat, arg, &converter->args)
        add_stat(out, arg);
    return end_event(converter, "}}");
}

bool xspace_to_json(struct proto_stream *stream, const struct xspace_scan *scan,
                    struct slice record, struct sink *sink, unsigned threads)
{
    struct converter converter = {.relay = {sink, threads},
                                  .error = stream->error,
                                  .window = {INT64_MIN, INT64_MAX},
                                  .base_ns = scan->base_ns};
    struct xvisitor visitor = {&converter, visit_plane, visit_line, visit_event, NULL};
    begin_trace(&converter, record);
    xspace_walk(stream, &visitor);
    return end_trace(&converter);
}

bool xspace_to_combination(struct proto_stream *stream, const struct xspace_scan *scan,
                           struct range window, int64_t shift, struct combination *all,
                           unsigned threads)
{
    struct converter converter = {{&all->sink, threads},   stream->error,    .has_events = true,
                                  .combination = all,      .window = window, .shift = shift,
                                  .base_ns = scan->base_ns};
    struct xvisitor visitor = {&converter, visit_plane, visit_line, visit_event, NULL};
    xspace_walk(stream, &visitor);
    return end_trace(&converter);
}

static bool convert_device(struct converter *converter, struct slice entry)
{
    struct slice device = proto_get(entry, ENTRY_VALUE).bytes;
    converter->pid = (uint32_t)proto_get(entry, ENTRY_KEY).value;
    bool ok = describe(converter, "process", proto_get(device, DEVICE_NAME).bytes, converter->pid);
    for (struct proto_field field; ok && proto_next(&device, &field);) {
        if (field.number != DEVICE_RESOURCE)
            continue;
        struct slice resource = proto_get(field.bytes, ENTRY_VALUE).bytes;
        converter->tid = (uint32_t)proto_get(field.bytes, ENTRY_KEY).value;
        ok =
            describe(converter, "thread", proto_get(resource, RESOURCE_NAME).bytes, converter->tid);
    }
    return ok;
}

static bool convert_event(struct converter *converter, struct slice event)
{
    converter->head_size = 0;
    converter->pid = (uint32_t)proto_get(event, OLD_EVENT_DEVICE).value;
    converter->tid = (uint32_t)proto_get(event, OLD_EVENT_RESOURCE).value;
    struct range time = in_nanoseconds(proto_get(event, OLD_EVENT_START).value,
                                       proto_get(event, OLD_EVENT_DURATION).value);
    struct buffer *out = begin_span(converter, proto_get(event, OLD_EVENT_NAME).bytes, time);
    for (struct proto_field field; proto_next(&event, &field);)
        if (field.number == OLD_EVENT_ARG)
            add_arg(out, proto_get(field.bytes, ENTRY_KEY).bytes,
                    proto_get(field.bytes, ENTRY_VALUE).bytes);
    return end_event(converter, "}}");
}

bool tf1_trace_to_json(struct proto_stream *stream, struct slice record, struct sink *sink,
                       unsigned threads)
{
    struct converter converter = {.relay = {sink, threads}, .error = stream->error};
    struct region trace = stream_whole_file(stream);
    begin_trace(&converter, record);
    bool ok = true;
    for (struct proto_field field; ok && tf1_trace_next(stream, &trace, &field);)
        ok = (field.number == TRACE_DEVICE ? convert_device : convert_event)(&converter,
                                                                             field.bytes);
    return end_trace(&converter);
}
