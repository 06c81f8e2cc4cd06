#include "trace/lanes.h"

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

struct lane_key lane_key_of(const struct event *event)
{
    return (struct lane_key){id_of(event, FIELD_PID), id_of(event, FIELD_TID)};
}

struct lane_key lane_home_of(const struct event *event)
{
    return (struct lane_key){id_of(event, FIELD_PID), id_of(event, ARG_ORIGINAL_TID)};
}

/* A lane whose hash is taken by another lives under the next free one. */
static uint32_t locate(const struct lanes *lanes, struct lane_key key, uint64_t *hash)
{
    for (*hash = hash_number((uint64_t)key.pid) + (uint64_t)key.tid;; ++*hash) {
        uint32_t number = map_get(&lanes->by_key, *hash);
        if (number == NONE || lane_key_equal(lanes->all.items[number].key, key))
            return number;
    }
}

uint32_t lanes_find(const struct lanes *lanes, struct lane_key key)
{
    uint64_t hash;
    return locate(lanes, key, &hash);
}

static uint32_t append(struct lanes *lanes, struct lane lane, struct error *error)
{
    if (lanes->all.count == MAX_LANES || lanes->texts.text.size > 64 * MIB)
        fail_limit(error, "it needs more threads than the limit of %s, or 64 MiB for their names",
                   say_number(MAX_LANES).text);
    else if (lane.pid_text == NONE || lane.tid_text == NONE || !VECTOR_PUSH(&lanes->all, lane))
        fail_memory(error);
    return error->kind ? NONE : (uint32_t)lanes->all.count - 1;
}

uint32_t lanes_find_or_add(struct lanes *lanes, struct lane_key key, const struct event *event,
                           struct error *error)
{
    uint64_t hash;
    uint32_t number = locate(lanes, key, &hash);
    if (number != NONE)
        return number;
    struct lane lane = {.key = key, .home = key, .name = NONE, .origin = NONE};
    lane.pid_text = names_add(&lanes->texts, event_value(event, FIELD_PID));
    lane.tid_text = names_add(&lanes->texts, event_value(event, FIELD_TID));
    number = append(lanes, lane, error);
    return number == NONE || map_put(&lanes->by_key, hash, number) || fail_memory(error) ? number
                                                                                         : NONE;
}

uint32_t lanes_add_sibling(struct lanes *lanes, uint32_t origin, struct error *error)
{
    struct lane lane = lanes->all.items[origin];
    lane.origin = origin;
    lane.capacity = lane.count = lane.kinds = 0;
    return append(lanes, lane, error);
}

void lanes_free(struct lanes *lanes)
{
    free(lanes->all.items);
    map_free(&lanes->by_key);
    names_free(&lanes->texts);
}
