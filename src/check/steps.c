/* Steps that mislead. */
#include "model/steps.h"

#include <inttypes.h>

#include "base/text.h"
#include "check/json_check.h"

#define SLOW_FACTOR 3
/* Not ranges such as the DataLoader's: the fetch that ends a loop falls in the empty step. */
#define WORKING_KINDS (BIT(KIND_OPERATOR) | BIT(KIND_LAUNCH) | COLLECTIVE_KINDS)

static bool is_working(const struct span *span)
{
    return span_is(span, WORKING_KINDS) &&
           (span->kind != KIND_OPERATOR || !(span->flags & SPAN_UNSEEN));
}

/* Goes from step to step rather than from span to span, since one span settles each step. */
static void find_work_on_track(struct trace *trace, const struct track *track)
{
    const struct step *end = trace->steps.items + trace->steps.count;
    for (size_t i = 0; i < track->count; i++) {
        const struct span *span = track_span(trace, track, i);
        struct step *step = is_working(span) ? step_before(trace, span->start) : NULL;
        if (!step)
            continue;
        if (span->start <= step_span(trace, step)->end) {
            step->has_any_work = true;
            step->has_own_work |= track_key_equal(
                trace_track(trace, step_span(trace, step)->track)->home, track->home);
        }
        if (step + 1 == end)
            break;
        i = track_count_until(trace, track, step_span(trace, step + 1)->start - 1) - 1;
    }
}

/* Work on other threads may be a prefetcher's, unless the loop's own thread never does any. */
static size_t mark_busy_steps(struct trace *trace)
{
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        if (track->kinds & WORKING_KINDS)
            find_work_on_track(trace, track);
    size_t own = 0;
    size_t any = 0;
    VECTOR_EACH (const struct step, step, &trace->steps) {
        own += step->has_own_work;
        any += step->has_any_work;
    }
    VECTOR_EACH (struct step, step, &trace->steps)
        step->has_own_work = own > 0 ? step->has_own_work : step->has_any_work;
    return any;
}

/* Takes the steps from a position on out of the plugin's sight, and out of later rules'. */
static void hide_steps_from(struct trace *trace, size_t position)
{
    for (size_t i = position; i < trace->steps.count; i++)
        span_set(step_span(trace, &trace->steps.items[i]), SPAN_RECAST | SPAN_UNSEEN, true);
    trace->steps.count = position;
}

static struct tally tally_steps_from(const struct json_check *check, size_t position)
{
    const struct trace *trace = &check->trace;
    struct span_tally tally = {0};
    for (size_t i = position; i < trace->steps.count; i++)
        span_tally_add(&tally, step_span(trace, &trace->steps.items[i]));
    return with_line_number(check, tally);
}

static bool any_step_lasts(const struct trace *trace, size_t count)
{
    for (const struct step *step = trace->steps.items; count-- > 0; step++)
        if (step_span(trace, step)->end > step_span(trace, step)->start)
            return true;
    return false;
}

static void check_empty_steps(struct json_check *check)
{
    struct trace *trace = &check->trace;
    struct findings *findings = check->findings;
    bool any_busy = mark_busy_steps(trace) > 0;
    size_t kept = trace->steps.count;
    while (any_busy && !trace->steps.items[kept - 1].has_own_work)
        kept--;
    if (any_step_lasts(trace, kept) &&
        findings_add(
            findings, RULE_EMPTY_LAST_STEP, tally_steps_from(check, kept), "step",
            "the last step holds no operator, so TensorBoard's average step will be too short"))
        hide_steps_from(trace, kept);

    struct span_tally empty = {0};
    VECTOR_EACH (const struct step, step, &trace->steps)
        if (!step->has_own_work)
            span_tally_add(&empty, step_span(trace, step));
    struct finding *finding =
        findings_add(findings, RULE_EMPTY_STEP, with_line_number(check, empty), "step",
                     "%s; call prof.step() once after each iteration's work",
                     any_busy ? "a step holds no operator, which lowers the average"
                              : "no step holds an operator");
    if (finding && !any_busy)
        finding->shown.severity = TRACEFIX_WARNING;
}

void check_zero_length_steps(struct json_check *check)
{
    struct trace *trace = &check->trace;
    if (trace->steps.count == 0 || any_step_lasts(trace, trace->steps.count))
        return;
    bool has_operators = false;
    VECTOR_EACH (const struct span, span, &trace->spans)
        has_operators |= span->kind == KIND_OPERATOR &&
                         !(span->flags & (SPAN_VOID | SPAN_UNSEEN)) && span->end > span->start;
    struct finding *finding =
        findings_add(check->findings, RULE_ZERO_LENGTH_STEPS, tally_steps_from(check, 0), "step",
                     "every step lasts 0 us, and TensorBoard divides by that");
    finding_set_fixable(finding, has_operators);
    if (finding && has_operators)
        hide_steps_from(trace, 0);
}

struct length {
    int64_t duration;
    const struct step *step;
};

static int by_duration(const void *first, const void *second)
{
    const struct length *a = first;
    const struct length *b = second;
    return a->duration != b->duration ? COMPARE(a->duration, b->duration)
                                      : COMPARE(b->step, a->step);
}

static bool check_slow_steps(struct json_check *check)
{
    const struct trace *trace = &check->trace;
    VECTOR(struct length) lengths = {0};
    if (!VECTOR_RESERVE(&lengths, trace->steps.count))
        return fail_memory(check->error);
    VECTOR_EACH (const struct step, step, &trace->steps)
        if (step->has_own_work)
            lengths.items[lengths.count++] =
                (struct length){step_span(trace, step)->end - step_span(trace, step)->start, step};
    VECTOR_SORT(&lengths, by_duration);
    if (lengths.count > 1) {
        int64_t median = lengths.items[(lengths.count - 1) / 2].duration;
        struct length slowest = VECTOR_LAST(&lengths);
        struct span_tally slow = {0};
        VECTOR_EACH (const struct length, length, &lengths)
            if (length->duration / SLOW_FACTOR > median)
                span_tally_add(&slow, step_span(trace, length->step));
        findings_add(check->findings, RULE_SLOW_STEP, with_line_number(check, slow), "step",
                     "step %" PRId64 " took %s against a median of %s, which skews the average",
                     slowest.step->number, format_time((double)slowest.duration).text,
                     format_time((double)median).text);
    }
    free(lengths.items);
    return true;
}

bool check_steps(struct json_check *check)
{
    if (check->trace.steps.count == 0)
        return true;
    check_empty_steps(check);
    return check_slow_steps(check);
}
