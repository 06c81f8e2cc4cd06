#include "model/ids.h"

#include "base/text.h"
#include "json/number.h"

/* The slot that holds the number's place, or the free one where it belongs. */
static uint32_t *slot_for(const struct id_table *table, int64_t number)
{
    size_t mask = table->slot_count - 1;
    size_t at = hash_number((uint64_t)number) & mask;
    while (table->slots[at] != NONE && table->numbers.items[table->slots[at]] != number)
        at = (at + 1) & mask;
    return &table->slots[at];
}

static bool enlarge(struct id_table *table)
{
    /* The slots can be made again from the numbers, so the old and the new never coexist. */
    free(table->slots);
    table->slot_count = MAX(2 * table->slot_count, 64);
    table->slots = malloc(table->slot_count * sizeof *table->slots);
    if (!table->slots)
        return false;
    memset(table->slots, 0xff, table->slot_count * sizeof *table->slots);
    for (uint32_t i = 0; i < table->numbers.count; i++)
        *slot_for(table, table->numbers.items[i]) = i;
    return true;
}

static uint32_t place_of_number(struct id_table *table, int64_t number)
{
    if (table->numbers.count >= table->slot_count / 4 * 3 && !enlarge(table))
        return NONE;
    uint32_t *slot = slot_for(table, number);
    if (*slot == NONE && VECTOR_PUSH(&table->numbers, number))
        *slot = (uint32_t)table->numbers.count - 1;
    return *slot;
}

bool ids_intern(struct id_table *table, struct slice value, uint32_t *id, struct error *error)
{
    int64_t number;
    bool is_number = number_read_whole(value, &number);
    uint32_t place = is_number ? place_of_number(table, number) : names_add(&table->texts, value);
    if (place == NONE)
        return fail_memory(error);
    uint32_t room = is_number ? FIRST_TEXT_ID - FIRST_WIDE_ID : NONE - FIRST_TEXT_ID;
    if (place >= room)
        return fail_limit(error, "it has more large or textual ids than the limit of %s",
                          format_number(room).text);
    *id = (is_number ? FIRST_WIDE_ID : FIRST_TEXT_ID) + place;
    return true;
}

void ids_seal(struct id_table *table)
{
    free(table->slots);
    table->slots = NULL;
    map_free(&table->texts.by_hash);
}

void ids_write(const struct id_table *table, uint32_t id, struct buffer *out)
{
    if (id >= FIRST_TEXT_ID)
        buffer_add(out, names_get(&table->texts, id - FIRST_TEXT_ID));
    else
        number_write(out, id < FIRST_WIDE_ID ? id : table->numbers.items[id - FIRST_WIDE_ID], 0);
}

void ids_free(struct id_table *table)
{
    free(table->numbers.items);
    free(table->slots);
    names_free(&table->texts);
}
