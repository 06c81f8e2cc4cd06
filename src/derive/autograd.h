/* The edge from each operator of the backward pass to the forward one that it differentiates. */
#ifndef DERIVE_AUTOGRAD_H
#define DERIVE_AUTOGRAD_H

#include "derive/structure.h"

/* Fills in the structure's `forward_spans`, once spans are nested. False if memory ran out. */
bool join_backward_to_forward(struct structure *structure);

/*
 * For an outermost operator of the backward pass, a call inside one, or device work that such a
 * call launched: the forward operator with the same sequence number. Otherwise NULL.
 */
const struct span *forward_of(const struct structure *structure, const struct span *span);

#endif
