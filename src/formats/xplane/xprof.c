#include "formats/xplane/xprof.h"

#include "base/text.h"
#include "check/file_rules.h"
#include "check/trace_rules.h"
#include "check/viewers.h"
#include "formats/xplane/xspace.h"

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

static void report_lost_part(struct host_file *file)
{
    const struct xspace_scan *scan = &file->scan;
    struct tally lost = scan->damage.lost;
    struct short_string unread = {""};
    if (lost.amount > 0)
        unread = format_short(", and %s of it cannot be read", format_size(lost.amount).text);
    findings_add(
        file->findings, RULE_TRUNCATED_XPLANE, (struct tally){1, 0, lost.first}, NULL,
        "the file is cut short or malformed at byte %s%s: %s can be saved, %s of them without a "
        "name; copy it again if you can",
        format_number(lost.first.offset).text, unread.text,
        format_count(scan->events, "whole event").text, format_number(scan->unnamed_events).text);
}

/* Why the file lacks events of some kind, given what would explain it in a whole one. */
static const char *why_absent(const struct host_file *file, const char *if_whole)
{
    return has_lost_part(file) ? "they may have been in the part that is lost" : if_whole;
}

static void check_damage(struct host_file *file)
{
    struct findings *findings = file->findings;
    const struct xspace_scan *scan = &file->scan;
    const struct proto_damage *damage = &scan->damage;
    const struct source *source = file->stream.source;
    file->is_damaged = damage->lost.count + damage->bad_text.count + damage->nul_tail.count > 0;
    file->edits.name_the_unnamed = file->is_damaged;
    if (was_copied_as_text(buffer_slice(&source->head), damage->lost.count > 0)) {
        findings_add(
            findings, RULE_TEXT_MODE_DAMAGE, ONCE, NULL,
            "the file was copied as text, which cannot be undone; copy it again in binary mode");
        return;
    }
    check_compression(findings, source);
    check_nul_tail(findings, damage->nul_tail);
    findings_add(findings, RULE_INVALID_UTF8, damage->bad_text, "place",
                 "a name is not UTF-8, which makes the whole file unreadable");
    if (has_lost_part(file))
        report_lost_part(file);
    else if (scan->events == 0)
        findings_add(findings, RULE_NO_EVENTS, ONCE, NULL,
                     "the capture holds no events; check that host_tracer_level is not 0, and that "
                     "work ran while it was active");
    /* Without names it has no steps, and xprof shows only the steps that all hosts have. */
    bool spoils_steps = scan->unnamed_events == scan->events && file->has_other_hosts &&
                        viewer_of(findings->target)->reads_xplane == XPLANE_AS_IT_IS;
    file->usable = scan->events > 0 && !spoils_steps;
}

/* xprof groups events into steps itself, unless the writer has done that (group_events.cc). */
static void check_grouping(struct host_file *file)
{
    struct findings *findings = file->findings;
    if (file->scan.is_grouped || file->is_obsolete)
        return;
    file->edits.hide_loops = findings_add(
        findings, RULE_STEPS_AROUND_LOOP, (struct tally){.count = file->scan.has_graph_loop}, NULL,
        "a graph runs a while loop inside the steps, as with Keras's steps_per_execution, and the "
        "Profile tab then shows no steps");
    findings_add(findings, RULE_UNGROUPED_STEPS, ONCE, NULL,
                 "the steps are not grouped yet, which only viewers on TensorFlow 2.11 or older "
                 "need");
}

static void check_steps(struct host_file *file)
{
    struct findings *findings = file->findings;
    const struct xspace_scan *scan = &file->scan;
    struct tally rootless = {.count =
                                 scan->is_grouped || scan->steps > 0 ? 0 : scan->rootless_steps};
    file->edits.add_roots =
        findings_add(findings, RULE_STEP_NUM_WITHOUT_ROOT, rootless, "event",
                     "events have step_num but no _r=1, so the Profile tab says \"No step marker "
                     "observed\"");
    if (scan->steps > 0 || file->edits.add_roots) {
        check_grouping(file);
        return;
    }
    struct finding *finding = findings_add(
        findings, RULE_NO_STEPS, ONCE, NULL,
        "there are no steps, so the Profile tab says \"No step marker observed\", though the trace "
        "viewer works; %s",
        why_absent(file, "wrap each in tf.profiler.experimental.Trace(\"train\", step_num=i, "
                         "_r=1) or jax.profiler.StepTraceAnnotation"));
    /* A viewer may still derive steps from the devices. */
    if (scan->has_devices || file->is_obsolete)
        finding_soften(findings, finding, TRACEFIX_NOTE);
}

static void check_content(struct host_file *file)
{
    struct findings *findings = file->findings;
    const struct xspace_scan *scan = &file->scan;
    check_steps(file);
    if (scan->iterators == 0 && !scan->has_input_stages)
        findings_add(findings, RULE_NO_DATALOADER, ONCE, NULL, "there are no tf.data events; %s",
                     why_absent(file, "they need host_tracer_level=2, and JAX has none"));
    if (scan->kernels_in_command_buffers * 2 > scan->kernels)
        findings_add(findings, RULE_COMMAND_BUFFERS,
                     (struct tally){.count = scan->kernels_in_command_buffers}, "kernel",
                     "most kernels ran in XLA's command buffers, so the row of XLA operations "
                     "shows only command_buffer; to see them, record with "
                     "XLA_FLAGS=--xla_gpu_enable_command_buffer=");
    if (scan->kernels > 0)
        return;
    bool idle_gpus = scan->has_gpu && scan->gpu_events == 0;
    const char *reason =
        scan->has_gpu
            ? "check that the GPU's tracing library loads, and that work ran during the capture"
            : "the capture has no GPU in it";
    struct finding *finding =
        findings_add(findings, RULE_NO_KERNELS, ONCE, NULL, "there are no GPU kernels; %s",
                     why_absent(file, reason));
    if (!idle_gpus)
        finding_soften(findings, finding, TRACEFIX_NOTE);
}

static void check_host_plane(struct host_file *file)
{
    const struct xspace_scan *scan = &file->scan;
    if (scan->has_host)
        return;
    struct finding *finding = findings_add(
        file->findings, RULE_NO_HOST_PLANE, ONCE, NULL,
        "there is no " HOST_PLANE " plane (\"Could not find host XPlane for tf data stats\"); %s",
        scan->has_old_host ? "it has the old name \"" OLD_HOST_PLANE "\""
                           : "copy the file again or capture again, or convert the rest with "
                             "`repair --for perfetto`");
    file->edits.rename_host = finding && scan->has_old_host;
    finding_set_fixable(finding, scan->has_old_host);
    if (finding && !scan->has_old_host &&
        viewer_of(file->findings->target)->reads_xplane == XPLANE_AS_IT_IS)
        file->usable = false;
}

static void check_xspace(struct host_file *file)
{
    struct findings *findings = file->findings;
    struct xspace_scan *scan = &file->scan;
    uint64_t size = stream_whole_file(&file->stream).end;
    if (source_is_compressed(file->stream.source))
        findings_add(findings, RULE_COMPRESSED_XPLANE, ONCE, NULL,
                     "the xplane is compressed, and the plugin cannot read that");
    file->edits.rename_repeated = findings_add(
        findings, RULE_JOINED_XPLANES, (struct tally){.count = scan->repeated_planes}, "plane",
        "the xplanes of several processes were joined, so planes repeat their names "
        "or ids, and viewers draw several devices as one");
    findings_add(findings, RULE_PROFILER_ERROR, (struct tally){.count = scan->errors.count},
                 "error", "the profiler reported \"%s\"", buffer_text(&scan->errors.first));
    /* `tracefix record` adds this warning last, so it is the first only if it is alone. */
    if (slice_is(buffer_slice(&scan->warnings.first), "[OutOfMemory]"))
        report_unrecorded_failure(findings);
    else
        findings_add(findings, RULE_PROFILER_WARNING, (struct tally){.count = scan->warnings.count},
                     "warning", "the profiler reported \"%s\"", buffer_text(&scan->warnings.first));
    if (size > PROTOBUF_LIMIT &&
        findings_add(findings, RULE_OVERSIZED_XPLANE, ONCE, NULL,
                     "%s is past protobuf's limit of 2 GiB; convert it with `tracefix repair --for "
                     "perfetto`, or record fewer steps",
                     format_size(size).text))
        file->usable = false;
}

void check_for_xprof(struct host_file *file)
{
    struct findings *findings = file->findings;
    if (findings->target == TARGET_UNSET)
        findings->target = TARGET_TENSORBOARD;
    const struct viewer *viewer = viewer_of(findings->target);
    if (viewer->reads_xplane == XPLANE_NEVER) {
        findings_add(findings, RULE_NOT_A_TRACE, ONCE, NULL,
                     "this is a TensorFlow or JAX capture, and %s reads only PyTorch's traces",
                     viewer->title);
        return;
    }
    check_damage(file);
    if (file->usable)
        check_content(file);
    if (!file->is_obsolete && !findings_get(findings, RULE_TEXT_MODE_DAMAGE)) {
        check_host_plane(file);
        check_xspace(file);
    }
    if (file->scan.holds_credentials)
        report_masked_credentials(findings);
    file->blanks_tools =
        !file->is_obsolete && (!file->usable || file->is_damaged || !file->scan.has_host);
    /* An old .trace is converted or copied, but never written again as protobuf. */
    bool can_write = file->usable && (!file->is_obsolete || viewer->reads_xplane == XPLANE_AS_JSON);
    VECTOR_EACH (struct finding, finding, &findings->all)
        finding->shown.fixable &= can_write;
}

bool needs_edits(const struct host_file *file)
{
    struct salvage_edits edits = file->edits;
    return file->is_damaged || edits.rename_host || edits.add_roots || edits.hide_loops ||
           edits.rename_repeated;
}
