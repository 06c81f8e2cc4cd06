#include "import/file_names.h"

#include "json/number.h"

bool name_is_xplane(const char *name, bool gzip)
{
    struct slice whole = slice_of(name);
    return (slice_ends(whole, XPLANE_SUFFIX) || (gzip && slice_ends(whole, XPLANE_SUFFIX ".gz"))) &&
           name_stem(name).size > 0;
}

struct slice name_stem(const char *name)
{
    static const char *const suffixes[] = {".tmp",   ".gz", ".zst",      ".tmp", ".json",
                                           ".trace", ".pt", "xplane.pb", "."};
    struct slice stem = slice_of(name);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        slice_strip(&stem, suffixes[i]);
    return stem;
}

struct slice stem_span(struct slice stem)
{
    size_t start = stem.size;
    while (start > 0 && is_digit(stem.at[start - 1]))
        start--;
    return slice_from(stem, start > 0 && stem.at[start - 1] == '.' ? start : stem.size);
}

int64_t name_rank(const char *name)
{
    for (const char *p = name; (p = strcasestr(p, "rank")); p++) {
        const char *digits = p + strlen("rank");
        digits += *digits == '-' || *digits == '_';
        int64_t rank;
        bool starts_word = p == name || !is_letter(p[-1]);
        if (starts_word &&
            number_read_whole((struct slice){digits, strspn(digits, "0123456789")}, &rank) &&
            rank <= INT32_MAX)
            return rank;
    }
    return -1;
}
