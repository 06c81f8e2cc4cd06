#include "logdir/arrangement.h"

#include "base/text.h"
#include "import/file_names.h"

/* vLLM names the trace of its front end HOST_PID.async_llm, and SGLang one ID-TP-0-DECODE. */
struct slice server_part_of(const char *name)
{
    static const char *const stages[] = {"EXTEND", "DECODE", "prefill", "decode", NULL};
    if (strstr(name, ".async_llm.") || strstr(name, ".async_llm-"))
        return slice_of(FRONT_END);
    const char *rank = strstr(name, "TP-");
    if (!rank || !is_digit(rank[strlen("TP-")]))
        return EMPTY_SLICE;
    for (const char *dash = rank; (dash = strchr(dash, '-')); dash++) {
        struct slice word = {dash + 1, strcspn(dash + 1, "-.")};
        if (slice_index(word, stages) >= 0)
            return word;
    }
    return EMPTY_SLICE;
}

size_t inventory_end_of_directory(const struct inventory *inventory, size_t first)
{
    const struct entry *entries = inventory->entries.items;
    struct slice directory = path_parent(slice_of(entries[first].path));
    size_t end = first + 1;
    while (end < inventory->entries.count &&
           slice_equal(path_parent(slice_of(entries[end].path)), directory))
        end++;
    return end;
}

bool entry_redirect(struct entry *entry, const char *directory, struct slice name)
{
    char *last = strndup(name.at, name.size);
    char *path = last ? path_join(slice_of(directory), last) : NULL;
    free(last);
    if (!path)
        return false;
    free(entry->directory);
    entry->directory = path;
    entry->is_redirected = true;
    return true;
}

struct server_files {
    uint64_t front_ends, staged, workers;
    const char *first_front_end;
    struct slice stage, other_stage; /* the second is empty if there is only one */
};

static struct server_files count_server_files(const struct entry *entries, size_t count)
{
    struct server_files files = {.stage = EMPTY_SLICE, .other_stage = EMPTY_SLICE};
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        if (entry->role != ROLE_TRACE)
            continue;
        struct slice part = server_part_of(path_name(entry->path));
        if (slice_is(part, FRONT_END)) {
            if (files.front_ends++ == 0)
                files.first_front_end = path_name(entry->path);
            continue;
        }
        files.workers++;
        if (part.size > 0 && files.staged++ == 0)
            files.stage = part;
        else if (part.size > 0 && !slice_equal(part, files.stage))
            files.other_stage = part;
    }
    return files;
}

static bool separate_server_parts(struct entry *entries, size_t count, struct findings *findings)
{
    struct server_files files = count_server_files(entries, count);
    struct slice directory = path_parent(slice_of(entries->path));
    bool can_move = !findings->options->in_place && !findings->options->output;
    bool moves_front_end =
        files.front_ends > 0 && files.workers > 0 && findings_want(findings, RULE_SERVER_FRONT_END);
    bool moves_stages = files.other_stage.size > 0 && findings_want(findings, RULE_SERVER_STAGES);
    if (moves_front_end)
        finding_set_fixable(
            findings_add_at(findings, RULE_SERVER_FRONT_END, directory, files.front_ends,
                            "%s is of vLLM's front end and has no rank; beside the workers, %s, so "
                            "it needs a directory of its own",
                            files.first_front_end,
                            viewer_of(findings->target)->opens == OPENS_DIRECTORY_OF_RANKS
                                ? "HTA takes it for rank 0"
                                : "it makes TensorBoard drop the Distributed view"),
            can_move);
    if (moves_stages)
        finding_set_fixable(
            findings_add_at(
                findings, RULE_SERVER_STAGES, directory, files.staged,
                "SGLang's stages %.*s and %.*s share this directory, so viewers compare "
                "them with each other; each stage needs its own",
                SLICE_ARGS(files.stage), SLICE_ARGS(files.other_stage)),
            can_move);
    for (struct entry *entry = entries; can_move && entry < entries + count; entry++) {
        struct slice part = server_part_of(path_name(entry->path));
        bool moves = slice_is(part, FRONT_END) ? moves_front_end : moves_stages && part.size > 0;
        if (entry->role == ROLE_TRACE && moves && !entry_redirect(entry, entry->directory, part))
            return false;
    }
    return true;
}

bool inventory_arrange(struct inventory *inventory, struct tracefix_report *report)
{
    /* These commands tell the parts apart by themselves, and show nothing in a viewer. */
    if (report->command == TRACEFIX_SUMMARY || report->command == TRACEFIX_COMBINE)
        return true;
    for (size_t first = 0, end; first < inventory->entries.count; first = end) {
        end = inventory_end_of_directory(inventory, first);
        if (!separate_server_parts(&inventory->entries.items[first], end - first,
                                   &report->findings))
            return false;
    }
    return inventory_join_sessions(inventory, report);
}
