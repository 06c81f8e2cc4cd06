/* --steps and --split: which output, if any, each event goes to. */
#ifndef FORMATS_CHROME_WRITE_SELECTION_H
#define FORMATS_CHROME_WRITE_SELECTION_H

#include "formats/chrome/write/repair.h"

/* One or more steps. Windows follow each other without gaps. */
struct window {
    struct range host;
    int64_t tail; /* the end of the GPU work that was launched in it or before, if that is later */
};

struct selection {
    VECTOR(struct window) windows;
};

/* The windows from `first` up to but not including `end`. */
struct window_run {
    size_t first, end;
};

/* The positions from the first step with a chosen number to the last: a part has no holes. */
struct range selection_chosen_steps(const struct repair_plan *plan,
                                    const struct tracefix_options *options);

/* One window over all time. These three return false if memory ran out. */
bool selection_of_all(struct selection *selection);
/* A window for each step that --steps keeps; none if it keeps none. */
bool selection_of_steps(const struct repair_plan *plan, const struct tracefix_options *options,
                        struct selection *selection);
/* The same, joined into one. */
bool selection_of_cut(const struct repair_plan *plan, const struct tracefix_options *options,
                      struct selection *selection);

/* Makes one window of the run, as the `slot`-th. Runs must be joined in order. */
void selection_join(struct selection *selection, struct window_run run, size_t slot);

/*
 * Most events belong to one window: that in which they start, or GPU work in which it was
 * launched. Metadata belongs to all. A span also belongs to those that it reaches into, and to
 * those whose GPU work is still running when it starts, since it counts towards their last step.
 * Times are those that the repair leaves. The event may be partial if its span is not void.
 */
struct window_run selection_place(const struct selection *selection, const struct repair_plan *plan,
                                  const struct event *event, const struct event_info *info,
                                  const struct span *span);

/* How many events belong to no window. The notes must have their `moments`. */
uint64_t selection_count_outside(const struct selection *selection, const struct repair *repair);

/* Whether a span belongs to any window. */
bool selection_holds(const struct selection *selection, const struct repair_plan *plan,
                     const struct span *span);

#endif
