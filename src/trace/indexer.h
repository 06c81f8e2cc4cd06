/* The first pass over a JSON trace. */
#ifndef TRACE_INDEXER_H
#define TRACE_INDEXER_H

#include "trace/index.h"
#include "json/reader.h"

struct indexer_options {
    struct reader_options reader;
    bool with_details;
    bool keep_synonyms;   /* collectives will not be renamed */
    struct slice dropped; /* categories that will be left out, with commas between them */
};

/* Whether an event has one of the categories in a list such as `dropped`. */
bool event_in_categories(const struct event *event, struct slice list);

/* Fills a zeroed index, all but its order. Free the index and the reading whatever the result. */
bool index_build(struct source *source, const struct indexer_options *options, struct index *index,
                 struct reading *reading, struct error *error);

#endif
