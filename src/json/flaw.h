/* What the reader found wrong with the text, and where. */
#ifndef JSON_FLAW_H
#define JSON_FLAW_H

#include "base/common.h"

enum flaw {
    FLAW_BYTE_ORDER_MARK,
    FLAW_BARE_QUOTE,
    FLAW_CONTROL_BYTE,
    FLAW_INVALID_UTF8,
    FLAW_BARE_BACKSLASH,
    FLAW_NON_FINITE,
    FLAW_BARE_WORD,
    FLAW_DECIMAL_COMMA,
    FLAW_BROKEN_MEMBER,
    FLAW_COMMA,
    FLAW_EMPTY_EVENT,
    FLAW_NOT_AN_EVENT,
    FLAW_TORN,
    FLAW_CUT,
    FLAW_NUL_TAIL,
    FLAW_TRAILING_DATA,
    FLAW_LOST_HEAD,   /* text before the trace, or in place of its start */
    FLAW_EVENTS_KEY,  /* the events have a key that is nearly "traceEvents" */
    FLAW_JOINED,      /* another trace starts here, and reading has stopped */
    FLAW_EMPTY_FIRST, /* the first of the events is {} */
    FLAW_SURROGATE,
    /* A bare backslash in readable text, which shows that the writer never escapes any. */
    FLAW_NEVER_ESCAPES,
    /* A valid string such as "a\new", which is wrong if the writer never escapes. */
    FLAW_DOUBTFUL_ESCAPE,
    FLAW_COUNT,
};

/* Lines count from 1, and offsets in the uncompressed text from 0. Line 0 is no place. */
struct place {
    uint64_t line, offset;
};

struct tally {
    uint64_t count;
    uint64_t amount; /* bytes, or nanoseconds */
    struct place first;
};

/* Adds a tally of something that lies later in the file. */
static inline void tally_add(struct tally *tally, struct tally later)
{
    if (tally->count == 0)
        tally->first = later.first;
    tally->count += later.count;
    tally->amount += later.amount;
}

#endif
