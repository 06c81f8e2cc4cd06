/* Reading the traces that name the kernels of an input's graph replays. */
#ifndef RUN_GRAPH_SOURCES_H
#define RUN_GRAPH_SOURCES_H

#include "run/input_file.h"

/*
 * Adds to the recorded work of the input's structure, before that is derived: what --graphs-from
 * gives, or else the captures that lie beside the input. False after setting the input's error.
 */
bool read_graph_sources(struct input_file *input);

#endif
