/* The peak of each device's allocated memory, what reached it, and its course over time. */
#include "analyze/measurement.h"

/* Points of the chart, for each of the first few devices. */
#define BUCKETS 200
#define MOST_CHARTED 8

static const struct column peak_columns[] = {
    {"device", "Memory of", UNIT_TEXT},
    {"peak", "Peak", UNIT_BYTES},
    {"inside", "Reached in", UNIT_TEXT},
};
const struct table_type memory_table = {"memory", "Memory", COLUMNS(peak_columns), .brief = 2};

static const struct column course_columns[] = {
    {"device", NULL, UNIT_TEXT},
    {"time", NULL, UNIT_DURATION},
    {"allocated", NULL, UNIT_BYTES},
};
const struct table_type memory_over_time_table = {"memory_over_time", NULL,
                                                  COLUMNS(course_columns)};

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

/* Each point is the most that was allocated during its part of the recording. */
static void add_course(const struct measurement *measurement, uint32_t pool)
{
    const struct trace *trace = measurement->trace;
    int64_t width = range_length(trace->extent) / BUCKETS + 1;
    struct bucket {
        const struct memory_sample *largest, *last;
    } buckets[BUCKETS] = {0};
    VECTOR_EACH (const struct memory_sample, sample, &trace->memory) {
        if (sample->pool != pool || !is_sound(trace, sample))
            continue;
        struct bucket *bucket = &buckets[(sample->time - trace->extent.start) / width];
        if (!bucket->largest || sample->bytes > bucket->largest->bytes)
            bucket->largest = sample;
        if (!bucket->last || sample->time >= bucket->last->time)
            bucket->last = sample;
    }
    int64_t carried = -1;
    for (int64_t i = 0; i < BUCKETS; i++) {
        int64_t most = buckets[i].largest ? buckets[i].largest->bytes : carried;
        carried = buckets[i].last ? buckets[i].last->bytes : carried;
        if (most >= 0)
            TABLE_ADD(table_of(measurement, TABLE_MEMORY_OVER_TIME),
                      TEXT(names_get(&trace->labels, pool)), NUMBER(i * width), NUMBER(most));
    }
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
        if (measurement->options.with_details && row < largest.items + MOST_CHARTED)
            add_course(measurement, peak->pool);
    }
    ok = ok && !place.failed;
    buffer_free(&place);
    free(largest.items);
    free(peaks);
    return ok;
}
