/* Running the library on text in memory, for unit tests and fuzz targets. It aborts on trouble. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include "base/buffer.h"
#include "report/model.h"

struct settings {
    const char *options; /* such as "for=hta infer-steps", or NULL */
    size_t block_size;   /* 0 for the default */
    const char *name;    /* of the input; NULL for that of a PyTorch trace */
};

struct result {
    struct tracefix_report *report;
    const struct file_report *file;
    struct buffer output; /* of a repair; empty if it wrote nothing */
};

struct result run_on(enum tracefix_command command, struct slice input, struct settings settings);
/* For input that may give any number of files. `output` is that of -o, or NULL. */
struct tracefix_report *report_on(enum tracefix_command command, struct slice input,
                                  struct settings settings, const char *output);
void result_free(struct result *result);

/* How often a rule was found in the file. */
uint64_t count_of(const struct result *result, enum rule rule);

bool is_strict_json(struct buffer *text);
bool same_findings(const struct result *a, const struct result *b);

struct buffer gzip_of(struct slice text);

/* The same numbers on every machine. */
static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*seed >> 33) % limit;
}

static inline const char *pick(uint64_t *seed, const char *const *choices, size_t count)
{
    return choices[random_below(seed, (uint32_t)count)];
}

#define PICK(seed, ...) \
    pick(seed, (const char *const[]){__VA_ARGS__}, COUNT_OF(((const char *const[]){__VA_ARGS__})))

#endif
