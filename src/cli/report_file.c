#include "cli/report_file.h"

#include "import/file_names.h"
#include "import/sniff.h"
#include "io/files.h"
#include "io/source.h"
#include "report/file.h"
#include "report/saved.h"
#include "run/in_place.h"

/*
 * A report may replace an older one. A slip such as `-o *.json` must not cost anyone a recording.
 */
static bool holds_a_trace(const char *path, struct error *error)
{
    struct stat status;
    if (path_descriptor(path) >= 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    struct source source;
    const char *description = NULL;
    bool answer = false;
    if (source_open(&source, path, false, NULL, error)) {
        struct slice head = buffer_slice(&source.head);
        enum form form = head.size > 0 ? sniff(head, path_name(path), &description) : FORM_UNKNOWN;
        answer = source_is_compressed(&source) || sniff_unread(head) || form == FORM_XPLANE ||
                 form == FORM_TF_TRACE || sniff_json_trace(head);
    }
    source_close(&source);
    return answer;
}

static bool is_an_input(const struct command_line *arguments, const char *path)
{
    struct stat output;
    struct stat input;
    if (stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return false;
    for (size_t i = 0; i < arguments->operand_count; i++)
        if (stat(arguments->operands[i], &input) == 0 && file_same(&input, &output))
            return true;
    return false;
}

enum tracefix_format report_file_format(const char *path)
{
    static const struct {
        const char *suffix;
        enum tracefix_format format;
    } formats[] = {{".html", TRACEFIX_HTML},
                   {".htm", TRACEFIX_HTML},
                   {".json", TRACEFIX_JSON},
                   {".md", TRACEFIX_MARKDOWN},
                   {".xml", TRACEFIX_JUNIT}};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (slice_strip(&(struct slice){path, strlen(path)}, formats[i].suffix))
            return formats[i].format;
    return TRACEFIX_TEXT;
}

bool report_file_has_fitting_name(const char *path, bool has_format)
{
    struct slice name = slice_of(path);
    if (name_strip_packing(&name))
        return complain("%s: a report is not compressed; leave that suffix out", path);
    return has_format || report_file_format(path) != TRACEFIX_TEXT ||
           !name_is_of_other_format(name) ||
           complain(
               "%s: a report cannot be written in that format; name it .txt, .json, .html, .md "
               "or .xml",
               path);
}

bool report_file_is_free(const struct command_line *arguments, const char *path)
{
    struct error error = {0};
    if (is_an_input(arguments, path) || holds_a_trace(path, &error))
        return complain("%s is a trace or an input, and a report will not replace it", path);
    return !error.kind || complain("%s: %s", path, error.message);
}

/* Whether a text starts as a report does, in any format. */
static bool is_report(struct slice head)
{
    struct slice start = utf8_prefix(head, KIB);
    struct slice first_line = start;
    slice_split(&(struct slice){start.at, start.size}, '\n', &first_line);
    return is_saved_report(head) ||
           name_matches(start, "<!DOCTYPE html>*<title>tracefix*|<?xml*<testsuite*tracefix*") ||
           name_matches(first_line, "## tracefix: *|::error *|::warning *|::notice *|"
                                    "*: *, * event*|*: * ranks|*: * files");
}

/* Anything but an older report stays as NAME.orig, and so does the baseline of this very run. */
static bool keep_what_is_there(const struct command_line *arguments, const char *path,
                               struct error *error)
{
    struct stat status;
    struct stat baseline;
    if (path_descriptor(path) >= 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size == 0)
        return true;
    struct source source;
    bool can_go =
        source_open(&source, path, false, NULL, error) && is_report(buffer_slice(&source.head)) &&
        !(arguments->options->baseline && stat(arguments->options->baseline, &baseline) == 0 &&
          file_same(&baseline, &status));
    source_close(&source);
    if (can_go || error->kind)
        return can_go;
    char *target = path_follow_links(path);
    char *kept = NULL;
    bool ok = target ? keep_aside(target, &kept, error) : fail_errno(error, "cannot keep %s", path);
    if (ok)
        complain("what %s held is kept as %s", path, kept);
    free(target);
    free(kept);
    return ok;
}

bool report_file_write(const struct command_line *arguments, const char *path,
                       const struct tracefix_report *report, enum tracefix_format format,
                       unsigned style)
{
    struct error error = {0};
    return (keep_what_is_there(arguments, path, &error) &&
            report_write(report, format, style, path, &error)) ||
           complain("%s", error.message);
}
