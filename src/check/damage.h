/* Findings that JSON traces and protobuf captures share. */
#ifndef CHECK_DAMAGE_H
#define CHECK_DAMAGE_H

#include "check/findings.h"
#include "io/source.h"

/* Reports what inflating the source has met so far, and returns that finding or NULL. */
struct finding *check_compression(struct findings *findings, const struct source *source);

void check_nul_tail(struct findings *findings, struct tally nuls);

#endif
