#include "formats/foreign.h"

#include "base/text.h"
#include "io/archive.h"
#include "io/sqlite.h"
#include "proto/wire.h"

#define SNAPSHOT \
    "a PyTorch memory snapshot as JSON; tracefix reads the pickle that _dump_snapshot() writes"
#define PICKLE "a Python pickle, and no memory snapshot"
#define OLD_PICKLE                                                                                \
    "a Python pickle of protocol 0 or 1; if it is a memory snapshot, dump it with protocol 2 or " \
    "later, as _dump_snapshot() does"
#define UTF16 "UTF-16 text, which no viewer reads; convert it with `iconv -f utf-16 -t utf-8`"
#define ROCPROF_ADVICE "; record with `--output-format pftrace`, and give tracefix that"
#define NOT_UNDONE ", which this build cannot read or which lies too deep in other compression; "

/* The first that fits counts. */
static const struct foreign signatures[] = {
    {FOREIGN_PACKED, "gzip data that is cut short or lies too deep in other compression",
     "\x1f\x8b"},
    {FOREIGN_PACKED, "zstd data" NOT_UNDONE "pipe it in: `zstd -dc FILE | tracefix check -`",
     "\x28\xb5\x2f\xfd"},
    {FOREIGN_PACKED, "xz data" NOT_UNDONE "pipe it in: `xz -dc FILE | tracefix check -`",
     "\xfd\x37\x7a\x58\x5a"},
    {FOREIGN_PACKED, "bzip2 data" NOT_UNDONE "pipe it in: `bzip2 -dc FILE | tracefix check -`",
     "BZh"},
    {FOREIGN_PACKED, "compressed with lz4; pipe it in: `lz4 -dc FILE | tracefix check -`",
     "\x04\x22\x4d\x18"},
    {FOREIGN_PACKED, "a 7z archive; unpack it with `7z x FILE`", "7z\xbc\xaf\x27\x1c"},
    {FOREIGN_PACKED, "a RAR archive; unpack it with `unrar x FILE`", "Rar!\x1a\x07"},
    {FOREIGN_PACKED, "a Git LFS pointer, not the trace itself; run `git lfs pull`",
     "version https://git-lfs"},

    {FOREIGN_PROFILE,
     "a report of Nsight Systems, and nsys is not on the path to export it; where it is, run `nsys "
     "export --type sqlite --include-json true -o run.sqlite FILE`, and give tracefix run.sqlite",
     "NVIDIA Tegra Profiler Report"},
    {FOREIGN_PROFILE,
     "a report of Nsight Compute (.ncu-rep), which has counters of single kernels and no timeline; "
     "open it with ncu-ui",
     "NVR"},
    {FOREIGN_PROFILE,
     "a database of rocprofv3, which tracefix does not read; run `rocpd convert -i FILE "
     "--output-format pftrace`, and give tracefix what that writes",
     "SQLite format",
     {"rocpd_"}},
    {FOREIGN_PROFILE,
     "a table of kernels from rocprof, not a timeline; tracefix reads the results.json that "
     "`rocprof --hip-trace` writes",
     "\"Index\",\"KernelName\""},
    {FOREIGN_PROFILE, "a table of kernels from rocprofv3" ROCPROF_ADVICE, "\"Kind\",\"Agent_Id\""},
    {FOREIGN_PROFILE, "a table of calls from rocprofv3" ROCPROF_ADVICE, "\"Domain\",\"Function\""},
    {FOREIGN_PROFILE,
     "the JSON of rocprofv3, which has no trace events" ROCPROF_ADVICE,
     NULL,
     {"\"rocprofiler-sdk-tool\""}},

    {FOREIGN_OTHER,
     "a PyTorch execution trace: a graph of operators, not a timeline. The timeline is the file "
     "that export_chrome_trace() or tensorboard_trace_handler() writes",
     NULL,
     {"\"schema\"", "\"nodes\""}},
    {FOREIGN_OTHER, SNAPSHOT, NULL, {"\"segments\""}},
    {FOREIGN_OTHER, SNAPSHOT, NULL, {"\"device_traces\""}},
    {FOREIGN_OTHER, SNAPSHOT, NULL, {"\"segment_type\""}},
    /* Protocols 0 and 1 have no header. They start with a dict, a list or a class. */
    {FOREIGN_OTHER, OLD_PICKLE, "(dp"},
    {FOREIGN_OTHER, OLD_PICKLE, "(lp"},
    {FOREIGN_OTHER, OLD_PICKLE, "}q"},
    {FOREIGN_OTHER, OLD_PICKLE, "]q"},
    {FOREIGN_OTHER, OLD_PICKLE, "ccopy_reg\n"},
    {FOREIGN_OTHER, OLD_PICKLE, "ccollections\n"},
    {FOREIGN_OTHER, PICKLE, "\x80\x02"},
    {FOREIGN_OTHER, PICKLE, "\x80\x03"},
    {FOREIGN_OTHER, PICKLE, "\x80\x04"},
    {FOREIGN_OTHER, PICKLE, "\x80\x05"},
    {FOREIGN_OTHER, UTF16, "\xff\xfe"},
    {FOREIGN_OTHER, UTF16, "\xfe\xff"},
    {FOREIGN_OTHER, "an SQLite database without the tables of any profiler that tracefix reads",
     "SQLite format"},
    {FOREIGN_OTHER, "an HTML or XML page, not a trace; if it was downloaded, the download failed",
     "<"},
};

static const struct foreign archive = {
    FOREIGN_PACKED,
    "a zip or tar archive, or a checkpoint, and no trace was found in it. An archive is not read "
    "from a pipe, and in a logdir its name must end as one's does"};

/* Another writer may have recorded a rank in it. */
static const struct foreign perfetto = {
    FOREIGN_PACKED, "a Perfetto protobuf trace with no events of PyTorch or rocprofv3, such as one "
                    "of Android or Chrome; open it at ui.perfetto.dev"};

/* A Perfetto trace is field 1 again and again, and its packets are not text. */
static bool is_perfetto(struct slice head)
{
    if (!slice_starts(head, "\n"))
        return false;
    head = slice_from(head, 1);
    uint64_t size;
    if (!take_varint(&head, &size))
        return false;
    bool binary = false;
    for (size_t i = 0; i < MIN(MIN(size, head.size), 32); i++)
        binary = binary || ((signed char)head.at[i] < ' ' && !is_space(head.at[i]));
    return binary && (size >= head.size || head.at[size] == '\n');
}

const struct foreign *foreign_cut_database(const struct source *source)
{
    static const struct foreign cut = {
        FOREIGN_PACKED, "an SQLite database that is cut short, and may have been a profile"};
    return sqlite_is_cut(source) ? &cut : NULL;
}

void foreign_describe(const struct foreign *foreign, const char *path, struct buffer *out)
{
    const char *place = strcmp(path, "-") == 0 ? NULL : strstr(foreign->description, "FILE");
    if (!place) {
        buffer_puts(out, foreign->description);
        return;
    }
    buffer_add(out, slice_between(foreign->description, place));
    text_shell_word(out, path);
    buffer_puts(out, place + strlen("FILE"));
}

bool starts_as_json(struct slice head)
{
    if (slice_starts(head, "\xef\xbb\xbf"))
        head = slice_from(head, 3);
    for (size_t i = 0; i < head.size; i++)
        if (!is_space(head.at[i]))
            return head.at[i] == '{' || head.at[i] == '[';
    return true;
}

static bool fits(const struct foreign *row, struct slice head)
{
    bool does = row->magic ? slice_starts(head, row->magic) : starts_as_json(head);
    for (size_t i = 0; does && i < COUNT_OF(row->marks) && row->marks[i]; i++)
        does = slice_find(head, row->marks[i]);
    return does;
}

const struct foreign *foreign_of(struct slice head)
{
    /* A tar starts with the name of its first file, which may be anything. */
    if (starts_archive(head))
        return &archive;
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (fits(&signatures[i], head))
            return &signatures[i];
    return !starts_as_json(head) && is_perfetto(head) ? &perfetto : NULL;
}
