/* Steps, and the GPU work that belongs to them. */
#ifndef TRACE_STEPS_H
#define TRACE_STEPS_H

#include "trace/index.h"

/* Drops the steps whose spans are void, and puts the rest in order of time. */
bool steps_sort(struct index *index, struct error *error);

/* The last step that starts at or before a time, or NULL. */
struct step *step_before(const struct index *index, int64_t time);

/* The step during which a call ran, or NULL. */
struct step *step_of_call(const struct index *index, const struct span *call);

/*
 * Joins calls to their GPU work by correlation id. `colliding` counts the calls whose id a call of
 * another process has too.
 */
bool launches_join(struct index *index, struct span_tally *colliding, struct error *error);

/* Sets each step's device range and count of launched work. The launches must have been joined. */
void steps_attach_work(struct index *index);

/* How many steps the plugin's Overview keeps: it drops trailing ones that launched too little. */
size_t steps_kept_by_plugin(const struct index *index);

#endif
