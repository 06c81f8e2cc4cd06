/*
 * A trace's own text as a report, a page or an export may show it: with [redacted] for each
 * credential, and ~ for a home directory. Masking a text twice changes nothing more.
 *
 * Names are masked as they enter the trace, before anything can shorten them. So is every text that
 * enters a table or a finding about a file's content, wherever it comes from.
 */
#ifndef PRIVACY_MASK_H
#define PRIVACY_MASK_H

#include "base/buffer.h"

/* Appends a masked copy of any bytes. Returns whether it differs. */
bool mask_text(struct buffer *out, struct slice text);

/* The same as a new string to free(). NULL if memory ran out. */
char *mask_to_string(struct slice text);

/* Appends a masked copy of valid JSON that is followed by padding. Keys are heeded, and masked. */
void mask_json(struct buffer *out, struct slice json);

#endif
