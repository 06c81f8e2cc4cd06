/* Writing one event with the fixes that an analysis decided on. */
#ifndef REPAIR_EDIT_H
#define REPAIR_EDIT_H

#include "rules/analysis.h"

/* More than one event can need. */
#define MAX_EDITS 24

/* Working space for one thread. It starts zeroed; free `texts` when done. */
struct editor {
    const struct analysis *analysis;
    const struct event *event;
    struct edit {
        uint32_t at, size; /* what it replaces in the event */
        size_t text, text_end;
        bool is_member; /* it needs a comma, unless it comes first in its object */
        bool is_last;   /* a new member of the event, which follows any args that are being made */
    } edits[MAX_EDITS];
    size_t count;
    bool made_args; /* the event had no object for args, and is getting one */
    struct buffer texts;
};

/* Whether the event is set aside for its time. */
bool event_is_set_aside(const struct analysis *analysis, const struct facts *facts);

/* If both hold, an event needs a new category at most, and can be edited as a sketch. */
bool sketches_can_suffice(const struct analysis *analysis);
bool sketch_suffices_for(const struct span *span);

/* Appends the event as compact JSON. `span` is its record, or NULL if its phase is not X. */
void edit_event(struct editor *editor, const struct analysis *analysis, const struct event *event,
                const struct facts *facts, const struct span *span, struct buffer *out);

#endif
