/* Which directory becomes the copy of a logdir, when repaired/logs may already hold another. */
#ifndef LOGDIR_COPY_NAMES_H
#define LOGDIR_COPY_NAMES_H

#include "logdir/inventory.h"

/*
 * Leaves each logdir's `output` as it is, or gives it a number, as in repaired/logs-2. A directory
 * is passed over if it holds the logdir, or outputs of another one that cannot all be made again.
 * A logdir that had a number keeps it. The report says why, or what failed.
 */
void copies_choose(struct inventory *inventory, struct tracefix_report *report);

#endif
