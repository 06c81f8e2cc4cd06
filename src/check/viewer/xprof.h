/* The rules for a TensorFlow or JAX capture, which xprof and TensorBoard's Profile tab read. */
#ifndef CHECK_VIEWER_XPROF_H
#define CHECK_VIEWER_XPROF_H

#include "check/findings.h"
#include "import/xplane.h"

struct salvage_edits {
    bool name_the_unnamed; /* "unknown event N" for ids whose names were lost */
    bool rename_host;      /* "Host Threads" becomes "/host:CPU" */
    bool add_roots;        /* _r=1 on events that have step_num */
    bool hide_loops;       /* the stat iter_num becomes "original iter_num" */
    bool rename_repeated;  /* planes that repeat another's name or id get their own */
};

struct capture {
    /* Given by the caller, as are the stream's source and error. */
    const struct tracefix_options *options;
    struct findings *findings;
    bool is_tf1;
    struct proto_stream stream;
    bool has_other_hosts; /* in its session */

    struct xspace_scan scan; /* filled by the import */
    bool usable;             /* a repair for the target can make something of it */
    bool blanks_tools;       /* as it is, it spoils its session for the other hosts */
    bool is_damaged;         /* it has to be salvaged */
    struct salvage_edits edits;
};

/* Fills the scan and a zeroed trace. Call capture_free() whatever the result. */
bool capture_import(struct capture *capture, const struct import_options *options,
                    struct trace *trace);
/* Applies every rule to an imported capture. */
void capture_check(struct capture *capture);
/* Whether the viewer needs other bytes than the file has, compression aside. */
bool capture_needs_edits(const struct capture *capture);
void capture_free(struct capture *capture);

/* If so, what the capture lacks is no evidence of how it was recorded. */
static inline bool capture_has_lost_part(const struct capture *capture)
{
    return capture->scan.damage.lost.count > 0;
}

#endif
