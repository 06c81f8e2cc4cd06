#include "import/recipe.h"

/* What eight digits of microseconds can count, in nanoseconds. */
#define ERA (100 * SECOND)

static void excerpt_retake(struct excerpt *excerpt, const char *event)
{
    memcpy(&excerpt->words, event + excerpt->at, sizeof excerpt->words);
}

bool excerpt_take(struct excerpt *excerpt, const struct event *event, struct slice text)
{
    *excerpt = (struct excerpt){0};
    if (count_digits(text) == 0)
        return true;
    excerpt->at = (uint16_t)(text.at - event->text);
    excerpt->size = (uint16_t)MIN(text.size, sizeof excerpt->words);
    excerpt_retake(excerpt, event->text);
    return excerpt->size == text.size;
}

static bool locate_digits(struct digit_run *run, const struct event *event, struct slice text)
{
    size_t count = count_digits(text);
    *run = (struct digit_run){count > 0 ? (uint16_t)(text.at - event->text) : 0, (uint8_t)count};
    return count == 0 || (count == text.size && count <= LONGEST_DIGIT_RUN);
}

/* The field must be a number, or missing. `era` gets the digits that are left over. */
static bool locate_time(struct time_digits *time, const struct event *event, enum field field,
                        struct slice *era)
{
    struct slice decimals = event_value(event, field);
    struct slice whole = decimals;
    slice_split(&decimals, '.', &whole);
    *era = (struct slice){whole.at, whole.size - MIN(whole.size, LONGEST_DIGIT_RUN)};
    if (count_digits(whole) < whole.size || count_digits(decimals) < decimals.size ||
        decimals.size > 3)
        return false;
    time->point = decimals.size > 0 ? (uint32_t)(decimals.at - event->text) - 1 : 0;
    time->decimal_mask = 0x0f0f0fU >> 8 * (3 - decimals.size) << 8;
    return locate_digits(&time->whole, event, slice_from(whole, era->size));
}

bool recipe_write(struct recipe *recipe, const struct event *event, enum field id,
                  enum field correlation)
{
    struct slice era;
    return IS_LITTLE_ENDIAN && locate_time(&recipe->duration, event, FIELD_DUR, &era) &&
           era.size == 0 && locate_time(&recipe->start, event, FIELD_TS, &era) &&
           era.size <= LONGEST_DIGIT_RUN && excerpt_take(&recipe->era, event, era) &&
           excerpt_take(&recipe->pid, event, event_value(event, FIELD_PID)) &&
           excerpt_take(&recipe->tid, event, event_value(event, FIELD_TID)) &&
           locate_digits(&recipe->id, event, event_value(event, id)) &&
           locate_digits(&recipe->correlation, event, event_value(event, correlation)) &&
           recipe_refit(recipe, event->text);
}

bool recipe_refit(struct recipe *recipe, const char *event)
{
    excerpt_retake(&recipe->pid, event);
    excerpt_retake(&recipe->tid, event);
    excerpt_retake(&recipe->era, event);
    struct digit_run run = {recipe->era.at, (uint8_t)recipe->era.size};
    int64_t eras = (int64_t)digit_run_read(event, run);
    recipe->era_start = MIN(eras, NUMBER_LIMIT / ERA) * ERA;
    return eras < NUMBER_LIMIT / ERA;
}
