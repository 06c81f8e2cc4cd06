#include "model/tracks.h"

#include "base/text.h"
#include "json/number.h"

static ALWAYS_INLINE int64_t id_of(const struct event *event, enum field field)
{
    struct slice text = event_text(event, field);
    int64_t number;
    if (padded_read_whole(text, &number))
        return number;
    return FIRST_HASHED_ID | (int64_t)(hash_bytes(text) >> 2);
}

struct track_key track_key_of(const struct event *event)
{
    return (struct track_key){id_of(event, FIELD_PID), id_of(event, FIELD_TID)};
}

struct track_key track_home_of(const struct event *event)
{
    return (struct track_key){id_of(event, FIELD_PID), id_of(event, ARG_ORIGINAL_TID)};
}

/* A track whose hash is taken by another lives under the next free one. */
static uint32_t locate(const struct tracks *tracks, struct track_key key, uint64_t *hash)
{
    for (*hash = hash_number((uint64_t)key.pid) + (uint64_t)key.tid;; ++*hash) {
        uint32_t number = map_get(&tracks->by_key, *hash);
        if (number == NONE || track_key_equal(tracks->all.items[number].key, key))
            return number;
    }
}

uint32_t tracks_find(const struct tracks *tracks, struct track_key key)
{
    uint64_t hash;
    return locate(tracks, key, &hash);
}

static uint32_t append(struct tracks *tracks, struct track track, struct error *error)
{
    if (tracks->all.count == MAX_TRACKS || tracks->texts.text.size > 64 * MIB)
        fail_limit(error, "it needs more threads than the limit of %s, or 64 MiB for their names",
                   format_number(MAX_TRACKS).text);
    else if (track.pid_text == NONE || track.tid_text == NONE || !VECTOR_PUSH(&tracks->all, track))
        fail_memory(error);
    return error->kind ? NONE : (uint32_t)tracks->all.count - 1;
}

uint32_t tracks_find_or_add(struct tracks *tracks, struct track_key key, const struct event *event,
                            struct error *error)
{
    uint64_t hash;
    uint32_t number = locate(tracks, key, &hash);
    if (number != NONE)
        return number;
    struct track track = {.key = key, .home = key, .name = NONE, .origin = NONE};
    track.pid_text = names_add(&tracks->texts, event_value(event, FIELD_PID));
    track.tid_text = names_add(&tracks->texts, event_value(event, FIELD_TID));
    number = append(tracks, track, error);
    return number == NONE || map_put(&tracks->by_key, hash, number) || fail_memory(error) ? number
                                                                                          : NONE;
}

uint32_t tracks_add_sibling(struct tracks *tracks, uint32_t origin, struct error *error)
{
    struct track track = tracks->all.items[origin];
    track.origin = origin;
    track.capacity = track.count = track.kinds = 0;
    return append(tracks, track, error);
}

void tracks_free(struct tracks *tracks)
{
    free(tracks->all.items);
    map_free(&tracks->by_key);
    names_free(&tracks->texts);
}
