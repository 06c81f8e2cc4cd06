#include "xplane/survey.h"

#include "base/text.h"
#include "xplane/legacy.h"
#include "xplane/xspace.h"

/* Timestamps past this count from 1970 rather than from the start of the capture. */
#define EPOCH_THRESHOLD_NS (UINT64_C(1) << 52)
#define LONGEST_REMARK 300

/* Steps that grouping has numbered, with every event of one group merged. */
struct groups {
    struct map positions;
    step_list steps;
};

struct surveyor {
    struct survey *survey;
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

static bool note_names(struct surveyor *surveyor, const struct xplane *plane,
                       struct plane_notes *notes)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < plane->stats.positions.capacity; i++) {
        const struct map_slot *slot = &plane->stats.positions.slots[i];
        if (slot->value == NONE)
            continue;
        struct slice name = metadata_name(&plane->stats, slot->key);
        largest = MAX(largest, slot->key);
        surveyor->survey->is_grouped |= slice_is(name, "group_id");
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
    notes->has_step_num &= surveyor->on_host;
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
    struct surveyor *surveyor = context;
    struct survey *survey = surveyor->survey;
    bool is_old_host = slice_is(buffer_slice(&plane->name), OLD_HOST_PLANE);
    /* Of two host planes, as in files that were joined, viewers use the first. */
    surveyor->on_host = is_host_plane(plane) && !survey->has_host;
    surveyor->on_gpu = is_gpu_plane(plane);
    surveyor->on_device = is_device_plane(plane);
    survey->has_host |= surveyor->on_host && !is_old_host;
    survey->has_old_host |= is_old_host;
    survey->has_gpu |= surveyor->on_gpu;
    survey->has_devices |= surveyor->on_device;
    if (!VECTOR_PUSH(&survey->planes, (struct plane_notes){0}) ||
        !note_names(surveyor, plane, &VECTOR_LAST(&survey->planes)))
        return fail_memory(surveyor->error);
    if (!surveyor->with_times || !surveyor->on_device)
        return true;
    if (!VECTOR_PUSH(&survey->devices, (struct capture_device){0}))
        return fail_memory(surveyor->error);
    VECTOR_LAST(&survey->devices).name = strndup(plane->name.data, plane->name.size);
    return VECTOR_LAST(&survey->devices).name || fail_memory(surveyor->error);
}

static bool visit_line(void *context, const struct xplane *plane, const struct xline *line)
{
    (void)plane;
    struct surveyor *surveyor = context;
    struct slice name = buffer_slice(&line->name);
    /* Lines that were derived from others have ids from 0xdeadbeef up, as signed numbers or not. */
    bool derived = (int64_t)line->id < 0 || (line->id >> 8) == (0xdeadbeef >> 8);
    surveyor->is_steps_line = surveyor->on_device && slice_is(name, "Steps");
    surveyor->is_work_line =
        surveyor->on_gpu ? !derived : surveyor->on_device && slice_is(name, "XLA Ops");
    if (surveyor->survey->base_ns == 0 && line->timestamp_ns > EPOCH_THRESHOLD_NS)
        surveyor->survey->base_ns = (line->timestamp_ns / DAY - 1) * DAY;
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

static bool note_host_event(struct surveyor *surveyor, struct slice name,
                            const struct traits *traits, struct capture_step step)
{
    struct survey *survey = surveyor->survey;
    survey->iterators += slice_starts(name, "Iterator::");
    if (traits->has_step_num && !traits->is_root && !is_runner(name) &&
        !VECTOR_PUSH(&surveyor->rootless, step))
        return false;
    bool named_as_step = (slice_starts(name, "train") || slice_starts(name, "test") ||
                          slice_starts(name, "TraceContext")) &&
                         !slice_find(name, "/");
    if (traits->has_group && (traits->has_step_name || named_as_step) &&
        !add_to_group(&surveyor->host_groups, (uint64_t)traits->group, step))
        return false;
    if ((traits->is_root || slice_is(name, "TraceContext")) && !is_runner(name) &&
        !VECTOR_PUSH(&surveyor->roots, step))
        return false;
    bool waits = slice_is(name, "IteratorGetNextOp::DoCompute") ||
                 slice_is(name, "IteratorGetNextAsOptionalOp::DoCompute");
    return !surveyor->with_times || !waits || ranges_add(&survey->input_waits, step.time);
}

/* In nanoseconds. Rubbish is folded into a range in which sums cannot overflow. */
static struct range time_of(const struct survey *survey, const struct xline *line,
                            const struct xevent *event)
{
    const uint64_t span = UINT64_C(1) << 60;
    int64_t start =
        (int64_t)((line->timestamp_ns - survey->base_ns) % span) + (int64_t)event->offset_ps / 1000;
    return (struct range){start, start + (int64_t)(event->duration_ps / 1000)};
}

static bool note_event(struct surveyor *surveyor, const struct xplane *plane,
                       const struct xline *line, const struct xevent *event)
{
    struct survey *survey = surveyor->survey;
    struct plane_notes *notes = &VECTOR_LAST(&survey->planes);
    struct slice name = metadata_name(&plane->events, event->metadata_id);
    bool unnamed = name.size == 0 && !metadata_has(&plane->events, event->metadata_id);
    struct traits traits = {0};
    if (!read_traits(plane, event, notes, &traits) ||
        (unnamed && !map_put(&notes->unnamed_events, event->metadata_id, 0)))
        return false;
    struct capture_step step = {traits.has_step_num ? traits.step_num : -1,
                                time_of(survey, line, event)};
    survey->events++;
    survey->unnamed_events += unnamed;
    survey->gpu_events += surveyor->on_gpu;
    survey->kernels += surveyor->on_gpu && surveyor->is_work_line && traits.is_kernel &&
                       event->duration_ps >= 1000;
    range_include(&survey->extent, step.time.start, step.time.end);
    if (surveyor->on_host)
        return note_host_event(surveyor, name, &traits, step);
    if (surveyor->is_steps_line)
        return add_to_group(&surveyor->device_groups,
                            traits.has_group ? (uint64_t)traits.group : hash_bytes(name), step);
    return !surveyor->with_times || !surveyor->is_work_line ||
           ranges_add(&VECTOR_LAST(&survey->devices).busy, step.time);
}

static bool visit_event(void *context, const struct xplane *plane, const struct xline *line,
                        const struct xevent *event)
{
    struct surveyor *surveyor = context;
    return note_event(surveyor, plane, line, event) || fail_memory(surveyor->error);
}

static void visit_remark(void *context, uint32_t number, struct slice text)
{
    struct survey *survey = ((struct surveyor *)context)->survey;
    struct remark *remark = number == SPACE_ERROR      ? &survey->errors
                            : number == SPACE_WARNING  ? &survey->warnings
                            : number == SPACE_HOSTNAME ? &survey->hostname
                                                       : NULL;
    if (remark && text.size > 0 && remark->count++ == 0)
        buffer_add(&remark->first, utf8_prefix(text, LONGEST_REMARK));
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

static bool choose_steps(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    step_list *chosen = surveyor->device_groups.steps.count > 0 ? &surveyor->device_groups.steps
                        : survey->is_grouped                    ? &surveyor->host_groups.steps
                                                                : &surveyor->roots;
    return order_steps(chosen, chosen == &surveyor->roots, &survey->steps) &&
           order_steps(&surveyor->rootless, true, &survey->rootless_steps);
}

bool survey_xspace(struct pager *pager, bool with_times, struct survey *survey)
{
    struct surveyor surveyor = {.survey = survey, .error = pager->error, .with_times = with_times};
    struct xvisitor visitor = {&surveyor, visit_plane, visit_line, visit_event, visit_remark};
    survey->extent = NO_RANGE;
    bool ok =
        xspace_walk(pager, &visitor) && (choose_steps(&surveyor) || fail_memory(pager->error));
    survey->damage = pager->damage;
    free(surveyor.roots.items);
    free(surveyor.rootless.items);
    free(surveyor.host_groups.steps.items);
    free(surveyor.device_groups.steps.items);
    map_free(&surveyor.host_groups.positions);
    map_free(&surveyor.device_groups.positions);
    return ok;
}

bool survey_legacy(struct pager *pager, struct survey *survey)
{
    struct region trace = pager_whole_file(pager);
    survey->extent = NO_RANGE;
    for (struct proto_field field; legacy_next(pager, &trace, &field);) {
        if (field.number != TRACE_EVENT)
            continue;
        struct slice name = proto_get(field.bytes, OLD_EVENT_NAME).bytes;
        int64_t start = (int64_t)(proto_get(field.bytes, OLD_EVENT_START).value / 1000);
        struct range time = {
            start, start + (int64_t)(proto_get(field.bytes, OLD_EVENT_DURATION).value / 1000)};
        survey->events++;
        survey->iterators += slice_starts(name, "Iterator::");
        range_include(&survey->extent, time.start, time.end);
        struct capture_step step = {(int64_t)survey->steps.count, time};
        if ((slice_starts(name, "TraceContext") && !VECTOR_PUSH(&survey->steps, step)) ||
            (slice_starts(name, "IteratorGetNext") && !ranges_add(&survey->input_waits, time)))
            return fail_memory(pager->error);
    }
    survey->damage = pager->damage;
    return !pager->error->kind;
}

void survey_free(struct survey *survey)
{
    VECTOR_EACH (struct plane_notes, notes, &survey->planes) {
        map_free(&notes->unnamed_events);
        map_free(&notes->unnamed_stats);
        map_free(&notes->runner_ids);
    }
    VECTOR_EACH (struct capture_device, device, &survey->devices) {
        free(device->name);
        free(device->busy.items);
    }
    free(survey->planes.items);
    free(survey->devices.items);
    free(survey->steps.items);
    free(survey->rootless_steps.items);
    free(survey->input_waits.items);
    buffer_free(&survey->errors.first);
    buffer_free(&survey->warnings.first);
    buffer_free(&survey->hostname.first);
}
