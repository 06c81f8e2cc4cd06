/* The text of advice, with the settings of the user's own framework (settings.def). */
#ifndef ANALYZE_CAUSES_SETTINGS_H
#define ANALYZE_CAUSES_SETTINGS_H

#include "analyze/causes/evidence.h"

/* The facts that say what the job is run with, such as FACT_LIGHTNING, and on what. */
fact_set facts_of_front_end(const struct trace *trace);

/* Appends a text whose only placeholders are keys of settings.def, such as {persistent}. */
void fill_in_settings(const struct trace *trace, const char *text, struct buffer *out);

/* What a piece of advice is about. */
struct subject {
    const struct cause *cause; /* NULL for a pitfall */
    struct slice name;
    size_t count;
    double time;
};

/*
 * Appends a text of advice.def or pitfalls.def. Besides the keys of settings.def, it may have:
 *   {name}, {time}      the subject's
 *   {times}             its count, as in "once" or "3 times"
 *   {device}, {graphs}  the accelerator's own words
 *   {ranges}, {skip start-up}, {see into graphs}  those of an outside profiler (FACT_FROM_OUTSIDE)
 *   {optimizer}         the class of the optimizer that the cause lies in
 *   {workers}           what workers_needed() says of the cause
 *   {first workers}     the same for a loader that has none, held to the job's CPUs
 */
void fill_in_advice(const struct evidence *evidence, const struct subject *subject,
                    const char *text, struct buffer *out);

#endif
