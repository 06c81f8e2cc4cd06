#include "run/receipts.h"

#include "report/formats.h"
#include "report/saved.h"

/* NULL for a file that was given by name, or is repaired in place. */
static const struct copy *copy_of(const struct input_file *input)
{
    return input->job->copies && input->entry->logdir != NONE
               ? &input->job->copies[input->entry->logdir]
               : NULL;
}

static const char *key_of(const struct input_file *input)
{
    return names_get(&copy_of(input)->logdir->inputs, input->entry->relative).at;
}

/*
 * The state of the input. Its change time shows a replacement that kept size and modification time.
 * Making a hard link moves that time too, so a linked input goes without it, and is read again.
 */
static char *stamp_of(const struct input_file *input)
{
    struct buffer stamp = {0};
    struct stat xplane;
    buffer_printf(&stamp, "%s,", file_stamp(&input->status).text);
    if (!input->is_linked)
        buffer_printf(&stamp, " changed %lld.%09ld", (long long)input->status.st_ctim.tv_sec,
                      input->status.st_ctim.tv_nsec);
    if (input->entry->xplane && stat(input->entry->xplane, &xplane) == 0)
        buffer_printf(&stamp, " xplane %s %llu", file_stamp(&xplane).text,
                      (unsigned long long)xplane.st_ino);
    if (input_clock_shift(input) != 0)
        buffer_printf(&stamp, " shifted %lld", (long long)input_clock_shift(input));
    return buffer_take(&stamp);
}

bool receipt_recall(struct input_file *input)
{
    const struct copy *copy = copy_of(input);
    if (copy && !copy->is_open)
        return fail(&input->error, "its copy could not be opened");
    const struct receipt *receipt = copy ? journal_find(&copy->journal, key_of(input)) : NULL;
    bool intact = false;
    if (!receipt)
        return true;
    if (!receipt_outputs(receipt, copy->logdir->output, &input->earlier_outputs, &intact,
                         &input->error))
        return false;
    char *stamp = stamp_of(input);
    if (!stamp)
        return fail_memory(&input->error);
    input->is_unmodified =
        copy->is_current &&
        slice_starts(receipt->stamp, format_short("%s,", file_stamp(&input->status).text).text);
    bool is_fresh = copy->is_current && intact && input->earlier_outputs.count > 0 &&
                    slice_is(receipt->stamp, stamp) && receipt->verdict.size > 0;
    free(stamp);
    if (!is_fresh)
        return true;
    if (!saved_verdict_load(receipt->verdict, input->file, &input->error))
        return false;
    input->file->outcome = OUTCOME_UP_TO_DATE;
    input->file->outputs = input->earlier_outputs;
    input->earlier_outputs = (string_list){0};
    return true;
}

/*
 * Captures that were given by name share the output directory with whatever else is there. Their
 * journal lies in its plugins/, and only lists them. NULL for any other output.
 */
static bool find_shared_root(struct input_file *input, const char *path, char **root)
{
    const struct tracefix_options *options = options_of(input);
    *root = NULL;
    if (input->entry->in_directory || options->in_place || options->output ||
        !is_protobuf(input->file))
        return true;
    *root = path_join(slice_of(input->entry->directory), "plugins");
    if (!*root)
        return fail_memory(&input->error);
    if (!path_lies_in(path, *root)) {
        free(*root);
        *root = NULL;
    }
    return true;
}

static bool is_listed_in(const char *root, const char *path, bool *answer, struct error *error)
{
    struct journal journal = {0};
    bool ok = journal_load(&journal, root, error);
    *answer = ok && (journal.is_version_1 || journal_find(&journal, path_below(path, root)));
    journal_free(&journal);
    return ok;
}

bool receipt_covers(struct input_file *input, const char *path, bool *answer)
{
    const struct copy *copy = copy_of(input);
    *answer =
        string_list_has(&input->earlier_outputs, path) || (copy && copy->journal.is_version_1);
    char *root;
    bool ok = find_shared_root(input, path, &root) &&
              (!root || is_listed_in(root, path, answer, &input->error));
    free(root);
    return ok;
}

static bool announce_named(struct input_file *input)
{
    const string_list *outputs = &input->file->outputs;
    char *root;
    bool listed = true;
    bool ok = find_shared_root(input, outputs->items[0], &root) &&
              (!root || is_listed_in(root, outputs->items[0], &listed, &input->error));
    if (ok && !listed)
        ok = journal_append(root, path_below(outputs->items[0], root), NULL, outputs, EMPTY_SLICE,
                            &input->error);
    free(root);
    return ok;
}

bool receipt_announce(struct input_file *input)
{
    const struct copy *copy = copy_of(input);
    if (!copy)
        return announce_named(input);
    /* This list borrows its strings. */
    string_list all = {0};
    bool ok = true;
    VECTOR_EACH (char *, path, &input->file->outputs)
        ok = ok && VECTOR_PUSH(&all, *path);
    VECTOR_EACH (char *, path, &input->earlier_outputs)
        ok = ok && (string_list_has(&input->file->outputs, *path) || VECTOR_PUSH(&all, *path));
    ok = ok ? journal_append(copy->logdir->output, key_of(input), NULL, &all, EMPTY_SLICE,
                             &input->error)
            : fail_memory(&input->error);
    free(all.items);
    return ok;
}

bool receipt_settle(struct input_file *input)
{
    const struct copy *copy = copy_of(input);
    struct file_report *file = input->file;
    if (!copy || options_of(input)->dry_run)
        return true;
    VECTOR_EACH (char *, path, &input->earlier_outputs)
        if (!string_list_has(&file->outputs, *path) &&
            !copy_remove_output(copy->logdir->output, *path, &input->error))
            return false;
    if (file->outputs.count + input->earlier_outputs.count == 0)
        return true;
    struct buffer verdict = {0};
    render_verdict(file, &verdict);
    char *stamp = stamp_of(input);
    /* A verdict that lacks a finding for want of memory must not be kept. */
    bool ok = stamp && !verdict.failed && !file->findings.failed
                  ? journal_append(copy->logdir->output, key_of(input), stamp, &file->outputs,
                                   buffer_slice(&verdict), &input->error)
                  : fail_memory(&input->error);
    free(stamp);
    buffer_free(&verdict);
    return ok;
}
