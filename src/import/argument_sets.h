/* Making the argument sets of model/arguments.h from an event's args, or an xplane's stats. */
#ifndef IMPORT_ARGUMENT_SETS_H
#define IMPORT_ARGUMENT_SETS_H

#include "import/builder.h"
#include "proto/xspace.h"
#include "json/event.h"

/* What spares most events the work of writing their set. A zeroed one is empty. */
struct argument_reader {
    name_notes chosen_stats; /* of an xplane's current plane */
    struct map sets_by_hash; /* of the arguments as the file has them */
    struct buffer text;      /* room for one set */
    struct layout *layouts;  /* where events that differ only in digits have their arguments */
};

/*
 * Each fills in a span's `argument_set`, and the first its `sequence` too. They keep the arguments
 * that the builder's options choose, and are false if memory ran out.
 */
bool read_json_arguments(struct argument_reader *reader, const struct builder *builder,
                         const struct event *event, struct new_span *span);
/* `plane_number` is one that no other plane of the file has. */
bool read_xplane_arguments(struct argument_reader *reader, const struct builder *builder,
                           const struct xplane *plane, uint64_t plane_number,
                           const struct xevent *event, struct new_span *span);

/* Writes every stat of an event as a member of a JSON object, each after a comma. */
void write_stats(struct buffer *out, const struct xplane *plane, const struct xevent *event);

/* Call it at the start of each plane. */
bool note_chosen_stats(struct argument_reader *reader, const struct builder *builder,
                       const struct xplane *plane);
void argument_reader_free(struct argument_reader *reader);

#endif
