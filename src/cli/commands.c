#include "cli/commands.h"

#include "base/text.h"

#define CHECK BIT(COMMAND_CHECK)
#define REPAIR BIT(COMMAND_REPAIR)
#define SCAN BIT(COMMAND_SCAN)
#define SUMMARY BIT(COMMAND_SUMMARY)
#define ON_TRACES (CHECK | REPAIR | SCAN | SUMMARY)
#define ALL (ON_TRACES | BIT(COMMAND_EXPLAIN))

const struct command_info commands[COMMAND_COUNT] = {
    {"check", "PATH...",
     "Say what is wrong with a trace, and whether the file or the viewer is to blame",
     "  tracefix check run.json\n"
     "  tracefix check --require steps,kernels --ignore-fixable --strict run.json\n"
     "  tracefix check --max dataloader=10% --min gpu=70% --format github logs\n"},
    {"repair", "PATH...", "Write a copy that opens with the right numbers, under ./repaired",
     "  tracefix repair run.json\n"
     "  tracefix repair --for perfetto --steps 5-7 --drop python_function run.json\n"
     "  tracefix repair --in-place logs\n"},
    {"scan", "LOGDIR...",
     "Check a whole logdir: its files, its layout, its ranks and the installed viewer",
     "  tracefix scan logs\n"
     "  tracefix scan --env .venv logs\n"
     "  tracefix scan --shard 3/8 --format json logs > 3.json; tracefix scan --merge ?.json\n"},
    {"summary", "PATH...", "Show where the time of a step goes, without a viewer",
     "  tracefix summary run.json\n"
     "  tracefix summary --format html logs > report.html\n"
     "  tracefix summary --baseline old.json --tolerance 5% run.json\n"},
    {"explain", "[RULE...]", "Explain a rule, or list them all",
     "  tracefix explain dataloader-hidden\n"},
};

const struct option_info option_table[] = {
    {"for", 0, "TARGET", CHECK | REPAIR | SCAN,
     "the viewer: tensorboard, perfetto or hta (default: by the trace)"},
    {"require", 0, "LIST", CHECK | SCAN,
     "make the absence of steps, kernels or dataloader an error"},
    {"strict", 0, NULL, CHECK | SCAN, "fail on warnings too"},
    {"ignore", 0, "RULE,...", CHECK | REPAIR | SCAN, "neither report nor fix these"},
    {"ignore-fixable", 0, NULL, CHECK | SCAN, "leave out what a repair would cure"},
    {"max", 0, "NAME=LIMIT", CHECK | SCAN | SUMMARY,
     "fail if the median step is over: step=250ms, dataloader=10%"},
    {"min", 0, "NAME=LIMIT", CHECK | SCAN | SUMMARY, "fail if the median step is under: gpu=70%"},
    {"env", 0, "DIR", CHECK | SCAN,
     "check the viewer in this Python environment (default: the active one)"},
    {"output", 'o', "FILE", REPAIR,
     "write to FILE, gzipped if it ends in .gz; - is standard output"},
    {"out-dir", 0, "DIR", REPAIR, "write under DIR instead of ./repaired"},
    {"in-place", 0, NULL, REPAIR, "write beside the input, and keep that as NAME.orig"},
    {"dry-run", 0, NULL, REPAIR, "say what would be done, and write nothing"},
    {"force", 0, NULL, REPAIR,
     "let -o replace a file that tracefix did not write; never the input"},
    {"redact", 0, NULL, REPAIR, "remove credentials, environment dumps, and host and user names"},
    {"infer-steps", 0, NULL, REPAIR | SUMMARY, "add steps to a trace that has none"},
    {"rank", 0, "N", CHECK | REPAIR, "give the trace this rank"},
    {"steps", 0, "A-B", REPAIR, "keep only these steps, with the GPU work that they launched"},
    {"drop", 0, "CATEGORY,...", REPAIR, "leave out these categories, such as python_function"},
    {"split", 0, "SIZE", REPAIR, "write parts of whole steps, each at most SIZE of JSON: 400MB"},
    {"baseline", 0, "OLD", SUMMARY, "compare with a trace or a saved JSON summary"},
    {"tolerance", 0, "PERCENT", SUMMARY,
     "fail past this share of the baseline's step (default: 5%)"},
    {"shard", 0, "K/N", CHECK | REPAIR | SCAN, "do only the K-th of N shares of the files"},
    {"merge", 0, NULL, SCAN, "the paths are the JSON reports of all shards"},
    {"jobs", 'j', "N", ON_TRACES, "use N threads (default: the CPUs that it may use)"},
    {"format", 0, "FORMAT", ALL,
     "text, json, html, github or junit; for explain, text or markdown"},
    {"color", 0, "WHEN", ALL, "auto, always or never (auto: on a terminal, without NO_COLOR)"},
    {"quiet", 'q', NULL, ON_TRACES, "print only what fails the run, and no progress"},
    {"help", 'h', NULL, ALL, "show this help"},
    {0},
};

static void print_options(FILE *out, unsigned wanted)
{
    (void)fputs("\nOptions:\n", out);
    for (const struct option_info *option = option_table; option->name; option++) {
        if (!(option->commands & wanted))
            continue;
        struct short_string form = format_short(
            "%s--%s %s", option->letter ? format_short("-%c, ", option->letter).text : "    ",
            option->name, option->value ? option->value : "");
        (void)fprintf(out, "  %-24s %s\n", form.text, option->help);
    }
}

/* Errors in writing are found when the stream is closed. */
void print_help(FILE *out, enum command command)
{
    if (command < COMMAND_COUNT) {
        const struct command_info *info = &commands[command];
        (void)fprintf(out, "Usage: tracefix %s [OPTION...] %s\n\n%s.\n", info->name, info->operands,
                      info->purpose);
        print_options(out, BIT(command));
        (void)fprintf(out, "\nExamples:\n%s", info->examples);
    } else {
        (void)fputs(
            "Usage: tracefix COMMAND [OPTION...] PATH...\n\n"
            "Check, repair and summarise profiler traces of PyTorch, TensorFlow and JAX.\n"
            "A PATH is a trace (plain or gzip), a logdir, or - for standard input.\n\nCommands:\n",
            out);
        for (const struct command_info *info = commands; info < commands + COMMAND_COUNT; info++)
            (void)fprintf(out, "  %-8s %s\n", info->name, info->purpose);
        print_options(out, ALL);
        (void)fputs("      --version            show the version\n\nExamples:\n", out);
        for (const struct command_info *info = commands; info < commands + COMMAND_COUNT; info++)
            (void)fprintf(out, "%.*s\n", (int)strcspn(info->examples, "\n"), info->examples);
        (void)fputs(
            "\n`tracefix COMMAND --help` shows the options of one command, and more examples.\n",
            out);
    }
    (void)fputs("\nExit status: 0 without errors; 1 with errors, or nothing to salvage; 2 for "
                "wrong usage, or a\n"
                "file that cannot be opened, read or written.\n",
                out);
}
