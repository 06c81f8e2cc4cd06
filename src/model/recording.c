#include "model/recording.h"

struct slice recording_field(const struct trace *trace, const char *key)
{
    for (uint32_t name = 0; name < trace->names.ends.count; name++) {
        struct slice fields = names_get(&trace->names, name);
        if (!slice_starts(fields, "tracefix record;"))
            continue;
        for (struct slice field, word; slice_split(&fields, ';', &field);) {
            if (!slice_starts(field, " "))
                continue;
            field = slice_from(field, 1);
            if (slice_split(&field, ' ', &word) && slice_is(word, key))
                return field;
        }
    }
    return EMPTY_SLICE;
}

const char no_whole_step[] = "no whole step was recorded";

bool lacks_whole_step(const struct trace *trace)
{
    return host_markers(trace)->count == 1 && recording_field(trace, "kind").size > 0 &&
           recording_field(trace, "whole").size == 0;
}

bool are_twin_recordings(const struct trace *light, const struct trace *detailed)
{
    return slice_is(recording_field(light, "kind"), "light") &&
           slice_is(recording_field(detailed, "kind"), "detailed") &&
           slice_equal(recording_field(light, "id"), recording_field(detailed, "id"));
}

bool path_of_detailed_twin(const char *path, struct buffer *twin)
{
    const char *found = NULL;
    for (const char *at = path; (at = strstr(at, "light/")); at++)
        found = at == path || at[-1] == '/' ? at : found;
    if (!found)
        return false;
    const char *below = found + strlen("light/");
    if (!name_matches(slice_of(below), "*.*.pt.trace.json*|plugins/profile/*_*.xplane.pb"))
        return false;
    buffer_printf(twin, "%.*sdetailed/%s", (int)(found - path), path, below);
    return true;
}
