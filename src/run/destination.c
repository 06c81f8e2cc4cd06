#include "run/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "repair/record.h"

#define OWNERSHIP_MARK ".tracefix"
#define OWNERSHIP_NOTICE \
    "tracefix made this directory, and replaces the captures and event files in it.\n"
#define COPY_CHUNK MIB

/* The directory that holds the mark for the subject's outputs. NULL if memory ran out. */
static char *marked_directory(const struct subject *subject)
{
    /* A file that was given by name shares the output directory with whatever else is there. */
    return path_join(slice_of(subject->entry->logdir),
                     subject->entry->in_directory ? "" : "plugins");
}

static bool is_in_own_tree(const struct subject *subject)
{
    const struct tracefix_options *options = subject->job->options;
    char *directory = options->output || options->in_place ? NULL : marked_directory(subject);
    char *mark = directory ? path_join(slice_of(directory), OWNERSHIP_MARK) : NULL;
    bool found = mark && path_exists(mark);
    free(directory);
    free(mark);
    return found;
}

bool destination_is_input(const struct subject *subject, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 &&
           file_same(&status, subject->is_open && !subject->status.st_mode ? &subject->source.status
                                                                           : &subject->status);
}

/* Whether a path is the input's very name, however it is spelt, and not another link to it. */
static bool is_input_name(const struct subject *subject, const char *path)
{
    char *output = realpath(path, NULL);
    char *input = realpath(subject->entry->path, NULL);
    bool same = !output || !input || strcmp(output, input) == 0;
    free(output);
    free(input);
    return same;
}

static bool may_replace(struct subject *subject, const char *path, enum content content)
{
    const struct tracefix_options *options = subject->job->options;
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0)
        return true;
    if (S_ISDIR(status.st_mode))
        return fail(&subject->error, "%s is a directory; --out-dir takes one, and -o a file", path);
    if (!S_ISREG(status.st_mode))
        return true;
    if (destination_is_input(subject, path))
        return options->in_place || (!options->output && !is_input_name(subject, path)) ||
               fail(&subject->error,
                    "the output %s would replace the input; --in-place does that, and keeps the "
                    "original",
                    path);
    /* In place, an earlier output has become the user's trace. */
    bool is_own = (content == CONTENT_OTHER || subject->entry->role == ROLE_CAPTURE_JSON) &&
                  is_in_own_tree(subject);
    is_own = is_own || ((!options->in_place || is_protobuf(subject->file)) &&
                        record_read(path, options).found);
    return is_own || status.st_size == 0 ||
           fail(&subject->error,
                "%s exists and is not an earlier output of tracefix, so it is not replaced; move "
                "it, or write elsewhere",
                path);
}

bool destination_claim(struct subject *subject, char *path, enum content content)
{
    if (!string_list_add(&subject->file->outputs, path))
        return fail_memory(&subject->error);
    return may_replace(subject, VECTOR_LAST(&subject->file->outputs), content);
}

/* Creates a directory that is missing, with one small file in it. */
static bool create_with(const char *directory, const char *name, const char *content,
                        struct error *error)
{
    if (path_exists(directory))
        return true;
    char *path = path_join(slice_of(directory), name);
    bool ok = path ? directory_create(slice_of(directory), error) &&
                         sink_write_file(path, slice_of(content), error)
                   : fail_memory(error);
    free(path);
    return ok;
}

static bool prepare_directory(struct subject *subject, const char *path)
{
    const struct tracefix_options *options = subject->job->options;
    struct error *error = &subject->error;
    bool is_own_tree = !options->in_place && !options->output;
    enum target target = subject->file->findings.target;
    bool may_hold_captures =
        subject->entry->in_directory
            ? options->target != TARGET_HTA && options->target != TARGET_PERFETTO
            : is_protobuf(subject->file) && target == TARGET_TENSORBOARD;
    char *marked = marked_directory(subject);
    if (!marked)
        return fail_memory(error);
    pthread_mutex_lock(&subject->job->setup_lock);
    bool ok = (!is_own_tree || options->out_dir ||
               create_with(DEFAULT_OUT_DIR, ".gitignore", "*\n", error)) &&
              (!is_own_tree || !may_hold_captures ||
               create_with(marked, OWNERSHIP_MARK, OWNERSHIP_NOTICE, error)) &&
              (strcmp(path, "-") == 0 || directory_create(path_parent(slice_of(path)), error));
    free(marked);
    pthread_mutex_unlock(&subject->job->setup_lock);
    return ok;
}

bool destination_open(struct subject *subject, size_t i, bool gzip, struct sink *sink)
{
    const char *path = subject->file->outputs.items[i];
    const struct stat *origin = S_ISREG(subject->status.st_mode) ? &subject->status : NULL;
    return prepare_directory(subject, path) && sink_open(sink, path, gzip, origin, &subject->error);
}

/* Gives the input a second name that no viewer loads or, where links cannot be made, moves it. */
static char *keep_original(struct subject *subject)
{
    const char *input = subject->entry->path;
    for (unsigned attempt = 1;; attempt++) {
        char *kept = attempt == 1 ? string_printf("%s.orig", input)
                                  : string_printf("%s.orig%u", input, attempt);
        if (kept && path_exists(kept)) {
            free(kept);
            continue;
        }
        if (kept && (linkat(AT_FDCWD, input, AT_FDCWD, kept, 0) == 0 ||
                     (errno != EEXIST && rename(input, kept) == 0)))
            return kept;
        fail_errno(&subject->error, "cannot keep the original");
        free(kept);
        return NULL;
    }
}

static bool remove_input(struct subject *subject)
{
    return unlink(subject->entry->path) == 0 || errno == ENOENT ||
           fail_errno(&subject->error, "cannot set the original aside");
}

bool destination_retire(struct subject *subject)
{
    subject->file->original = keep_original(subject);
    return subject->file->original && remove_input(subject);
}

bool destination_publish(struct subject *subject, struct sink *sinks, bool retire)
{
    const string_list *outputs = &subject->file->outputs;
    const char *input = subject->entry->path;
    /* The input's time marks an output as up to date, which one with errors must not be. */
    bool stamp = subject->entry->in_directory && !subject->job->options->in_place;
    VECTOR_EACH (const struct finding, finding, &subject->file->findings.all)
        stamp = stamp && (finding->shown.fixable || finding->shown.severity < TRACEFIX_ERROR);
    for (size_t i = 0; i < outputs->count; i++)
        if (!sink_finish(&sinks[i], stamp ? &subject->status : NULL, &subject->error))
            return false;
    if (!meter_advance(&subject->job->meter, 0, &subject->error))
        return false;

    char *kept = retire && subject->job->options->in_place ? keep_original(subject) : NULL;
    bool ok = !subject->error.kind;
    for (size_t i = 0; ok && i < outputs->count; i++)
        ok = sink_publish(&sinks[i], &subject->error);
    if (!kept)
        return ok;
    struct stat at_input;
    struct stat original;
    bool input_remains = lstat(input, &at_input) == 0 && lstat(kept, &original) == 0 &&
                         file_same(&at_input, &original);
    subject->file->original = kept;
    if (ok)
        return !input_remains || remove_input(subject);
    /* Put things back as they were. If that fails too, the original is still safe as `kept`. */
    if (input_remains)
        unlink(kept);
    else if (!path_exists(input))
        (void)rename(kept, input);
    return false;
}

bool destination_is_fresh(const struct subject *subject, const char *path, int64_t size)
{
    struct stat output;
    return stat(path, &output) == 0 && file_same_age(&output, &subject->status) &&
           (size < 0 || output.st_size == size);
}

static bool copy_input(struct subject *subject, struct sink *sink)
{
    int fd = open(subject->entry->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(&subject->error, "cannot open it");
    struct piece piece = {0};
    bool ok = true;
    for (ssize_t got = 1; ok && got > 0;) {
        got = buffer_reserve(&piece.text, COPY_CHUNK) ? read(fd, piece.text.data, COPY_CHUNK) : -1;
        piece.text.size = (size_t)MAX(got, 0);
        ok = (got >= 0 || fail_errno(&subject->error, "cannot read it")) &&
             meter_advance(&subject->job->meter, 0, &subject->error) &&
             sink_write(sink, &piece, &subject->error);
    }
    piece_free(&piece);
    close(fd);
    return ok;
}

bool destination_link(struct subject *subject)
{
    const char *path = subject->file->outputs.items[0];
    if (!prepare_directory(subject, path))
        return false;
    if (linkat(AT_FDCWD, subject->entry->path, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
        return !subject->job->options->in_place || destination_retire(subject);
    struct sink sink = {0};
    bool ok = destination_open(subject, 0, false, &sink) && copy_input(subject, &sink) &&
              destination_publish(subject, &sink, true);
    sink_close(&sink);
    return ok;
}
