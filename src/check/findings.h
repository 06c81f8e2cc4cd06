/* A list of findings. Every finding of every rule comes in through findings_add(). */
#ifndef CHECK_FINDINGS_H
#define CHECK_FINDINGS_H

#include "base/buffer.h"
#include "check/gaps.h"
#include "check/options.h"
#include "model/tally.h"
#include "json/flaw.h"

struct finding {
    struct tracefix_finding shown; /* its strings are the two below */
    enum rule rule;
    char *message, *path;
};

struct findings {
    const struct tracefix_options *options; /* needed only while adding */
    enum target target;
    VECTOR(struct finding) all;
    gap_list gaps;      /* also those of findings that are not reported */
    bool has_no_places; /* lines and bytes are those of a translation, which the user never sees */
    bool failed;        /* memory ran out */
};

#define ONCE ((struct tally){.count = 1})

/* For a finding: the count and time of some spans, and the line of the first if the file has lines.
 */
struct tally with_line_number(const struct trace *trace, struct span_tally tally);

/* Whether the rule applies to the target and is not ignored. */
bool findings_want(const struct findings *findings, enum rule rule);

/*
 * Adds a finding, unless the tally is 0 or the rule is not wanted. With a `noun`, the message gets
 * the count and first place appended. Returns it, valid until the next addition, or NULL.
 */
struct finding *findings_add(struct findings *findings, enum rule rule, struct tally tally,
                             const char *noun, const char *format, ...) PRINTF_LIKE(5, 6);

/* The same for a finding about a directory, or about several files. */
struct finding *findings_add_at(struct findings *findings, enum rule rule, struct slice path,
                                uint64_t count, const char *format, ...) PRINTF_LIKE(5, 6);

/* Appends a finding whose strings it takes over. */
struct finding *findings_adopt(struct findings *findings, struct finding finding);

/* Notes a gap if the rule shows one, as the two functions that add a finding do. */
void findings_note_gap(struct findings *findings, enum rule rule, const struct slice *path);

/* Takes back the gap that the last addition noted, and makes its finding, if any, a note. */
void findings_excuse(struct findings *findings, struct finding *finding);

/* These adjust what findings_add() returned, which may be NULL. */
void finding_soften(const struct findings *findings, struct finding *finding,
                    enum tracefix_severity severity);
void finding_set_fixable(struct finding *finding, bool fixable);

struct finding *findings_get(const struct findings *findings, enum rule rule);
void findings_remove(struct findings *findings, enum rule rule);
void findings_remove_if(struct findings *findings, bool (*unwanted)(const struct finding *finding));

/* Puts them in the order of a report, drops those that repeat another, and applies
 * --ignore-fixable. */
void findings_finish(struct findings *findings);

/* The first gap that is at least as grave as `least`, or NULL. */
const struct gap *findings_first_gap(const struct findings *findings, enum gap_kind least);

void findings_free(struct findings *findings);

#endif
