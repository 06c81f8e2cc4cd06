/* The files that a run has to deal with, and where a repair puts each. */
#ifndef LOGDIR_INVENTORY_H
#define LOGDIR_INVENTORY_H

#include "report/model.h"

#define DEFAULT_OUT_DIR "repaired"
#define SESSIONS "plugins/profile"
/* The session that a capture gets when it was in none. */
#define FALLBACK_SESSION "recovered"

struct entry {
    char *path;
    enum role role;
    uint64_t size;
    bool in_directory;
    bool misplaced;     /* a capture that is not in a session */
    char *xplane;       /* for a capture's JSON: the xplane of the same host, or NULL */
    const char *logdir; /* the root of the tree that its outputs go to */
    char *directory;    /* that they go to */
    char *clash;        /* why it cannot be repaired beside another entry, or NULL */
};

struct inventory {
    VECTOR(struct entry) entries; /* those of one directory follow each other */
    string_list logdirs;
    string_list unmarked_runs; /* where a repair writes an event file */
};

/*
 * Each adds to the inventory, and adds findings and failures to the report. A path that is missing
 * counts as a file. False if memory ran out.
 */
bool inventory_add_file(struct inventory *inventory, const char *path,
                        struct tracefix_report *report);
bool inventory_add_directory(struct inventory *inventory, const char *path,
                             struct tracefix_report *report);

/* Sets `clash` for each entry whose output would have the name of another's. */
bool inventory_find_clashes(struct inventory *inventory);

void inventory_free(struct inventory *inventory);

static inline const char *out_dir_of(const struct tracefix_options *options)
{
    return options->out_dir ? options->out_dir : DEFAULT_OUT_DIR;
}

/* Takes over the entry's strings. False if memory ran out, as a missing path or directory shows. */
bool inventory_add(struct inventory *inventory, struct entry entry);

#endif
