/* Repairing one file: choosing its outputs, and the way to make them. */
#include <unistd.h>

#include "base/text.h"
#include "logdir/layout.h"
#include "repair/record.h"
#include "repair/rewrite.h"
#include "run/destination.h"
#include "trace/naming.h"
#include "xplane/timeline.h"

static const struct tracefix_options *options_of(const struct subject *subject)
{
    return subject->job->options;
}

static struct slice stem_of(const struct subject *subject)
{
    struct slice stem = name_stem(path_name(subject->entry->path));
    return slice_is(stem, "-") ? slice_of("stdin") : stem.size > 0 ? stem : slice_of("trace");
}

/* The output for a JSON trace; with a `part` from 1 up, that part of it. */
static char *trace_path(const struct subject *subject, bool is_for_plugin, size_t part)
{
    if (options_of(subject)->output)
        return strdup(options_of(subject)->output);
    if (subject->entry->role == ROLE_CAPTURE_JSON)
        return path_join(slice_of(subject->entry->directory), path_name(subject->entry->path));
    struct slice stem = stem_of(subject);
    /* The plugin takes the digits before the suffix as a worker's span, and sorts them as text. */
    struct phrase number =
        part == 0 ? (struct phrase){""} : say("%s%03zu", stem_span(stem).size > 0 ? "" : ".", part);
    char *name = string_printf("%.*s%s%s.gz", SLICE_ARGS(stem), number.text,
                               is_for_plugin ? PLUGIN_SUFFIX : ".json");
    char *path = name ? path_join(slice_of(subject->entry->directory), name) : NULL;
    free(name);
    return path;
}

static bool wants_gzip(const char *path)
{
    struct slice name = slice_of(path);
    return slice_strip(&name, ".gz");
}

static bool has_fixes(const struct findings *findings)
{
    VECTOR_EACH (const struct finding, finding, &findings->all)
        if (finding->shown.fixable)
            return true;
    return false;
}

/* Settles the outcome where nothing has to be written. False if something has. */
static bool is_settled(struct subject *subject, bool up_to_date)
{
    struct file_report *file = subject->file;
    file->outcome = up_to_date                     ? OUTCOME_UP_TO_DATE
                    : options_of(subject)->dry_run ? OUTCOME_PLANNED
                                                   : OUTCOME_WRITTEN;
    return file->outcome != OUTCOME_WRITTEN;
}

/* Removes what earlier repairs made of this input in another shape, which viewers would load too.
 */
static void remove_superseded(struct subject *subject, bool is_for_plugin, size_t parts)
{
    const struct tracefix_options *options = options_of(subject);
    if (options->output || options->in_place || subject->entry->role != ROLE_TRACE)
        return;
    for (size_t part = parts > 0 ? 0 : 1; part <= MAX_PARTS; part = MAX(part, parts) + 1) {
        char *path = trace_path(subject, is_for_plugin, part);
        struct record record = path && !destination_is_input(subject, path)
                                   ? record_read(path, options)
                                   : (struct record){0};
        bool removed = path && record.found && record.is_part == (part > 0) && unlink(path) == 0;
        free(path);
        if (!removed && part > 0)
            break;
    }
}

static bool write_trace(struct subject *subject, const struct selection *selection,
                        uint64_t *largest)
{
    size_t count = selection->windows.count;
    struct sink *sinks = calloc(MAX(count, 1), sizeof *sinks);
    if (!sinks)
        return fail_memory(&subject->error);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = destination_open(subject, i, wants_gzip(subject->file->outputs.items[i]), &sinks[i]);
    ok = ok && rewrite_run(&subject->analysis, selection, sinks) &&
         destination_publish(subject, sinks, true);
    *largest = 0;
    for (size_t i = 0; i < count; i++) {
        *largest = MAX(*largest, sinks[i].size);
        sink_close(&sinks[i]);
    }
    free(sinks);
    return ok;
}

static bool deliver_selection(struct subject *subject, const struct selection *selection)
{
    const struct tracefix_options *options = options_of(subject);
    struct analysis *analysis = &subject->analysis;
    struct file_report *file = subject->file;
    bool is_for_plugin = is_pytorch(analysis) || file->findings.target == TARGET_TENSORBOARD;
    size_t parts = options->split > 0 ? selection->windows.count : 0;
    if (options->in_place && !has_fixes(&file->findings) && parts <= 1) {
        file->outcome = OUTCOME_UNCHANGED;
        return true;
    }
    for (size_t i = 0; i < selection->windows.count; i++)
        if (!destination_claim(subject, trace_path(subject, is_for_plugin, parts > 0 ? i + 1 : 0),
                               CONTENT_JSON))
            return false;
    if (options->output && strcmp(options->output, "-") != 0 &&
        !slice_starts(slice_of(options->output), "/dev/"))
        finding_set_fixable(check_file_name(subject, options->output, wants_gzip(options->output)),
                            false);
    if (is_settled(subject, false))
        return true;

    uint64_t largest = 0;
    if (!write_trace(subject, selection, &largest))
        return false;
    remove_superseded(subject, is_for_plugin, parts);
    if (parts > 0 && largest > options->split)
        findings_add(
            &file->findings, RULE_TOO_LARGE, ONCE, NULL,
            "one step alone takes %s, more than --split allows; --drop can make it smaller",
            say_size(largest).text);
    else
        check_size(analysis, largest);
    return true;
}

static bool deliver_trace(struct subject *subject)
{
    struct selection selection = {0};
    bool ok = rewrite_plan(&subject->analysis, &selection) &&
              (selection.windows.count == 0 || deliver_selection(subject, &selection));
    free(selection.windows.items);
    return ok;
}

/* Writes the subject's only output as the timeline of a capture, which may be another subject's. */
static bool write_timeline(struct subject *subject, struct capture *capture, bool retire)
{
    struct buffer record = {0};
    struct sink sink = {0};
    record_write(&record, &subject->file->findings, PRODUCER_TENSORFLOW, EMPTY_SLICE);
    bool ok =
        (!record.failed || fail_memory(&subject->error)) &&
        destination_open(subject, 0, wants_gzip(subject->file->outputs.items[0]), &sink) &&
        (capture->is_legacy ? timeline_from_legacy(&capture->pager, buffer_slice(&record), &sink)
                            : timeline_from_xspace(&capture->pager, &capture->survey,
                                                   buffer_slice(&record), &sink)) &&
        source_unchanged(capture->pager.source, &subject->error) &&
        destination_publish(subject, &sink, retire);
    sink_close(&sink);
    buffer_free(&record);
    return ok;
}

static char *capture_path(const struct subject *subject, const char *suffix)
{
    if (options_of(subject)->output)
        return strdup(options_of(subject)->output);
    struct slice host = name_stem(path_name(subject->entry->path));
    if (host.size == 0 || slice_is(host, "-")) {
        /* The name comes from inside the file, so only what is plainly a host's name is taken. */
        host = buffer_slice(&subject->capture.survey.hostname.first);
        size_t plain = 0;
        while (plain < MIN(host.size, 64) &&
               (is_letter(host.at[plain]) || is_digit(host.at[plain]) ||
                (plain > 0 && is_one_of(host.at[plain], "-._"))))
            plain++;
        host = plain > 0 ? (struct slice){host.at, plain} : slice_of("localhost");
    }
    /* A capture that was given by name still needs a session, or the plugin will not find it. */
    bool needs_session = !subject->entry->in_directory && !options_of(subject)->in_place &&
                         subject->file->findings.target == TARGET_TENSORBOARD;
    struct layout layout = layout_of(path_parent(slice_of(subject->entry->path)));
    struct slice session = !needs_session      ? EMPTY_SLICE
                           : layout.is_session ? layout.below
                                               : slice_of(SESSIONS "/" FALLBACK_SESSION);
    char *name = string_printf("%.*s%s%.*s%s", SLICE_ARGS(session), needs_session ? "/" : "",
                               SLICE_ARGS(host), suffix);
    char *path = name ? path_join(slice_of(subject->entry->directory), name) : NULL;
    free(name);
    return path;
}

/* For a file that needs no change but, perhaps, of its place. */
static bool deliver_as_it_is(struct subject *subject, char *path)
{
    if (options_of(subject)->in_place && path && destination_is_input(subject, path)) {
        subject->file->outcome = OUTCOME_UNCHANGED;
        free(path);
        return true;
    }
    if (path && !options_of(subject)->output &&
        destination_is_fresh(subject, path, subject->status.st_size)) {
        is_settled(subject, true);
        return string_list_add(&subject->file->outputs, path) || fail_memory(&subject->error);
    }
    return destination_claim(subject, path, CONTENT_OTHER) &&
           (is_settled(subject, false) || destination_link(subject));
}

static bool deliver_salvage(struct subject *subject)
{
    struct capture *capture = &subject->capture;
    char *path = capture_path(subject, XPLANE_SUFFIX);
    uint64_t size = 0;
    bool fresh =
        path && !options_of(subject)->in_place && destination_is_fresh(subject, path, -1) &&
        xspace_salvage(&capture->pager, &capture->survey, capture->edits, NULL, &size) &&
        destination_is_fresh(subject, path, (int64_t)size) && !destination_is_input(subject, path);
    if (!destination_claim(subject, path, CONTENT_OTHER))
        return false;
    if (is_settled(subject, fresh))
        return true;
    struct sink sink = {0};
    bool ok = destination_open(subject, 0, wants_gzip(subject->file->outputs.items[0]), &sink) &&
              xspace_salvage(&capture->pager, &capture->survey, capture->edits, &sink, &size) &&
              source_unchanged(&subject->source, &subject->error) &&
              destination_publish(subject, &sink, true);
    sink_close(&sink);
    return ok;
}

static bool deliver_capture(struct subject *subject)
{
    const struct tracefix_options *options = options_of(subject);
    struct capture *capture = &subject->capture;
    if (options_select(options) && !subject->entry->in_directory)
        return fail(
            &subject->error,
            "--steps, --drop and --split work on JSON traces, not on a TensorFlow or JAX capture");
    if (subject->file->findings.target == TARGET_PERFETTO)
        return destination_claim(subject, capture_path(subject, ".trace.json.gz"), CONTENT_JSON) &&
               (is_settled(subject, false) || write_timeline(subject, capture, false));
    bool can_link = S_ISREG(subject->status.st_mode) && !options->output;
    if (capture->is_legacy)
        return can_link ? deliver_as_it_is(subject, capture_path(subject, ".trace"))
                        : fail(&subject->error, "no TensorBoard of today shows an old .trace; "
                                                "convert it with --for perfetto");
    bool changes = capture->is_damaged || capture->edits.rename_host || capture->edits.add_roots ||
                   subject->source.gzip;
    return changes || !can_link ? deliver_salvage(subject)
                                : deliver_as_it_is(subject, capture_path(subject, XPLANE_SUFFIX));
}

static bool regenerate_json(struct subject *subject)
{
    struct source source;
    struct findings unreported = {.options = options_of(subject), .target = TARGET_PERFETTO};
    struct capture capture = {options_of(subject), &unreported,
                              .pager = {&source, &subject->error}};
    bool ok = source_open(&source, subject->entry->xplane, false, &subject->job->meter,
                          &subject->error) &&
              capture_run(&capture);
    if (ok && capture.usable)
        ok = destination_claim(subject, trace_path(subject, false, 0), CONTENT_JSON) &&
             (is_settled(subject, false) || write_timeline(subject, &capture, true));
    capture_free(&capture);
    findings_free(&unreported);
    source_close(&source);
    return ok;
}

static bool deliver_capture_json(struct subject *subject)
{
    if (!has_fixes(&subject->file->findings) && options_of(subject)->target != TARGET_PERFETTO)
        return deliver_as_it_is(subject, trace_path(subject, false, 0));
    if (subject->entry->xplane)
        return regenerate_json(subject);
    struct selection selection = {0};
    bool ok = !subject->file->usable ||
              (selection_of_all(&selection) ? deliver_selection(subject, &selection)
                                            : fail_memory(&subject->error));
    free(selection.windows.items);
    return ok;
}

/* Whether an earlier run has made this file's output, so that it need not even be read. */
static bool find_fresh_output(struct subject *subject)
{
    const struct tracefix_options *options = options_of(subject);
    const struct entry *entry = subject->entry;
    bool converts = entry->role == ROLE_CAPTURE && options->target == TARGET_PERFETTO;
    if (!entry->in_directory || options->in_place || (entry->role == ROLE_CAPTURE && !converts))
        return false;
    for (int is_for_plugin = 0; is_for_plugin <= 1; is_for_plugin++) {
        char *path = converts ? capture_path(subject, ".trace.json.gz")
                              : trace_path(subject, is_for_plugin, options->split > 0);
        struct record record = path && destination_is_fresh(subject, path, -1)
                                   ? record_read(path, options)
                                   : (struct record){0};
        if (record.is_current) {
            subject->file->findings.target = record.target;
            return is_settled(subject, true) && string_list_add(&subject->file->outputs, path);
        }
        free(path);
    }
    return false;
}

static bool deliver(struct subject *subject)
{
    const struct entry *entry = subject->entry;
    struct file_report *file = subject->file;
    if (entry->clash)
        return fail(&subject->error, "%s", entry->clash);
    if (entry->role == ROLE_COMPANION)
        return deliver_as_it_is(subject,
                                path_join(slice_of(entry->directory), path_name(entry->path)));
    if (find_fresh_output(subject))
        return true;
    if (!subject_examine(subject))
        return false;
    if (entry->role == ROLE_CAPTURE_JSON)
        return deliver_capture_json(subject);
    /* In a directory for HTA, another tool's trace would pass for rank 0. */
    if (entry->in_directory && file->usable && file->findings.target == TARGET_HTA &&
        !file_is_pytorch(file)) {
        file->outcome = OUTCOME_LEFT_OUT;
        return true;
    }
    return !file->usable || (is_protobuf(file) ? deliver_capture(subject) : deliver_trace(subject));
}

bool subject_repair(struct subject *subject)
{
    struct file_report *file = subject->file;
    if (!deliver(subject)) {
        file->outcome = OUTCOME_NONE;
        string_list_free(&file->outputs);
        return false;
    }
    if (file->outcome == OUTCOME_NONE || file->outcome == OUTCOME_LEFT_OUT)
        return true;
    VECTOR_EACH (struct finding, finding, &file->findings.all)
        finding->shown.fixed = finding->shown.fixable;
    const char *output = file->outputs.count > 0 ? file->outputs.items[0] : file->path;
    bool is_by_product =
        file->role == ROLE_CAPTURE_JSON && options_of(subject)->target != TARGET_PERFETTO;
    if (file->role == ROLE_COMPANION || is_by_product || strcmp(output, "-") == 0 ||
        slice_starts(slice_of(output), "/dev/"))
        return true;
    enum target target = file->findings.target;
    file->viewer_path = strdup(target == TARGET_HTA ? subject->entry->directory
                               : target == TARGET_PERFETTO && !subject->entry->in_directory
                                   ? output
                                   : subject->entry->logdir);
    return file->viewer_path || fail_memory(&subject->error);
}
