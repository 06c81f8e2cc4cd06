/* GitHub Actions' workflow commands, which become annotations. */
#include <inttypes.h>

#include "report/digest.h"
#include "report/formats.h"

/* `reserved` is what must be percent-encoded besides line ends, which are made printable. */
static void add_escaped(struct buffer *out, const char *text, const char *reserved)
{
    struct buffer printable = {0};
    text_printable(&printable, slice_of(text));
    for (const char *p = buffer_text(&printable); *p; p++) {
        if (is_one_of(*p, reserved))
            buffer_printf(out, "%%%02X", (unsigned)*p);
        else
            buffer_putc(out, *p);
    }
    out->failed |= printable.failed;
    buffer_free(&printable);
}

static void annotate(struct buffer *out, const struct tracefix_report *report,
                     const struct file_report *file)
{
    VECTOR_EACH (const struct finding, finding,
                 file ? &file->findings.all : &report->findings.all) {
        if (!finding_is_relevant(report, file, finding))
            continue;
        bool warns = finding->shown.severity > TRACEFIX_NOTE && !finding->shown.fixed;
        buffer_printf(out, "::%s file=",
                      finding_fails(report, file, finding) ? "error"
                      : warns                              ? "warning"
                                                           : "notice");
        add_escaped(out, file ? file->path : finding->path, "%:,");
        if (finding->shown.line > 0)
            buffer_printf(out, ",line=%" PRIu64, finding->shown.line);
        buffer_printf(out, ",title=%s::%s", finding->shown.rule,
                      finding->shown.fixed ? "fixed: " : "");
        add_escaped(out, finding->message, "%");
        buffer_putc(out, '\n');
    }
}

void render_github(const struct tracefix_report *report, struct buffer *out)
{
    VECTOR_EACH (const struct file_report, file, &report->files)
        annotate(out, report, file);
    annotate(out, report, NULL);
    VECTOR_EACH (char *, failure, &report->failures) {
        buffer_puts(out, "::error title=tracefix::");
        add_escaped(out, *failure, "%");
        buffer_putc(out, '\n');
    }
}
