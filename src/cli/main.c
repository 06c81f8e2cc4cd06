#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "cli/arguments.h"
#include "cli/explain.h"
#include "cli/progress.h"
#include "cli/report_file.h"
#include "cli/signals.h"
#include "cli/view.h"

/*
 * Left to itself, glibc returns a trace's memory to the kernel when it is freed and takes it back
 * page by page for the next, which costs a third of the time on thousands of small ranks. And once
 * it has freed one very large event, it keeps as much for every thread. The settings hold for the
 * whole process, so the library leaves them to the program. A refusal costs only time or memory.
 */
static void tune_heap(bool keeps_between_traces)
{
#ifdef __GLIBC__
    (void)mallopt(M_MMAP_THRESHOLD, keeps_between_traces ? 4 << 20 : 1 << 20);
    (void)mallopt(M_TRIM_THRESHOLD, keeps_between_traces ? 16 << 20 : 4 << 20);
#else
    (void)keeps_between_traces;
#endif
}

static bool writes_a_page(const struct command_line *arguments)
{
    for (const char *const *path = arguments->extra_reports; *path; path++)
        if (report_file_format(*path) == TRACEFIX_HTML)
            return true;
    if (arguments->report_path && !arguments->has_format)
        return report_file_format(arguments->report_path) == TRACEFIX_HTML;
    return arguments->format == TRACEFIX_HTML;
}

static struct tracefix_report *run(const struct command_line *arguments)
{
    static const enum tracefix_command by_command[] = {
        [COMMAND_CHECK] = TRACEFIX_CHECK,     [COMMAND_REPAIR] = TRACEFIX_REPAIR,
        [COMMAND_SCAN] = TRACEFIX_SCAN,       [COMMAND_SUMMARY] = TRACEFIX_SUMMARY,
        [COMMAND_COMBINE] = TRACEFIX_COMBINE, [COMMAND_EXPORT] = TRACEFIX_EXPORT,
    };
    struct progress progress = {0};
    if (!arguments->quiet && is_capable_terminal(stderr))
        progress_start(&progress, arguments->options);
    bool writes = arguments->command == COMMAND_REPAIR || arguments->command == COMMAND_COMBINE ||
                  arguments->command == COMMAND_EXPORT;
    bool draws_charts = arguments->format == TRACEFIX_HTML && !writes && !arguments->merge;
    if (draws_charts || arguments->command == COMMAND_SUMMARY)
        tracefix_options_set(arguments->options, "summary", NULL);
    if (arguments->command == COMMAND_SUMMARY && writes_a_page(arguments))
        tracefix_options_set(arguments->options, "timeline", NULL);
    if (writes)
        signals_defer(arguments->options);

    struct tracefix_report *report =
        tracefix_run(arguments->merge ? TRACEFIX_MERGE : by_command[arguments->command],
                     arguments->operands, arguments->operand_count, arguments->options);
    tracefix_options_watch(arguments->options, NULL, NULL);
    progress_clear(&progress);
    signals_resume();
    return report;
}

static bool print_report(struct command_line *arguments, const struct tracefix_report *report)
{
    FILE *stream = arguments->trace_to_stdout ? stderr : stdout;
    const char *path = arguments->report_path;
    bool has_color = path ? arguments->color == COLOR_ALWAYS : uses_color(arguments, stream);
    unsigned style = (has_color ? TRACEFIX_COLOR : 0U) | (arguments->quiet ? TRACEFIX_QUIET : 0U);
    if (path)
        return report_file_write(
            arguments, path, report,
            arguments->has_format ? arguments->format : report_file_format(path), style);
    char *text = tracefix_report_render(report, arguments->format, style);
    if (!text)
        return complain("out of memory");
    arguments->has_printed_report = true;
    (void)fputs(text, stream);
    (void)fflush(stream);
    free(text);
    return true;
}

static bool report_files_are_free(const struct command_line *arguments)
{
    for (const char *const *path = arguments->extra_reports; *path; path++)
        if (!report_file_is_free(arguments, *path))
            return false;
    return !arguments->report_path || report_file_is_free(arguments, arguments->report_path);
}

static bool report_files_have_fitting_names(const struct command_line *arguments)
{
    for (const char *const *path = arguments->extra_reports; *path; path++)
        if (!report_file_has_fitting_name(*path, false))
            return false;
    return !arguments->report_path ||
           report_file_has_fitting_name(arguments->report_path, arguments->has_format);
}

static int run_and_report(struct command_line *arguments)
{
    if (!report_files_are_free(arguments) || !report_files_have_fitting_names(arguments))
        return EXIT_USAGE;
    struct tracefix_report *report = run(arguments);
    if (!report) {
        complain("out of memory");
        return EXIT_USAGE;
    }
    /* The run may have written a trace under the name of a report. */
    bool ok = report_files_are_free(arguments) && print_report(arguments, report);
    for (const char *const *path = arguments->extra_reports; ok && *path; path++)
        ok = report_file_write(arguments, *path, report, report_file_format(*path), 0);
    for (size_t i = 0; tracefix_report_failure(report, i); i++)
        complain("%s", tracefix_report_failure(report, i));
    int status = ok ? (int)tracefix_report_status(report) : EXIT_USAGE;
    tracefix_report_free(report);
    return status;
}

static int dispatch(struct command_line *arguments)
{
    tune_heap(BIT(arguments->command) &
              (BIT(COMMAND_SCAN) | BIT(COMMAND_SUMMARY) | BIT(COMMAND_VIEW)));
    if (arguments->version)
        (void)printf("tracefix %s (%s)\n", tracefix_version(), tracefix_codec());
    else if (arguments->help)
        print_help(stdout, arguments->command);
    else if (arguments->command == COMMAND_VIEW)
        return view(arguments);
    else
        return arguments->command == COMMAND_EXPLAIN ? explain(arguments)
                                                     : run_and_report(arguments);
    return 0;
}

int main(int argc, char **argv)
{
    /* Past a file-size limit, a write then fails like any other. */
    (void)signal(SIGXFSZ, SIG_IGN);
    struct command_line arguments = {.options = tracefix_options_new()};
    if (!arguments.options) {
        complain("out of memory");
        return EXIT_USAGE;
    }
    /* Parsing moves the operands. */
    bool wants_json = asks_for_json(argc, argv);
    int status = parse_arguments(argc, argv, &arguments) ? dispatch(&arguments) : EXIT_USAGE;
    if (wants_json && status == EXIT_USAGE && !arguments.has_printed_report &&
        !arguments.trace_to_stdout && !arguments.report_path)
        print_complaint_as_report();
    tracefix_options_free(arguments.options);

    /* This one check stands for every write to standard output. */
    bool failed_before = ferror(stdout);
    if (fclose(stdout) != 0 || failed_before) {
        complain("cannot write to standard output: %s", strerror(errno));
        return EXIT_USAGE;
    }
    return status;
}
