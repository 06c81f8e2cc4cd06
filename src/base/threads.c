#include "base/threads.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A cgroup v2 quota in whole CPUs, rounded up; 0 if there is none. */
static long cpu_quota(void)
{
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file)
        return 0;
    char line[64];
    char *rest = fgets(line, sizeof line, file);
    long quota = rest ? strtol(line, &rest, 10) : 0;
    long period = rest ? strtol(rest, NULL, 10) : 0;
    return fclose(file) == 0 && quota > 0 && period > 0 ? (quota + period - 1) / period : 0;
}

unsigned usable_cpus(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        count = CPU_COUNT(&allowed);
#endif
    long quota = cpu_quota();
    if (quota > 0)
        count = MIN(count, quota);
    return (unsigned)MIN(MAX(count, 1), MAX_THREADS);
}

void team_run(unsigned size, void *(*work)(void *context), void *context)
{
    pthread_t helpers[MAX_THREADS];
    unsigned started = 0;
    while (started + 1 < MIN(size, MAX_THREADS) &&
           pthread_create(&helpers[started], NULL, work, context) == 0)
        started++;
    work(context);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

struct queue {
    bool (*task)(void *context, size_t number);
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_bool failed;
};

static void *take_tasks(void *context)
{
    struct queue *queue = context;
    for (size_t number; (number = queue->next++) < queue->count;)
        if (!queue->task(queue->context, number))
            queue->failed = true;
    return NULL;
}

bool team_run_each(unsigned size, size_t count, bool (*task)(void *context, size_t number),
                   void *context)
{
    struct queue queue = {task, context, count};
    team_run((unsigned)MIN(size, count), take_tasks, &queue);
    return !queue.failed;
}

struct pair {
    bool (*tasks[2])(void *context);
    void *context;
};

static bool run_one_of_pair(void *context, size_t number)
{
    const struct pair *pair = context;
    return pair->tasks[number](pair->context);
}

bool team_run_both(unsigned size, bool (*first)(void *context), bool (*second)(void *context),
                   void *context)
{
    struct pair pair = {{first, second}, context};
    return team_run_each(size, COUNT_OF(pair.tasks), run_one_of_pair, &pair);
}

void turn_wait(struct turn *turn, size_t number)
{
    for (unsigned looks = 0; looks < LOOKS_BEFORE_SLEEP; looks++) {
        if (turn->next == number)
            return;
        sched_yield();
    }
    pthread_mutex_lock(&turn->lock);
    while (turn->next != number)
        pthread_cond_wait(&turn->passed, &turn->lock);
    pthread_mutex_unlock(&turn->lock);
}

void turn_pass(struct turn *turn)
{
    pthread_mutex_lock(&turn->lock);
    turn->next++;
    pthread_cond_broadcast(&turn->passed);
    pthread_mutex_unlock(&turn->lock);
}
