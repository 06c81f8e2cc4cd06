/* The time of one region or operator in each step, for a budget. */
#include "analyze/measurement.h"

/* With --shapes, an operator's name is followed by a space and its shapes. */
static bool has_name(struct slice text, const char *name)
{
    size_t size = strlen(name);
    return slice_is(text, name) || (text.size > size && memcmp(text.at, name, size) == 0 &&
                                    slice_starts(slice_from(text, size), " ["));
}

struct search {
    const struct trace *trace;
    bool is_region;
    const char *name;
    bool *launched; /* for each call, whether it ran inside */
    range_list times;
};

static bool search_thread(struct search *search, const struct thread *thread)
{
    const struct trace *trace = search->trace;
    int64_t end = INT64_MIN;
    for (size_t i = 0; i < thread->count; i++) {
        const struct span *span = thread_span(trace, thread, i);
        if (span_is(span, CALL_KINDS))
            search->launched[span->call] = span->start < end;
        /* Before PyTorch 1.12 a region was recorded as an operator. */
        bool is_candidate =
            is_operator(trace, span) || (search->is_region && is_region(trace, span));
        if (!is_candidate || !has_name(name_text(trace, span_name(trace, span)), search->name))
            continue;
        end = MAX(end, span->end);
        if (!ranges_add(&search->times, span_time(span)))
            return false;
    }
    return true;
}

bool measure_name(const struct trace *trace, const struct timeline *timeline, bool is_region,
                  const char *name, double *times, bool *found)
{
    struct threads threads = {0};
    struct search search = {trace, is_region, name,
                            calloc(trace->calls.count + 1, sizeof *search.launched)};
    bool ok = search.launched && threads_list(trace, timeline, &threads);
    VECTOR_EACH (const struct thread, thread, &threads.all)
        ok = ok && search_thread(&search, thread);
    *found = search.times.count > 0;
    for (size_t i = 0; ok && i < trace->device_ops.count; i++) {
        const struct span *span = work_span(trace, &trace->device_ops.items[i]);
        const struct span *launch = span->flags & SPAN_VOID ? NULL : launch_of(trace, span);
        if (launch && search.launched[launch->call])
            ok = ranges_add(&search.times, host_time(trace, span));
    }
    ok = ok && ranges_normalize(&search.times);
    const step_list *steps = &timeline->scopes.items[0].steps;
    for (size_t i = 0; ok && i < steps->count; i++)
        times[i] = (double)ranges_cover(&search.times, step_time(&steps->items[i]));
    threads_free(&threads);
    free(search.launched);
    free(search.times.items);
    return ok;
}
