/*
 * --in-place: putting outputs where the input was. At no moment is the original without a name, and
 * no name is ever taken from another file, even with several runs at once on a mount without links.
 */
#ifndef RUN_IN_PLACE_H
#define RUN_IN_PLACE_H

#include "io/sink.h"
#include "run/input_file.h"

/*
 * A .tmp file that changed less than so many seconds ago may belong to an export that is running.
 */
#define EXPORT_QUIET_TIME 300

/* Publishes `count` finished sinks, which may be none, and keeps the input as NAME.orig. */
bool in_place_publish(struct input_file *input, struct sink *sinks, size_t count);

/* After a failure: whether another run has meanwhile repaired this input and kept its original. */
bool in_place_was_overtaken(struct input_file *input);

/* Whether the input is a .tmp file that its writer may still rename. */
bool is_being_exported(const struct input_file *input);

#endif
