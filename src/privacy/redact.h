/*
 * --redact, on valid JSON text that is followed by padding. Keys come without their quotes. All
 * that is not private is copied as it is written.
 */
#ifndef PRIVACY_REDACT_H
#define PRIVACY_REDACT_H

#include "privacy/identities.h"

/* Learns the host and user names in a value. */
void redact_learn(struct identities *identities, struct slice key, struct slice value);

/* Whether a key is that of a variable, such as "LD_LIBRARY_PATH". */
bool is_variable_name(struct slice key);
/* Whether a key is one that nearly every environment has, such as "PATH". */
bool is_usual_variable(struct slice key);
/* So many of those make an object a dump of the environment. */
#define VARIABLES_OF_A_DUMP 2

/* Each of these appends a copy without what is private, and returns the number of edits. */
uint64_t redact_value(const struct identities *identities, struct slice key, struct slice value,
                      struct buffer *out);
/* The viewers go by an event's phase, category and some names, so those are spared. */
uint64_t redact_event(const struct identities *identities, struct slice event, struct buffer *out);

#endif
