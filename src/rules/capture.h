/* The analysis of one TensorFlow or JAX capture, which `check`, `repair` and `summary` share. */
#ifndef RULES_CAPTURE_H
#define RULES_CAPTURE_H

#include "rules/findings.h"
#include "xplane/salvage.h"

struct capture {
    /* Given by the caller, as are the pager's source and error. */
    const struct tracefix_options *options;
    struct findings *findings;
    bool is_legacy;
    struct pager pager;

    struct survey survey;
    bool usable;       /* a repair for the target can make something of it */
    bool blanks_tools; /* as it is, it spoils its session for the other hosts */
    bool is_damaged;   /* it has to be salvaged */
    struct salvage_edits edits;
};

/* Reads the source and applies every rule. Call capture_free() whatever the result. */
bool capture_run(struct capture *capture);
void capture_free(struct capture *capture);

#endif
