/* The commands, and --help. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include <stdio.h>

#include "run/option_table.h"

struct command_info {
    const char *name, *operands, *purpose, *examples;
};

extern const struct command_info commands[COMMAND_COUNT];
/* COMMAND_COUNT asks for the help of the whole program. */
void print_help(FILE *out, enum command command);

#endif
