/* The analysis of one TensorFlow or JAX capture, which `check`, `repair` and `summary` share. */
#ifndef CHECK_CAPTURE_CHECK_H
#define CHECK_CAPTURE_CHECK_H

#include "check/findings.h"
#include "write/xplane_salvage.h"

struct capture {
    /* Given by the caller, as are the stream's source and error. */
    const struct tracefix_options *options;
    struct findings *findings;
    bool is_tf1;
    struct proto_stream stream;

    struct xspace_scan scan;
    bool usable;       /* a repair for the target can make something of it */
    bool blanks_tools; /* as it is, it spoils its session for the other hosts */
    bool is_damaged;   /* it has to be salvaged */
    struct salvage_edits edits;
};

/* Reads the source and applies every rule. Call capture_free() whatever the result. */
bool capture_run(struct capture *capture);
void capture_free(struct capture *capture);

#endif
