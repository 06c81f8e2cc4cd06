#ifndef CLI_EXPLAIN_H
#define CLI_EXPLAIN_H

#include "cli/arguments.h"

/* Prints the rules that the operands name, or all. Returns the exit status. */
int explain(const struct command_line *arguments);

#endif
