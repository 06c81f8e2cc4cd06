#include "json/cursor.h"

static struct place cursor_place_of(const struct cursor *cursor, const char *p)
{
    struct slice passed = slice_between(cursor->at, p);
    return (struct place){cursor->place.line + cursor->view.scanner->count_newlines(passed),
                          cursor->place.offset + passed.size};
}

void cursor_advance(struct cursor *cursor, const char *to)
{
    cursor->place = cursor_place_of(cursor, to);
    cursor->at = to;
}

void cursor_note(struct cursor *cursor, uint32_t flaws, const char *p)
{
    for (; flaws; flaws &= flaws - 1) {
        struct tally *tally = &cursor->flaws[__builtin_ctz(flaws)];
        if (tally->count++ == 0)
            tally->first = cursor_place_of(cursor, p);
    }
}

void cursor_lose(struct cursor *cursor, const char *to)
{
    if (cursor->loss.count == 0)
        cursor->loss = (struct tally){.count = 1, .first = cursor->place};
    for (const char *p = cursor->at; p < to; p++)
        cursor->nuls = *p == '\0' ? cursor->nuls + 1 : 0;
    cursor_advance(cursor, to);
    cursor->loss.amount = cursor->place.offset - cursor->loss.first.offset;
    cursor->lost = true;
}

void cursor_settle_loss(struct cursor *cursor, enum flaw flaw)
{
    tally_add(&cursor->flaws[flaw], cursor->loss);
    cursor->loss = (struct tally){0};
    cursor->nuls = 0;
    cursor->lost = false;
}
