#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stdio.h>

#include "../unit/support.h"
#include "io/archive.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void expect(bool condition, const char *promise)
{
    if (!condition) {
        (void)fprintf(stderr, "broken promise: %s\n", promise);
        abort();
    }
}

/* Summarises the input, and renders the report in the format that its length picks. */
static inline void summarize(struct slice input, struct settings settings)
{
    struct result result = run_on(TRACEFIX_SUMMARY, input, settings);
    enum tracefix_format format = (enum tracefix_format)(input.size / 4 % (TRACEFIX_MARKDOWN + 1));
    char *text = tracefix_report_render(result.report, format, 0);
    expect(text && !strchr(text, '\x1b'), "a report holds no control sequence");
    free(text);
    result_free(&result);
}

#endif
