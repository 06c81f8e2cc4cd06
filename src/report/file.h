/* A report as a file. */
#ifndef REPORT_FILE_H
#define REPORT_FILE_H

#include "base/error.h"
#include "tracefix/tracefix.h"

/* The file appears whole or not at all, and is no more readable than any input of the report. */
bool report_write(const struct tracefix_report *report, enum tracefix_format format, unsigned style,
                  const char *path, struct error *error);

#endif
