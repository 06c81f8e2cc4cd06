/* `summary -o`: writing the report to a file. */
#ifndef CLI_REPORT_FILE_H
#define CLI_REPORT_FILE_H

#include "cli/arguments.h"

/* Unless --format was given, takes it from the file's suffix. Complains if a trace would be lost.
 */
bool report_file_prepare(struct arguments *arguments);

/* Writes the file whole or not at all, and complains if not. */
bool report_file_write(const char *path, const char *text);

#endif
