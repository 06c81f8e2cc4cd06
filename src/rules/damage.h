/* Findings that JSON traces and protobuf captures share. */
#ifndef RULES_DAMAGE_H
#define RULES_DAMAGE_H

#include "io/source.h"
#include "rules/findings.h"

/* Reports what inflating the source has met so far, and returns that finding or NULL. */
struct finding *check_gzip(struct findings *findings, const struct source *source);

void check_nul_tail(struct findings *findings, struct tally nuls);

#endif
