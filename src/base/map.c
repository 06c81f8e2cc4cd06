#include "base/map.h"

uint64_t hash_bytes(struct slice bytes)
{
    const char *end = bytes.at + bytes.size;
    uint64_t hash = bytes.size;
    for (const char *p = bytes.at; end - p > 8; p += 8)
        hash = hash_number(hash) + load_word(p, 8);
    /* The last bytes are read without a loop, in words that may overlap those before. */
    uint64_t last = 0;
    if (bytes.size >= 8)
        last = load_word(end - 8, 8);
    else if (bytes.size >= 4)
        last = load_word(bytes.at, 4) << 32 | load_word(end - 4, 4);
    else if (bytes.size >= 2)
        last = load_word(bytes.at, 2) << 16 | load_word(end - 2, 2);
    else if (bytes.size == 1)
        last = load_word(bytes.at, 1);
    return hash_pair(hash, last);
}

uint32_t *positions_new(size_t count)
{
    uint32_t *positions = malloc((count + 1) * sizeof *positions);
    return positions ? memset(positions, 0xff, (count + 1) * sizeof *positions) : NULL;
}

static bool enlarge(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = MAX(map->capacity * 2, 64)};
    larger.slots = malloc(larger.capacity * sizeof *larger.slots);
    if (!larger.slots)
        return false;
    memset(larger.slots, 0xff, larger.capacity * sizeof *larger.slots);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value != NONE)
            *map_slot_for(&larger, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = larger;
    return true;
}

/*
 * A collision is a branch that the CPU cannot predict. A small table, such as is asked once for
 * each span, is therefore kept mostly empty. In a large one the memory counts for more.
 */
static bool is_crowded(const struct map *map)
{
    bool is_small = map->capacity * sizeof *map->slots < MIB;
    return map->count >= map->capacity / 4 * (is_small ? 1 : 3);
}

bool map_put(struct map *map, uint64_t key, uint32_t value)
{
    if (is_crowded(map) && !enlarge(map))
        return false;
    struct map_slot *slot = map_slot_for(map, key);
    map->count += slot->value == NONE;
    *slot = (struct map_slot){key, value};
    return true;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

/* A string whose hash is taken by another lives under the next free key. */
static uint32_t locate(const struct names *names, struct slice name, uint64_t *key)
{
    for (*key = hash_bytes(name);; ++*key) {
        uint32_t number = map_get(&names->by_hash, *key);
        if (number == NONE || slice_equal(names_get(names, number), name))
            return number;
    }
}

uint32_t names_find(const struct names *names, struct slice name)
{
    uint64_t key;
    return locate(names, name, &key);
}

uint32_t names_add(struct names *names, struct slice name)
{
    uint64_t key;
    uint32_t number = locate(names, name, &key);
    if (number != NONE)
        return number;
    number = (uint32_t)names->ends.count;
    buffer_add(&names->text, name);
    buffer_putc(&names->text, '\0');
    bool added = !names->text.failed && VECTOR_PUSH(&names->ends, names->text.size) &&
                 map_put(&names->by_hash, key, number);
    return added ? number : NONE;
}

void names_free(struct names *names)
{
    map_free(&names->by_hash);
    buffer_free(&names->text);
    free(names->ends.items);
    *names = (struct names){0};
}
