/*
 * Walking protobuf messages that are too large to load, in a file that may be cut short. Whatever
 * cannot be read is passed over and counted.
 */
#ifndef XPLANE_PAGER_H
#define XPLANE_PAGER_H

#include "io/source.h"
#include "xplane/proto.h"
#include "json/flaw.h"

/* A larger field (the HLO of a big model) is carried along, but neither loaded nor checked. */
#define MAX_LOADED_FIELD (8 * MIB)

struct region {
    uint64_t at, end;
};

struct proto_damage {
    struct tally lost, bad_text, nul_tail;
};

struct pager {
    struct source *source; /* flattened */
    struct error *error;   /* once it is set, every walk ends */
    struct proto_damage damage;
    struct buffer page;
    uint64_t page_offset;
};

struct paged_field {
    struct proto_field head; /* its bytes are set by pager_load(), and last until the next call */
    struct region whole, body;
    bool cut; /* its length runs past the message that holds it; the regions stop there */
};

static inline struct region pager_whole_file(const struct pager *pager)
{
    return (struct region){0, (uint64_t)pager->source->status.st_size};
}

/* Bytes of the file, which last until the next call. Empty after an error. */
struct slice pager_view(struct pager *pager, uint64_t offset, size_t size);

/* Takes the next field of a message. False at its end, or at something malformed. */
bool pager_next(struct pager *pager, struct region *message, struct paged_field *field);

/* Loads and checks a field of a message of this schema. False if it is not whole and well-formed.
 */
bool pager_load(struct pager *pager, const struct schema *schema, struct paged_field *field);

#endif
