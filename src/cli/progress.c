#include "cli/progress.h"

#include <stdio.h>
#include <time.h>

#include "base/text.h"

#define FIRST_DELAY 1.0
#define INTERVAL 0.1
#define BAR_WIDTH 24
#define ERASE_LINE "\r\x1b[K"

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void draw(void *context, uint64_t done, uint64_t total)
{
    struct progress *progress = context;
    double time = now();
    if (time < progress->next_drawing || done == 0)
        return;
    progress->next_drawing = time + INTERVAL;
    progress->drawn = true;
    double rate = (double)done / (time - progress->started);
    /* The size of a pipe is not known. */
    if (total == 0) {
        (void)fprintf(stderr, ERASE_LINE "%s  %s/s", format_size(done).text,
                      format_size((uint64_t)rate).text);
        return;
    }
    double share = (double)MIN(done, total) / (double)total;
    unsigned long left = (unsigned long)((double)(total - MIN(done, total)) / rate + 0.999);
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '#', (size_t)(share * BAR_WIDTH));
    (void)fprintf(stderr, ERASE_LINE "[%-*s] %3.0f%%  %s/s  %lu:%02lu left", BAR_WIDTH, bar,
                  100 * share, format_size((uint64_t)rate).text, left / 60, left % 60);
}

void progress_start(struct progress *progress, struct tracefix_options *options)
{
    progress->started = now();
    progress->next_drawing = progress->started + FIRST_DELAY;
    tracefix_options_watch(options, draw, progress);
}

void progress_clear(const struct progress *progress)
{
    if (progress->drawn)
        (void)fputs(ERASE_LINE, stderr);
}
