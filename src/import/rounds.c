/* A round of speculative decoding has several markers, and is one step. */
#include "import/builder.h"

static void take_times_from_spans(const struct trace *trace, marker_list *markers)
{
    VECTOR_EACH (struct marker, marker, markers)
        marker->time = span_time(marker_span(trace, marker));
}

/* Leaves the whole steps, each widened by its parts. Parts that wait for one at the end are lost.
 */
static void join_parts(marker_list *markers, uint32_t leading_part, uint32_t any_part)
{
    size_t kept = 0;
    bool follows_whole = false;
    struct range waiting = NO_RANGE;
    VECTOR_EACH (const struct marker, marker, markers) {
        if (marker->label != leading_part && marker->label != any_part) {
            struct marker *whole = &markers->items[kept++];
            *whole = *marker;
            range_include(&whole->time, waiting.start, waiting.end);
            waiting = NO_RANGE;
            follows_whole = true;
            continue;
        }
        struct range *last = kept > 0 ? &markers->items[kept - 1].time : NULL;
        bool trails = last && (marker->time.start < last->end ||
                               (follows_whole && marker->label == any_part));
        range_include(trails ? last : &waiting, marker->time.start, marker->time.end);
        follows_whole = false;
    }
    /* A draft model that runs in a process of its own has nothing but parts. */
    if (kept > 0)
        markers->count = kept;
}

void time_markers(struct trace *trace)
{
    take_times_from_spans(trace, &trace->steps);
    take_times_from_spans(trace, &trace->iterations);
    take_times_from_spans(trace, &trace->device_steps);
    join_parts(&trace->iterations, names_find(&trace->labels, slice_of(LEADING_PART)),
               names_find(&trace->labels, slice_of(ANY_PART)));
}
