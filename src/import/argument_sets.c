#include "import/argument_sets.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "json/value.h"
#include "json/write.h"

/* Numbers that differ from one event to the next, and would give each a set of its own. */
static const char *const ids[] = {
    /* Kineto's. */
    "External id", "external id", "correlation", "Ev Idx", "Sequence number", "Record function id",
    "Python id", "Python parent id", "queued", "submitted", "wait_on_cuda_event_record_corr_id",
    /* Those of traces converted from Nsight Systems. */
    "correlationId", "start_ns", "end_ns",
    /* TensorFlow's and XLA's. */
    "correlation_id", "scope_range_id", "group_id", "device_offset_ps", "device_duration_ps",
    "run_id", "flow", "element_id", "_p", "_pt", "_c", "_ct", "_r", NULL};

static const char *const measured[] = {
    /* Of PyTorch's operators. */
    "Input Dims", "Input dims", "Input type", "Input Strides", "Concrete Inputs", "kernel_flop",
    "kernel_num_gb",
    /* ROCm names the kernel in its launch, which is all that a graph's capture has of it. */
    "kernel",
    /* It shows whether the kernel of a graph ran on the same sizes as an eager one. */
    "grid",
    /* Cuspy says only here what a copy is. */
    "copy kind", "src kind", "dst kind",
    /* Of XLA's operations. */
    "flops", "model_flops", "bytes_accessed", "hlo_category", "hlo_op", "tf_op", "source",
    "shape_with_layout", NULL};

static bool is_chosen(enum argument_choice choice, struct slice key)
{
    if (choice == ARGUMENTS_ALL)
        return slice_index(key, ids) < 0;
    return choice == ARGUMENTS_MEASURED && slice_index(key, measured) >= 0;
}

/* Interns the members in `text`, each of which follows a comma, and remembers them by a hash. */
static bool finish_set(struct argument_reader *reader, const struct builder *builder, uint64_t hash,
                       struct new_span *span)
{
    struct buffer *text = &reader->text;
    span->argument_set = EMPTY_ARGUMENT_SET;
    if (text->size > 0) {
        text->data[0] = '{';
        buffer_putc(text, '}');
        span->argument_set = arguments_add_set(&builder->trace->arguments, buffer_slice(text));
    }
    if (text->failed || span->argument_set == NONE)
        return false;
    return reader->sets_by_hash.count >= MAX_ARGUMENT_SETS ||
           map_put(&reader->sets_by_hash, hash, span->argument_set);
}

#define KNOWN_LAYOUTS 4096
#define MOST_RUNS 6

/* Where an event has what is read of its args. It holds for all events of one json/shapes.h. */
struct layout {
    uint64_t shape;
    struct extent sequence, forward_thread;
    struct extent runs[MOST_RUNS]; /* of chosen members that follow each other */
    size_t run_count;
};

static struct extent extent_in(const struct event *event, struct slice part)
{
    return (struct extent){(uint32_t)(part.at - event->text), (uint32_t)part.size};
}

static struct slice text_at(const struct event *event, struct extent extent)
{
    return (struct slice){event->text + extent.at, extent.size};
}

static struct slice whole_member(const struct json_items *member)
{
    return slice_between(member->key.at - strlen("\""), member->value.at + member->value.size);
}

static void find_layout(struct layout *layout, enum argument_choice choice,
                        const struct event *event)
{
    *layout = (struct layout){event->shape};
    bool in_run = false;
    struct json_items member = json_items_of(event_value(event, FIELD_ARGS));
    while (member.in_object && json_next(&member)) {
        if (slice_is(member.key, "Sequence number"))
            layout->sequence = extent_in(event, member.value);
        else if (slice_is(member.key, "Fwd thread id"))
            layout->forward_thread = extent_in(event, member.value);
        bool is_kept = is_chosen(choice, member.key);
        if (is_kept) {
            /* The last run takes in all that remains, which only makes its hash rarer. */
            struct extent extent = extent_in(event, whole_member(&member));
            if (!in_run && layout->run_count < MOST_RUNS)
                layout->runs[layout->run_count++] = extent;
            struct extent *run = &layout->runs[layout->run_count - 1];
            run->size = extent.at + extent.size - run->at;
        }
        in_run = is_kept;
    }
}

bool read_json_arguments(struct argument_reader *reader, const struct builder *builder,
                         const struct event *event, struct new_span *span)
{
    enum argument_choice choice = builder->options.arguments;
    if (!reader->layouts)
        reader->layouts = calloc(KNOWN_LAYOUTS, sizeof *reader->layouts);
    if (!reader->layouts)
        return false;
    struct layout *layout = &reader->layouts[event->shape % KNOWN_LAYOUTS];
    if (event->shape == 0 || layout->shape != event->shape)
        find_layout(layout, choice, event);

    if (layout->sequence.size > 0) {
        int64_t number = json_whole(text_at(event, layout->sequence), -1);
        int64_t thread = json_whole(text_at(event, layout->forward_thread), 0);
        span->has_sequence = number >= 0;
        span->sequence = (struct sequenced){.forward_thread = (uint32_t)thread, .number = number};
    }
    if (layout->run_count == 0)
        return true;
    uint64_t hash = 0;
    for (size_t i = 0; i < layout->run_count; i++)
        hash = hash_pair(hash, hash_bytes(text_at(event, layout->runs[i])));
    span->argument_set = map_get(&reader->sets_by_hash, hash);
    if (span->argument_set != NONE)
        return true;

    reader->text.size = 0;
    for (struct json_items member = json_items_of(event_value(event, FIELD_ARGS));
         json_next(&member);) {
        if (is_chosen(choice, member.key)) {
            buffer_putc(&reader->text, ',');
            json_rewrite(&reader->text, whole_member(&member), (struct dialect){0});
        }
    }
    return finish_set(reader, builder, hash, span);
}

bool note_chosen_stats(struct argument_reader *reader, const struct builder *builder,
                       const struct xplane *plane)
{
    reader->chosen_stats.count = 0;
    for (size_t i = 0; i <= plane->stats.all.count; i++) {
        struct slice key = metadata_name_at(&plane->stats, i);
        if (!VECTOR_PUSH(&reader->chosen_stats,
                         key.size > 0 && is_chosen(builder->options.arguments, key)))
            return false;
    }
    return true;
}

static bool is_chosen_stat(const struct argument_reader *reader, const struct xstat *stat)
{
    return reader->chosen_stats.items[stat->entry] && stat->type != 0;
}

/* One without a name or a value is left out. */
static void write_stat(struct buffer *out, const struct xplane *plane, const struct xstat *stat)
{
    struct slice key = xstat_key(plane, stat);
    if (key.size == 0 || stat->type == 0)
        return;
    buffer_putc(out, ',');
    json_write_string(out, key);
    buffer_putc(out, ':');
    if (stat->type == STAT_STRING || stat->type == STAT_REF)
        json_write_string(out, stat->text);
    else if (stat->has_bytes)
        buffer_puts(out, "\"<opaque bytes>\"");
    else if (stat->type == STAT_INT)
        buffer_printf(out, "%" PRId64, (int64_t)stat->number);
    else if (stat->type != STAT_DOUBLE)
        buffer_printf(out, "%" PRIu64, stat->number);
    else if (isfinite(xstat_real(stat)))
        buffer_puts(out, format_short("%.15g", xstat_real(stat)).text);
    else
        buffer_puts(out, "null");
}

void write_stats(struct buffer *out, const struct xplane *plane, const struct xevent *event)
{
    struct slice shared = event->metadata;
    for (struct xstat stat; xstat_next(plane, &shared, METADATA_STAT, &stat);)
        write_stat(out, plane, &stat);
    VECTOR_EACH (const struct xstat, stat, &event->stats)
        write_stat(out, plane, stat);
}

bool read_xplane_arguments(struct argument_reader *reader, const struct builder *builder,
                           const struct xplane *plane, uint64_t plane_number,
                           const struct xevent *event, struct new_span *span)
{
    /* An event has the stats of its entry in the plane's table, and then its own. */
    uint64_t hash = event->metadata.size > 0 ? hash_pair(plane_number, event->metadata_id + 1) : 0;
    VECTOR_EACH (const struct xstat, stat, &event->stats)
        if (is_chosen_stat(reader, stat))
            hash = hash_pair(hash_pair(hash + plane_number, hash_pair(stat->id, stat->type)),
                             stat->text.size > 0 ? hash_bytes(stat->text) : stat->number);
    span->argument_set = hash == 0 ? EMPTY_ARGUMENT_SET : map_get(&reader->sets_by_hash, hash);
    if (span->argument_set != NONE)
        return true;

    reader->text.size = 0;
    struct slice shared = event->metadata;
    for (struct xstat stat; xstat_next(plane, &shared, METADATA_STAT, &stat);)
        if (is_chosen_stat(reader, &stat))
            write_stat(&reader->text, plane, &stat);
    VECTOR_EACH (const struct xstat, stat, &event->stats)
        if (is_chosen_stat(reader, stat))
            write_stat(&reader->text, plane, stat);
    return finish_set(reader, builder, hash, span);
}

void argument_reader_free(struct argument_reader *reader)
{
    map_free(&reader->sets_by_hash);
    buffer_free(&reader->text);
    free(reader->layouts);
    free(reader->chosen_stats.items);
}
