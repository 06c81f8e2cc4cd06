/* Giving the kernels of graph replays the operators and modules of recorded work. */
#ifndef DERIVE_GRAPH_KERNELS_H
#define DERIVE_GRAPH_KERNELS_H

#include "derive/structure.h"

/*
 * Adds the trace's own launches to the structure's recorded work, and fills in its `graph_matches`.
 * What was around a matched launch becomes nodes of the tree, under that of the graph's launch.
 * They have no spans, and so no time on the host. False if memory ran out.
 */
bool name_graph_kernels(struct structure *structure);

#endif
