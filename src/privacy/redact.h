/*
 * Taking what is private out of valid JSON text that is followed by padding. Keys come without
 * their quotes. All that is not private is copied as it is written.
 */
#ifndef PRIVACY_REDACT_H
#define PRIVACY_REDACT_H

#include "privacy/identities.h"

/* Learns the host and user names in a value. */
void redact_learn(struct identities *identities, struct slice key, struct slice value);

/* Whether a key is one that nearly every environment has, such as "PATH". */
bool is_usual_variable(struct slice key);
/* So many of those make an object a dump of the environment. */
#define VARIABLES_OF_A_DUMP 2

/* What is to go, and a tally of what went. A zeroed one takes out credentials and nothing else. */
struct redaction {
    const struct identities *identities; /* for --redact: these names, and environment dumps */
    bool shortens_homes;                 /* for a report: a home directory becomes ~ */

    uint64_t edits, credentials;
    struct slice keys[4]; /* of the first credentials; they point into the input */
};

/* Each of these appends a copy without what is private. */
void redact_value(struct redaction *redaction, struct slice key, struct slice value,
                  struct buffer *out);
/* `changed` remembers what the keys of one object became, so that no two become the same. */
void redact_key(struct redaction *redaction, struct slice key, struct names *changed,
                struct buffer *out);
/* The viewers go by an event's phase, the categories that they know and some names, so those stay.
 */
void redact_event(struct redaction *redaction, struct slice event, bool has_known_category,
                  struct buffer *out);

#endif
