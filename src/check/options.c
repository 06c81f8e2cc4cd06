#include "check/options.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/threads.h"
#include "json/number.h"

const char *const metric_names[] = {"kernel",  "memcpy",     "memset", "communication",
                                    "runtime", "dataloader", "cpu",    "other",
                                    "step",    "gpu",        NULL};

struct tracefix_options *tracefix_options_new(void)
{
    struct tracefix_options *options = malloc(sizeof *options);
    if (options)
        *options = (struct tracefix_options){
            .target = TARGET_UNSET, .tolerance = 0.05, .rank = -1, .shards = 1};
    return options;
}

void tracefix_options_free(struct tracefix_options *options)
{
    if (!options)
        return;
    free(options->budgets.items);
    free(options->baseline);
    free(options->env);
    free(options->output);
    free(options->out_dir);
    free(options->dropped);
    free(options);
}

void tracefix_options_watch(struct tracefix_options *options,
                            void (*show)(void *context, uint64_t done, uint64_t total),
                            void *context)
{
    options->show_progress = show;
    options->progress_context = context;
}

void tracefix_cancel(struct tracefix_options *options)
{
    options->cancelled = true;
}

static bool expected(struct tracefix_options *options, const char *what, struct slice value)
{
    return fail(&options->complaint, "expected %s, not '%.*s'", what, SLICE_ARGS(value));
}

/* The position of a word in a list, or -1 with a complaint that lists the choices. */
static int choose(struct tracefix_options *options, struct slice word, const char *const *choices)
{
    int choice = slice_index(word, choices);
    if (choice < 0) {
        struct buffer list = {0};
        for (size_t i = 0; choices[i]; i++)
            buffer_printf(&list, "%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
        expected(options, buffer_text(&list), word);
        buffer_free(&list);
    }
    return choice;
}

static bool read_between(struct slice text, int64_t least, int64_t most, int64_t *number)
{
    return number_read_whole(text, number) && *number >= least && *number <= most;
}

struct unit {
    const char *suffix;
    double size;
};

/* A number that is not negative, with one of the units; they end with a NULL suffix. */
static bool read_quantity(struct slice text, const struct unit *units, double *quantity)
{
    for (const struct unit *unit = units; unit->suffix; unit++) {
        struct slice number = text;
        int64_t millionths;
        if (slice_strip(&number, unit->suffix) &&
            number_read(number, 6, &millionths) <= NUMBER_ROUNDED) {
            *quantity = (double)millionths / 1e6 * unit->size;
            return millionths >= 0;
        }
    }
    return false;
}

static bool set_target(struct tracefix_options *options, struct slice value)
{
    int target = choose(options, value, target_names);
    if (target >= 0)
        options->target = (enum target)target;
    return target >= 0;
}

static bool set_required(struct tracefix_options *options, struct slice list)
{
    static const char *const things[] = {"steps", "kernels", "dataloader", NULL};
    static const enum rule absences[] = {RULE_NO_STEPS, RULE_NO_KERNELS, RULE_NO_DATALOADER};
    for (struct slice item; slice_split(&list, ',', &item);) {
        int thing = choose(options, item, things);
        if (thing < 0)
            return false;
        options->required[absences[thing]] = true;
    }
    return true;
}

static bool set_ignored(struct tracefix_options *options, struct slice list)
{
    for (struct slice id; slice_split(&list, ',', &id);) {
        if (rule_find(id) < RULE_COUNT) {
            options->ignored[rule_find(id)] = true;
            continue;
        }
        struct suggestion suggestion = {.typed = id};
        for (size_t i = 0; tracefix_rule(i); i++)
            suggestion_offer(&suggestion, tracefix_rule(i)->id);
        return fail(&options->complaint, "there is no rule '%.*s'; %s", SLICE_ARGS(id),
                    suggestion.best ? format_short("did you mean '%s'?", suggestion.best).text
                                    : "`tracefix explain` lists them");
    }
    return true;
}

static bool add_budgets(struct tracefix_options *options, struct slice list, bool is_minimum)
{
    static const struct unit shares[] = {{"%", 0.01}, {0}};
    static const struct unit times[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {0}};
    for (struct slice item, name; slice_split(&list, ',', &item);) {
        struct slice limit = item;
        int metric = choose(options, slice_split(&limit, '=', &name) ? name : item, metric_names);
        if (metric < 0)
            return false;
        struct budget budget = {.metric = (enum metric)metric, .is_minimum = is_minimum};
        budget.is_share = metric != METRIC_STEP && read_quantity(limit, shares, &budget.limit);
        if (!budget.is_share && !read_quantity(limit, times, &budget.limit))
            return expected(options, "a limit with its unit, such as step=250ms or dataloader=10%",
                            item);
        if (!VECTOR_PUSH(&options->budgets, budget))
            return fail_memory(&options->complaint);
    }
    return true;
}

static bool set_maximum(struct tracefix_options *options, struct slice value)
{
    return add_budgets(options, value, false);
}

static bool set_minimum(struct tracefix_options *options, struct slice value)
{
    return add_budgets(options, value, true);
}

static bool set_tolerance(struct tracefix_options *options, struct slice value)
{
    static const struct unit percent[] = {{"%", 0.01}, {"", 0.01}, {0}};
    options->has_tolerance = true;
    return read_quantity(value, percent, &options->tolerance) ||
           expected(options, "a percentage such as 5%", value);
}

static bool set_rank(struct tracefix_options *options, struct slice value)
{
    int64_t rank;
    if (!read_between(value, 0, INT32_MAX, &rank))
        return expected(options, "a rank from 0 up", value);
    options->rank = rank;
    return true;
}

static bool set_steps(struct tracefix_options *options, struct slice value)
{
    struct slice first = value;
    struct slice last = value;
    if (slice_find(value, "-"))
        slice_split(&last, '-', &first);
    options->has_steps = read_between(first, 0, NUMBER_LIMIT, &options->first_step) &&
                         read_between(last, options->first_step, NUMBER_LIMIT, &options->last_step);
    return options->has_steps ||
           expected(options, "a step such as 5, or a range such as 5-7", value);
}

static bool set_dropped(struct tracefix_options *options, struct slice value)
{
    if (slice_starts(value, ",") || slice_ends(value, ",") || slice_find(value, ",,"))
        return expected(options, "categories with commas between them", value);
    char *earlier = options->dropped;
    options->dropped =
        string_printf("%s%s%.*s", earlier ? earlier : "", earlier ? "," : "", SLICE_ARGS(value));
    free(earlier);
    return options->dropped || fail_memory(&options->complaint);
}

static bool set_split(struct tracefix_options *options, struct slice value)
{
    static const struct unit sizes[] = {
        {"kB", 1e3}, {"k", 1e3}, {"KiB", 0x1p10}, {"MB", 1e6}, {"M", 1e6}, {"MiB", 0x1p20},
        {"GB", 1e9}, {"G", 1e9}, {"GiB", 0x1p30}, {"B", 1},    {"", 1},    {0}};
    double size;
    if (!read_quantity(value, sizes, &size) || size < 1 || size > 1e18)
        return expected(options, "a size such as 400MB", value);
    options->split = (uint64_t)size;
    return true;
}

static bool set_jobs(struct tracefix_options *options, struct slice value)
{
    int64_t jobs;
    if (!read_between(value, 1, INT32_MAX, &jobs))
        return expected(options, "a number of threads from 1 up", value);
    options->jobs = (unsigned)MIN(jobs, MAX_THREADS);
    return true;
}

static bool set_shard(struct tracefix_options *options, struct slice value)
{
    struct slice total = value;
    struct slice part;
    int64_t shard;
    int64_t shards;
    if (!slice_split(&total, '/', &part) || !read_between(total, 1, 1000000, &shards) ||
        !read_between(part, 0, shards, &shard))
        return expected(options, "K/N, with K from 1 to N or from 0 to N-1", value);
    /* Slurm counts tasks from 0 and GNU parallel from 1; with N the same as 0, both work. */
    options->shard = (unsigned)(shard % shards);
    options->shards = (unsigned)shards;
    return true;
}

static bool set(struct tracefix_options *options, const char *name, const char *value)
{
    const struct {
        const char *name;
        bool *flag;
        char **path;
        bool (*parse)(struct tracefix_options *options, struct slice value);
    } table[] = {
        {"strict", .flag = &options->strict},
        {"ignore-fixable", .flag = &options->ignore_fixable},
        {"summary", .flag = &options->summary},
        {"in-place", .flag = &options->in_place},
        {"force", .flag = &options->force},
        {"redact", .flag = &options->redact},
        {"dry-run", .flag = &options->dry_run},
        {"infer-steps", .flag = &options->infer_steps},
        {"baseline", .path = &options->baseline},
        {"env", .path = &options->env},
        {"output", .path = &options->output},
        {"out-dir", .path = &options->out_dir},
        {"for", .parse = set_target},
        {"require", .parse = set_required},
        {"ignore", .parse = set_ignored},
        {"max", .parse = set_maximum},
        {"min", .parse = set_minimum},
        {"tolerance", .parse = set_tolerance},
        {"rank", .parse = set_rank},
        {"steps", .parse = set_steps},
        {"drop", .parse = set_dropped},
        {"split", .parse = set_split},
        {"jobs", .parse = set_jobs},
        {"shard", .parse = set_shard},
    };
    size_t i = 0;
    while (i < COUNT_OF(table) && strcmp(name, table[i].name) != 0)
        i++;
    if (i == COUNT_OF(table))
        return fail(&options->complaint, "there is no such option");
    if (table[i].flag) {
        *table[i].flag = true;
        return true;
    }
    if (!value || !*value)
        return fail(&options->complaint, "it needs a value");
    if (table[i].parse)
        return table[i].parse(options, slice_of(value));
    free(*table[i].path);
    *table[i].path = strdup(value);
    return *table[i].path || fail_memory(&options->complaint);
}

const char *tracefix_options_set(struct tracefix_options *options, const char *name,
                                 const char *value)
{
    options->complaint.kind = ERROR_NONE;
    return set(options, name, value) ? NULL : options->complaint.message;
}

void options_describe_repair(const struct tracefix_options *options, struct buffer *out)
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
    if (options->redact)
        buffer_puts(out, " --redact");
    for (enum rule rule = 0; rule < RULE_COUNT; rule++)
        if (options->ignored[rule])
            buffer_printf(out, " --ignore %s", tracefix_rule(rule)->id);
    buffer_drop_front(out, out->size > 0);
}

void options_describe_demands(const struct tracefix_options *options, struct buffer *out)
{
    VECTOR_EACH (const struct budget, budget, &options->budgets)
        buffer_printf(out, "%s %s %" PRId64 "%s;", budget->is_minimum ? "min" : "max",
                      metric_names[budget->metric],
                      (int64_t)MIN(budget->limit * (budget->is_share ? 1e9 : 1), 1e18),
                      budget->is_share ? "ppb" : "ns");
    for (enum rule rule = 0; rule < RULE_COUNT; rule++)
        if (options->required[rule])
            buffer_printf(out, "forbid %s;", tracefix_rule(rule)->id);
}
