/*
 * Groups the attributions into causes, one for each kind and name, and finds the operator, region,
 * module and source line in which most of each cause's time lies.
 */
#include "analyze/causes/causes.h"

/* In short gaps, a name is a cause of its own only with this share of the window. */
#define STANDS_OUT 0.1

/* In start-up, a name may take this many times its steady time and still be ordinary work. */
#define MOST_ORDINARY 5

static size_t slot_of(struct cause_key key, size_t nameless)
{
    return key.name == NONE ? nameless + key.kind : key.name;
}

static uint64_t hash_of(struct cause_key key)
{
    return (uint64_t)key.name << 32 | (unsigned)key.kind << 8 | (unsigned)key.awaiting << 1 |
           key.once;
}

/*
 * Which work of the first steps is really start-up? Those steps do a steady step's work too, so a
 * name counts as start-up only if it takes over MOST_ORDINARY times as long there as later. A
 * convolution that takes 2 s in the first step and 10 ms in the others does. One that takes 12 ms
 * and then 10 ms is ordinary work.
 */
static bool gather_ordinary_work(struct diagnosis *diagnosis)
{
    const struct measurement *measurement = diagnosis->measurement;
    double start_up_steps = 0;
    VECTOR_EACH (const struct step_sums, sums, &measurement->steps)
        start_up_steps += sums->role == STEP_START_UP;
    size_t nameless = measurement->trace->names.ends.count;
    /* By how much a name's start-up exceeds what would still be ordinary. Nameless kinds follow. */
    double *excess = calloc(nameless + CAUSE_KIND_COUNT, sizeof *excess);
    if (!excess)
        return false;
    double allowance = MOST_ORDINARY * start_up_steps / diagnosis->steady_steps;
    VECTOR_EACH (const struct attribution, attribution, &diagnosis->attributions)
        excess[slot_of(attribution->key, nameless)] +=
            attribution->key.once ? attribution->time : -allowance * attribution->steady;
    VECTOR_EACH (struct attribution, attribution, &diagnosis->attributions)
        attribution->key.once &= excess[slot_of(attribution->key, nameless)] > 0;
    free(excess);
    return true;
}

/*
 * Merges what the host does in short gaps between kernels into one cause, launch overhead. A name
 * stays apart if it has STANDS_OUT of the window, except for its very brief pieces.
 */
static bool gather_launch_bound(struct diagnosis *diagnosis)
{
    const struct measurement *measurement = diagnosis->measurement;
    size_t nameless = measurement->trace->names.ends.count;
    double *times = calloc(nameless + 1, sizeof *times);
    if (!times)
        return false;
    VECTOR_EACH (const struct attribution, attribution, &diagnosis->attributions)
        if (attribution->brevity == IN_SHORT_GAP ||
            (attribution->brevity == NOT_BRIEF && (BIT(attribution->key.kind) & HOST_WORK_CAUSES)))
            times[MIN(attribution->key.name, nameless)] += attribution->time;
    VECTOR_EACH (struct attribution, attribution, &diagnosis->attributions) {
        bool stands_out =
            times[MIN(attribution->key.name, nameless)] >=
            STANDS_OUT * (measurement->measured->window - measurement->measured->start_up);
        if (!attribution->key.once && (attribution->brevity == VERY_BRIEF ||
                                       (attribution->brevity == IN_SHORT_GAP && !stands_out)))
            attribution->key = (struct cause_key){NONE, CAUSE_LAUNCH_BOUND};
    }
    free(times);
    return true;
}

/* Whether an attribution is of the backward pass, on a thread that the loop only waits for. */
static bool is_on_autograd_thread(const struct structure *structure,
                                  const struct attribution *attribution)
{
    if (attribution->node == NONE || attribution->span == NONE ||
        structure->nodes.items[attribution->node].phase != PHASE_BACKWARD)
        return false;
    const struct span *span = &structure->trace->spans.items[attribution->span];
    span = span_is(span, DEVICE_KINDS) ? launch_of(structure->trace, span) : span;
    return span && thread_of_track(&structure->threads, span->track) != structure->threads.loop;
}

/*
 * The user's line that an attribution lies in. Autograd's work hangs under the line that calls
 * backward(), but does not run there. It has a line only inside a function of the user's own, such
 * as a hook.
 */
static uint32_t source_of(const struct structure *structure, const struct attribution *attribution,
                          uint32_t source)
{
    if (source == NONE || !is_on_autograd_thread(structure, attribution))
        return source;
    for (uint32_t at = attribution->node;
         at != NONE && structure->nodes.items[at].phase == PHASE_BACKWARD;
         at = structure->nodes.items[at].parent)
        if (structure->nodes.items[at].name == source)
            return source;
    return NONE;
}

static uint32_t name_in_place(const struct structure *structure,
                              const struct attribution *attribution, enum place_sort sort)
{
    struct location location = attribution->node == NONE
                                   ? NO_LOCATION
                                   : structure->nodes.items[attribution->node].location;
    const uint32_t names[] = {location.operation, location.region, location.module,
                              location.source};
    return sort == PLACE_SOURCE ? source_of(structure, attribution, names[sort]) : names[sort];
}

/*
 * One round of the Boyer-Moore majority vote, weighted by time. If a name has over half of the
 * time, it is the candidate at the end. count_places() then checks the candidate in a second pass.
 */
static void vote_on_place(struct place *place, uint32_t name, double time)
{
    if (place->name == name || place->time >= time) {
        place->time += place->name == name ? time : -time;
    } else {
        place->name = name;
        place->time = time - place->time;
    }
}

static void add_to_cause(const struct structure *structure, const struct attribution *attribution,
                         struct cause *cause)
{
    cause->time += attribution->time;
    cause->holds_operators |= attribution->was_operator;
    cause->steady += attribution->steady;
    cause->brief += attribution->brief;
    cause->of_autograd += is_on_autograd_thread(structure, attribution) ? attribution->time : 0;
    cause->inner += attribution->is_inner ? attribution->time : 0;
    cause->by_class[attribution->slow] += attribution->time;
    if (attribution->time > cause->largest->time)
        cause->largest = attribution;
    for (enum place_sort sort = 0; sort < PLACE_SORT_COUNT; sort++)
        vote_on_place(&cause->places[sort], name_in_place(structure, attribution, sort),
                      attribution->time);
}

static void count_places(struct diagnosis *diagnosis, enum place_sort sort)
{
    VECTOR_EACH (struct cause, cause, &diagnosis->causes)
        cause->places[sort] = (struct place){cause->places[sort].name, 0, true};
    VECTOR_EACH (const struct attribution, attribution, &diagnosis->attributions) {
        struct place *place = &VECTOR_AT(&diagnosis->causes, attribution->cause)->places[sort];
        if (name_in_place(diagnosis->measurement->structure, attribution, sort) == place->name)
            place->time += attribution->time;
        else
            place->is_all = false;
    }
    VECTOR_EACH (struct cause, cause, &diagnosis->causes)
        if (cause->places[sort].time < cause->time / 2)
            cause->places[sort] = (struct place){NONE};
}

static int by_time(const void *first, const void *second)
{
    const struct cause *a = first;
    const struct cause *b = second;
    return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->largest, b->largest);
}

bool gather_causes(struct diagnosis *diagnosis)
{
    struct map positions = {0};
    bool ok = gather_ordinary_work(diagnosis) && gather_launch_bound(diagnosis) &&
              gather_outer_calls(diagnosis) && gather_spread_time(diagnosis);
    for (size_t i = 0; ok && i < diagnosis->attributions.count; i++) {
        const struct attribution *attribution = &diagnosis->attributions.items[i];
        struct cause *cause = FIND_OR_ADD(&diagnosis->causes, &positions, hash_of(attribution->key),
                                          (struct cause){attribution->key, .largest = attribution});
        ok = cause;
        if (ok)
            add_to_cause(diagnosis->measurement->structure, attribution, cause);
    }
    VECTOR_SORT(&diagnosis->causes, by_time);
    for (uint32_t i = 0; ok && i < diagnosis->causes.count; i++)
        ok = map_put(&positions, hash_of(diagnosis->causes.items[i].key), i);
    VECTOR_EACH (struct attribution, attribution, &diagnosis->attributions)
        attribution->cause = map_get(&positions, hash_of(attribution->key));
    for (enum place_sort sort = 0; ok && sort < PLACE_SORT_COUNT; sort++)
        count_places(diagnosis, sort);
    map_free(&positions);
    return ok;
}
