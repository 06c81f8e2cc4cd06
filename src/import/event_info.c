#include "import/event_info.h"

#include "json/number.h"

static ALWAYS_INLINE void flag_if(struct event_info *info, enum event_flag flag, bool condition)
{
    info->flags |= (uint64_t)condition << flag;
}

bool field_is_number(const struct event *event, enum field field)
{
    int64_t ignored;
    return is_digit(event_value(event, field).at[0]) ||
           number_read(event_text(event, field), 0, &ignored) != NUMBER_INVALID;
}

bool field_is_device(const struct event *event, enum field field, int64_t *device)
{
    return padded_read_whole(event_text(event, field), device) && *device >= 0 &&
           *device < MAX_DEVICES;
}

static ALWAYS_INLINE bool read_time(const struct event *event, enum field field,
                                    struct event_info *info, int64_t *time)
{
    if (padded_read_time(event_text(event, field), time) == NUMBER_INVALID)
        return false;
    flag_if(info, FLAG_QUOTED_NUMBER, event_is_string(event, field));
    return true;
}

static void inspect_kernel(const struct event *event, struct slice name, struct event_info *info)
{
    info->flags |= FLAG_BIT(FLAG_KERNEL);
    if (is_nccl_kernel_name(name))
        info->kind = KIND_NCCL_KERNEL;
    for (enum field field = ARG_DEVICE; field <= ARG_OCCUPANCY; field++) {
        if (!event_is_set(event, field))
            continue;
        bool numeric = field_is_number(event, field);
        flag_if(info, FLAG_BAD_KERNEL_ARGUMENT, !numeric);
        flag_if(info, FLAG_QUOTED_NUMBER, numeric && event_is_string(event, field));
    }
    int64_t device;
    if (!event_is_set(event, ARG_DEVICE))
        info->flags |= FLAG_BIT(field_is_device(event, FIELD_PID, &device) ? FLAG_DEVICE_IN_PID
                                                                           : FLAG_NO_DEVICE);
    else if (!field_is_device(event, ARG_DEVICE, &device))
        info->flags |= FLAG_BIT(FLAG_BAD_KERNEL_ARGUMENT);
    else
        flag_if(info, FLAG_MISSPELT_DEVICE,
                event_value(event, ARG_DEVICE).size > (device < 10 ? 1U : 2U));
    /* HTA rounds starts up and ends down. */
    int64_t into = info->start % MICROSECOND;
    flag_if(info, FLAG_SUB_MICROSECOND, into > 0 && into + info->duration < MICROSECOND);
}

static void inspect_foreign_kernel(const struct event *event, struct slice name,
                                   struct event_info *info)
{
    const struct backend *backend = backend_of_device_category(event_text(event, FIELD_CAT));
    if (backend)
        info->kind = kind_of_device_event(backend, name);
}

static void inspect_range(struct slice name, bool is_annotation, struct event_info *info)
{
    int64_t number;
    info->kind = kind_of_range(name);
    info->is_annotation = is_annotation;
    switch (info->kind) {
    case KIND_OPERATOR:
        flag_if(info, FLAG_STEP_LOOKALIKE, slice_starts(name, "ProfilerStep"));
        break;
    case KIND_STEP:
        flag_if(info, FLAG_NEW_CATEGORY, is_annotation);
        if (!step_number_of(name, &number)) {
            info->flags |= FLAG_BIT(FLAG_BAD_STEP_NAME) | FLAG_BIT(FLAG_STEP_LOOKALIKE);
            info->kind = KIND_OTHER;
        }
        break;
    case KIND_DATALOADER:
        info->flags |= FLAG_BIT(FLAG_DATALOADER);
        /* One without a category gets cpu_op only where that does no harm. */
        info->is_annotation = is_annotation || (info_has(info, FLAG_NO_CATEGORY));
        break;
    case KIND_COLLECTIVE:
        info->flags |= FLAG_BIT(name.at[0] == 'n' ? FLAG_NCCL : FLAG_GLOO);
        flag_if(info, FLAG_NEW_CATEGORY, is_annotation);
        flag_if(info, FLAG_SYNONYM,
                !slice_is(slice_from(name, BACKEND_PREFIX_SIZE), collective_of(name)));
        break;
    case KIND_OTHER_COLLECTIVE:
        info->flags |= FLAG_BIT(FLAG_OTHER_COLLECTIVE);
        break;
    default:
        break;
    }
}

static enum kind kind_of_category(const struct event *event, struct slice name,
                                  struct event_info *info)
{
    const uint32_t kineto_ids =
        BIT(ARG_EXTERNAL_ID) | BIT(ARG_OLD_EXTERNAL_ID) | BIT(ARG_CORRELATION);
    struct slice pid = event_value(event, FIELD_PID);
    bool legacy = slice_is(pid, "\"CPU functions\"");
    flag_if(info, FLAG_LEGACY, legacy);
    flag_if(info, FLAG_LEGACY_GPU, slice_is(pid, "\"CUDA functions\""));
    if (event_is_string(event, FIELD_CAT)) {
        const struct category *category = info->category =
            category_find(event_text(event, FIELD_CAT));
        bool telling = !category->is_ambiguous || (event->present & kineto_ids) ||
                       slice_starts(name, "aten::");
        flag_if(info, FLAG_KINETO, category->name && telling && !legacy);
        return category->kind;
    }
    flag_if(info, FLAG_NO_CATEGORY, info->phase == 'X');
    bool is_pytorch =
        legacy || slice_starts(name, "aten::") ||
        !kind_in(kind_of_range(name), KIND_BIT(KIND_OPERATOR) | KIND_BIT(KIND_ITERATION));
    flag_if(info, FLAG_KINETO, is_pytorch && !legacy);
    return is_pytorch ? KIND_OPERATOR : KIND_OTHER;
}

static void flag_spelling(struct event_info *info)
{
    bool newer = info->category && info->category->old_name;
    flag_if(info, info->kind == KIND_RUNTIME ? FLAG_NEW_RUNTIME : FLAG_NEW_CATEGORY, newer);
}

static void inspect_span(const struct event *event, struct slice name, struct event_info *info)
{
    flag_if(info, FLAG_NO_START, !info->timed);
    flag_if(info, FLAG_NO_DURATION, info->phase == 'X' && !event_has(event, FIELD_DUR));
    info->kind = kind_of_category(event, name, info);
    if (slice_is(name, "[memory]"))
        info->kind = KIND_MEMORY;
    flag_spelling(info);
    switch (info->kind) {
    case KIND_OPERATOR:
        inspect_range(name, info->category && info->category->is_annotation, info);
        break;
    case KIND_KERNEL:
        if (info->category && info->category->is_foreign)
            inspect_foreign_kernel(event, name, info);
        else
            inspect_kernel(event, name, info);
        break;
    case KIND_PYTHON:
        info->kind = event_is_set(event, ARG_PYTHON_MODULE) ? KIND_MODULE : KIND_PYTHON;
        break;
    case KIND_GPU_ANNOTATION:
        flag_if(info, FLAG_GPU_COPY,
                info->category && info->category->is_annotation &&
                    kind_in(kind_of_range(name), KIND_BIT(KIND_STEP) | KIND_BIT(KIND_COLLECTIVE)));
        break;
    case KIND_MEMORY:
        flag_if(info, FLAG_MEMORY_SPAN, info->phase == 'X' && slice_is(name, "[memory]"));
        break;
    default:
        break;
    }
}

/* Perfetto takes a whole number or a string in hex, and its UI keeps the number in a double. */
static bool is_wide_flow_id(const struct event *event)
{
    struct slice id = event_text(event, FIELD_ID);
    int64_t number;
    if (!event_is_string(event, FIELD_ID))
        return id.size > 0 && !(padded_read_whole(id, &number) && number <= EXACT_IN_DOUBLE);
    if (slice_starts(id, "0x"))
        id = slice_from(id, 2);
    for (size_t i = 0; i < id.size; i++)
        if (!is_hex(id.at[i]))
            return true;
    return false;
}

void event_info_of(const struct event *event, struct event_info *info)
{
    *info = (struct event_info){.phase = event_phase(event)};
    info->timed = read_time(event, FIELD_TS, info, &info->start) && info->phase != 'M';
    if (event_has(event, FIELD_DUR))
        flag_if(info, FLAG_NO_DURATION, !read_time(event, FIELD_DUR, info, &info->duration));
    flag_if(info, FLAG_METADATA, info->phase == 'M');
    flag_if(info, FLAG_NO_NAME, !event_is_string(event, FIELD_NAME));
    if (event_has(event, FIELD_ARGS))
        info->flags |=
            FLAG_BIT(event_value(event, FIELD_ARGS).at[0] == '{' ? FLAG_HAS_ARGS : FLAG_BAD_ARGS);
    if (event_has(event, ARG_RANK)) {
        const char *rank = event_value(event, ARG_RANK).at;
        flag_if(info, FLAG_SPACED_RANK, is_digit(rank[0]) && rank[-1] == ' ');
    }

    struct slice name = event_text(event, FIELD_NAME);
    if (info->phase == 'E') {
        flag_if(info, FLAG_NO_START, !info->timed);
        info->kind = KIND_END;
    } else if (is_span_phase(info->phase)) {
        bool sound =
            info->duration >= 0 && info->duration < NUMBER_LIMIT && info->start < NUMBER_LIMIT;
        flag_if(info, FLAG_FRACTION,
                sound && (info->start % MICROSECOND || info->duration % MICROSECOND));
        inspect_span(event, name, info);
    } else if (is_flow_phase(info->phase)) {
        flag_if(info, FLAG_WIDE_FLOW_ID, is_wide_flow_id(event));
    } else if (info->phase == 'i') {
        flag_if(info, FLAG_NO_START, !info->timed && slice_is(name, "[memory]"));
        flag_if(info, FLAG_WINDOW,
                slice_is(name, "Record Window End") || slice_starts(name, "Iteration Start:"));
    }
}

void event_info_of_partial(const struct event *partial, struct event_info *info)
{
    *info = (struct event_info){.phase = event_phase(partial)};
    if (info->phase != 'X' && info->phase != 'B')
        return;
    info->category = category_find(event_text(partial, FIELD_CAT));
    info->kind = info->category->kind;
    flag_spelling(info);
}

static ALWAYS_INLINE int64_t id_of(const struct event *event, enum field field)
{
    struct slice text = event_text(event, field);
    int64_t number;
    if (padded_read_whole(text, &number))
        return number;
    return FIRST_HASHED_ID | (int64_t)(hash_bytes(text) >> 2);
}

struct track_key track_key_of(const struct event *event)
{
    return (struct track_key){id_of(event, FIELD_PID), id_of(event, FIELD_TID)};
}

struct track_key track_home_of(const struct event *event)
{
    return (struct track_key){id_of(event, FIELD_PID), id_of(event, ARG_ORIGINAL_TID)};
}
