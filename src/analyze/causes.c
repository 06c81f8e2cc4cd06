/* Charging each instant of the window to one part of its step, and to one cause. */
#include "analyze/causes.h"

#include <inttypes.h>

/* Past this many charges, new ones go without their context. */
#define MAX_CHARGES 100000
/* An idle device waits for launches if the host does many things, each shorter than this... */
#define BRIEF MILLISECOND
/* ...and each name among them holds less than this share of the window. */
#define LITTLE 0.1
/* A step is slow from this many times the median of its kind. The slowest few are explained. */
#define SLOW_FACTOR 2
#define MOST_SLOW_STEPS 3
#define SMALLEST_ADVISED 0.05

static const struct column cause_columns[] = {
    {"share", "Share", UNIT_SHARE},      {"time", "Time", UNIT_TIME},
    {"description", "Cause", UNIT_TEXT}, {"advice", "Advice", UNIT_NOTE},
    {"kind", NULL, UNIT_TEXT},           {"name", NULL, UNIT_TEXT},
    {"under", NULL, UNIT_TEXT},          {"source", NULL, UNIT_TEXT},
};
const struct table_type causes_table = {"causes", "Where the time goes", COLUMNS(cause_columns),
                                        .brief = 4};

static const struct column slow_columns[] = {
    {"step", "Slow step", UNIT_NUMBER},  {"time", "Took", UNIT_DURATION},
    {"median", "Median", UNIT_DURATION}, {"extra", "Extra", UNIT_DURATION},
    {"description", "In", UNIT_TEXT},    {"kind", NULL, UNIT_TEXT},
    {"name", NULL, UNIT_TEXT},
};
const struct table_type slow_steps_table = {
    "slow_steps", "What slow steps hold that the others do not", COLUMNS(slow_columns), .brief = 2};

/* The time of one cause, in one context and one class of step. */
struct charge {
    struct cause cause;
    uint32_t slow;  /* 0 in an ordinary step; else 1 more than the step's place among the slow */
    bool is_brief;  /* it came in stretches shorter than BRIEF */
    bool is_launch; /* the call is one */
};

struct slow_step {
    size_t position;
    double median;
};

struct ledger {
    struct measurement *measurement;
    struct evidence evidence;
    VECTOR(struct charge) charges;
    struct map positions;
    bool failed;

    /* Positions here are in the measurement's steps. */
    struct slow_step slow[MOST_SLOW_STEPS];
    size_t slow_count;
    double *unexplained; /* for each step, and last for the time between steps */
};

static enum metric part_of(const struct stretch *stretch)
{
    static const enum metric on_device[] = {[ACTIVITY_KERNEL] = PART_KERNEL,
                                            [ACTIVITY_MEMCPY] = PART_MEMCPY,
                                            [ACTIVITY_MEMSET] = PART_MEMSET,
                                            [ACTIVITY_COMMUNICATION] = PART_COMMUNICATION,
                                            [ACTIVITY_COLLECTIVE] = PART_COMMUNICATION};
    enum activity first = first_activity(stretch, ACTIVITY_KERNEL);
    if (first < COUNT_OF(on_device))
        return on_device[first];
    if (stretch->active & BIT(ACTIVITY_CALL))
        return PART_RUNTIME;
    if (stretch->active & BIT(ACTIVITY_INPUT))
        return PART_DATALOADER;
    return stretch->in_framework ||
                   (stretch->active & (BIT(ACTIVITY_OPERATOR) | BIT(ACTIVITY_COMPILE)))
               ? PART_CPU
               : PART_OTHER;
}

static const enum cause_kind cause_kinds[] = {
    [ACTIVITY_KERNEL] = CAUSE_KERNEL,
    [ACTIVITY_MEMCPY] = CAUSE_COPY,
    [ACTIVITY_MEMSET] = CAUSE_COPY,
    [ACTIVITY_COMMUNICATION] = CAUSE_COMMUNICATION,
    [ACTIVITY_COLLECTIVE] = CAUSE_COMMUNICATION,
    [ACTIVITY_GC] = CAUSE_GC,
    [ACTIVITY_COMPILE] = CAUSE_COMPILE,
    [ACTIVITY_INPUT] = CAUSE_INPUT,
    [ACTIVITY_CALL] = CAUSE_CALL,
    [ACTIVITY_OPERATOR] = CAUSE_OPERATOR,
    [ACTIVITY_PYTHON] = CAUSE_PYTHON,
    [ACTIVITY_REGION] = CAUSE_REGION,
    [ACTIVITY_NONE] = CAUSE_UNEXPLAINED,
};

static ALWAYS_INLINE const struct doing *doing_of(struct activity_sweep *sweep,
                                                  enum activity activity)
{
    static const struct doing nothing = {NULL, NONE, {NONE, NONE, NONE}};
    return activity == ACTIVITY_NONE ? &nothing : activity_doing(sweep, activity);
}

static ALWAYS_INLINE uint32_t name_of(const struct doing *doing, enum activity activity)
{
    /* One compilation shows as several ranges, one inside the other. */
    bool is_one_thing = activity == ACTIVITY_COMPILE ||
                        (activity == ACTIVITY_INPUT && doing->span->kind == KIND_DATASET_WAIT);
    return is_one_thing ? NONE : doing->name;
}

static uint64_t key_of(const struct cause *cause)
{
    return (uint64_t)cause->name << 8 | cause->kind;
}

/* The charge that an activity's time goes to, or NULL if memory ran out. */
static ALWAYS_INLINE struct charge *find_charge(struct ledger *ledger, const struct doing *doing,
                                                enum activity activity, uint32_t slow,
                                                bool is_brief)
{
    struct cause cause = {cause_kinds[activity], name_of(doing, activity)};
    const struct context *context =
        ledger->charges.count < MAX_CHARGES ? &doing->context : &NO_CONTEXT;
    uint64_t key = hash_number(key_of(&cause) << 8 | slow << 1 | is_brief) +
                   3 * hash_number((uint64_t)context->region << 32 | context->operation) +
                   context->source;
    return FIND_OR_ADD(&ledger->charges, &ledger->positions, key,
                       (struct charge){{cause.kind, cause.name, *context},
                                       slow,
                                       is_brief,
                                       doing->span && span_is(doing->span, LAUNCH_KINDS)});
}

/* Until the table of causes is made, an interval's `cause` is the position of its charge. */
static bool add_interval(struct ledger *ledger, struct cause_interval interval)
{
    cause_interval_list *intervals = &ledger->measurement->measured->intervals;
    bool continues = intervals->count > 0 && VECTOR_LAST(intervals).cause == interval.cause &&
                     VECTOR_LAST(intervals).span == interval.span;
    return continues || VECTOR_PUSH(intervals, interval);
}

static void charge_step(struct ledger *ledger, const struct scope *scope, size_t position,
                        struct activity_sweep *sweep, const struct stretch *stretch)
{
    const struct measurement *measurement = ledger->measurement;
    const struct step *step = &scope->steps.items[position];
    struct range part = {MAX(stretch->time.start, step->since),
                         MIN(stretch->time.end, step->bounds.end)};
    int64_t length = ranges_cover(&measurement->timeline->window, part);
    if (length == 0)
        return;
    double time = (double)length;
    struct step_sums *sums = sums_of_step(measurement, scope, position);
    sums->metrics[part_of(stretch)] += time;
    enum activity activity = first_activity(stretch, ACTIVITY_KERNEL);
    bool is_brief = length < BRIEF && (activity == ACTIVITY_CALL || activity == ACTIVITY_OPERATOR);
    uint32_t slow = 0;
    for (uint32_t i = 0; i < ledger->slow_count; i++)
        slow = &measurement->steps.items[ledger->slow[i].position] == sums ? i + 1 : slow;
    const struct doing *doing = doing_of(sweep, activity);
    struct charge *charge = find_charge(ledger, doing, activity, slow, is_brief);
    if (!charge) {
        ledger->failed = true;
        return;
    }
    charge->cause.time += time / sums->scopes;
    if (measurement->options.with_intervals && scope == measurement->timeline->scopes.items) {
        struct cause_interval interval = {
            .start = MAX(stretch->time.start, step->since),
            .cause = (uint32_t)(charge - ledger->charges.items),
            .span = doing->span ? span_position(measurement->trace, doing->span) : NONE,
        };
        ledger->failed |= !add_interval(ledger, interval);
    }

    if (activity == ACTIVITY_NONE) {
        double inside = time_measured(
            measurement, (struct range){MAX(part.start, step->bounds.start), part.end});
        ledger->unexplained[sums - measurement->steps.items] += inside;
        ledger->unexplained[measurement->steps.count] += time - inside;
    }
}

static bool sweep_scope(struct ledger *ledger, const struct scope *scope)
{
    struct activity_sweep *sweep = activity_sweep_new(ledger->measurement, scope);
    size_t position = 0;
    for (struct stretch stretch;
         sweep && position < scope->steps.count && activity_next(sweep, &stretch);) {
        for (; position < scope->steps.count; position++) {
            charge_step(ledger, scope, position, sweep, &stretch);
            if (scope->steps.items[position].bounds.end > stretch.time.end)
                break;
        }
    }
    return activity_sweep_free(sweep) && !ledger->failed;
}

static double length_of(const struct step_sums *sums)
{
    return sums->metrics[METRIC_STEP] / sums->scopes;
}

/* Finds the slow steps among those of the commonest kind. */
static bool classify_steps(struct ledger *ledger)
{
    const struct measurement *measurement = ledger->measurement;
    const struct step_sums *steps = measurement->steps.items;
    /* Boyer and Moore's vote, which finds a kind that most steps have, if there is one. */
    uint32_t label = NONE;
    size_t lead = 0;
    VECTOR_EACH (const struct step_sums, sums, &measurement->steps) {
        label = lead == 0 ? sums->step->label : label;
        lead = sums->step->label == label ? lead + 1 : lead - 1;
    }
    ranking longest = {0};
    for (uint32_t i = 0; i < measurement->steps.count; i++) {
        if (steps[i].step->label == label &&
            !VECTOR_PUSH(&longest, (struct ranked){length_of(&steps[i]), i})) {
            free(longest.items);
            return false;
        }
    }
    ranking_keep_top(&longest, SIZE_MAX);
    assert(longest.count > 0);
    struct ranked median = longest.items[longest.count / 2];
    for (size_t i = 0; i < MOST_SLOW_STEPS && longest.count > 2 &&
                       longest.items[i].weight > SLOW_FACTOR * median.weight;
         i++)
        ledger->slow[ledger->slow_count++] =
            (struct slow_step){longest.items[i].item, median.weight};
    free(longest.items);
    return true;
}

/* Renames the charges of short operators and calls, if a device waited for many of them. */
static bool gather_launch_bound(struct ledger *ledger)
{
    const struct measurement *measurement = ledger->measurement;
    if (measurement->trace->kernel_count == 0)
        return true;
    double *name_time = calloc(measurement->trace->names.ends.count, sizeof *name_time);
    if (!name_time)
        return false;
    VECTOR_EACH (const struct charge, charge, &ledger->charges)
        if (charge->cause.kind == CAUSE_CALL || charge->cause.kind == CAUSE_OPERATOR)
            name_time[charge->cause.name] += charge->cause.time;
    VECTOR_EACH (struct charge, charge, &ledger->charges) {
        struct cause *cause = &charge->cause;
        if (!charge->is_brief || (!charge->is_launch &&
                                  name_time[cause->name] >= LITTLE * measurement->measured->window))
            continue;
        *cause = (struct cause){CAUSE_LAUNCH_BOUND,
                                cause->context.region,
                                {NONE, NONE, cause->context.source},
                                cause->time};
        ledger->evidence.launch_bound += cause->time;
    }
    free(name_time);
    return true;
}

/* All the charges of one kind and name. */
struct total {
    struct cause cause;
    double in_context;                    /* the time of the charge whose context it has */
    double by_class[MOST_SLOW_STEPS + 1]; /* as a charge's `slow` */
};

typedef VECTOR(struct total) total_list;

static bool add_up(const struct ledger *ledger, total_list *totals)
{
    struct map positions = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < ledger->charges.count; i++) {
        const struct charge *charge = &ledger->charges.items[i];
        uint64_t key = key_of(&charge->cause);
        struct total *total = FIND_OR_ADD(totals, &positions, key,
                                          (struct total){{charge->cause.kind, charge->cause.name}});
        if (!(ok = total))
            break;
        total->cause.time += charge->cause.time;
        total->by_class[charge->slow] += charge->cause.time;
        if (charge->cause.time > total->in_context) {
            total->in_context = charge->cause.time;
            total->cause.context = charge->cause.context;
        }
    }
    map_free(&positions);
    return ok;
}

static void find_silence(struct ledger *ledger)
{
    const struct measurement *measurement = ledger->measurement;
    size_t count = measurement->steps.count;
    size_t most = 0;
    double all = 0;
    for (size_t i = 0; i <= count; i++) {
        all += ledger->unexplained[i];
        most = ledger->unexplained[i] > ledger->unexplained[most] ? i : most;
    }
    /* Of two steps, one always holds half. */
    if (count > 1 && ledger->unexplained[most] > (count > 2 || most == count ? 0.5 : 0.75) * all)
        ledger->evidence.silence =
            most == count
                ? format_short("between steps")
                : format_short("step %" PRId64, measurement->steps.items[most].step->number);
}

/* Room for the words about one cause. */
struct words {
    struct buffer name, description, advice;
};

static void find_words(const struct ledger *ledger, const struct cause *cause, struct words *words)
{
    words->name.size = words->description.size = words->advice.size = 0;
    name_cause(&ledger->evidence, cause, &words->name);
    describe_cause(&ledger->evidence, cause, &words->description);
}

/* `rows` has the row of each cause that has its own, and `rest` that of the others of each kind. */
static void point_intervals_at_rows(const struct ledger *ledger, const struct map *rows,
                                    const uint32_t *rest)
{
    VECTOR_EACH (struct cause_interval, interval, &ledger->measurement->measured->intervals) {
        const struct cause *cause = &VECTOR_AT(&ledger->charges, interval->cause)->cause;
        uint32_t row = map_get(rows, key_of(cause));
        interval->cause = row != NONE ? row : rest[cause->kind];
    }
}

static bool add_causes(const struct ledger *ledger, const total_list *totals, struct words *words)
{
    const struct measurement *measurement = ledger->measurement;
    const struct trace *trace = measurement->trace;
    struct table *table = table_of(measurement, TABLE_CAUSES);
    double window = MAX(measurement->measured->window, 1);
    ranking largest = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < totals->count; i++)
        ok = VECTOR_PUSH(&largest, (struct ranked){totals->items[i].cause.time, i});
    ranking_keep_top(&largest, SIZE_MAX);
    struct map rows = {0};
    double rest[CAUSE_KIND_COUNT] = {0};
    uint32_t rest_rows[CAUSE_KIND_COUNT];
    uint32_t advised = 0; /* BIT(kind); only calls differ enough to need advice twice */
    VECTOR_EACH (const struct ranked, row, &largest) {
        const struct cause *cause = &VECTOR_AT(totals, row->item)->cause;
        if (table_rows(table) >= measurement->options.rows) {
            rest[cause->kind] += cause->time;
            continue;
        }
        ok = ok && map_put(&rows, key_of(cause), (uint32_t)table_rows(table));
        find_words(ledger, cause, words);
        if ((row == largest.items || cause->time >= SMALLEST_ADVISED * window) &&
            !(advised & BIT(cause->kind)))
            advise_on_cause(&ledger->evidence, cause, &words->advice);
        advised |= cause->kind == CAUSE_CALL ? 0 : BIT(cause->kind);
        uint32_t under = cause->kind == CAUSE_CALL && cause->context.operation != NONE
                             ? cause->context.operation
                             : cause->context.region;
        TABLE_ADD(table, NUMBER(cause->time / window), NUMBER(cause->time),
                  TEXT(buffer_slice(&words->description)), TEXT(buffer_slice(&words->advice)),
                  TEXT(slice_of(cause_kind_names[cause->kind])), TEXT(buffer_slice(&words->name)),
                  TEXT(shown_name(trace, under)), TEXT(shown_name(trace, cause->context.source)));
    }
    /* These rows come last whatever their size, and make the table add up to the window. */
    for (enum cause_kind kind = 0; kind < CAUSE_KIND_COUNT; kind++) {
        struct short_string description =
            format_short("smaller causes of the kind %s", cause_kind_names[kind]);
        rest_rows[kind] = (uint32_t)table_rows(table);
        if (rest[kind] > 0)
            TABLE_ADD(table, NUMBER(rest[kind] / window), NUMBER(rest[kind]),
                      TEXT(slice_of(description.text)), TEXT(EMPTY_SLICE),
                      TEXT(slice_of(cause_kind_names[kind])),
                      TEXT(name_text(trace, NAME_OF_THE_REST)), TEXT(EMPTY_SLICE),
                      TEXT(EMPTY_SLICE));
    }
    point_intervals_at_rows(ledger, &rows, rest_rows);
    map_free(&rows);
    free(largest.items);
    return ok;
}

static void add_slow_steps(const struct ledger *ledger, const total_list *totals,
                           struct words *words)
{
    const struct measurement *measurement = ledger->measurement;
    double ordinary_steps = (double)(measurement->steps.count - ledger->slow_count);
    for (size_t i = 0; i < ledger->slow_count; i++) {
        const struct cause *culprit = NULL;
        double most = 0;
        VECTOR_EACH (const struct total, total, totals) {
            double extra = total->by_class[i + 1] - total->by_class[0] / ordinary_steps;
            culprit = extra > most ? &total->cause : culprit;
            most = MAX(most, extra);
        }
        if (!culprit)
            continue;
        const struct step_sums *sums = &measurement->steps.items[ledger->slow[i].position];
        find_words(ledger, culprit, words);
        TABLE_ADD(table_of(measurement, TABLE_SLOW_STEPS), NUMBER(sums->step->number),
                  NUMBER(length_of(sums)), NUMBER(ledger->slow[i].median), NUMBER(most),
                  TEXT(buffer_slice(&words->description)),
                  TEXT(slice_of(cause_kind_names[culprit->kind])),
                  TEXT(buffer_slice(&words->name)));
    }
}

bool measure_causes(struct measurement *measurement)
{
    struct ledger *ledger = measurement->ledger;
    total_list totals = {0};
    struct words words = {0};
    find_silence(ledger);
    bool ok = gather_evidence(&ledger->evidence) && gather_launch_bound(ledger) &&
              add_up(ledger, &totals) && add_causes(ledger, &totals, &words);
    if (ok)
        add_slow_steps(ledger, &totals, &words);
    ok = ok && !words.name.failed && !words.description.failed && !words.advice.failed;
    buffer_free(&words.name);
    buffer_free(&words.description);
    buffer_free(&words.advice);
    free(totals.items);
    return ok;
}

bool charge_causes(struct measurement *measurement)
{
    struct ledger *ledger = measurement->ledger = calloc(1, sizeof *ledger);
    if (!ledger)
        return false;
    ledger->measurement = measurement;
    ledger->evidence.measurement = measurement;
    ledger->unexplained = calloc(measurement->steps.count + 1, sizeof *ledger->unexplained);
    bool ok = ledger->unexplained && classify_steps(ledger);
    VECTOR_EACH (const struct scope, scope, &measurement->timeline->scopes)
        ok = ok && sweep_scope(ledger, scope);
    return ok;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    free(ledger->charges.items);
    map_free(&ledger->positions);
    free(ledger->unexplained);
    free(ledger);
}
