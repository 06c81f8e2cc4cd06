/*
 * Which files of a report belong to one launch of a program: its ranks, and the cycles of a
 * profiler that repeats. A logdir that is used again holds several launches.
 */
#ifndef LOGDIR_JOB_LAUNCHES_H
#define LOGDIR_JOB_LAUNCHES_H

#include "report/model.h"

struct launch_file {
    const struct file_report *file;
    bool starts_process; /* otherwise it continues the recording of the file before */

    /* What the files are grouped by. */
    struct slice directory, session;
    int64_t rank;
    size_t age; /* how many launches came after this one */
};

struct job_launch {
    struct slice directory;          /* for a capture, the one above plugins/profile */
    const struct launch_file *files; /* by process, and then by time */
    size_t count;
    struct range time;
    bool is_superseded; /* a later launch wrote to its directory, and the user did not name it */
};

typedef VECTOR(const struct file_report *) file_list;

struct job_launches {
    VECTOR(struct launch_file) files;
    VECTOR(struct job_launch) all; /* by directory, and then by time */
};

/* Fills a zeroed list. False if memory ran out. Free it whatever the result. */
bool job_launches_find(const file_list *files, struct job_launches *launches);
void job_launches_free(struct job_launches *launches);

#endif
