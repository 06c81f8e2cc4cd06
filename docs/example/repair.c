/* Repairs the traces named on the command line, and lists what was found in each. */
#include <stdio.h>

#include <tracefix/tracefix.h>

static void print_file(const struct tracefix_file *file)
{
    const struct tracefix_finding *finding;
    for (size_t i = 0; (finding = tracefix_file_finding(file, i)); i++)
        printf("%s %s\n", finding->fixed ? "fixed" : "found", finding->rule);
    if (file->output)
        printf("wrote %s\n", file->output);
}

static int repair(const char *const *paths, size_t count, const struct tracefix_options *options)
{
    struct tracefix_report *report = tracefix_run(TRACEFIX_REPAIR, paths, count, options);
    if (!report)
        return TRACEFIX_FAILED;

    const struct tracefix_file *file;
    for (size_t i = 0; (file = tracefix_report_file(report, i)); i++)
        print_file(file);
    const char *failure;
    for (size_t i = 0; (failure = tracefix_report_failure(report, i)); i++)
        (void)fprintf(stderr, "%s\n", failure);

    enum tracefix_status status = tracefix_report_status(report);
    tracefix_report_free(report);
    return (int)status;
}

int main(int argc, char **argv)
{
    struct tracefix_options *options = tracefix_options_new();
    if (!options)
        return TRACEFIX_FAILED;

    int status = TRACEFIX_FAILED;
    const char *complaint = tracefix_options_set(options, "out-dir", "fixed");
    if (complaint)
        (void)fprintf(stderr, "%s\n", complaint);
    else
        status = repair((const char *const *)argv + 1, (size_t)argc - 1, options);
    tracefix_options_free(options);
    return fclose(stdout) == 0 ? status : TRACEFIX_FAILED;
}
