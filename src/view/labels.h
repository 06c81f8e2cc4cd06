/* What the page calls spans and tracks. */
#ifndef VIEW_LABELS_H
#define VIEW_LABELS_H

#include "view/view.h"

/* Each of these appends text that still has to be made printable. */

/* A span's name, short enough to draw. */
void label_span(const struct trace_view *view, uint32_t id, struct buffer *out);
/* The same for a name of the trace, which is shortened further if it is a kernel's. */
void label_name(const struct trace_view *view, uint32_t name, bool is_kernel, struct buffer *out);
/* A track's name, and the device or process that it belongs to. */
void label_track(const struct trace_view *view, const struct view_track *track, struct buffer *out);
void label_track_owner(const struct trace_view *view, const struct view_track *track,
                       struct buffer *out);

/* What sort of work a span is, which gives its colour. The kinds of cause are among these words. */
const char *kind_of_span(const struct trace_view *view, uint32_t id);

/* A number that spans share only if they have the same label and kind. */
uint64_t label_key(const struct trace_view *view, uint32_t id);

#endif
