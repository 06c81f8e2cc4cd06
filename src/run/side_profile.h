/*
 * A profile that is read for the sake of another: the xplane of a twin, the detailed half of a
 * recording, or the source of a graph's operators. Nobody sees its findings.
 */
#ifndef RUN_SIDE_PROFILE_H
#define RUN_SIDE_PROFILE_H

#include "run/input_file.h"

/* It starts zeroed but for the first four, and must not move once it is loaded. */
struct side_profile {
    const char *path;
    const struct packed_file *packed; /* its bytes, if they were in an archive */
    struct needs needs;
    bool is_converted; /* for Perfetto, under the input's options; else it is read under none */

    struct tracefix_options defaults;
    struct meter meter;
    struct source source;
    struct findings unreported;
    struct profile profile;
};

/* Like profile_load(). Free it whatever the result. */
bool side_profile_load(struct side_profile *side, const struct input_file *input,
                       struct error *error);
void side_profile_free(struct side_profile *side);

#endif
