/* What `tracefix view` serves: a summary, and the timelines of its files, read as they are wanted.
 */
#ifndef SERVE_SITE_H
#define SERVE_SITE_H

#include "run/timelines.h"
#include "view/highlight.h"

#define TOKEN_LENGTH 32

/* A file of the report, with its view. */
struct open_file {
    size_t position;
    struct file_report *copy; /* NULL if the report itself has the view */
    const struct file_report *file;
    struct highlight highlight;
    size_t size;
    uint64_t last_use;
};

struct site {
    struct finished_run run;
    struct inventory inventory;
    char token[TOKEN_LENGTH + 1]; /* which every request must have; the server chooses it */

    VECTOR(struct open_file) open;
    uint64_t uses;
    size_t most_memory; /* of the open files together */
};

/*
 * Fills a zeroed site, which must stay where it is, and be closed whatever the result. The options
 * must have `timeline` set, and outlive it. False if memory ran out.
 */
bool site_open(struct site *site, const char *const *paths, size_t count,
               const struct tracefix_options *options);
void site_close(struct site *site);

/* Whether a file of the report has a timeline. */
bool site_has_file(const struct site *site, size_t position);

/*
 * Such a file, valid until the next call; or NULL after setting the error. Others are closed to
 * make room, the least recently used first, but not those that are to be shown `beside` it.
 */
struct open_file *site_file(struct site *site, size_t position, const uint32_t *beside,
                            size_t beside_count, struct error *error);

#endif
