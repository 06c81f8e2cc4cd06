/* The JSON report of docs/json-report.md. saved.c reads it back. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "report/formats.h"

/* Builds a cJSON tree, and remembers whether any allocation failed. */
struct builder {
    bool failed;
};

/* Adds an item to an object, or with no key to an array, and returns it. */
static cJSON *add(struct builder *builder, cJSON *parent, const char *key, cJSON *item)
{
    if (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item))
        return item;
    cJSON_Delete(item);
    builder->failed = true;
    return NULL;
}

static void add_string(struct builder *builder, cJSON *parent, const char *key, const char *text)
{
    /* File names need not be UTF-8, but JSON must. */
    struct buffer mended = {0};
    utf8_mend(&mended, slice_of(text ? text : ""));
    add(builder, parent, key, text ? cJSON_CreateString(buffer_text(&mended)) : cJSON_CreateNull());
    builder->failed |= mended.failed;
    buffer_free(&mended);
}

static void add_strings(struct builder *builder, cJSON *parent, const char *key,
                        const string_list *list)
{
    cJSON *array = add(builder, parent, key, cJSON_CreateArray());
    VECTOR_EACH (char *, text, list)
        add_string(builder, array, NULL, *text);
}

static void add_count(struct builder *builder, cJSON *parent, const char *key, uint64_t count)
{
    add(builder, parent, key, cJSON_CreateRaw(say("%" PRIu64, count).text));
}

/* A negative number stands for one that is not known, and becomes null. */
static void add_number(struct builder *builder, cJSON *parent, const char *key, double number)
{
    add(builder, parent, key, number < 0 ? cJSON_CreateNull() : cJSON_CreateNumber(number));
}

static void add_bool(struct builder *builder, cJSON *parent, const char *key, bool value)
{
    add(builder, parent, key, cJSON_CreateBool(value));
}

static void add_time(struct builder *builder, cJSON *parent, const char *key, double nanoseconds)
{
    add_number(builder, parent, key, round(nanoseconds) / MICROSECOND);
}

static void add_breakdown(struct builder *builder, cJSON *parent, const char *key,
                          const double *metrics)
{
    cJSON *object = add(builder, parent, key, cJSON_CreateObject());
    for (enum metric metric = 0; metric <= METRIC_STEP; metric++)
        add_time(builder, object, metric_keys[metric], metrics[metric]);
}

static void add_findings(struct builder *builder, cJSON *parent,
                         const struct tracefix_report *report, const struct findings *findings)
{
    cJSON *array = add(builder, parent, "findings", cJSON_CreateArray());
    VECTOR_EACH (const struct finding, finding, &findings->all) {
        const struct tracefix_finding *shown = &finding->shown;
        cJSON *object = add(builder, array, NULL, cJSON_CreateObject());
        add_string(builder, object, "rule", shown->rule);
        add_string(builder, object, "severity", severity_names[shown->severity]);
        add_count(builder, object, "count", shown->count);
        add_bool(builder, object, "fixable", shown->fixable);
        add_string(builder, object, "message", shown->message);
        add_string(builder, object, "blame", tracefix_rule(finding->rule)->blame);
        if (shown->path)
            add_string(builder, object, "path", shown->path);
        if (shown->line > 0)
            add_count(builder, object, "line", shown->line);
        if (shown->offset > 0)
            add_count(builder, object, "offset", shown->offset);
        if (report->command == TRACEFIX_REPAIR)
            add_bool(builder, object, "fixed", shown->fixed);
    }
}

static void add_gpus(struct builder *builder, cJSON *parent, const struct summary *summary)
{
    cJSON *devices = add(builder, parent, "devices", cJSON_CreateArray());
    VECTOR_EACH (const struct device_summary, device, &summary->devices) {
        cJSON *object = add(builder, devices, NULL, cJSON_CreateObject());
        add_string(builder, object, "device", device->label);
        add_string(builder, object, "name", device->name);
        add_number(builder, object, "memory", device->memory);
        add_number(builder, object, "utilization", device->utilization);
        add_number(builder, object, "sm_efficiency", device->sm_efficiency);
        add_number(builder, object, "occupancy", device->occupancy);
    }
    cJSON *kernels = add(builder, parent, "top_kernels", cJSON_CreateArray());
    VECTOR_EACH (const struct kernel_summary, kernel, &summary->kernels) {
        cJSON *object = add(builder, kernels, NULL, cJSON_CreateObject());
        add_string(builder, object, "name", kernel->name);
        add_count(builder, object, "calls", kernel->calls);
        add_time(builder, object, "time", kernel->time);
    }
}

static void add_summary(struct builder *builder, cJSON *parent, const struct summary *summary)
{
    add_breakdown(builder, parent, "breakdown", summary->average);
    if (summary_differs_from_plugin(summary))
        add_breakdown(builder, parent, "true_breakdown", summary->true_average);
    add_time(builder, parent, "device_busy", summary->average[METRIC_GPU]);
    if (summary->input_wait >= 0)
        add_time(builder, parent, "input_wait", summary->input_wait);
    struct buffer verdict = {0};
    summary_verdict(summary, &verdict);
    add_string(builder, parent, "bound", buffer_text(&verdict));
    buffer_free(&verdict);

    cJSON *steps = add(builder, parent, "step_breakdowns", cJSON_CreateArray());
    for (size_t i = 0; i < summary->steps.count; i++) {
        cJSON *object = add(builder, steps, NULL, cJSON_CreateObject());
        add(builder, object, "step",
            cJSON_CreateRaw(say("%" PRId64, summary->steps.items[i].number).text));
        add_bool(builder, object, "dropped", i >= summary->kept);
        add_breakdown(builder, object, "breakdown", summary->steps.items[i].metrics);
    }
    add_gpus(builder, parent, summary);
}

/* What only a merge needs to know of a file. */
static void add_shard_facts(struct builder *builder, cJSON *parent, const struct file_report *file)
{
    cJSON *object = add(builder, parent, "shard", cJSON_CreateObject());
    add_count(builder, object, "order", file->order);
    add_string(builder, object, "role", role_names[file->role]);
    add_bool(builder, object, "usable", file->usable);
    add_bool(builder, object, "in_directory", file->in_directory);
    add_number(builder, object, "first_step", (double)file->first_step);
    add_number(builder, object, "last_step", (double)file->last_step);
    add_count(builder, object, "collectives", file->collectives);
    add_bool(builder, object, "nccl", file->has_nccl);
    add_bool(builder, object, "gloo", file->has_gloo);
    add_bool(builder, object, "blanks_tools", file->blanks_tools);
    add_string(builder, object, "fingerprint", say("%016" PRIx64, file->fingerprint).text);
}

static void add_file(struct builder *builder, cJSON *files, const struct tracefix_report *report,
                     const struct file_report *file)
{
    const struct tracefix_file *shown = &file->shown;
    cJSON *object = add(builder, files, NULL, cJSON_CreateObject());
    add_string(builder, object, "path", shown->path);
    add_string(builder, object, "format", shown->format);
    add_string(builder, object, "producer", shown->producer);
    add_string(builder, object, "target", target_names[file->findings.target]);
    add_count(builder, object, "events", shown->events);
    add_count(builder, object, "steps", shown->steps);
    add_count(builder, object, "kernels", shown->kernels);
    add_count(builder, object, "dataloader", shown->dataloader);
    add_number(builder, object, "rank", (double)shown->rank);
    add_number(builder, object, "world_size", (double)file->world_size);
    add_findings(builder, object, report, &file->findings);
    if (file->failure)
        add_string(builder, object, "failure", file->failure);
    if (report->command == TRACEFIX_REPAIR) {
        add_string(builder, object, "outcome", outcome_names[file->outcome]);
        add_strings(builder, object, "outputs", &file->outputs);
        if (file->original)
            add_string(builder, object, "original", file->original);
    }
    if (file->summary.kept > 0)
        add_summary(builder, object, &file->summary);
    if (report->shards > 1)
        add_shard_facts(builder, object, file);
}

static void add_shard(struct builder *builder, cJSON *root, const struct tracefix_report *report)
{
    cJSON *object = add(builder, root, "shard", cJSON_CreateObject());
    add_count(builder, object, "number", report->shard);
    add_count(builder, object, "of", report->shards);
    add_count(builder, object, "files", report->files_in_all_shards);
    add_strings(builder, object, "directories", &report->directories);
    add_string(builder, object, "target", target_names[report->findings.target]);
    add_string(builder, object, "env", report->env);
    add_bool(builder, object, "strict", report->strict);
    add_bool(builder, object, "ignore_fixable", report->ignore_fixable);
    cJSON *ignored = add(builder, object, "ignore", cJSON_CreateArray());
    for (enum rule rule = 0; rule < RULE_COUNT; rule++)
        if (report->ignored[rule])
            add_string(builder, ignored, NULL, tracefix_rule(rule)->id);
}

void render_json(const struct tracefix_report *report, struct buffer *out)
{
    struct builder builder = {0};
    cJSON *root = cJSON_CreateObject();
    add_count(&builder, root, "version", REPORT_VERSION);
    cJSON *files = add(&builder, root, "files", cJSON_CreateArray());
    VECTOR_EACH (const struct file_report, file, &report->files)
        add_file(&builder, files, report, file);
    add_findings(&builder, root, report, &report->findings);
    add_strings(&builder, root, "failures", &report->failures);
    if (report->has_baseline)
        add_breakdown(&builder, root, "baseline", report->baseline);
    if (report->shards > 1)
        add_shard(&builder, root, report);

    char *text = builder.failed ? NULL : cJSON_Print(root);
    cJSON_Delete(root);
    out->failed |= !text;
    if (text)
        buffer_printf(out, "%s\n", text);
    cJSON_free(text);
}
