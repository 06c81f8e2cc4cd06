/* The comparison of ranks in a JSON report, and the digests in a shard's: written, and read back.
 */
#ifndef REPORT_RANKS_JSON_H
#define REPORT_RANKS_JSON_H

#include "report/model.h"
#include "json/tree.h"

void add_digests(struct node parent, const struct file_report *file);
void add_rank_comparison(struct node parent, const struct rank_comparison *ranks);

/* Each is false if memory ran out. */
bool load_digests(const cJSON *parent, struct file_report *file);
bool load_rank_comparison(const cJSON *parent, struct rank_comparison *ranks);

#endif
