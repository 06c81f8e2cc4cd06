#include "trace/facts.h"

#include "json/number.h"

static ALWAYS_INLINE void mark_if(struct facts *facts, enum mark mark, bool condition)
{
    facts->marks |= (uint32_t)condition << mark;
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
                                    struct facts *facts, int64_t *time)
{
    if (padded_read_time(event_text(event, field), time) == NUMBER_INVALID)
        return false;
    mark_if(facts, MARK_QUOTED_NUMBER, event_is_string(event, field));
    return true;
}

static void inspect_kernel(const struct event *event, struct slice name, struct facts *facts)
{
    facts->marks |= BIT(MARK_KERNEL);
    if (is_nccl_kernel_name(name))
        facts->kind = KIND_NCCL_KERNEL;
    for (enum field field = ARG_DEVICE; field <= ARG_OCCUPANCY; field++) {
        if (!event_is_set(event, field))
            continue;
        bool numeric = field_is_number(event, field);
        mark_if(facts, MARK_BAD_KERNEL_ARGUMENT, !numeric);
        mark_if(facts, MARK_QUOTED_NUMBER, numeric && event_is_string(event, field));
    }
    int64_t device;
    if (!event_is_set(event, ARG_DEVICE))
        facts->marks |=
            BIT(field_is_device(event, FIELD_PID, &device) ? MARK_DEVICE_IN_PID : MARK_NO_DEVICE);
    else if (!field_is_device(event, ARG_DEVICE, &device))
        facts->marks |= BIT(MARK_BAD_KERNEL_ARGUMENT);
    else
        mark_if(facts, MARK_MISSPELT_DEVICE,
                event_value(event, ARG_DEVICE).size > (device < 10 ? 1U : 2U));
    /* HTA rounds starts up and ends down. */
    int64_t into = facts->start % MICROSECOND;
    mark_if(facts, MARK_SUB_MICROSECOND, into > 0 && into + facts->duration < MICROSECOND);
}

static void inspect_range(struct slice name, bool is_annotation, struct facts *facts)
{
    int64_t number;
    facts->kind = kind_of_range(name);
    facts->unseen = is_annotation;
    switch (facts->kind) {
    case KIND_OPERATOR:
        mark_if(facts, MARK_COMPILATION, name.at[0] != 'a' && is_compilation_name(name));
        mark_if(facts, MARK_STEP_LOOKALIKE, slice_starts(name, "ProfilerStep"));
        break;
    case KIND_STEP:
        facts->unseen = false;
        mark_if(facts, MARK_NEW_CATEGORY, is_annotation);
        if (!step_number_of(name, &number)) {
            facts->marks |= BIT(MARK_BAD_STEP_NAME) | BIT(MARK_STEP_LOOKALIKE);
            facts->kind = KIND_OTHER;
        }
        break;
    case KIND_DATALOADER:
        facts->marks |= BIT(MARK_DATALOADER);
        /* One without a category gets cpu_op only where that does no harm. */
        facts->unseen = is_annotation || (facts->marks & BIT(MARK_NO_CATEGORY));
        break;
    case KIND_COLLECTIVE:
        facts->unseen = false;
        facts->marks |= BIT(name.at[0] == 'n' ? MARK_NCCL : MARK_GLOO);
        mark_if(facts, MARK_NEW_CATEGORY, is_annotation);
        mark_if(facts, MARK_SYNONYM,
                !slice_is(slice_from(name, BACKEND_PREFIX_SIZE), collective_of(name)));
        break;
    case KIND_OTHER_COLLECTIVE:
        facts->marks |= BIT(MARK_OTHER_COLLECTIVE);
        break;
    default:
        break;
    }
}

static enum kind kind_of_category(const struct event *event, struct slice name, struct facts *facts)
{
    const uint32_t kineto_ids =
        BIT(ARG_EXTERNAL_ID) | BIT(ARG_OLD_EXTERNAL_ID) | BIT(ARG_CORRELATION);
    struct slice pid = event_value(event, FIELD_PID);
    bool legacy = slice_is(pid, "\"CPU functions\"");
    mark_if(facts, MARK_LEGACY, legacy);
    mark_if(facts, MARK_LEGACY_GPU, slice_is(pid, "\"CUDA functions\""));
    if (event_is_string(event, FIELD_CAT)) {
        const struct category *category = facts->category =
            category_find(event_text(event, FIELD_CAT));
        bool telling = !category->is_ambiguous || (event->present & kineto_ids) ||
                       slice_starts(name, "aten::");
        mark_if(facts, MARK_KINETO, category->name && telling && !legacy);
        return category->kind;
    }
    facts->marks |= BIT(MARK_NO_CATEGORY);
    bool is_pytorch =
        legacy || slice_starts(name, "aten::") || kind_of_range(name) != KIND_OPERATOR;
    mark_if(facts, MARK_KINETO, is_pytorch && !legacy);
    return is_pytorch ? KIND_OPERATOR : KIND_OTHER;
}

static void mark_spelling(struct facts *facts)
{
    bool newer = facts->category && facts->category->old_name;
    mark_if(facts, facts->kind == KIND_RUNTIME ? MARK_NEW_RUNTIME : MARK_NEW_CATEGORY, newer);
}

static void inspect_span(const struct event *event, struct slice name, struct facts *facts)
{
    mark_if(facts, MARK_NO_START, !facts->timed);
    mark_if(facts, MARK_NO_DURATION, !event_has(event, FIELD_DUR));
    facts->kind = kind_of_category(event, name, facts);
    if (slice_is(name, "[memory]"))
        facts->kind = KIND_MEMORY;
    mark_spelling(facts);
    switch (facts->kind) {
    case KIND_OPERATOR:
        inspect_range(name, facts->category && facts->category->is_annotation, facts);
        break;
    case KIND_RUNTIME:
        facts->kind = is_launch_name(name) ? KIND_LAUNCH : KIND_RUNTIME;
        break;
    case KIND_KERNEL:
        inspect_kernel(event, name, facts);
        break;
    case KIND_PYTHON:
        facts->kind = event_is_set(event, ARG_PYTHON_MODULE) ? KIND_MODULE : KIND_PYTHON;
        break;
    case KIND_GPU_ANNOTATION:
        mark_if(facts, MARK_GPU_COPY,
                facts->category && facts->category->is_annotation &&
                    (BIT(kind_of_range(name)) & (BIT(KIND_STEP) | BIT(KIND_COLLECTIVE))));
        break;
    case KIND_MEMORY:
        mark_if(facts, MARK_MEMORY_SPAN, slice_is(name, "[memory]"));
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

void facts_of(const struct event *event, struct facts *facts)
{
    *facts = (struct facts){.phase = event_phase(event)};
    facts->timed = read_time(event, FIELD_TS, facts, &facts->start) && facts->phase != 'M';
    if (event_has(event, FIELD_DUR))
        mark_if(facts, MARK_NO_DURATION, !read_time(event, FIELD_DUR, facts, &facts->duration));
    mark_if(facts, MARK_NO_NAME, !event_is_string(event, FIELD_NAME));
    if (event_has(event, FIELD_ARGS))
        facts->marks |=
            BIT(event_value(event, FIELD_ARGS).at[0] == '{' ? MARK_HAS_ARGS : MARK_BAD_ARGS);
    if (event_has(event, ARG_RANK)) {
        const char *rank = event_value(event, ARG_RANK).at;
        mark_if(facts, MARK_SPACED_RANK, is_digit(rank[0]) && rank[-1] == ' ');
    }

    struct slice name = event_text(event, FIELD_NAME);
    if (facts->phase == 'X') {
        bool sound =
            facts->duration >= 0 && facts->duration < NUMBER_LIMIT && facts->start < NUMBER_LIMIT;
        mark_if(facts, MARK_FRACTION,
                sound && (facts->start % MICROSECOND || facts->duration % MICROSECOND));
        inspect_span(event, name, facts);
    } else if (is_flow_phase(facts->phase)) {
        mark_if(facts, MARK_WIDE_FLOW_ID, is_wide_flow_id(event));
    } else if (facts->phase == 'i') {
        mark_if(facts, MARK_NO_START, !facts->timed && slice_is(name, "[memory]"));
        mark_if(facts, MARK_WINDOW,
                slice_is(name, "Record Window End") || slice_starts(name, "Iteration Start:"));
    }
}

void facts_of_sketch(const struct event *sketch, struct facts *facts)
{
    *facts = (struct facts){.phase = event_phase(sketch)};
    if (facts->phase != 'X')
        return;
    facts->category = category_find(event_text(sketch, FIELD_CAT));
    facts->kind = facts->category->kind;
    mark_spelling(facts);
}
