#include "repair/record.h"

#include <inttypes.h>

#define OPENING "{\"tracefix\":"

/* The options that shape an output, other than its target. */
static void describe_options(struct buffer *out, const struct tracefix_options *options)
{
    if (options->infer_steps)
        buffer_puts(out, " --infer-steps");
    if (options->rank >= 0)
        buffer_printf(out, " --rank %" PRId64, options->rank);
    if (options->has_steps)
        buffer_printf(out, " --steps %" PRId64 "-%" PRId64, options->first_step,
                      options->last_step);
    if (options->dropped)
        buffer_printf(out, " --drop %s", options->dropped);
    if (options->split)
        buffer_printf(out, " --split %" PRIu64, options->split);
    for (enum rule rule = 0; rule < RULE_COUNT; rule++)
        if (options->ignored[rule])
            buffer_printf(out, " --ignore %s", tracefix_rule(rule)->id);
    buffer_drop_front(out, out->size > 0);
}

bool record_lists(const struct finding *finding)
{
    return finding->shown.fixable && strcmp(tracefix_rule(finding->rule)->blame, "layout") != 0;
}

void record_write(struct buffer *out, const struct findings *findings, enum producer producer,
                  struct slice earlier)
{
    struct buffer options = {0};
    describe_options(&options, findings->options);
    buffer_printf(
        out, "\"tracefix\":{\"version\":\"%s\",\"target\":\"%s\",\"producer\":\"%s\",\"options\":",
        TRACEFIX_VERSION, target_names[findings->target], producer_names[producer]);
    json_write_string(out, buffer_slice(&options));
    out->failed = out->failed || options.failed;
    buffer_free(&options);

    uint64_t counts[RULE_COUNT] = {0};
    VECTOR_EACH (const struct finding, finding, &findings->all)
        counts[finding->rule] += record_lists(finding) ? finding->shown.count : 0;
    const char *separator = "";
    buffer_puts(out, ",\"fixes\":{");
    for (enum rule rule = 0; rule < RULE_COUNT; rule++) {
        if (counts[rule] > 0) {
            buffer_printf(out, "%s\"%s\":%" PRIu64, separator, tracefix_rule(rule)->id,
                          counts[rule]);
            separator = ",";
        }
    }
    buffer_putc(out, '}');
    if (earlier.size > 0)
        buffer_printf(out, ",\"earlier\":%.*s", SLICE_ARGS(earlier));
    buffer_putc(out, '}');
}

static struct record interpret(const cJSON *json, const struct tracefix_options *options)
{
    int target = slice_index(slice_of(json_string(json, "target", "")), target_names);
    bool is_foreign =
        strcmp(json_string(json, "producer", ""), producer_names[PRODUCER_OTHER]) == 0;
    enum target wanted = options->target != TARGET_UNSET ? options->target
                         : is_foreign                    ? TARGET_PERFETTO
                                                         : TARGET_TENSORBOARD;
    const char *given = json_string(json, "options", "");
    struct buffer now = {0};
    describe_options(&now, options);
    struct record record = {
        .found = true,
        .is_current = target == (int)wanted &&
                      strcmp(json_string(json, "version", ""), TRACEFIX_VERSION) == 0 &&
                      slice_is(buffer_slice(&now), given) && !now.failed,
        .is_part = strstr(given, "--split "),
        .target = target < 0 ? TARGET_UNSET : (enum target)target,
    };
    buffer_free(&now);
    return record;
}

struct record record_read(const char *path, const struct tracefix_options *options)
{
    struct record record = {0};
    struct error ignored = {0};
    struct source source;
    if (source_open(&source, path, false, NULL, &ignored) &&
        slice_starts(buffer_slice(&source.head), OPENING)) {
        /* cJSON stops at the end of the first value. */
        cJSON *json = json_load(slice_from(buffer_slice(&source.head), strlen(OPENING)));
        record = interpret(json, options);
        cJSON_Delete(json);
    }
    source_close(&source);
    return record;
}
