#include "cli/commands.h"

#include "base/text.h"

#define UNITS                                                                                    \
    "Units: options take times in ns, us, ms or s, and sizes in B, kB, MB or GB. Text gives "    \
    "times for each\nstep. JSON gives microseconds, totalled over all steps, and shares from 0 " \
    "to 1.\n\n"
#define STATUS(errors)                                                                           \
    "Exit status: 0 without errors; 1 " errors ";\n2 for wrong usage, or a file that cannot be " \
    "opened, read or written.\n"
#define STATUS_OF_CHECK STATUS("with errors, or under --strict with warnings")
#define STATUS_OF_WRITING STATUS("with errors that are left, or nothing to salvage")

const struct command_info commands[COMMAND_COUNT] = {
    {.name = "record",
     .operands = "-- COMMAND...",
     .question = "My job is slow, and I have no trace yet. Why?",
     .purpose = "Profile an unchanged PyTorch or JAX job, and say why it is slow or out of memory",
     .closing =
         "The summary goes to standard error. Input, output and the exit status are the job's.\n"
         "DIR/light has the times, and DIR/detailed the lines and memory; give other commands "
         "DIR.\n",
     .usual_options = {"stop", "out-dir", "steps", "on-signal", "report"},
     .examples =
         "  tracefix record -- python train.py\n"
         "  tracefix record --stop --out-dir before -- torchrun --nproc-per-node 8 train.py\n"
         "  tracefix record --steps 200-205 -- python train.py\n"},
    {.name = "check",
     .operands = "PATH...",
     .question = "What is wrong with this trace, and does it keep its budget?",
     .purpose = "Say what is wrong with a trace, and whether the file or the viewer is to blame",
     .closing = UNITS STATUS_OF_CHECK,
     .usual_options = {"for", "require", "strict", "max", "min"},
     .examples = "  tracefix check run.json\n"
                 "  tracefix check --require steps,kernels --ignore-fixable --strict run.json\n"
                 "  tracefix check --max dataloader=10% --min gpu=70% --format github logs\n"},
    {.name = "repair",
     .operands = "PATH...",
     .question = "How do I get a copy that my viewer shows rightly?",
     .purpose = "Write a copy that opens with the right numbers, under ./repaired",
     .closing = STATUS_OF_WRITING,
     .usual_options = {"for", "output", "in-place", "steps", "redact"},
     .examples = "  tracefix repair run.json\n"
                 "  tracefix repair --for perfetto --steps 5-7 --drop python_function run.json\n"
                 "  tracefix repair --in-place logs\n"},
    {.name = "scan",
     .operands = "LOGDIR...",
     .question = "Why does TensorBoard show nothing for this logdir?",
     .purpose = "Check a whole logdir: its files, its layout, its ranks and the installed viewer",
     .closing = UNITS STATUS_OF_CHECK,
     .usual_options = {"env", "for", "require", "strict", "ignore"},
     .examples =
         "  tracefix scan logs\n"
         "  tracefix scan --env .venv logs\n"
         "  tracefix scan --shard 3/8 --format json logs > 3.json; tracefix scan --merge ?.json\n"},
    {.name = "summary",
     .operands = "PATH...",
     .question = "Why is a step slow, or why did memory run out?",
     .purpose = "Say why a step is slow, or why memory ran out, without a viewer",
     .closing = UNITS STATUS("for a damaged trace, a broken budget or a regression"),
     .usual_options = {"tables", "in", "what-if", "baseline", "output"},
     .examples = "  tracefix summary run.json\n"
                 "  tracefix summary --in backward --tables tree,kernels run.json\n"
                 "  tracefix summary --what-if region:augment=0 run.json\n"
                 "  tracefix summary --tables memory,memory_sites --what-if batch=50% run.json\n"
                 "  tracefix summary -o report.html logs\n"
                 "  tracefix summary --baseline old.json --tolerance 5% run.json\n"},
    {.name = "diff",
     .operands = "OLD NEW",
     .question = "Did my change help, and why?",
     .purpose = "Say what changed between two traces, logdirs or saved summaries, and why",
     .closing = STATUS("for a damaged trace, but not for a slower one"),
     .usual_options = {"top", "in", "output", "format", "report"},
     .examples = "  tracefix diff before after\n"
                 "  tracefix diff -o change.html old.json new.json.gz\n"},
    {.name = "view",
     .operands = "PATH...",
     .question = "What does the timeline look like?",
     .purpose = "Show a trace or a job of any size in a browser, with no repair or internet",
     .usual_options = {"baseline", "steps", "port", "no-browser", "memory"},
     .examples = "  tracefix view run.json\n"
                 "  tracefix view new.json --baseline old.json\n"
                 "  tracefix view --no-browser --port 8123 logs\n"},
    {.name = "combine",
     .operands = "PATH...",
     .question = "How do I see all ranks together in Perfetto?",
     .purpose = "Write the ranks of a job as one timeline, for Perfetto",
     .closing = STATUS_OF_WRITING,
     .usual_options = {"output", "ranks", "steps", "lean", "drop"},
     .examples = "  tracefix combine logs -o all.json.gz\n"
                 "  tracefix combine --ranks 0-3,17 --steps 5-7 --lean logs -o all.json.gz\n"},
    {.name = "export",
     .operands = "PATH...",
     .question = "How do I ask my own questions, in SQL?",
     .purpose = "Write every span and the summary's tables to a SQLite database",
     .closing = "The database gives times in nanoseconds.\n\n" STATUS(
         "if a trace is damaged or of no use"),
     .usual_options = {"output", "force", "top", "infer-steps", "graphs-from"},
     .examples = "  tracefix export logs -o run.sqlite\n"
                 "  sqlite3 run.sqlite 'SELECT name, SUM(duration) FROM spans GROUP BY name'\n"},
    {.name = "explain",
     .operands = "[WORD...]",
     .question = "What does this word in a report mean?",
     .purpose = "Explain a rule, a kind of cause or a table; alone, list the rules",
     .usual_options = {"format"},
     .examples = "  tracefix explain dataloader-hidden\n"
                 "  tracefix explain launch-bound what_if\n"},
};

static void print_overview(FILE *out)
{
    (void)fputs("Usage: tracefix COMMAND [OPTION...] PATH...\n\n"
                "A PATH is a trace of PyTorch, TensorFlow, JAX, Nsight Systems or ROCm, a memory\n"
                "snapshot, a logdir or an archive. Without a command, you get its summary.\n\n",
                out);
    for (const struct command_info *info = commands; info < commands + COMMAND_COUNT; info++)
        (void)fprintf(out, "  %-8s %s\n", info->name, info->question);
    (void)fputs(
        "\n"
        "  tracefix repair logs                       # when TensorBoard spins or shows 0\n"
        "  tracefix record --stop -- python train.py  # profile it, and get advice\n"
        "  tracefix run.sqlite                        # summarise an export of Nsight\n"
        "  tracefix check --max step=250ms logs       # a gate for CI\n\n"
        "`tracefix COMMAND --help` has its options, and `tracefix --version` the version.\n",
        out);
}

#define REPORT_TO_FILE "write the report to FILE alone, in the format that its suffix names"
#define INFER_FOR_FIGURES "where no steps are marked, accept weaker signs of a loop"

/* What an option means to one command, where the table's words would speak of another. */
static const struct {
    enum command command;
    const char *option, *help;
} own_words[] = {
    {COMMAND_RECORD, "out-dir", "put the traces into DIR instead of a new ./recording-TIME"},
    {COMMAND_RECORD, "steps",
     "time these steps, counted from 0 (default: the first after warm-up)"},
    {COMMAND_RECORD, "quiet", "print only problems, and no summary"},
    {COMMAND_CHECK, "rank", "check the trace as `repair --rank N` would leave it"},
    {COMMAND_REPAIR, "ignore", "neither report nor fix these rules"},
    {COMMAND_SUMMARY, "output", REPORT_TO_FILE},
    {COMMAND_SUMMARY, "steps", "measure only these steps"},
    {COMMAND_SUMMARY, "infer-steps", INFER_FOR_FIGURES},
    {COMMAND_DIFF, "output", REPORT_TO_FILE},
    {COMMAND_DIFF, "top", "show N rows of the explanation"},
    {COMMAND_VIEW, "steps", "measure only these steps"},
    {COMMAND_VIEW, "infer-steps", INFER_FOR_FIGURES},
    {COMMAND_VIEW, "baseline", "show an older trace or logdir beside this one"},
    {COMMAND_VIEW, "quiet", "print only the address, and no progress"},
    {COMMAND_COMBINE, "ignore", "neither report nor fix these rules"},
    {COMMAND_EXPORT, "output", "write the database to FILE"},
    {COMMAND_EXPORT, "top", "keep N rows of each table of the summary"},
    {COMMAND_EXPORT, "infer-steps", INFER_FOR_FIGURES},
    {COMMAND_EXPLAIN, "format", "text or markdown"},
};

static void print_option(FILE *out, enum command command, const struct option_info *option)
{
    const char *help = option->help;
    for (size_t i = 0; i < COUNT_OF(own_words); i++)
        if (own_words[i].command == command && strcmp(own_words[i].option, option->name) == 0)
            help = own_words[i].help;
    struct short_string form = format_short(
        "%s--%s %s", option->letter ? format_short("-%c, ", option->letter).text : "    ",
        option->name, option->value ? option->value : "");
    (void)fprintf(out, "  %-24s %s\n", form.text, help);
}

/* Its place among the command's usual options, or MAX_USUAL_OPTIONS if it is none of them. */
static size_t usual_place(const struct command_info *info, const struct option_info *option)
{
    for (size_t i = 0; i < MAX_USUAL_OPTIONS && info->usual_options[i]; i++)
        if (strcmp(info->usual_options[i], option->name) == 0)
            return i;
    return MAX_USUAL_OPTIONS;
}

static void print_options_at(FILE *out, enum command command, size_t place)
{
    for (const struct option_info *option = option_table; option->name; option++)
        if ((option->commands & BIT(command)) && usual_place(&commands[command], option) == place)
            print_option(out, command, option);
}

/* Errors in writing are found when the stream is closed. */
void print_help(FILE *out, enum command command)
{
    if (command == COMMAND_COUNT) {
        print_overview(out);
        return;
    }
    const struct command_info *info = &commands[command];
    (void)fprintf(out, "Usage: tracefix %s [OPTION...] %s\n\n%s.\n\nUsual options:\n", info->name,
                  info->operands, info->purpose);
    for (size_t place = 0; place < MAX_USUAL_OPTIONS; place++)
        print_options_at(out, command, place);
    (void)fprintf(out, "\nExamples:\n%s\nOther options:\n", info->examples);
    print_options_at(out, command, MAX_USUAL_OPTIONS);
    if (info->closing)
        (void)fprintf(out, "\n%s", info->closing);
}
