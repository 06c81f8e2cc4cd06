/*
 * JUnit XML: a test case for each file, for each finding about a directory, and for each failure.
 */
#include "report/digest.h"
#include "report/formats.h"

struct suite {
    const struct tracefix_report *report;
    struct buffer cases;
    size_t tests, failures;
};

static void begin_case(struct suite *suite, const char *class_name, const char *name)
{
    suite->tests++;
    buffer_printf(&suite->cases, "    <testcase classname=\"tracefix.%s\" name=\"", class_name);
    markup_escape(&suite->cases, slice_of(name));
    buffer_puts(&suite->cases, "\">\n");
}

static void add_lines(struct suite *suite, const struct file_report *file,
                      const struct finding *findings, size_t count, bool failing)
{
    bool opened = false;
    for (size_t i = 0; i < count; i++) {
        const struct finding *finding = &findings[i];
        if (finding_fails(suite->report, file, finding) != failing ||
            !finding_is_relevant(suite->report, file, finding))
            continue;
        if (!opened && failing) {
            buffer_printf(&suite->cases, "      <failure type=\"%s\" message=\"",
                          finding->shown.rule);
            markup_escape(&suite->cases, slice_of(finding->message));
        }
        if (!opened)
            buffer_puts(&suite->cases, failing ? "\">" : "      <system-out>");
        opened = true;
        buffer_printf(&suite->cases, "%s %s: ", finding_label(finding), finding->shown.rule);
        markup_escape(&suite->cases, slice_of(finding->message));
        buffer_putc(&suite->cases, '\n');
    }
    if (opened)
        buffer_puts(&suite->cases, failing ? "</failure>\n" : "</system-out>\n");
    suite->failures += opened && failing;
}

static void end_case(struct suite *suite, const struct file_report *file,
                     const struct finding *findings, size_t count)
{
    add_lines(suite, file, findings, count, true);
    add_lines(suite, file, findings, count, false);
    buffer_puts(&suite->cases, "    </testcase>\n");
}

void render_junit(const struct tracefix_report *report, struct buffer *out)
{
    struct suite suite = {.report = report};
    VECTOR_EACH (const struct file_report, file, &report->files) {
        if (!file->failure) {
            begin_case(&suite, "file", file->path);
            end_case(&suite, file, file->findings.all.items, file->findings.all.count);
        }
    }
    VECTOR_EACH (const struct finding, finding, &report->findings.all) {
        begin_case(&suite, finding->shown.rule, finding->path);
        end_case(&suite, NULL, finding, 1);
    }
    VECTOR_EACH (char *, failure, &report->failures) {
        begin_case(&suite, "failure", *failure);
        buffer_puts(&suite.cases, "      <error message=\"");
        markup_escape(&suite.cases, slice_of(*failure));
        buffer_puts(&suite.cases, "\"/>\n");
        end_case(&suite, NULL, NULL, 0);
    }
    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                  "  <testsuite name=\"tracefix\" tests=\"%zu\" failures=\"%zu\" "
                  "errors=\"%zu\">\n%s  </testsuite>\n</testsuites>\n",
                  suite.tests, suite.failures, report->failures.count, buffer_text(&suite.cases));
    out->failed |= suite.cases.failed;
    buffer_free(&suite.cases);
}
