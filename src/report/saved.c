#include "report/saved.h"

#include "io/source.h"
#include "report/figures_json.h"
#include "report/formats.h"

#define NOT_A_REPORT "it is not a report that `--format json` wrote"
#define UNKNOWN_RULE "it has a rule '%s' that this version of tracefix does not know"

bool is_saved_report(struct slice head)
{
    return !format_of(head, "", LIKENESS_CERTAIN) && slice_find(head, "\"files\"");
}

static cJSON *read_json(const char *path, struct error *error)
{
    struct source source;
    struct buffer text = {0};
    bool ok = source_open(&source, path, false, NULL, error);
    if (ok && format_of(buffer_slice(&source.head), "", LIKENESS_CERTAIN))
        ok = fail(error, "it is a trace, not a report that `--format json` wrote");
    for (size_t before = SIZE_MAX; ok && text.size != before;) {
        before = text.size;
        ok = source_read(&source, &text, MIB, error) &&
             (text.size <= MAX_SAVED_REPORT_SIZE ||
              fail(error, "it is larger than the limit of %zu MiB for a report",
                   MAX_SAVED_REPORT_SIZE / MIB));
    }
    cJSON *json = NULL;
    buffer_text(&text);
    if (ok && (!text.failed || fail_memory(error)))
        tree_parse(buffer_slice(&text), &json, error);
    if (!json)
        fail(error, NOT_A_REPORT);
    source_close(&source);
    buffer_free(&text);
    return json;
}

static bool load_strings(const cJSON *array, string_list *list)
{
    for (const cJSON *item = array ? array->child : NULL; item; item = item->next)
        if (cJSON_IsString(item) && !string_list_add(list, strdup(item->valuestring)))
            return false;
    return true;
}

/* Releases before 3.0 had a rule of its own for a Perfetto trace that was not read. */
static enum rule saved_rule(const char *id)
{
    return strcmp(id, "perfetto-protobuf") == 0 ? RULE_UNREAD_FILE : rule_find(slice_of(id));
}

static bool load_findings(const cJSON *parent, bool with_paths, struct findings *findings,
                          struct error *error)
{
    const cJSON *array = tree_member(parent, "findings");
    for (const cJSON *item = array ? array->child : NULL; item; item = item->next) {
        const char *id = tree_string(item, "rule", "");
        struct finding finding = {.rule = saved_rule(id)};
        if (finding.rule == RULE_COUNT)
            return fail(error, UNKNOWN_RULE, id);
        finding.shown = (struct tracefix_finding){
            .severity =
                (enum tracefix_severity)tree_word(item, "severity", severity_names, TRACEFIX_ERROR),
            .fixable = tree_flag(item, "fixable"),
            .fixed = tree_flag(item, "fixed"),
            .count = (uint64_t)tree_whole(item, "count", 1),
            .line = (uint64_t)tree_whole(item, "line", 0),
            .offset = (uint64_t)tree_whole(item, "offset", 0),
        };
        finding.path = with_paths ? strdup(tree_string(item, "path", "")) : NULL;
        finding.message =
            with_paths && !finding.path ? NULL : strdup(tree_string(item, "message", ""));
        if (!findings_adopt(findings, finding))
            return fail_memory(error);
    }
    return true;
}

static void note_gap(struct findings *findings, enum rule rule, const char *path)
{
    struct slice place = slice_of(path ? path : "");
    findings_note_gap(findings, rule, path ? &place : NULL);
}

/* Releases before 3.0 saved no gaps, so their findings have to tell, if `trusts_findings`. */
static bool load_gaps(const cJSON *parent, bool trusts_findings, struct findings *findings,
                      struct error *error)
{
    const cJSON *gaps = tree_member(parent, "gaps");
    EACH_ITEM (gap, gaps) {
        const char *id = tree_string(gap, "rule", "");
        if (rule_find(slice_of(id)) == RULE_COUNT)
            return fail(error, UNKNOWN_RULE, id);
        note_gap(findings, rule_find(slice_of(id)), tree_string(gap, "path", NULL));
    }
    VECTOR_EACH (const struct finding, finding, &findings->all)
        if (!gaps && trusts_findings && finding->shown.severity > TRACEFIX_NOTE)
            note_gap(findings, finding->rule, finding->path);
    return !findings->failed || fail_memory(error);
}

static int64_t load_instant(const cJSON *parent, const char *key)
{
    int64_t time = strtoll(tree_string(parent, key, "0"), NULL, 10);
    return MAX(MIN(time, INT64_MAX / 2), INT64_MIN / 2);
}

static struct profile_facts load_facts(const cJSON *json)
{
    const cJSON *shard = tree_member(json, "shard");
    const cJSON *recording = tree_member(json, "recording");
    return (struct profile_facts){
        .format = format_named(tree_string(json, "format", "")),
        .producer = (enum producer)tree_word(json, "producer", producer_names, PRODUCER_OTHER),
        .world_size = tree_whole(json, "world_size", -1),
        .first_step = tree_whole(shard ? shard : recording, "first_step", -1),
        .last_step = tree_whole(shard ? shard : recording, "last_step", -1),
        .extent = {load_instant(recording, "start"), load_instant(recording, "end")},
        .collectives = (uint64_t)tree_whole(shard, "collectives", 0),
        .collective_kernels = {(uint32_t)tree_whole(shard, "recorded_kernels", 0),
                               (uint32_t)tree_whole(shard, "repaired_kernels", 0)},
        .has_nccl = tree_flag(shard, "nccl"),
        .has_gloo = tree_flag(shard, "gloo"),
        .blanks_tools = tree_flag(shard, "blanks_tools"),
        .fingerprint = strtoull(tree_string(shard, "fingerprint", "0"), NULL, 16),
    };
}

static bool load_file(const cJSON *json, struct file_report *file, struct error *error)
{
    const cJSON *shard = tree_member(json, "shard");
    const char *failure = tree_string(json, "failure", NULL);
    *file = (struct file_report){
        .shown = {.events = (uint64_t)tree_whole(json, "events", 0),
                  .steps = (uint64_t)tree_whole(json, "steps", 0),
                  .kernels = (uint64_t)tree_whole(json, "kernels", 0),
                  .dataloader = (uint64_t)tree_whole(json, "dataloader", 0),
                  .rank = tree_whole(json, "rank", -1)},
        .path = strdup(tree_string(json, "path", "")),
        .order = (size_t)tree_whole(shard, "order", 0),
        .role = (enum role)tree_word(shard, "role", role_names, ROLE_TRACE),
        .usable = tree_flag(shard, "usable"),
        .in_directory = !shard || tree_flag(shard, "in_directory"),
        .findings.target = (enum target)tree_word(json, "target", target_names, TARGET_UNSET),
        .failure = failure ? strdup(failure) : NULL,
        .facts = load_facts(json),
    };
    bool ok = file->path && (!failure || file->failure) && load_figures(json, file) &&
              load_digests(shard, file);
    /* A twin has events but no figures, and its faults take nothing from its xplane. */
    bool was_left_aside = file->shown.events > 0 && !has_tables(&file->measured) &&
                          file->overview.kept == 0 && !shard;
    return (ok || fail_memory(error)) && load_findings(json, false, &file->findings, error) &&
           load_gaps(json, !was_left_aside, &file->findings, error);
}

static bool load_shard(const cJSON *json, struct tracefix_report *report)
{
    const cJSON *ignored = tree_member(json, "ignore");
    const char *demands = tree_string(json, "demands", NULL);
    const char *env = tree_string(json, "env", NULL);
    report->sharding.shards = (unsigned)MAX(MIN(tree_whole(json, "of", 1), INT32_MAX), 1);
    report->sharding.shard = (unsigned)(tree_whole(json, "number", 0) % report->sharding.shards);
    report->sharding.files_in_all_shards = (size_t)tree_whole(json, "files", 0);
    report->findings.target = (enum target)tree_word(json, "target", target_names, TARGET_UNSET);
    report->strict = tree_flag(json, "strict");
    report->sharding.ignore_fixable = tree_flag(json, "ignore_fixable");
    report->env = env ? strdup(env) : NULL;
    report->sharding.demands = demands ? strdup(demands) : NULL;
    for (const cJSON *id = ignored ? ignored->child : NULL; id; id = id->next)
        if (cJSON_IsString(id) && rule_find(slice_of(id->valuestring)) < RULE_COUNT)
            report->sharding.ignored[rule_find(slice_of(id->valuestring))] = true;
    return (!env || report->env) && (!demands || report->sharding.demands) &&
           load_strings(tree_member(json, "directories"), &report->directories);
}

static bool load_runs(const cJSON *array, struct tracefix_report *report)
{
    for (const cJSON *run = array ? array->child : NULL; run; run = run->next)
        if (!VECTOR_PUSH(&report->runs, rank_comparison_empty()) ||
            !load_rank_comparison(run, &VECTOR_LAST(&report->runs)))
            return false;
    return true;
}

static bool load(const cJSON *json, struct tracefix_report *report, struct error *error)
{
    const cJSON *files = tree_member(json, "files");
    if (!cJSON_IsArray(files) || tree_whole(json, "version", 0) == 0)
        return fail(error, NOT_A_REPORT);
    if (tree_whole(json, "version", 0) > REPORT_VERSION)
        return fail(error, "a later version of tracefix wrote it");
    const char *inside = tree_string(json, "in", NULL);
    if (inside && !(report->inside = strdup(inside)))
        return fail_memory(error);
    for (const cJSON *file = files->child; file; file = file->next) {
        if (!VECTOR_PUSH(&report->files, (struct file_report){0}))
            return fail_memory(error);
        if (!load_file(file, &VECTOR_LAST(&report->files), error))
            return false;
    }
    return load_findings(json, true, &report->findings, error) &&
           load_gaps(json, true, &report->findings, error) &&
           ((load_strings(tree_member(json, "failures"), &report->failures) &&
             load_runs(tree_member(json, "runs"), report) &&
             load_shard(tree_member(json, "shard"), report)) ||
            fail_memory(error));
}

bool saved_report_load(const char *path, struct tracefix_report *report, struct error *error)
{
    cJSON *json = read_json(path, error);
    bool ok = json && load(json, report, error);
    cJSON_Delete(json);
    return ok;
}

bool saved_verdict_load(struct slice text, struct file_report *file, struct error *error)
{
    cJSON *json = NULL;
    struct file_report loaded = {0};
    bool ok = tree_parse(text, &json, error) && (json || fail(error, NOT_A_REPORT)) &&
              load_file(json, &loaded, error);
    cJSON_Delete(json);
    if (!ok) {
        file_report_free(&loaded);
        return false;
    }
    free(loaded.path);
    loaded.path = file->path;
    loaded.order = file->order;
    loaded.findings.options = file->findings.options;
    *file = loaded;
    return true;
}
