#include "run/option_table.h"

#include "run/option_values.h"

#define RECORD BIT(COMMAND_RECORD)
#define CHECK BIT(COMMAND_CHECK)
#define REPAIR BIT(COMMAND_REPAIR)
#define SCAN BIT(COMMAND_SCAN)
#define SUMMARY BIT(COMMAND_SUMMARY)
#define DIFF BIT(COMMAND_DIFF)
#define VIEW BIT(COMMAND_VIEW)
#define COMBINE BIT(COMMAND_COMBINE)
#define EXPORT BIT(COMMAND_EXPORT)
#define ON_TRACES (CHECK | REPAIR | SCAN | SUMMARY | COMBINE | EXPORT)
#define ALL (ON_TRACES | BIT(COMMAND_EXPLAIN))

#define FLAG(member) .flag = (1 + offsetof(struct tracefix_options, member))
#define PATH(member) .path = (1 + offsetof(struct tracefix_options, member))

const struct option_info option_table[] = {
    {"for", 0, "TARGET", CHECK | REPAIR | SCAN,
     "the viewer: tensorboard, perfetto or hta (default: by the trace)", .parse = set_target},
    {"require", 0, "LIST", CHECK | SCAN,
     "make the absence of steps, kernels or dataloader an error", .parse = set_required},
    {"strict", 0, NULL, CHECK | SCAN | SUMMARY, "fail on warnings too", FLAG(rules.strict)},
    {"ignore", 0, "RULE,...", ON_TRACES | VIEW | DIFF, "do not apply these rules",
     .parse = set_ignored},
    {"ignore-fixable", 0, NULL, CHECK | SCAN,
     "leave out what a repair cures, and warnings about the viewer", FLAG(rules.ignore_fixable)},
    {"max", 0, "NAME=LIMIT", CHECK | SCAN | SUMMARY,
     "fail if over: step=250ms, dataloader=10%, region:load=5ms, memory=30GB",
     .parse = set_maximum},
    {"min", 0, "NAME=LIMIT", CHECK | SCAN | SUMMARY, "fail if under: gpu=70%, mfu=35%",
     .parse = set_minimum},
    {"statistic", 0, "WHICH", CHECK | SCAN | SUMMARY,
     "the step for a budget or baseline: mean (default), median, p95 or max",
     .parse = set_statistic},
    {"env", 0, "DIR", CHECK | SCAN,
     "check the viewer in this Python environment (default: the active one)", PATH(rules.env)},
    {"output", 'o', "FILE", REPAIR | SUMMARY | COMBINE | EXPORT | DIFF,
     "write the trace to FILE, gzipped if it ends in .gz; - is standard output",
     PATH(writing.output)},
    {"out-dir", 0, "DIR", RECORD | REPAIR, "write under DIR instead of ./repaired",
     PATH(writing.out_dir)},
    {"in-place", 0, NULL, REPAIR, "write beside the input, and keep that as NAME.orig",
     FLAG(writing.in_place)},
    {"dry-run", 0, NULL, REPAIR, "say what would be done, and write nothing",
     FLAG(writing.dry_run)},
    {"force", 0, NULL, REPAIR | COMBINE | EXPORT,
     "let -o replace a file that tracefix did not write; never the input", FLAG(writing.force)},
    {"redact", 0, NULL, REPAIR,
     "keep only text that viewers need, without credentials, hosts or users", FLAG(edits.redact)},
    {"infer-steps", 0, NULL, REPAIR | SUMMARY | EXPORT | VIEW, "add steps to a trace that has none",
     FLAG(edits.infer_steps)},
    {"align-clocks", 0, NULL, REPAIR | COMBINE,
     "move the times of a device or a host whose clock is off", FLAG(edits.align_clocks)},
    {"rank", 0, "N", CHECK | REPAIR, "give the trace this rank", .parse = set_rank},
    {"steps", 0, "A-B", RECORD | REPAIR | SUMMARY | COMBINE | VIEW,
     "keep only these steps, with the GPU work that they launched", .parse = set_steps},
    {"stop", 0, NULL, RECORD, "end the job after the recording"},
    {"on-signal", 0, NULL, RECORD, "record nothing until tracefix gets SIGUSR2"},
    {"drop", 0, "CATEGORY,...", REPAIR | COMBINE,
     "leave out these categories, such as python_function", .parse = set_dropped},
    {"ranks", 0, "LIST", COMBINE, "keep only these ranks: 0-3,17", .parse = set_ranks},
    {"lean", 0, NULL, REPAIR | COMBINE, "for Perfetto: leave out the ids that double its memory",
     FLAG(edits.lean)},
    {"split", 0, "SIZE", REPAIR, "write parts of whole steps, each at most SIZE of JSON: 400MB",
     .parse = set_split},
    {"top", 0, "N", SUMMARY | EXPORT | VIEW | DIFF, "show N rows of each table", .parse = set_top},
    {"tables", 0, "LIST", SUMMARY, "show these tables, such as tree,modules,kernels, or all",
     .parse = set_tables},
    {"in", 0, "NAME", SUMMARY | VIEW | DIFF,
     "look only inside a region, function, module, operator, phase, kind of step or 12ms-15ms",
     PATH(measuring.inside)},
    {"shapes", 0, NULL, SUMMARY | VIEW, "tell operators apart by the shapes of their inputs",
     FLAG(measuring.shapes)},
    {"what-if", 0, "NAME=CHANGE", SUMMARY,
     "predict the step after a change: function:log=0, class:attention=2x", .parse = set_questions},
    {"peak", 0, "NAME=RATE", CHECK | SCAN | SUMMARY | EXPORT | VIEW,
     "the device's TFLOP/s and GB/s: bf16=989,bandwidth=3350", .parse = set_peaks},
    {"graphs-from", 0, "TRACE", CHECK | SCAN | SUMMARY | EXPORT | VIEW | DIFF,
     "name the kernels of graphs after an eager run or a capture", PATH(measuring.graphs_from)},
    {"baseline", 0, "OLD", SUMMARY | VIEW, "compare with a trace or a saved JSON summary",
     PATH(gate.baseline)},
    {"tolerance", 0, "PERCENT", SUMMARY,
     "fail past this share of the baseline's step (default: 5%)", .parse = set_tolerance},
    {"shard", 0, "K/N", ON_TRACES & ~(COMBINE | EXPORT),
     "do only the K-th of N shares of the files", .parse = set_shard},
    {"merge", 0, NULL, SCAN | SUMMARY, "the paths are the JSON reports of all shards"},
    {"port", 0, "N", VIEW, "listen on this port (default: any that is free)", .parse = set_port},
    {"no-browser", 0, NULL, VIEW, "only print the address"},
    {"memory", 0, "SIZE", VIEW, "keep at most so much of ranks in memory (default: up to 4GiB)",
     .parse = set_memory},
    {"jobs", 'j', "N", ON_TRACES | VIEW | DIFF, "use N threads (default: the CPUs that it may use)",
     .parse = set_jobs},
    {"format", 0, "FORMAT", ALL | RECORD | DIFF, "text, json, html, markdown, github or junit"},
    {"report", 0, "FILE", ON_TRACES | RECORD | DIFF,
     "also write the report to FILE, in the format that its suffix names"},
    {"color", 0, "WHEN", ALL | VIEW | RECORD | DIFF,
     "auto, always or never (auto: on a terminal, without NO_COLOR)"},
    {"quiet", 'q', NULL, ON_TRACES | VIEW | RECORD,
     "print only what fails the run, and no progress"},
    {"help", 'h', NULL, ALL | VIEW | RECORD | DIFF, "show this help"},
    {"summary", 0, NULL, 0, "only in the library: make any command measure the steps",
     FLAG(measuring.summary)},
    {"timeline", 0, NULL, 0, "only in the library: give a summary's HTML a timeline",
     FLAG(view.timeline)},
    {0},
};

static bool set(struct tracefix_options *options, const char *name, const char *value)
{
    const struct option_info *option = option_table;
    while (option->name && strcmp(name, option->name) != 0)
        option++;
    if (!option->flag && !option->path && !option->parse)
        return fail(&options->complaint, "there is no such option");
    if (option->flag) {
        *(bool *)((char *)options + option->flag - 1) = true;
        return true;
    }
    if (!value || !*value)
        return fail(&options->complaint, "it needs a value");
    if (option->parse)
        return option->parse(options, slice_of(value));
    char **path = (char **)((char *)options + option->path - 1);
    free(*path);
    *path = strdup(value);
    return *path || fail_memory(&options->complaint);
}

const char *tracefix_options_set(struct tracefix_options *options, const char *name,
                                 const char *value)
{
    options->complaint.kind = ERROR_NONE;
    return set(options, name, value) ? NULL : options->complaint.message;
}
