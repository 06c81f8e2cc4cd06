#include "import/masking.h"

#include "privacy/mask.h"

/* Valid until `room` is used again. */
static struct slice masked(struct slice text, bool is_json, struct buffer *room)
{
    room->size = 0;
    if (is_json)
        mask_json(room, text);
    else
        mask_text(room, text);
    return buffer_slice(room);
}

/*
 * If any text changes, `*numbers` becomes an array to free() with the new number of each. It stays
 * NULL otherwise. False if memory ran out.
 */
static bool mask_all(struct names *texts, bool are_json, uint32_t **numbers)
{
    struct buffer room = {0};
    struct names result = {0};
    uint32_t count = (uint32_t)texts->ends.count;
    uint32_t first = 0; /* that changes */
    while (first < count &&
           slice_equal(masked(names_get(texts, first), are_json, &room), names_get(texts, first)))
        first++;
    *numbers = first < count ? calloc(count, sizeof **numbers) : NULL;
    bool ok = first == count || *numbers;
    for (uint32_t i = 0; *numbers && ok && i < count; i++) {
        struct slice text = names_get(texts, i);
        (*numbers)[i] = names_add(&result, i < first ? text : masked(text, are_json, &room));
        ok = (*numbers)[i] != NONE;
    }
    ok = ok && !room.failed;
    buffer_free(&room);
    if (ok && *numbers) {
        names_free(texts);
        *texts = result;
    } else {
        names_free(&result);
    }
    return ok;
}

static bool mask_column(struct names *texts, bool are_json, uint32_t *column, size_t count)
{
    uint32_t *numbers;
    bool ok = mask_all(texts, are_json, &numbers);
    for (size_t i = 0; ok && numbers && i < count; i++)
        column[i] = numbers[column[i]];
    free(numbers);
    return ok;
}

static bool mask_categories(struct arguments *arguments)
{
    uint32_t *numbers;
    bool ok = mask_all(&arguments->categories, false, &numbers);
    for (size_t i = 0; ok && numbers && i < arguments->span_categories.count; i++)
        arguments->span_categories.items[i] =
            (uint16_t)numbers[arguments->span_categories.items[i]];
    free(numbers);
    return ok;
}

bool mask_names(struct trace *trace)
{
    struct arguments *arguments = &trace->arguments;
    if (!trace->has_names)
        return true;
    return mask_column(&trace->names, false, trace->span_names.items, trace->span_names.count) &&
           mask_column(&arguments->sets, true, arguments->span_sets.items,
                       arguments->span_sets.count) &&
           mask_categories(arguments);
}
