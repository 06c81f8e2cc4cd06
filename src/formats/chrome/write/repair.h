/* What the writing of one repaired JSON trace works from. */
#ifndef FORMATS_CHROME_WRITE_REPAIR_H
#define FORMATS_CHROME_WRITE_REPAIR_H

#include "formats/chrome/rules/json_check.h"
#include "privacy/identities.h"

struct repair {
    const struct tracefix_options *options;
    const struct trace *trace;
    const struct json_notes *notes;
    const struct repair_plan *plan;
    const char *name;          /* of the input, or NULL for standard input */
    struct findings *findings; /* writing adds a few, such as for what it leaves out */
    struct error *error;

    /* For reading the input again. */
    struct source *source;
    const struct parse_cache *cache;
    unsigned threads;
    /* If the source is the output of another repair, that one (follow_up.h); else NULL. */
    const struct repair *before;

    /* For --redact. They start zeroed; free the identities when done. */
    struct identities identities;
    bool redacts; /* the identities have been learned */
};

#endif
