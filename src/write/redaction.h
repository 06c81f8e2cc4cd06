/* --redact: learning the names that a trace holds, and applying that to what is written. */
#ifndef WRITE_REDACTION_H
#define WRITE_REDACTION_H

#include "write/repair.h"

/* Reads the trace again for host and user names, counts the edits, and sets `redacts`. */
bool redaction_plan(struct repair *repair);

/*
 * Under --redact, each of these replaces what `out` has from `start` on: the value of a
 * member of the header, or events that each follow EVENT_SEPARATOR. They return the number of
 * edits.
 */
uint64_t redact_written_member(const struct repair *repair, struct slice key, struct buffer *out,
                               size_t start);
uint64_t redact_written_events(const struct repair *repair, struct buffer *out, size_t start);

#endif
