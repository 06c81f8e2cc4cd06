/*
 * The file .tracefix at the root of a copy, which says what each output was made from.
 *
 * It holds JSON, an object on each line: first a heading, then receipts. A receipt is appended
 * before an input's outputs take their names, and again after, so that a killed run leaves nothing
 * unlisted. The last receipt of an input counts. docs/json-report.md has the fields.
 */
#ifndef LOGDIR_JOURNAL_H
#define LOGDIR_JOURNAL_H

#include "base/map.h"
#include "base/text.h"
#include "io/files.h"

#define JOURNAL_NAME ".tracefix"

struct receipt {
    struct slice line;    /* empty if the receipt has been withdrawn */
    struct slice stamp;   /* the state of the input; empty while its outputs are being written */
    struct slice outputs; /* a JSON array, for receipt_outputs() */
    struct slice verdict; /* a JSON object, or empty */
};

struct journal {
    struct buffer text;
    bool is_version_1;   /* the file is the plain notice of release 1.0 */
    char *source;        /* the logdir, relative to the copy; NULL if there is no heading */
    char *settings;      /* the release and the options */
    struct names inputs; /* relative to the logdir */
    VECTOR(struct receipt) receipts; /* beside `inputs` */
};

/* Replaces the journal with that of a copy, which is empty if there is none. It starts zeroed. */
bool journal_load(struct journal *journal, const char *root, struct error *error);
void journal_free(struct journal *journal);

/* NULL if the input has none. */
const struct receipt *journal_find(const struct journal *journal, const char *input);

/*
 * Appends a receipt's outputs to a list, as paths under `root`, without any that would lead out of
 * it. `*intact` says whether each is still as it was written.
 */
bool receipt_outputs(const struct receipt *receipt, const char *root, string_list *paths,
                     bool *intact, struct error *error);

/*
 * Adds a receipt to the file, on any thread. The outputs are paths under `root`. `stamp` is NULL
 * if they are yet to be written, and `verdict` may be empty.
 */
bool journal_append(const char *root, const char *input, const char *stamp,
                    const string_list *outputs, struct slice verdict, struct error *error);

/* Writes the file anew, with this heading and the receipts in order, unless it is so already. */
bool journal_save(const struct journal *journal, const char *root, const char *source,
                  const char *settings, struct error *error);

/* A file's size and modification time. */
struct short_string file_stamp(const struct stat *status);

#endif
