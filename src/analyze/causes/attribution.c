/*
 * What is each instant of a step spent on?
 *
 * The sweep of activity.c cuts time into stretches in which nothing starts or ends. Each stretch is
 * charged to exactly one cause, so the totals add up to the window. Work on a device comes first.
 * While the device is idle, the innermost span of the host's first activity is charged, in the
 * order of `enum activity`. If aten::item runs from 0 to 10 ms and a kernel from 0 to 7, the kernel
 * gets 7 ms and the host gets 3. Each stretch also counts for one part of the step's breakdown,
 * which part_of() picks.
 */
#include "analyze/causes/activity.h"
#include "analyze/causes/causes.h"
#include "analyze/causes/programs.h"
#include "base/sort.h"
#include "derive/edges.h"

/* A limit of docs/limits.md. Past it, new attributions go without their node. */
#define MAX_ATTRIBUTIONS (1U << 20)
#define VERY_BRIEF_PIECE (100 * MICROSECOND)
/* On a CPU, .item() takes about a microsecond. One that takes this long has waited. */
#define SLOW_FETCH (100 * MICROSECOND)

/* Follows the work of a scope's devices in order of start, to say what ends each gap. */
struct gap_cursor {
    VECTOR(uint32_t) work; /* spans */
    size_t next, next_kernel;
    int64_t last_kernel_end;
    uint32_t last_launch; /* of the work that started last */

    /* What holds for the present gap, which may have thousands of stretches. */
    int64_t end;            /* the start of the next work */
    int64_t launched;       /* when the launch of that returned */
    enum awaiting awaiting; /* from then on */
    /*
     * From the last kernel to the next. Copies do not count, or the thousand copies of a checkpoint
     * would make its time look like launch overhead.
     */
    int64_t between_kernels;
};

/* The step that the sweep is in. */
struct step_cursor {
    const struct step *step;
    struct step_sums *sums;
    double weight; /* of this scope, in the mean of all that have the step */
    uint8_t slow;  /* as in an attribution */
};

struct attributing {
    struct diagnosis *diagnosis;
    struct measurement *measurement;
    const struct trace *trace;
    struct map positions;
    /* A node's time mostly goes where it went last, which is quicker to look up than a hash. */
    struct recent {
        uint64_t key;
        uint32_t position;
    } recent[4096];
    range_list captures;
    program_list programs;

    /* These are for one scope at a time. */
    const struct scope *scope;
    struct activity_sweep *sweep;
    struct gap_cursor gaps;
};

static ALWAYS_INLINE bool starts_earlier(const void *context, uint32_t first, uint32_t second)
{
    const struct trace *trace = context;
    return host_time(trace, &trace->spans.items[first]).start <
           host_time(trace, &trace->spans.items[second]).start;
}

static bool start_gap_cursor(struct attributing *attributing)
{
    const struct trace *trace = attributing->trace;
    struct gap_cursor *gaps = &attributing->gaps;
    *gaps = (struct gap_cursor){gaps->work, .last_kernel_end = INT64_MIN, .last_launch = NONE,
                                .end = INT64_MIN};
    gaps->work.count = 0;
    VECTOR_EACH (const struct device_op, op, &trace->device_ops) {
        const struct span *work = work_span(trace, op);
        uint32_t device = attributing->scope->device;
        if (!(work->flags & SPAN_VOID) && is_understood(trace) &&
            (device == NONE || device == trace_track(trace, work->track)->device) &&
            is_selected(attributing->measurement->structure, work) &&
            !VECTOR_PUSH(&gaps->work, op->span))
            return false;
    }
    return sort_positions(gaps->work.items, gaps->work.count, starts_earlier, trace);
}

static const struct span *work_at(const struct attributing *attributing, size_t position)
{
    const struct gap_cursor *gaps = &attributing->gaps;
    return position < gaps->work.count
               ? &attributing->trace->spans.items[gaps->work.items[position]]
               : NULL;
}

/*
 * What is an idle device waiting for, once its next work has been launched? Work takes a moment to
 * arrive after its launch, so a delay of up to LONGEST_LAG is still the host's.
 */
static enum awaiting awaiting_after(const struct attributing *attributing,
                                    const struct span *launch)
{
    const struct gap_cursor *gaps = &attributing->gaps;
    if (launch->kind == KIND_GRAPH_LAUNCH &&
        span_position(attributing->trace, launch) == gaps->last_launch)
        return AWAITING_GRAPH;
    return gaps->end - launch->end > LONGEST_LAG ? AWAITING_QUEUE : AWAITING_HOST;
}

static void move_gap_cursor(struct attributing *attributing, int64_t time)
{
    const struct trace *trace = attributing->trace;
    struct gap_cursor *gaps = &attributing->gaps;
    const struct span *work;
    for (; (work = work_at(attributing, gaps->next)) && host_time(trace, work).start <= time;
         gaps->next++) {
        gaps->last_launch = trace->device_ops.items[work->device_op].launch;
        if (span_is(work, KERNEL_KINDS))
            gaps->last_kernel_end = MAX(gaps->last_kernel_end, host_time(trace, work).end);
    }
    const struct span *launch = work ? launch_of(trace, work) : NULL;
    gaps->end = work ? host_time(trace, work).start : INT64_MAX;
    gaps->launched = launch ? launch->end : INT64_MAX;
    gaps->awaiting = launch ? awaiting_after(attributing, launch) : AWAITING_HOST;

    gaps->next_kernel = MAX(gaps->next_kernel, gaps->next);
    while ((work = work_at(attributing, gaps->next_kernel)) && !span_is(work, KERNEL_KINDS))
        gaps->next_kernel++;
    gaps->between_kernels = work && gaps->last_kernel_end != INT64_MIN
                                ? host_time(trace, work).start - gaps->last_kernel_end
                                : INT64_MAX;
}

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
    [ACTIVITY_PROFILER] = CAUSE_PROFILER,
    [ACTIVITY_GC] = CAUSE_GC,
    [ACTIVITY_COMPILE] = CAUSE_COMPILE,
    [ACTIVITY_INPUT] = CAUSE_INPUT,
    [ACTIVITY_CALL] = CAUSE_CALL,
    [ACTIVITY_OPERATOR] = CAUSE_OPERATOR,
    [ACTIVITY_PYTHON] = CAUSE_PYTHON,
    [ACTIVITY_REGION] = CAUSE_REGION,
    [ACTIVITY_NONE] = CAUSE_UNEXPLAINED,
};

/*
 * Whether the job used a device that the profiler did not record. The names of operators may show
 * that. So does a slow .item(), which must have waited for something.
 */
static bool has_untraced_device(const struct measurement *measurement)
{
    const struct trace *trace = measurement->trace;
    const struct structure *structure = measurement->structure;
    if (structure->kinds & (DEVICE_KINDS | CALL_KINDS))
        return false;
    if (!trace_backend(trace)->activity)
        return true;
    double time = 0;
    double calls = 0;
    for (size_t i = 0; i < structure->nodes.count; i++) {
        if (slice_is(name_text(trace, structure->nodes.items[i].name),
                     "aten::_local_scalar_dense")) {
            time += measurement->tree.nodes[i].time;
            calls += (double)measurement->tree.nodes[i].calls;
        }
    }
    return time > SLOW_FETCH * calls && time > LARGE_SHARE * measurement->measured->window;
}

/* Whether a span waits for a device that was not traced. A long copy there is mostly a wait too. */
static bool waits_for_untraced_device(const struct attributing *attributing,
                                      const struct span *span)
{
    const struct structure *structure = attributing->measurement->structure;
    return attributing->diagnosis->has_untraced_device &&
           (span_has_trait(structure, span, TRAIT_FETCHES_RESULT) ||
            span_has_trait(structure, span, TRAIT_SYNCHRONIZES) ||
            (span_has_trait(structure, span, TRAIT_COPIES) && span->end - span->start > SHORT_GAP));
}

/* The attribution of a span's own time, without that time. */
static ALWAYS_INLINE struct attribution attribution_of(const struct attributing *attributing,
                                                       enum activity activity,
                                                       const struct span *span)
{
    struct attribution attribution = {{NONE, cause_kinds[activity]}, NONE, NONE};
    if (!span)
        return attribution;
    attribution.span = span_position(attributing->trace, span);
    attribution.node = attributing->measurement->structure->node_of_span[attribution.span];
    /* One compilation shows as several ranges, one inside the other, and so do the others. */
    if (activity != ACTIVITY_COMPILE && span->kind != KIND_DATASET_WAIT &&
        (activity != ACTIVITY_PROFILER || span->kind == KIND_BOOKKEEPING))
        attribution.key.name = span_name(attributing->trace, span);
    /* The name of a blocking function holds the address of its lock, so all go by no name. */
    if (activity == ACTIVITY_PYTHON &&
        span_has_trait(attributing->measurement->structure, span, TRAIT_BLOCKS))
        attribution.key = (struct cause_key){NONE, CAUSE_WAIT};
    else if ((activity == ACTIVITY_OPERATOR || activity == ACTIVITY_PYTHON) &&
             waits_for_untraced_device(attributing, span))
        attribution.key.kind = CAUSE_WAIT;
    return attribution;
}

/* Whether an attribution's span launches kernels, which is the cost of launching in any gap. */
static bool launches_kernels(const struct attributing *attributing,
                             const struct attribution *attribution)
{
    const struct measurement *measurement = attributing->measurement;
    if (attribution->key.kind == CAUSE_CALL)
        return span_is(&attributing->trace->spans.items[attribution->span], LAUNCH_KINDS) &&
               attributing->trace->kernel_count > 0;
    return attribution->key.kind == CAUSE_OPERATOR && attribution->node != NONE &&
           measurement->tree.nodes[attribution->node].device_total > 0 &&
           !has_trait(measurement->structure, attribution->key.name, TRAIT_COPIES);
}

/*
 * Classifies a stretch in which no device works. The host's activity is the cause only if the
 * device is waiting for the host. If the next kernel has been launched already, the time is launch
 * overhead in a short gap, and unexplained in a long one.
 */
static ALWAYS_INLINE void place_in_gap(struct attributing *attributing, struct range time,
                                       struct attribution *attribution)
{
    struct cause_key *key = &attribution->key;
    const struct gap_cursor *gaps = &attributing->gaps;
    if (time.start >= gaps->end)
        move_gap_cursor(attributing, time.start);
    enum awaiting awaiting = time.start < gaps->launched ? AWAITING_HOST : gaps->awaiting;
    /* A device takes its next kernel from the queue within microseconds, if nothing holds it. */
    bool is_short =
        gaps->between_kernels < (awaiting == AWAITING_QUEUE ? VERY_BRIEF_PIECE : SHORT_GAP);
    key->once = ranges_contain(&attributing->measurement->start_up, time.start);
    if (awaiting != AWAITING_HOST) {
        *key =
            (struct cause_key){NONE, is_short ? CAUSE_LAUNCH_BOUND : CAUSE_UNEXPLAINED, awaiting};
        attribution->node = NONE;
    } else if (ranges_contain(&attributing->captures, time.start)) {
        *key = (struct cause_key){NONE, CAUSE_CAPTURE};
    } else if (is_short
                   ? BIT(key->kind) & (HOST_WORK_CAUSES | BIT(CAUSE_UNEXPLAINED) | BIT(CAUSE_WAIT))
                   : range_length(time) < SHORT_GAP && launches_kernels(attributing, attribution)) {
        attribution->brevity = range_length(time) < VERY_BRIEF_PIECE ? VERY_BRIEF : IN_SHORT_GAP;
    }
}

/* Finds or adds the attribution that `wanted` belongs to. NULL if memory ran out. */
static ALWAYS_INLINE struct attribution *find_attribution(struct attributing *attributing,
                                                          const struct attribution *wanted)
{
    struct diagnosis *diagnosis = attributing->diagnosis;
    uint32_t node = diagnosis->attributions.count < MAX_ATTRIBUTIONS ? wanted->node : NONE;
    _Static_assert(MAX_NAMES <= 1U << 19, "a name takes 20 bits of the key");
    uint64_t key = (uint64_t)node << 32 | (wanted->key.name & 0xfffff) << 12 |
                   (unsigned)wanted->key.kind << 8 | (unsigned)wanted->key.awaiting << 6 |
                   (unsigned)wanted->brevity << 4 | (unsigned)wanted->slow << 1 | wanted->key.once;
    struct recent *recent =
        &attributing->recent[(2 * (size_t)wanted->node + (wanted->key.kind > CAUSE_COMMUNICATION)) %
                             COUNT_OF(attributing->recent)];
    if (recent->key == key && recent->position > 0)
        return &diagnosis->attributions.items[recent->position];
    struct attribution *found =
        FIND_OR_ADD(&diagnosis->attributions, &attributing->positions, key,
                    (struct attribution){wanted->key, node, wanted->span,
                                         .brevity = wanted->brevity, .slow = wanted->slow});
    if (found)
        *recent = (struct recent){key, (uint32_t)(found - diagnosis->attributions.items)};
    return found;
}

/* Until the table of causes is made, an interval's `cause` is the position of its attribution. */
static bool add_interval(struct measurement *measurement, struct cause_interval interval)
{
    cause_interval_list *intervals = &measurement->measured->intervals;
    bool continues = intervals->count > 0 && VECTOR_LAST(intervals).cause == interval.cause &&
                     VECTOR_LAST(intervals).span == interval.span;
    return continues || VECTOR_PUSH(intervals, interval);
}

static void add_unexplained(const struct attributing *attributing, const struct step_sums *sums,
                            const struct step *step, struct range part)
{
    const struct measurement *measurement = attributing->measurement;
    double *unexplained = attributing->diagnosis->unexplained;
    double inside =
        time_measured(measurement, (struct range){MAX(part.start, step->bounds.start), part.end});
    unexplained[sums - measurement->steps.items] += inside;
    unexplained[measurement->steps.count] += time_measured(measurement, part) - inside;
}

/* For a part of a steady step. False if memory ran out. */
static bool add_steady_time(struct attributing *attributing, struct range part, double time,
                            struct attribution *attribution)
{
    struct diagnosis *diagnosis = attributing->diagnosis;
    if (ranges_contain(&attributing->measurement->start_up, part.start))
        return true;
    attribution->steady += time;
    if (attribution->key.kind <= CAUSE_COMMUNICATION)
        return true;
    if (range_length(part) < VERY_BRIEF_PIECE) {
        attribution->brief += time;
        return true;
    }
    struct host_piece piece = {part, (uint32_t)(attribution - diagnosis->attributions.items)};
    return attributing->scope != attributing->measurement->structure->steps->scopes.items ||
           VECTOR_PUSH(&diagnosis->pieces, piece);
}

/*
 * If the loop of a JAX job is waiting for a program at this time, returns the span that dispatched
 * the program, and else NULL. `frame` is the loop's innermost span, or NULL if it has none.
 */
static const struct span *awaited_dispatch(const struct attributing *attributing,
                                           const struct span *frame, int64_t time)
{
    const struct program *program = last_program(&attributing->programs, time);
    if (!program || (frame && !span_is(frame, PYTHON_KINDS)))
        return NULL;
    bool must_wait =
        frame && span_has_trait(attributing->measurement->structure, frame, TRAIT_WAITS_FOR_RESULT);
    return must_wait || time < program->end ? program->dispatch : NULL;
}

/* Attributes the part of a stretch that lies in one step. */
static bool attribute(struct attributing *attributing, const struct step_cursor *cursor,
                      const struct stretch *stretch)
{
    struct measurement *measurement = attributing->measurement;
    const struct diagnosis *diagnosis = attributing->diagnosis;
    const struct step *step = cursor->step;
    struct range part = {MAX(stretch->time.start, step->since),
                         MIN(stretch->time.end, step->bounds.end)};
    double time = time_measured(measurement, part);
    if (time == 0)
        return true;
    struct step_sums *sums = cursor->sums;
    sums->metrics[part_of(stretch)] += time;

    enum activity activity = first_activity(stretch, ACTIVITY_KERNEL);
    const struct span *span = activity_span(attributing->sweep, activity);
    const struct span *dispatch = activity == ACTIVITY_PYTHON || activity == ACTIVITY_NONE
                                      ? awaited_dispatch(attributing, span, part.start)
                                      : NULL;
    activity = dispatch ? ACTIVITY_REGION : activity;
    struct attribution wanted = attribution_of(attributing, activity, dispatch ? dispatch : span);
    if (activity > ACTIVITY_PROFILER)
        place_in_gap(attributing, part, &wanted);
    wanted.slow = cursor->slow;
    struct attribution *attribution = find_attribution(attributing, &wanted);
    if (!attribution)
        return false;
    attribution->time += time * cursor->weight;
    if (sums->role == STEP_STEADY &&
        !add_steady_time(attributing, part, time * cursor->weight, attribution))
        return false;
    if (time > attribution->longest) {
        attribution->longest = time;
        attribution->span = wanted.span;
    }
    if (activity == ACTIVITY_NONE && wanted.key.kind == CAUSE_UNEXPLAINED &&
        wanted.key.awaiting == AWAITING_HOST && wanted.brevity == NOT_BRIEF)
        add_unexplained(attributing, sums, step, part);
    uint32_t number = (uint32_t)(attribution - diagnosis->attributions.items);
    return !measurement->options.with_intervals ||
           attributing->scope != measurement->structure->steps->scopes.items ||
           add_interval(measurement, (struct cause_interval){part.start, number, wanted.span});
}

static struct step_cursor cursor_at(const struct attributing *attributing, size_t position)
{
    const struct measurement *measurement = attributing->measurement;
    struct step_sums *sums = sums_of_step(measurement, attributing->scope, position);
    struct step_cursor cursor = {.step = &attributing->scope->steps.items[position],
                                 .sums = sums,
                                 .weight = 1 / sums->scopes};
    for (size_t i = 0; i < measurement->slow_count; i++)
        if (&measurement->steps.items[measurement->slow[i].position] == sums)
            cursor.slow = (uint8_t)(i + 1);
    return cursor;
}

static bool sweep_scope(struct attributing *attributing, const struct scope *scope)
{
    attributing->scope = scope;
    attributing->sweep = activity_sweep_new(attributing->measurement, scope);
    struct stretch stretch;
    bool ok = attributing->sweep && start_gap_cursor(attributing) &&
              activity_next(attributing->sweep, &stretch);
    for (size_t position = 0; ok && position < scope->steps.count; position++) {
        struct step_cursor cursor = cursor_at(attributing, position);
        /* The stretch that reaches the end of a step is kept for the next, which it may enter. */
        do
            ok = attribute(attributing, &cursor, &stretch);
        while (ok && stretch.time.end < cursor.step->bounds.end &&
               (ok = activity_next(attributing->sweep, &stretch)));
    }
    return activity_sweep_free(attributing->sweep) && ok;
}

bool attribute_time(struct measurement *measurement)
{
    struct diagnosis *diagnosis = measurement->diagnosis = calloc(1, sizeof *diagnosis);
    if (!diagnosis)
        return false;
    diagnosis->measurement = measurement;
    diagnosis->has_untraced_device = has_untraced_device(measurement);
    VECTOR_EACH (const struct step_sums, sums, &measurement->steps)
        diagnosis->steady_steps += sums->role == STEP_STEADY;
    diagnosis->unexplained = calloc(measurement->steps.count + 1, sizeof *diagnosis->unexplained);
    struct attributing attributing = {diagnosis, measurement, measurement->trace};
    bool ok = diagnosis->unexplained &&
              list_captures(measurement->structure, &attributing.captures) &&
              list_programs(measurement->structure, &attributing.programs);
    VECTOR_EACH (const struct scope, scope, &measurement->structure->steps->scopes)
        ok = ok && sweep_scope(&attributing, scope);
    map_free(&attributing.positions);
    free(attributing.captures.items);
    free(attributing.programs.items);
    free(attributing.gaps.work.items);
    return ok;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    if (!diagnosis)
        return;
    VECTOR_EACH (struct cause, cause, &diagnosis->causes)
        free(cause->advice);
    free(diagnosis->causes.items);
    free(diagnosis->attributions.items);
    free(diagnosis->pieces.items);
    free(diagnosis->unexplained);
    free(diagnosis);
}
