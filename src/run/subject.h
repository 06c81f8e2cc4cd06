/* One input file: opened, recognised, analysed, and entered in its report. */
#ifndef RUN_SUBJECT_H
#define RUN_SUBJECT_H

#include "logdir/inventory.h"
#include "rules/capture.h"

/* What the work on all files of a run shares. */
struct job {
    enum tracefix_command command;
    const struct tracefix_options *options;
    struct meter meter;
    pthread_mutex_t setup_lock; /* for creating the directories of a repair */
};

struct subject {
    struct job *job;
    const struct entry *entry;
    struct file_report *file;
    unsigned threads;
    struct stat status; /* of the path; zeroed for standard input */

    struct error error;
    struct source source;
    bool is_open;
    struct analysis analysis; /* of JSON */
    struct capture capture;   /* of protobuf */
};

/* A subject that nothing has been done with yet. Close it if it gets examined or repaired. */
struct subject subject_of(struct job *job, const struct entry *entry, struct file_report *file);

static inline bool is_protobuf(const struct file_report *file)
{
    return file->form == FORM_XPLANE || file->form == FORM_TF_TRACE;
}

/* False if it could not be read. What is wrong with its content is in the findings instead. */
bool subject_examine(struct subject *subject);

/* Reports a name that the target would not pick up: the input's, or that of -o. */
struct finding *check_file_name(struct subject *subject, const char *path, bool gzip);

/* Repairs it, examining it first unless its output is up to date (deliver.c). */
bool subject_repair(struct subject *subject);

void subject_close(struct subject *subject);

#endif
