#include "cli/report_file.h"

#include "import/sniff.h"
#include "io/files.h"
#include "io/source.h"
#include "io/staged.h"

/* A report may replace an older one. A slip such as `-o *.json` must not cost anyone a recording.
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
        answer = source_is_compressed(&source) || form == FORM_XPLANE || form == FORM_TF_TRACE ||
                 sniff_json_trace(head);
    }
    source_close(&source);
    return answer;
}

static bool is_an_input(const struct arguments *arguments)
{
    struct stat output;
    struct stat input;
    if (stat(arguments->report_path, &output) != 0 || !S_ISREG(output.st_mode))
        return false;
    for (size_t i = 0; i < arguments->operand_count; i++)
        if (stat(arguments->operands[i], &input) == 0 && file_same(&input, &output))
            return true;
    return false;
}

bool report_file_prepare(struct arguments *arguments)
{
    static const struct {
        const char *suffix;
        enum tracefix_format format;
    } formats[] = {{".html", TRACEFIX_HTML},
                   {".htm", TRACEFIX_HTML},
                   {".json", TRACEFIX_JSON},
                   {".md", TRACEFIX_MARKDOWN},
                   {".xml", TRACEFIX_JUNIT}};
    const char *path = arguments->report_path;
    for (size_t i = 0; !arguments->has_format && i < COUNT_OF(formats); i++)
        if (slice_strip(&(struct slice){path, strlen(path)}, formats[i].suffix))
            arguments->format = formats[i].format;
    struct error error = {0};
    if (is_an_input(arguments) || holds_a_trace(path, &error))
        return complain("%s is a trace or an input, and a report will not replace it", path);
    return !error.kind || complain("%s: %s", path, error.message);
}

bool report_file_write(const char *path, const char *text)
{
    struct error error = {0};
    char *target = path_follow_links(path);
    bool ok = target ? staged_write_whole(target, slice_of(text), &error) : fail_memory(&error);
    free(target);
    return ok || complain("%s", error.message);
}
