/*
 * Events of one template (json/templates.h) mostly have the same entry but for its times and ids.
 * So the entry of the first is kept, with a recipe for those numbers.
 */
#include "formats/chrome/import/entries.h"

#include "formats/chrome/import/recipe.h"
#include "formats/chrome/import/stages.h"

#define KNOWN_TEMPLATES 4096

struct known_template {
    uint64_t template_id;
    uint64_t batch; /* the one in which the entry's group lies */
    struct event_entry entry;
    bool has_recipe;
    struct recipe recipe;
    struct excerpt category; /* that of Kineto's flows, "ac2g", has a digit */
    struct group_key key;
};

struct memo {
    uint64_t batches; /* how many this thread has prepared */
    /* KNOWN_TEMPLATES of them; NULL until the first, which spares small files */
    struct known_template *templates;
    /* A trace has few distinct calls and kernels, and finding a kind means searching the name. */
    struct remembered names[1024];
};

const size_t entries_memo_size = sizeof(struct memo);

void entries_release_memo(void *memo)
{
    free(((struct memo *)memo)->templates);
}

struct preparer {
    const struct chrome_options *options;
    struct memo *memo;
    struct prepared *prepared;
    uint32_t recent_groups[256]; /* by a hash of their keys */
};

static enum field id_field(const struct event *event, const struct event_info *info)
{
    return is_flow_phase(info->phase)          ? FIELD_ID
           : kind_in(info->kind, PYTHON_KINDS) ? ARG_PYTHON_ID
                                               : external_id_field(event);
}

static enum field correlation_field(const struct event_info *info)
{
    return kind_in(info->kind, PYTHON_KINDS) ? ARG_PYTHON_PARENT : ARG_CORRELATION;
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

static void read_ids(const struct event *event, struct event_entry *entry,
                     struct prepared *prepared)
{
    const struct event_info *info = &entry->info;
    int64_t flow_id;
    if (is_span_phase(info->phase)) {
        entry->id = narrow_id(event, id_field(event, info));
        entry->correlation = narrow_id(event, correlation_field(info));
    } else if (is_flow_phase(info->phase) && !info_has(info, FLAG_WIDE_FLOW_ID) &&
               padded_read_whole(event_value(event, FIELD_ID), &flow_id)) {
        prepared->largest_flow_id = MAX(prepared->largest_flow_id, flow_id);
    }
}

/* Makes the distinctions that only the model needs, and that a second pass can do without. */
static enum kind refine_kind(const struct preparer *preparer, enum kind kind, struct slice name)
{
    bool with_names = preparer->options->import.with_names;
    /* PyTorch writes it as a frame, and `record` as a range, which needs no stacks. */
    if (with_names && (kind == KIND_PYTHON || kind == KIND_OPERATOR) && slice_is(name, "Python GC"))
        return KIND_GARBAGE_COLLECTION;
    if (kind != KIND_RUNTIME && !(with_names && kind == KIND_KERNEL))
        return kind;
    struct memo *memo = preparer->memo;
    struct remembered *known;
    if (!recall(memo->names, COUNT_OF(memo->names), hash_bytes(name) ^ (uint64_t)kind << 1, &known))
        known->answer = kind == KIND_RUNTIME                 ? kind_of_call(name)
                        : is_communication_kernel_name(name) ? KIND_COMMUNICATION_KERNEL
                                                             : KIND_KERNEL;
    return known->answer;
}

static unsigned span_flags_of(const struct event *event, const struct event_info *info,
                              struct slice dropped)
{
    bool is_placeholder =
        info->kind == KIND_KERNEL && slice_is(event_text(event, FIELD_NAME), PLACEHOLDER_KERNEL);
    bool is_void =
        !info->timed || is_placeholder || (dropped.size > 0 && event_in_categories(event, dropped));
    return (is_void ? SPAN_VOID : 0U) | (info->is_annotation ? SPAN_ANNOTATION : 0U) |
           (info_has(info, FLAG_SYNONYM) ? SPAN_SYNONYM : 0U) |
           (info->category && info->category->is_foreign ? SPAN_FOREIGN : 0U) |
           (event_has(event, ARG_ORIGINAL_TID) ? SPAN_WAS_MOVED : 0U);
}

static void describe(const struct preparer *preparer, const struct event *event,
                     struct event_entry *entry, struct group_key *key)
{
    struct event_info *info = &entry->info;
    struct slice name = event_text(event, FIELD_NAME);
    event_info_of(event, info);
    info->kind = refine_kind(preparer, info->kind, name);
    /* Kineto's categories are told apart by their place in a table, which spares hashing them. */
    bool is_in_table = info->category && info->category->size > 0;
    key->category =
        is_in_table ? (uintptr_t)info->category : hash_bytes(event_text(event, FIELD_CAT));
    entry->id = entry->correlation = 0;
    key->flags = info->flags & ~FLAG_BIT(FLAG_FRACTION);
    key->spelling = BIT(event_is_number(event, FIELD_PID) + 2 * event_is_number(event, FIELD_TID));
    entry->is_memory = info->timed && (slice_is(name, "[memory]") || slice_is(name, OUT_OF_MEMORY));
    entry->span_flags = (uint8_t)span_flags_of(event, info, preparer->options->dropped);
    entry->is_routine =
        info->phase == 'X' && !(entry->span_flags & SPAN_WAS_MOVED) &&
        (info->kind == KIND_OPERATOR ? !bears_on_causality(name) && !backend_of_telltale(name)
                                     : kind_in(info->kind, PYTHON_KINDS));
}

static bool same_key(const struct group_key *a, const struct group_key *b)
{
    return track_key_equal(a->track, b->track) && a->category == b->category &&
           a->flags == b->flags && a->date == b->date && a->spelling == b->spelling;
}

/* Finds the group with a key, or starts it with the event that is being prepared. */
static bool join_group(struct preparer *preparer, const struct group_key *key,
                       struct event_entry *entry)
{
    struct prepared *prepared = preparer->prepared;
    uint64_t hash = hash_number(key->category + key->flags * 31 + (uint64_t)key->track.tid +
                                ((uint64_t)key->track.pid << 16));
    uint32_t *recent = &preparer->recent_groups[hash % COUNT_OF(preparer->recent_groups)];
    if (*recent >= prepared->groups.count || !same_key(&prepared->groups.items[*recent].key, key)) {
        *recent = (uint32_t)prepared->groups.count;
        size_t position = (size_t)(entry - prepared->entries.items);
        if (!VECTOR_PUSH(&prepared->groups,
                         (struct event_group){*key, position, .starts = NO_RANGE}))
            return false;
    }
    entry->group = *recent;
    return true;
}

/* Reads what differs between events of one template, once the times are read. */
static bool read_ids_and_group(struct preparer *preparer, const struct event *event,
                               struct event_entry *entry, struct group_key *key)
{
    read_ids(event, entry, preparer->prepared);
    key->track = track_key_of(event);
    key->date = entry->info.timed ? entry->info.start / DAY : NO_DATE;
    return join_group(preparer, key, entry);
}

static bool prepare_unknown(struct preparer *preparer, const struct event *event,
                            struct event_entry *entry)
{
    struct memo *memo = preparer->memo;
    struct group_key key;
    struct excerpt category;
    describe(preparer, event, entry, &key);
    if (!read_ids_and_group(preparer, event, entry, &key))
        return false;
    if (event->template_id == 0 || !info_holds_for_template(event, &entry->info) ||
        !excerpt_take(&category, event, event_text(event, FIELD_CAT)))
        return true;
    if (!memo->templates)
        memo->templates = calloc(KNOWN_TEMPLATES, sizeof *memo->templates);
    if (!memo->templates)
        return false;
    struct known_template *known = &memo->templates[event->template_id % KNOWN_TEMPLATES];
    *known = (struct known_template){event->template_id, memo->batches, *entry,
                                     .category = category, .key = key};
    known->has_recipe = recipe_write(&known->recipe, event, id_field(event, &entry->info),
                                     correlation_field(&entry->info));
    return true;
}

/* Also for an event of another thread, or with other leading digits, than the last of its template.
 */
static bool prepare_without_recipe(struct preparer *preparer, const struct event *event,
                                   struct event_entry *entry, struct known_template *known)
{
    event_info_retime(event, &entry->info);
    known->has_recipe = known->has_recipe && recipe_refit(&known->recipe, event->text);
    known->batch = preparer->memo->batches;
    bool ok = read_ids_and_group(preparer, event, entry, &known->key);
    known->entry.group = entry->group;
    return ok;
}

static ALWAYS_INLINE bool prepare_entry(struct preparer *preparer, const struct event *event,
                                        struct event_entry *entry)
{
    struct memo *memo = preparer->memo;
    if (event->template_id == 0 || !memo->templates)
        return prepare_unknown(preparer, event, entry);
    struct known_template *known = &memo->templates[event->template_id % KNOWN_TEMPLATES];
    const struct recipe *recipe = &known->recipe;
    const char *text = event->text;
    if (known->template_id != event->template_id ||
        (known->category.size > 0 && !excerpt_fits(&known->category, text)))
        return prepare_unknown(preparer, event, entry);
    *entry = known->entry;
    if (!known->has_recipe || !recipe_fits(recipe, text))
        return prepare_without_recipe(preparer, event, entry, known);

    /* A day is a whole number of units, so the date is the same too. */
    struct event_info *info = &entry->info;
    bool has_fraction = false;
    info->start = recipe->leading_time + time_digits_read(&recipe->start, text, &has_fraction);
    if (recipe->duration.whole.count > 0)
        info->duration = time_digits_read(&recipe->duration, text, &has_fraction);
    info->flags =
        known->key.flags | (has_fraction && info->phase == 'X' ? FLAG_BIT(FLAG_FRACTION) : 0);
    uint32_t id = (uint32_t)digit_run_read(text, recipe->id);
    if (info->phase != 'X')
        preparer->prepared->largest_flow_id = MAX(preparer->prepared->largest_flow_id, (int64_t)id);
    else if (recipe->id.count > 0)
        entry->id = id;
    if (recipe->correlation.count > 0)
        entry->correlation = (uint32_t)digit_run_read(text, recipe->correlation);
    if (known->batch == memo->batches)
        return true;
    known->batch = memo->batches;
    bool ok = join_group(preparer, &known->key, entry);
    known->entry.group = entry->group;
    return ok;
}

static ALWAYS_INLINE void add_to_group(struct prepared *prepared, const struct event *event,
                                       const struct event_entry *entry)
{
    const struct event_info *info = &entry->info;
    struct event_group *group = &prepared->groups.items[entry->group];
    group->count++;
    group->bytes += event->size;
    group->duration += (uint64_t)MAX(info->duration, 0);
    range_include(&group->starts, info->start, info->start);
    if (info_has(info, FLAG_FRACTION))
        tally_add(&prepared->fractions,
                  (struct tally){1, (uint64_t)info->duration, {.line = event->line}});
}

bool entries_prepare(const struct chrome_options *options, const struct batch *batch,
                     struct prepared *prepared)
{
    struct preparer preparer = {options, batch->memo, prepared};
    preparer.memo->batches++;
    prepared->groups.count = 0;
    prepared->fractions = (struct tally){0};
    if (!VECTOR_RESERVE(&prepared->entries, batch->count))
        return false;
    struct event_entry *entry = prepared->entries.items;
    for (size_t i = 0; i < batch->count; i++, entry++) {
        if (!prepare_entry(&preparer, &batch->events[i], entry))
            return false;
        add_to_group(prepared, &batch->events[i], entry);
    }
    return true;
}
