/*
 * What the events of TensorFlow and JAX mean. They come as an xplane, as an old .trace, or as the
 * JSON that either was converted to, and must give the same trace each way.
 */
#ifndef IMPORT_XLA_H
#define IMPORT_XLA_H

#include "import/builder.h"

/* A row of the timeline. */
struct xla_line {
    enum xla_role {
        XLA_UNKNOWN, /* its plane is none of TensorFlow's or JAX's */
        XLA_DERIVED, /* it repeats what other lines hold */
        XLA_HOST,
        XLA_WORK, /* a GPU's stream, or a TPU's operations */
        XLA_STEPS,
    } role;
    const struct backend *backend;
    int64_t device;
    struct slice product; /* the device's name, or empty */
};

struct xla_line xla_line_of(struct slice plane, struct slice line, uint64_t line_id);

/* Whether xprof takes an event of this name for a step, once it belongs to a group. */
bool xla_is_named_as_step(struct slice name);

struct xla_event {
    struct slice name;                                  /* as a viewer shows it */
    struct slice long_name;                             /* what it is called in full, or empty */
    int64_t step_number, group, correlation, allocated; /* each is negative if it has none */
    struct slice allocator;
    bool is_root, has_step_name, is_hlo_operation, is_input_stage;
    bool has_kind_of_name;  /* otherwise it is looked up */
    enum kind kind_of_name; /* as frameworks.def has it, for the host or a device as its line is */
};

#define XLA_EVENT(shown) ((struct xla_event){(shown), EMPTY_SLICE, -1, -1, -1, -1, EMPTY_SLICE})

/* Whether a stat of this name says anything to xla_read_stat(). */
bool xla_reads_stat(struct slice key);
/* Takes note of one stat, which has a number or a text for its value. */
void xla_read_stat(struct xla_event *event, struct slice key, int64_t number, struct slice text);

/* Fills in a span that has its time and its track. False after setting the builder's error. */
bool xla_describe_span(struct builder *builder, const struct xla_line *line,
                       const struct xla_event *event, struct new_span *span);

/* Events that carry _r=1 even where there are no steps. */
bool xla_is_runner(struct slice name);
/* Events that exist to connect others, or to feed the memory tool. No timeline shows them. */
bool xla_is_internal(struct slice name);

#endif
