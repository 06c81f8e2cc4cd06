/* Why a piece of work stopped. Functions that can fail return false and fill one of these. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/common.h"

enum error_kind {
    ERROR_NONE,
    ERROR_SYSTEM, /* I/O or a refusal to act: nothing is known about the trace */
    ERROR_MEMORY,
    ERROR_LIMIT, /* the input is past a limit in docs/limits.md */
};

struct error {
    enum error_kind kind;
    char message[1024];
};

/* Each of these keeps the first error that it is given, and returns false. */
bool fail(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool fail_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool fail_limit(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

void error_set_memory(struct error *error);

/*
 * Inline, so that an analyser sees that `pointer || fail_memory(error)` holds only with a pointer.
 */
static inline bool fail_memory(struct error *error)
{
    error_set_memory(error);
    return false;
}

#endif
