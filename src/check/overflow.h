/*
 * Extra threads for the spans that have to leave theirs, since they partly overlap others. A span
 * goes inside the one placed before it if it fits, else to the thread that has been free the
 * longest, else to a new one.
 */
#ifndef CHECK_OVERFLOW_H
#define CHECK_OVERFLOW_H

#include "base/map.h"
#include "base/ranges.h"

/* New pids and tids start here: above Linux's thread ids, and within every viewer's 31 bits. */
#define FIRST_NEW_ID 2000000000

/* The extra threads of one thread. A zeroed one has none. */
struct overflow {
    VECTOR(struct overflow_thread {
        int64_t busy_until;
        uint32_t number;
    })
    threads;          /* a heap: the soonest free comes first */
    uint32_t current; /* the thread that was given a span last */
    range_list open;  /* on that thread, outermost first */
};

/*
 * The number of the thread for a span, or NONE if memory ran out. Threads count from 0 as they are
 * needed, and the fewest are needed if spans come in order of start.
 */
uint32_t overflow_place(struct overflow *overflow, struct range span);

/* Leaves it without threads, and ready for use. */
void overflow_free(struct overflow *overflow);

#endif
