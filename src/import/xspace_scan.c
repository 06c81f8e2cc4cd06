#include "import/xspace_scan.h"

#include "base/text.h"
#include "proto/tf1_trace.h"
#include "proto/xspace.h"

/* Timestamps past this count from 1970 rather than from the start of the capture. */
#define EPOCH_THRESHOLD_NS (UINT64_C(1) << 52)
#define LONGEST_MESSAGE 300

/* Steps that grouping has numbered, with every event of one group merged. */
struct groups {
    struct map positions;
    step_list steps;
};

struct scanner {
    struct xspace_scan *scan;
    struct error *error;
    bool with_times;
    bool on_host, on_gpu, on_device; /* the plane being walked */
    bool is_steps_line, is_work_line;
    step_list roots, rootless;
    struct groups host_groups, device_groups;
};

/* What an event's stats say about it. */
struct traits {
    bool is_root, has_group, has_step_name, has_step_num, is_kernel;
    int64_t group, step_num;
};

/* These carry _r=1 even where there are no steps. */
static bool is_runner(struct slice name)
{
    static const char *const runners[] = {"FunctionRun", "SessionRun", "RunGraph",
                                          "ExecutorState::Process", NULL};
    return slice_index(name, runners) >= 0;
}

static bool note_names(struct scanner *scanner, const struct xplane *plane,
                       struct plane_notes *notes)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < plane->stats.positions.capacity; i++) {
        const struct map_slot *slot = &plane->stats.positions.slots[i];
        if (slot->value == NONE)
            continue;
        struct slice name = metadata_name(&plane->stats, slot->key);
        largest = MAX(largest, slot->key);
        scanner->scan->is_grouped |= slice_is(name, "group_id");
        if (slice_is(name, "step_num")) {
            notes->has_step_num = true;
            notes->step_num_id = slot->key;
        } else if (slice_is(name, "_r")) {
            notes->has_root = true;
            notes->root_id = slot->key;
        }
    }
    if (!notes->has_root)
        notes->root_id = largest + 1;
    notes->has_step_num &= scanner->on_host;
    for (size_t i = 0; notes->has_step_num && i < plane->events.positions.capacity; i++) {
        const struct map_slot *slot = &plane->events.positions.slots[i];
        if (slot->value != NONE && is_runner(metadata_name(&plane->events, slot->key)) &&
            !map_put(&notes->runner_ids, slot->key, 0))
            return false;
    }
    return true;
}

static bool visit_plane(void *context, const struct xplane *plane)
{
    struct scanner *scanner = context;
    struct xspace_scan *scan = scanner->scan;
    bool is_old_host = slice_is(buffer_slice(&plane->name), OLD_HOST_PLANE);
    /* Of two host planes, as in files that were joined, viewers use the first. */
    scanner->on_host = is_host_plane(plane) && !scan->has_host;
    scanner->on_gpu = is_gpu_plane(plane);
    scanner->on_device = is_device_plane(plane);
    scan->has_host |= scanner->on_host && !is_old_host;
    scan->has_old_host |= is_old_host;
    scan->has_gpu |= scanner->on_gpu;
    scan->has_devices |= scanner->on_device;
    if (!VECTOR_PUSH(&scan->planes, (struct plane_notes){0}) ||
        !note_names(scanner, plane, &VECTOR_LAST(&scan->planes)))
        return fail_memory(scanner->error);
    if (!scanner->with_times || !scanner->on_device)
        return true;
    if (!VECTOR_PUSH(&scan->devices, (struct capture_device){0}))
        return fail_memory(scanner->error);
    VECTOR_LAST(&scan->devices).name = strndup(plane->name.data, plane->name.size);
    return VECTOR_LAST(&scan->devices).name || fail_memory(scanner->error);
}

static bool visit_line(void *context, const struct xplane *plane, const struct xline *line)
{
    (void)plane;
    struct scanner *scanner = context;
    struct slice name = buffer_slice(&line->name);
    /* Lines that were derived from others have ids from 0xdeadbeef up, as signed numbers or not. */
    bool derived = (int64_t)line->id < 0 || (line->id >> 8) == (0xdeadbeef >> 8);
    scanner->is_steps_line = scanner->on_device && slice_is(name, "Steps");
    scanner->is_work_line =
        scanner->on_gpu ? !derived : scanner->on_device && slice_is(name, "XLA Ops");
    if (scanner->scan->base_ns == 0 && line->timestamp_ns > EPOCH_THRESHOLD_NS)
        scanner->scan->base_ns = (line->timestamp_ns / DAY - 1) * DAY;
    return true;
}

static bool read_traits(const struct xplane *plane, const struct xevent *event,
                        struct plane_notes *notes, struct traits *traits)
{
    struct slice message = event->message;
    for (struct xstat stat; xstat_next(&message, EVENT_STAT, &stat);) {
        struct slice name = metadata_name(&plane->stats, stat.id);
        int64_t value = (int64_t)stat.value.value;
        if (name.size == 0 && !metadata_has(&plane->stats, stat.id) &&
            !map_put(&notes->unnamed_stats, stat.id, 0))
            return false;
        traits->is_root |= slice_is(name, "_r") && value >= 1;
        traits->has_step_name |= slice_is(name, "step_name");
        traits->is_kernel |= slice_is(name, "kernel_details") && xstat_text(plane, &stat).size > 0;
        if (slice_is(name, "group_id")) {
            traits->has_group = true;
            traits->group = value;
        } else if (slice_is(name, "step_num")) {
            traits->has_step_num = true;
            traits->step_num = value;
        }
    }
    return true;
}

static bool add_to_group(struct groups *groups, uint64_t key, struct capture_step step)
{
    uint32_t position = map_get(&groups->positions, key);
    if (position == NONE)
        return map_put(&groups->positions, key, (uint32_t)groups->steps.count) &&
               VECTOR_PUSH(&groups->steps, step);
    range_include(&groups->steps.items[position].time, step.time.start, step.time.end);
    return true;
}

static bool note_host_event(struct scanner *scanner, struct slice name, const struct traits *traits,
                            struct capture_step step)
{
    struct xspace_scan *scan = scanner->scan;
    scan->iterators += slice_starts(name, "Iterator::");
    if (traits->has_step_num && !traits->is_root && !is_runner(name) &&
        !VECTOR_PUSH(&scanner->rootless, step))
        return false;
    bool named_as_step = (slice_starts(name, "train") || slice_starts(name, "test") ||
                          slice_starts(name, "TraceContext")) &&
                         !slice_find(name, "/");
    if (traits->has_group && (traits->has_step_name || named_as_step) &&
        !add_to_group(&scanner->host_groups, (uint64_t)traits->group, step))
        return false;
    if ((traits->is_root || slice_is(name, "TraceContext")) && !is_runner(name) &&
        !VECTOR_PUSH(&scanner->roots, step))
        return false;
    bool waits = slice_is(name, "IteratorGetNextOp::DoCompute") ||
                 slice_is(name, "IteratorGetNextAsOptionalOp::DoCompute");
    return !scanner->with_times || !waits || ranges_add(&scan->input_waits, step.time);
}

/* In nanoseconds. Rubbish is folded into a range in which sums cannot overflow. */
static struct range time_of(const struct xspace_scan *scan, const struct xline *line,
                            const struct xevent *event)
{
    const uint64_t span = UINT64_C(1) << 60;
    int64_t start =
        (int64_t)((line->timestamp_ns - scan->base_ns) % span) + (int64_t)event->offset_ps / 1000;
    return (struct range){start, start + (int64_t)(event->duration_ps / 1000)};
}

static bool note_event(struct scanner *scanner, const struct xplane *plane,
                       const struct xline *line, const struct xevent *event)
{
    struct xspace_scan *scan = scanner->scan;
    struct plane_notes *notes = &VECTOR_LAST(&scan->planes);
    struct slice name = metadata_name(&plane->events, event->metadata_id);
    bool unnamed = name.size == 0 && !metadata_has(&plane->events, event->metadata_id);
    struct traits traits = {0};
    if (!read_traits(plane, event, notes, &traits) ||
        (unnamed && !map_put(&notes->unnamed_events, event->metadata_id, 0)))
        return false;
    struct capture_step step = {traits.has_step_num ? traits.step_num : -1,
                                time_of(scan, line, event)};
    scan->events++;
    scan->unnamed_events += unnamed;
    scan->gpu_events += scanner->on_gpu;
    scan->kernels +=
        scanner->on_gpu && scanner->is_work_line && traits.is_kernel && event->duration_ps >= 1000;
    range_include(&scan->extent, step.time.start, step.time.end);
    if (scanner->on_host)
        return note_host_event(scanner, name, &traits, step);
    if (scanner->is_steps_line)
        return add_to_group(&scanner->device_groups,
                            traits.has_group ? (uint64_t)traits.group : hash_bytes(name), step);
    return !scanner->with_times || !scanner->is_work_line ||
           ranges_add(&VECTOR_LAST(&scan->devices).busy, step.time);
}

static bool visit_event(void *context, const struct xplane *plane, const struct xline *line,
                        const struct xevent *event)
{
    struct scanner *scanner = context;
    return note_event(scanner, plane, line, event) || fail_memory(scanner->error);
}

static void visit_message(void *context, uint32_t number, struct slice text)
{
    struct xspace_scan *scan = ((struct scanner *)context)->scan;
    struct profiler_message *message = number == SPACE_ERROR      ? &scan->errors
                                       : number == SPACE_WARNING  ? &scan->warnings
                                       : number == SPACE_HOSTNAME ? &scan->hostname
                                                                  : NULL;
    if (message && text.size > 0 && message->count++ == 0)
        buffer_add(&message->first, utf8_prefix(text, LONGEST_MESSAGE));
}

static int outermost_first(const void *first, const void *second)
{
    const struct capture_step *a = first;
    const struct capture_step *b = second;
    if (a->time.start != b->time.start)
        return COMPARE(a->time.start, b->time.start);
    return a->time.end != b->time.end ? COMPARE(b->time.end, a->time.end)
                                      : COMPARE(a->number, b->number);
}

/* Appends steps to `ordered` by their start, and numbers those that have no number. */
static bool order_steps(step_list *steps, bool outermost_only, step_list *ordered)
{
    VECTOR_SORT(steps, outermost_first);
    VECTOR_EACH (struct capture_step, step, steps) {
        bool nested = ordered->count > 0 && step->time.end <= VECTOR_LAST(ordered).time.end;
        if (step->number < 0)
            step->number = (int64_t)ordered->count;
        if (!(nested && outermost_only) && !VECTOR_PUSH(ordered, *step))
            return false;
    }
    return true;
}

static bool choose_steps(struct scanner *scanner)
{
    struct xspace_scan *scan = scanner->scan;
    step_list *chosen = scanner->device_groups.steps.count > 0 ? &scanner->device_groups.steps
                        : scan->is_grouped                     ? &scanner->host_groups.steps
                                                               : &scanner->roots;
    return order_steps(chosen, chosen == &scanner->roots, &scan->steps) &&
           order_steps(&scanner->rootless, true, &scan->rootless_steps);
}

bool scan_xspace(struct proto_stream *stream, bool with_times, struct xspace_scan *scan)
{
    struct scanner scanner = {.scan = scan, .error = stream->error, .with_times = with_times};
    struct xvisitor visitor = {&scanner, visit_plane, visit_line, visit_event, visit_message};
    scan->extent = NO_RANGE;
    bool ok =
        xspace_walk(stream, &visitor) && (choose_steps(&scanner) || fail_memory(stream->error));
    scan->damage = stream->damage;
    free(scanner.roots.items);
    free(scanner.rootless.items);
    free(scanner.host_groups.steps.items);
    free(scanner.device_groups.steps.items);
    map_free(&scanner.host_groups.positions);
    map_free(&scanner.device_groups.positions);
    return ok;
}

bool scan_tf1_trace(struct proto_stream *stream, struct xspace_scan *scan)
{
    struct region trace = stream_whole_file(stream);
    scan->extent = NO_RANGE;
    for (struct proto_field field; tf1_trace_next(stream, &trace, &field);) {
        if (field.number != TRACE_EVENT)
            continue;
        struct slice name = proto_get(field.bytes, OLD_EVENT_NAME).bytes;
        int64_t start = (int64_t)(proto_get(field.bytes, OLD_EVENT_START).value / 1000);
        struct range time = {
            start, start + (int64_t)(proto_get(field.bytes, OLD_EVENT_DURATION).value / 1000)};
        scan->events++;
        scan->iterators += slice_starts(name, "Iterator::");
        range_include(&scan->extent, time.start, time.end);
        struct capture_step step = {(int64_t)scan->steps.count, time};
        if ((slice_starts(name, "TraceContext") && !VECTOR_PUSH(&scan->steps, step)) ||
            (slice_starts(name, "IteratorGetNext") && !ranges_add(&scan->input_waits, time)))
            return fail_memory(stream->error);
    }
    scan->damage = stream->damage;
    return !stream->error->kind;
}

void xspace_scan_free(struct xspace_scan *scan)
{
    VECTOR_EACH (struct plane_notes, notes, &scan->planes) {
        map_free(&notes->unnamed_events);
        map_free(&notes->unnamed_stats);
        map_free(&notes->runner_ids);
    }
    VECTOR_EACH (struct capture_device, device, &scan->devices) {
        free(device->name);
        free(device->busy.items);
    }
    free(scan->planes.items);
    free(scan->devices.items);
    free(scan->steps.items);
    free(scan->rootless_steps.items);
    free(scan->input_waits.items);
    buffer_free(&scan->errors.first);
    buffer_free(&scan->warnings.first);
    buffer_free(&scan->hostname.first);
}
