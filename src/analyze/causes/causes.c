/* The tables of causes and of slow steps. */
#include "analyze/causes/causes.h"

static const struct column cause_columns[] = {
    {"share", "Share", UNIT_SHARE},      {"time", "Time", UNIT_TIME},
    {"description", "Cause", UNIT_TEXT}, {"advice", "Advice", UNIT_NOTE},
    {"kind", NULL, UNIT_TEXT},           {"name", NULL, UNIT_TEXT},
    {"under", NULL, UNIT_TEXT},          {"source", NULL, UNIT_TEXT},
    {"once", NULL, UNIT_FLAG},           {"steady", NULL, UNIT_DURATION},
};
const struct table_type causes_table = {"causes", "Where the time goes", COLUMNS(cause_columns),
                                        .brief = 4};

static const struct column slow_columns[] = {
    {"step", "Slow step", UNIT_NUMBER},
    {"time", "Took", UNIT_DURATION},
    {"median", "Median", UNIT_DURATION},
    {"extra", "Extra", UNIT_DURATION},
    {"description", "Largest part", UNIT_TEXT},
    {"kind", NULL, UNIT_TEXT},
    {"name", NULL, UNIT_TEXT},
    {"extra_in_cause", NULL, UNIT_DURATION},
};
const struct table_type slow_steps_table = {
    "slow_steps", "What slow steps hold that the others do not", COLUMNS(slow_columns), .brief = 2};

/* Room for the words about one cause. */
struct words {
    struct buffer name, description;
    size_t lead;
};

static void find_words(const struct diagnosis *diagnosis, const struct cause *cause,
                       struct words *words)
{
    words->name.size = words->description.size = 0;
    name_cause(diagnosis, cause, &words->name);
    words->lead = describe_cause(diagnosis, cause, &words->description);
}

/*
 * The operator, region or source line that holds all of a cause's time, or NONE. Device work has
 * none, since it outlasts its launch.
 */
static uint32_t place_of_all(const struct cause *cause, enum place_sort sort)
{
    const struct place *place = &cause->places[sort];
    return place->is_all && cause->key.kind > CAUSE_COMMUNICATION && place->name != cause->key.name
               ? place->name
               : NONE;
}

static void add_cause(const struct diagnosis *diagnosis, const struct cause *cause,
                      struct words *words)
{
    const struct measurement *measurement = diagnosis->measurement;
    const struct trace *trace = measurement->trace;
    uint32_t under = cause->key.kind == CAUSE_CALL ? place_of_all(cause, PLACE_OPERATOR) : NONE;
    under = under != NONE ? under : place_of_all(cause, PLACE_REGION);
    find_words(diagnosis, cause, words);
    TABLE_ADD(
        table_of(measurement, TABLE_CAUSES),
        NUMBER(cause->time / MAX(measurement->measured->window, 1)), NUMBER(cause->time),
        TEXT(buffer_slice(&words->description)), TEXT(slice_of(cause->advice ? cause->advice : "")),
        TEXT(slice_of(cause_kind_names[cause->key.kind])), TEXT(buffer_slice(&words->name)),
        TEXT(shown_name(trace, under)), TEXT(shown_name(trace, place_of_all(cause, PLACE_SOURCE))),
        NUMBER(cause->key.once), NUMBER(cause->steady / diagnosis->steady_steps));
}

static void add_causes(const struct diagnosis *diagnosis, struct words *words)
{
    const struct measurement *measurement = diagnosis->measurement;
    struct table *table = table_of(measurement, TABLE_CAUSES);
    size_t own_rows = MIN(diagnosis->causes.count, measurement->options.rows);
    double rest[CAUSE_KIND_COUNT] = {0};
    double steady_rest[CAUSE_KIND_COUNT] = {0};
    for (size_t i = 0; i < diagnosis->causes.count; i++) {
        const struct cause *cause = &diagnosis->causes.items[i];
        if (i < own_rows) {
            add_cause(diagnosis, cause, words);
            if (measurement->options.with_intervals)
                table->failed |= !VECTOR_PUSH(&measurement->measured->leads, (uint8_t)words->lead);
        } else {
            rest[cause->key.kind] += cause->time;
            steady_rest[cause->key.kind] += cause->steady;
        }
    }
    /* These rows come last whatever their size, and make the table add up to the window. */
    uint32_t rest_rows[CAUSE_KIND_COUNT];
    for (enum cause_kind kind = 0; kind < CAUSE_KIND_COUNT; kind++) {
        struct short_string description =
            format_short("all smaller causes together (%s)", cause_kind_names[kind]);
        rest_rows[kind] = (uint32_t)table_rows(table);
        if (rest[kind] > 0)
            TABLE_ADD(table, NUMBER(rest[kind] / MAX(measurement->measured->window, 1)),
                      NUMBER(rest[kind]), TEXT(slice_of(description.text)), TEXT(EMPTY_SLICE),
                      TEXT(slice_of(cause_kind_names[kind])),
                      TEXT(name_text(measurement->trace, NAME_OF_THE_REST)), TEXT(EMPTY_SLICE),
                      TEXT(EMPTY_SLICE), NUMBER(false),
                      NUMBER(steady_rest[kind] / diagnosis->steady_steps));
    }
    VECTOR_EACH (struct cause_interval, interval, &measurement->measured->intervals) {
        const struct attribution *attribution =
            VECTOR_AT(&diagnosis->attributions, interval->cause);
        interval->cause =
            attribution->cause < own_rows ? attribution->cause : rest_rows[attribution->key.kind];
    }
}

/*
 * What made a slow step slow? Each cause's time in that step is compared with its mean in the
 * ordinary steps, and the largest excess is named.
 */
static void add_slow_steps(const struct diagnosis *diagnosis, struct words *words)
{
    const struct measurement *measurement = diagnosis->measurement;
    double ordinary_steps = (double)(measurement->steps.count - measurement->slow_count);
    for (size_t i = 0; i < measurement->slow_count; i++) {
        const struct cause *culprit = NULL;
        double most = 0;
        VECTOR_EACH (const struct cause, cause, &diagnosis->causes) {
            double extra = cause->by_class[i + 1] - cause->by_class[0] / ordinary_steps;
            culprit = extra > most ? cause : culprit;
            most = MAX(most, extra);
        }
        if (!culprit)
            continue;
        const struct step_sums *sums = &measurement->steps.items[measurement->slow[i].position];
        find_words(diagnosis, culprit, words);
        TABLE_ADD(table_of(measurement, TABLE_SLOW_STEPS), NUMBER(sums->step->number),
                  NUMBER(step_length(sums)), NUMBER(measurement->slow[i].median),
                  NUMBER(step_length(sums) - measurement->slow[i].median),
                  TEXT(buffer_slice(&words->description)),
                  TEXT(slice_of(cause_kind_names[culprit->key.kind])),
                  TEXT(buffer_slice(&words->name)), NUMBER(most));
    }
}

bool measure_causes(struct measurement *measurement)
{
    struct diagnosis *diagnosis = measurement->diagnosis;
    struct words words = {0};
    if (!gather_causes(diagnosis) || !advise(diagnosis) || !rank_uncured_losses(diagnosis))
        return false;
    add_causes(diagnosis, &words);
    add_slow_steps(diagnosis, &words);
    bool ok = !words.name.failed && !words.description.failed;
    buffer_free(&words.name);
    buffer_free(&words.description);
    return ok;
}
