/* Lanes for moved spans, and numbers for the threads and processes that need new ones. */
#include "rules/analysis.h"

/* New ids start here: above Linux's thread ids, and within every viewer's 31 bits. */
#define FIRST_NEW_ID 2000000000
/* Spans on a sibling lane keep this far apart, so that no rounding makes them cross. */
#define MARGIN 2

struct sibling {
    int64_t busy_until;
    uint32_t lane;
};

struct placer {
    struct analysis *analysis;
    VECTOR(struct sibling) heap; /* the soonest free comes first */
    uint32_t current;            /* the lane that was given a span last */
    VECTOR(int64_t) open_ends;   /* on that lane */
};

static void swap(struct sibling *a, struct sibling *b)
{
    struct sibling held = *a;
    *a = *b;
    *b = held;
}

static void sift_down(struct sibling *heap, size_t count)
{
    for (size_t at = 0, child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1].busy_until < heap[child].busy_until;
        if (heap[at].busy_until <= heap[child].busy_until)
            return;
        swap(&heap[at], &heap[child]);
    }
}

static void sift_up(struct sibling *heap, size_t at)
{
    for (; at > 0 && heap[at].busy_until < heap[(at - 1) / 2].busy_until; at = (at - 1) / 2)
        swap(&heap[at], &heap[(at - 1) / 2]);
}

/* Makes `current` a lane on which nothing is open when the span starts. */
static bool take_free_lane(struct placer *placer, const struct span *span)
{
    struct analysis *analysis = placer->analysis;
    placer->open_ends.count = 0;
    if (placer->heap.count > 0 && placer->heap.items[0].busy_until + MARGIN < span->start) {
        placer->current = placer->heap.items[0].lane;
        placer->heap.items[0].busy_until = span->end;
        sift_down(placer->heap.items, placer->heap.count);
        return true;
    }
    placer->current = lanes_add_sibling(&analysis->index.lanes, span->lane, analysis->error);
    if (placer->current == NONE ||
        !VECTOR_PUSH(&placer->heap, (struct sibling){span->end, placer->current}))
        return false;
    sift_up(placer->heap.items, placer->heap.count - 1);
    return true;
}

static bool place_span(struct placer *placer, struct span *span)
{
    while (placer->open_ends.count > 0 && VECTOR_LAST(&placer->open_ends) + MARGIN < span->start)
        placer->open_ends.count--;
    bool nests =
        placer->open_ends.count > 0 && span->end + MARGIN < VECTOR_LAST(&placer->open_ends);
    if (!nests && !take_free_lane(placer, span))
        return false;
    span->lane = placer->current % MAX_LANES;
    return VECTOR_PUSH(&placer->open_ends, span->end);
}

static bool place_moved_spans(struct analysis *analysis)
{
    struct index *index = &analysis->index;
    struct placer placer = {.analysis = analysis};
    bool ok = true;
    for (uint32_t number = 0, lanes = (uint32_t)index->lanes.all.count; ok && number < lanes;
         number++) {
        const struct lane lane = *index_lane(index, number); /* a copy, since lanes get added */
        placer.heap.count = placer.open_ends.count = 0;
        for (size_t i = 0; ok && i < lane.count; i++)
            if (lane_span(index, &lane, i)->flags & SPAN_MOVED)
                ok = place_span(&placer, lane_span(index, &lane, i));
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
static bool is_wide(const struct lanes *lanes, int64_t id, uint32_t text)
{
    struct slice written = names_get(&lanes->texts, text);
    return (id < 0 || id > UINT32_MAX) && (written.at[0] == '-' || is_digit(written.at[0]));
}

static bool renumber(struct analysis *analysis, struct numberer *numberer, struct lane *lane,
                     struct tally *wide, struct span_tally *wordy)
{
    const struct index *index = &analysis->index;
    bool wide_pid =
        wants(analysis, RULE_WIDE_ID) && is_wide(&index->lanes, lane->key.pid, lane->pid_text);
    bool wide_tid =
        wants(analysis, RULE_WIDE_ID) && is_wide(&index->lanes, lane->key.tid, lane->tid_text);
    bool wordy_tid =
        wants(analysis, RULE_BAD_THREAD_ID) && lane->key.tid >= FIRST_HASHED_ID &&
        (lane->kinds & (OPERATOR_KINDS | LIGHTNING_KINDS | BIT(KIND_STEP) | BIT(KIND_MODULE))) &&
        !is_wide(&index->lanes, lane->key.tid, lane->tid_text);
    wide->count += (wide_pid || wide_tid) && lane->origin == NONE;
    if (wordy_tid)
        span_tally_add(wordy, lane_span(index, lane, 0));
    if (wide_tid || wordy_tid || lane->origin != NONE)
        lane->new_tid = fresh_id(numberer);
    if (wide_pid) {
        uint32_t known = map_get(&numberer->new_pids, (uint64_t)lane->key.pid);
        lane->new_pid = known != NONE ? known : fresh_id(numberer);
    }
    analysis->has_new_ids |= wide_pid || wide_tid || wordy_tid;
    return !wide_pid ||
           map_put(&numberer->new_pids, (uint64_t)lane->key.pid, (uint32_t)lane->new_pid);
}

static bool number_lanes(struct analysis *analysis)
{
    struct lanes *lanes = &analysis->index.lanes;
    struct numberer numberer = {.next = FIRST_NEW_ID};
    struct tally wide = marked(analysis, MARK_WIDE_FLOW_ID);
    struct span_tally wordy = {0};
    bool ok = true;
    VECTOR_EACH (const struct lane, lane, &lanes->all) {
        ok = ok &&
             (lane->key.pid < FIRST_NEW_ID || map_put(&numberer.taken, (uint64_t)lane->key.pid, 0));
        ok = ok &&
             (lane->key.tid < FIRST_NEW_ID || map_put(&numberer.taken, (uint64_t)lane->key.tid, 0));
    }
    VECTOR_EACH (struct lane, lane, &lanes->all)
        ok = ok && renumber(analysis, &numberer, lane, &wide, &wordy);
    map_free(&numberer.taken);
    map_free(&numberer.new_pids);

    findings_add(
        analysis->findings, RULE_WIDE_ID, wide, "id",
        "Perfetto cannot hold a pid, tid or flow id, and will merge threads or lose flows");
    findings_add(analysis->findings, RULE_BAD_THREAD_ID, placed(analysis, wordy), "thread",
                 "an operator's tid is not a whole number, and TensorBoard fails on that");
    return ok;
}

static void check_spellings(struct analysis *analysis)
{
    struct tally mixed = {0};
    VECTOR_EACH (const struct lane, lane, &analysis->index.lanes.all)
        mixed.count += lane_has_mixed_spelling(lane);
    if (findings_add(analysis->findings, RULE_MIXED_ID, mixed, "thread",
                     "a pid or tid is a number in some events and a string in others, so Perfetto "
                     "will split the thread and lose its flows"))
        analysis->has_new_ids = true;
}

bool assign_lanes(struct analysis *analysis)
{
    check_spellings(analysis);
    return ((!analysis->has_moves || place_moved_spans(analysis)) && number_lanes(analysis)) ||
           fail_memory(analysis->error);
}
