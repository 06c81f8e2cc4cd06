/* `tracefix view`. */
#ifndef CLI_VIEW_H
#define CLI_VIEW_H

#include "cli/arguments.h"

/* Serves until a signal ends the program. Returns the exit status if there is nothing to serve. */
int view(const struct command_line *arguments);

#endif
