/*
 * The careful path: turns text that the strict parser refused into the JSON that its writer meant.
 * It mends spelling and punctuation, and never makes up the rest of something that was cut short.
 *
 * Both functions append compact JSON to `out`, set `flaws` to BIT(flaw) for each kind of mend, and
 * return the byte after what they took. NULL means that the text is beyond mending, and leaves
 * rubbish in `out`. No result counts if needs_more(view) holds afterwards.
 */
#ifndef JSON_MEND_H
#define JSON_MEND_H

#include "base/buffer.h"
#include "json/landmarks.h"

/* `p` is at the opening brace. */
const char *mend_event(struct view *view, const char *p, struct buffer *out, uint32_t *flaws);

/* A key and colon of the top-level object, written without the colon; then its value. */
const char *mend_header_key(struct view *view, const char *p, struct buffer *out, uint32_t *flaws);
const char *mend_header_value(struct view *view, const char *p, struct buffer *out,
                              uint32_t *flaws);

#endif
