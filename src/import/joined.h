/* Traces that were joined into one file, as by cat. */
#ifndef IMPORT_JOINED_H
#define IMPORT_JOINED_H

#include "io/archive.h"

#define MAX_JOINED_TRACES 4096

/*
 * Gives each trace of a source that has just been opened as a file, named after `name` and
 * numbered. Their ids and clocks are their own, so they cannot be read as one. Free the result in
 * any case.
 */
bool joined_traces_split(struct source *source, const char *name, struct scratch *scratch,
                         struct unpacked *unpacked, struct error *error);

#endif
