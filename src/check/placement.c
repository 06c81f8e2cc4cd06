/* Overflow tracks for moved spans, and numbers for the threads and processes that need new ones. */
#include "base/text.h"
#include "check/json_check.h"

/* New ids start here: above Linux's thread ids, and within every viewer's 31 bits. */
#define FIRST_NEW_ID 2000000000
/* Spans on a overflow track keep this far apart, so that no rounding makes them cross. */
#define MARGIN 2

struct overflow_track {
    int64_t busy_until;
    uint32_t track;
};

struct placer {
    struct json_check *check;
    VECTOR(struct overflow_track) heap; /* the soonest free comes first */
    uint32_t current;                   /* the track that was given a span last */
    VECTOR(int64_t) open_ends;          /* on that track */
};

static void swap(struct overflow_track *a, struct overflow_track *b)
{
    struct overflow_track held = *a;
    *a = *b;
    *b = held;
}

static void sift_down(struct overflow_track *heap, size_t count)
{
    for (size_t at = 0, child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1].busy_until < heap[child].busy_until;
        if (heap[at].busy_until <= heap[child].busy_until)
            return;
        swap(&heap[at], &heap[child]);
    }
}

static void sift_up(struct overflow_track *heap, size_t at)
{
    for (; at > 0 && heap[at].busy_until < heap[(at - 1) / 2].busy_until; at = (at - 1) / 2)
        swap(&heap[at], &heap[(at - 1) / 2]);
}

/* Makes `current` a track on which nothing is open when the span starts. */
static bool take_free_track(struct placer *placer, const struct span *span)
{
    struct json_check *check = placer->check;
    placer->open_ends.count = 0;
    if (placer->heap.count > 0 && placer->heap.items[0].busy_until + MARGIN < span->start) {
        placer->current = placer->heap.items[0].track;
        placer->heap.items[0].busy_until = plan_end(&placer->check->plan, span);
        sift_down(placer->heap.items, placer->heap.count);
        return true;
    }
    if (check->plan.tracks.count >= MAX_TRACKS)
        return fail_limit(check->error, "it needs more threads than the limit of %s",
                          format_number(MAX_TRACKS).text);
    placer->current = (uint32_t)check->plan.tracks.count;
    if (!VECTOR_PUSH(&check->plan.tracks, (struct planned_track){span->track}) ||
        !VECTOR_PUSH(&placer->heap, (struct overflow_track){plan_end(&placer->check->plan, span),
                                                            placer->current}))
        return false;
    sift_up(placer->heap.items, placer->heap.count - 1);
    return true;
}

static bool place_span(struct placer *placer, const struct span *span)
{
    while (placer->open_ends.count > 0 && VECTOR_LAST(&placer->open_ends) + MARGIN < span->start)
        placer->open_ends.count--;
    bool nests = placer->open_ends.count > 0 &&
                 plan_end(&placer->check->plan, span) + MARGIN < VECTOR_LAST(&placer->open_ends);
    if (!nests && !take_free_track(placer, span))
        return false;
    placer->check->plan.overflow_tracks[span_position(placer->check->trace, span)] =
        placer->current;
    return VECTOR_PUSH(&placer->open_ends, plan_end(&placer->check->plan, span));
}

static bool place_moved_spans(struct json_check *check)
{
    struct placer placer = {.check = check};
    bool ok = true;
    VECTOR_EACH (const struct track, track, &check->trace->tracks.all) {
        placer.heap.count = placer.open_ends.count = 0;
        for (size_t i = 0; ok && i < track->count; i++) {
            const struct span *span = plan_track_span(&check->plan, track, i);
            if (plan_edits(&check->plan, span) & EDIT_MOVED)
                ok = place_span(&placer, span);
        }
    }
    free(placer.heap.items);
    free(placer.open_ends.items);
    return ok;
}

struct numberer {
    struct map taken;    /* ids in use from FIRST_NEW_ID up */
    struct map new_pids; /* by old pid */
    int64_t next;
};

static int64_t fresh_id(struct numberer *numberer)
{
    while (map_get(&numberer->taken, (uint64_t)numberer->next) != NONE)
        numberer->next++;
    return numberer->next++;
}

/* Perfetto takes any string as a name, but a number only if it fits 32 bits. */
static bool is_wide(const struct tracks *tracks, int64_t id, uint32_t text)
{
    struct slice written = names_get(&tracks->texts, text);
    return (id < 0 || id > UINT32_MAX) && (written.at[0] == '-' || is_digit(written.at[0]));
}

static bool renumber(struct json_check *check, struct numberer *numberer, uint32_t number,
                     struct tally *wide, struct span_tally *wordy)
{
    const struct trace *trace = check->trace;
    struct planned_track *planned = &check->plan.tracks.items[number];
    const struct track *track = trace_track(trace, planned->origin);
    bool is_overflow = planned->origin != number;
    bool wide_pid =
        wants(check, RULE_WIDE_ID) && is_wide(&trace->tracks, track->key.pid, track->pid_text);
    bool wide_tid =
        wants(check, RULE_WIDE_ID) && is_wide(&trace->tracks, track->key.tid, track->tid_text);
    bool wordy_tid =
        wants(check, RULE_BAD_THREAD_ID) && !trace->is_xla && track->key.tid >= FIRST_HASHED_ID &&
        (track->kinds &
         (OPERATOR_KINDS | LIGHTNING_KINDS | KIND_BIT(KIND_STEP) | KIND_BIT(KIND_MODULE))) &&
        !is_wide(&trace->tracks, track->key.tid, track->tid_text);
    wide->count += (wide_pid || wide_tid) && !is_overflow;
    if (wordy_tid && !is_overflow)
        span_tally_add(wordy, track_span(trace, track, 0));
    if (wide_tid || wordy_tid || is_overflow)
        planned->new_tid = fresh_id(numberer);
    if (wide_pid) {
        uint32_t known = map_get(&numberer->new_pids, (uint64_t)track->key.pid);
        planned->new_pid = known != NONE ? known : fresh_id(numberer);
    }
    check->plan.has_new_ids |= wide_pid || wide_tid || wordy_tid;
    return !wide_pid ||
           map_put(&numberer->new_pids, (uint64_t)track->key.pid, (uint32_t)planned->new_pid);
}

static bool number_tracks(struct json_check *check)
{
    const struct tracks *tracks = &check->trace->tracks;
    struct numberer numberer = {.next = FIRST_NEW_ID};
    struct tally wide = flagged(check, FLAG_WIDE_FLOW_ID);
    struct span_tally wordy = {0};
    bool ok = true;
    VECTOR_EACH (const struct track, track, &tracks->all) {
        ok = ok && (track->key.pid < FIRST_NEW_ID ||
                    map_put(&numberer.taken, (uint64_t)track->key.pid, 0));
        ok = ok && (track->key.tid < FIRST_NEW_ID ||
                    map_put(&numberer.taken, (uint64_t)track->key.tid, 0));
    }
    for (uint32_t i = 0; ok && i < check->plan.tracks.count; i++)
        ok = renumber(check, &numberer, i, &wide, &wordy);
    map_free(&numberer.taken);
    map_free(&numberer.new_pids);

    findings_add(
        check->findings, RULE_WIDE_ID, wide, "id",
        "Perfetto cannot hold a pid, tid or flow id, and will merge threads or lose flows");
    findings_add(check->findings, RULE_BAD_THREAD_ID, with_line_number(check, wordy), "thread",
                 "an operator's tid is not a whole number, and TensorBoard fails on that");
    return ok;
}

static void check_spellings(struct json_check *check)
{
    struct tally mixed = {0};
    VECTOR_EACH (const struct track, track, &check->trace->tracks.all)
        mixed.count += track_has_mixed_spelling(track);
    if (findings_add(check->findings, RULE_MIXED_ID, mixed, "thread",
                     "a pid or tid is a number in some events and a string in others, so Perfetto "
                     "will split the thread and lose its flows"))
        check->plan.has_new_ids = true;
}

bool assign_tracks(struct json_check *check)
{
    check_spellings(check);
    return ((!check->plan.has_moves || place_moved_spans(check)) && number_tracks(check)) ||
           fail_memory(check->error);
}
