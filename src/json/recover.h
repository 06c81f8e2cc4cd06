/*
 * The careful path: turns text that the strict parser refused into the JSON that its writer meant.
 * It recovers spelling and punctuation, and never makes up the rest of something that was cut
 * short.
 *
 * Both functions append compact JSON to `out`, set `flaws` to BIT(flaw) for each kind of fault,
 * and return the byte after what they took. NULL means that the text is beyond recovering, and
 * leaves rubbish in `out`. No result counts if needs_more(view) holds afterwards.
 */
#ifndef JSON_RECOVER_H
#define JSON_RECOVER_H

#include "base/buffer.h"
#include "json/resync.h"

/* `p` is at the opening brace. */
const char *recover_event(struct view *view, const char *p, struct buffer *out, uint32_t *flaws);

/*
 * A key and colon of the top-level object, written without the colon; then its value. The end of a
 * string is looked for up to `reach` bytes past its first bare quote.
 */
const char *recover_header_key(struct view *view, const char *p, struct buffer *out,
                               uint32_t *flaws);
const char *recover_header_value(struct view *view, const char *p, size_t reach, struct buffer *out,
                                 uint32_t *flaws);

#endif
