#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/common.h"

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP};
static struct tracefix_options *running;
static atomic_int caught;

static void note_signal(int number)
{
    caught = number;
    tracefix_cancel(running);
}

static void replace_handler(void (*old)(int), void (*new)(int))
{
    /* Without SA_RESTART, so that a read from a silent pipe returns. */
    struct sigaction action = {.sa_handler = new, .sa_flags = (int)SA_RESETHAND};
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        /* A signal that the parent ignores, as nohup does, stays ignored. */
        struct sigaction current;
        if (sigaction(fatal_signals[i], NULL, &current) == 0 && current.sa_handler == old)
            sigaction(fatal_signals[i], &action, NULL);
    }
}

void signals_defer(struct tracefix_options *options)
{
    running = options;
    replace_handler(SIG_DFL, note_signal);
}

void signals_resume(void)
{
    replace_handler(note_signal, SIG_DFL);
    if (caught)
        (void)raise(caught);
}
