/*
 * Recognising credentials, by their key or by their form. All text is the inside of a JSON string,
 * with its escapes. docs/usage.md says what this cannot find.
 */
#ifndef PRIVACY_SECRETS_H
#define PRIVACY_SECRETS_H

#include "base/buffer.h"

#define REDACTED "[redacted]"

/* The words of a key such as "HF_TOKEN", "api-key" or "accessKeyId", in small letters. */
struct key_words {
    char text[128]; /* with one space before, between and after them */
};

struct key_words key_words_of(struct slice key);
/* Whether one of the phrases, which have '|' between them, ends the words. */
bool key_ends(const struct key_words *words, const char *phrases);

/* Whether a key says that its value is a credential, and the value could be one. */
bool is_secret_member(struct slice key, struct slice value);

struct secret {
    struct slice value; /* empty if there is none */
    struct slice key;   /* that the text itself gives it, as in KEY=value; or empty */
};

/* The first credential inside a text: a known form, or the value of an assignment or an option. */
struct secret secret_find(struct slice text);

/* Copies text with REDACTED for each credential inside it. Returns how many there were. */
uint64_t secrets_mask(struct buffer *out, struct slice text);

#endif
