
#include "import/file_names.h"
#include "logdir/layout.h"
#include "run/claim.h"
#include "run/in_place.h"
#include "run/journal_entries.h"
#include "run/output_names.h"
#include "run/publish.h"
#include "run/repair.h"
#include "run/twin.h"
#include "write/record.h"

static bool has_fixes(const struct findings *findings)
{
    VECTOR_EACH (const struct finding, finding, &findings->all)
        if (finding->shown.fixable)
            return true;
    return false;
}

static bool is_dry(const struct input_file *input)
{
    return options_of(input)->writing.dry_run;
}

/* A file that merely has such a name, and no record, is none of this repair's business. */
static bool remove_own(struct input_file *input, const char *path, bool is_part, uint64_t *kept)
{
    struct record record;
    enum replaceability replaceability;
    if (!record_read(path, &record, &input->error))
        return false;
    if (!record.found || record.is_part != is_part)
        return true;
    if (!retire_output(input, path, &replaceability))
        return false;
    *kept += replaceability > REPLACEABILITY_EXPENDABLE && replaceability != REPLACEABILITY_INPUT;
    return true;
}

/*
 * Removes what earlier repairs made of a named trace in another shape, which viewers would load
 * too. In a copy, the journal does that.
 */
static bool remove_superseded(struct input_file *input, bool is_for_plugin, size_t parts)
{
    const struct tracefix_options *options = options_of(input);
    if (options->writing.output || options->writing.in_place || input->entry->in_directory)
        return true;
    /* If the outputs got a number, these are the other shapes with the same one. */
    char *natural_whole = trace_path(input, is_for_plugin, 0);
    char *natural_part = trace_path(input, is_for_plugin, 1);
    char *whole = natural_whole ? numbered_path(natural_whole, input->outputs.number, false) : NULL;
    char *path = natural_part ? numbered_path(natural_part, input->outputs.number, false) : NULL;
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

/* Has a profile write the input's outputs. It is the input's own, or the xplane of a twin. */
static bool write_and_publish(struct input_file *input, struct profile *profile,
                              bool replaces_input)
{
    if (is_dry(input))
        return outputs_plan(input, NULL);
    size_t count = input->file->outputs.count;
    struct sink *sinks = calloc(MAX(count, 1), sizeof *sinks);
    if (!sinks)
        return fail_memory(&input->error);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = output_open(input, i, &sinks[i]);
    ok = ok && profile->format->repair(profile, sinks) &&
         outputs_publish(input, sinks, replaces_input);
    for (size_t i = 0; i < count; i++)
        staged_close(&sinks[i].file);
    free(sinks);
    return ok;
}

/* For a file that needs no change but, perhaps, of its place. */
static bool pass_on(struct input_file *input, char *path)
{
    input->outputs.is_linked = path && is_the_input(input, path);
    if (options_of(input)->writing.in_place && input->outputs.is_linked &&
        !input->entry->misplaced && strcmp(path_name(path), path_name(input->entry->path)) == 0) {
        input->file->outcome = OUTCOME_UNCHANGED;
        free(path);
        return true;
    }
    if (!output_add(input, path))
        return false;
    /* A link follows its input by itself, but what a viewer has cached beside it does not. */
    if (input->outputs.is_linked && input->outputs.is_unmodified) {
        input->file->outcome = OUTCOME_UP_TO_DATE;
        return true;
    }
    return is_dry(input) ? outputs_plan(input, input->entry->path) : output_link(input);
}

static bool repair_trace(struct input_file *input, const struct repair_outline *outline)
{
    const struct tracefix_options *options = options_of(input);
    struct file_report *file = input->file;
    bool is_for_plugin = file_is_pytorch(file) || viewer_of_file(file)->opens == OPENS_LOGDIR;
    size_t parts = options->edits.split > 0 ? outline->files : 0;
    if (options->writing.in_place && !has_fixes(&file->findings) && parts <= 1) {
        file->outcome = OUTCOME_UNCHANGED;
        return true;
    }
    for (size_t i = 0; i < outline->files; i++)
        if (!output_add(input, trace_path(input, is_for_plugin, parts > 0 ? i + 1 : 0)))
            return false;
    if (options->writing.output && !is_stream(file->outputs.items[0]))
        finding_set_fixable(check_file_name(&file->findings, path_name(options->writing.output),
                                            wants_gzip(input, 0), false),
                            false);
    return write_and_publish(input, &input->profile, !outline->is_conversion) &&
           remove_superseded(input, is_for_plugin, parts);
}

/* Whether the user chose the output's directory, so that tracefix cannot make it a session. */
static bool is_placed_by_user(const struct input_file *input)
{
    return options_of(input)->writing.output ||
           (options_of(input)->writing.in_place && !input->entry->in_directory);
}

/* Reports such an output of a host if TensorBoard will not find it. */
static void check_host_path(struct input_file *input)
{
    const char *output = options_of(input)->writing.output;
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

static bool repair_host(struct input_file *input, const struct repair_outline *outline)
{
    if (!outline->is_conversion && !input->profile.format->is_obsolete && is_placed_by_user(input))
        check_host_path(input);
    char *path = host_path(input, outline->suffix);
    if (outline->keeps_bytes)
        return pass_on(input, path);
    return output_add(input, path) &&
           write_and_publish(input, &input->profile, !outline->is_conversion);
}

static bool repair_profile(struct input_file *input)
{
    const struct format *format = input->profile.format;
    struct repair_outline outline = {0};
    if (!input->file->usable)
        return true;
    if (!format->outline_repair(&input->profile, &outline))
        return false;
    if (input->file->findings.failed)
        return fail_memory(&input->error);
    return outline.files == 0 ||
           (format->is_of_session ? repair_host : repair_trace)(input, &outline);
}

static bool make_twin_again(struct input_file *input)
{
    struct side_profile original;
    bool ok = load_original(&original, input);
    input->outputs.is_made_from_xplane = true;
    /* The output's record tells what was wrong with the twin. */
    original.profile.findings = &input->file->findings;
    if (ok && original.profile.is_usable)
        ok = output_add(input, trace_path(input, false, 0)) &&
             write_and_publish(input, &original.profile, true);
    side_profile_free(&original);
    return ok;
}

static bool repair_twin(struct input_file *input)
{
    const struct tracefix_options *options = options_of(input);
    bool is_readable = input->source.gzip || !source_is_compressed(&input->source);
    if (is_readable && !has_fixes(&input->file->findings) &&
        viewer_of(options->rules.target)->reads_xplane != XPLANE_AS_JSON && !options->edits.redact)
        return pass_on(input, trace_path(input, false, 0));
    return input->entry->xplane && !options->edits.redact ? make_twin_again(input)
                                                          : repair_profile(input);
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
    if (entry->role == ROLE_TWIN)
        return repair_twin(input);
    /* In a directory for HTA, another tool's trace would pass for rank 0. */
    if (entry->in_directory && file->usable &&
        viewer_of_file(file)->opens == OPENS_DIRECTORY_OF_RANKS && !file_is_pytorch(file)) {
        file->outcome = OUTCOME_LEFT_OUT;
        return true;
    }
    return repair_profile(input);
}

static bool bring_up_to_date(struct input_file *input)
{
    struct file_report *file = input->file;
    if (options_of(input)->writing.in_place && is_being_exported(input)) {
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
    if (!journal_entry_recall(input))
        return false;
    return file->outcome == OUTCOME_UP_TO_DATE ||
           (write_outputs(input) && journal_entry_settle(input));
}

static bool set_viewer_path(struct input_file *input)
{
    struct file_report *file = input->file;
    const struct entry *entry = input->entry;
    const char *output = file->outputs.count > 0 ? file->outputs.items[0] : file->path;
    bool is_by_product = file->role == ROLE_TWIN &&
                         viewer_of(options_of(input)->rules.target)->reads_xplane != XPLANE_AS_JSON;
    const struct finding *wrong_name = findings_get(&file->findings, RULE_FILE_NAME);
    bool is_misnamed = wrong_name && !wrong_name->shown.fixed;
    if (file->role == ROLE_COMPANION || is_by_product || is_misnamed || is_stream(output))
        return true;
    struct slice path = slice_of(entry->directory);
    if (viewer_of_file(file)->opens != OPENS_DIRECTORY_OF_RANKS && entry->in_directory)
        path = slice_of(input->invocation->inventory->logdirs.items[entry->logdir].output);
    else if (viewer_of_file(file)->opens == OPENS_FILE)
        path = slice_of(output);
    else if (file->facts.format && file->facts.format->is_of_session && is_placed_by_user(input))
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
        if (!options_of(input)->writing.in_place || !in_place_was_overtaken(input))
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
