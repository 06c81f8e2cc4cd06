#include "analyze/table.h"

#include "privacy/mask.h"

/* A column called "path" has paths that the user gave. Any other text may come from a trace. */
static char *text_of_cell(const struct column *column, struct slice text)
{
    return strcmp(column->key, "path") == 0 ? strndup(text.at, text.size) : mask_to_string(text);
}

void table_add_row(struct table *table, const struct value *values, size_t count)
{
    assert(count == table->type->width);
    if (!VECTOR_RESERVE(&table->cells, count)) {
        table->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        struct slice text = values[i].text;
        struct cell cell = {values[i].number,
                            text.size > 0 ? text_of_cell(&table->type->columns[i], text) : NULL};
        table->failed |= text.size > 0 && !cell.text;
        table->cells.items[table->cells.count++] = cell;
    }
}

void table_copy_row(struct table *table, const struct table *from, size_t row)
{
    struct value values[MAX_COLUMNS];
    const struct cell *cells = table_row(from, row);
    assert(from->type->width <= MAX_COLUMNS);
    for (size_t i = 0; i < from->type->width; i++)
        values[i] = (struct value){cells[i].number, slice_of(cells[i].text ? cells[i].text : "")};
    table_add_row(table, values, from->type->width);
}

static const struct cell *find_cell(const struct table *table, size_t row, const char *key)
{
    static const struct cell missing = {NAN, NULL};
    assert(row < table_rows(table));
    for (size_t column = 0; column < table->type->width; column++)
        if (strcmp(table->type->columns[column].key, key) == 0)
            return table_row(table, row) + column;
    assert(false);
    return &missing;
}

double table_number(const struct table *table, size_t row, const char *key)
{
    return find_cell(table, row, key)->number;
}

const char *table_text(const struct table *table, size_t row, const char *key)
{
    const char *text = find_cell(table, row, key)->text;
    return text ? text : "";
}

void table_clear_notes(struct table *table, size_t row)
{
    for (size_t column = 0; column < table->type->width; column++) {
        struct cell *cell = VECTOR_AT(&table->cells, row * table->type->width + column);
        if (table->type->columns[column].unit == UNIT_NOTE) {
            free(cell->text);
            cell->text = NULL;
        }
    }
}

void table_free(struct table *table)
{
    VECTOR_EACH (struct cell, cell, &table->cells)
        free(cell->text);
    free(table->cells.items);
    *table = (struct table){table->type};
}

static int heaviest_first(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->item, b->item);
}

bool ranking_keep_top(ranking *items, size_t limit)
{
    VECTOR_SORT(items, heaviest_first);
    bool is_cut = items->count > limit;
    items->count = MIN(items->count, limit);
    return is_cut;
}
