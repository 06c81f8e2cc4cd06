#include "rules/capture.h"

#include "base/text.h"
#include "rules/damage.h"
#include "xplane/xspace.h"

#define PROTOBUF_LIMIT ((uint64_t)INT32_MAX)
/* So many U+FFFD among a malformed file's first bytes were put there by a text decoder. */
#define TELLING_REPLACEMENTS 8

static bool was_copied_as_text(struct slice head, bool is_malformed)
{
    /* An xplane starts with the byte that text mode takes for a line feed. */
    if (slice_starts(head, "\r\n"))
        return true;
    int count = 0;
    for (const char *found; (found = slice_find(head, REPLACEMENT_CHARACTER)); count++)
        head = slice_from(head, (size_t)(found - head.at) + 1);
    return is_malformed && count >= TELLING_REPLACEMENTS;
}

static void check_damage(struct capture *capture)
{
    struct findings *findings = capture->findings;
    const struct survey *survey = &capture->survey;
    const struct proto_damage *damage = &survey->damage;
    const struct source *source = capture->pager.source;
    capture->is_damaged = damage->lost.count + damage->bad_text.count + damage->nul_tail.count > 0;
    capture->edits.name_the_unnamed = capture->is_damaged;
    if (was_copied_as_text(buffer_slice(&source->head), damage->lost.count > 0)) {
        findings_add(
            findings, RULE_TEXT_MODE_DAMAGE, ONCE, NULL,
            "the file was copied as text, which cannot be undone; copy it again in binary mode");
        return;
    }
    check_gzip(findings, source);
    check_nul_tail(findings, damage->nul_tail);
    findings_add(findings, RULE_INVALID_UTF8, damage->bad_text, "place",
                 "a name is not UTF-8, which makes the whole file unreadable");
    if (damage->lost.count > 0)
        findings_add(
            findings, RULE_TRUNCATED_XPLANE, (struct tally){1, 0, damage->lost.first}, NULL,
            "the file is cut short or malformed at byte %s: %s can be saved, %s of them without a "
            "name; copy it again if you can",
            say_number(damage->lost.first.offset).text,
            say_count(survey->events, "whole event").text, say_number(survey->unnamed_events).text);
    else if (survey->events == 0)
        findings_add(findings, RULE_NO_EVENTS, ONCE, NULL,
                     "the capture holds no events; check that host_tracer_level is not 0, and that "
                     "work ran while it was active");
    capture->usable = survey->events > 0;
}

static void check_steps_of_capture(struct capture *capture)
{
    struct findings *findings = capture->findings;
    const struct survey *survey = &capture->survey;
    if (survey->steps.count > 0) {
        if (!survey->is_grouped && !capture->is_legacy)
            findings_add(findings, RULE_UNGROUPED_STEPS, ONCE, NULL,
                         "the steps are not grouped yet, which only viewers on TensorFlow 2.11 or "
                         "older need");
        return;
    }
    struct tally rootless = {.count = survey->is_grouped ? 0 : survey->rootless_steps.count};
    struct finding *finding =
        findings_add(findings, RULE_STEP_NUM_WITHOUT_ROOT, rootless, "event",
                     "events have step_num but no _r=1, so the Profile tab says \"No step marker "
                     "observed\"; `tracefix repair --infer-steps` adds it");
    capture->edits.add_roots = finding && capture->options->infer_steps;
    finding_set_fixable(finding, capture->edits.add_roots);
    if (finding && (capture->edits.add_roots || !capture->options->required[RULE_NO_STEPS]))
        return;
    finding = findings_add(
        findings, RULE_NO_STEPS, ONCE, NULL,
        "there are no steps, so the Profile tab says \"No step marker observed\", though the trace "
        "viewer works; wrap each in tf.profiler.experimental.Trace(\"train\", step_num=i, _r=1) or "
        "jax.profiler.StepTraceAnnotation");
    /* A viewer may still derive steps from the devices. */
    if (survey->has_devices || capture->is_legacy)
        finding_soften(findings, finding, TRACEFIX_NOTE);
}

static void check_content(struct capture *capture)
{
    struct findings *findings = capture->findings;
    const struct survey *survey = &capture->survey;
    check_steps_of_capture(capture);
    if (survey->iterators == 0)
        findings_add(
            findings, RULE_NO_DATALOADER, ONCE, NULL,
            "there are no tf.data events; they need host_tracer_level=2, and JAX has none");
    if (survey->kernels > 0)
        return;
    bool idle_gpus = survey->has_gpu && survey->gpu_events == 0;
    struct finding *finding = findings_add(
        findings, RULE_NO_KERNELS, ONCE, NULL, "there are no GPU kernels; %s",
        survey->has_gpu ? "check that CUPTI loads, and that work ran during the capture"
                        : "the capture has no GPU in it");
    if (!idle_gpus)
        finding_soften(findings, finding, TRACEFIX_NOTE);
}

static void check_host_plane(struct capture *capture)
{
    const struct survey *survey = &capture->survey;
    if (survey->has_host)
        return;
    struct finding *finding = findings_add(
        capture->findings, RULE_NO_HOST_PLANE, ONCE, NULL,
        "there is no " HOST_PLANE " plane (\"Could not find host XPlane for tf data stats\"); %s",
        survey->has_old_host ? "it has the old name \"" OLD_HOST_PLANE "\""
                             : "copy the file again or capture again, or convert the rest with "
                               "`repair --for perfetto`");
    capture->edits.rename_host = finding && survey->has_old_host;
    finding_set_fixable(finding, survey->has_old_host);
    if (finding && !survey->has_old_host && capture->findings->target == TARGET_TENSORBOARD)
        capture->usable = false;
}

static void check_xspace(struct capture *capture)
{
    struct findings *findings = capture->findings;
    struct survey *survey = &capture->survey;
    uint64_t size = pager_whole_file(&capture->pager).end;
    if (capture->pager.source->gzip)
        findings_add(findings, RULE_COMPRESSED_XPLANE, ONCE, NULL,
                     "the xplane is gzipped, and the plugin cannot read that");
    findings_add(findings, RULE_PROFILER_ERROR, (struct tally){.count = survey->errors.count},
                 "error", "the profiler reported \"%s\"", buffer_text(&survey->errors.first));
    findings_add(findings, RULE_PROFILER_WARNING, (struct tally){.count = survey->warnings.count},
                 "warning", "the profiler reported \"%s\"", buffer_text(&survey->warnings.first));
    if (size > PROTOBUF_LIMIT &&
        findings_add(findings, RULE_OVERSIZED_XPLANE, ONCE, NULL,
                     "%s is past protobuf's limit of 2 GiB; convert it with `tracefix repair --for "
                     "perfetto`, or record fewer steps",
                     say_size(size).text))
        capture->usable = false;
}

bool capture_run(struct capture *capture)
{
    struct findings *findings = capture->findings;
    struct pager *pager = &capture->pager;
    if (findings->target == TARGET_UNSET)
        findings->target = TARGET_TENSORBOARD;
    if (!source_flatten(pager->source, pager->error) ||
        !(capture->is_legacy
              ? survey_legacy(pager, &capture->survey)
              : survey_xspace(pager, options_need_summary(capture->options), &capture->survey)))
        return false;
    if (findings->target == TARGET_HTA) {
        findings_add(findings, RULE_NOT_A_TRACE, ONCE, NULL,
                     "this is a TensorFlow or JAX capture, and HTA reads only PyTorch's traces");
        return true;
    }
    check_damage(capture);
    if (capture->usable)
        check_content(capture);
    if (!capture->is_legacy && !findings_get(findings, RULE_TEXT_MODE_DAMAGE)) {
        check_host_plane(capture);
        check_xspace(capture);
    }
    capture->blanks_tools = !capture->is_legacy &&
                            (!capture->usable || capture->is_damaged || !capture->survey.has_host);
    /* An old .trace is converted or copied, but never written again as protobuf. */
    bool can_write =
        capture->usable && (!capture->is_legacy || findings->target == TARGET_PERFETTO);
    VECTOR_EACH (struct finding, finding, &findings->all)
        finding->shown.fixable &= can_write;
    return true;
}

void capture_free(struct capture *capture)
{
    survey_free(&capture->survey);
    buffer_free(&capture->pager.page);
}
