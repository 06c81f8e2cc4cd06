/* Where a repair may write, and how its outputs take their places without any file being lost. */
#ifndef RUN_DESTINATION_H
#define RUN_DESTINATION_H

#include "run/subject.h"

enum content {
    CONTENT_JSON,  /* it carries tracefix's record, by which it is known again */
    CONTENT_OTHER, /* it is known by the ownership mark at the root of its tree */
};

/*
 * Makes `path` one of the subject's outputs, and takes the string over. Fails if writing there
 * would replace the input, or a file that tracefix did not write.
 */
bool destination_claim(struct subject *subject, char *path, enum content content);

/* Creates the directory of the subject's i-th output, and opens a sink for it. */
bool destination_open(struct subject *subject, size_t i, bool gzip, struct sink *sink);

/*
 * Finishes and publishes a sink for each output. With `retire`, under --in-place, the input is
 * kept as NAME.orig, and at no moment is it without a name.
 */
bool destination_publish(struct subject *subject, struct sink *sinks, bool retire);

/* Makes the subject's only output a hard link to the input or, failing that, a copy. */
bool destination_link(struct subject *subject);

/* Renames the input to NAME.orig. */
bool destination_retire(struct subject *subject);

/* Whether a path leads to the input, perhaps as a link. */
bool destination_is_input(const struct subject *subject, const char *path);

/* Whether a file was made from the input as it is now. `size` is what it must have, or -1. */
bool destination_is_fresh(const struct subject *subject, const char *path, int64_t size);

#endif
