#include "run/details.h"

#include "import/details.h"
#include "model/recording.h"
#include "run/side_profile.h"

static bool give_twins(struct inventory *inventory, struct map *by_path)
{
    struct entry *entries = inventory->entries.items;
    for (uint32_t i = 0; i < inventory->entries.count; i++)
        if (!map_put(by_path, hash_bytes(slice_of(entries[i].path)), i))
            return false;
    VECTOR_EACH (struct entry, entry, &inventory->entries) {
        struct buffer path = {0};
        bool is_light = entry->path && path_of_detailed_twin(entry->path, &path);
        uint32_t twin = is_light ? map_get(by_path, hash_bytes(buffer_slice(&path))) : NONE;
        bool is_found = twin != NONE && entries[twin].path && !entries[twin].detailed &&
                        slice_is(buffer_slice(&path), entries[twin].path);
        bool ok = !path.failed && (!is_found || (entry->detailed = malloc(sizeof *entry)));
        buffer_free(&path);
        if (!ok)
            return false;
        if (is_found) {
            *entry->detailed = entries[twin];
            entries[twin] = (struct entry){0};
        }
    }
    return true;
}

bool pair_recordings(struct inventory *inventory)
{
    struct map by_path = {0};
    bool ok = give_twins(inventory, &by_path);
    map_free(&by_path);
    size_t kept = 0;
    VECTOR_EACH (const struct entry, entry, &inventory->entries)
        if (entry->path)
            inventory->entries.items[kept++] = *entry;
    inventory->entries.count = kept;
    return ok;
}

/* A damaged twin would give too low a peak of memory, and nothing would say so. */
static bool is_whole(struct side_profile *side, struct error *error)
{
    if (!profile_check(&side->profile))
        return false;
    const struct gap *gap = findings_first_gap(&side->unreported, GAP_DATA);
    return (!side->unreported.failed || fail_memory(error)) &&
           (!gap || fail(error, "it is damaged (%s)", tracefix_rule(gap->rule)->id));
}

bool input_add_details(struct input_file *input)
{
    const struct entry *twin = input->entry->detailed;
    struct error error = {0};
    struct side_profile side = {
        .path = twin->path,
        .packed = twin->packed,
        .needs = {.import = input->profile.needs.import, .only_figures = true},
    };
    const struct trace *detailed = &side.profile.trace;
    bool is_twin =
        side_profile_load(&side, input, &error) &&
        ((side.profile.has_trace && are_twin_recordings(&input->profile.trace, detailed)) ||
         fail(&error, "it is not of the same recording")) &&
        is_whole(&side, &error);
    bool ok = is_twin ? trace_add_details(&input->profile.trace, detailed, &input->error)
                      : error.kind != ERROR_MEMORY || fail_memory(&input->error);
    if (ok && !is_twin)
        findings_add(
            &input->file->findings, RULE_UNREAD_FILE, ONCE, NULL,
            "%s gives this trace no lines or shapes: %s; give it alone for its own summary",
            twin->path, error.message);
    side_profile_free(&side);
    return ok;
}
