/* Steps, and the GPU work that belongs to them. */
#ifndef MODEL_STEPS_H
#define MODEL_STEPS_H

#include "model/trace.h"

/* Drops the steps whose spans are void, and puts the rest in order of time. */
bool steps_sort(struct trace *trace, struct error *error);

/* The last step that starts at or before a time, or NULL. */
struct step *step_before(const struct trace *trace, int64_t time);

/* The step during which a call ran, or NULL. */
struct step *step_of_call(const struct trace *trace, const struct span *call);

/*
 * Joins calls to their GPU work by correlation id. `colliding` counts the calls whose id a call of
 * another process has too.
 */
bool launches_join(struct trace *trace, struct span_tally *colliding, struct error *error);

/* Sets each step's device range and count of launched work. The launches must have been joined. */
void steps_attach_work(struct trace *trace);

/* How many steps the plugin's Overview keeps: it drops trailing ones that launched too little. */
size_t steps_kept_by_plugin(const struct trace *trace);

#endif
