/* The second pass over a JSON trace. */
#ifndef FORMATS_CHROME_WRITE_REWRITE_H
#define FORMATS_CHROME_WRITE_REWRITE_H

#include "formats/chrome/write/selection.h"
#include "io/sink.h"

/* What --steps, --drop and --lean take out of a trace, which only a pass over it can tell. */
struct omissions {
    struct tally left_out, made_lean;
    bool keeps_any; /* of the job's events */
};

/*
 * Decides on the outputs: one window of the selection for each. Under --steps, --drop or --split
 * that takes a pass of its own, and adds findings. No windows mean that nothing can be written.
 */
bool rewrite_plan(struct repair *repair, struct selection *selection);

/*
 * The same in two halves, for a caller that makes the pass itself with rewrite_relay(). They do not
 * serve --split.
 */
bool rewrite_select(struct repair *repair, struct selection *selection);
void rewrite_report(struct repair *repair, struct selection *selection,
                    const struct omissions *omissions);

/* Writes the repaired trace to the sinks, one for each window. They are left unfinished. */
bool rewrite_run(struct repair *repair, const struct selection *selection, struct sink *sinks);

/* Hands the same text, of one window, to a relay, and counts what it lacks. */
bool rewrite_relay(struct repair *repair, const struct selection *selection, struct relay *relay,
                   struct omissions *omissions);

/* Appends only the events, of one window, to a sink that has some already. */
bool rewrite_append(struct repair *repair, const struct selection *selection, struct sink *sink);

#endif
