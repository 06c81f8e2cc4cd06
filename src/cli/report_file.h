/* `summary -o` and --report: writing a report to a file. */
#ifndef CLI_REPORT_FILE_H
#define CLI_REPORT_FILE_H

#include "cli/arguments.h"

/* The format that a file's suffix names; text if it names none. */
enum tracefix_format report_file_format(const char *path);

/* Complains, and returns false, if the suffix promises what no report is. */
bool report_file_has_fitting_name(const char *path, bool has_format);

/* Complains, and returns false, if a report there would replace a trace or an input. */
bool report_file_is_free(const struct command_line *arguments, const char *path);

/* Writes the file whole or not at all, and complains if not. */
bool report_file_write(const struct command_line *arguments, const char *path,
                       const struct tracefix_report *report, enum tracefix_format format,
                       unsigned style);

#endif
