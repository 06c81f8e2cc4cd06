#include "io/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

bool lock_try(struct directory_lock *lock, const char *directory, enum lock_mode mode, bool *taken,
              struct error *error)
{
    *taken = true;
    if (!lock->is_open) {
        lock->fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        lock->is_open = lock->fd >= 0;
    }
    /* A directory may allow writing but not reading. It then counts as one without locks. */
    if (!lock->is_open)
        return errno == EACCES || fail_errno(error, "cannot open %s", directory);
    if (flock(lock->fd, (mode == LOCK_SHARED ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0 &&
        errno == EWOULDBLOCK) {
        *taken = false;
        lock_release(lock);
    }
    return true;
}

bool lock_pause(const char *directory, int64_t *waited, struct meter *meter, struct error *error)
{
    if (*waited > LOCK_PATIENCE * SECOND)
        return fail(error, "another tracefix is writing in %s; run this again when it has finished",
                    directory);
    /* Runs that started together must not go on trying at the same moments. */
    int64_t pause = MIN(*waited / 4, 50 * MILLISECOND) + (500 + getpid() % 7 * 100) * MICROSECOND;
    (void)nanosleep(&(struct timespec){.tv_nsec = (long)pause}, NULL);
    *waited += pause;
    return meter_advance(meter, 0, error);
}

bool lock_take(struct directory_lock *lock, const char *directory, enum lock_mode mode,
               struct meter *meter, struct error *error)
{
    int64_t waited = 0;
    for (bool taken; lock_try(lock, directory, mode, &taken, error);) {
        if (taken)
            return true;
        if (!lock_pause(directory, &waited, meter, error))
            break;
    }
    return false;
}

void lock_release(struct directory_lock *lock)
{
    if (lock->is_open)
        close(lock->fd);
    lock->is_open = false;
}
