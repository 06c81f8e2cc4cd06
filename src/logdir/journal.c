#include "logdir/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "io/staged.h"
#include "json/event.h"
#include "json/value.h"

#define JOURNAL_FORMAT 2
#define VERSION_1_NOTICE "tracefix made this directory"

/* File names are bytes and JSON strings are not, so all but plain ASCII is written as %XX. */
static void add_name(struct buffer *out, const char *key, const char *name)
{
    buffer_printf(out, "\"%s\":\"", key);
    for (const unsigned char *p = (const unsigned char *)name; *p; p++) {
        if (*p < ' ' || *p > '~' || is_one_of(*p, "\"\\%"))
            buffer_printf(out, "%%%02x", *p);
        else
            buffer_putc(out, (char)*p);
    }
    buffer_putc(out, '"');
}

/* The inverse of add_name(). NULL if memory ran out. */
static char *read_name(struct slice object, const char *key)
{
    struct slice text = without_quotes(json_member(object, key));
    struct buffer name = {0};
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.at[i];
        if (byte == '%' && i + 2 < text.size) {
            byte = (char)strtol((char[]){text.at[i + 1], text.at[i + 2], '\0'}, NULL, 16);
            i += 2;
        }
        buffer_putc(&name, byte);
    }
    return buffer_take(&name);
}

struct short_string file_stamp(const struct stat *status)
{
    return format_short("%lld %lld.%09ld", (long long)status->st_size,
                        (long long)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}

static bool read_whole(const char *path, struct buffer *text, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR || fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s is not a regular file", path);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot read %s", path);
    ssize_t got = 0;
    while (buffer_reserve(text, 64 * KIB) &&
           (got = read(fd, text->data + text->size, 64 * KIB)) > 0)
        text->size += (size_t)got;
    bool ok = got >= 0 || fail_errno(error, "cannot read %s", path);
    close(fd);
    buffer_text(text);
    return ok && (!text->failed || fail_memory(error));
}

static bool load_receipt(struct journal *journal, struct slice line)
{
    char *input = read_name(line, "input");
    uint32_t number = input ? names_add(&journal->inputs, slice_of(input)) : NONE;
    free(input);
    if (number == NONE || !VECTOR_RESERVE(&journal->receipts, 1))
        return false;
    journal->receipts.count = MAX(journal->receipts.count, number + 1U);
    journal->receipts.items[number] =
        (struct receipt){line, without_quotes(json_member(line, "stamp")),
                         json_member(line, "outputs"), json_member(line, "verdict")};
    return true;
}

static bool load_line(struct journal *journal, struct slice line, struct error *error)
{
    /* A line that a full disk or a crash has torn is not JSON, and is passed over. */
    if (!slice_starts(line, "{") || json_first_value(line.at).size != line.size)
        return true;
    int64_t format = json_whole(json_member(line, "tracefix"), 0);
    if (format > JOURNAL_FORMAT)
        return fail(
            error,
            "a later version of tracefix made this copy; remove it, or choose another --out-dir");
    if (format == 0)
        return load_receipt(journal, line) || fail_memory(error);
    if (journal->source)
        return true;
    journal->source = read_name(line, "source");
    journal->settings = read_name(line, "settings");
    return (journal->source && journal->settings) || fail_memory(error);
}

bool journal_load(struct journal *journal, const char *root, struct error *error)
{
    journal_free(journal);
    char *path = path_join(slice_of(root), JOURNAL_NAME);
    bool ok = path ? read_whole(path, &journal->text, error) : fail_memory(error);
    free(path);
    struct slice rest = buffer_slice(&journal->text);
    journal->is_version_1 = slice_starts(rest, VERSION_1_NOTICE);
    for (struct slice line; ok && slice_split(&rest, '\n', &line);) {
        slice_strip(&line, "\r");
        ok = load_line(journal, line, error);
    }
    return ok;
}

void journal_free(struct journal *journal)
{
    buffer_free(&journal->text);
    free(journal->source);
    free(journal->settings);
    names_free(&journal->inputs);
    free(journal->receipts.items);
    *journal = (struct journal){0};
}

const struct receipt *journal_find(const struct journal *journal, const char *input)
{
    uint32_t number = names_find(&journal->inputs, slice_of(input));
    return number == NONE ? NULL : &journal->receipts.items[number];
}

static bool stays_below(const char *relative)
{
    struct slice rest = slice_of(relative);
    for (struct slice part; slice_split(&rest, '/', &part);)
        if (part.size == 0 || slice_is(part, ".."))
            return false;
    return *relative;
}

bool receipt_outputs(const struct receipt *receipt, const char *root, string_list *paths,
                     bool *intact, struct error *error)
{
    *intact = true;
    for (struct json_items output = json_items_of(receipt->outputs); json_next(&output);) {
        char *relative = read_name(output.value, "path");
        bool is_valid = relative && stays_below(relative);
        bool ok =
            relative && (!is_valid || string_list_add(paths, path_join(slice_of(root), relative)));
        free(relative);
        if (!ok)
            return fail_memory(error);
        struct stat status;
        *intact =
            *intact && is_valid && stat(VECTOR_LAST(paths), &status) == 0 &&
            slice_is(without_quotes(json_member(output.value, "stamp")), file_stamp(&status).text);
    }
    return true;
}

static void write_receipt(struct buffer *out, const char *root, const char *input,
                          const char *stamp, const string_list *outputs)
{
    add_name(out, "input", input);
    if (stamp)
        buffer_printf(out, ",\"stamp\":\"%s\"", stamp);
    buffer_puts(out, ",\"outputs\":[");
    VECTOR_EACH (char *, output, outputs) {
        struct stat status;
        buffer_puts(out, output == outputs->items ? "{" : ",{");
        add_name(out, "path", path_below(*output, root));
        if (stamp && stat(*output, &status) == 0)
            buffer_printf(out, ",\"stamp\":\"%s\"", file_stamp(&status).text);
        buffer_putc(out, '}');
    }
    buffer_putc(out, ']');
}

bool journal_append(const char *root, const char *input, const char *stamp,
                    const string_list *outputs, struct slice verdict, struct error *error)
{
    struct buffer line = {0};
    /* The first newline ends any torn line. One write() keeps the lines of several runs apart. */
    buffer_puts(&line, "\n{");
    write_receipt(&line, root, input, stamp, outputs);
    if (verdict.size > 0)
        buffer_printf(&line, ",\"verdict\":%.*s", SLICE_ARGS(verdict));
    buffer_puts(&line, "}\n");
    char *path = path_join(slice_of(root), JOURNAL_NAME);
    bool ok = (path && !line.failed) || fail_memory(error);
    if (ok) {
        int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        ok = (fd >= 0 && file_write(fd, buffer_slice(&line))) ||
             fail_errno(error, "cannot write %s", path);
        if (fd >= 0 && close(fd) != 0)
            ok = fail_errno(error, "cannot write %s", path);
    }
    free(path);
    buffer_free(&line);
    return ok;
}

static int by_text(const void *first, const void *second)
{
    return slice_compare(*(const struct slice *)first, *(const struct slice *)second);
}

bool journal_save(const struct journal *journal, const char *root, const char *source,
                  const char *settings, struct error *error)
{
    VECTOR(struct slice) lines = {0};
    struct buffer text = {0};
    VECTOR_EACH (const struct receipt, receipt, &journal->receipts)
        if (receipt->line.size > 0 && json_element(receipt->outputs, 0).size > 0)
            text.failed |= !VECTOR_PUSH(&lines, receipt->line);
    VECTOR_SORT(&lines, by_text);
    buffer_printf(&text, "{\"tracefix\":%d,", JOURNAL_FORMAT);
    add_name(&text, "source", source);
    buffer_putc(&text, ',');
    add_name(&text, "settings", settings);
    buffer_puts(&text, "}\n");
    VECTOR_EACH (const struct slice, line, &lines)
        buffer_printf(&text, "%.*s\n", SLICE_ARGS(*line));

    char *path = path_join(slice_of(root), JOURNAL_NAME);
    bool ok = (path && !text.failed) || fail_memory(error);
    if (ok && !slice_equal(buffer_slice(&text), buffer_slice(&journal->text)))
        ok = staged_write_whole(path, buffer_slice(&text), error);
    free(path);
    free(lines.items);
    buffer_free(&text);
    return ok;
}
