#include "run/stages.h"

#include "import/file_names.h"
#include "logdir/cross_file_rules.h"
#include "run/baseline.h"
#include "run/details.h"
#include "run/gate.h"

/* Notes that memory ran out, unless `ok`. */
static bool goes_on(struct invocation *invocation, bool ok)
{
    invocation->report->findings.failed |= !ok;
    return !invocation->report->findings.failed && !invocation->must_restart;
}

bool list_files(struct invocation *invocation, const char *const *paths, size_t count)
{
    struct inventory *inventory = invocation->inventory;
    struct tracefix_report *report = invocation->report;
    inventory->cancelled = invocation->meter.cancelled;
    inventory->joined = invocation->joined_files;
    bool ok = inventory_take(inventory, paths, count, report);
    inventory->joined = NULL;
    VECTOR_EACH (const struct entry, entry, &inventory->entries)
        if (entry->role != ROLE_COMPANION)
            audience_narrow(&report->audience, entry->audience);
    /* A budget must not judge the detailed recording's times, which its profiler inflates. */
    bool joins =
        invocation->command->joins_recordings || invocation->options->gate.budgets.count > 0;
    ok = ok && (!joins || pair_recordings(inventory));
    report->by_run =
        invocation->command->by_run || report->directories.count > 0 || report->sharding.shards > 1;
    ok = ok && !report->findings.failed && (!report->by_run || inventory_group(inventory));
    /* Every shard walks the whole tree, but only one speaks for it. */
    if (report->sharding.shard > 0)
        findings_free(&report->findings);
    return goes_on(invocation, ok);
}

struct queue {
    struct invocation *invocation;
    struct file_work work;
    unsigned threads;
    uint64_t bytes;
};

/* False only if memory does not even suffice to say why the file failed. */
static bool process(void *context, size_t number)
{
    const struct queue *queue = context;
    struct invocation *invocation = queue->invocation;
    struct file_report *file = &invocation->report->files.items[number];
    struct input_file input =
        input_of(invocation, &invocation->inventory->entries.items[file->order], file);
    input.context = queue->work.context;
    /* A file gets its share of the threads, so that one large trace among small ones uses all. */
    if (!queue->work.in_turn && queue->bytes > 0) {
        double share = (double)input.entry->size / (double)queue->bytes;
        input.threads = (unsigned)(share * (queue->threads - 1) + 1.5);
    }
    bool ok = meter_advance(&invocation->meter, 0, &input.error) && queue->work.run(&input);
    input_close(&input);
    findings_finish(&file->findings);
    if (!ok || file->findings.failed) {
        fail_memory(&input.error);
        file->failure = strdup(input.error.message);
        file->findings.failed = !file->failure;
    }
    return !file->findings.failed;
}

static bool is_in_shard(const struct tracefix_options *options, const struct entry *entry,
                        size_t position)
{
    /* In place, other shards rename files while this one lists them, so positions will not do. */
    uint64_t key =
        options->writing.in_place ? hash_bytes(name_stem(path_name(entry->path))) : position;
    return key % options->work.shards == options->work.shard;
}

static bool enqueue(struct queue *queue)
{
    const struct invocation *invocation = queue->invocation;
    const struct inventory *inventory = invocation->inventory;
    struct tracefix_report *report = invocation->report;
    for (size_t i = 0; i < inventory->entries.count; i++) {
        const struct entry *entry = &inventory->entries.items[i];
        if (!is_in_shard(invocation->options, entry, i))
            continue;
        if (!VECTOR_RESERVE(&report->files, 1))
            return false;
        struct file_report *file = &report->files.items[report->files.count++];
        if (!file_report_start(file, invocation, entry))
            return false;
        queue->bytes += entry->role == ROLE_COMPANION ? 0 : entry->size;
    }
    report->sharding.files_in_all_shards = inventory->entries.count;
    return true;
}

/* Moves the files' failures to the report, and takes companions out of it. */
static void collect(struct tracefix_report *report)
{
    size_t kept = 0;
    VECTOR_EACH (struct file_report, file, &report->files) {
        audience_narrow(&report->audience, file->audience);
        if (file->failure)
            report_add_failure(report, file->path, file->failure);
        if (file->role == ROLE_COMPANION)
            file_report_free(file);
        else
            report->files.items[kept++] = *file;
    }
    report->files.count = kept;
}

/* False if memory ran out. */
static bool find_joined_files(struct invocation *invocation)
{
    struct names *joined = invocation->joined_files;
    if (joined->ends.count > 0 || invocation->options->writing.in_place ||
        invocation->options->work.shards > 1)
        return true;
    VECTOR_EACH (const struct entry, entry, &invocation->inventory->entries) {
        struct stat status;
        bool is_pipe = strcmp(entry->path, "-") == 0 ||
                       (entry_status(entry, &status) && !S_ISREG(status.st_mode));
        if (is_pipe)
            return true;
    }
    VECTOR_EACH (const struct file_report, file, &invocation->report->files)
        if (findings_get(&file->findings, RULE_JOINED_TRACES) &&
            names_add(joined, slice_of(file->path)) == NONE)
            return false;
    invocation->must_restart = joined->ends.count > 0;
    return true;
}

bool each_file(struct invocation *invocation, struct file_work work)
{
    struct tracefix_report *report = invocation->report;
    struct queue queue = {invocation, work, invocation_threads(invocation)};
    if (!goes_on(invocation, enqueue(&queue)))
        return false;
    invocation->meter.total = queue.bytes * work.passes;
    bool ok = team_run_each(work.in_turn ? 1 : queue.threads, report->files.count, process, &queue);
    collect(report);
    return goes_on(invocation, ok && !report->findings.failed && find_joined_files(invocation));
}

void compare_files(struct invocation *invocation)
{
    if (invocation->report->by_run && invocation->report->sharding.shards == 1)
        check_cross_file_rules(invocation->report);
}

void check_installed_viewer(struct invocation *invocation)
{
    struct tracefix_report *report = invocation->report;
    const char *env = invocation->options->rules.env;
    if (report->sharding.shards == 1 && (report->by_run || env))
        check_environment(report);
    else if (env)
        goes_on(invocation, (report->env = strdup(env)));
}

void hold_to_demands(struct invocation *invocation)
{
    struct tracefix_report *report = invocation->report;
    check_questions(invocation->options, report);
    gate_demand_evidence(report);
    if (report_is_of_figures(report) && invocation->options->gate.baseline)
        compare_with_baseline(invocation, report);
}
