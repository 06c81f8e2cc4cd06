/* The commands, and --help. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include <stdio.h>

#include "run/option_table.h"

#define MAX_USUAL_OPTIONS 5

struct command_info {
    const char *name, *operands;
    const char *question; /* what a user comes to it with, for the help of the whole program */
    const char *purpose, *examples;               /* for its own help */
    const char *closing;                          /* of that: units and exit status, or NULL */
    const char *usual_options[MAX_USUAL_OPTIONS]; /* which that lists first */
};

extern const struct command_info commands[COMMAND_COUNT];
/* COMMAND_COUNT asks for the help of the whole program. */
void print_help(FILE *out, enum command command);

#endif
