/* Times that cannot be true, or that a viewer cannot hold. */
#include "base/text.h"
#include "formats/chrome/rules/overlaps.h"
#include "json/number.h"

/* Kineto rounds its base time down to a multiple of this: a quarter of a year. */
#define BASE_GRID (7889238 * SECOND)
#define MAX_FRAMES_SEARCHED 256

void check_strays(struct json_check *check)
{
    findings_add(check->findings, RULE_STRAY_TIME, check->notes->strays, "event",
                 "an event lies more than a day from the rest, which squeezes the timeline; it "
                 "cannot be kept");
}

static void rebase(struct json_check *check)
{
    struct findings *findings = check->findings;
    int64_t first = check->notes->starts.start;
    if (first > check->notes->starts.end)
        return; /* only metadata, which has no times */
    int64_t base = check->notes->header.base;
    int64_t to_grid = (base + first) / BASE_GRID * BASE_GRID - base;
    if (first > EXACT_IN_DOUBLE && base + first > 0 && base + first < NUMBER_LIMIT &&
        findings_add(findings, RULE_EPOCH_TIME, flagged(check, FLAG_FRACTION), "event",
                     "times are too large for the viewer's doubles to hold their fractions, so it "
                     "will misplace or drop spans"))
        check->plan.shift = to_grid;
    if (first < 0 && base + first > -NUMBER_LIMIT / 2 &&
        check->notes->starts.end - first < EXACT_IN_DOUBLE &&
        findings_add(findings, RULE_NEGATIVE_TIME, ONCE, NULL,
                     "Perfetto will drop the first %s, where times are negative",
                     format_time(-(double)first).text))
        check->plan.shift = (first - MICROSECOND + 1) / MICROSECOND * MICROSECOND;
}

static void check_durations(struct json_check *check)
{
    if (!(check->trace->span_flags & (SPAN_BAD_DURATION | SPAN_UNPAIRED)))
        return;
    struct span_tally bad = {0};
    struct span_tally unpaired = {0};
    VECTOR_EACH (const struct span, span, &check->trace->spans) {
        if ((span->flags & SPAN_BAD_DURATION) && wants(check, RULE_BAD_DURATION)) {
            span_tally_add(&bad, span);
            plan_resize(&check->plan, span, span->end);
        }
        if ((span->flags & SPAN_UNPAIRED) && wants(check, RULE_UNPAIRED_SPAN)) {
            span_tally_add(&unpaired, span);
            plan_add(&check->plan, span, EDIT_JOINED);
        }
    }
    findings_add(check->findings, RULE_BAD_DURATION, with_line_number(check->trace, bad), "span",
                 "a duration is negative or absurdly long, which wrecks totals and the timeline");
    findings_add(check->findings, RULE_UNPAIRED_SPAN, with_line_number(check->trace, unpaired),
                 "event", "a B event has no E event to end it, or an E event ends nothing");
}

static void check_window(struct json_check *check)
{
    int64_t end = check->notes->window_end;
    if (end < check->notes->starts.start || end > check->notes->starts.end)
        return;
    /* GPU work that was under way at the end is allowed to finish, so some slack is normal. */
    int64_t limit = end + (end - check->notes->starts.start) / 10;
    if (check->trace->extent.end <= limit)
        return;
    struct span_tally late = {0};
    int64_t last = end;
    VECTOR_EACH (const struct span, span, &check->trace->spans) {
        if (span->start <= end && span->end > limit && !(span->flags & SPAN_VOID) &&
            !span_is(span, PYTHON_KINDS)) {
            span_tally_add(&late, span);
            last = MAX(last, span->end);
        }
    }
    findings_add(check->findings, RULE_OUTLASTS_CAPTURE, with_line_number(check->trace, late),
                 "span",
                 "a span ends %s after a recording of %s did, so its duration cannot be trusted",
                 format_time((double)(last - end)).text,
                 format_time((double)(end - check->notes->starts.start)).text);
}

static void check_streams(struct json_check *check)
{
    const struct trace *trace = check->trace;
    struct span_tally covering = {0};
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        const struct span *latest = NULL;
        const struct span *counted = NULL;
        for (size_t i = 0; (track->kinds & KERNEL_KINDS) && i < track->count; i++) {
            const struct span *span = track_span(trace, track, i);
            if (!span_is(span, KERNEL_KINDS) || span->end - span->start <= MICROSECOND)
                continue;
            if (!latest || span->end >= latest->end) {
                latest = span;
            } else if (latest != counted &&
                       trace->device_ops.items[span->device_op].correlation !=
                           trace->device_ops.items[latest->device_op].correlation) {
                /* The kernels of one graph launch may well run side by side. */
                span_tally_add(&covering, counted = latest);
            }
        }
    }
    findings_add(check->findings, RULE_KERNEL_COVERS_KERNELS,
                 with_line_number(check->trace, covering), "kernel",
                 "a kernel lasts over later kernels of its own stream, so GPU time is too high");
}

void check_times(struct json_check *check)
{
    check_durations(check);
    rebase(check);
    check_window(check);
    if (is_pytorch(check))
        check_streams(check);
}

/* Frames that were cut short already may stand between a call and its caller. */
static enum verdict end_with_caller(struct sweep *sweep, const struct span *outer,
                                    const struct span *inner)
{
    const struct repair_plan *plan = &sweep->check->plan;
    int64_t end = plan_end(plan, outer);
    for (size_t back = 1; back <= MIN(sweep->stack.count, MAX_FRAMES_SEARCHED); back++) {
        const struct span *open = sweep->stack.items[sweep->stack.count - back].span;
        if (plan_end(plan, open) != end)
            break;
        if (inner->frame.parent == open->frame.id && plan_end(plan, inner) > end)
            return sweep_trim(sweep, inner, end);
    }
    return DROP_INNER;
}

bool close_python_calls(struct json_check *check)
{
    struct sweep sweep = {check, PYTHON_KINDS, end_with_caller};
    bool ok = true;
    VECTOR_EACH (const struct track, track, &check->trace->tracks.all) {
        sweep.changed = wants(check, RULE_UNCLOSED_CALL);
        /* A span that has become much shorter may no longer be the outer of two with one start. */
        for (int round = 0; ok && sweep.changed && round < MAX_ROUNDS; round++) {
            ok = sweep_track(&sweep, track) && (!sweep.changed || plan_sort(&check->plan, track));
        }
        check->plan.has_crossing_frames |= sweep.crossed;
    }
    free(sweep.stack.items);
    findings_add(check->findings, RULE_UNCLOSED_CALL, with_line_number(check->trace, sweep.trimmed),
                 "call", "a Python call was never closed, and outlasts its caller");
    return ok || fail_memory(check->error);
}
