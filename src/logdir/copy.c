#include "logdir/copy.h"

#include <errno.h>
#include <unistd.h>

#include "io/staged.h"
#include "logdir/layout.h"
#include "write/event_file.h"
#include "write/record.h"

static enum sort_of_file sort_of_path(const char *path)
{
    return sort_of(path_name(path), layout_of(path_parent(slice_of(path))).is_session);
}

/* Whether a directory lies in the copy even once symbolic links are followed. */
static bool is_really_inside(const char *directory, const char *root, bool *answer,
                             struct error *error)
{
    char *real_root = realpath(root, NULL);
    char *real = real_root ? realpath(directory, NULL) : NULL;
    bool ok = real || errno != ENOMEM || fail_memory(error);
    *answer = real && path_lies_in(real, real_root);
    free(real_root);
    free(real);
    return ok;
}

static void remove_empty_parents(char *directory, const char *root)
{
    while (strlen(directory) > strlen(root) && rmdir(directory) == 0 && strchr(directory, '/'))
        *strrchr(directory, '/') = '\0';
}

bool copy_remove_output(const char *root, const char *path, struct error *error)
{
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    enum sort_of_file sort = sort_of_path(path);
    struct record record = {0};
    if (exists && (sort == FILE_TRACE || sort == FILE_DOUBTFUL) && status.st_size > 0) {
        if (!record_read(path, &record, error))
            return false;
        if (!record.found)
            return true;
    }
    char *directory = path_join(path_parent(slice_of(path)), "");
    bool is_inside = false;
    bool ok = directory ? is_really_inside(directory, root, &is_inside, error) : fail_memory(error);
    if (ok && is_inside) {
        ok = (sort != FILE_XPLANE || remove_viewer_caches(directory, false, error)) &&
             (!exists || !S_ISREG(status.st_mode) || unlink(path) == 0 || errno == ENOENT ||
              fail_errno(error, "cannot remove %s", path)) &&
             staged_remove_abandoned(directory, error);
        remove_empty_parents(directory, root);
    }
    free(directory);
    return ok;
}

/* Lists the regular files below a directory, but not those of another copy that lies in it. */
static bool list_files(const char *directory, bool is_root, string_list *paths, struct error *error)
{
    string_list names = {0};
    bool ok = directory_list(directory, &names) || errno != ENOMEM || fail_memory(error);
    bool is_another = !is_root && strcmp(path_name(directory), "plugins") != 0 &&
                      string_list_has(&names, JOURNAL_NAME);
    for (size_t i = 0; ok && !is_another && i < names.count; i++) {
        char *path = path_join(slice_of(directory), names.items[i]);
        struct stat status;
        if (!path)
            ok = fail_memory(error);
        else if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
            ok = string_list_add(paths, strdup(path)) || fail_memory(error);
        else if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && names.items[i][0] != '.')
            ok = list_files(path, false, paths, error);
        free(path);
    }
    string_list_free(&names);
    return ok;
}

static bool remove_output(struct copy *copy, const char *path, struct error *error)
{
    bool existed = path_exists(path);
    return copy_remove_output(copy->logdir->output, path, error) &&
           (!existed || path_exists(path) || string_list_add(&copy->removed, strdup(path)) ||
            fail_memory(error));
}

/*
 * Release 1.0 kept no list. Its traces carry a record, and what it passed on unchanged is a hard
 * link. Its notice also claims the captures and event files that it had to copy or salvage.
 */
static bool remove_unlisted_outputs(struct copy *copy, struct error *error)
{
    string_list paths = {0};
    bool ok = list_files(copy->logdir->output, true, &paths, error);
    for (size_t i = 0; ok && i < paths.count; i++) {
        const char *path = paths.items[i];
        enum sort_of_file sort = sort_of_path(path);
        struct stat status;
        struct record record;
        if (sort == FILE_IRRELEVANT || lstat(path, &status) != 0)
            continue;
        ok = record_read(path, &record, error);
        if (ok &&
            (record.found || status.st_nlink > 1 || strcmp(path_name(path), MARKER_NAME) == 0 ||
             (copy->journal.is_version_1 &&
              (sort == FILE_XPLANE || sort == FILE_OLD_TRACE || sort == FILE_EVENTS))))
            ok = remove_output(copy, path, error);
    }
    string_list_free(&paths);
    return ok;
}

/* Whether the input of the i-th receipt has left the logdir. */
static bool is_obsolete(const struct copy *copy, uint32_t i, bool *answer, struct error *error)
{
    struct slice input = names_get(&copy->journal.inputs, i);
    *answer = !copy->is_current || names_find(&copy->logdir->inputs, input) == NONE;
    if (!*answer || !copy->is_current || !copy->logdir->is_partial)
        return true;
    char *path = path_join(slice_of(copy->logdir->real_path), input.at);
    struct stat status;
    *answer = path && lstat(path, &status) != 0 && errno == ENOENT;
    bool ok = path || fail_memory(error);
    free(path);
    return ok;
}

/* Loads the journal, and says whether anything has to be removed before outputs are written. */
static bool inspect(struct copy *copy, bool *needs_clearing, struct error *error)
{
    const struct journal *journal = &copy->journal;
    if (!journal_load(&copy->journal, copy->logdir->output, error))
        return false;
    copy->is_current = journal->source && strcmp(journal->source, copy->source) == 0 &&
                       strcmp(journal->settings, copy->settings) == 0;
    *needs_clearing = !copy->is_current;
    for (uint32_t i = 0; !*needs_clearing && i < journal->receipts.count; i++)
        if (!is_obsolete(copy, i, needs_clearing, error))
            return false;
    return true;
}

static bool remove_receipt(struct copy *copy, struct receipt *receipt, struct error *error)
{
    string_list outputs = {0};
    bool intact;
    bool ok = receipt_outputs(receipt, copy->logdir->output, &outputs, &intact, error);
    VECTOR_EACH (char *, output, &outputs)
        ok = ok && remove_output(copy, *output, error);
    string_list_free(&outputs);
    *receipt = (struct receipt){EMPTY_SLICE, EMPTY_SLICE, EMPTY_SLICE, EMPTY_SLICE};
    return ok;
}

/* The files go before the journal forgets them, so a run that is killed here can be repeated. */
static bool clear(struct copy *copy, const struct tracefix_options *options, struct error *error)
{
    struct journal *journal = &copy->journal;
    bool ok = true;
    if (journal->source && strcmp(journal->source, copy->source) != 0) {
        copy->replaced = path_resolve(copy->logdir->output, journal->source);
        ok = copy->replaced || fail_memory(error);
    }
    /* Under --out-dir, a directory without a journal may be anyone's. */
    if (!journal->source && (journal->is_version_1 || !options->out_dir))
        ok = ok && remove_unlisted_outputs(copy, error);
    for (uint32_t i = 0; ok && i < journal->receipts.count; i++) {
        bool obsolete;
        ok = is_obsolete(copy, i, &obsolete, error) &&
             (!obsolete || remove_receipt(copy, &journal->receipts.items[i], error));
    }
    copy->is_current = true;
    return ok && journal_save(journal, copy->logdir->output, copy->source, copy->settings, error);
}

/* The shards of a repair share the lock, but whichever comes first clears the copy alone. */
static bool lock_and_clear(struct copy *copy, const struct tracefix_options *options,
                           struct meter *meter, struct error *error)
{
    const char *root = copy->logdir->output;
    bool needs_clearing = true;
    for (int64_t waited = 0;;) {
        bool taken = false;
        if (options->shards > 1 && (!lock_try(&copy->lock, root, LOCK_SHARED, &taken, error) ||
                                    (taken && !inspect(copy, &needs_clearing, error))))
            return false;
        if (taken && !needs_clearing)
            return true;
        if (!lock_try(&copy->lock, root, LOCK_EXCLUSIVE, &taken, error))
            return false;
        if (taken)
            break;
        if (!lock_pause(root, &waited, meter, error))
            return false;
    }
    return inspect(copy, &needs_clearing, error) &&
           (!needs_clearing || clear(copy, options, error)) &&
           (options->shards == 1 || lock_take(&copy->lock, root, LOCK_SHARED, meter, error));
}

/* The source is a relative path, so that a project can be moved with its copy in it. */
static bool make_heading(struct copy *copy, const struct tracefix_options *options,
                         struct error *error)
{
    char *real_root = realpath(copy->logdir->output, NULL);
    if (!real_root)
        return fail_errno(error, "cannot find %s", copy->logdir->output);
    struct buffer described = {0};
    options_describe_repair(options, &described);
    bool has_target = options->target != TARGET_UNSET;
    copy->source = path_relative(real_root, copy->logdir->real_path);
    copy->settings = string_printf("%s%s%s%s%s", TRACEFIX_VERSION, has_target ? " --for " : "",
                                   has_target ? target_names[options->target] : "",
                                   described.size > 0 ? " " : "", buffer_text(&described));
    bool ok = (copy->source && copy->settings && !described.failed) || fail_memory(error);
    buffer_free(&described);
    free(real_root);
    return ok;
}

bool copy_open(struct copy *copy, const struct logdir *logdir,
               const struct tracefix_options *options, bool lock, struct meter *meter,
               struct error *error)
{
    bool needs_clearing;
    copy->logdir = logdir;
    if (options->dry_run)
        copy->is_open =
            !path_is_directory(logdir->output) ||
            (make_heading(copy, options, error) && inspect(copy, &needs_clearing, error));
    else
        copy->is_open = directory_create(slice_of(logdir->output), error) &&
                        make_heading(copy, options, error) &&
                        lock_and_clear(copy, options, meter, error) &&
                        staged_remove_abandoned(logdir->output, error);
    if (!lock)
        lock_release(&copy->lock);
    return copy->is_open;
}

static void report_removed(const struct copy *copy, struct findings *findings)
{
    struct slice root = slice_of(copy->logdir->output);
    const char *first = NULL;
    uint64_t gone = 0;
    VECTOR_EACH (char *, path, &copy->removed)
        if (!path_exists(*path) && gone++ == 0)
            first = path_below(*path, root.at);
    if (copy->replaced)
        findings_add_at(findings, RULE_COPY_REPLACED, root, MAX(copy->removed.count, 1),
                        "this was a copy of another logdir, %s; its %s replaced", copy->replaced,
                        copy->removed.count == 1 ? "one output was" : "outputs were");
    else if (first)
        findings_add_at(
            findings, RULE_COPY_REPLACED, root, gone,
            "removed %s, such as %s, which this logdir and these options no longer give",
            format_count(gone, "earlier output").text, first);
}

static bool list_outputs(const struct copy *copy, struct names *listed, struct error *error)
{
    string_list outputs = {0};
    bool intact;
    bool ok = true;
    VECTOR_EACH (const struct receipt, receipt, &copy->journal.receipts)
        ok = ok && receipt_outputs(receipt, copy->logdir->output, &outputs, &intact, error);
    VECTOR_EACH (char *, output, &outputs)
        ok = ok && (names_add(listed, slice_of(*output)) != NONE || fail_memory(error));
    string_list_free(&outputs);
    return ok;
}

static bool report_strays(const struct copy *copy, struct findings *findings, struct error *error)
{
    const char *root = copy->logdir->output;
    struct names listed = {0};
    string_list paths = {0};
    bool ok = list_outputs(copy, &listed, error) && list_files(root, true, &paths, error);
    const char *first = NULL;
    uint64_t strays = 0;
    VECTOR_EACH (char *, path, &paths) {
        enum sort_of_file sort = sort_of_path(*path);
        if ((sort == FILE_TRACE || sort == FILE_XPLANE) &&
            names_find(&listed, slice_of(*path)) == NONE && strays++ == 0)
            first = path_below(*path, root);
    }
    if (ok && first)
        findings_add_at(findings, RULE_STRAY_TRACE, slice_of(root), strays,
                        "viewers will also load %s that did not come from this logdir, such as %s",
                        format_count(strays, "trace").text, first);
    string_list_free(&paths);
    names_free(&listed);
    return ok;
}

bool copy_finish(struct copy *copy, struct findings *findings, struct error *error)
{
    const struct tracefix_options *options = findings->options;
    const char *root = copy->logdir->output;
    const char *earlier = copy->journal.source;
    if (options->dry_run) {
        if (earlier && strcmp(earlier, copy->source) != 0)
            findings_add_at(findings, RULE_COPY_REPLACED, slice_of(root), 1,
                            "this is a copy of another logdir, whose outputs would be replaced");
        return true;
    }
    report_removed(copy, findings);
    /* Other shards may still be appending, on machines where the lock does not reach. */
    return options->shards > 1 ||
           (journal_load(&copy->journal, root, error) &&
            journal_save(&copy->journal, root, copy->source, copy->settings, error) &&
            report_strays(copy, findings, error));
}

void copy_close(struct copy *copy)
{
    lock_release(&copy->lock);
    journal_free(&copy->journal);
    free(copy->source);
    free(copy->settings);
    free(copy->replaced);
    string_list_free(&copy->removed);
}

static bool are_nested(const char *one, const char *other)
{
    return path_lies_in(one, other) || path_lies_in(other, one);
}

bool is_copy_of(const char *directory, const char *real_path, bool *answer, struct error *error)
{
    struct journal journal = {0};
    bool ok = journal_load(&journal, directory, error);
    /* Release 1.0 did not say what it had copied, but named the copy after it. */
    *answer = journal.is_version_1 && strcmp(path_name(directory), path_name(real_path)) == 0;
    if (ok && journal.source) {
        char *source = path_resolve(directory, journal.source);
        ok = source || fail_memory(error);
        *answer = source && are_nested(source, real_path);
        free(source);
    }
    journal_free(&journal);
    return ok;
}
