/* All that follows from one event alone. Both passes work it out, so none of it is stored. */
#ifndef IMPORT_EVENT_INFO_H
#define IMPORT_EVENT_INFO_H

#include "import/kineto.h"
#include "model/tracks.h"
#include "json/event.h"

/* The plugin's limit. */
#define MAX_DEVICES 64
/* Past this, a double no longer holds every whole number. */
#define EXACT_IN_DOUBLE (INT64_C(1) << 53)

/* Things about an event that some rule counts. */
enum event_flag {
    FLAG_KINETO,
    FLAG_LEGACY,
    FLAG_LEGACY_GPU,
    FLAG_METADATA,
    FLAG_HAS_ARGS,
    FLAG_FRACTION, /* of a microsecond, in a time */
    FLAG_KERNEL,   /* in a category that viewers know */
    FLAG_DATALOADER,
    FLAG_NCCL,
    FLAG_GLOO,
    FLAG_NO_NAME,
    FLAG_NO_CATEGORY,
    FLAG_BAD_ARGS,
    FLAG_NO_START,
    FLAG_NO_DURATION,
    FLAG_QUOTED_NUMBER,
    FLAG_BAD_STEP_NAME,
    FLAG_STEP_LOOKALIKE,
    FLAG_BAD_KERNEL_ARGUMENT,
    FLAG_DEVICE_IN_PID, /* args.device is missing, but the pid gives it */
    FLAG_NO_DEVICE,
    FLAG_MISSPELT_DEVICE, /* such as 0.0 or "0" */
    FLAG_NEW_RUNTIME,
    FLAG_NEW_CATEGORY,
    FLAG_GPU_COPY, /* of a step or a collective */
    FLAG_SYNONYM,
    FLAG_OTHER_COLLECTIVE,
    FLAG_MEMORY_SPAN,
    FLAG_SUB_MICROSECOND,
    FLAG_WIDE_FLOW_ID,
    FLAG_SPACED_RANK,
    FLAG_WINDOW, /* an instant at the start or end of Kineto's recording */
    FLAG_COUNT,
};

_Static_assert(FLAG_COUNT <= 64, "each flag needs a bit of event_info.flags");
#define FLAG_BIT(flag) (UINT64_C(1) << (flag))

struct event_info {
    int64_t start, duration; /* nanoseconds */
    const struct category *category;
    uint64_t flags; /* FLAG_BIT(flag) */
    enum kind kind; /* KIND_OTHER unless it is a span */
    char phase;
    bool timed; /* it has a start, and is not metadata */
    bool is_annotation;
};

void event_info_of(const struct event *event, struct event_info *info);
/* Only the phase, and for a span its category and whether that is a newer spelling. */
void event_info_of_partial(const struct event *partial, struct event_info *info);

static inline bool info_has(const struct event_info *info, enum event_flag flag)
{
    return info->flags & FLAG_BIT(flag);
}

struct track_key track_key_of(const struct event *event);
/* The key of the track that a span with an "original tid" was moved from. */
struct track_key track_home_of(const struct event *event);

static inline bool is_flow_phase(char phase)
{
    return phase == 's' || phase == 't' || phase == 'f';
}

/* The field that holds the event's External id. The plugin prefers the old spelling. */
static inline enum field external_id_field(const struct event *event)
{
    return event_is_set(event, ARG_OLD_EXTERNAL_ID) ? ARG_OLD_EXTERNAL_ID : ARG_EXTERNAL_ID;
}

/* The fields in which FLAG_QUOTED_NUMBER looks for a number in quotes. */
#define NUMERIC_FIELDS (BIT(FIELD_TS) | BIT(FIELD_DUR) | KERNEL_METRICS | BIT(ARG_DEVICE))
#define KERNEL_METRICS (BIT(ARG_BLOCKS_PER_SM) | BIT(ARG_OCCUPANCY))

bool field_is_number(const struct event *event, enum field field);
/* Whether a field names a device that the plugin has room for. */
bool field_is_device(const struct event *event, enum field field, int64_t *device);

#endif
