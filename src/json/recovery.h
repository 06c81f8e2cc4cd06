/* The state that the two halves of the careful path share: recover.c and recover_string.c. */
#ifndef JSON_RECOVERY_H
#define JSON_RECOVERY_H

#include "base/buffer.h"
#include "json/resync.h"

struct recovery {
    struct view *view;
    struct buffer *out;
    uint32_t flaws;      /* BIT(flaw) for each kind that was recovered */
    bool in_header;      /* the outermost object is the file's, not an event */
    size_t reach;        /* how far past its first bare quote the end of a string is looked for */
    uint32_t event_keys; /* BIT(field) for each that the event has shown so far */
    int depth;
    char closers[MAX_DEPTH]; /* of the open containers, outermost first */
};

static inline bool at_event_level(const struct recovery *recovery)
{
    return recovery->depth == 1 && !recovery->in_header;
}

/* BIT(field) for one of an event's own keys, else 0. */
uint32_t event_key_bit(struct slice key);

/* Whether what starts at `p` could follow a value in the innermost open container. */
bool could_follow_value(struct recovery *recovery, const char *p);

/* Finds the end of the string that opens at `p`, and writes it validly. NULL if it has none. */
const char *recover_string(struct recovery *recovery, const char *p);

#endif
