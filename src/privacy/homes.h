/* Home directories in a text, which give away a user's name. Text is the inside of a JSON string.
 */
#ifndef PRIVACY_HOMES_H
#define PRIVACY_HOMES_H

#include "base/buffer.h"

/* How many bytes at the start of the text could be the name of a user or a host. */
size_t name_length(struct slice text);

/* The owner of a home directory whose path starts the text, as in /home/alice; or nothing. */
struct slice home_owner(struct slice text);

/* Copies text with ~ for each home directory that starts a path. Returns how many there were. */
uint64_t homes_shorten(struct buffer *out, struct slice text);

#endif
