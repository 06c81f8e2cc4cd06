/* Counts the bytes that a run has read, for its progress bar, and carries the request to stop. */
#ifndef IO_METER_H
#define IO_METER_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"

struct meter {
    void (*show)(void *context, uint64_t done, uint64_t total); /* may be NULL */
    void *context;
    const atomic_bool *cancelled; /* may be NULL */
    pthread_mutex_t lock;
    uint64_t done, total;
};

/* Adds to the bytes done. False once the run is cancelled. Any thread; the meter may be NULL. */
bool meter_advance(struct meter *meter, uint64_t bytes, struct error *error);

#endif
