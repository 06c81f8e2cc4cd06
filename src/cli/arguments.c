#include "cli/arguments.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "io/files.h"

bool complain(const char *format, ...)
{
    struct buffer message = {0};
    struct buffer printable = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    text_printable(&printable, buffer_slice(&message));
    (void)fprintf(stderr, "tracefix: %s\n",
                  message.failed || printable.failed ? "out of memory" : buffer_text(&printable));
    buffer_free(&message);
    buffer_free(&printable);
    return false;
}

bool is_capable_terminal(FILE *stream)
{
    const char *term = getenv("TERM");
    return isatty(fileno(stream)) && !(term && strcmp(term, "dumb") == 0);
}

bool uses_color(const struct arguments *arguments, FILE *stream)
{
    const char *no_color = getenv("NO_COLOR");
    return arguments->color == COLOR_ALWAYS ||
           (arguments->color == COLOR_AUTO && !(no_color && *no_color) &&
            is_capable_terminal(stream));
}

static struct short_string hint(const struct suggestion *suggestion, const char *prefix)
{
    return suggestion->best ? format_short("did you mean '%s%s'?", prefix, suggestion->best)
                            : format_short("see `tracefix --help`");
}

static bool parse_command(const char *word, struct arguments *arguments)
{
    struct suggestion suggestion = {.typed = slice_of(word)};
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        if (strcmp(word, commands[command].name) == 0) {
            arguments->command = command;
            return true;
        }
        suggestion_offer(&suggestion, commands[command].name);
    }
    if (strcmp(word, "fix") == 0)
        suggestion.best = commands[COMMAND_REPAIR].name;
    if (access(word, F_OK) == 0 && !suggestion.best)
        return complain("'%s' is not a command; put `check`, `repair` or `summary` before it",
                        word);
    return complain("there is no command '%s'; %s", word, hint(&suggestion, "").text);
}

static bool set_format(const char *value, struct arguments *arguments)
{
    static const char *const formats[] = {"text", "json", "html", "github", "junit", NULL};
    if (arguments->command == COMMAND_EXPLAIN) {
        arguments->markdown = strcmp(value, "markdown") == 0;
        return arguments->markdown || strcmp(value, "text") == 0 ||
               complain("--format: expected text or markdown, not '%s'", value);
    }
    int format = slice_index(slice_of(value), formats);
    if (format < 0)
        return complain("--format: expected text, json, html, github or junit, not '%s'", value);
    arguments->format = (enum tracefix_format)format;
    return true;
}

static bool set_color(const char *value, struct arguments *arguments)
{
    static const char *const whens[] = {"auto", "always", "never", NULL};
    int when = slice_index(slice_of(value), whens);
    if (when < 0)
        return complain("--color: expected auto, always or never, not '%s'", value);
    arguments->color = (enum color)when;
    return true;
}

/* By its name, through a link, or as the file that standard output is redirected to. */
static bool is_standard_output(const char *path)
{
    struct stat named;
    struct stat standard;
    return path_descriptor(path) == STDOUT_FILENO ||
           (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
            file_same(&named, &standard) && !S_ISCHR(named.st_mode));
}

/* `value` is "" for an option that takes none. */
static bool apply(const char *name, const char *value, struct arguments *arguments)
{
    bool *flag = strcmp(name, "help") == 0    ? &arguments->help
                 : strcmp(name, "quiet") == 0 ? &arguments->quiet
                 : strcmp(name, "merge") == 0 ? &arguments->merge
                                              : NULL;
    if (flag)
        return *flag = true;
    if (strcmp(name, "format") == 0)
        return set_format(value, arguments);
    if (strcmp(name, "color") == 0)
        return set_color(value, arguments);
    if (strcmp(name, "output") == 0)
        arguments->trace_to_stdout = is_standard_output(value);
    const char *complaint = tracefix_options_set(arguments->options, name, value);
    return !complaint || complain("--%s: %s", name, complaint);
}

/* Finds the option of "--name", "--name=value", "-x" or "-xvalue". */
static const struct option_info *find_option(const char *word, const char **value)
{
    bool is_long = word[1] == '-';
    struct slice name = {word + 2, strcspn(word + 2, "=")};
    struct suggestion suggestion = {.typed = is_long ? name : slice_of(word + 1)};
    *value = is_long ? (name.at[name.size] ? name.at + name.size + 1 : NULL)
                     : (word[2] ? word + 2 : NULL);
    for (const struct option_info *option = option_table; option->name; option++) {
        if (is_long ? slice_is(name, option->name) : word[1] == option->letter)
            return option;
        if (suggestion.typed.size > 1)
            suggestion_offer(&suggestion, option->name);
    }
    complain("there is no option '%s'; %s", word, hint(&suggestion, "--").text);
    return NULL;
}

/* Takes the option at `*next`, and its value if that is the word after. */
static bool parse_option(char ***next, struct arguments *arguments)
{
    const char *value;
    const struct option_info *option = find_option(**next, &value);
    if (!option)
        return false;
    const char *command = commands[arguments->command].name;
    if (!(option->commands & BIT(arguments->command)))
        return complain("%s does not take --%s; see `tracefix %s --help`", command, option->name,
                        command);
    if (!option->value)
        return value ? complain("--%s takes no value", option->name)
                     : apply(option->name, "", arguments);
    /* As with ls and grep, --color alone means always. */
    if (!value && strcmp(option->name, "color") == 0 &&
        !((*next)[1] && is_one_of((*next)[1][0], "an") && access((*next)[1], F_OK) != 0))
        value = "always";
    if (!value)
        value = *++*next;
    return value ? apply(option->name, value, arguments)
                 : complain("--%s needs a value: %s", option->name, option->value);
}

bool parse_arguments(int argc, char **argv, struct arguments *arguments)
{
    arguments->command = COMMAND_COUNT;
    if (argc < 2) {
        print_help(stderr, COMMAND_COUNT);
        return false;
    }
    arguments->version = strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0;
    arguments->help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
                      strcmp(argv[1], "help") == 0;
    if (arguments->version || arguments->help)
        return arguments->version || argc == 2 || parse_command(argv[2], arguments);
    if (argv[1][0] == '-')
        return complain("a command must come first, before '%s'; see `tracefix --help`", argv[1]);
    if (!parse_command(argv[1], arguments))
        return false;

    char **operands = argv + 2;
    bool only_operands = false;
    for (char **word = operands; *word; word++) {
        if (only_operands || (*word)[0] != '-' || !(*word)[1])
            operands[arguments->operand_count++] = *word;
        else if (strcmp(*word, "--") == 0)
            only_operands = true;
        else if (!parse_option(&word, arguments))
            return false;
    }
    arguments->operands = (const char *const *)operands;
    const struct command_info *command = &commands[arguments->command];
    return arguments->operand_count > 0 || arguments->help ||
           arguments->command == COMMAND_EXPLAIN ||
           complain("%s needs a path; usage: tracefix %s [OPTION...] %s", command->name,
                    command->name, command->operands);
}
