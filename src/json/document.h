/* The text around the events: a bare array, or an object with keys on either side of them. */
#ifndef JSON_DOCUMENT_H
#define JSON_DOCUMENT_H

#include "json/cursor.h"

/* A member of the top-level object other than traceEvents, as offsets into `header_text`. */
struct member {
    size_t key, value, end;
};

struct document {
    enum { AT_START, IN_HEADER, IN_EVENTS, AT_END } state;
    bool is_array;
    bool is_lines;             /* JSON Lines, which counts as an array without brackets or commas */
    bool seeks_start;          /* nothing so far has been the trace's */
    bool lacks_brace;          /* the events were found without the start of an object */
    bool has_events;           /* an array of events began */
    bool bracket_after_events; /* a later member holds a "]" */
    /* The first match in the header of the pattern by which HTA finds a rank. */
    bool has_spaced_rank, spaced_rank_follows_events;
    int64_t spaced_rank;
    size_t damaged_members;
    VECTOR(struct member) members;
    struct buffer header_text; /* valid, compact JSON */
};

/* Like elements_read(), but for the whole text. It never returns STOP_CLOSED. */
enum stop document_read(struct document *document, struct cursor *cursor, const char *fence,
                        struct event_list *list);

/* Goes on after elements_read() has returned STOP_CLOSED. */
void document_close_events(struct document *document, struct cursor *cursor);

/* A member's key, in its quotes, and its value. */
struct slice member_key(const struct document *document, const struct member *member);
struct slice member_value(const struct document *document, const struct member *member);

/* The value of the last member with this key; empty if there is none. */
struct slice document_get(const struct document *document, const char *key);

void document_free(struct document *document);

#endif
