#include "run/claim.h"

#include <errno.h>

#include "run/receipts.h"
#include "write/record.h"

bool is_the_input(const struct input_file *input, const char *path)
{
    struct stat status;
    int fd = path_descriptor(path);
    const struct stat *own =
        input->is_open && !input->status.st_mode ? &input->source.status : &input->status;
    return (fd >= 0 ? fstat(fd, &status) : stat(path, &status)) == 0 && S_ISREG(status.st_mode) &&
           file_same(&status, own);
}

bool refuse_to_replace(const char *path, bool could_force, struct error *error)
{
    return fail(error,
                "%s exists and is not an earlier output of tracefix, so it is not replaced; move "
                "it, or write elsewhere%s",
                path, could_force ? ", or add --force" : "");
}

/* A hard link in a copy may be replaced, but not the name under which the input was found. */
static bool may_replace_link_to_input(struct input_file *input, const char *path)
{
    const struct tracefix_options *options = options_of(input);
    if (options->in_place)
        return true;
    bool is_same_name = options->output;
    if (!is_same_name) {
        char *output = realpath(path, NULL);
        char *own = output ? realpath(input->entry->path, NULL) : NULL;
        is_same_name = !own || strcmp(output, own) == 0;
        if (!own && errno == ENOMEM)
            fail_memory(&input->error);
        free(output);
        free(own);
    }
    return !is_same_name || fail(&input->error,
                                 "the output %s would replace the input; --in-place does that, and "
                                 "keeps the original",
                                 path);
}

static bool is_own_output(struct input_file *input, const char *path, const struct stat *status,
                          enum content content, bool *answer)
{
    struct record record;
    if (!record_read(path, &record, &input->error))
        return false;
    /* In place, such a file may have become the user's trace. Publishing looks into that. */
    *answer = record.found;
    if (*answer || (content == CONTENT_JSON && input->entry->role != ROLE_CAPTURE_JSON))
        return true;
    if (options_of(input)->in_place) {
        *answer = true;
        return true;
    }
    /* Release 1.0 did not always mark a copy, but gave each output in it the input's time. */
    *answer = (input->entry->in_directory && file_same_age(status, &input->status)) ||
              (!options_of(input)->output && file_same_content(path, input->entry->path));
    return *answer || receipt_covers(input, path, answer);
}

bool claim_output(struct input_file *input, char *path, enum content content)
{
    if (!path && errno == ELOOP)
        return fail_errno(&input->error, "cannot write %s", options_of(input)->output);
    if (!path || !string_list_add(&input->file->outputs, path))
        return fail_memory(&input->error);
    if (is_the_input(input, path))
        return may_replace_link_to_input(input, path);
    struct stat status;
    if (path_descriptor(path) >= 0 || stat(path, &status) != 0)
        return true;
    if (S_ISDIR(status.st_mode))
        return fail(&input->error, "%s is a directory; --out-dir takes one, and -o a file", path);
    /* Only -o asks for a device or a pipe. Opening one that merely has the name could hang. */
    if (!S_ISREG(status.st_mode))
        return options_of(input)->output || refuse_to_replace(path, false, &input->error);
    bool is_own = status.st_size == 0 || options_of(input)->force;
    return is_own ||
           (is_own_output(input, path, &status, content, &is_own) &&
            (is_own || refuse_to_replace(path, options_of(input)->output, &input->error)));
}
