#include "import/sniff.h"

#include "base/text.h"
#include "proto/wire.h"
#include "json/resync.h"

const char *const form_names[] = {"unknown", "array", "object", "xplane", "tf-trace", NULL};

#define TAR_MAGIC_OFFSET 257
#define SNAPSHOT "a PyTorch memory snapshot, not a timeline; open it at pytorch.org/memory_viz"
#define UTF16 "UTF-16 text, which no viewer reads; convert it with `iconv -f utf-16 -t utf-8`"

static const struct {
    const char *magic, *description;
} signatures[] = {
    {"\x80\x02", "a Python pickle, such as " SNAPSHOT},
    {"\x80\x03", "a Python pickle, such as " SNAPSHOT},
    {"\x80\x04", "a Python pickle, such as " SNAPSHOT},
    {"\x80\x05", "a Python pickle, such as " SNAPSHOT},
    {"\xff\xfe", UTF16},
    {"\xfe\xff", UTF16},
    {"\x1f\x8b", "gzip data that is cut short or was compressed twice; run `gunzip` on it"},
    {"\x28\xb5\x2f\xfd", "zstd data, which this build cannot read or which was compressed twice; "
                         "pipe it in: `zstd -dc FILE | tracefix check -`"},
    {"\xfd\x37\x7a\x58\x5a", "compressed with xz; pipe it in: `xz -dc FILE | tracefix check -`"},
    {"BZh", "compressed with bzip2; pipe it in: `bzip2 -dc FILE | tracefix check -`"},
    {"PK\x03\x04", "a zip archive or a checkpoint, not a trace; if it holds traces, `unzip` it and "
                   "give tracefix the directory"},
    {"SQLite format", "an SQLite database, such as an export of Nsight Systems, not a trace"},
    {"version https://git-lfs", "a Git LFS pointer, not the trace itself; run `git lfs pull`"},
    {"<", "an HTML or XML page, not a trace; if it was downloaded, the download failed"},
};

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
    slice_strip(&stem, ".gz");
    if (slice_strip(&stem, "xplane.pb") && !slice_starts(head, "{"))
        return FORM_XPLANE;
    /* An archive starts with the name of its first file, and that file's text soon follows. */
    if (head.size > TAR_MAGIC_OFFSET && slice_starts(slice_from(head, TAR_MAGIC_OFFSET), "ustar") &&
        memchr(head.at, '\0', TAR_MAGIC_OFFSET)) {
        *description = "a tar archive, not a trace; unpack it with `tar -xf FILE`, and give "
                       "tracefix the directory";
        return FORM_UNKNOWN;
    }
    if (is_json(head))
        return FORM_OBJECT;
    *description =
        is_perfetto(head)
            ? "a Perfetto protobuf trace, which needs no repair; open it at ui.perfetto.dev"
            : NULL;
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (slice_starts(head, signatures[i].magic))
            *description = signatures[i].description;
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
    return NULL;
}
