/* Hash tables: numbers to numbers, and a set of strings. Zeroed ones are empty. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "base/buffer.h"
#include "base/vector.h"

/* No value, no position: what a failed lookup gives. */
#define NONE UINT32_MAX

/* An array to free(), in which every position is NONE. NULL if memory ran out. */
uint32_t *positions_new(size_t count);

struct map {
    struct map_slot {
        uint64_t key;
        uint32_t value;
    } * slots;
    size_t count, capacity;
};

static inline uint64_t hash_number(uint64_t number)
{
    number = (number ^ (number >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    return number ^ (number >> 29);
}

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return hash_number(hash_number(hash_number(first)) + second);
}

uint64_t hash_bytes(struct slice bytes);

/* The slot that holds the key, or the free one where it belongs. The map must have slots. */
static inline struct map_slot *map_slot_for(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t at = hash_number(key) & mask;
    while (map->slots[at].value != NONE && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static inline uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->count > 0 ? map_slot_for(map, key)->value : NONE;
}

/* Sets or replaces a value, which must not be NONE. False if memory ran out. */
bool map_put(struct map *map, uint64_t key, uint32_t value);
void map_free(struct map *map);

/*
 * For a vector whose items a map finds: a pointer to the item with this key. If there is none, the
 * last argument is appended as that item. NULL if memory ran out. The key is evaluated many times.
 */
#define FIND_OR_ADD(vector, map, key, ...)                                                 \
    (map_get(map, key) != NONE ||                                                          \
             (VECTOR_RESERVE(vector, 1) && map_put(map, key, (uint32_t)(vector)->count) && \
              VECTOR_PUSH(vector, __VA_ARGS__))                                            \
         ? &(vector)->items[map_get(map, key)]                                             \
         : NULL)

/* One place of a direct-mapped cache of a slow function's answers. A zeroed one is empty. */
struct remembered {
    uint64_t hash;
    uint32_t answer;
};

/*
 * Sets `*place` to where a hash belongs, and says whether the answer there is for that hash. If
 * not, the caller must put the answer in.
 */
static inline bool recall(struct remembered *cache, size_t count, uint64_t hash,
                          struct remembered **place)
{
    *place = &cache[(hash >> 1) % count];
    bool is_known = (*place)->hash == (hash | 1);
    (*place)->hash = hash | 1;
    return is_known;
}

/* Distinct strings, numbered from 0 in order of arrival. */
struct names {
    struct map by_hash;
    struct buffer text;
    VECTOR(size_t) ends;
};

/* The number of a string, added if it is new. NONE if memory ran out. */
uint32_t names_add(struct names *names, struct slice name);
uint32_t names_find(const struct names *names, struct slice name);
void names_free(struct names *names);

/* Valid until the next addition. A NUL follows it. */
static inline struct slice names_get(const struct names *names, uint32_t number)
{
    assert(names->ends.items);
    size_t start = number > 0 ? names->ends.items[number - 1] : 0;
    return (struct slice){names->text.data + start, names->ends.items[number] - start - 1};
}

#endif
