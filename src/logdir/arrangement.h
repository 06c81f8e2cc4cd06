/*
 * What servers and JAX hosts write does not lie as viewers need it: traces that are not of one kind
 * share a directory, and hosts of one capture do not.
 */
#ifndef LOGDIR_ARRANGEMENT_H
#define LOGDIR_ARRANGEMENT_H

#include "logdir/inventory.h"

#define FRONT_END "front-end"

/*
 * The part of a server's work that a file's name says it holds: FRONT_END, or a stage such as
 * "DECODE". Empty for any other name.
 */
struct slice server_part_of(const char *name);

/*
 * Reports these layouts, and gives the entries the directories that cure them. Entries of one
 * directory must follow each other. False if memory ran out.
 */
bool inventory_arrange(struct inventory *inventory, struct tracefix_report *report);

/* The second half of that, for sessions (sessions.c). */
bool inventory_join_sessions(struct inventory *inventory, struct tracefix_report *report);

/* Where the entries end that lie in the same directory as the one at `first`. */
size_t inventory_end_of_directory(const struct inventory *inventory, size_t first);

/* Makes an entry's outputs go to `name` below a directory. False if memory ran out. */
bool entry_redirect(struct entry *entry, const char *directory, struct slice name);

#endif
