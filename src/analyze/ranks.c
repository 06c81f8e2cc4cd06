#include "analyze/ranks.h"

/* The others' wait must pass the straggler's by this share of the window. */
#define REAL_SHARE 0.05
#define MOST_DIFFERENCES 5

static const struct column rank_columns[] = {
    {"rank", "Rank", UNIT_NUMBER},           {"window", "Step", UNIT_TIME},
    {"wait", "Waits for others", UNIT_TIME}, {"transfer", "Transfers", UNIT_TIME},
    {"clock_offset", NULL, UNIT_DURATION},   {"clock_residual", NULL, UNIT_DURATION},
};
static const struct table_type ranks_table = {"ranks", "Ranks", COLUMNS(rank_columns), .brief = 8};

static const struct column meanwhile_columns[] = {
    {"time", "Straggler", UNIT_DURATION},
    {"median", "Median rank", UNIT_DURATION},
    {"description", "What it did while the others waited", UNIT_TEXT},
    {"kind", NULL, UNIT_TEXT},
    {"name", NULL, UNIT_TEXT},
};
static const struct table_type meanwhile_table = {"meanwhile", "The straggler's extra time",
                                                  COLUMNS(meanwhile_columns), .brief = 3};

static int by_start(const void *first, const void *second)
{
    const struct collective_record *a = first;
    const struct collective_record *b = second;
    return a->time.start != b->time.start ? COMPARE(a->time.start, b->time.start)
                                          : COMPARE(a->group, b->group);
}

/* A kernel that was launched before the recording has no counterpart in a rank that was ahead. */
static bool is_comparable(const struct trace *trace, const struct timeline *timeline,
                          const struct collective *collective)
{
    const struct span *span = &trace->spans.items[collective->span];
    if ((span->flags & SPAN_VOID) || !collective_transfers(trace, collective) ||
        collective->type == COLLECTIVE_POINT_TO_POINT)
        return false;
    const struct span *on_host =
        span_is(span, DEVICE_KINDS) && trace->calls.count > 0 ? launch_of(trace, span) : span;
    return on_host && ranges_contain(&timeline->host, on_host->start);
}

bool rank_digest_make(const struct trace *trace, const struct timeline *timeline, size_t limit,
                      struct rank_digest *digest)
{
    if (timeline->scopes.count != 1 || trace->is_merged)
        return true;
    const struct scope *scope = timeline->scopes.items;
    struct range window = scope_window(scope);
    digest->origin = (int64_t)((uint64_t)trace->base + (uint64_t)window.start);
    digest->window = (double)range_length(window);
    digest->steps = (double)scope->steps.count;
    VECTOR_EACH (const struct collective, collective, &trace->collectives) {
        if (!is_comparable(trace, timeline, collective))
            continue;
        const struct span *span = &trace->spans.items[collective->span];
        struct range time = host_time(trace, span);
        uint64_t group =
            hash_pair(collective->group, 2U * collective->type + span_is(span, DEVICE_KINDS));
        struct collective_record record = {(uint32_t)group,
                                           collective->type == COLLECTIVE_ALL_REDUCE,
                                           collective->sequence,
                                           {time.start - window.start, time.end - window.start}};
        if (!VECTOR_PUSH(&digest->collectives, record))
            return false;
    }
    VECTOR_SORT(&digest->collectives, by_start);
    if (digest->collectives.count <= limit)
        return true;
    digest->collectives.count = digest->collectives.capacity = limit;
    double share =
        MIN(MAX((double)VECTOR_LAST(&digest->collectives).time.end / MAX(digest->window, 1), 0), 1);
    digest->window *= share;
    digest->steps *= share;
    struct collective_record *kept = realloc(digest->collectives.items, limit * sizeof *kept);
    if (kept)
        digest->collectives.items = kept;
    return kept;
}

/* One collective, as all the ranks that took part saw it. Times are by the first rank's origin. */
struct meeting {
    size_t ranks;
    double shortest;
    double reference_end;                    /* on the first rank, or NAN if that took no part */
    double latest_start[2], earliest_end[2]; /* by the ranks' own clocks, and by corrected ones */
    bool is_all_reduce;
};

/* One process group and kind of collective, in one cycle. */
struct group {
    size_t member;     /* 1 more than the position of the input that is being counted */
    uint64_t count;    /* of that input's collectives so far */
    uint64_t expected; /* what the first member had, once it is known */
    int64_t first_step;
    bool counts_differ, steps_differ, has_sequence;
};

struct rank_sums {
    int64_t rank;
    const struct measured *measured;
    double window, steps, wait, transfer, offset, residual;
};

struct pairing {
    const struct rank_input *inputs;
    size_t count;
    VECTOR(struct group) groups;
    VECTOR(struct meeting) meetings;
    VECTOR(struct rank_sums) ranks;
    struct map group_positions, meeting_positions, rank_positions;
    VECTOR(double) room; /* for taking medians */
};

static struct group *group_of(const struct pairing *pairing, size_t input,
                              const struct collective_record *record)
{
    uint32_t position = map_get(&pairing->group_positions,
                                (uint64_t)pairing->inputs[input].cycle << 32 | record->group);
    return position == NONE ? NULL : &pairing->groups.items[position];
}

/* Counts a collective in its group, and gives its number there. */
static uint64_t number_in_group(struct group *group, size_t input,
                                const struct collective_record *record)
{
    if (group->member != input + 1)
        group->count = 0;
    group->member = input + 1;
    group->count++;
    return record->sequence >= 0 ? (uint64_t)record->sequence : group->count;
}

/* Finds the groups whose ranks recorded different numbers of collectives. */
static bool count_groups(struct pairing *pairing)
{
    for (size_t i = 0; i < pairing->count; i++) {
        const struct rank_input *input = &pairing->inputs[i];
        VECTOR_EACH (const struct collective_record, record, &input->digest->collectives) {
            uint64_t key = (uint64_t)input->cycle << 32 | record->group;
            struct group fresh = {.first_step = input->first_step, .has_sequence = true};
            struct group *group =
                FIND_OR_ADD(&pairing->groups, &pairing->group_positions, key, fresh);
            if (!group)
                return false;
            number_in_group(group, i, record);
        }
        VECTOR_EACH (const struct collective_record, record, &input->digest->collectives) {
            struct group *group = group_of(pairing, i, record);
            group->expected = group->expected > 0 ? group->expected : group->count;
            group->counts_differ |= group->count != group->expected;
            group->steps_differ |= input->first_step != group->first_step;
            group->has_sequence &= record->sequence >= 0;
        }
    }
    return true;
}

/* By their order, collectives match only if the ranks began at one step, or are sure to have. */
static bool can_pair(const struct group *group)
{
    return group->has_sequence ||
           (!group->steps_differ && (!group->counts_differ || group->first_step >= 0));
}

/* A record, with the meeting that it was at. */
struct visit {
    const struct collective_record *record;
    struct meeting *meeting;
    double start, end;
};

/* Moves on to an input's next record that has a meeting. Start with a zeroed visit. */
static bool next_visit(struct pairing *pairing, size_t input, struct visit *visit, bool *failed)
{
    const struct rank_digest *digest = pairing->inputs[input].digest;
    size_t next = visit->record ? (size_t)(visit->record - digest->collectives.items) + 1 : 0;
    for (size_t i = 0; next == 0 && i < digest->collectives.count; i++)
        group_of(pairing, input, &digest->collectives.items[i])->member = 0;
    for (; next < digest->collectives.count; next++) {
        const struct collective_record *record = &digest->collectives.items[next];
        struct group *group = group_of(pairing, input, record);
        if (!can_pair(group))
            continue;
        uint64_t key = hash_pair((uint64_t)(group - pairing->groups.items),
                                 number_in_group(group, input, record));
        struct meeting fresh = {
            0, INFINITY, NAN, {-INFINITY, -INFINITY}, {INFINITY, INFINITY}, record->is_all_reduce};
        struct meeting *meeting =
            FIND_OR_ADD(&pairing->meetings, &pairing->meeting_positions, key, fresh);
        *failed |= !meeting;
        if (*failed)
            return false;
        double origin = (double)(int64_t)((uint64_t)digest->origin -
                                          (uint64_t)pairing->inputs[0].digest->origin);
        *visit = (struct visit){record, meeting, origin + (double)record->time.start,
                                origin + (double)record->time.end};
        return true;
    }
    return false;
}

static void note_times(const struct visit *visit, size_t clocks, double offset)
{
    struct meeting *meeting = visit->meeting;
    meeting->latest_start[clocks] = MAX(meeting->latest_start[clocks], visit->start - offset);
    meeting->earliest_end[clocks] = MIN(meeting->earliest_end[clocks], visit->end - offset);
}

static bool hold_meetings(struct pairing *pairing)
{
    bool failed = false;
    for (size_t i = 0; !failed && i < pairing->count; i++) {
        for (struct visit visit = {0}; next_visit(pairing, i, &visit, &failed);) {
            visit.meeting->ranks++;
            visit.meeting->shortest =
                MIN(visit.meeting->shortest, (double)range_length(visit.record->time));
            if (pairing->inputs[i].rank == pairing->inputs[0].rank)
                visit.meeting->reference_end = visit.end;
            note_times(&visit, 0, 0);
        }
    }
    return !failed;
}

/* An all-reduce ends at nearly one moment on all ranks, so its ends show their clocks. */
static bool sum_input(struct pairing *pairing, size_t position)
{
    const struct rank_input *input = &pairing->inputs[position];
    struct rank_sums fresh = {input->rank,     input->measured, .wait = NAN,
                              .transfer = NAN, .offset = NAN,   .residual = NAN};
    struct rank_sums *sums =
        FIND_OR_ADD(&pairing->ranks, &pairing->rank_positions, (uint64_t)input->rank, fresh);
    if (!sums)
        return false;
    sums->window += input->digest->window;
    sums->steps += input->digest->steps;
    bool failed = false;
    pairing->room.count = 0;
    for (struct visit visit = {0}; next_visit(pairing, position, &visit, &failed);) {
        const struct meeting *meeting = visit.meeting;
        if (meeting->ranks < 2)
            continue;
        if (isnan(sums->wait))
            sums->wait = sums->transfer = 0;
        sums->wait += (double)range_length(visit.record->time) - meeting->shortest;
        sums->transfer += meeting->shortest;
        if (meeting->is_all_reduce && !isnan(meeting->reference_end))
            failed |= !VECTOR_PUSH(&pairing->room, visit.end - meeting->reference_end);
    }
    if (pairing->room.count > 0) {
        sums->offset = statistic_of(STATISTIC_MEDIAN, pairing->room.items, pairing->room.count);
        sums->residual =
            MAX(sums->offset - pairing->room.items[0], VECTOR_LAST(&pairing->room) - sums->offset);
    }
    for (struct visit visit = {0}; next_visit(pairing, position, &visit, &failed);)
        note_times(&visit, 1, isnan(sums->offset) ? 0 : sums->offset);
    return !failed;
}

/*
 * A slow rank makes the others wait, but never makes an all-reduce end before it has started
 * everywhere. Clocks are to blame if that happens to most, and the offsets put nearly all right.
 */
static void find_skew(const struct pairing *pairing, struct rank_comparison *comparison)
{
    uint64_t all = 0;
    uint64_t impossible[2] = {0};
    VECTOR_EACH (const struct meeting, meeting, &pairing->meetings) {
        comparison->paired += meeting->ranks > 1;
        for (size_t clocks = 0; meeting->ranks > 1 && meeting->is_all_reduce && clocks < 2;
             clocks++)
            impossible[clocks] +=
                meeting->earliest_end[clocks] + CLOCK_TOLERANCE < meeting->latest_start[clocks];
        all += meeting->ranks > 1 && meeting->is_all_reduce;
    }
    if (impossible[0] == 0 || impossible[0] * 4 < all || impossible[1] * 10 > impossible[0])
        return;
    VECTOR_EACH (const struct rank_sums, sums, &pairing->ranks) {
        if (fabs(sums->offset) > fabs(comparison->skew)) {
            comparison->skewed_rank = sums->rank;
            comparison->skew = sums->offset;
        }
    }
}

static const struct rank_sums *find_straggler(struct pairing *pairing,
                                              struct rank_comparison *comparison)
{
    const struct rank_sums *least = NULL;
    pairing->room.count = 0;
    VECTOR_EACH (const struct rank_sums, sums, &pairing->ranks) {
        if (isnan(sums->wait))
            continue;
        pairing->room.items[pairing->room.count++] = sums->wait;
        least = !least || sums->wait < least->wait ? sums : least;
    }
    if (!least || pairing->room.count < 2)
        return NULL;
    /* Sorted, the least comes first, and the rest are the others'. */
    statistic_of(STATISTIC_MAX, pairing->room.items, pairing->room.count);
    comparison->lead =
        statistic_of(STATISTIC_MEDIAN, pairing->room.items + 1, pairing->room.count - 1) -
        least->wait;
    return comparison->lead >= REAL_SHARE * least->window && comparison->lead > 0 ? least : NULL;
}

/* The time for each step that a rank spent on the cause in a row of another's table. */
static double time_of_cause(const struct measured *measured, const struct table *theirs, size_t row)
{
    const struct table *causes = &measured->tables[TABLE_CAUSES];
    const char *kind = table_text(theirs, row, "kind");
    const char *name = table_text(theirs, row, "name");
    double time = 0;
    for (size_t i = 0; i < table_rows(causes); i++)
        if (strcmp(table_text(causes, i, "kind"), kind) == 0 &&
            (strcmp(kind, "unexplained") == 0 || strcmp(table_text(causes, i, "name"), name) == 0))
            time += table_number(causes, i, "time");
    return time / (double)measured->steps;
}

static bool explain_straggler(struct pairing *pairing, const struct rank_sums *straggler,
                              struct rank_comparison *comparison)
{
    /* Its smallest causes cannot hold the difference, and each costs a search in every rank. */
    enum { MOST_CANDIDATES = 32 };
    const struct table *causes = &straggler->measured->tables[TABLE_CAUSES];
    double medians[MOST_CANDIDATES];
    ranking largest = {0};
    bool ok = true;
    for (uint32_t row = 0; ok && row < MIN(table_rows(causes), MOST_CANDIDATES); row++) {
        pairing->room.count = 0;
        VECTOR_EACH (const struct rank_sums, sums, &pairing->ranks)
            if (sums != straggler && sums->measured->steps > 0)
                pairing->room.items[pairing->room.count++] =
                    time_of_cause(sums->measured, causes, row);
        if (pairing->room.count == 0 ||
            strcmp(table_text(causes, row, "kind"), "communication") == 0)
            continue;
        medians[row] = statistic_of(STATISTIC_MEDIAN, pairing->room.items, pairing->room.count);
        double extra = time_of_cause(straggler->measured, causes, row) - medians[row];
        if (extra * straggler->steps >= REAL_SHARE * comparison->lead)
            ok = VECTOR_PUSH(&largest, (struct ranked){extra, row});
    }
    ranking_keep_top(&largest, MOST_DIFFERENCES);
    VECTOR_EACH (const struct ranked, row, &largest)
        TABLE_ADD(&comparison->meanwhile, NUMBER(medians[row->item] + row->weight),
                  NUMBER(medians[row->item]),
                  TEXT(slice_of(table_text(causes, row->item, "description"))),
                  TEXT(slice_of(table_text(causes, row->item, "kind"))),
                  TEXT(slice_of(table_text(causes, row->item, "name"))));
    free(largest.items);
    return ok;
}

struct rank_comparison rank_comparison_empty(void)
{
    return (struct rank_comparison){
        {&ranks_table}, {&meanwhile_table}, .straggler = -1, .skewed_rank = -1};
}

bool compare_ranks(const struct rank_input *inputs, size_t count,
                   struct rank_comparison *comparison)
{
    *comparison = rank_comparison_empty();
    struct pairing pairing = {inputs, count};
    bool ok = count_groups(&pairing) && hold_meetings(&pairing);
    for (size_t i = 0; ok && i < count; i++)
        ok = sum_input(&pairing, i);
    pairing.room.count = 0;
    if (ok && pairing.ranks.count > 1 &&
        (ok = VECTOR_RESERVE(&pairing.room, pairing.ranks.count))) {
        VECTOR_EACH (const struct rank_sums, sums, &pairing.ranks)
            TABLE_ADD(&comparison->ranks, NUMBER(sums->rank), NUMBER(sums->window),
                      NUMBER(sums->wait), NUMBER(sums->transfer), NUMBER(sums->offset),
                      NUMBER(sums->residual));
        VECTOR_EACH (const struct group, group, &pairing.groups)
            comparison->unpaired += !can_pair(group);
        comparison->steps = pairing.ranks.items[0].steps;
        find_skew(&pairing, comparison);
        const struct rank_sums *straggler = find_straggler(&pairing, comparison);
        comparison->straggler = straggler ? straggler->rank : -1;
        ok = !straggler || explain_straggler(&pairing, straggler, comparison);
    }
    free(pairing.groups.items);
    free(pairing.meetings.items);
    free(pairing.ranks.items);
    free(pairing.room.items);
    map_free(&pairing.group_positions);
    map_free(&pairing.meeting_positions);
    map_free(&pairing.rank_positions);
    return ok && !comparison->ranks.failed && !comparison->meanwhile.failed;
}

void rank_comparison_free(struct rank_comparison *comparison)
{
    table_free(&comparison->ranks);
    table_free(&comparison->meanwhile);
}
