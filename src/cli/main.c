#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/explain.h"
#include "cli/progress.h"
#include "cli/report_file.h"
#include "cli/signals.h"

static struct tracefix_report *run(const struct arguments *arguments)
{
    static const enum tracefix_command by_command[] = {
        [COMMAND_CHECK] = TRACEFIX_CHECK,
        [COMMAND_REPAIR] = TRACEFIX_REPAIR,
        [COMMAND_SCAN] = TRACEFIX_SCAN,
        [COMMAND_SUMMARY] = TRACEFIX_SUMMARY,
    };
    struct progress progress = {0};
    if (!arguments->quiet && is_capable_terminal(stderr))
        progress_start(&progress, arguments->options);
    bool draws_charts = arguments->format == TRACEFIX_HTML &&
                        arguments->command != COMMAND_REPAIR && !arguments->merge;
    if (draws_charts || arguments->command == COMMAND_SUMMARY)
        tracefix_options_set(arguments->options, "summary", NULL);
    if (arguments->command == COMMAND_REPAIR)
        signals_defer(arguments->options);

    struct tracefix_report *report =
        tracefix_run(arguments->merge ? TRACEFIX_MERGE : by_command[arguments->command],
                     arguments->operands, arguments->operand_count, arguments->options);
    tracefix_options_watch(arguments->options, NULL, NULL);
    progress_clear(&progress);
    signals_resume();
    return report;
}

static int run_and_report(struct arguments *arguments)
{
    if (arguments->report_path && !report_file_prepare(arguments))
        return EXIT_USAGE;
    FILE *stream = arguments->trace_to_stdout ? stderr : stdout;
    bool has_color =
        arguments->report_path ? arguments->color == COLOR_ALWAYS : uses_color(arguments, stream);
    unsigned style = (has_color ? TRACEFIX_COLOR : 0U) | (arguments->quiet ? TRACEFIX_QUIET : 0U);
    struct tracefix_report *report = run(arguments);
    char *text = report ? tracefix_report_render(report, arguments->format, style) : NULL;
    int status = text ? (int)tracefix_report_status(report) : EXIT_USAGE;
    if (text && arguments->report_path) {
        status = report_file_write(arguments->report_path, text) ? status : EXIT_USAGE;
    } else if (text) {
        (void)fputs(text, stream);
        (void)fflush(stream);
    } else {
        complain("out of memory");
    }
    for (size_t i = 0; report && tracefix_report_failure(report, i); i++)
        complain("%s", tracefix_report_failure(report, i));
    free(text);
    tracefix_report_free(report);
    return status;
}

static int dispatch(struct arguments *arguments)
{
    if (arguments->version)
        (void)printf("tracefix %s (%s)\n", tracefix_version(), tracefix_codec());
    else if (arguments->help)
        print_help(stdout, arguments->command);
    else
        return arguments->command == COMMAND_EXPLAIN ? explain(arguments)
                                                     : run_and_report(arguments);
    return 0;
}

int main(int argc, char **argv)
{
    /* Past a file-size limit, a write then fails like any other. */
    (void)signal(SIGXFSZ, SIG_IGN);
    struct arguments arguments = {.options = tracefix_options_new()};
    if (!arguments.options) {
        complain("out of memory");
        return EXIT_USAGE;
    }
    int status = parse_arguments(argc, argv, &arguments) ? dispatch(&arguments) : EXIT_USAGE;
    tracefix_options_free(arguments.options);

    /* This one check stands for every write to standard output. */
    bool failed_before = ferror(stdout);
    if (fclose(stdout) != 0 || failed_before) {
        complain("cannot write to standard output: %s", strerror(errno));
        return EXIT_USAGE;
    }
    return status;
}
