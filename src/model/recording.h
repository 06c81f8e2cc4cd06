/*
 * What `tracefix record` says of a trace. It leaves one event in it, before the first step, with a
 * name such as "tracefix record; kind light; id 17; unprofiled 2100 2050; cpus 8; versions ...".
 */
#ifndef MODEL_RECORDING_H
#define MODEL_RECORDING_H

#include "model/trace.h"

/* One field of that name, such as "light" for "kind". Empty if the trace has no such event. */
struct slice recording_field(const struct trace *trace, const char *key);

/*
 * Whether the job ended within the first recorded step. A trace has no other step that is cut
 * short, and `record` vouches for a lone whole one with a later event that has "; whole 1".
 */
bool lacks_whole_step(const struct trace *trace);

/* The doubt that this casts on every figure. */
extern const char no_whole_step[];

/* Whether these are the light and the detailed recording of one process, in that order. */
bool are_twin_recordings(const struct trace *light, const struct trace *detailed);

/* Appends the path of its detailed twin, or is false if `record` gives no light recording this one.
 */
bool path_of_detailed_twin(const char *path, struct buffer *twin);

#endif
