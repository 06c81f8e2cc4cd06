/* Archives and layers of compression, and the walk of the directories in them. */
#include "fuzz.h"

static bool leads_out(const char *path)
{
    struct slice rest = slice_of(path);
    for (struct slice part; slice_split(&rest, '/', &part);)
        if (slice_is(part, ".."))
            return true;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice input = {(const char *)data, size};
    struct settings settings = {.options = "dry-run", .name = "logs.zip"};
    struct tracefix_report *report = report_on(TRACEFIX_REPAIR, input, settings, NULL);
    VECTOR_EACH (const struct file_report, file, &report->files) {
        expect(strstr(file->path, "/logs.zip") && !leads_out(file->path),
               "a file of an archive lies in it");
        VECTOR_EACH (char *, output, &file->outputs)
            expect(slice_starts(slice_of(*output), "repaired/") && !leads_out(*output),
                   "an output lies in the output directory");
    }
    char *text = tracefix_report_render(report, TRACEFIX_TEXT, 0);
    expect(text && !strchr(text, '\x1b'), "a report holds no control sequence");
    free(text);
    tracefix_report_free(report);
    return 0;
}
