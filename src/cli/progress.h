/* A progress bar on standard error, for work that lasts over a second. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <tracefix/tracefix.h>

struct progress {
    double started, next_drawing; /* seconds */
    bool drawn;
};

void progress_start(struct progress *progress, struct tracefix_options *options);
void progress_clear(const struct progress *progress);

#endif
