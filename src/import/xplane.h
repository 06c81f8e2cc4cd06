/* Importing an xplane, or the .trace of TensorFlow 1. */
#ifndef IMPORT_XPLANE_H
#define IMPORT_XPLANE_H

#include "import/builder.h"
#include "import/xspace_scan.h"

/* Each fills a zeroed trace and a zeroed scan. Free both whatever the result. */
bool import_xspace(struct proto_stream *stream, const struct import_options *options,
                   struct trace *trace, struct xspace_scan *scan);
bool import_tf1_trace(struct proto_stream *stream, const struct import_options *options,
                      struct trace *trace, struct xspace_scan *scan);

#endif
