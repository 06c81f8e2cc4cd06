/* Importing a trace in Chrome's JSON format, which PyTorch and many other tools write. */
#ifndef FORMATS_CHROME_IMPORT_IMPORT_H
#define FORMATS_CHROME_IMPORT_IMPORT_H

#include "check/size.h"
#include "formats/chrome/import/event_info.h"
#include "formats/chrome/import/header.h"
#include "import/builder.h"
#include "json/reader.h"

/* The events that start on one day. */
struct day {
    struct range starts;
    uint64_t count;
    uint64_t line;      /* of the first */
    bool is_expendable; /* they are of flows, or incomplete: a repair may drop them */
};

/* An s, t or f event. */
struct flow_event {
    int64_t time;
    uint64_t key; /* a hash of its id, category and name, which the events of one flow share */
    uint32_t track;
    char phase;         /* 0 if it has no usable time or id */
    bool binds_to_next; /* it ends at the next span to start, not at the one that is open */
};

typedef VECTOR(struct flow_event) flow_list;

/* When and where an event happens that is no span. */
struct instant {
    int64_t time;
    uint32_t track;
};

/* An operator with which autograd starts on a node of the backward graph. */
struct backward_root {
    uint32_t span, name; /* the name is a hash */
    int64_t sequence;    /* or -1 */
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

    VECTOR(struct backward_root) backward_roots;
    flow_list backward_flows;      /* of the old category, forward_backward */
    struct tally bare_collectives; /* record_param_comms without the name, type or sizes */

    /* In the order of the file. They are kept only while the target may need them. */
    flow_list flows;
    /* The i, I and R events, to which flows bind: each track's first of each day. */
    VECTOR(struct instant) instants;
    struct map instant_of_day; /* by track and day, which may be stray: a place in `instants` */
    struct names wide_flow_ids;
    int64_t largest_flow_id;
    struct category_sizes categories;
    VECTOR(struct instant) moments; /* if asked for: every event that a cut places and is no span */
};

struct chrome_options {
    struct import_options import;
    struct reader_options reader;
    enum { FLOWS_NEVER, FLOWS_UNLESS_PYTORCH, FLOWS_ALWAYS } keeps_flows;
    bool keeps_moments;
    struct slice dropped; /* categories to leave out, with commas between them */
};

/* Fills a zeroed trace and zeroed notes. Free both whatever the result. */
bool import_chrome(struct source *source, const struct chrome_options *options, struct trace *trace,
                   struct json_notes *notes, struct error *error);
void json_notes_free(struct json_notes *notes);

/* Whether an event has one of the categories in a list such as `dropped`. */
bool event_in_categories(const struct event *event, struct slice list);

#endif
