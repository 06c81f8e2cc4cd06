/* Writing an xplane again: all that is whole of it, framed anew. */
#ifndef WRITE_XPLANE_SALVAGE_H
#define WRITE_XPLANE_SALVAGE_H

#include "import/xspace_scan.h"
#include "io/sink.h"

struct salvage_edits {
    bool name_the_unnamed; /* "unknown event N" for ids whose names were lost */
    bool rename_host;      /* "Host Threads" becomes "/host:CPU" */
    bool add_roots;        /* _r=1 on events that have step_num */
};

/* Sets `size` to that of the result, and writes it if there is a sink. */
bool xspace_salvage(struct proto_stream *stream, const struct xspace_scan *scan,
                    struct salvage_edits edits, struct sink *sink, uint64_t *size);

#endif
