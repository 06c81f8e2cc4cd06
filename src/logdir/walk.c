/* Walking a logdir, in an order that depends on nothing but the names in it. */
#include <errno.h>

#include "base/text.h"
#include "logdir/directory.h"
#include "logdir/layout.h"

struct walker {
    struct tree tree;
    struct map visited;
    /* Links to directories wait until the end, so that a run is known by its real path. */
    string_list linked_paths, linked_relatives;
};

static uint64_t identity(const struct stat *status)
{
    return hash_pair((uint64_t)status->st_dev, (uint64_t)status->st_ino);
}

static void report_unreadable(struct walker *walker, const char *path, int code)
{
    if (code == ELOOP)
        findings_add_at(&walker->tree.report->findings, RULE_SYMLINK_LOOP, slice_of(path), 1,
                        "this symbolic link makes a loop, and was not followed");
    else
        findings_add_at(&walker->tree.report->findings, RULE_UNREADABLE_ENTRY, slice_of(path), 1,
                        "cannot be read: %s",
                        code == ENOENT ? "it is a link that leads nowhere" : strerror(code));
}

/* Whether a link leads to the directory that holds it, or to one above that. */
static bool leads_upwards(const char *link, const char *holder)
{
    char *target = realpath(link, NULL);
    char *here = realpath(holder, NULL);
    bool above = target && here && slice_starts(slice_of(here), target) &&
                 (!target[1] || here[strlen(target)] == '/' || here[strlen(target)] == '\0');
    free(target);
    free(here);
    return above;
}

/* Sorts a name into the directory's files, its subdirectories, or the links that wait. */
static bool sort_name(struct walker *walker, struct directory *directory, const char *name,
                      string_list *subdirectories)
{
    char *path = path_join(slice_of(directory->path), name);
    struct stat own;
    struct stat status;
    bool ok = path;
    if (!path || lstat(path, &own) != 0 || stat(path, &status) != 0) {
        if (path)
            report_unreadable(walker, path, errno);
    } else if (S_ISREG(status.st_mode)) {
        ok = VECTOR_PUSH(&directory->files, (struct listed_file){name, (uint64_t)status.st_size});
    } else if (S_ISDIR(status.st_mode) && name[0] != '.') {
        directory->has_subdirectories = true;
        if (!S_ISLNK(own.st_mode))
            ok = string_list_add(subdirectories, strdup(name));
        else if (leads_upwards(path, directory->path))
            report_unreadable(walker, path, ELOOP);
        else
            ok = string_list_add(&walker->linked_paths, strdup(path)) &&
                 string_list_add(
                     &walker->linked_relatives,
                     path_join(slice_of(*directory->relative ? directory->relative : "."), name));
    }
    free(path);
    return ok;
}

static bool walk(struct walker *walker, const char *path, const char *relative, bool through_link)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        if (map_get(&walker->visited, identity(&status)) != NONE)
            return true;
        if (!map_put(&walker->visited, identity(&status), 0))
            return false;
    }
    struct directory directory = {.path = path, .relative = relative, .through_link = through_link};
    string_list names = {0};
    string_list subdirectories = {0};
    if (!directory_list(path, &names)) {
        if (path == walker->tree.root)
            report_add_failure(walker->tree.report, path, strerror(errno));
        else
            report_unreadable(walker, path, errno);
    }
    bool ok = true;
    VECTOR_EACH (char *, name, &names)
        ok = ok && sort_name(walker, &directory, *name, &subdirectories);
    ok = ok && directory_take_stock(&walker->tree, &directory);
    free(directory.files.items);
    string_list_free(&names);

    VECTOR_EACH (char *, name, &subdirectories) {
        char *child = path_join(slice_of(path), *name);
        char *child_relative = path_join(slice_of(*relative ? relative : "."), *name);
        ok = ok && child && child_relative && walk(walker, child, child_relative, through_link);
        free(child);
        free(child_relative);
    }
    string_list_free(&subdirectories);
    return ok;
}

/* Where the outputs of a tree go. `run` is the real path of the logdir that it is, or lies in. */
static char *output_root(const struct tree *tree, const char *run)
{
    const struct tracefix_options *options = tree->report->findings.options;
    if (options->in_place)
        return strdup(tree->too_deep ? run : tree->root);
    const char *given = path_name(tree->root);
    bool is_named = !tree->too_deep && strcmp(given, ".") != 0 && strcmp(given, "..") != 0;
    return path_join(slice_of(out_dir_of(options)), is_named ? given : path_name(run));
}

/* Keeps a repair from reading its own outputs, or from writing them among its inputs. */
static bool fence_off_output(struct walker *walker, bool *may_walk)
{
    struct tree *tree = &walker->tree;
    struct stat root;
    struct stat output;
    if (tree->report->command != TRACEFIX_REPAIR || tree->report->findings.options->in_place ||
        stat(tree->root, &root) != 0)
        return true;
    if (stat(tree->logdir, &output) == 0 && file_same(&root, &output)) {
        report_add_failure(tree->report, tree->root,
                           "the repaired copy would be this very directory; choose another "
                           "--out-dir, or --in-place");
        *may_walk = false;
    }
    const char *const outputs[] = {out_dir_of(tree->report->findings.options), tree->logdir};
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        if (stat(outputs[i], &output) == 0 && !file_same(&root, &output) &&
            !map_put(&walker->visited, identity(&output), 0))
            return false;
    return true;
}

static void report_too_deep(struct tree *tree, const char *run)
{
    struct buffer command = {0};
    text_shell_word(&command, run);
    finding_set_fixable(
        findings_add_at(&tree->report->findings, RULE_LOGDIR_TOO_DEEP, slice_of(tree->root), 1,
                        "TensorBoard finds nothing from inside plugins/; start it with --logdir %s",
                        buffer_text(&command)),
        !tree->report->findings.options->in_place);
    buffer_free(&command);
}

static bool walk_tree(struct walker *walker, const char *real_path)
{
    struct tree *tree = &walker->tree;
    struct layout layout = layout_of(slice_of(real_path));
    char *profile = path_join(slice_of(tree->root), "profile");
    /* Any project may have a directory called plugins. */
    tree->too_deep = layout.is_too_deep && (!slice_is(layout.below, "plugins") ||
                                            (profile && path_is_directory(profile)));
    free(profile);
    char *run = tree->too_deep ? path_join(layout.run, "") : strdup(real_path);
    bool may_walk = true;
    bool ok = run && string_list_add(&tree->inventory->logdirs, output_root(tree, run));
    if (ok) {
        tree->logdir = VECTOR_LAST(&tree->inventory->logdirs);
        ok = fence_off_output(walker, &may_walk);
    }
    if (ok && tree->too_deep)
        report_too_deep(tree, run);
    free(run);

    ok =
        ok && (!may_walk || walk(walker, tree->root, tree->too_deep ? layout.below.at : "", false));
    for (size_t i = 0; ok && i < walker->linked_paths.count; i++)
        ok = walk(walker, walker->linked_paths.items[i], walker->linked_relatives.items[i], true);
    return ok;
}

bool inventory_add_directory(struct inventory *inventory, const char *path,
                             struct tracefix_report *report)
{
    struct slice root = slice_of(path);
    while (root.size > 1 && slice_ends(root, "/"))
        root.size--;
    if (!string_list_add(&report->directories, path_join(root, "")))
        return false;
    struct walker walker = {.tree = {.inventory = inventory,
                                     .report = report,
                                     .root = VECTOR_LAST(&report->directories)}};
    char *real_path = realpath(path, NULL);
    if (!real_path)
        report_add_failure(report, path, strerror(errno));
    bool ok = !real_path || walk_tree(&walker, real_path);
    free(real_path);
    names_free(&walker.tree.runs);
    map_free(&walker.visited);
    string_list_free(&walker.linked_paths);
    string_list_free(&walker.linked_relatives);
    return ok;
}
