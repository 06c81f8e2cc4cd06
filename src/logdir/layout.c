#include "logdir/layout.h"

#include <errno.h>
#include <unistd.h>

#include "logdir/inventory.h"

struct layout layout_of(struct slice directory)
{
    struct layout layout = {directory, EMPTY_SLICE, false, false};
    for (size_t at = 0; at < directory.size; at++) {
        struct slice rest = slice_from(directory, at);
        if ((at > 0 && directory.at[at - 1] != '/') ||
            !(slice_is(rest, "plugins") || slice_is(rest, SESSIONS) ||
              slice_starts(rest, SESSIONS "/")))
            continue;
        bool has_session = rest.size > strlen(SESSIONS "/");
        bool is_session = has_session && !slice_find(slice_from(rest, strlen(SESSIONS "/")), "/");
        layout = (struct layout){
            {directory.at, at > 1 ? at - 1 : at}, rest, is_session, is_session || !has_session};
    }
    return layout;
}

/* What viewers leave in a session for themselves. Old ones would hide a repair. */
static bool is_cache(struct slice name)
{
    static const char *const suffixes[] = {".hlo_proto.pb",        ".SSTABLE",
                                           ".events.parquet",      ".llo_xplane.pb",
                                           ".smart_suggestion.pb", ".dcn_collective_stats.pb",
                                           ".cached_tools.json",   "cache_version.txt"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (slice_ends(name, suffixes[i]))
            return true;
    return slice_find(name, "op_stats") && slice_ends(name, ".pb") &&
           !slice_ends(name, "xplane.pb");
}

bool remove_viewer_caches(const char *session, bool keep_programs, struct error *error)
{
    string_list names = {0};
    bool ok = directory_list(session, &names) || errno == ENOENT ||
              fail_errno(error, "cannot list %s", session);
    for (size_t i = 0; ok && i < names.count; i++) {
        struct slice name = slice_of(names.items[i]);
        if (!is_cache(name) || (keep_programs && slice_ends(name, ".hlo_proto.pb")))
            continue;
        char *path = path_join(slice_of(session), name.at);
        struct stat status;
        /* xprof's own .llo_xplane.pb is an empty marker. One with content is a capture. */
        if (!path)
            ok = fail_memory(error);
        else if (!slice_ends(name, "xplane.pb") ||
                 (stat(path, &status) == 0 && status.st_size == 0))
            ok =
                unlink(path) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
        free(path);
    }
    string_list_free(&names);
    return ok;
}

enum sort_of_file sort_of(const char *name, bool in_session)
{
    struct slice rest = slice_of(name);
    if (name[0] == '.' && !slice_ends(rest, "xplane.pb"))
        return FILE_IRRELEVANT;
    if (strstr(name, "tfevents"))
        return FILE_EVENTS;
    if (slice_ends(rest, ".xplane.riegeli"))
        return FILE_RIEGELI;
    slice_strip(&rest, ".tmp");
    bool compressed = slice_strip(&rest, ".gz") || slice_strip(&rest, ".zst");
    slice_strip(&rest, ".tmp");
    if (slice_strip(&rest, ".pftrace") || slice_strip(&rest, ".perfetto-trace") ||
        slice_strip(&rest, ".perfetto_trace"))
        return FILE_PERFETTO;
    if (slice_strip(&rest, "xplane.pb"))
        return FILE_XPLANE;
    if (slice_strip(&rest, ".trace"))
        return in_session ? FILE_OLD_TRACE : FILE_DOUBTFUL;
    bool json = slice_strip(&rest, ".json");
    if (json && slice_strip(&rest, ".pt.trace"))
        return FILE_TRACE;
    if (in_session && json && slice_strip(&rest, "trace"))
        return FILE_CAPTURE_JSON;
    if (in_session)
        return is_cache(slice_of(name)) || strstr(name, ".orig") ? FILE_IRRELEVANT : FILE_TOOL;
    if (json && slice_strip(&rest, ".trace"))
        return FILE_TRACE;
    return json || compressed ? FILE_DOUBTFUL : FILE_IRRELEVANT;
}
