#include "analyze/ranks/process.h"

#include "base/text.h"
#include "import/file_names.h"

/* Of all files together. At 32 bytes each, and with their steps, that is about 150 MB. */
#define MAX_JOB_COLLECTIVES (3U << 20)
#define MIN_DIGEST_COLLECTIVES 64
/* Each rank of a merged trace costs a pass over its collectives. */
#define MAX_MERGED_RANKS 1024
#define NO_OWNER INT64_MIN

size_t digest_limit(size_t files)
{
    return MAX(MIN(MAX_JOB_COLLECTIVES / MAX(files, 1), MAX_DIGEST_COLLECTIVES),
               MIN_DIGEST_COLLECTIVES);
}

struct candidate {
    struct collective_record record;
    uint32_t device;
};

typedef VECTOR(struct candidate) candidate_list;

static const struct span *span_of(const struct trace *trace, const struct collective *collective)
{
    return &trace->spans.items[collective->span];
}

/*
 * NCCL has one kernel for all_to_all and for send and recv, and only the region that launched it
 * tells them apart. This finds the external ids of the regions that send or receive.
 */
static bool list_exchanges(const struct trace *trace, struct map *exchanges)
{
    VECTOR_EACH (const struct collective, collective, &trace->collectives) {
        const struct span *span = span_of(trace, collective);
        if (collective->only_enqueues && collective->type == COLLECTIVE_POINT_TO_POINT &&
            span->external_id != 0 && !map_put(exchanges, span->external_id, 0))
            return false;
    }
    return true;
}

static bool is_point_to_point(const struct trace *trace, const struct collective *collective,
                              const struct map *exchanges)
{
    const struct span *span = span_of(trace, collective);
    if (collective->type != COLLECTIVE_OTHER || !span_is(span, DEVICE_KINDS))
        return collective->type == COLLECTIVE_POINT_TO_POINT;
    return map_get(exchanges, trace->device_ops.items[span->device_op].external_id) != NONE;
}

/* The place of the step that started a collective, or NONE if none of them did. */
static uint32_t step_of_collective(const struct process *process, const struct span *span)
{
    const struct trace *trace = process->trace;
    const step_list *steps = &process->scope->steps;
    /* Merged ranks share their ids, and XLA's steps are the device's. */
    bool goes_by_launch = span_is(span, DEVICE_KINDS) && trace->calls.count > 0 &&
                          !process->owners && trace->device_steps.count == 0;
    /* A kernel that was launched before the recording has no counterpart in a rank that was ahead.
     */
    const struct span *cause = goes_by_launch ? launch_of(trace, span) : span;
    if (!cause || !ranges_contain(&process->steps->host, host_time(trace, cause).start))
        return NONE;
    int64_t start = host_time(trace, cause).start;
    size_t position = MIN(step_ending_after(process->scope, start), steps->count - 1);
    /* A host that runs ahead of its device is at a later step than the one that has yet to end. */
    for (size_t end = steps->count; goes_by_launch && position + 1 < end;) {
        size_t middle = (position + end) / 2;
        if (steps->items[middle].marked <= start)
            position = middle;
        else
            end = middle;
    }
    return (uint32_t)position;
}

static bool list_collectives(const struct process *process, const struct map *exchanges,
                             candidate_list *candidates)
{
    const struct trace *trace = process->trace;
    VECTOR_EACH (const struct collective, collective, &trace->collectives) {
        const struct span *span = span_of(trace, collective);
        if ((span->flags & SPAN_VOID) || !collective_transfers(trace, collective) ||
            !process_has(process, span->track))
            continue;
        uint32_t step = step_of_collective(process, span);
        if (step >= process->digest->steps.count)
            continue;
        if (is_point_to_point(trace, collective, exchanges)) {
            process->digest->point_to_point += span->end - span->start;
            continue;
        }
        enum collective_type type = collective->type;
        struct collective_record record = {
            .time = process_time(process, span),
            .sequence = collective->sequence,
            .group =
                (uint32_t)hash_pair(collective->group, 2U * type + span_is(span, DEVICE_KINDS)),
            .step = (uint16_t)step,
            .synchronizes = type == COLLECTIVE_ALL_REDUCE || type == COLLECTIVE_ALL_GATHER ||
                            type == COLLECTIVE_REDUCE_SCATTER,
        };
        if (!VECTOR_PUSH(candidates,
                         (struct candidate){record, trace_track(trace, span->track)->device}))
            return false;
    }
    return true;
}

static int by_start(const void *first, const void *second)
{
    const struct collective_record *a = &((const struct candidate *)first)->record;
    const struct collective_record *b = &((const struct candidate *)second)->record;
    if (a->time.start != b->time.start)
        return COMPARE(a->time.start, b->time.start);
    return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a->time.end, b->time.end);
}

static int by_group_and_device(const void *first, const void *second)
{
    const struct candidate *a = first;
    const struct candidate *b = second;
    if (a->record.group != b->record.group)
        return COMPARE(a->record.group, b->record.group);
    return a->device != b->device ? COMPARE(a->device, b->device) : by_start(a, b);
}

/*
 * A process with several devices records each collective once on each. This keeps the record that
 * starts last, since that device waited least.
 */
static void merge_devices(candidate_list *candidates)
{
    VECTOR_SORT(candidates, by_group_and_device);
    struct candidate *all = candidates->items;
    size_t kept = 0;
    size_t group_start = 0;
    for (size_t first = 0, end = 0; first < candidates->count; first = end) {
        while (end < candidates->count && all[end].record.group == all[first].record.group &&
               all[end].device == all[first].device)
            end++;
        if (kept == 0 || all[group_start].record.group != all[first].record.group) {
            memmove(all + kept, all + first, (end - first) * sizeof *all);
            group_start = kept;
            kept += end - first;
        } else if (end - first == kept - group_start) {
            for (size_t i = 0; i < end - first; i++)
                if (all[first + i].record.time.start > all[group_start + i].record.time.start)
                    all[group_start + i] = all[first + i];
        }
    }
    candidates->count = kept;
    VECTOR_SORT(candidates, by_start);
}

/* Keeps whole steps if at least one fits, and otherwise the start of the first. */
static void keep_first(struct rank_digest *digest, candidate_list *candidates, size_t limit)
{
    size_t whole_steps = digest->steps.count;
    for (size_t i = limit; i < candidates->count; i++)
        whole_steps = MIN(whole_steps, candidates->items[i].record.step);
    digest->steps.count = MAX(whole_steps, 1);
    size_t kept = 0;
    VECTOR_EACH (const struct candidate, candidate, candidates)
        if (kept < limit && candidate->record.step < digest->steps.count)
            candidates->items[kept++] = *candidate;
    candidates->count = kept;
    if (whole_steps > 0 || kept == 0)
        return;
    struct range *time = &digest->steps.items[0].time;
    double length = (double)MAX(range_length(*time), 1);
    time->end = MAX(MIN(time->end, VECTOR_LAST(candidates).record.time.end), time->start + 1);
    digest->share_of_step = (double)range_length(*time) / length;
}

static bool add_collectives(const struct process *process, const struct map *exchanges,
                            size_t limit)
{
    struct rank_digest *digest = process->digest;
    candidate_list candidates = {0};
    bool ok = list_collectives(process, exchanges, &candidates);
    merge_devices(&candidates);
    keep_first(digest, &candidates, limit);
    if (ok && candidates.count > 0) {
        /* Exactly as large as needed, since there may be thousands. */
        digest->collectives.items = malloc(candidates.count * sizeof *digest->collectives.items);
        ok = digest->collectives.items;
    }
    for (size_t i = 0; ok && i < candidates.count; i++)
        digest->collectives.items[i] = candidates.items[i].record;
    digest->collectives.count = digest->collectives.capacity = ok ? candidates.count : 0;
    free(candidates.items);
    return ok;
}

static bool add_steps(const struct process *process, size_t limit)
{
    const struct trace *trace = process->trace;
    struct rank_digest *digest = process->digest;
    int64_t origin = scope_window(process->scope).start;
    size_t count = MIN(process->scope->steps.count, limit);
    digest->steps.items = malloc(count * sizeof *digest->steps.items);
    if (!digest->steps.items)
        return false;
    digest->steps.count = digest->steps.capacity = count;
    for (size_t i = 0; i < count; i++) {
        const struct step *step = &process->scope->steps.items[i];
        digest->steps.items[i] = (struct step_record){
            .time = {step->since - origin, step->bounds.end - origin},
            .number = step->number,
            .exposed = -1,
            .work = -1,
            .kind = step->label == NONE
                        ? 0
                        : (uint32_t)hash_bytes(names_get(&trace->labels, step->label)),
            .stall = NONE,
        };
    }
    return true;
}

static bool has_numbered_steps(const struct trace *trace)
{
    const marker_list *markers =
        trace->device_steps.count > 0 ? &trace->device_steps : host_markers(trace);
    return markers->count > 0 && markers->items[0].number >= 0 && !trace->inferred_from;
}

static bool fill_digest(struct process process, const struct map *exchanges, size_t limit)
{
    const struct trace *trace = process.trace;
    struct rank_digest *digest = process.digest;
    *digest = (struct rank_digest){
        .origin = (int64_t)((uint64_t)trace->base + (uint64_t)scope_window(process.scope).start),
        .rank = process.owners && process.owner < 0 ? -1 - process.owner : -1,
        .pid = process.owners && process.owner >= 0 ? process.owner : -1,
        .has_numbers = has_numbered_steps(trace),
        .share_of_step = 1,
    };
    if (!add_steps(&process, limit / 4) || !add_collectives(&process, exchanges, limit))
        return false;
    /* Only a summary, which has names, needs more than the collectives; but a pipeline has none. */
    bool explains = trace->has_names && digest->collectives.count > 0;
    if ((explains || digest->point_to_point > 0) && !measure_work(&process))
        return false;
    return !explains || find_stalls(&process);
}

/* Its pid; or, where the process is named after a rank, as `combine` does it, -1 - that rank. */
static int64_t owner_of(const struct trace *trace, const struct track *track)
{
    struct slice name = process_name(&trace->tracks, track);
    struct short_string text = format_short("%.*s", SLICE_ARGS(name));
    /* A file's name has no space after the word. */
    for (char *space = text.text; (space = strchr(space, ' '));)
        *space = '-';
    int64_t rank = name_rank(text.text);
    return rank >= 0 ? -1 - rank : track->home.pid >= 0 ? track->home.pid : NO_OWNER;
}

/* Whether more than one process of the host marks steps or starts collectives. */
static bool holds_several_ranks(const struct trace *trace)
{
    const struct track *first = NULL;
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        if (track->device != NONE || !(track->kinds & (COLLECTIVE_KINDS | KIND_BIT(KIND_STEP))))
            continue;
        first = first ? first : track;
        if (track->home.pid != first->home.pid)
            return trace_framework(trace)->marks_collectives && trace->collectives.count > 0;
    }
    return false;
}

static int by_owner(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first;
    int64_t b = *(const int64_t *)second;
    return a < 0 && b < 0 ? COMPARE(b, a) : COMPARE(a, b);
}

bool merged_digests_make(const struct trace *trace, const struct steps *steps, digest_list *digests)
{
    if (!holds_several_ranks(trace))
        return true;
    size_t tracks = trace->tracks.all.count;
    int64_t *owners = malloc(2 * tracks * sizeof *owners);
    if (!owners)
        return false;
    /* The ranks are the owners of the tracks on which data moves. */
    int64_t *ranks = owners + tracks;
    kind_set moves = trace->kernel_count > 0 ? COMMUNICATION_KERNEL_KINDS : COLLECTIVE_KINDS;
    size_t listed = 0;
    for (uint32_t i = 0; i < tracks; i++) {
        owners[i] = owner_of(trace, trace_track(trace, i));
        if ((trace_track(trace, i)->kinds & moves) && owners[i] != NO_OWNER)
            ranks[listed++] = owners[i];
    }
    qsort(ranks, listed, sizeof *ranks, by_owner);
    size_t count = 0;
    for (size_t i = 0; i < listed; i++)
        if (count == 0 || ranks[i] != ranks[count - 1])
            ranks[count++] = ranks[i];

    struct process process = {
        .trace = trace, .steps = steps, .scope = steps->scopes.items, .owners = owners};
    struct map exchanges = {0};
    bool ok = VECTOR_RESERVE(digests, count) && list_exchanges(trace, &exchanges);
    for (size_t i = 0; ok && count > 1 && count <= MAX_MERGED_RANKS && i < count; i++) {
        process.owner = ranks[i];
        process.digest = &digests->items[digests->count++];
        ok = fill_digest(process, &exchanges, digest_limit(count));
    }
    map_free(&exchanges);
    free(owners);
    return ok;
}

bool rank_digest_make(const struct trace *trace, const struct steps *steps, size_t limit,
                      struct rank_digest *digest)
{
    if (trace->is_merged || holds_several_ranks(trace))
        return true;
    struct process process = {
        .trace = trace, .steps = steps, .scope = steps->scopes.items, .digest = digest};
    struct map exchanges = {0};
    bool ok = list_exchanges(trace, &exchanges) && fill_digest(process, &exchanges, limit);
    map_free(&exchanges);
    return ok;
}

void rank_digest_free(struct rank_digest *digest)
{
    free(digest->steps.items);
    free(digest->collectives.items);
    names_free(&digest->names);
}
