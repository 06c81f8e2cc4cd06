#include "report/saved.h"

#include "report/formats.h"

#define NOT_A_REPORT "it is not a report that `--format json` wrote"

bool is_saved_report(const char *path)
{
    /* Looking into a pipe would use up its first bytes. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    struct error ignored = {0};
    struct source source;
    bool saved = source_open(&source, path, false, NULL, &ignored) &&
                 !sniff_json_trace(buffer_slice(&source.head)) &&
                 slice_find(buffer_slice(&source.head), "\"files\"");
    source_close(&source);
    return saved;
}

static cJSON *read_json(const char *path, struct error *error)
{
    struct source source;
    struct buffer text = {0};
    bool ok = source_open(&source, path, false, NULL, error);
    if (ok && sniff_json_trace(buffer_slice(&source.head)))
        ok = fail(error, "it is a trace, not a report that `--format json` wrote");
    for (size_t before = SIZE_MAX; ok && text.size != before;) {
        before = text.size;
        ok = source_read(&source, &text, MIB, error) &&
             (text.size <= MAX_SAVED_REPORT_SIZE ||
              fail(error, "it is larger than the limit of %zu MiB for a report",
                   MAX_SAVED_REPORT_SIZE / MIB));
    }
    cJSON *json = ok ? json_load(buffer_slice(&text)) : NULL;
    if (!json)
        fail(error, NOT_A_REPORT);
    source_close(&source);
    buffer_free(&text);
    return json;
}

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static int64_t whole(const cJSON *object, const char *key, int64_t otherwise)
{
    double number = json_number(object, key, -1);
    return number >= 0 && number < 0x1p62 ? (int64_t)number : otherwise;
}

static bool flag(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(member(object, key));
}

/* The position of a member's word in a list; `otherwise` for one that is not there. */
static int word(const cJSON *object, const char *key, const char *const *words, int otherwise)
{
    int position = slice_index(slice_of(json_string(object, key, "")), words);
    return position < 0 ? otherwise : position;
}

static bool load_strings(const cJSON *array, string_list *list)
{
    for (const cJSON *item = array ? array->child : NULL; item; item = item->next)
        if (cJSON_IsString(item) && !string_list_add(list, strdup(item->valuestring)))
            return false;
    return true;
}

static bool load_findings(const cJSON *parent, bool with_paths, struct findings *findings,
                          struct error *error)
{
    const cJSON *array = member(parent, "findings");
    for (const cJSON *item = array ? array->child : NULL; item; item = item->next) {
        const char *id = json_string(item, "rule", "");
        struct finding finding = {.rule = rule_find(slice_of(id))};
        if (finding.rule == RULE_COUNT)
            return fail(error, "it has a rule '%s' that this version of tracefix does not know",
                        id);
        finding.shown = (struct tracefix_finding){
            .severity =
                (enum tracefix_severity)word(item, "severity", severity_names, TRACEFIX_ERROR),
            .fixable = flag(item, "fixable"),
            .fixed = flag(item, "fixed"),
            .count = (uint64_t)whole(item, "count", 1),
            .line = (uint64_t)whole(item, "line", 0),
            .offset = (uint64_t)whole(item, "offset", 0),
        };
        finding.path = with_paths ? strdup(json_string(item, "path", "")) : NULL;
        finding.message =
            with_paths && !finding.path ? NULL : strdup(json_string(item, "message", ""));
        if (!findings_adopt(findings, finding))
            return fail_memory(error);
    }
    return true;
}

static bool load_file(const cJSON *json, struct file_report *file, struct error *error)
{
    const cJSON *shard = member(json, "shard");
    const cJSON *breakdown = member(json, "breakdown");
    const char *failure = json_string(json, "failure", NULL);
    *file = (struct file_report){
        .shown = {.events = (uint64_t)whole(json, "events", 0),
                  .steps = (uint64_t)whole(json, "steps", 0),
                  .kernels = (uint64_t)whole(json, "kernels", 0),
                  .dataloader = (uint64_t)whole(json, "dataloader", 0),
                  .rank = whole(json, "rank", -1)},
        .path = strdup(json_string(json, "path", "")),
        .order = (size_t)whole(shard, "order", 0),
        .role = (enum role)word(shard, "role", role_names, ROLE_TRACE),
        .form = (enum form)word(json, "format", form_names, FORM_UNKNOWN),
        .producer = (enum producer)word(json, "producer", producer_names, PRODUCER_OTHER),
        .usable = flag(shard, "usable"),
        .in_directory = !shard || flag(shard, "in_directory"),
        .findings.target = (enum target)word(json, "target", target_names, TARGET_UNSET),
        .summary.kept = breakdown != NULL,
        .failure = failure ? strdup(failure) : NULL,
        .world_size = whole(json, "world_size", -1),
        .first_step = whole(shard, "first_step", -1),
        .last_step = whole(shard, "last_step", -1),
        .collectives = (uint64_t)whole(shard, "collectives", 0),
        .has_nccl = flag(shard, "nccl"),
        .has_gloo = flag(shard, "gloo"),
        .blanks_tools = flag(shard, "blanks_tools"),
        .fingerprint = strtoull(json_string(shard, "fingerprint", "0"), NULL, 16),
    };
    for (enum metric metric = 0; metric <= METRIC_STEP; metric++)
        file->summary.average[metric] =
            json_number(breakdown, metric_keys[metric], 0) * MICROSECOND;
    return ((file->path && (!failure || file->failure)) || fail_memory(error)) &&
           load_findings(json, false, &file->findings, error);
}

static bool load_shard(const cJSON *json, struct tracefix_report *report)
{
    const cJSON *ignored = member(json, "ignore");
    const char *env = json_string(json, "env", NULL);
    report->shards = (unsigned)MAX(MIN(whole(json, "of", 1), INT32_MAX), 1);
    report->shard = (unsigned)(whole(json, "number", 0) % report->shards);
    report->files_in_all_shards = (size_t)whole(json, "files", 0);
    report->findings.target = (enum target)word(json, "target", target_names, TARGET_UNSET);
    report->strict = flag(json, "strict");
    report->ignore_fixable = flag(json, "ignore_fixable");
    report->env = env ? strdup(env) : NULL;
    for (const cJSON *id = ignored ? ignored->child : NULL; id; id = id->next)
        if (cJSON_IsString(id) && rule_find(slice_of(id->valuestring)) < RULE_COUNT)
            report->ignored[rule_find(slice_of(id->valuestring))] = true;
    return (!env || report->env) && load_strings(member(json, "directories"), &report->directories);
}

static bool load(const cJSON *json, struct tracefix_report *report, struct error *error)
{
    const cJSON *files = member(json, "files");
    if (!cJSON_IsArray(files) || whole(json, "version", 0) == 0)
        return fail(error, NOT_A_REPORT);
    if (whole(json, "version", 0) > REPORT_VERSION)
        return fail(error, "a later version of tracefix wrote it");
    for (const cJSON *file = files->child; file; file = file->next) {
        if (!VECTOR_PUSH(&report->files, (struct file_report){0}))
            return fail_memory(error);
        if (!load_file(file, &VECTOR_LAST(&report->files), error))
            return false;
    }
    return load_findings(json, true, &report->findings, error) &&
           ((load_strings(member(json, "failures"), &report->failures) &&
             load_shard(member(json, "shard"), report)) ||
            fail_memory(error));
}

bool saved_report_load(const char *path, struct tracefix_report *report, struct error *error)
{
    cJSON *json = read_json(path, error);
    bool ok = json && load(json, report, error);
    cJSON_Delete(json);
    return ok;
}
