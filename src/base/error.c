#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF_LIKE(4, 0)
static void record(struct error *error, enum error_kind kind, int code, const char *format,
                   va_list arguments)
{
    if (error->kind != ERROR_NONE)
        return;
    error->kind = code == ENOMEM ? ERROR_MEMORY : kind;
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    if (code != 0) {
        size_t used = strlen(error->message);
        (void)snprintf(error->message + used, sizeof error->message - used, ": %s", strerror(code));
    }
}

bool fail(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(error, ERROR_SYSTEM, 0, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_errno(struct error *error, const char *format, ...)
{
    int code = errno;
    va_list arguments;
    va_start(arguments, format);
    record(error, ERROR_SYSTEM, code, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_limit(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(error, ERROR_LIMIT, 0, format, arguments);
    va_end(arguments);
    return false;
}

void error_set_memory(struct error *error)
{
    if (error->kind == ERROR_NONE)
        *error = (struct error){ERROR_MEMORY, "out of memory"};
}
