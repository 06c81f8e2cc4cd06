/* What a key says about its value. Keys and values are the inside of a JSON string. */
#ifndef PRIVACY_KEYS_H
#define PRIVACY_KEYS_H

#include "base/slice.h"

#define REDACTED "[redacted]"

/* The words of a key such as "HF_TOKEN", "api-key" or "accessKeyId", in small letters. */
struct key_words {
    char text[128]; /* with one space before, between and after them */
};

struct key_words key_words_of(struct slice key);
/* Whether one of the phrases, which have '|' between them, ends the words. */
bool key_ends(const struct key_words *words, const char *phrases);

/* Whether a key is that of a variable, such as "LD_LIBRARY_PATH". */
bool is_variable_name(struct slice key);

enum secrecy {
    SECRECY_NONE,
    SECRECY_DOUBTFUL, /* "token", which in a language model is a piece of text */
    SECRECY_CERTAIN,
    SECRECY_PASSWORD, /* its value may be any word, even a number */
};

enum secrecy secrecy_of_key(struct slice key);
/* Whether a key says where a credential is, or what kind, and so does not hold it. */
bool is_descriptive_key(struct slice key);

/* False for a value such as a path, a version or "none", whatever its key. */
bool could_be_secret(struct slice value, enum secrecy secrecy);

/* Whether a key says that its value is a credential, and the value could be one. */
bool is_secret_member(struct slice key, struct slice value);

static inline bool is_capital(int c)
{
    return c >= 'A' && c <= 'Z';
}

#endif
