#include "import/chrome.h"

#include "base/text.h"
#include "json/number.h"

/* An id that has to be looked up in the table of ids, which only the committing thread may do. */
#define ID_PENDING UINT32_MAX

struct importer {
    const struct import_options *options;
    struct trace *trace;
    uint64_t last_span_line;
    struct map day_numbers;
    uint32_t day; /* that of the event before */
    struct map category_numbers;
    uint32_t recent_tracks[256]; /* by the low bits of their tid */
};

/* What any thread can work out about an event, so that committing it is quick. */
struct entry {
    struct event_info info;
    struct track_key track;
    uint64_t category_key;
    uint32_t id, correlation;
    unsigned spelling;
};

struct prepared {
    VECTOR(struct entry) entries;
    struct tally marks[FLAG_COUNT];
    int64_t largest_flow_id;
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
    bool narrow = !event_is_string(event, field) &&
                  padded_read_whole(event_value(event, field), &id) && id >= 0 &&
                  id < FIRST_WIDE_ID;
    return narrow ? (uint32_t)id : ID_PENDING;
}

static void prepare_entry(const struct event *event, struct entry *entry, struct prepared *prepared)
{
    struct event_info *info = &entry->info;
    event_info_of(event, info);
    entry->track = track_key_of(event);
    entry->spelling = track_spelling_of(event);
    /* Kineto's categories are told apart by their place in a table, which spares hashing them. */
    bool is_kinetos = info->category && info->category->name;
    entry->category_key =
        is_kinetos ? (uintptr_t)info->category : hash_bytes(event_text(event, FIELD_CAT));
    if (BIT(info->kind) & PYTHON_KINDS) {
        entry->id =
            narrow_id(event, ARG_PYTHON_PARENT) << 16 | (narrow_id(event, ARG_PYTHON_ID) & 0xffff);
    } else if (info->phase == 'X') {
        entry->id = narrow_id(event, external_id_field(event));
        entry->correlation = narrow_id(event, ARG_CORRELATION);
    }
    int64_t flow_id;
    if (is_flow_phase(info->phase) && !(info->marks & BIT(FLAG_WIDE_FLOW_ID)) &&
        padded_read_whole(event_value(event, FIELD_ID), &flow_id))
        prepared->largest_flow_id = MAX(prepared->largest_flow_id, flow_id);

    struct tally once = {1, (uint64_t)MAX(info->duration, 0), {.line = event->line}};
    for (uint32_t marks = info->marks; marks; marks &= marks - 1)
        tally_add(&prepared->marks[__builtin_ctz(marks)], once);
}

static bool prepare(const void *context, void *state, const struct batch *batch,
                    struct error *error)
{
    (void)context;
    struct prepared *prepared = state;
    memset(prepared->marks, 0, sizeof prepared->marks);
    if (!VECTOR_RESERVE(&prepared->entries, batch->count))
        return fail_memory(error);
    for (size_t i = 0; i < batch->count; i++)
        prepare_entry(&batch->events[i], &prepared->entries.items[i], prepared);
    return true;
}

static void release(void *state)
{
    free(((struct prepared *)state)->entries.items);
}

static bool count_day(struct importer *importer, int64_t start, uint64_t line)
{
    struct trace *trace = importer->trace;
    if (trace->days.count == 0 ||
        start / DAY != trace->days.items[importer->day].starts.start / DAY) {
        importer->day = map_get(&importer->day_numbers, (uint64_t)(start / DAY));
        if (importer->day == NONE) {
            importer->day = (uint32_t)trace->days.count;
            if (!VECTOR_PUSH(&trace->days, (struct day){NO_RANGE, 0, line}) ||
                !map_put(&importer->day_numbers, (uint64_t)(start / DAY), importer->day))
                return false;
        }
    }
    struct day *day = &trace->days.items[importer->day];
    range_include(&day->starts, start, start);
    day->count++;
    return true;
}

static bool count_category(struct importer *importer, const struct event *event, uint64_t hash)
{
    struct trace *trace = importer->trace;
    uint32_t number = map_get(&importer->category_numbers, hash);
    if (number == NONE && trace->categories.ends.count < MAX_CATEGORIES) {
        number = names_add(&trace->categories, utf8_prefix(event_text(event, FIELD_CAT), 256));
        if (number == NONE || !map_put(&importer->category_numbers, hash, number))
            return false;
    }
    trace->category_bytes[MIN(number, MAX_CATEGORIES)] += event->size;
    return true;
}

static ALWAYS_INLINE bool settle_id(struct trace *trace, const struct event *event,
                                    enum field field, uint32_t *id, struct error *error)
{
    return *id != ID_PENDING || ids_intern(&trace->ids, event_value(event, field), id, error);
}

static float metric(const struct event *event, enum field field)
{
    int64_t millionths;
    if (number_read(event_text(event, field), 6, &millionths) == NUMBER_INVALID)
        return -1;
    return (float)((double)millionths / 1e6);
}

static bool add_detail(struct trace *trace, const struct event *event, struct error *error)
{
    if (trace->kernel_names.ends.count == MAX_KERNEL_NAMES)
        return fail_limit(error, "it has more kernel names than the limit of %s",
                          format_number(MAX_KERNEL_NAMES).text);
    int64_t device;
    bool has_device =
        field_is_device(event, event_is_set(event, ARG_DEVICE) ? ARG_DEVICE : FIELD_PID, &device);
    struct kernel_detail detail = {names_add(&trace->kernel_names, event_text(event, FIELD_NAME)),
                                   has_device ? (int32_t)device : -1,
                                   metric(event, ARG_BLOCKS_PER_SM), metric(event, ARG_OCCUPANCY)};
    return detail.name != NONE && VECTOR_PUSH(&trace->details, detail);
}

/* Sets a span's ref, adding to the side tables. */
static bool add_references(struct importer *importer, const struct event *event,
                           struct entry *entry, uint32_t *ref, struct error *error)
{
    struct trace *trace = importer->trace;
    enum kind kind = entry->info.kind;
    if (BIT(kind) & PYTHON_KINDS) {
        *ref = entry->id;
        return true;
    }
    if (!settle_id(trace, event, external_id_field(event), &entry->id, error) ||
        !settle_id(trace, event, ARG_CORRELATION, &entry->correlation, error))
        return false;
    if (BIT(kind) & CALL_KINDS) {
        *ref = (uint32_t)trace->calls.count;
        return VECTOR_PUSH(&trace->calls, (struct runtime_call){entry->id, entry->correlation});
    }
    if (BIT(kind) & DEVICE_KINDS) {
        *ref = (uint32_t)trace->device_ops.count;
        return VECTOR_PUSH(&trace->device_ops,
                           (struct device_op){entry->id, entry->correlation, NONE}) &&
               (!importer->options->with_details || add_detail(trace, event, error));
    }
    *ref = entry->id;
    if (kind != KIND_STEP)
        return true;
    struct step step = {.span = (uint32_t)trace->spans.count, .device = NO_RANGE};
    step_number_of(event_text(event, FIELD_NAME), &step.number);
    return VECTOR_PUSH(&trace->steps, step);
}

static bool add_line_gap(struct importer *importer, uint64_t line)
{
    struct buffer *gaps = &importer->trace->line_gaps;
    uint64_t gap = line - importer->last_span_line;
    for (; gap >= 0x80; gap >>= 7)
        buffer_putc(gaps, (char)(gap | 0x80));
    buffer_putc(gaps, (char)gap);
    importer->last_span_line = line;
    return !gaps->failed;
}

static bool add_span(struct importer *importer, const struct event *event, struct entry *entry,
                     uint32_t track, struct error *error)
{
    const struct import_options *options = importer->options;
    struct trace *trace = importer->trace;
    struct event_info *info = &entry->info;
    if (trace->spans.count == MAX_SPANS)
        return fail_limit(error, "it has more spans than the limit of %s",
                          format_number(MAX_SPANS).text);
    if (options->keep_synonyms && (info->marks & BIT(FLAG_SYNONYM))) {
        info->kind = KIND_OTHER_COLLECTIVE;
        info->unseen = info->category && info->category->is_annotation;
    }
    bool is_void =
        !info->timed || (options->dropped.size > 0 && event_in_categories(event, options->dropped));
    unsigned flags = (is_void ? SPAN_VOID : 0U) | (info->unseen ? SPAN_UNSEEN : 0U) |
                     (event_has(event, ARG_ORIGINAL_TID) ? SPAN_ASIDE : 0U);
    uint32_t ref = 0;
    if (!add_references(importer, event, entry, &ref, error) ||
        !add_line_gap(importer, event->line) || !VECTOR_RESERVE(&trace->spans, 1))
        return false;
    struct span *span = &trace->spans.items[trace->spans.count++];
    span->start = info->start;
    span->end = info->start + info->duration;
    span->ref = ref;
    span->track = track % MAX_TRACKS;
    span->kind = info->kind % 32U;
    span->flags = flags % 512U;
    trace_track(trace, track)->capacity++;
    if (flags & SPAN_ASIDE)
        trace_track(trace, track)->home = track_home_of(event);
    return true;
}

/* Keeps the name in {"name": "thread_name", "args": {"name": ...}}, to name sibling tracks by. */
static bool add_thread_name(struct trace *trace, const struct event *event, uint32_t track)
{
    struct strict parser = {.scanner = scanner_chosen()};
    struct event args;
    struct slice text = event_value(event, FIELD_ARGS);
    if (text.at[0] != '{' || !strict_event(&parser, text.at, &args) ||
        !event_is_string(&args, FIELD_NAME) || trace_track(trace, track)->name != NONE)
        return true;
    trace_track(trace, track)->name =
        names_add(&trace->tracks.texts, event_text(&args, FIELD_NAME));
    return trace_track(trace, track)->name != NONE;
}

static uint32_t track_of(struct importer *importer, struct track_key key, const struct event *event,
                         struct error *error)
{
    struct tracks *tracks = &importer->trace->tracks;
    uint32_t *recent =
        &importer->recent_tracks[(uint64_t)key.tid % COUNT_OF(importer->recent_tracks)];
    if (*recent >= tracks->all.count || !track_key_equal(tracks->all.items[*recent].key, key))
        *recent = tracks_find_or_add(tracks, key, event, error);
    return *recent;
}

static bool add_event(struct importer *importer, const struct event *event, struct entry *entry,
                      struct error *error)
{
    struct trace *trace = importer->trace;
    const struct event_info *info = &entry->info;
    uint32_t track = track_of(importer, entry->track, event, error);
    if (track == NONE || !count_category(importer, event, entry->category_key) ||
        (info->timed && !count_day(importer, info->start, event->line)))
        return false;
    trace_track(trace, track)->spellings |= BIT(entry->spelling);
    if (trace->events++ == 0) {
        trace->starts_with_call = BIT(info->kind) & CALL_KINDS;
        trace->starts_with_metadata = info->phase == 'M';
    }
    if (info->phase == 'X')
        return add_span(importer, event, entry, track, error);
    if (info->marks & BIT(FLAG_WIDE_FLOW_ID))
        return names_add(&trace->wide_flow_ids, event_value(event, FIELD_ID)) != NONE;
    if ((info->marks & BIT(FLAG_WINDOW)) && info->timed &&
        event_text(event, FIELD_NAME).at[0] == 'R')
        trace->window_end = MAX(trace->window_end, info->start);
    if (info->phase == 'M' && slice_is(event_text(event, FIELD_NAME), "thread_name"))
        return add_thread_name(trace, event, track);
    return true;
}

static bool commit(void *context, void *state, const struct batch *batch, struct error *error)
{
    struct importer *importer = context;
    struct trace *trace = importer->trace;
    struct prepared *prepared = state;
    for (enum event_flag mark = 0; mark < FLAG_COUNT; mark++)
        tally_add(&trace->marks[mark], prepared->marks[mark]);
    trace->largest_flow_id = MAX(trace->largest_flow_id, prepared->largest_flow_id);
    for (size_t i = 0; i < batch->count; i++)
        if (!add_event(importer, &batch->events[i], &prepared->entries.items[i], error))
            return fail_memory(error); /* unless a limit has been reported already */
    return true;
}

bool import_chrome(struct source *source, const struct import_options *options, struct trace *trace,
                   struct reading *reading, struct error *error)
{
    struct importer importer = {.options = options, .trace = trace};
    struct consumer consumer = {&importer, sizeof(struct prepared), prepare, commit, release};
    trace->window_end = INT64_MIN;
    bool ok = reader_run(source, &options->reader, &consumer, reading, error);
    ids_seal(&trace->ids);
    trace->spans_in_file = trace->spans.count;
    map_free(&importer.day_numbers);
    map_free(&importer.category_numbers);
    return ok;
}
