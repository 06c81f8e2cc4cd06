/* The first pass over a JSON trace. */
#ifndef IMPORT_CHROME_H
#define IMPORT_CHROME_H

#include "model/trace.h"
#include "json/reader.h"

struct import_options {
    struct reader_options reader;
    bool with_details;
    bool keep_synonyms;   /* collectives will not be renamed */
    struct slice dropped; /* categories that will be left out, with commas between them */
};

/* Whether an event has one of the categories in a list such as `dropped`. */
bool event_in_categories(const struct event *event, struct slice list);

/* Fills a zeroed trace, all but its order. Free the index and the reading whatever the result. */
bool import_chrome(struct source *source, const struct import_options *options, struct trace *trace,
                   struct reading *reading, struct error *error);

#endif
