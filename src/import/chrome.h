/* Importing a trace in Chrome's JSON format, which PyTorch and many other tools write. */
#ifndef IMPORT_CHROME_H
#define IMPORT_CHROME_H

#include "import/builder.h"
#include "import/event_info.h"
#include "import/header.h"
#include "json/reader.h"

#define MAX_CATEGORIES 1024

/* The events that start on one day. */
struct day {
    struct range starts;
    uint64_t count;
    uint64_t line; /* of the first */
};

/* What the import saw of the file as JSON, which rules need and a trace has no place for. */
struct json_notes {
    struct reading reading;
    struct header header;
    uint64_t events;
    struct tally flags[FLAG_COUNT]; /* the amounts are durations */

    struct range starts; /* of the events that are not stray */
    struct tally strays; /* events that lie more than a day from the rest */
    int64_t window_end;  /* the time of Kineto's last event, or INT64_MIN */
    bool starts_with_call, starts_with_metadata;

    struct names wide_flow_ids;
    int64_t largest_flow_id;
    struct names categories;
    uint64_t category_bytes[MAX_CATEGORIES + 1]; /* the last is for any beyond the limit */
    struct buffer line_gaps; /* for each span, the lines since the one before, as a varint */
};

struct chrome_options {
    struct import_options import;
    struct reader_options reader;
    struct slice dropped; /* categories to leave out, with commas between them */
};

/* Fills a zeroed trace and zeroed notes. Free both whatever the result. */
bool import_chrome(struct source *source, const struct chrome_options *options, struct trace *trace,
                   struct json_notes *notes, struct error *error);
void json_notes_free(struct json_notes *notes);

/* The line on which a span of the file starts. It takes a time that grows with the position. */
uint64_t line_of_span(const struct json_notes *notes, size_t position);

/* Whether an event has one of the categories in a list such as `dropped`. */
bool event_in_categories(const struct event *event, struct slice list);

#endif
