#include "import/sniff.h"

#include "base/text.h"
#include "import/file_names.h"
#include "io/archive.h"
#include "proto/wire.h"
#include "json/resync.h"

const char *const form_names[] = {"unknown", "array", "object", "xplane", "tf-trace", NULL};

#define SNAPSHOT "a PyTorch memory snapshot, not a timeline; open it at pytorch.org/memory_viz"
#define UTF16 "UTF-16 text, which no viewer reads; convert it with `iconv -f utf-16 -t utf-8`"

#define ROCPROF_ADVICE "; record with `--output-format pftrace`, and open that at ui.perfetto.dev"
#define NOT_UNDONE ", which this build cannot read or which lies too deep in other compression; "

struct signature {
    const char *magic;
    const char *description;
    const char *mark; /* text that must also be in the head, or NULL */
};

/* What may well be a profile, or hold one. The first that fits counts. */
static const struct signature unread[] = {
    {"\x1f\x8b", "gzip data that is cut short or lies too deep in other compression"},
    {"\x28\xb5\x2f\xfd", "zstd data" NOT_UNDONE "pipe it in: `zstd -dc FILE | tracefix check -`"},
    {"\xfd\x37\x7a\x58\x5a", "xz data" NOT_UNDONE "pipe it in: `xz -dc FILE | tracefix check -`"},
    {"BZh", "bzip2 data" NOT_UNDONE "pipe it in: `bzip2 -dc FILE | tracefix check -`"},
    {"\x04\x22\x4d\x18", "compressed with lz4; pipe it in: `lz4 -dc FILE | tracefix check -`"},
    {"7z\xbc\xaf\x27\x1c", "a 7z archive; unpack it with `7z x FILE`"},
    {"Rar!\x1a\x07", "a RAR archive; unpack it with `unrar x FILE`"},
    {"NVIDIA Tegra Profiler Report",
     "a report of Nsight Systems (.nsys-rep), which tracefix does not read; open it with nsys-ui, "
     "or run `nsys stats FILE`"},
    {"NVR", "a report of Nsight Compute (.ncu-rep), which has counters of single kernels and no "
            "timeline; open it with ncu-ui"},
    {"SQLite format",
     "a database of rocprofv3 or rocmProfileData (rocpd), which tracefix does not read; their "
     "`rocpd convert` and rpd2tracing.py make a timeline of it",
     "rocpd_"},
    {"SQLite format",
     "an SQLite export of Nsight Systems, which tracefix does not read; run `nsys "
     "stats FILE`",
     "StringIds"},
    {"\"Index\",\"KernelName\"", "a table of kernels from rocprof, not a timeline; tracefix reads "
                                 "the results.json that `rocprof --hip-trace` writes"},
    {"\"Kind\",\"Agent_Id\"", "a table of kernels from rocprofv3" ROCPROF_ADVICE},
    {"\"Domain\",\"Function\"", "a table of calls from rocprofv3" ROCPROF_ADVICE},
    {"{", "the JSON of rocprofv3, which has no trace events" ROCPROF_ADVICE,
     "\"rocprofiler-sdk-tool\""},
    {"version https://git-lfs", "a Git LFS pointer, not the trace itself; run `git lfs pull`"},
};

static const struct signature others[] = {
    {"\x80\x02", "a Python pickle, such as " SNAPSHOT},
    {"\x80\x03", "a Python pickle, such as " SNAPSHOT},
    {"\x80\x04", "a Python pickle, such as " SNAPSHOT},
    {"\x80\x05", "a Python pickle, such as " SNAPSHOT},
    {"\xff\xfe", UTF16},
    {"\xfe\xff", UTF16},
    {"SQLite format", "an SQLite database, such as an export of Nsight Systems, not a trace"},
    {"<", "an HTML or XML page, not a trace; if it was downloaded, the download failed"},
};

static const char *describe(struct slice head, const struct signature *signatures, size_t count)
{
    for (const struct signature *row = signatures; row < signatures + count; row++)
        if (slice_starts(head, row->magic) && (!row->mark || slice_find(head, row->mark)))
            return row->description;
    return NULL;
}

const char *sniff_unread(struct slice head)
{
    if (starts_archive(head))
        return "a zip or tar archive, or a checkpoint, and no trace was found in it. An archive is "
               "not read from a pipe, and in a logdir its name must end as one's does";
    return describe(head, unread, COUNT_OF(unread));
}

/* Passes over a protobuf tag and the varint after it, if the tag is there. */
static bool skip_field_head(struct slice *bytes, char tag)
{
    if (bytes->size == 0 || bytes->at[0] != tag)
        return false;
    *bytes = slice_from(*bytes, 1);
    uint64_t ignored;
    return take_varint(bytes, &ignored);
}

/* Both formats start with field 1 { 1: a number, 2: ... }, where an XPlane has its name. */
static enum form tensorflow_form(struct slice head)
{
    if (!skip_field_head(&head, 0x0a))
        return FORM_UNKNOWN;
    skip_field_head(&head, 0x08);
    if (!skip_field_head(&head, 0x12))
        return FORM_UNKNOWN;
    if (slice_starts(head, "/") || slice_starts(head, "Host Threads") ||
        slice_starts(head, "GPU:") || slice_starts(head, "Task Environment"))
        return FORM_XPLANE;
    return skip_field_head(&head, 0x0a) && head.size > 0 && head.at[0] >= ' ' ? FORM_TF_TRACE
                                                                              : FORM_UNKNOWN;
}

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

static bool is_json(struct slice head)
{
    if (slice_starts(head, "\xef\xbb\xbf"))
        head = slice_from(head, 3);
    for (size_t i = 0; i < head.size; i++)
        if (!is_space(head.at[i]))
            return head.at[i] == '{' || head.at[i] == '[';
    return true;
}

static bool shows_events(struct slice head)
{
    struct view view = {.scanner = scanner_chosen(), .end = head.at + head.size};
    return slice_find(head, "\"traceEvents\"") || slice_find(head, "\"deviceProperties\"") ||
           holds_event(&view, head.at, view.end);
}

enum form sniff(struct slice head, const char *name, const char **description)
{
    enum form form = tensorflow_form(head);
    if (form != FORM_UNKNOWN)
        return form;
    struct slice stem = slice_of(name);
    name_strip_packing(&stem);
    if (slice_strip(&stem, "xplane.pb") && !slice_starts(head, "{"))
        return FORM_XPLANE;
    /* A tar starts with the name of its first file, which may start with a bracket. */
    if (is_json(head) && !starts_archive(head))
        return FORM_OBJECT;
    *description = sniff_unread(head);
    if (!*description)
        *description = describe(head, others, COUNT_OF(others));
    if (!*description && is_perfetto(head))
        *description =
            "a Perfetto protobuf trace, which needs no repair; open it at ui.perfetto.dev";
    /* Log lines may precede a trace, and zeros may stand in place of any amount of its start. */
    bool starts_with_zeros = head.size > 1 && head.at[0] == '\0' && head.at[1] == '\0';
    return !*description && (starts_with_zeros || shows_events(head)) ? FORM_OBJECT : FORM_UNKNOWN;
}

bool sniff_json_trace(struct slice head)
{
    return is_json(head) && shows_events(head);
}

const char *sniff_other_json(struct slice head)
{
    if (sniff_json_trace(head))
        return NULL;
    if (slice_find(head, "\"schema\"") && slice_find(head, "\"nodes\""))
        return "a PyTorch execution trace: a graph of operators, not a timeline. The timeline is "
               "the file that export_chrome_trace() or tensorboard_trace_handler() writes";
    if (slice_find(head, "\"segments\"") || slice_find(head, "\"device_traces\"") ||
        slice_find(head, "\"segment_type\""))
        return SNAPSHOT;
    return sniff_unread(head);
}
