#include "logdir/inventory.h"

#include "trace/naming.h"

static void entry_free(struct entry *entry)
{
    free(entry->path);
    free(entry->xplane);
    free(entry->directory);
    free(entry->clash);
}

bool inventory_add(struct inventory *inventory, struct entry entry)
{
    if (entry.path && entry.directory && VECTOR_PUSH(&inventory->entries, entry))
        return true;
    entry_free(&entry);
    return false;
}

bool inventory_add_file(struct inventory *inventory, const char *path,
                        struct tracefix_report *report)
{
    const struct tracefix_options *options = report->findings.options;
    struct slice directory = options->in_place ? path_parent(slice_of(path))
                             : options->output ? path_parent(slice_of(options->output))
                                               : slice_of(out_dir_of(options));
    struct stat status;
    if (!string_list_add(&inventory->logdirs, path_join(directory, "")))
        return false;
    return inventory_add(inventory,
                         (struct entry){
                             .path = strdup(path),
                             .size = stat(path, &status) == 0 ? (uint64_t)status.st_size : 0,
                             .logdir = VECTOR_LAST(&inventory->logdirs),
                             .directory = path_join(directory, ""),
                         });
}

static bool is_unfinished(const struct entry *entry)
{
    struct slice name = slice_of(entry->path);
    return slice_strip(&name, ".tmp");
}

struct claims {
    struct names names;
    VECTOR(const struct entry *) owners;
};

static bool claim_name(struct claims *claims, struct entry *entry)
{
    const char *name = path_name(entry->path);
    bool keeps_name = entry->role == ROLE_COMPANION || entry->role == ROLE_CAPTURE_JSON;
    struct slice stem = keeps_name ? slice_of(name) : name_stem(name);
    char *key = string_printf("%d %s/%.*s", (int)entry->role, entry->directory, SLICE_ARGS(stem));
    uint32_t number = key ? names_add(&claims->names, slice_of(key)) : NONE;
    free(key);
    if (number == NONE)
        return false;
    if (number == claims->owners.count)
        return VECTOR_PUSH(&claims->owners, entry);
    entry->clash = string_printf("its output would have the same name as that of %s; rename one, "
                                 "or repair them into different directories",
                                 claims->owners.items[number]->path);
    return entry->clash;
}

bool inventory_find_clashes(struct inventory *inventory)
{
    struct claims claims = {0};
    bool ok = true;
    /* A finished trace has the better right to a name than the .tmp beside it. */
    for (int unfinished = 0; unfinished <= 1; unfinished++)
        VECTOR_EACH (struct entry, entry, &inventory->entries)
            ok = ok && (is_unfinished(entry) != unfinished || claim_name(&claims, entry));
    names_free(&claims.names);
    free(claims.owners.items);
    return ok;
}

void inventory_free(struct inventory *inventory)
{
    VECTOR_EACH (struct entry, entry, &inventory->entries)
        entry_free(entry);
    free(inventory->entries.items);
    string_list_free(&inventory->logdirs);
    string_list_free(&inventory->unmarked_runs);
}
