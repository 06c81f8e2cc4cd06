/* The rows of a trace: one track for each pair of pid and tid. */
#ifndef MODEL_TRACKS_H
#define MODEL_TRACKS_H

#include "base/error.h"
#include "base/map.h"
#include "json/event.h"

#define TRACK_BITS 18
#define MAX_TRACKS (1U << TRACK_BITS)

/*
 * A pid or tid as one number. 7, 7.0 and "7" are all 7; any other text is a hash of it, which lies
 * above every number that is kept as it is.
 */
struct track_key {
    int64_t pid, tid;
};

#define FIRST_HASHED_ID (INT64_C(1) << 62)

static inline bool track_key_equal(struct track_key a, struct track_key b)
{
    return a.pid == b.pid && a.tid == b.tid;
}

struct track {
    struct track_key key;
    struct track_key home; /* the same, unless an earlier repair moved its spans here from there */
    uint32_t pid_text, tid_text; /* as written, in `texts`; empty if missing */
    uint32_t name;               /* the inside of its thread_name, in `texts`; or NONE */
    uint32_t origin;             /* the track that its spans were moved from, or NONE */
    uint32_t capacity;           /* how many spans it has, void ones too */
    uint32_t first, count;       /* its part of the index's order */
    uint32_t kinds;              /* BIT(kind) for each kind of span that it has */
    uint32_t spellings;          /* BIT(track_spelling_of(event)) for each of its events */
    int64_t new_pid, new_tid;    /* what a repair writes instead, or 0 */
};

struct tracks {
    VECTOR(struct track) all;
    struct map by_key;
    struct names texts;
};

/* Which of an event's pid and tid are numbers, from 0 for neither to 3 for both. */
static inline unsigned track_spelling_of(const struct event *event)
{
    return event_is_number(event, FIELD_PID) + 2U * event_is_number(event, FIELD_TID);
}

static inline bool track_has_mixed_spelling(const struct track *track)
{
    return track->spellings & (track->spellings - 1);
}

struct track_key track_key_of(const struct event *event);
/* The key of the track that a span with an "original tid" was moved from. */
struct track_key track_home_of(const struct event *event);
uint32_t tracks_find(const struct tracks *tracks, struct track_key key);

/* These two return the track's number, or NONE after setting the error. */
uint32_t tracks_find_or_add(struct tracks *tracks, struct track_key key, const struct event *event,
                            struct error *error);
/* A track of the same process for spans that do not fit their own. It has no tid yet. */
uint32_t tracks_add_sibling(struct tracks *tracks, uint32_t origin, struct error *error);

void tracks_free(struct tracks *tracks);

#endif
