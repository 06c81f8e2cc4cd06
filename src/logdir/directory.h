/* The files of one directory of a logdir, for walk.c. */
#ifndef LOGDIR_DIRECTORY_H
#define LOGDIR_DIRECTORY_H

#include "logdir/inventory.h"

struct tree {
    struct inventory *inventory;
    struct tracefix_report *report;
    const char *root; /* as it was given */
    struct logdir *logdir;
    bool too_deep;     /* the root lies below its run */
    struct names runs; /* of TensorFlow, that have been seen */
    /* From the hash of a directory in an archive that has event files to whether one is readable.
     */
    struct map packed_events;
};

struct listed_file {
    const char *name;
    uint64_t size;
    const struct packed_file *packed; /* NULL if it is on the disk */
    const char *packed_name;          /* if it stands for an archive's only file, that one's name */
};

struct directory {
    const char *path;
    const char *relative; /* to the output's root; "" for the root itself */
    bool through_link;
    bool has_subdirectories;
    VECTOR(struct listed_file) files;
};

/* Adds the files that matter, and the findings about the directory. False if memory ran out. */
bool directory_examine(struct tree *tree, const struct directory *directory);

#endif
