/*
 * The directories among the paths of a run: the logdir that each belongs to, and its copy's name.
 */
#ifndef LOGDIR_ROOTS_H
#define LOGDIR_ROOTS_H

#include "logdir/inventory.h"

struct root {
    bool is_directory;               /* or an archive that counts as one */
    struct archive_contents archive; /* empty if it is no archive */
    const char *path; /* in the report's directories; NULL if there is nothing to walk */
    uint32_t logdir;  /* in the inventory */
    char *below; /* such as "plugins/profile" if it lies inside its logdir, else ""; to free() */
};

/* Fills a zeroed root for each path, and the inventory's logdirs. False if memory ran out. */
bool roots_find(const char *const *paths, size_t count, struct root *roots,
                struct inventory *inventory, struct tracefix_report *report);

#endif
