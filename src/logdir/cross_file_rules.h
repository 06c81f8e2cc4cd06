/* Rules that need all files. They go by the report alone, so a merge of shards can apply them. */
#ifndef LOGDIR_CROSS_FILE_RULES_H
#define LOGDIR_CROSS_FILE_RULES_H

#include "report/model.h"

/* Compares the files of each run, and reports directories that hold none. */
void check_cross_file_rules(struct tracefix_report *report);

/* The PyTorch traces of a directory, as far as they may be one job's processes without ranks. */
struct processes {
    size_t count;
    bool
        are_unrelated; /* one has a rank, is a copy of the first, or was recorded at another time */
    struct range common_time;
    uint64_t first_fingerprint;
};

#define NO_PROCESSES ((struct processes){.common_time = {INT64_MIN, INT64_MAX}})

void processes_add(struct processes *processes, const struct file_report *file);

/* Adds the finding, and returns true, if there are several and they belong together. */
bool report_unranked_processes(const struct processes *processes, struct slice directory,
                               struct findings *findings);

/* Checks the viewer in the environment that the options name, or else in the active one. */
void check_environment(struct tracefix_report *report);

#endif
