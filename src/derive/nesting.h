/* The one place where nesting is worked out. */
#ifndef DERIVE_NESTING_H
#define DERIVE_NESTING_H

#include "derive/structure.h"

/* Fills in parents, nodes and owners, once the threads are listed. False if memory ran out. */
bool nest_spans(struct structure *structure);

#endif
