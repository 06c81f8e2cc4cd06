#include "import/chrome.h"

#include "base/text.h"
#include "import/chrome_stages.h"
#include "json/number.h"
#include "json/write.h"

/* An id that has to be looked up in the table of ids, which only the committing thread may do. */
#define ID_PENDING UINT32_MAX

struct importer {
    const struct chrome_options *options;
    struct builder builder;
    struct json_notes *notes;
    uint64_t last_span_line;
    day_list days;
    struct map day_numbers;
    /* The day of the event before: its place in `days`, and how many lie before it. */
    uint32_t day;
    int64_t date;
    struct map category_numbers;
    uint32_t recent_tracks[256]; /* by the low bits of their tid */
    edge_list edges;
    struct buffer name; /* room for one that had to be decoded */
};

/* What any thread can work out about an event, so that committing it is quick. */
struct entry {
    struct event_info info;
    struct track_key track;
    uint64_t category_key;
    uint32_t id, correlation; /* of a Python frame: its own id, and its parent's */
    unsigned spelling;
};

struct prepared {
    VECTOR(struct entry) entries;
    struct tally flags[FLAG_COUNT];
    int64_t largest_flow_id;
    /* A trace has few distinct calls and kernels, and finding a kind means searching the name. */
    struct known_name {
        uint64_t hash;
        enum kind kind;
    } names[1024];
    struct known_shape {
        uint64_t shape;
        struct event_info info;
    } shapes[2048];
};

bool event_in_categories(const struct event *event, struct slice list)
{
    struct slice category = event_text(event, FIELD_CAT);
    for (struct slice item; slice_split(&list, ',', &item);)
        if (item.size == category.size && strncasecmp(item.at, category.at, item.size) == 0)
            return true;
    return false;
}

static ALWAYS_INLINE uint32_t narrow_id(const struct event *event, enum field field)
{
    int64_t id;
    if (!event_is_set(event, field))
        return 0;
    /* A repair takes the quotes off a correlation id, and puts -1 for one that is no number. */
    bool is_correlation = field == ARG_CORRELATION;
    if (!LIKELY(padded_read_whole(
            is_correlation ? event_text(event, field) : event_value(event, field), &id)))
        return id_is_bad(event, field) ? 0 : ID_PENDING;
    if (is_correlation && id == -1)
        return 0;
    return id >= 0 && id < FIRST_WIDE_ID ? (uint32_t)id : ID_PENDING;
}

/* Makes the distinctions that only the model needs, and that a second pass can do without. */
static enum kind refine_kind(const struct importer *importer, struct prepared *prepared,
                             enum kind kind, struct slice name)
{
    bool with_names = importer->options->import.with_names;
    if (with_names && kind == KIND_PYTHON && slice_is(name, "Python GC"))
        return KIND_GARBAGE_COLLECTION;
    if (kind != KIND_RUNTIME && !(with_names && kind == KIND_KERNEL))
        return kind;
    uint64_t hash = (hash_bytes(name) ^ (uint64_t)kind << 1) | 1;
    struct known_name *known = &prepared->names[(hash >> 1) % COUNT_OF(prepared->names)];
    if (known->hash != hash)
        *known = (struct known_name){hash, kind == KIND_RUNTIME ? kind_of_call(name)
                                           : is_communication_kernel_name(name)
                                               ? KIND_COMMUNICATION_KERNEL
                                               : KIND_KERNEL};
    return known->kind;
}

static ALWAYS_INLINE void find_info(const struct importer *importer, struct prepared *prepared,
                                    const struct event *event, struct event_info *info)
{
    struct known_shape *known = &prepared->shapes[event->shape % COUNT_OF(prepared->shapes)];
    if (event->shape != 0 && known->shape == event->shape) {
        *info = known->info;
        event_info_retime(event, info);
        return;
    }
    event_info_of(event, info);
    info->kind = refine_kind(importer, prepared, info->kind, event_text(event, FIELD_NAME));
    if (event->shape != 0 && info_holds_for_shape(event, info))
        *known = (struct known_shape){event->shape, *info};
}

static void prepare_entry(const struct importer *importer, const struct event *event,
                          struct entry *entry, struct prepared *prepared)
{
    struct event_info *info = &entry->info;
    find_info(importer, prepared, event, info);
    entry->track = track_key_of(event);
    entry->spelling = event_is_number(event, FIELD_PID) + 2U * event_is_number(event, FIELD_TID);
    /* Kineto's categories are told apart by their place in a table, which spares hashing them. */
    bool is_in_table = info->category && info->category->size > 0;
    entry->category_key =
        is_in_table ? (uintptr_t)info->category : hash_bytes(event_text(event, FIELD_CAT));
    if (kind_in(info->kind, PYTHON_KINDS)) {
        entry->id = narrow_id(event, ARG_PYTHON_ID);
        entry->correlation = narrow_id(event, ARG_PYTHON_PARENT);
    } else if (is_span_phase(info->phase)) {
        entry->id = narrow_id(event, external_id_field(event));
        entry->correlation = narrow_id(event, ARG_CORRELATION);
    }
    int64_t flow_id;
    if (is_flow_phase(info->phase) && !info_has(info, FLAG_WIDE_FLOW_ID) &&
        padded_read_whole(event_value(event, FIELD_ID), &flow_id))
        prepared->largest_flow_id = MAX(prepared->largest_flow_id, flow_id);

    struct tally once = {1, (uint64_t)MAX(info->duration, 0), {.line = event->line}};
    for (uint64_t flags = info->flags; flags; flags &= flags - 1)
        tally_add(&prepared->flags[__builtin_ctzll(flags)], once);
}

static bool prepare(const void *context, void *state, const struct batch *batch,
                    struct error *error)
{
    struct prepared *prepared = state;
    memset(prepared->flags, 0, sizeof prepared->flags);
    if (!VECTOR_RESERVE(&prepared->entries, batch->count))
        return fail_memory(error);
    for (size_t i = 0; i < batch->count; i++)
        prepare_entry(context, &batch->events[i], &prepared->entries.items[i], prepared);
    return true;
}

static void release(void *state)
{
    free(((struct prepared *)state)->entries.items);
}

static bool count_day(struct importer *importer, int64_t start, uint64_t line)
{
    day_list *days = &importer->days;
    if (days->count == 0 || start / DAY != importer->date) {
        importer->date = start / DAY;
        importer->day = map_get(&importer->day_numbers, (uint64_t)importer->date);
        if (importer->day == NONE) {
            importer->day = (uint32_t)days->count;
            if (!VECTOR_PUSH(days, (struct day){NO_RANGE, 0, line}) ||
                !map_put(&importer->day_numbers, (uint64_t)importer->date, importer->day))
                return false;
        }
    }
    struct day *day = &days->items[importer->day];
    range_include(&day->starts, start, start);
    day->count++;
    return true;
}

static bool count_category(struct importer *importer, const struct event *event, uint64_t hash)
{
    struct json_notes *notes = importer->notes;
    uint32_t number = map_get(&importer->category_numbers, hash);
    if (number == NONE && notes->categories.names.ends.count < MAX_CATEGORIES) {
        number =
            names_add(&notes->categories.names, utf8_prefix(event_text(event, FIELD_CAT), 256));
        if (number == NONE || !map_put(&importer->category_numbers, hash, number))
            return false;
    }
    notes->categories.bytes[MIN(number, MAX_CATEGORIES)] += event->size;
    return true;
}

static bool add_line_gap(struct importer *importer, uint64_t line)
{
    struct buffer *gaps = &importer->notes->line_gaps;
    uint64_t gap = line - importer->last_span_line;
    for (; gap >= 0x80; gap >>= 7)
        buffer_putc(gaps, (char)(gap | 0x80));
    buffer_putc(gaps, (char)gap);
    importer->last_span_line = line;
    return !gaps->failed;
}

static ALWAYS_INLINE bool settle_id(struct builder *builder, const struct event *event,
                                    enum field field, uint32_t *id)
{
    return *id != ID_PENDING ||
           ids_intern(&builder->trace->ids, event_value(event, field), id, builder->error);
}

static unsigned flags_of(const struct importer *importer, const struct event *event,
                         const struct event_info *info)
{
    struct slice dropped = importer->options->dropped;
    bool is_void = !info->timed || (dropped.size > 0 && event_in_categories(event, dropped));
    return (is_void ? SPAN_VOID : 0U) | (info->is_annotation ? SPAN_ANNOTATION : 0U) |
           (info_has(info, FLAG_SYNONYM) ? SPAN_SYNONYM : 0U) |
           (info->category && info->category->is_foreign ? SPAN_FOREIGN : 0U) |
           (event_has(event, ARG_ORIGINAL_TID) ? SPAN_WAS_MOVED : 0U);
}

/* Reads what only some kinds of span have. */
static bool read_particulars(struct importer *importer, const struct event *event,
                             struct new_span *span)
{
    struct builder *builder = &importer->builder;
    struct trace *trace = builder->trace;
    struct slice name = event_text(event, FIELD_NAME);
    if (span->kind == KIND_STEP) {
        span->step_label = slice_of("step");
        step_number_of(name, &span->step_number);
    } else if (span->kind == KIND_ITERATION) {
        span->step_label = slice_of(iteration_label(name));
        span->step_number = -1;
    } else if (kind_in(span->kind, CALL_KINDS) && !trace->backend) {
        trace->backend = backend_of_call(event_text(event, FIELD_CAT), name);
    } else if (kind_in(span->kind, DEVICE_KINDS) &&
               builder_track(builder, span->track)->device == NONE) {
        if (!trace->backend)
            trace->backend = backend_of_device_category(event_text(event, FIELD_CAT));
        return builder_set_device(builder, span->track, read_device(event), EMPTY_SLICE);
    } else if (span->kind == KIND_OTHER && trace->has_names) {
        return read_converted_xla_event(builder, event, span);
    }
    return true;
}

/* 0 only for a field that is missing or empty. */
static uint32_t hash_of_text(const struct event *event, enum field field)
{
    struct slice text = event_text(event, field);
    return text.size > 0 ? (uint32_t)hash_bytes(text) | 1 : 0;
}

static bool add_span(struct importer *importer, const struct event *event,
                     const struct entry *entry, uint32_t track)
{
    struct builder *builder = &importer->builder;
    const struct event_info *info = &entry->info;
    struct new_span span = {
        .time = {info->start, info->start + (info->phase == 'X' ? info->duration : 0)},
        .track = track,
        .kind = info->kind,
        .flags = flags_of(importer, event, info),
        .external_id = entry->id,
        .correlation = entry->correlation,
        .frame_id = (uint16_t)entry->id,
        .frame_parent = (uint16_t)entry->correlation,
    };
    if (!kind_in(span.kind, PYTHON_KINDS) &&
        !(settle_id(builder, event, external_id_field(event), &span.external_id) &&
          settle_id(builder, event, ARG_CORRELATION, &span.correlation)))
        return false;
    if (span.flags & SPAN_WAS_MOVED)
        builder_track(builder, track)->home = track_home_of(event);
    if (builder->trace->has_names)
        read_name(builder, event, &importer->name, &span);
    if (info->phase != 'X') {
        struct span_edge edge = {(uint32_t)builder->trace->spans.count,
                                 hash_of_text(event, FIELD_NAME), hash_of_text(event, FIELD_CAT)};
        if (!VECTOR_PUSH(&importer->edges, edge))
            return false;
    }
    if (importer->name.failed || !read_particulars(importer, event, &span) ||
        !add_line_gap(importer, event->line) || !builder_add_span(builder, &span))
        return false;
    if (kind_in(span.kind, KIND_BIT(KIND_OPERATOR) | KIND_BIT(KIND_SYNC_EVENT)) &&
        !note_causality(importer->notes, builder->trace, event))
        return false;
    return !kind_in(span.kind, COLLECTIVE_KINDS | COMMUNICATION_KERNEL_KINDS) ||
           add_collective(builder, event);
}

/* As in {"ph": "M", "name": "thread_name", "args": {"name": ...}}. */
static bool add_metadata(struct importer *importer, const struct event *event, uint32_t track)
{
    struct tracks *tracks = &importer->builder.trace->tracks;
    bool names_thread = slice_is(event_text(event, FIELD_NAME), "thread_name");
    if (!names_thread && !slice_is(event_text(event, FIELD_NAME), "process_name"))
        return true;
    struct slice value = json_member(event_value(event, FIELD_ARGS), "name");
    if (!json_is_string(value))
        return true;
    importer->name.size = 0;
    json_decode(&importer->name, without_quotes(value));
    struct slice name = buffer_slice(&importer->name);
    return !importer->name.failed &&
           (names_thread ? tracks_name_thread(tracks, track, name)
                         : tracks_name_process(tracks, tracks->all.items[track].key.pid, name));
}

static uint32_t track_of(struct importer *importer, struct track_key key, const struct event *event)
{
    struct tracks *tracks = &importer->builder.trace->tracks;
    uint32_t *recent =
        &importer->recent_tracks[(uint64_t)key.tid % COUNT_OF(importer->recent_tracks)];
    if (*recent < tracks->all.count && track_key_equal(tracks->all.items[*recent].key, key))
        return *recent;
    *recent = tracks_find(tracks, key);
    if (*recent == NONE)
        *recent = tracks_add(tracks, key, event_value(event, FIELD_PID),
                             event_value(event, FIELD_TID), importer->builder.error);
    return *recent;
}

/* Once it has stopped keeping flows it never starts again, so those that it has are the first. */
static bool keeps_flows(const struct importer *importer)
{
    const struct tally *flags = importer->notes->flags;
    bool is_pytorch =
        flags[FLAG_KINETO].count + flags[FLAG_LEGACY].count + flags[FLAG_WINDOW].count > 0;
    return importer->options->keeps_flows == FLOWS_ALWAYS ||
           (importer->options->keeps_flows == FLOWS_UNLESS_PYTORCH && !is_pytorch);
}

static bool add_flow(struct importer *importer, const struct event *event,
                     const struct event_info *info, uint32_t track)
{
    /* Perfetto reads an id in quotes as hex. */
    struct slice id = id_value(event);
    int64_t number;
    uint64_t key = info_has(info, FLAG_WIDE_FLOW_ID) ? hash_bytes(id)
                   : json_is_string(id)              ? strtoull(id.at + 1, NULL, 16)
                   : padded_read_whole(id, &number)  ? (uint64_t)number
                                                     : 0;
    /*
     * Ids mostly rise through a file. A sum keeps them in that order, which makes them quick to
     * sort.
     */
    key += hash_pair(hash_bytes(event_text(event, FIELD_CAT)),
                     hash_bytes(event_text(event, FIELD_NAME)));
    struct slice dropped = importer->options->dropped;
    bool counts = !info_has(info, FLAG_EMPTY_HANDED) &&
                  !(dropped.size > 0 && event_in_categories(event, dropped));
    struct flow_event flow = {info->start, key, track, (char)(counts ? info->phase : 0),
                              flow_binds_to_next(event)};
    return importer->notes->flows.count < NONE && VECTOR_PUSH(&importer->notes->flows, flow);
}

static bool note_instant(struct json_notes *notes, uint32_t track, int64_t time)
{
    int64_t *first = FIND_OR_ADD(&notes->instant_times, &notes->first_instants, track, time);
    if (first)
        *first = MIN(*first, time);
    return first;
}

static bool add_event(struct importer *importer, const struct event *event,
                      const struct entry *entry)
{
    struct builder *builder = &importer->builder;
    struct json_notes *notes = importer->notes;
    const struct event_info *info = &entry->info;
    uint32_t track = track_of(importer, entry->track, event);
    if (track == NONE || !count_category(importer, event, entry->category_key) ||
        (info->timed && !count_day(importer, info->start, event->line)))
        return false;
    builder_track(builder, track)->spellings |= BIT(entry->spelling);
    if (notes->events++ == 0) {
        notes->starts_with_call = kind_in(info->kind, CALL_KINDS);
        notes->starts_with_metadata = info->phase == 'M';
    }
    if (slice_is(event_text(event, FIELD_NAME), "[memory]") && info->timed) {
        builder_track(builder, track)->kinds |= KIND_BIT(KIND_MEMORY);
        if (builder->trace->has_names && !add_memory_event(builder, event, track, info->start))
            return false;
    }
    if (is_span_phase(info->phase))
        return add_span(importer, event, entry, track);
    if (info_has(info, FLAG_WIDE_FLOW_ID) &&
        names_add(&notes->wide_flow_ids, id_value(event)) == NONE)
        return false;
    if (is_flow_phase(info->phase))
        return !keeps_flows(importer) || add_flow(importer, event, info, track);
    if (is_one_of(info->phase, "iIR") && info->timed && keeps_flows(importer) &&
        !note_instant(notes, track, info->start))
        return false;
    if (info_has(info, FLAG_WINDOW) && info->timed && event_text(event, FIELD_NAME).at[0] == 'R')
        notes->window_end = MAX(notes->window_end, info->start);
    return info->phase != 'M' || add_metadata(importer, event, track);
}

static bool commit(void *context, void *state, const struct batch *batch, struct error *error)
{
    struct importer *importer = context;
    struct json_notes *notes = importer->notes;
    struct prepared *prepared = state;
    for (enum event_flag flag = 0; flag < FLAG_COUNT; flag++)
        tally_add(&notes->flags[flag], prepared->flags[flag]);
    notes->largest_flow_id = MAX(notes->largest_flow_id, prepared->largest_flow_id);
    importer->builder.error = error;
    for (size_t i = 0; i < batch->count; i++)
        if (!add_event(importer, &batch->events[i], &prepared->entries.items[i]))
            return fail_memory(error); /* unless a limit has been reported already */
    return true;
}

static bool finish(struct importer *importer)
{
    struct json_notes *notes = importer->notes;
    struct builder *builder = &importer->builder;
    struct trace *trace = builder->trace;
    notes->header = header_read(&notes->reading.document);
    trace->base = notes->header.base;
    trace->lacks_ids = notes->header.is_lean;
    if (notes->flags[FLAG_LEGACY].count > 0)
        trace->producer = PRODUCER_LEGACY;
    else if (notes->flags[FLAG_KINETO].count > 0 || notes->flags[FLAG_WINDOW].count > 0)
        trace->producer = PRODUCER_KINETO;
    if (!settle_times(trace, notes, &importer->days, &importer->edges))
        return fail_memory(builder->error);
    return name_devices(builder, notes->header.devices) && builder_finish(builder);
}

bool import_chrome(struct source *source, const struct chrome_options *options, struct trace *trace,
                   struct json_notes *notes, struct error *error)
{
    struct importer importer = {options, {trace, options->import, error}, notes};
    struct consumer consumer = {&importer, sizeof(struct prepared), prepare, commit, release};
    notes->window_end = INT64_MIN;
    bool ok = builder_start(&importer.builder) &&
              reader_run(source, &options->reader, &consumer, &notes->reading, error);
    importer.builder.error = error;
    ok = ok && finish(&importer);
    builder_free(&importer.builder);
    free(importer.days.items);
    free(importer.edges.items);
    map_free(&importer.day_numbers);
    map_free(&importer.category_numbers);
    buffer_free(&importer.name);
    return ok;
}

uint64_t line_of_span(const struct json_notes *notes, size_t position)
{
    uint64_t line = 0;
    const unsigned char *gap = (const unsigned char *)notes->line_gaps.data;
    for (size_t span = 0, shift = 0; span <= position; gap++) {
        line += (uint64_t)(*gap & 0x7f) << shift;
        span += *gap < 0x80;
        shift = *gap < 0x80 ? 0 : shift + 7;
    }
    return line;
}

void json_notes_free(struct json_notes *notes)
{
    reading_free(&notes->reading);
    free(notes->sync_events.items);
    free(notes->backward_roots.items);
    free(notes->flows.items);
    map_free(&notes->first_instants);
    free(notes->instant_times.items);
    names_free(&notes->wide_flow_ids);
    names_free(&notes->categories.names);
    buffer_free(&notes->line_gaps);
}
