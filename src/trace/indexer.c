#include "trace/indexer.h"

#include "base/text.h"
#include "json/number.h"

/* An id that has to be looked up in the table of ids, which only the committing thread may do. */
#define ID_PENDING UINT32_MAX

struct indexer {
    const struct indexer_options *options;
    struct index *index;
    uint64_t last_span_line;
    struct map day_numbers;
    uint32_t day; /* that of the event before */
    struct map category_numbers;
    uint32_t recent_lanes[256]; /* by the low bits of their tid */
};

/* What any thread can work out about an event, so that committing it is quick. */
struct entry {
    struct facts facts;
    struct lane_key lane;
    uint64_t category_key;
    uint32_t id, correlation;
    unsigned spelling;
};

struct prepared {
    VECTOR(struct entry) entries;
    struct tally marks[MARK_COUNT];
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
    struct facts *facts = &entry->facts;
    facts_of(event, facts);
    entry->lane = lane_key_of(event);
    entry->spelling = lane_spelling_of(event);
    /* Kineto's categories are told apart by their place in a table, which spares hashing them. */
    bool is_kinetos = facts->category && facts->category->name;
    entry->category_key =
        is_kinetos ? (uintptr_t)facts->category : hash_bytes(event_text(event, FIELD_CAT));
    if (BIT(facts->kind) & PYTHON_KINDS) {
        entry->id =
            narrow_id(event, ARG_PYTHON_PARENT) << 16 | (narrow_id(event, ARG_PYTHON_ID) & 0xffff);
    } else if (facts->phase == 'X') {
        entry->id = narrow_id(event, external_id_field(event));
        entry->correlation = narrow_id(event, ARG_CORRELATION);
    }
    int64_t flow_id;
    if (is_flow_phase(facts->phase) && !(facts->marks & BIT(MARK_WIDE_FLOW_ID)) &&
        padded_read_whole(event_value(event, FIELD_ID), &flow_id))
        prepared->largest_flow_id = MAX(prepared->largest_flow_id, flow_id);

    struct tally once = {1, (uint64_t)MAX(facts->duration, 0), {.line = event->line}};
    for (uint32_t marks = facts->marks; marks; marks &= marks - 1)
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

static bool count_day(struct indexer *indexer, int64_t start, uint64_t line)
{
    struct index *index = indexer->index;
    if (index->days.count == 0 ||
        start / DAY != index->days.items[indexer->day].starts.start / DAY) {
        indexer->day = map_get(&indexer->day_numbers, (uint64_t)(start / DAY));
        if (indexer->day == NONE) {
            indexer->day = (uint32_t)index->days.count;
            if (!VECTOR_PUSH(&index->days, (struct day){NO_RANGE, 0, line}) ||
                !map_put(&indexer->day_numbers, (uint64_t)(start / DAY), indexer->day))
                return false;
        }
    }
    struct day *day = &index->days.items[indexer->day];
    range_include(&day->starts, start, start);
    day->count++;
    return true;
}

static bool count_category(struct indexer *indexer, const struct event *event, uint64_t hash)
{
    struct index *index = indexer->index;
    uint32_t number = map_get(&indexer->category_numbers, hash);
    if (number == NONE && index->categories.ends.count < MAX_CATEGORIES) {
        number = names_add(&index->categories, utf8_prefix(event_text(event, FIELD_CAT), 256));
        if (number == NONE || !map_put(&indexer->category_numbers, hash, number))
            return false;
    }
    index->category_bytes[MIN(number, MAX_CATEGORIES)] += event->size;
    return true;
}

static ALWAYS_INLINE bool settle_id(struct index *index, const struct event *event,
                                    enum field field, uint32_t *id, struct error *error)
{
    return *id != ID_PENDING || ids_intern(&index->ids, event_value(event, field), id, error);
}

static float metric(const struct event *event, enum field field)
{
    int64_t millionths;
    if (number_read(event_text(event, field), 6, &millionths) == NUMBER_INVALID)
        return -1;
    return (float)((double)millionths / 1e6);
}

static bool add_detail(struct index *index, const struct event *event, struct error *error)
{
    if (index->kernel_names.ends.count == MAX_KERNEL_NAMES)
        return fail_limit(error, "it has more kernel names than the limit of %s",
                          say_number(MAX_KERNEL_NAMES).text);
    int64_t device;
    bool has_device =
        field_is_device(event, event_is_set(event, ARG_DEVICE) ? ARG_DEVICE : FIELD_PID, &device);
    struct work_detail detail = {names_add(&index->kernel_names, event_text(event, FIELD_NAME)),
                                 has_device ? (int32_t)device : -1,
                                 metric(event, ARG_BLOCKS_PER_SM), metric(event, ARG_OCCUPANCY)};
    return detail.name != NONE && VECTOR_PUSH(&index->details, detail);
}

/* Sets a span's ref, adding to the side tables. */
static bool add_references(struct indexer *indexer, const struct event *event, struct entry *entry,
                           uint32_t *ref, struct error *error)
{
    struct index *index = indexer->index;
    enum kind kind = entry->facts.kind;
    if (BIT(kind) & PYTHON_KINDS) {
        *ref = entry->id;
        return true;
    }
    if (!settle_id(index, event, external_id_field(event), &entry->id, error) ||
        !settle_id(index, event, ARG_CORRELATION, &entry->correlation, error))
        return false;
    if (BIT(kind) & CALL_KINDS) {
        *ref = (uint32_t)index->calls.count;
        return VECTOR_PUSH(&index->calls, (struct call){entry->id, entry->correlation});
    }
    if (BIT(kind) & WORK_KINDS) {
        *ref = (uint32_t)index->works.count;
        return VECTOR_PUSH(&index->works, (struct work){entry->id, entry->correlation, NONE}) &&
               (!indexer->options->with_details || add_detail(index, event, error));
    }
    *ref = entry->id;
    if (kind != KIND_STEP)
        return true;
    struct step step = {.span = (uint32_t)index->spans.count, .device = NO_RANGE};
    step_number_of(event_text(event, FIELD_NAME), &step.number);
    return VECTOR_PUSH(&index->steps, step);
}

static bool add_line_gap(struct indexer *indexer, uint64_t line)
{
    struct buffer *gaps = &indexer->index->line_gaps;
    uint64_t gap = line - indexer->last_span_line;
    for (; gap >= 0x80; gap >>= 7)
        buffer_putc(gaps, (char)(gap | 0x80));
    buffer_putc(gaps, (char)gap);
    indexer->last_span_line = line;
    return !gaps->failed;
}

static bool add_span(struct indexer *indexer, const struct event *event, struct entry *entry,
                     uint32_t lane, struct error *error)
{
    const struct indexer_options *options = indexer->options;
    struct index *index = indexer->index;
    struct facts *facts = &entry->facts;
    if (index->spans.count == MAX_SPANS)
        return fail_limit(error, "it has more spans than the limit of %s",
                          say_number(MAX_SPANS).text);
    if (options->keep_synonyms && (facts->marks & BIT(MARK_SYNONYM))) {
        facts->kind = KIND_OTHER_COLLECTIVE;
        facts->unseen = facts->category && facts->category->is_annotation;
    }
    bool is_void = !facts->timed ||
                   (options->dropped.size > 0 && event_in_categories(event, options->dropped));
    unsigned flags = (is_void ? SPAN_VOID : 0U) | (facts->unseen ? SPAN_UNSEEN : 0U) |
                     (event_has(event, ARG_ORIGINAL_TID) ? SPAN_ASIDE : 0U);
    uint32_t ref = 0;
    if (!add_references(indexer, event, entry, &ref, error) ||
        !add_line_gap(indexer, event->line) || !VECTOR_RESERVE(&index->spans, 1))
        return false;
    struct span *span = &index->spans.items[index->spans.count++];
    span->start = facts->start;
    span->end = facts->start + facts->duration;
    span->ref = ref;
    span->lane = lane % MAX_LANES;
    span->kind = facts->kind % 32U;
    span->flags = flags % 512U;
    index_lane(index, lane)->capacity++;
    if (flags & SPAN_ASIDE)
        index_lane(index, lane)->home = lane_home_of(event);
    return true;
}

/* Keeps the name in {"name": "thread_name", "args": {"name": ...}}, to name sibling lanes by. */
static bool add_thread_name(struct index *index, const struct event *event, uint32_t lane)
{
    struct strict parser = {.scanner = scanner_chosen()};
    struct event args;
    struct slice text = event_value(event, FIELD_ARGS);
    if (text.at[0] != '{' || !strict_event(&parser, text.at, &args) ||
        !event_is_string(&args, FIELD_NAME) || index_lane(index, lane)->name != NONE)
        return true;
    index_lane(index, lane)->name = names_add(&index->lanes.texts, event_text(&args, FIELD_NAME));
    return index_lane(index, lane)->name != NONE;
}

static uint32_t lane_of(struct indexer *indexer, struct lane_key key, const struct event *event,
                        struct error *error)
{
    struct lanes *lanes = &indexer->index->lanes;
    uint32_t *recent = &indexer->recent_lanes[(uint64_t)key.tid % COUNT_OF(indexer->recent_lanes)];
    if (*recent >= lanes->all.count || !lane_key_equal(lanes->all.items[*recent].key, key))
        *recent = lanes_find_or_add(lanes, key, event, error);
    return *recent;
}

static bool add_event(struct indexer *indexer, const struct event *event, struct entry *entry,
                      struct error *error)
{
    struct index *index = indexer->index;
    const struct facts *facts = &entry->facts;
    uint32_t lane = lane_of(indexer, entry->lane, event, error);
    if (lane == NONE || !count_category(indexer, event, entry->category_key) ||
        (facts->timed && !count_day(indexer, facts->start, event->line)))
        return false;
    index_lane(index, lane)->spellings |= BIT(entry->spelling);
    if (index->events++ == 0) {
        index->starts_with_call = BIT(facts->kind) & CALL_KINDS;
        index->starts_with_metadata = facts->phase == 'M';
    }
    if (facts->phase == 'X')
        return add_span(indexer, event, entry, lane, error);
    if (facts->marks & BIT(MARK_WIDE_FLOW_ID))
        return names_add(&index->wide_flow_ids, event_value(event, FIELD_ID)) != NONE;
    if ((facts->marks & BIT(MARK_WINDOW)) && facts->timed &&
        event_text(event, FIELD_NAME).at[0] == 'R')
        index->window_end = MAX(index->window_end, facts->start);
    if (facts->phase == 'M' && slice_is(event_text(event, FIELD_NAME), "thread_name"))
        return add_thread_name(index, event, lane);
    return true;
}

static bool commit(void *context, void *state, const struct batch *batch, struct error *error)
{
    struct indexer *indexer = context;
    struct index *index = indexer->index;
    struct prepared *prepared = state;
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        tally_add(&index->marks[mark], prepared->marks[mark]);
    index->largest_flow_id = MAX(index->largest_flow_id, prepared->largest_flow_id);
    for (size_t i = 0; i < batch->count; i++)
        if (!add_event(indexer, &batch->events[i], &prepared->entries.items[i], error))
            return fail_memory(error); /* unless a limit has been reported already */
    return true;
}

bool index_build(struct source *source, const struct indexer_options *options, struct index *index,
                 struct reading *reading, struct error *error)
{
    struct indexer indexer = {.options = options, .index = index};
    struct consumer consumer = {&indexer, sizeof(struct prepared), prepare, commit, release};
    index->window_end = INT64_MIN;
    bool ok = reader_run(source, &options->reader, &consumer, reading, error);
    ids_seal(&index->ids);
    index->spans_in_file = index->spans.count;
    map_free(&indexer.day_numbers);
    map_free(&indexer.category_numbers);
    return ok;
}
