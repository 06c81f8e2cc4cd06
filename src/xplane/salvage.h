/* Writing an xplane again: all that is whole of it, framed anew. */
#ifndef XPLANE_SALVAGE_H
#define XPLANE_SALVAGE_H

#include "io/sink.h"
#include "xplane/survey.h"

struct salvage_edits {
    bool name_the_unnamed; /* "unknown event N" for ids whose names were lost */
    bool rename_host;      /* "Host Threads" becomes "/host:CPU" */
    bool add_roots;        /* _r=1 on events that have step_num */
};

/* Sets `size` to that of the result, and writes it if there is a sink. */
bool xspace_salvage(struct pager *pager, const struct survey *survey, struct salvage_edits edits,
                    struct sink *sink, uint64_t *size);

#endif
