#include "cli/arguments.h"

#include <stdlib.h>
#include <unistd.h>

#include <getopt.h>

#include "base/text.h"
#include "io/files.h"
#include "run/option_values.h"
#include "json/write.h"

/* Room for any message but one with a very long path, which is then cut. */
static char first_complaint[4096];

bool complain(const char *format, ...)
{
    struct buffer message = {0};
    struct buffer printable = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    text_printable(&printable, buffer_slice(&message));
    const char *text =
        message.failed || printable.failed ? "out of memory" : buffer_text(&printable);
    (void)fprintf(stderr, "tracefix: %s\n", text);
    if (!*first_complaint)
        (void)snprintf(first_complaint, sizeof first_complaint, "%s", text);
    buffer_free(&message);
    buffer_free(&printable);
    return false;
}

void print_complaint_as_report(void)
{
    struct buffer text = {0};
    json_write_string(&text, slice_of(first_complaint));
    (void)printf("{\"version\": 1, \"status\": %d, \"files\": [], \"findings\": [], "
                 "\"failures\": [%s]}\n",
                 EXIT_USAGE, text.failed ? "\"out of memory\"" : buffer_text(&text));
    buffer_free(&text);
}

bool asks_for_json(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcasecmp(argv[i], "--format=json") == 0 ||
            (strcmp(argv[i - 1], "--format") == 0 && strcasecmp(argv[i], "json") == 0))
            return true;
    return false;
}

bool is_capable_terminal(FILE *stream)
{
    const char *term = getenv("TERM");
    return isatty(fileno(stream)) && !(term && strcmp(term, "dumb") == 0);
}

bool uses_color(const struct command_line *arguments, FILE *stream)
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

static bool parse_command(const char *word, struct command_line *arguments)
{
    struct suggestion suggestion = {.typed = slice_of(word)};
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        if (slice_is_any_case(slice_of(word), commands[command].name)) {
            arguments->command = command;
            return true;
        }
        suggestion_offer(&suggestion, commands[command].name);
    }
    if (strcmp(word, "fix") == 0)
        suggestion.best = commands[COMMAND_REPAIR].name;
    return complain("there is no command or file '%s'; %s", word, hint(&suggestion, "").text);
}

static bool is_command(const char *word)
{
    for (enum command command = 0; command < COMMAND_COUNT; command++)
        if (slice_is_any_case(slice_of(word), commands[command].name))
            return true;
    return false;
}

/* Whether the first argument starts a summary's own arguments. A command's name is never a path. */
static bool implies_summary(const char *word)
{
    if (is_command(word))
        return false;
    return word[0] == '-' || strpbrk(word, "/.") || access(word, F_OK) == 0;
}

static bool awaits_value(const char *word)
{
    for (const struct option_info *option = option_table; word[0] == '-' && option->name; option++)
        if (word[1] == '-' ? strcmp(word + 2, option->name) == 0
                           : word[1] && word[1] == option->letter && !word[2])
            return option->value && strcmp(option->name, "color") != 0;
    return false;
}

/* The first word that is neither an option nor the value of one, or NULL. */
static const char *first_operand(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i += 1 + awaits_value(argv[i]))
        if (argv[i][0] != '-' || !argv[i][1])
            return argv[i];
    return NULL;
}

static bool set_format(const char *value, struct command_line *arguments)
{
    static const char *const formats[] = {"text",  "json",     "html", "github",
                                          "junit", "markdown", NULL};
    if (arguments->command == COMMAND_EXPLAIN) {
        arguments->markdown = slice_is_any_case(slice_of(value), "markdown");
        return arguments->markdown || slice_is_any_case(slice_of(value), "text") ||
               complain("--format: expected text or markdown, not '%s'", value);
    }
    int format = word_index(slice_of(value), formats);
    if (format < 0)
        return complain("--format: expected text, json, html, markdown, github or junit, not '%s'",
                        value);
    arguments->format = (enum tracefix_format)format;
    arguments->has_format = true;
    return true;
}

static bool set_color(const char *value, struct command_line *arguments)
{
    static const char *const whens[] = {"auto", "always", "never", NULL};
    int when = word_index(slice_of(value), whens);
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

static bool add_report(const char *path, struct command_line *arguments)
{
    const char **slot = arguments->extra_reports;
    while (*slot)
        slot++;
    if (slot == arguments->extra_reports + MAX_REPORT_FILES)
        return complain("--report may be given up to %d times", MAX_REPORT_FILES);
    *slot = path;
    return *path || complain("--report: it needs a value");
}

/* `value` is "" for an option that takes none. */
static bool apply(const char *name, const char *value, struct command_line *arguments)
{
    bool *flag = strcmp(name, "help") == 0         ? &arguments->help
                 : strcmp(name, "quiet") == 0      ? &arguments->quiet
                 : strcmp(name, "merge") == 0      ? &arguments->merge
                 : strcmp(name, "no-browser") == 0 ? &arguments->no_browser
                 : strcmp(name, "stop") == 0       ? &arguments->stop
                 : strcmp(name, "on-signal") == 0  ? &arguments->on_signal
                                                   : NULL;
    if (flag)
        return *flag = true;
    if (strcmp(name, "format") == 0)
        return set_format(value, arguments);
    if (strcmp(name, "report") == 0)
        return add_report(value, arguments);
    if (strcmp(name, "color") == 0)
        return set_color(value, arguments);
    if (strcmp(name, "output") == 0 &&
        (arguments->command == COMMAND_SUMMARY || arguments->command == COMMAND_DIFF)) {
        arguments->report_path = value;
        return *value || complain("--output: it needs a value");
    }
    if (strcmp(name, "output") == 0)
        arguments->trace_to_stdout = is_standard_output(value);
    const char *complaint = tracefix_options_set(arguments->options, name, value);
    return !complaint || complain("--%s: %s", name, complaint);
}

/* getopt_long() gives this plus its place in the table for an option that has no letter. */
#define FIRST_LONG_OPTION 256
#define MAX_OPTIONS 64

struct getopt_tables {
    struct option longs[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 3];
};

static void fill_tables(struct getopt_tables *tables)
{
    /*
     * The dash asks for operands in their order, and the colon for a missing value to be told
     * apart.
     */
    char *letter = stpcpy(tables->letters, "-:");
    for (int i = 0; option_table[i].commands != 0; i++) {
        const struct option_info *option = &option_table[i];
        assert(i < MAX_OPTIONS);
        int takes = !option->value                       ? no_argument
                    : strcmp(option->name, "color") == 0 ? optional_argument
                                                         : required_argument;
        tables->longs[i] = (struct option){option->name, takes, NULL,
                                           option->letter ? option->letter : FIRST_LONG_OPTION + i};
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && option->value)
            *letter++ = ':';
    }
}

static const struct option_info *option_for(int code)
{
    for (const struct option_info *option = option_table; code > 0 && option->name; option++)
        if (code == option->letter || code == FIRST_LONG_OPTION + (option - option_table))
            return option;
    return NULL;
}

/* `word` is the argument in which getopt_long() found the fault. */
static bool refuse_option(int code, const char *word)
{
    const struct option_info *known = option_for(optopt);
    if (known && code == ':')
        return complain("--%s needs a value: %s", known->name, known->value);
    if (known)
        return complain("--%s takes no value", known->name);
    const char *name = word + strspn(word, "-");
    struct suggestion suggestion = {.typed = {name, strcspn(name, "=")}};
    for (const struct option_info *option = option_table;
         suggestion.typed.size > 1 && option->commands != 0; option++)
        suggestion_offer(&suggestion, option->name);
    return complain("there is no option '%s'; %s", word, hint(&suggestion, "--").text);
}

static bool take_option(const struct option_info *option, char **argv,
                        struct command_line *arguments)
{
    const char *command = commands[arguments->command].name;
    if (!(option->commands & BIT(arguments->command)))
        return complain("%s does not take --%s; see `tracefix %s --help`", command, option->name,
                        command);
    if (optarg || !option->value)
        return apply(option->name, optarg ? optarg : "", arguments);
    /* Only --color may go without its value. As with ls and grep, it then means always. */
    const char *next = argv[optind];
    bool is_its_value = next && is_one_of(next[0], "anAN") && access(next, F_OK) != 0;
    optind += is_its_value;
    return apply(option->name, is_its_value ? next : "always", arguments);
}

/* The first of `argv` is passed over. The operands are gathered right after it. */
static bool parse_options(int argc, char **argv, struct command_line *arguments)
{
    struct getopt_tables tables = {0};
    fill_tables(&tables);
    for (;;) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, tables.letters, tables.longs, NULL);
        if (code == -1)
            break;
        if (code == 1)
            argv[++arguments->operand_count] = optarg;
        else if (!(option_for(code) ? take_option(option_for(code), argv, arguments)
                                    : refuse_option(code, word)))
            return false;
        /* What follows the job's program is the job's own. */
        if (code == 1 && arguments->command == COMMAND_RECORD)
            break;
    }
    while (optind < argc)
        argv[++arguments->operand_count] = argv[optind++];
    arguments->operands = (const char *const *)argv + 1;
    return true;
}

bool parse_arguments(int argc, char **argv, struct command_line *arguments)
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
    const char *operand = first_operand(argc, argv);
    if (operand && operand != argv[1] && is_command(operand))
        return complain("the command must come first, as in `tracefix %s %s`", operand, argv[1]);
    int named = !implies_summary(argv[1]);
    if (!named)
        arguments->command = COMMAND_SUMMARY;
    else if (!parse_command(argv[1], arguments))
        return false;

    if (!parse_options(argc - named, argv + named, arguments))
        return false;
    const struct command_info *command = &commands[arguments->command];
    return arguments->operand_count > 0 || arguments->help ||
           arguments->command == COMMAND_EXPLAIN ||
           complain("%s needs a %s; usage: tracefix %s [OPTION...] %s", command->name,
                    arguments->command == COMMAND_RECORD ? "command" : "path", command->name,
                    command->operands);
}
