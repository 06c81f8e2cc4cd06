/*
 * The fast path: a parser for JSON as RFC 8259 defines it, which finds an event's fields while it
 * validates the text. The text must be followed by BUFFER_PADDING NULs, so that no loop has to
 * test for the end.
 */
#ifndef JSON_STRICT_H
#define JSON_STRICT_H

#include "json/event.h"
#include "json/scanner.h"

struct strict {
    const struct scanner *scanner;
    const char *stuck; /* after a failure, the byte that could not be accepted */
    size_t newlines;   /* that it has passed */
    bool too_deep;     /* the failure was nesting past MAX_DEPTH */
    bool saw_escape;
    bool needs_rewriting; /* it saw an escape that json_rewrite() may change */
};

/* Each takes the first byte of what it parses, and returns the byte after the last, or NULL. */
const char *strict_event(struct strict *parser, const char *p, struct event *event);
const char *strict_value(struct strict *parser, const char *p);

#endif
