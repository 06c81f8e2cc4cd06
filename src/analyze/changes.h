/* What grew or shrank between two sets of measured traces. */
#ifndef ANALYZE_CHANGES_H
#define ANALYZE_CHANGES_H

#include "analyze/measured.h"

typedef VECTOR(const struct measured *) measured_list;

/*
 * Fills a zeroed table with the rows of all comparable tables whose own time for each step, as a
 * mean over the traces, has changed; the largest growth first. False if memory ran out.
 */
bool find_changes(const measured_list *before, const measured_list *after, struct table *changes);

#endif
