#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "cli/arguments.h"
#include "cli/progress.h"
#include "cli/record.h"
#include "cli/report_file.h"
#include "cli/signals.h"
#include "cli/subcommands.h"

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

static bool prints_only_first_screen(const struct command_line *arguments)
{
    const struct tracefix_options *options = arguments->options;
    return arguments->command == COMMAND_SUMMARY && arguments->format == TRACEFIX_TEXT &&
           !arguments->report_path && !arguments->extra_reports[0] &&
           options->measuring.tables == 0 && options->measuring.top == 0 && !options->gate.baseline;
}

static struct tracefix_report *run(const struct command_line *arguments)
{
    static const enum tracefix_command by_command[] = {
        [COMMAND_CHECK] = TRACEFIX_CHECK,     [COMMAND_REPAIR] = TRACEFIX_REPAIR,
        [COMMAND_SCAN] = TRACEFIX_SCAN,       [COMMAND_SUMMARY] = TRACEFIX_SUMMARY,
        [COMMAND_COMBINE] = TRACEFIX_COMBINE, [COMMAND_EXPORT] = TRACEFIX_EXPORT,
        [COMMAND_DIFF] = TRACEFIX_DIFF,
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
    arguments->options->measuring.only_first_screen = prints_only_first_screen(arguments);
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

static unsigned style_of(const struct command_line *arguments, bool has_color)
{
    return (has_color ? TRACEFIX_COLOR : 0U) | (arguments->quiet ? TRACEFIX_QUIET : 0U);
}

static bool print_report(const struct command_line *arguments, const struct tracefix_report *report,
                         enum tracefix_format format, FILE *stream)
{
    char *text =
        tracefix_report_render(report, format, style_of(arguments, uses_color(arguments, stream)));
    if (!text)
        return complain("out of memory");
    (void)fputs(text, stream);
    (void)fflush(stream);
    free(text);
    return true;
}

/* Those of -o and --report, in that order. Returns how many there are. */
static size_t list_report_files(const struct command_line *arguments, struct report_file *files)
{
    size_t count = 0;
    const char *output = arguments->report_path;
    if (output)
        files[count++] = report_file_at(
            output, arguments->has_format ? arguments->format : report_file_format(output),
            style_of(arguments, arguments->color == COLOR_ALWAYS));
    for (const char *const *path = arguments->extra_reports; *path; path++)
        files[count++] = report_file_at(*path, report_file_format(*path), 0);
    return count;
}

static bool deliver(struct command_line *arguments, const struct tracefix_report *report,
                    const struct report_file *files, size_t count)
{
    if (!arguments->report_path) {
        if (!print_report(arguments, report, arguments->format,
                          arguments->trace_to_stdout ? stderr : stdout))
            return false;
        arguments->has_printed_report = true;
    }
    bool is_seen = arguments->has_printed_report || tracefix_report_failure(report, 0);
    for (size_t i = 0; i < count; i++) {
        bool is_written;
        if (!report_file_write(&files[i], arguments, report, &is_written))
            return false;
        is_seen |= is_written;
    }
    /* The user has to learn somehow what went wrong. */
    return is_seen || print_report(arguments, report, TRACEFIX_TEXT, stderr);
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
    struct report_file files[MAX_REPORT_FILES + 1];
    size_t count = list_report_files(arguments, files);
    if (!report_files_differ(files, count))
        return EXIT_USAGE;
    struct tracefix_report *report = run(arguments);
    if (!report) {
        complain("out of memory");
        return EXIT_USAGE;
    }
    /* The run may have written a trace under the name of a report. */
    bool ok = report_files_are_free(arguments) && deliver(arguments, report, files, count);
    for (size_t i = 0; tracefix_report_failure(report, i); i++)
        complain("%s", tracefix_report_failure(report, i));
    int status = ok ? (int)tracefix_report_status(report) : EXIT_USAGE;
    tracefix_report_free(report);
    return status;
}

static int dispatch(struct command_line *arguments)
{
    if (arguments->command == COMMAND_RECORD && !arguments->help)
        record(arguments, dispatch);
    /* Past a file-size limit, a write then fails like any other. */
    (void)signal(SIGXFSZ, SIG_IGN);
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
