/* Repairing one file: choosing its outputs, and the way to make them. */
#include "check/size.h"
#include "check/viewer/viewer.h"
#include "import/file_names.h"
#include "logdir/layout.h"
#include "run/claim.h"
#include "run/in_place.h"
#include "run/output_names.h"
#include "run/process_ranks.h"
#include "run/publish.h"
#include "run/receipts.h"
#include "write/record.h"
#include "write/redaction.h"
#include "write/rewrite.h"
#include "write/tf1_to_json.h"
#include "write/xplane_salvage.h"
#include "write/xplane_to_json.h"

static bool has_fixes(const struct findings *findings)
{
    VECTOR_EACH (const struct finding, finding, &findings->all)
        if (finding->shown.fixable)
            return true;
    return false;
}

static bool is_dry(const struct input_file *input)
{
    return options_of(input)->dry_run;
}

/* A file that merely has such a name, and no record, is none of this repair's business. */
static bool remove_own(struct input_file *input, const char *path, bool is_part, uint64_t *kept)
{
    struct record record;
    enum standing standing;
    if (!record_read(path, &record, &input->error))
        return false;
    if (!record.found || record.is_part != is_part)
        return true;
    if (!retire_output(input, path, &standing))
        return false;
    *kept += standing > STANDING_EXPENDABLE && standing != STANDING_INPUT;
    return true;
}

/*
 * Removes what earlier repairs made of a named trace in another shape, which viewers would load
 * too. In a copy, the journal does that.
 */
static bool remove_superseded(struct input_file *input, bool is_for_plugin, size_t parts)
{
    const struct tracefix_options *options = options_of(input);
    if (options->output || options->in_place || input->entry->in_directory)
        return true;
    /* If the outputs got a number, these are the other shapes with the same one. */
    char *natural_whole = trace_path(input, is_for_plugin, 0);
    char *natural_part = trace_path(input, is_for_plugin, 1);
    char *whole = natural_whole ? numbered_path(natural_whole, input->number, false) : NULL;
    char *path = natural_part ? numbered_path(natural_part, input->number, false) : NULL;
    uint64_t kept = 0;
    bool ok = (whole && path) || fail_memory(&input->error);
    ok = ok && (parts == 0 || remove_own(input, whole, false, &kept));
    /* Every number is tried, since someone may have deleted a part in the middle. */
    for (size_t part = parts + 1; ok && part <= MAX_PARTS; part++) {
        renumber_part(path, part);
        ok = remove_own(input, path, true, &kept);
    }
    findings_add(&input->file->findings, RULE_OUTPUT_KEPT, (struct tally){.count = kept}, NULL,
                 "kept %s of the same name, which cannot be made again; viewers will load %s too",
                 format_count(kept, "earlier output").text, kept == 1 ? "it" : "them");
    free(natural_whole);
    free(natural_part);
    free(whole);
    free(path);
    return ok;
}

static bool write_trace(struct input_file *input, const struct selection *selection,
                        uint64_t *largest)
{
    size_t count = selection->windows.count;
    struct sink *sinks = calloc(MAX(count, 1), sizeof *sinks);
    if (!sinks)
        return fail_memory(&input->error);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = output_open(input, i, &sinks[i]);
    ok = ok && rewrite_run(&input->repair, selection, sinks) && outputs_publish(input, sinks, true);
    *largest = 0;
    for (size_t i = 0; i < count; i++) {
        *largest = MAX(*largest, sinks[i].size);
        staged_close(&sinks[i].file);
    }
    free(sinks);
    return ok;
}

static bool repair_selection(struct input_file *input, const struct selection *selection)
{
    const struct tracefix_options *options = options_of(input);
    struct json_check *check = &input->check;
    struct file_report *file = input->file;
    bool is_for_plugin = is_pytorch(check) || viewer_of_file(file)->opens == OPENS_LOGDIR;
    size_t parts = options->split > 0 ? selection->windows.count : 0;
    if (file->findings.failed)
        return fail_memory(&input->error);
    if (options->in_place && !has_fixes(&file->findings) && parts <= 1) {
        file->outcome = OUTCOME_UNCHANGED;
        return true;
    }
    for (size_t i = 0; i < selection->windows.count; i++)
        if (!output_add(input, trace_path(input, is_for_plugin, parts > 0 ? i + 1 : 0)))
            return false;
    if (options->output && !is_stream(file->outputs.items[0]))
        finding_set_fixable(check_file_name(input, options->output, wants_gzip(input, 0)), false);
    if (is_dry(input))
        return outputs_plan(input, NULL) && remove_superseded(input, is_for_plugin, parts);

    uint64_t largest = 0;
    if (!write_trace(input, selection, &largest) || !remove_superseded(input, is_for_plugin, parts))
        return false;
    if (parts > 0 && largest > options->split)
        findings_add(
            &file->findings, RULE_TOO_LARGE, ONCE, NULL,
            "one step alone takes %s, more than --split allows; --drop can make it smaller",
            format_size(largest).text);
    else
        check_size(check, largest);
    return true;
}

static bool repair_trace(struct input_file *input)
{
    struct selection selection = {0};
    bool ok = rewrite_plan(&input->repair, &selection) &&
              (selection.windows.count == 0 || repair_selection(input, &selection));
    free(selection.windows.items);
    return ok;
}

/* Writes the input's only output as the timeline of a capture, which may be another input's. */
static bool write_timeline(struct input_file *input, struct capture *capture, bool replaces_input)
{
    if (is_dry(input))
        return outputs_plan(input, NULL);
    struct buffer record = {0};
    struct sink sink = {0};
    record_write(&record, &input->file->findings, NULL, EMPTY_SLICE);
    bool ok = (!record.failed || fail_memory(&input->error)) && output_open(input, 0, &sink) &&
              (capture->is_tf1 ? tf1_trace_to_json(&capture->stream, buffer_slice(&record), &sink)
                               : xspace_to_json(&capture->stream, &capture->scan,
                                                buffer_slice(&record), &sink)) &&
              source_unchanged(capture->stream.source, &input->error) &&
              outputs_publish(input, &sink, replaces_input);
    staged_close(&sink.file);
    buffer_free(&record);
    return ok;
}

/* For a file that needs no change but, perhaps, of its place. */
static bool pass_on(struct input_file *input, char *path)
{
    input->is_linked = path && is_the_input(input, path);
    if (options_of(input)->in_place && input->is_linked && !input->entry->misplaced &&
        strcmp(path_name(path), path_name(input->entry->path)) == 0) {
        input->file->outcome = OUTCOME_UNCHANGED;
        free(path);
        return true;
    }
    if (!output_add(input, path))
        return false;
    /* A link follows its input by itself, but what a viewer has cached beside it does not. */
    if (input->is_linked && input->is_unmodified) {
        input->file->outcome = OUTCOME_UP_TO_DATE;
        return true;
    }
    return is_dry(input) ? outputs_plan(input, input->entry->path) : output_link(input);
}

static bool salvage_capture(struct input_file *input)
{
    struct capture *capture = &input->capture;
    uint64_t size = 0;
    if (!output_add(input, capture_path(input, XPLANE_SUFFIX)))
        return false;
    if (is_dry(input))
        return outputs_plan(input, NULL);
    struct sink sink = {0};
    bool ok = output_open(input, 0, &sink) &&
              xspace_salvage(&capture->stream, &capture->scan, capture->edits, &sink, &size) &&
              source_unchanged(&input->source, &input->error) &&
              outputs_publish(input, &sink, true);
    staged_close(&sink.file);
    return ok;
}

/* In a logdir, captures lie beside the traces that such options are meant for. */
static void report_unapplied_options(struct input_file *input)
{
    const struct tracefix_options *options = options_of(input);
    const char *option = options->has_steps   ? "--steps"
                         : options->dropped   ? "--drop"
                         : options->lean      ? "--lean"
                         : options->split > 0 ? "--split"
                         : options->rank >= 0 ? "--rank"
                                              : NULL;
    if (option)
        findings_add(&input->file->findings, RULE_OPTION_NOT_APPLIED, ONCE, NULL,
                     "%s works on PyTorch's JSON traces, so this capture is passed on whole",
                     option);
}

/* Whether the user chose the output's directory, so that tracefix cannot make it a session. */
static bool is_placed_by_user(const struct input_file *input)
{
    return options_of(input)->output ||
           (options_of(input)->in_place && !input->entry->in_directory);
}

/* Reports such an output of a capture if TensorBoard will not find it. */
static void check_capture_path(struct input_file *input)
{
    const char *output = options_of(input)->output;
    bool has_right_name = !output || name_is_xplane(path_name(output), false);
    if ((output && is_stream(output)) ||
        (has_right_name && layout_of(slice_of(input->entry->directory)).is_session))
        return;
    finding_set_fixable(findings_add(&input->file->findings, RULE_FILE_NAME, ONCE, NULL,
                                     "TensorBoard loads a capture only as RUN/" SESSIONS
                                     "/SESSION/HOST" XPLANE_SUFFIX
                                     "; a repair without %s puts it there",
                                     output ? "-o" : "--in-place"),
                        false);
}

static bool repair_capture(struct input_file *input)
{
    const struct tracefix_options *options = options_of(input);
    struct capture *capture = &input->capture;
    if (options_select(options) && !input->entry->in_directory)
        return fail(&input->error, "--steps, --drop, --lean and --split work on JSON traces, not "
                                   "on a TensorFlow or JAX capture");
    if (options->rank >= 0 && !input->entry->in_directory)
        return fail(&input->error,
                    "--rank works on JSON traces, not on a TensorFlow or JAX capture");
    if (options->redact)
        return fail(&input->error,
                    "--redact works on JSON traces, so this capture was not written; convert it "
                    "with `tracefix repair --for perfetto`, and redact the result");
    report_unapplied_options(input);
    if (viewer_of_file(input->file)->reads_xplane == XPLANE_AS_JSON)
        return output_add(input, capture_path(input, ".trace.json.gz")) &&
               write_timeline(input, capture, false);
    bool can_link = S_ISREG(input->status.st_mode) && !options->output;
    if (capture->is_tf1)
        return can_link ? pass_on(input, capture_path(input, ".trace"))
                        : fail(&input->error, "no TensorBoard of today shows an old .trace; "
                                              "convert it with --for perfetto");
    if (is_placed_by_user(input))
        check_capture_path(input);
    bool changes = capture_needs_edits(capture) || source_is_compressed(&input->source);
    return changes || !can_link ? salvage_capture(input)
                                : pass_on(input, capture_path(input, XPLANE_SUFFIX));
}

static bool regenerate_json(struct input_file *input)
{
    struct source source;
    struct trace trace = {0};
    struct findings unreported = {.options = options_of(input), .target = TARGET_PERFETTO};
    struct capture capture = {options_of(input), &unreported, .stream = {&source, &input->error}};
    bool ok = source_open_either(&source, input->entry->xplane, input->entry->packed_xplane,
                                 &input->job->meter, &input->error) &&
              capture_import(&capture, &(struct import_options){input->threads}, &trace);
    trace_free(&trace);
    if (ok)
        capture_check(&capture);
    input->is_made_from_xplane = true;
    if (ok && capture.usable)
        ok =
            output_add(input, trace_path(input, false, 0)) && write_timeline(input, &capture, true);
    ok = ok && (!unreported.failed || fail_memory(&input->error));
    capture_free(&capture);
    findings_free(&unreported);
    source_close(&source);
    return ok;
}

static bool repair_capture_json(struct input_file *input)
{
    const struct tracefix_options *options = options_of(input);
    bool is_readable = input->source.gzip || !source_is_compressed(&input->source);
    if (is_readable && !has_fixes(&input->file->findings) &&
        viewer_of(options->target)->reads_xplane != XPLANE_AS_JSON && !options->redact)
        return pass_on(input, trace_path(input, false, 0));
    if (input->entry->xplane && !options->redact)
        return regenerate_json(input);
    if (!input->file->usable)
        return true;
    struct selection selection = {0};
    bool ok = (!options->redact || redaction_plan(&input->repair)) &&
              (selection_of_all(&selection) || fail_memory(&input->error)) &&
              repair_selection(input, &selection);
    free(selection.windows.items);
    return ok;
}

static bool write_outputs(struct input_file *input)
{
    const struct entry *entry = input->entry;
    struct file_report *file = input->file;
    if (entry->role == ROLE_COMPANION)
        return pass_on(input, path_join(slice_of(entry->directory), path_name(entry->path)));
    if (!input_examine(input))
        return false;
    input_take_given_rank(input);
    /* A plan that lacks a finding for want of memory would give a wrong output. */
    if (file->findings.failed)
        return fail_memory(&input->error);
    if (entry->role == ROLE_CAPTURE_JSON)
        return repair_capture_json(input);
    /* In a directory for HTA, another tool's trace would pass for rank 0. */
    if (entry->in_directory && file->usable &&
        viewer_of_file(file)->opens == OPENS_DIRECTORY_OF_RANKS && !file_is_pytorch(file)) {
        file->outcome = OUTCOME_LEFT_OUT;
        return true;
    }
    return !file->usable || (is_protobuf(file) ? repair_capture(input) : repair_trace(input));
}

static bool bring_up_to_date(struct input_file *input)
{
    struct file_report *file = input->file;
    if (options_of(input)->in_place && is_being_exported(input)) {
        file->outcome = OUTCOME_LEFT_OUT;
        finding_set_fixable(
            findings_add(&file->findings, RULE_LEFTOVER_TMP, ONCE, NULL,
                         "it changed in the last %d minutes, so its export may still be running, "
                         "and it was left alone; a repair without --in-place reads it now",
                         EXPORT_QUIET_TIME / 60),
            false);
        return true;
    }
    if (input->entry->clash)
        return fail(&input->error, "%s", input->entry->clash);
    if (!receipt_recall(input))
        return false;
    return file->outcome == OUTCOME_UP_TO_DATE || (write_outputs(input) && receipt_settle(input));
}

static bool set_viewer_path(struct input_file *input)
{
    struct file_report *file = input->file;
    const struct entry *entry = input->entry;
    const char *output = file->outputs.count > 0 ? file->outputs.items[0] : file->path;
    bool is_by_product = file->role == ROLE_CAPTURE_JSON &&
                         viewer_of(options_of(input)->target)->reads_xplane != XPLANE_AS_JSON;
    const struct finding *wrong_name = findings_get(&file->findings, RULE_FILE_NAME);
    bool is_misnamed = wrong_name && !wrong_name->shown.fixed;
    if (file->role == ROLE_COMPANION || is_by_product || is_misnamed || is_stream(output))
        return true;
    struct slice path = slice_of(entry->directory);
    if (viewer_of_file(file)->opens != OPENS_DIRECTORY_OF_RANKS && entry->in_directory)
        path = slice_of(input->job->inventory->logdirs.items[entry->logdir].output);
    else if (viewer_of_file(file)->opens == OPENS_FILE)
        path = slice_of(output);
    else if (is_protobuf(file) && is_placed_by_user(input))
        path = layout_of(path).run; /* TensorBoard finds nothing from inside a session */
    file->viewer_path = path.size > 0 ? strndup(path.at, path.size) : strdup(".");
    return file->viewer_path || fail_memory(&input->error);
}

bool input_repair(struct input_file *input)
{
    struct file_report *file = input->file;
    if (!bring_up_to_date(input)) {
        string_list_free(&file->outputs);
        file->outcome = OUTCOME_NONE;
        if (!options_of(input)->in_place || !in_place_was_overtaken(input))
            return false;
        file->outcome = OUTCOME_UNCHANGED;
        input->error = (struct error){0};
        findings_free(&file->findings);
        return true;
    }
    if (file->outcome == OUTCOME_NONE || file->outcome == OUTCOME_LEFT_OUT)
        return true;
    VECTOR_EACH (struct finding, finding, &file->findings.all)
        finding->shown.fixed = finding->shown.fixable;
    return set_viewer_path(input);
}
