/* What each viewer makes of JSON. Other code asks this, and never which viewer it has. */
#ifndef FORMATS_CHROME_VIEWERS_JSON_VIEWER_H
#define FORMATS_CHROME_VIEWERS_JSON_VIEWER_H

#include "formats/chrome/rules/json_check.h"

/* A number that no real stream has. */
#define SPARE_STREAM "1000000"

/* A member of args that a viewer misreads in the events with some flag, and what a repair writes.
 */
struct misread_arg {
    enum rule rule;
    enum event_flag flag;
    enum field field;
    const char *replacement; /* as JSON */
    const char *noun, *message;
};

struct json_viewer {
    bool takes_unclosed_array, draws_flows;
    enum { IDS_OF_OPERATORS, IDS_OF_HOST, IDS_IN_32_BITS } needs_numbers; /* for pids and tids */
    const char *step_category; /* for a step that a repair adds */
    /* Whether it takes any name that starts "ProfilerStep" for a step, whatever the category. */
    bool finds_steps_by_name;

    const struct misread_arg *misread_args;
    size_t misread_arg_count;
    /* Whether it fails on this member of the header, for the type of its value. May be NULL. */
    bool (*refuses_member)(struct slice key, struct slice value);

    /* Its own rules, which run after the general ones. False after setting the error. */
    bool (*check)(struct json_check *check);
    /* Those that need to know the track of each span in the output. May be NULL. */
    bool (*check_placed)(struct json_check *check);
};

extern const struct json_viewer tensorboard_viewer, perfetto_viewer, hta_viewer;

/* Before a trace has shown what it is, TARGET_UNSET stands for TensorBoard. */
static inline const struct json_viewer *json_viewer_of(enum target target)
{
    return target == TARGET_PERFETTO ? &perfetto_viewer
           : target == TARGET_HTA    ? &hta_viewer
                                     : &tensorboard_viewer;
}

#endif
