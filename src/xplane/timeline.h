/*
 * A capture as a JSON trace, by the rules of TensorFlow's own converter but without its cap on
 * events. Times are rounded to nanoseconds, and a span that partly overlaps an earlier one of its
 * line gets a sibling thread. `record` is the first member of the trace's object.
 */
#ifndef XPLANE_TIMELINE_H
#define XPLANE_TIMELINE_H

#include "io/sink.h"
#include "xplane/survey.h"

bool timeline_from_xspace(struct pager *pager, const struct survey *survey, struct slice record,
                          struct sink *sink);
bool timeline_from_legacy(struct pager *pager, struct slice record, struct sink *sink);

#endif
