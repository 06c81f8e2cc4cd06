#include "import/file_names.h"

#include "json/number.h"

bool name_is_xplane(const char *name, bool gzip)
{
    struct slice whole = slice_of(name);
    return (slice_ends(whole, XPLANE_SUFFIX) || (gzip && slice_ends(whole, XPLANE_SUFFIX ".gz"))) &&
           name_stem(name).size > 0;
}

static bool strip_any(struct slice *name, const char *const *suffixes)
{
    for (; *suffixes; suffixes++)
        if (slice_strip(name, *suffixes))
            return true;
    return false;
}

static const char *const compressions[] = {".gz",  ".gzip", ".zst",  ".zstd", ".xz",  ".bz2",
                                           ".lz4", ".br",   ".lzma", ".7z",   ".rar", NULL};
static const char *const archives[] = {".zip", ".tar",  ".tgz",  ".txz",
                                       ".tbz", ".tbz2", ".tzst", NULL};

bool name_strip_packing(struct slice *name)
{
    size_t size = name->size;
    while (strip_any(name, compressions) || strip_any(name, archives))
        continue;
    return name->size < size;
}

bool name_is_archive(const char *name)
{
    struct slice rest = slice_of(name);
    while (strip_any(&rest, compressions))
        continue;
    return name[0] != '.' && strip_any(&rest, archives);
}

bool name_strip_json(struct slice *name)
{
    return strip_any(name, (const char *const[]){".json", ".jsonl", ".ndjson", NULL});
}

bool name_is_other_profilers(const char *name)
{
    struct slice rest = slice_of(name);
    return strip_any(&rest, (const char *const[]){".nsys-rep", ".qdrep", ".ncu-rep", ".rpd",
                                                  "results.db", "kernel_trace.csv", NULL});
}

bool name_is_of_other_format(struct slice name)
{
    static const char *const suffixes[] = {".csv",
                                           ".tsv",
                                           ".xls",
                                           ".xlsx",
                                           ".parquet",
                                           ".sqlite",
                                           ".sqlite3",
                                           ".db",
                                           ".pkl",
                                           ".pickle",
                                           ".pdf",
                                           ".png",
                                           ".svg",
                                           ".yaml",
                                           ".yml",
                                           ".pftrace",
                                           ".perfetto-trace",
                                           ".jsonl",
                                           ".ndjson",
                                           ".html",
                                           ".htm",
                                           ".md",
                                           ".xml",
                                           NULL};
    return name_strip_packing(&name) || strip_any(&name, suffixes);
}

struct slice name_stem(const char *name)
{
    static const char *const suffixes[] = {".trace", ".pt", "xplane.pb", "."};
    struct slice stem = slice_of(name);
    slice_strip(&stem, ".tmp");
    name_strip_packing(&stem);
    slice_strip(&stem, ".tmp");
    name_strip_json(&stem);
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
