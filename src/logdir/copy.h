/*
 * The repaired copy of a logdir. It holds the outputs of one logdir, made with one set of options,
 * and its journal says which they are.
 */
#ifndef LOGDIR_COPY_H
#define LOGDIR_COPY_H

#include "io/lock.h"
#include "logdir/inventory.h"
#include "logdir/journal.h"

struct copy {
    const struct logdir *logdir;
    struct journal journal; /* as it was when the files were begun */
    bool is_open;           /* outputs may be written, or for a dry run planned */
    bool is_current;        /* the journal is of this logdir and these options */

    /* The rest is private. */
    struct directory_lock lock;
    char *source, *settings; /* for the journal's heading */
    char *replaced;          /* the logdir that it was a copy of before, or NULL */
    string_list removed;
};

/*
 * Creates the copy's directory, locks it unless `lock` is false, and removes the outputs of other
 * logdirs, other options and inputs that are gone. A dry run only reads the journal.
 */
bool copy_open(struct copy *copy, const struct logdir *logdir,
               const struct tracefix_options *options, bool lock, struct meter *meter,
               struct error *error);

/* Tidies the journal, and reports what was removed and what does not belong. */
bool copy_finish(struct copy *copy, struct findings *findings, struct error *error);

void copy_close(struct copy *copy);

/*
 * Removes a file that the journal lists, with the caches and empty directories that it leaves. A
 * JSON trace that has lost tracefix's record is now someone else's, and stays.
 */
bool copy_remove_output(const char *root, const char *path, struct error *error);

/* Whether a directory is a copy of a logdir that is, holds or lies in the one at `real_path`. */
bool is_copy_of(const char *directory, const char *real_path, bool *answer, struct error *error);

#endif
