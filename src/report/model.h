/* The result of a run, which every format renders. */
#ifndef REPORT_MODEL_H
#define REPORT_MODEL_H

#include "analyze/diff/diff.h"
#include "analyze/ranks.h"
#include "check/overview.h"
#include "check/viewers.h"
#include "formats/facts.h"
#include "io/files.h"

enum role {
    ROLE_TRACE,     /* given by name, or found in a directory and no part of a session */
    ROLE_HOST,      /* one host of a TensorFlow or JAX session: an xplane or a .trace */
    ROLE_TWIN,      /* the trace.json.gz that was written beside one */
    ROLE_COMPANION, /* an event file or a ready-made tool: copied by a repair, never reported */
};

enum outcome {
    OUTCOME_NONE,
    OUTCOME_WRITTEN,
    OUTCOME_PLANNED, /* by a dry run */
    OUTCOME_UP_TO_DATE,
    OUTCOME_UNCHANGED, /* in place, with nothing to fix */
    OUTCOME_LEFT_OUT,  /* a host that would spoil its session */
};

/* The words of the JSON report, then NULL. */
extern const char *const role_names[];
extern const char *const outcome_names[];

struct file_report {
    struct tracefix_file shown; /* first, so that a pointer to it leads here */
    char *path;
    size_t order; /* among the files of all shards */
    enum role role;
    struct profile_facts facts;
    bool usable;
    bool in_directory; /* it was found by walking one */
    struct findings findings;
    struct measured measured;
    struct overview overview;
    char *failure;            /* why it could not be read or written, or NULL */
    struct audience audience; /* who may read the other traces that it was measured with */

    /* What ranks are compared by. */
    struct rank_digest digest;
    digest_list merged_ranks; /* in place of that, if it holds several */

    /* Under the option `timeline`. Either may be NULL; see run/timelines.h. */
    struct trace_view *view;
    char *excerpt; /* JSON, for a page without a server */

    enum outcome outcome;
    string_list outputs;
    char *original;    /* the name that --in-place gave the input, or NULL */
    char *viewer_path; /* what to give a viewer to see them, or NULL */
};

/* With more than one shard, rules across files wait for the merge, which needs these. */
struct sharding {
    unsigned shard, shards;
    size_t files_in_all_shards;
    bool ignored[RULE_COUNT];
    bool ignore_fixable;
    char *demands; /* see options_describe_demands(); NULL if a saved report does not say */
};

/* What --baseline has found. */
struct baseline_comparison {
    bool has_baseline;
    double baseline[METRIC_COUNT], against_baseline[METRIC_COUNT]; /* average steps */
    struct table verdicts, changes;
};

struct tracefix_report {
    enum tracefix_command command;
    bool strict;
    bool has_budgets;
    bool by_run;     /* files are compared, and shown by directory */
    bool is_one_run; /* its files are ranks of one job, wherever they lie */
    uint32_t tables; /* BIT(id) for each that --tables names; 0 for the default */
    size_t top;      /* rows of a table that text shows; 0 for the default */
    VECTOR(struct file_report) files;
    VECTOR(struct rank_comparison) runs; /* for each run in turn, once the files are compared */
    struct findings findings;
    string_list failures;
    string_list replaced, removed; /* what a dry run would replace, and remove */
    string_list directories;       /* that were given */
    char *inside;                  /* the name that --in gave, or NULL */
    char *env;                     /* the environment that was checked, or NULL */

    struct audience audience; /* who may read all of the inputs */

    struct sharding sharding;

    struct combined {
        const char *path; /* among the files' outputs; NULL if nothing was written */
        uint64_t size;    /* of the JSON */
        struct table members;
    } combined;

    struct exported {
        char *path; /* NULL if nothing was written */
        uint64_t files, spans;
    } exported;

    struct baseline_comparison comparison;
    struct table memory_changes; /* snapshots have these without any of the above */
    struct diff diff;            /* its sentence is NULL unless a `diff` had two sides to compare */
};

/* Whether the run writes traces, so that a finding may be fixed. */
static inline bool report_is_of_writing(const struct tracefix_report *report)
{
    return report->command == TRACEFIX_REPAIR || report->command == TRACEFIX_COMBINE;
}

/* Whether it is about what the traces measured, and not about what a viewer makes of them. */
static inline bool report_is_of_figures(const struct tracefix_report *report)
{
    return report->command == TRACEFIX_SUMMARY || report->command == TRACEFIX_EXPORT ||
           report->command == TRACEFIX_DIFF;
}

/* Fills in `shown` from the other fields. */
void file_report_publish(struct file_report *file);
void file_report_free(struct file_report *file);

static inline bool file_is_pytorch(const struct file_report *file)
{
    return file->facts.producer == PRODUCER_KINETO || file->facts.producer == PRODUCER_LEGACY;
}

static inline const struct viewer *viewer_of_file(const struct file_report *file)
{
    return viewer_of(file->findings.target);
}

/* Whether it took part in a collective, or sent or received. */
static inline bool file_communicates(const struct file_report *file)
{
    return file->digest.collectives.count > 0 || file->digest.point_to_point > 0 ||
           file->measured.average[PART_COMMUNICATION] > 0;
}

/* When it was recorded, by its host's calendar. */
static inline struct range file_time(const struct file_report *file)
{
    return (struct range){
        (int64_t)((uint64_t)file->facts.base + (uint64_t)file->facts.extent.start),
        (int64_t)((uint64_t)file->facts.base + (uint64_t)file->facts.extent.end)};
}

/* The rank that its header gives, or else its name; or -1. */
int64_t file_rank(const struct file_report *file);

/* Adds "path: cause". If memory runs out, the report's findings are marked as failed. */
void report_add_failure(struct tracefix_report *report, const char *path, const char *cause);

/* Whether a finding makes the run fail. `file` is NULL for one about a directory. */
bool finding_fails(const struct tracefix_report *report, const struct file_report *file,
                   const struct finding *finding);

/* A summary needs no viewer, but rests on what was recorded and what could be read of it. */
bool finding_bears_on_figures(const struct file_report *file, const struct finding *finding);

/* The files of one directory, which follow each other in a report. */
struct run {
    struct slice path;
    const struct file_report *files;
    size_t count;
    const struct rank_comparison *ranks; /* NULL if the files have not been compared */
};

/* Moves on to the next run; start with a zeroed one. False after the last. */
bool report_next_run(const struct tracefix_report *report, struct run *run);

#endif
