#include "formats/chrome/import/import.h"

#include "base/text.h"
#include "check/overflow.h"
#include "formats/chrome/import/argument_reader.h"
#include "formats/chrome/import/entries.h"
#include "formats/chrome/import/extra_events.h"
#include "formats/chrome/import/stages.h"
#include "formats/format.h"
#include "import/kineto.h"
#include "import/masking.h"
#include "json/number.h"
#include "json/write.h"

#define LONGEST_CATEGORY 256

struct importer {
    const struct chrome_options *options;
    struct builder builder;
    struct json_notes *notes;
    uint64_t last_span_line;
    day_list days;
    struct map day_numbers;
    struct map category_numbers;
    struct map tracks_by_home; /* the first with device work of each stream and its overflow */
    bool keeps_flows;
    edge_list edges;
    struct buffer name;     /* room for one that had to be decoded */
    struct buffer category; /* one that had to be shortened */
    struct argument_reader arguments;
    struct extra_reader extras;
};

bool event_in_categories(const struct event *event, struct slice list)
{
    struct slice category = event_text(event, FIELD_CAT);
    for (struct slice item; slice_split(&list, ',', &item);)
        if (item.size == category.size && strncasecmp(item.at, category.at, item.size) == 0)
            return true;
    return false;
}

static bool prepare(const void *context, void *state, const struct batch *batch,
                    struct error *error)
{
    const struct importer *importer = context;
    return entries_prepare(importer->options, batch, state) || fail_memory(error);
}

static void release(void *state)
{
    struct prepared *prepared = state;
    free(prepared->entries.items);
    free(prepared->groups.items);
}

static bool count_day(struct importer *importer, const struct event_group *group, uint64_t line)
{
    bool is_expendable = group->key.flags & (FLAG_BIT(FLAG_FLOW) | FLAG_BIT(FLAG_INCOMPLETE));
    uint64_t key = (uint64_t)group->key.date * 2 + is_expendable;
    struct day *day = FIND_OR_ADD(&importer->days, &importer->day_numbers, key,
                                  (struct day){NO_RANGE, 0, line, is_expendable});
    if (day) {
        range_include(&day->starts, group->starts.start, group->starts.end);
        day->count += group->count;
    }
    return day;
}

static struct slice shorten_category(struct importer *importer, struct slice category)
{
    importer->category.size = 0;
    return shorten_text(importer->builder.trace, category, LONGEST_CATEGORY, &importer->category);
}

static bool count_category(struct importer *importer, const struct event_group *group,
                           const struct event *event)
{
    uint64_t hash = group->key.category;
    struct json_notes *notes = importer->notes;
    uint32_t number = map_get(&importer->category_numbers, hash);
    if (number == NONE && notes->categories.names.ends.count < MAX_CATEGORIES) {
        number = names_add(&notes->categories.names,
                           shorten_category(importer, event_text(event, FIELD_CAT)));
        if (number == NONE || importer->category.failed ||
            !map_put(&importer->category_numbers, hash, number))
            return false;
    }
    notes->categories.bytes[MIN(number, MAX_CATEGORIES)] += group->bytes;
    return true;
}

static bool add_line_gap(struct importer *importer, uint64_t line)
{
    struct buffer *gaps = &importer->builder.trace->line_gaps;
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

/* A stream's first work names its device, also for the work that a repair has moved off it. */
static bool set_device(struct importer *importer, const struct event *event, uint32_t number)
{
    struct builder *builder = &importer->builder;
    struct track *track = builder_track(builder, number);
    uint64_t home = hash_pair((uint64_t)track->home.pid, (uint64_t)track->home.tid);
    uint32_t first = map_get(&importer->tracks_by_home, home);
    if (first != NONE) {
        track->device = builder_track(builder, first)->device;
        return true;
    }
    /* A pid that a repair made up says no more of the device than the one that it replaced. */
    int64_t device = read_device(event);
    bool is_made_up = device >= FIRST_NEW_ID && device <= INT32_MAX;
    return map_put(&importer->tracks_by_home, home, number) &&
           builder_set_device(builder, number, is_made_up ? 0 : device, EMPTY_SLICE);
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
        struct slice origin = json_member(event_value(event, FIELD_ARGS), "inferred from");
        trace->has_stopgap_step =
            trace->steps.count == 0 && slice_is(origin, "\"" WHOLE_EXTENT "\"");
    } else if (span->kind == KIND_ITERATION) {
        span->step_label = slice_of(iteration_label(name));
        span->step_number = -1;
    } else if (kind_in(span->kind, CALL_KINDS) && !trace->backend) {
        trace->backend = backend_of_call(event_text(event, FIELD_CAT), name);
    } else if (kind_in(span->kind, DEVICE_KINDS) &&
               builder_track(builder, span->track)->device == NONE) {
        if (!trace->backend)
            trace->backend = backend_of_device_category(event_text(event, FIELD_CAT));
        return set_device(importer, event, span->track);
    } else if ((span->kind == KIND_OPERATOR || span->kind == KIND_RECORDING) && !trace->backend) {
        trace->backend = backend_of_telltale(name);
    } else if (span->kind == KIND_OTHER && trace->has_names) {
        return read_event_of_other_framework(builder, event, span);
    }
    return true;
}

/* 0 only for a field that is missing or empty. */
static uint32_t hash_of_text(const struct event *event, enum field field)
{
    struct slice text = event_text(event, field);
    return text.size > 0 ? (uint32_t)hash_bytes(text) | 1 : 0;
}

/* Categories past the limit become the empty one. */
static bool read_category(struct importer *importer, const struct event *event,
                          struct new_span *span)
{
    struct names *categories = &importer->builder.trace->arguments.categories;
    struct slice category = event_text(event, FIELD_CAT);
    if (event->has_escapes && event_is_string(event, FIELD_CAT)) {
        importer->name.size = 0;
        json_decode(&importer->name, category);
        category = buffer_slice(&importer->name);
    }
    category = shorten_category(importer, category);
    bool is_full = categories->ends.count > MAX_CATEGORIES;
    uint32_t number = is_full ? names_find(categories, category) : names_add(categories, category);
    span->category = number == NONE ? 0 : (uint16_t)number;
    return !importer->category.failed && (number != NONE || is_full);
}

/* The category, the name and the arguments, as far as the command asks for them. */
static bool read_texts(struct importer *importer, const struct event *event, struct new_span *span)
{
    bool wants_all = importer->builder.options.arguments == ARGUMENTS_ALL;
    if (wants_all && !read_category(importer, event, span))
        return false;
    read_name(event, &importer->name, span);
    if (importer->name.failed)
        return false;
    /* Frames are most of a trace that has them, and have nothing that is measured. */
    return importer->builder.options.arguments == ARGUMENTS_NONE ||
           (!wants_all && kind_in(span->kind, PYTHON_KINDS)) ||
           read_json_arguments(&importer->arguments, &importer->builder, event, span);
}

static bool add_span(struct importer *importer, const struct event *event,
                     const struct event_entry *entry, uint32_t track)
{
    struct builder *builder = &importer->builder;
    const struct event_info *info = &entry->info;
    struct new_span span = {
        .time = {info->start, info->start + (info->phase == 'X' ? info->duration : 0)},
        .track = track,
        .kind = info->kind,
        .flags = entry->span_flags,
        .external_id = entry->id,
        .correlation = entry->correlation,
        .frame_id = (uint16_t)entry->id,
        .frame_parent = (uint16_t)entry->correlation,
    };
    if (!kind_in(span.kind, PYTHON_KINDS) &&
        !(settle_id(builder, event, external_id_field(event), &span.external_id) &&
          settle_id(builder, event, ARG_CORRELATION, &span.correlation)))
        return false;
    if (builder->trace->has_names && !read_texts(importer, event, &span))
        return false;
    if (!add_line_gap(importer, event->line))
        return false;
    if (entry->is_routine)
        return builder_add_span(builder, &span);

    if (span.flags & SPAN_WAS_MOVED)
        builder_track(builder, track)->home = track_home_of(event);
    if (info->phase != 'X') {
        struct span_edge edge = {(uint32_t)builder->trace->spans.count,
                                 hash_of_text(event, FIELD_NAME), hash_of_text(event, FIELD_CAT)};
        if (!VECTOR_PUSH(&importer->edges, edge))
            return false;
    }
    if (!read_particulars(importer, event, &span) || !builder_add_span(builder, &span))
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

/* Tallies the group, and gives it its track. */
static bool add_group(struct importer *importer, struct event_group *group,
                      const struct event *first)
{
    struct builder *builder = &importer->builder;
    struct tracks *tracks = &builder->trace->tracks;
    group->track = tracks_find(tracks, group->key.track);
    if (group->track == NONE)
        group->track = tracks_add(tracks, group->key.track, event_value(first, FIELD_PID),
                                  event_value(first, FIELD_TID), builder->error);
    if (group->track == NONE)
        return false;
    builder_track(builder, group->track)->spellings |= (uint32_t)group->key.spelling;
    struct tally tally = {group->count, group->duration, {.line = first->line}};
    for (uint64_t flags = group->key.flags; flags; flags &= flags - 1)
        tally_add(&importer->notes->flags[__builtin_ctzll(flags)], tally);
    return count_category(importer, group, first) &&
           (group->key.date == NO_DATE || count_day(importer, group, first->line));
}

static bool keeps_flows(const struct importer *importer)
{
    const struct tally *flags = importer->notes->flags;
    bool is_pytorch =
        flags[FLAG_KINETO].count + flags[FLAG_LEGACY].count + flags[FLAG_WINDOW].count > 0;
    return importer->options->keeps_flows == FLOWS_ALWAYS ||
           (importer->options->keeps_flows == FLOWS_UNLESS_PYTORCH && !is_pytorch);
}

/* Whether a flow's event or an instant has a time and all else it needs, and is not dropped. */
static bool is_kept(const struct event_entry *entry)
{
    return !(entry->span_flags & SPAN_VOID) && !info_has(&entry->info, FLAG_INCOMPLETE);
}

static bool add_flow(struct importer *importer, const struct event *event,
                     const struct event_entry *entry, uint32_t track)
{
    const struct event_info *info = &entry->info;
    /* Perfetto reads an id in quotes as hex. */
    struct slice id = id_value(event);
    int64_t number;
    uint64_t key = info_has(info, FLAG_WIDE_FLOW_ID) ? hash_bytes(id)
                   : json_is_string(id)              ? strtoull(id.at + 1, NULL, 16)
                   : padded_read_whole(id, &number)  ? (uint64_t)number
                                                     : 0;
    struct json_notes *notes = importer->notes;
    if (!info_has(info, FLAG_WIDE_FLOW_ID) && key <= EXACT_IN_DOUBLE)
        notes->largest_flow_id = MAX(notes->largest_flow_id, (int64_t)key);
    /*
     * Ids mostly rise through a file. A sum keeps them in that order, which makes them quick to
     * sort.
     */
    key += hash_pair(hash_bytes(event_text(event, FIELD_CAT)),
                     hash_bytes(event_text(event, FIELD_NAME)));
    struct flow_event flow = {info->start, key, track, (char)(is_kept(entry) ? info->phase : 0),
                              flow_binds_to_next(event)};
    if (info_has(info, FLAG_OLD_BACKWARD_FLOW) && !VECTOR_PUSH(&notes->backward_flows, flow))
        return false;
    return !importer->keeps_flows ||
           (notes->flows.count < NONE && VECTOR_PUSH(&notes->flows, flow));
}

static bool note_instant(struct json_notes *notes, uint32_t track, int64_t time)
{
    uint64_t key = hash_pair(track, (uint64_t)(time / DAY));
    struct instant *first =
        FIND_OR_ADD(&notes->instants, &notes->instant_of_day, key, (struct instant){time, track});
    if (first)
        first->time = MIN(first->time, time);
    return first;
}

static bool add_event(struct importer *importer, const struct event *event,
                      const struct event_entry *entry, uint32_t track)
{
    struct builder *builder = &importer->builder;
    struct json_notes *notes = importer->notes;
    const struct event_info *info = &entry->info;
    if (entry->is_memory) {
        builder_track(builder, track)->kinds |= KIND_BIT(KIND_MEMORY);
        if (!add_memory_event(builder, event, track, info->start))
            return false;
    }
    if (is_span_phase(info->phase))
        return add_span(importer, event, entry, track);
    if (importer->options->keeps_moments && info->timed && !info_has(info, FLAG_WINDOW) &&
        !VECTOR_PUSH(&notes->moments, (struct instant){info->start, track}))
        return false;
    /* An allocation is drawn as part of its memory's curve, unless it failed. */
    bool is_allocation =
        entry->is_memory && !slice_is(event_text(event, FIELD_NAME), OUT_OF_MEMORY);
    if (wants_extras(builder) && !is_allocation &&
        !read_extra_event(&importer->extras, builder, event, info, track))
        return false;
    if (info_has(info, FLAG_WIDE_FLOW_ID) &&
        names_add(&notes->wide_flow_ids, id_value(event)) == NONE)
        return false;
    if (is_flow_phase(info->phase))
        return !(importer->keeps_flows || info_has(info, FLAG_OLD_BACKWARD_FLOW)) ||
               add_flow(importer, event, entry, track);
    if (is_one_of(info->phase, "iIR") && importer->keeps_flows && is_kept(entry) &&
        !note_instant(notes, track, info->start))
        return false;
    if (info_has(info, FLAG_WINDOW) && info->timed && event_text(event, FIELD_NAME).at[0] == 'R')
        notes->window_end = MAX(notes->window_end, info->start);
    return info->phase != 'M' || add_metadata(importer, event, track);
}

/* By its turn, a block has left the nearest cache, and only names make us read its text again. */
static ALWAYS_INLINE void prefetch_names(const struct batch *batch, size_t position)
{
    const size_t distance = 6;
    if (position + 2 * distance >= batch->count)
        return;
    const struct event *soon = &batch->events[position + distance];
    __builtin_prefetch(soon[distance].fields + FIELD_NAME);
    __builtin_prefetch(&soon[distance]);
    if (event_has(soon, FIELD_NAME))
        __builtin_prefetch(soon->text + soon->fields[FIELD_NAME].at);
}

static bool commit(void *context, void *state, const struct batch *batch, struct error *error)
{
    struct importer *importer = context;
    struct json_notes *notes = importer->notes;
    struct prepared *prepared = state;
    const struct event_entry *entries = prepared->entries.items;
    if (notes->events == 0 && batch->count > 0) {
        notes->starts_with_call = kind_in(entries[0].info.kind, CALL_KINDS);
        notes->starts_with_metadata = entries[0].info.phase == 'M';
    }
    notes->events += batch->count;
    tally_add(&notes->flags[FLAG_FRACTION], prepared->fractions);
    notes->largest_flow_id = MAX(notes->largest_flow_id, prepared->largest_flow_id);
    importer->builder.error = error;
    bool ok = true;
    VECTOR_EACH (struct event_group, group, &prepared->groups)
        ok = ok && add_group(importer, group, &batch->events[group->first]);
    /* Once it stops keeping flows it never starts again, so those that it has are the first. */
    importer->keeps_flows = keeps_flows(importer);
    for (size_t i = 0; ok && i < batch->count; i++) {
        if (importer->builder.trace->has_names)
            prefetch_names(batch, i);
        ok = add_event(importer, &batch->events[i], &entries[i],
                       prepared->groups.items[entries[i].group].track);
    }
    return ok || fail_memory(error); /* unless a limit has been reported already */
}

/* The format that the trace was translated from, or NULL. A repair keeps this in its output. */
static const struct format *origin_of(const struct document *document)
{
    struct slice word = without_quotes(document_get(document, "translatedFrom"));
    return word.size > 0 ? format_named(format_short("%.*s", SLICE_ARGS(word)).text) : NULL;
}

static bool finish(struct importer *importer)
{
    struct json_notes *notes = importer->notes;
    struct builder *builder = &importer->builder;
    struct trace *trace = builder->trace;
    notes->header = header_read(&notes->reading.document);
    trace->base = notes->header.base;
    header_read_versions(&notes->reading.document, trace->versions, sizeof trace->versions);
    trace->lacks_ids = notes->header.is_lean;
    const struct format *origin = origin_of(&notes->reading.document);
    trace->profiler = origin ? origin->profiler : NULL;
    if (notes->flags[FLAG_LEGACY].count > 0)
        trace->producer = PRODUCER_LEGACY;
    else if (notes->flags[FLAG_KINETO].count > 0 || notes->flags[FLAG_WINDOW].count > 0 || origin)
        trace->producer = PRODUCER_KINETO;
    if (trace_is_pytorch(trace))
        trace->framework = &frameworks[FRAMEWORK_PYTORCH];
    if (!settle_times(trace, notes, &importer->days, &importer->edges) ||
        (wants_extras(builder) && importer->edges.count > 0 &&
         !builder_join_arguments_of_ends(builder)))
        return fail_memory(builder->error);
    return describe_devices(builder, notes->header.devices) && builder_finish(builder);
}

bool import_chrome(struct source *source, const struct chrome_options *options, struct trace *trace,
                   struct json_notes *notes, struct error *error)
{
    struct importer importer = {options, {trace, options->import, error}, notes};
    struct consumer consumer = {
        &importer,         sizeof(struct prepared), prepare, commit, release,
        entries_memo_size, entries_release_memo};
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
    map_free(&importer.tracks_by_home);
    buffer_free(&importer.name);
    buffer_free(&importer.category);
    argument_reader_free(&importer.arguments);
    extra_reader_free(&importer.extras);
    return ok;
}

void json_notes_free(struct json_notes *notes)
{
    reading_free(&notes->reading);
    free(notes->backward_roots.items);
    free(notes->backward_flows.items);
    free(notes->flows.items);
    map_free(&notes->instant_of_day);
    free(notes->instants.items);
    free(notes->moments.items);
    names_free(&notes->wide_flow_ids);
    names_free(&notes->categories.names);
}
