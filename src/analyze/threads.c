/* The threads of the host, and for another tool's trace the table of the busiest. */
#include "analyze/measurement.h"
#include "base/sort.h"

static bool is_on_host(const struct trace *trace, const struct track *track)
{
    if (!is_understood(trace))
        return track->count > 0;
    /* The profiler of old drew each operator again, in a process of its own, for its GPU time. */
    return track->count > 0 && track->device == NONE &&
           !slice_is(names_get(&trace->tracks.texts, track->pid_text), "\"CUDA functions\"");
}

/* Gathers the spans of each thread that has more than one track. */
static bool merge_tracks(const struct trace *trace, const uint32_t *thread_of_track,
                         struct threads *threads)
{
    bool any = false;
    VECTOR_EACH (struct thread, thread, &threads->all) {
        if (thread->count == thread->track->count)
            continue;
        any = true;
        thread->order = thread->merged = malloc(thread->count * sizeof *thread->merged);
        thread->count = 0;
        if (!thread->merged)
            return false;
    }
    for (size_t i = 0; any && i < trace->spans.count; i++) {
        const struct span *span = &trace->spans.items[i];
        struct thread *thread = thread_of_track[span->track] == NONE
                                    ? NULL
                                    : &threads->all.items[thread_of_track[span->track]];
        if (thread && thread->merged && !(span->flags & SPAN_VOID))
            thread->merged[thread->count++] = (uint32_t)i;
    }
    VECTOR_EACH (struct thread, thread, &threads->all)
        if (thread->merged &&
            !sort_positions(thread->merged, thread->count, span_comes_before, trace->spans.items))
            return false;
    return true;
}

/* How long any of a thread's spans of some kinds is open. */
static double busy_time(const struct trace *trace, const struct thread *thread, kind_set kinds)
{
    double busy = 0;
    int64_t until = INT64_MIN;
    for (size_t i = 0; (thread->kinds & kinds) && i < thread->count; i++) {
        const struct span *span = thread_span(trace, thread, i);
        if (span_is(span, kinds) && span->end > until) {
            busy += (double)(span->end - MAX(span->start, until));
            until = span->end;
        }
    }
    return busy;
}

static const struct thread *find_loop(const struct trace *trace, const struct threads *threads)
{
    /*
     * Helper threads have Python frames too, and spend them waiting. In another tool's trace a wait
     * cannot be told from work, so there the busiest thread is the one with most spans.
     */
    kind_set kinds =
        trace_is_pytorch(trace) ? OPERATOR_KINDS | CALL_KINDS : ~KIND_BIT(KIND_RECORDING);
    const struct thread *busiest = NULL;
    double most = -1;
    VECTOR_EACH (const struct thread, thread, &threads->all) {
        struct slice name = thread_name(&trace->tracks, thread->track);
        bool runs_python =
            trace->is_xla && (slice_starts(name, "python") || slice_starts(name, "main"));
        double busy = !is_understood(trace)
                          ? (double)thread->count
                          : busy_time(trace, thread, kinds) +
                                (runs_python ? (double)range_length(trace->extent) : 0);
        if (busy > most) {
            busiest = thread;
            most = busy;
        }
    }
    return busiest;
}

bool threads_list(const struct trace *trace, const struct timeline *timeline,
                  struct threads *threads)
{
    uint32_t *thread_of_track = malloc((trace->tracks.all.count + 1) * sizeof *thread_of_track);
    struct map by_home = {0};
    bool ok = thread_of_track;
    for (uint32_t i = 0; ok && i < trace->tracks.all.count; i++) {
        const struct track *track = trace_track(trace, i);
        uint64_t home = hash_pair((uint64_t)track->home.pid, (uint64_t)track->home.tid);
        thread_of_track[i] = is_on_host(trace, track) ? map_get(&by_home, home) : NONE;
        if (thread_of_track[i] != NONE) {
            struct thread *thread = &threads->all.items[thread_of_track[i]];
            thread->count += track->count;
            thread->kinds |= track->kinds;
            if (track_key_equal(track->key, track->home))
                thread->track = track;
        } else if (is_on_host(trace, track)) {
            thread_of_track[i] = (uint32_t)threads->all.count;
            ok = map_put(&by_home, home, thread_of_track[i]) &&
                 VECTOR_PUSH(&threads->all,
                             (struct thread){track, track->kinds, trace->order + track->first,
                                             track->count});
        }
    }
    ok = ok && merge_tracks(trace, thread_of_track, threads);
    if (ok && timeline->loop_track != NONE && thread_of_track[timeline->loop_track] != NONE)
        threads->loop = &threads->all.items[thread_of_track[timeline->loop_track]];
    else if (ok)
        threads->loop = find_loop(trace, threads);
    map_free(&by_home);
    free(thread_of_track);
    return ok;
}

void threads_free(struct threads *threads)
{
    VECTOR_EACH (struct thread, thread, &threads->all)
        free(thread->merged);
    free(threads->all.items);
}

static const struct column columns[] = {
    {"name", "Thread", UNIT_TEXT},
    {"spans", "Spans", UNIT_COUNT},
    {"busy", "In a span", UNIT_TIME},
    {"share", "Share", UNIT_SHARE},
};
const struct table_type threads_table = {"threads", "Busiest threads", COLUMNS(columns),
                                         .brief = 5};

static struct slice name_or_id(const struct trace *trace, struct slice name, uint32_t id)
{
    struct slice written = names_get(&trace->tracks.texts, id);
    bool is_quoted = slice_starts(written, "\"");
    return name.size > 0 ? name
           : is_quoted   ? (struct slice){written.at + 1, written.size - 2}
                         : written;
}

bool measure_threads(struct measurement *measurement)
{
    const struct trace *trace = measurement->trace;
    const struct threads *threads = &measurement->threads;
    struct table *table = table_of(measurement, TABLE_THREADS);
    ranking busiest = {0};
    struct buffer name = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && !is_understood(trace) && i < threads->all.count; i++)
        ok = VECTOR_PUSH(&busiest, (struct ranked){(double)threads->all.items[i].count, i});
    table->is_cut = ranking_keep_top(&busiest, measurement->options.rows);
    VECTOR_EACH (const struct ranked, row, &busiest) {
        const struct thread *thread = &threads->all.items[row->item];
        double busy = busy_time(trace, thread, ALL_KINDS);
        name.size = 0;
        buffer_add(&name, name_or_id(trace, process_name(&trace->tracks, thread->track),
                                     thread->track->pid_text));
        buffer_puts(&name, " / ");
        buffer_add(&name, name_or_id(trace, thread_name(&trace->tracks, thread->track),
                                     thread->track->tid_text));
        TABLE_ADD(table, TEXT(buffer_slice(&name)), NUMBER(thread->count), NUMBER(busy),
                  NUMBER(busy / MAX(measurement->measured->window, 1)));
    }
    ok = ok && !name.failed;
    buffer_free(&name);
    free(busiest.items);
    return ok;
}
