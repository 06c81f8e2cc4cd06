/* Which files a repair may replace: its own earlier outputs, and never its input. */
#ifndef RUN_CLAIM_H
#define RUN_CLAIM_H

#include "run/input_file.h"

enum content {
    CONTENT_JSON,  /* it carries tracefix's record, by which it is known again */
    CONTENT_OTHER, /* it is known from a journal */
};

/*
 * Makes `path` one of the input's outputs, and takes the string over. Fails if writing there
 * would replace the input, or a file that tracefix did not write.
 */
bool claim_output(struct input_file *input, char *path, enum content content);

/* Whether a path leads to the input, perhaps as a link. */
bool is_the_input(const struct input_file *input, const char *path);

/* Fails, saying that the file at a path is someone else's. */
bool refuse_to_replace(const char *path, bool could_force, struct error *error);

#endif
