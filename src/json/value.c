#include "json/value.h"

#include "json/number.h"
#include "json/strict.h"
#include "json/write.h"

struct slice json_first_value(const char *text)
{
    struct strict parser = {.scanner = scanner_chosen()};
    text = parser.scanner->skip_space(text);
    const char *end = strict_value(&parser, text);
    return end ? slice_between(text, end) : EMPTY_SLICE;
}

struct json_items json_items_of(struct slice value)
{
    struct json_items items = {EMPTY_SLICE, EMPTY_SLICE, NULL, slice_starts(value, "{")};
    if (items.in_object || slice_starts(value, "[")) {
        const char *first = scanner_chosen()->skip_space(value.at + 1);
        items.next = is_one_of(*first, "]}") ? NULL : first;
    }
    return items;
}

/* The comma, colon or closing bracket that follows a value. */
static const char *punctuation_after(struct slice value)
{
    return scanner_chosen()->skip_space(value.at + value.size);
}

bool json_next(struct json_items *items)
{
    if (!items->next)
        return false;
    if (items->in_object) {
        struct slice key = json_first_value(items->next);
        items->key = without_quotes(key);
        items->next = punctuation_after(key) + 1;
    }
    items->value = json_first_value(items->next);
    assert(items->value.size > 0 && "the text must be valid JSON");
    const char *after = punctuation_after(items->value);
    items->next = *after == ',' ? after + 1 : NULL;
    return true;
}

struct slice json_member(struct slice object, const char *key)
{
    struct slice found = EMPTY_SLICE;
    for (struct json_items items = json_items_of(object); items.in_object && json_next(&items);)
        if (slice_is(items.key, key))
            found = items.value;
    return found;
}

struct slice json_element(struct slice array, size_t position)
{
    for (struct json_items items = json_items_of(array); !items.in_object && json_next(&items);)
        if (position-- == 0)
            return items.value;
    return EMPTY_SLICE;
}

int64_t json_whole(struct slice value, int64_t otherwise)
{
    int64_t number;
    return number_read_whole(without_quotes(value), &number) ? number : otherwise;
}

char *json_to_string(struct slice string)
{
    struct buffer text = {0};
    json_decode(&text, without_quotes(string));
    return buffer_take(&text);
}
