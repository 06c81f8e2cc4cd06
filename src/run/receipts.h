/* An input's receipt in the journal of its copy, by which a rerun knows what is up to date. */
#ifndef RUN_RECEIPTS_H
#define RUN_RECEIPTS_H

#include "run/input_file.h"

/*
 * Sets the input's earlier outputs. If they are whole, and were made from the input as it is now,
 * it also restores the file's report, with the outcome "up to date".
 */
bool receipt_recall(struct input_file *input);

/* Lists the outputs in the journal. Call it before they take their names. */
bool receipt_announce(struct input_file *input);

/* Removes the earlier outputs that the input no longer has, and records the result. */
bool receipt_settle(struct input_file *input);

/* Whether a journal shows that tracefix wrote a file, which need not be JSON. */
bool receipt_covers(struct input_file *input, const char *path, bool *answer);

#endif
