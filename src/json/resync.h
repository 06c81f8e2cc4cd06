/*
 * Recognising the places in damaged text from which parsing can go on: a key, the start of an
 * event, the end of the events.
 *
 * All looking ahead goes through a `view`, which notes when an answer depended on text that has
 * not been read yet. The caller then reads more and asks again, which is why no result depends on
 * how the text was split into blocks.
 */
#ifndef JSON_RESYNC_H
#define JSON_RESYNC_H

#include "json/probe.h"
#include "json/strict.h"

struct view {
    const struct scanner *scanner;
    const char *end; /* followed by BUFFER_PADDING NULs */
    bool last;       /* the file ends there too */
    bool starved;    /* something looked at the end */
};

enum { VIEW_END = -1 };

static inline int peek(struct view *view, const char *p)
{
    if (p < view->end)
        return (unsigned char)*p;
    view->starved = true;
    return VIEW_END;
}

static inline bool needs_more(const struct view *view)
{
    return view->starved && !view->last;
}

/* Notes whether a strict parse that got stuck may only have run out of text. */
void view_stuck(struct view *view, const struct strict *parser);

/* The functions below take the first byte of what they test. "past" ones return NULL for no. */

/* Bytes of a string that stand for themselves. The NULs after the view's end stop it. */
static ALWAYS_INLINE const char *past_plain(const char *p)
{
    for (unsigned run = PROBE_SIZE; run == PROBE_SIZE; p += run)
        run = probe_plain(p);
    return p;
}

/* Gives up after 4 KiB, on a byte that is still whitespace. */
const char *past_space(struct view *view, const char *p);
const char *past_value(struct view *view, const char *p);
/* A valid string and a colon. `key` is set to the inside of the string. */
const char *past_key(struct view *view, const char *p, struct slice *key);

bool is_event_key(struct slice key);
bool at_header_key(struct view *view, const char *p);
/* Two NULs, or one at the end: no writer's text, but space that was never written. */
static inline bool at_hole(struct view *view, const char *p)
{
    return peek(view, p) == 0 && peek(view, p + 1) <= 0;
}

/* An object whose first members are sound, and are "ph" and another key of an event. */
bool at_event(struct view *view, const char *p);
/* An object whose first key is one that only a trace has. */
bool at_trace(struct view *view, const char *p);
/* The same for any of its first few keys; or an array that starts with an event. */
bool at_any_trace(struct view *view, const char *p);
/* From a closing brace, a comma and an object with an event's key first: that object's start. */
const char *next_event_after(struct view *view, const char *p);
/* A closing bracket, followed by what follows the events. */
bool at_end_of_events(struct view *view, const char *p);
/* Whether at_event() holds anywhere from `p` up to `end`. */
bool holds_event(struct view *view, const char *p, const char *end);

#endif
