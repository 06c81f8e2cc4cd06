/* The peak of each device's allocated memory, and what reached it. */
#include "analyze/measurement.h"

static const struct column peak_columns[] = {
    {"device", "Memory of", UNIT_TEXT},
    {"peak", "Peak", UNIT_BYTES},
    {"inside", "Reached in", UNIT_TEXT},
};
const struct table_type memory_table = {"memory", "Memory", COLUMNS(peak_columns), .brief = 2};

/* Names the innermost region and operator of a sample's thread that are open at its time. */
static void describe_place(const struct measurement *measurement,
                           const struct memory_sample *sample, struct buffer *out)
{
    const struct trace *trace = measurement->trace;
    uint32_t region = NONE;
    uint32_t operation = NONE;
    VECTOR_EACH (const struct thread, thread, &measurement->threads.all) {
        if (!track_key_equal(thread->track->home, trace_track(trace, sample->track)->home))
            continue;
        for (size_t i = 0;
             i < thread->count && thread_span(trace, thread, i)->start <= sample->time; i++) {
            const struct span *span = thread_span(trace, thread, i);
            /* Every tensor is allocated by aten::empty or its kin, so their caller says more. */
            bool is_telling =
                operation == NONE ||
                !slice_starts(name_text(trace, span_name(trace, span)), "aten::empty");
            if (span->end >= sample->time && is_region(trace, span))
                region = span_name(trace, span);
            else if (span->end >= sample->time && is_operator(trace, span) && is_telling)
                operation = span_name(trace, span);
        }
    }
    buffer_add(out, shown_name(trace, region));
    buffer_puts(out, region != NONE && operation != NONE ? " > " : "");
    buffer_add(out, shown_name(trace, operation));
}

static bool is_sound(const struct trace *trace, const struct memory_sample *sample)
{
    return sample->time >= trace->extent.start && sample->time <= trace->extent.end;
}

bool measure_memory(struct measurement *measurement)
{
    const struct trace *trace = measurement->trace;
    uint32_t *peaks = malloc(trace->labels.ends.count * sizeof *peaks); /* places of samples */
    if (!peaks)
        return false;
    memset(peaks, 0xff, trace->labels.ends.count * sizeof *peaks);
    for (uint32_t i = 0; i < trace->memory.count; i++) {
        const struct memory_sample *sample = &trace->memory.items[i];
        uint32_t *peak = &peaks[sample->pool];
        if (is_sound(trace, sample) &&
            (*peak == NONE || sample->bytes > trace->memory.items[*peak].bytes))
            *peak = i;
    }
    ranking largest = {0};
    struct buffer place = {0};
    bool ok = true;
    for (size_t pool = 0; ok && pool < trace->labels.ends.count; pool++)
        ok = peaks[pool] == NONE ||
             VECTOR_PUSH(&largest, (struct ranked){(double)trace->memory.items[peaks[pool]].bytes,
                                                   peaks[pool]});
    ranking_keep_top(&largest, SIZE_MAX);
    VECTOR_EACH (const struct ranked, row, &largest) {
        const struct memory_sample *peak = &trace->memory.items[row->item];
        place.size = 0;
        describe_place(measurement, peak, &place);
        TABLE_ADD(table_of(measurement, TABLE_MEMORY), TEXT(names_get(&trace->labels, peak->pool)),
                  NUMBER(peak->bytes), TEXT(buffer_slice(&place)));
    }
    ok = ok && !place.failed;
    buffer_free(&place);
    free(largest.items);
    free(peaks);
    return ok;
}
