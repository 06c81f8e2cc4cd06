#include "run/measure.h"

#include <errno.h>

#include "import/file_names.h"
#include "run/side_profile.h"

/* A limit of docs/limits.md. A server writes one for each batch size. */
#define MAX_GRAPH_SOURCES 256

/* Where vLLM and SGLang put the recordings of their captures, below their traces' directory. */
static const char *const capture_directories[] = {"capture_traces", "graph_capture_profile"};

static bool has_replays(const struct trace *trace)
{
    VECTOR_EACH (const struct device_op, work, &trace->device_ops)
        if (is_replayed_kernel(trace, work_span(trace, work)))
            return true;
    return false;
}

static bool record_trace(struct input_file *input, const struct trace *trace, bool is_given,
                         struct error *error)
{
    struct steps steps = {0};
    struct structure structure = {0};
    bool ok = steps_build(trace, ALL_STEPS, &steps);
    bool has_work = ok && steps.scopes.count > 0 && trace_is_pytorch(trace);
    if (has_work)
        ok = structure_derive(trace, &steps, false, &structure) &&
             recorded_work_add(&input->structure.recorded, &structure, &input->profile.trace,
                               is_given);
    structure_free(&structure);
    steps_free(&steps);
    if (!ok)
        return fail_memory(error);
    return has_work || fail(error, "it is no trace of PyTorch's");
}

static bool read_source(struct input_file *input, const char *path, bool is_given,
                        struct error *error)
{
    struct side_profile side = {
        .path = path,
        .needs.import = {.threads = input->threads,
                         .with_names = true,
                         .arguments = ARGUMENTS_MEASURED},
    };
    bool ok = side_profile_load(&side, input, error) &&
              (side.profile.has_trace || fail(error, "it is no trace")) &&
              record_trace(input, &side.profile.trace, is_given, error);
    side_profile_free(&side);
    return ok;
}

/* Adds the traces of a directory whose names have a word. One that cannot be listed has none. */
static bool list_traces(struct slice parent, const char *child, const char *word,
                        string_list *paths)
{
    string_list names = {0};
    char *directory = *child ? path_join(parent, child) : strndup(parent.at, parent.size);
    bool ok = directory && (directory_list(directory, &names) || errno != ENOMEM);
    for (size_t i = 0; ok && i < names.count; i++) {
        struct slice name = slice_of(names.items[i]);
        name_strip_packing(&name);
        if (name_strip_json(&name) && name.at[0] != '.' && strcasestr(names.items[i], word))
            ok = string_list_add(paths, path_join(slice_of(directory), names.items[i]));
    }
    string_list_free(&names);
    free(directory);
    return ok;
}

static bool find_captures(const char *path, string_list *paths)
{
    struct slice directory = path_parent(slice_of(path));
    for (size_t i = 0; i < COUNT_OF(capture_directories); i++)
        if (!list_traces(directory, capture_directories[i], "", paths))
            return false;
    /* If the trace is called so itself, the word means any recording here. */
    return strcasestr(path_name(path), "capture") || list_traces(directory, "", "capture", paths);
}

/* SGLang writes "TP-3". */
static int64_t rank_in_name(const char *path)
{
    const char *label = strstr(path_name(path), "TP-");
    if (label && is_digit(label[strlen("TP-")]))
        return strtoll(label + strlen("TP-"), NULL, 10);
    return name_rank(path_name(path));
}

/* The input's own if it has sources, and else the lowest, since ranks mostly run the same graphs.
 */
static int64_t choose_rank(const struct input_file *input, const string_list *paths)
{
    int64_t own = rank_in_name(input->entry->path);
    int64_t lowest = INT64_MAX;
    own = own >= 0 ? own : input->profile.counts.rank;
    for (size_t i = 0; i < paths->count; i++) {
        int64_t rank = rank_in_name(paths->items[i]);
        if (rank >= 0 && rank == own)
            return own;
        lowest = rank >= 0 ? MIN(lowest, rank) : lowest;
    }
    return lowest;
}

static struct audience audience_of_source(const struct input_file *input, const char *path,
                                          bool is_given)
{
    if (is_given)
        return audience_below(options_of(input)->measuring.graphs_from, path);
    /* The directories down to the input's own are counted with the input. */
    struct slice directory = path_parent(slice_of(input->entry->path));
    const char *below = slice_is(directory, ".") ? path : path + directory.size + 1;
    char *first = strndup(path, (size_t)(below - path) + strcspn(below, "/"));
    struct audience audience = first ? audience_below(first, path) : OWNER_ALONE;
    free(first);
    return audience;
}

/* A file that was only found may be anything, so it is passed over if it cannot be used. */
static bool read_sources(struct input_file *input, const string_list *paths, bool is_given)
{
    int64_t rank = choose_rank(input, paths);
    size_t count = 0;
    for (size_t i = 0; i < paths->count && count < MAX_GRAPH_SOURCES; i++) {
        const char *path = paths->items[i];
        struct stat status;
        struct error error = {0};
        if ((rank_in_name(path) >= 0 && rank_in_name(path) != rank) ||
            (!is_given && !path_is_regular(path)))
            continue;
        count++;
        if (stat(path, &status) == 0 && file_same(&status, &input->invocation->output_at_start))
            return fail(&input->error, "the output would replace %s, which is an input", path);
        if (read_source(input, path, is_given, &error)) {
            audience_narrow(&input->file->audience, audience_of_source(input, path, is_given));
            continue;
        }
        if (error.kind == ERROR_MEMORY)
            return fail_memory(&input->error);
        if (is_given)
            return fail(&input->error, "--graphs-from %s: %s", path, error.message);
    }
    return true;
}

bool read_graph_sources(struct input_file *input)
{
    const char *given = options_of(input)->measuring.graphs_from;
    if (given && !path_exists(given))
        return fail(&input->error, "--graphs-from %s: %s", given, strerror(ENOENT));
    if (!has_replays(&input->profile.trace))
        return true;
    string_list paths = {0};
    bool ok = true;
    if (given && path_is_directory(given))
        ok = list_traces(slice_of(given), "", "", &paths);
    else if (given)
        ok = string_list_add(&paths, strdup(given));
    else if (!input->entry->packed && S_ISREG(input->status.st_mode))
        ok = find_captures(input->entry->path, &paths);
    if (!ok)
        fail_memory(&input->error);
    else if (given && paths.count == 0)
        ok = fail(&input->error, "--graphs-from %s: there is no trace in it", given);
    else
        ok = read_sources(input, &paths, given);
    string_list_free(&paths);
    return ok;
}
