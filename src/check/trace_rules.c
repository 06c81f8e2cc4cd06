#include "check/trace_rules.h"

#include <inttypes.h>

#include "base/text.h"

static void check_compilation(const struct trace *trace, const struct timeline *timeline,
                              struct findings *findings)
{
    range_list times = {0};
    bool ok = true;
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        for (size_t i = 0; ok && (track->kinds & KIND_BIT(KIND_COMPILATION)) && i < track->count;
             i++)
            if (track_span(trace, track, i)->kind == KIND_COMPILATION)
                ok = ranges_add(&times, span_time(track_span(trace, track, i)));
    }
    ok = ok && ranges_normalize(&times);
    findings->failed |= !ok;
    struct tally inside = {0};
    for (size_t i = 0; ok && i < times.count; i++) {
        int64_t time = ranges_cover(&timeline->host, times.items[i]);
        inside.count += time > 0;
        inside.amount += (uint64_t)time;
    }
    free(times.items);
    double window = (double)ranges_cover(&timeline->host, (struct range){INT64_MIN, INT64_MAX});
    findings_add(findings, RULE_RECOMPILE, inside, "compilation",
                 "%s compiled for %s, which is %.0f%% of the window and counts as step time; warm "
                 "up for longer, or see %s",
                 trace->framework->compiler, format_time((double)inside.amount).text,
                 100 * (double)inside.amount / MAX(window, 1), trace->framework->recompile_log);
}

static void check_clocks(const struct trace *trace, struct findings *findings)
{
    const struct device *worst = NULL;
    struct tally wrong = {0};
    VECTOR_EACH (const struct device, device, &trace->devices) {
        wrong.count += device->clock_shift != 0;
        if (!worst || llabs(device->clock_shift) > llabs(worst->clock_shift))
            worst = device;
    }
    if (!worst)
        return;
    bool is_early = worst->clock_shift > 0;
    bool can_align = trace_is_pytorch(trace);
    struct finding *finding = findings_add(
        findings, RULE_DEVICE_CLOCK, wrong, NULL,
        "the clock of %s %" PRId64
        " is at least %s %s: its work %s. `tracefix summary` allows for that%s",
        trace_backend(trace)->device, worst->number,
        format_time((double)llabs(worst->clock_shift)).text, is_early ? "early" : "late",
        is_early ? "starts before it is launched" : "ends after the host has waited for it",
        can_align ? ", and a repair moves it" : "");
    finding_set_fixable(finding, can_align);
}

void check_trace(const struct trace *trace, const struct timeline *timeline,
                 struct findings *findings)
{
    if (!trace->framework)
        return;
    /* Each thread of a capture is stored by itself, so damage can take the markers alone. */
    const char *remedy = findings_get(findings, RULE_TRUNCATED_XPLANE)
                             ? "more steps may have been in the part that is lost"
                             : trace->framework->how_to_mark_steps;
    if (steps_cover_little(timeline))
        findings_add(
            findings, RULE_STEPS_COVER_LITTLE, ONCE, NULL,
            "only %.1f%% of the recorded work ran during the steps, so their times say little; %s",
            100 * timeline->covered, remedy);
    check_compilation(trace, timeline, findings);
    check_clocks(trace, findings);
}
