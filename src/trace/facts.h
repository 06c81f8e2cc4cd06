/* All that follows from one event alone. Both passes work it out, so none of it is stored. */
#ifndef TRACE_FACTS_H
#define TRACE_FACTS_H

#include "trace/kind.h"

/* The plugin's limit. */
#define MAX_DEVICES 64
/* Past this, a double no longer holds every whole number. */
#define EXACT_IN_DOUBLE (INT64_C(1) << 53)

/* Things about an event that some rule counts. */
enum mark {
    MARK_KINETO,
    MARK_LEGACY,
    MARK_LEGACY_GPU,
    MARK_HAS_ARGS,
    MARK_FRACTION, /* of a microsecond, in a time */
    MARK_KERNEL,
    MARK_DATALOADER,
    MARK_NCCL,
    MARK_GLOO,
    MARK_COMPILATION,
    MARK_NO_NAME,
    MARK_NO_CATEGORY,
    MARK_BAD_ARGS,
    MARK_NO_START,
    MARK_NO_DURATION,
    MARK_QUOTED_NUMBER,
    MARK_BAD_STEP_NAME,
    MARK_STEP_LOOKALIKE,
    MARK_BAD_KERNEL_ARGUMENT,
    MARK_DEVICE_IN_PID, /* args.device is missing, but the pid gives it */
    MARK_NO_DEVICE,
    MARK_MISSPELT_DEVICE, /* such as 0.0 or "0" */
    MARK_NEW_RUNTIME,
    MARK_NEW_CATEGORY,
    MARK_GPU_COPY, /* of a step or a collective */
    MARK_SYNONYM,
    MARK_OTHER_COLLECTIVE,
    MARK_MEMORY_SPAN,
    MARK_SUB_MICROSECOND,
    MARK_WIDE_FLOW_ID,
    MARK_SPACED_RANK,
    MARK_WINDOW, /* an instant at the start or end of Kineto's recording */
    MARK_COUNT,
};

_Static_assert(MARK_COUNT <= 32, "each mark needs a bit of facts.marks");

struct facts {
    int64_t start, duration; /* nanoseconds */
    const struct category *category;
    uint32_t marks; /* BIT(mark) */
    enum kind kind; /* KIND_OTHER unless it is a span */
    char phase;
    bool timed;  /* it has a start, and is not metadata */
    bool unseen; /* a range that the plugin leaves out for its category */
};

void facts_of(const struct event *event, struct facts *facts);
/* Only the phase, and for a span its category and whether that is a newer spelling. */
void facts_of_sketch(const struct event *sketch, struct facts *facts);

static inline bool is_flow_phase(char phase)
{
    return phase == 's' || phase == 't' || phase == 'f';
}

/* The field that holds the event's External id. The plugin prefers the old spelling. */
static inline enum field external_id_field(const struct event *event)
{
    return event_is_set(event, ARG_OLD_EXTERNAL_ID) ? ARG_OLD_EXTERNAL_ID : ARG_EXTERNAL_ID;
}

/* The fields in which MARK_QUOTED_NUMBER looks for a number in quotes. */
#define NUMERIC_FIELDS (BIT(FIELD_TS) | BIT(FIELD_DUR) | KERNEL_METRICS | BIT(ARG_DEVICE))
#define KERNEL_METRICS (BIT(ARG_BLOCKS_PER_SM) | BIT(ARG_OCCUPANCY))

bool field_is_number(const struct event *event, enum field field);
/* Whether a field names a device that the plugin has room for. */
bool field_is_device(const struct event *event, enum field field, int64_t *device);

#endif
