/* Advisory locks on directories, which keep runs of tracefix out of each other's way. */
#ifndef IO_LOCK_H
#define IO_LOCK_H

#include "io/meter.h"

/* So many seconds are spent waiting for another run. */
#define LOCK_PATIENCE 60

/* A zeroed one holds nothing. The system releases a lock when its process ends. */
struct directory_lock {
    int fd;
    bool is_open;
};

enum lock_mode { LOCK_SHARED, LOCK_EXCLUSIVE };

/*
 * Takes a lock, or changes its mode if that can be done at once. `*taken` is false if another run
 * is in the way, and then nothing is held. On a mount that has no locks, it is always true.
 */
bool lock_try(struct directory_lock *lock, const char *directory, enum lock_mode mode, bool *taken,
              struct error *error);

/*
 * Sleeps between two tries. `*waited` starts at 0. Fails when patience ends or the run is
 * cancelled.
 */
bool lock_pause(const char *directory, int64_t *waited, struct meter *meter, struct error *error);

/* Tries until the lock is taken. */
bool lock_take(struct directory_lock *lock, const char *directory, enum lock_mode mode,
               struct meter *meter, struct error *error);

void lock_release(struct directory_lock *lock);

#endif
