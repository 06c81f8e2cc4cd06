#include "run/input_file.h"

#include "check/damage.h"
#include "import/file_names.h"

struct input_file input_of(struct job *job, const struct entry *entry, struct file_report *file)
{
    struct input_file input = {.job = job, .entry = entry, .file = file, .threads = 1};
    if (strcmp(entry->path, "-") != 0 && stat(entry->path, &input.status) != 0)
        input.status = (struct stat){0};
    return input;
}

/* NULL for input that has no name of its own. */
static const char *name_of(const struct input_file *input)
{
    const char *path = input->entry->path;
    bool is_descriptor =
        slice_starts(slice_of(path), "/dev/fd/") || strcmp(path, "/dev/stdin") == 0;
    return S_ISREG(input->status.st_mode) && !is_descriptor ? path_name(path) : NULL;
}

struct finding *check_file_name(struct input_file *input, const char *path, bool gzip)
{
    struct findings *findings = &input->file->findings;
    const char *name = path_name(path);
    struct slice rest = slice_of(name);
    bool in_scan = input->entry->in_directory || input->job->command == TRACEFIX_SCAN;
    if (in_scan && slice_strip(&rest, ".tmp"))
        return findings_add(
            findings, RULE_LEFTOVER_TMP, ONCE, NULL,
            "the export is still running or was killed, and no viewer loads a .tmp file");
    bool for_hta = findings->target == TARGET_HTA;
    if (for_hta ? name_fits(name, gzip ? "" : ".json", gzip) : name_fits(name, PLUGIN_SUFFIX, gzip))
        return NULL;
    struct finding *finding = findings_add(findings, RULE_FILE_NAME, ONCE, NULL,
                                           "%s will not load it as %s: the name must end in %s%s",
                                           for_hta ? "HTA" : "TensorBoard", name,
                                           for_hta ? ".json" : PLUGIN_SUFFIX, gzip ? ".gz" : "");
    if (finding && in_scan)
        finding->shown.severity = TRACEFIX_WARNING;
    return finding;
}

static void check_capture_name(struct input_file *input, const char *name)
{
    struct findings *findings = &input->file->findings;
    bool gzip = input->source.gzip;
    if (name_fits(name, XPLANE_SUFFIX, gzip && slice_ends(slice_of(name), ".gz")) &&
        name_stem(name).size > 0)
        return;
    struct finding *finding = findings_add(
        findings, RULE_CAPTURE_NAME, ONCE, NULL,
        "the plugin will not load it as %s: the name must be HOST" XPLANE_SUFFIX, name);
    finding_set_fixable(finding, input->capture.usable);
    if (!input->entry->in_directory)
        finding_soften(findings, finding, TRACEFIX_NOTE);
}

static void enter_trace(struct input_file *input)
{
    const struct json_check *check = &input->check;
    const struct trace *trace = &check->trace;
    struct file_report *file = input->file;
    file->form = trace->events == 0 && !check->reading.document.has_events ? FORM_UNKNOWN
                 : check->reading.document.is_array                        ? FORM_ARRAY
                                                                           : FORM_OBJECT;
    file->producer = check->producer;
    file->usable = check->usable;
    file->shown.events = trace->events;
    file->shown.rank = check->rank;
    if (!is_pytorch(check))
        return;
    file->shown.steps = check->step_count;
    file->shown.kernels = flagged(check, FLAG_KERNEL).count;
    file->shown.dataloader = flagged(check, FLAG_DATALOADER).count;
    file->world_size = check->header.world_size;
    if (check->step_count > 0) {
        file->first_step = check->step_numbers.start;
        file->last_step = check->step_numbers.end;
    }
    file->has_nccl = flagged(check, FLAG_NCCL).count > 0;
    file->has_gloo = flagged(check, FLAG_GLOO).count > 0;
    file->collectives = flagged(check, FLAG_NCCL).count + flagged(check, FLAG_GLOO).count;
    uint64_t base = (uint64_t)check->header.base;
    uint64_t when =
        hash_pair(base + (uint64_t)check->starts.start, base + (uint64_t)check->starts.end);
    file->fingerprint = hash_pair(hash_pair(when, (uint64_t)check->header.rank),
                                  hash_pair(file->collectives, file->shown.kernels));
}

static struct json_check new_check(struct input_file *input, struct findings *findings)
{
    return (struct json_check){.options = findings->options,
                               .source = &input->source,
                               .name = name_of(input),
                               .findings = findings,
                               .error = &input->error,
                               .threads = input->threads,
                               .for_repair = input->job->command == TRACEFIX_REPAIR};
}

static bool summarize(struct input_file *input)
{
    struct file_report *file = input->file;
    if (file->findings.target == TARGET_TENSORBOARD || !is_pytorch(&input->check))
        return summarize_trace(&input->check, &file->summary) || fail_memory(&input->error);
    /* The figures are the plugin's, so they need the index as the plugin's rules leave it. */
    struct findings unreported = {.options = input->job->options, .target = TARGET_TENSORBOARD};
    struct json_check check = new_check(input, &unreported);
    bool ok =
        source_rewind(&input->source, &input->error) && json_check_run(&check) &&
        (!check.usable || summarize_trace(&check, &file->summary) || fail_memory(&input->error));
    json_check_free(&check);
    findings_free(&unreported);
    return ok;
}

static bool is_not_about_the_cap(const struct finding *finding)
{
    return finding->rule != RULE_CAPPED_JSON && finding->rule != RULE_SECRET;
}

/* A capture's JSON is a by-product: all that matters is whether it is whole. */
static void judge_capture_json(struct input_file *input)
{
    struct findings *findings = &input->file->findings;
    const struct finding *worst = NULL;
    VECTOR_EACH (const struct finding, finding, &findings->all)
        if (!worst && finding->shown.severity == TRACEFIX_ERROR &&
            finding->rule != RULE_NO_EVENTS &&
            strcmp(tracefix_rule(finding->rule)->blame, "file") == 0)
            worst = finding;
    char *cause = worst ? strdup(worst->message) : NULL;
    findings->failed |= worst && !cause;
    findings_remove_if(findings, is_not_about_the_cap);
    bool has_xplane = input->entry->xplane && !options_of(input)->redact;
    finding_set_fixable(findings_get(findings, RULE_CAPPED_JSON), has_xplane);
    struct finding *finding =
        cause ? findings_add(findings, RULE_DAMAGED_TRACE_JSON, ONCE, NULL, "%s", cause) : NULL;
    finding_set_fixable(finding, has_xplane || input->file->usable);
    if (has_xplane)
        finding_soften(findings, finding, TRACEFIX_WARNING);
    free(cause);
}

static bool examine_json(struct input_file *input)
{
    struct file_report *file = input->file;
    struct json_check *check = &input->check;
    *check = new_check(input, &file->findings);
    if (!json_check_run(check))
        return false;
    enter_trace(input);
    if (!check->usable || file->role == ROLE_CAPTURE_JSON)
        return true;
    if (input->job->command != TRACEFIX_REPAIR)
        check_size(check, check->reading.end.offset);
    if (check->name && !input->job->options->output)
        check_file_name(input, check->name, input->source.gzip);
    return !options_need_summary(input->job->options) || summarize(input);
}

static bool examine_protobuf(struct input_file *input)
{
    struct file_report *file = input->file;
    struct capture *capture = &input->capture;
    const struct xspace_scan *scan = &capture->scan;
    *capture = (struct capture){input->job->options, &file->findings, file->form == FORM_TF_TRACE,
                                .stream = {&input->source, &input->error}};
    if (!capture_run(capture))
        return false;
    file->producer = PRODUCER_TENSORFLOW;
    file->usable = capture->usable;
    file->blanks_tools = capture->blanks_tools;
    file->shown.events = scan->events;
    file->shown.steps = scan->steps.count;
    file->shown.kernels = scan->kernels;
    file->shown.dataloader = scan->iterators;
    if (file->form == FORM_XPLANE && name_of(input) && !input->job->options->output)
        check_capture_name(input, name_of(input));
    if (!options_need_summary(input->job->options) || scan->events == 0 ||
        findings_get(&file->findings, RULE_TEXT_MODE_DAMAGE))
        return true;
    file->usable |= input->job->command == TRACEFIX_SUMMARY;
    return summarize_capture(&capture->scan, &file->summary) || fail_memory(&input->error);
}

static void report_empty(struct input_file *input)
{
    struct file_report *file = input->file;
    finding_set_fixable(check_gzip(&file->findings, &input->source), false);
    file->blanks_tools = file->form == FORM_XPLANE;
    file->producer = file->blanks_tools ? PRODUCER_TENSORFLOW : PRODUCER_OTHER;
    if (file->form != FORM_XPLANE)
        file->form = FORM_UNKNOWN;
    findings_add(
        &file->findings, RULE_EMPTY_FILE, ONCE, NULL,
        "%s is empty%s, and nothing can be recovered; copy it again, or record fewer steps",
        input->source.gzip ? "the gzip stream" : "the file",
        file->blanks_tools ? " (\"Could not find host XPlane for tf data stats\")" : "");
}

static bool examine_content(struct input_file *input)
{
    struct file_report *file = input->file;
    struct slice head = buffer_slice(&input->source.head);
    const char *description = NULL;
    file->form = sniff(head, path_name(file->path), &description);
    if (head.size == 0) {
        report_empty(input);
        return true;
    }
    if (is_protobuf(file))
        return examine_protobuf(input);
    if (file->form == FORM_OBJECT && !(description = sniff_other_json(head)))
        return examine_json(input);

    file->form = FORM_UNKNOWN;
    if (description) {
        findings_add(&file->findings, RULE_NOT_A_TRACE, ONCE, NULL, "this is %s", description);
        return true;
    }
    size_t offset = strspn(head.at, " \t\r\n");
    struct place place = {1 + scanner_chosen()->count_newlines((struct slice){head.at, offset}),
                          offset};
    findings_add(
        &file->findings, RULE_INVALID_JSON, (struct tally){1, 0, place}, NULL,
        "this is neither JSON nor any other kind of trace: expected { or [ at line %llu, byte %zu",
        (unsigned long long)place.line, offset);
    return true;
}

bool input_examine(struct input_file *input)
{
    const struct tracefix_options *options = input->job->options;
    struct file_report *file = input->file;
    bool rereads = input->job->command == TRACEFIX_REPAIR ||
                   (options_need_summary(options) && options->target != TARGET_UNSET);
    input->is_open = true;
    if (!source_open(&input->source, input->entry->path, rereads, &input->job->meter,
                     &input->error))
        return false;
    if (file->role == ROLE_CAPTURE_JSON)
        file->findings.target = TARGET_PERFETTO;
    if (!examine_content(input)) {
        if (input->error.kind != ERROR_LIMIT)
            return false;
        file->usable = false;
        findings_free(&file->findings);
        findings_add(&file->findings, RULE_PAST_LIMIT, ONCE, NULL, "%s", input->error.message);
        input->error = (struct error){0};
    }
    if (file->role == ROLE_CAPTURE_JSON)
        judge_capture_json(input);
    else
        check_budgets(&file->summary, &file->findings);
    return true;
}

void input_close(struct input_file *input)
{
    string_list_free(&input->earlier_outputs);
    json_check_free(&input->check);
    capture_free(&input->capture);
    if (input->is_open)
        source_close(&input->source);
}
