/* Running one function on several threads. */
#ifndef BASE_THREADS_H
#define BASE_THREADS_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/common.h"

#define MAX_THREADS 256

/*
 * How often a thread that waits for another looks again before it sleeps. Most waits between the
 * stages of a reader are shorter than it takes to wake a thread.
 */
#define LOOKS_BEFORE_SLEEP 200

/* How many CPUs this process may use, by its affinity mask and its container's quota. */
unsigned usable_cpus(void);

/*
 * Calls work(context) on up to `size` threads, the caller's among them, and waits for all.
 * Threads that cannot be started are done without, so `work` must take its tasks from a queue.
 */
void team_run(unsigned size, void *(*work)(void *context), void *context);

/* Calls task(context, n) for each n below `count`, on up to `size` threads. False if one is. */
bool team_run_each(unsigned size, size_t count, bool (*task)(void *context, size_t number),
                   void *context);

/* The same for two tasks that do not depend on each other. */
bool team_run_both(unsigned size, bool (*first)(void *context), bool (*second)(void *context),
                   void *context);

/* A stage that numbered items go through one at a time, from 0 up, whichever threads have them. */
struct turn {
    pthread_mutex_t lock;
    pthread_cond_t passed;
    atomic_size_t next;
};

#define FIRST_TURN                                             \
    {                                                          \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0 \
    }

/* Returns once all lower numbers have been passed. Every number must be waited for and passed. */
void turn_wait(struct turn *turn, size_t number);
void turn_pass(struct turn *turn);

#endif
