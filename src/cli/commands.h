/* The commands and their options: the one table behind parsing and --help. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include <stdio.h>

#include "base/common.h"

enum command {
    COMMAND_CHECK,
    COMMAND_REPAIR,
    COMMAND_SCAN,
    COMMAND_SUMMARY,
    COMMAND_EXPLAIN,
    COMMAND_COUNT
};

struct command_info {
    const char *name, *operands, *purpose, *examples;
};

struct option_info {
    const char *name;
    char letter;       /* 0 if it has none */
    const char *value; /* its name in the help; NULL if it takes none */
    unsigned commands; /* BIT(command) */
    const char *help;
};

extern const struct command_info commands[COMMAND_COUNT];
/* It ends with a NULL name. */
extern const struct option_info option_table[];

/* COMMAND_COUNT asks for the help of the whole program. */
void print_help(FILE *out, enum command command);

#endif
