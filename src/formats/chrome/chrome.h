/* Chrome's JSON, as PyTorch and many other tools write it: the members of its `struct format`. */
#ifndef FORMATS_CHROME_CHROME_H
#define FORMATS_CHROME_CHROME_H

#include "formats/chrome/write/selection.h"
#include "formats/profile.h"

struct chrome_state {
    struct json_notes notes;
    struct parse_cache cache; /* only for a repair of a file */
    struct json_check check;
    struct repair repair;
    struct selection selection; /* what the outputs hold */
    /* Either may be NULL; see follow_up.h. */
    const struct repair *before; /* whose output this trace is */
    struct follow_up *follow_up; /* the last */
};

extern const struct format chrome_format;

bool chrome_check(struct profile *profile);                                    /* check.c */
bool chrome_walk(struct profile *profile, const struct span_visitor *visitor); /* walk.c */
bool chrome_combine(struct profile *profile, struct combination *all, int64_t shift,
                    bool *is_added); /* combine.c */

/* What advice about the size of the trace, or of a repair with so many bytes, goes by (check.c). */
struct trace_size chrome_size(const struct profile *profile, uint64_t bytes);

#endif
