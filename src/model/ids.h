/*
 * External and correlation ids in 32 bits. Nearly all fit as they are. The others, which are large
 * or negative numbers or any other JSON value, are kept once in a table and stand for their place
 * in it. Id 0 is a missing one.
 */
#ifndef MODEL_IDS_H
#define MODEL_IDS_H

#include "base/error.h"
#include "base/map.h"

/* Ids from these up are places in `numbers` and in `texts`. */
#define FIRST_WIDE_ID 0x80000000U
#define FIRST_TEXT_ID 0xf0000000U

struct id_table {
    VECTOR(int64_t) numbers;
    /* A hash table of places in `numbers`. It holds no keys, and so takes a quarter of a map. */
    uint32_t *slots;
    size_t slot_count;
    struct names texts;
};

/* The id for a JSON value that does not fit as it is. */
bool ids_intern(struct id_table *table, struct slice value, uint32_t *id, struct error *error);
/* Frees what only ids_intern() needs, which must not be called afterwards. */
void ids_seal(struct id_table *table);
/* Appends the JSON value that an id stands for. */
void ids_write(const struct id_table *table, uint32_t id, struct buffer *out);
void ids_free(struct id_table *table);

#endif
