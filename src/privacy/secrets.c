#include "privacy/secrets.h"

/* Longer words are not taken for keys. */
#define LONGEST_KEY 80

static bool is_capital(int c)
{
    return c >= 'A' && c <= 'Z';
}

struct key_words key_words_of(struct slice key)
{
    struct key_words words = {" "};
    size_t size = 1;
    /* The end of a key says most about its value. */
    key = slice_from(key, key.size - MIN(key.size, sizeof words.text / 2 - 2));
    for (size_t i = 0; i <= key.size; i++) {
        char c = (char)(i < key.size ? key.at[i] : ' ');
        bool starts_word =
            i > 0 && is_capital(c) && is_letter(key.at[i - 1]) && !is_capital(key.at[i - 1]);
        if ((starts_word || !is_letter(c)) && words.text[size - 1] != ' ')
            words.text[size++] = ' ';
        if (is_letter(c))
            words.text[size++] = (char)(c | 0x20);
    }
    return words;
}

static bool key_matches(const struct key_words *words, const char *phrases, bool at_end)
{
    struct slice list = slice_of(phrases);
    for (struct slice phrase; slice_split(&list, '|', &phrase);)
        for (const char *p = words->text; p[1]; p = strchr(p + 1, ' '))
            if (strncmp(p + 1, phrase.at, phrase.size) == 0 && p[phrase.size + 1] == ' ' &&
                (!at_end || !p[phrase.size + 2]))
                return true;
    return false;
}

/* Whether one of the phrases, which have '|' between them, is among the words. */
static bool key_has(const struct key_words *words, const char *phrases)
{
    return key_matches(words, phrases, false);
}

bool key_ends(const struct key_words *words, const char *phrases)
{
    return key_matches(words, phrases, true);
}

#define PASSWORD_WORDS                                                                          \
    "password|passwd|passphrase|pgpassword|db pass|mysql pwd|db pwd|smtp pass|redis pass|user " \
    "pass"

static bool is_secret_key(struct slice key, const struct key_words *words)
{
    /* These say where a credential is, or what kind, but do not hold it. */
    if (key_ends(words, "path|file|dir|sock|name|url|uri|endpoint|type|mode|method|arn|region|"
                        "provider|helper|command|enabled|required|length|len|size|count|limit|ttl|"
                        "timeout|expiration|expiry|version"))
        return false;
    if (key_has(words, PASSWORD_WORDS
                "|secret|secrets|credential|credentials|apikey|apitoken|authtoken|accesstoken|"
                "accesskey|secretkey|authorization|api key|access key|private key|account key|auth "
                "key|license key|encryption key|signing key|ssh key|app key|master key|service "
                "key|subscription key|shared key") ||
        key_ends(words, "pat|cookie|jwt|bearer"))
        return true;
    /* In a trace of a language model, most tokens are pieces of text. */
    if (key_has(words, "token"))
        return key_has(words, "hf|hub|access|api|auth|session|refresh|github|gitlab")
                   ? !key_ends(words, "id|ids")
                   : key_ends(words, "token|token read|token write") &&
                         !key_has(words, "eos|bos|pad|unk|sep|cls|mask|per|first|next|last|start|"
                                         "end|stop|image|video|audio|special|new|max|min|input|"
                                         "output|eot|eod|prefix|suffix|draft|think|decoder");
    /* In the environment, as in OPENAI_KEY. Other keys sort and index. */
    return slice_ends(key, "_KEY") &&
           !key_has(words, "public|pub|cache|sort|primary|partition|store|rdzv|metric|gpg");
}

static bool could_be_secret(struct slice value, const struct key_words *words)
{
    static const char *const plain[] = {"true",  "false",    "none",   "null",   "unset",
                                        "empty", "redacted", "hidden", "default"};
    if (value.size < 4 || slice_starts(value, REDACTED) || slice_starts(value, "***") ||
        slice_starts(value, "${") || slice_starts(value, "~/") ||
        (slice_starts(value, "<") && slice_ends(value, ">")))
        return false;
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (slice_is_any_case(value, plain[i]))
            return false;
    size_t digits = 0;
    size_t capitals = 0;
    for (size_t i = 0; i < value.size; i++) {
        digits += is_digit(value.at[i]) || value.at[i] == '.';
        capitals += is_capital(value.at[i]);
    }
    /* Base64 may start with a slash too, but has many more capitals than a path. */
    if (value.at[0] == '/' && capitals * 5 < value.size)
        return false;
    return digits < value.size || value.size >= 16 || key_has(words, PASSWORD_WORDS);
}

bool is_secret_member(struct slice key, struct slice value)
{
    if (value.size < 4)
        return false;
    struct key_words words = key_words_of(key);
    return is_secret_key(key, &words) && could_be_secret(value, &words);
}

/* How many bytes from `at` on are letters, digits or one of `others`. */
static size_t run_length(struct slice text, size_t at, const char *others)
{
    size_t end = at;
    while (end < text.size && (is_alphanumeric(text.at[end]) || is_one_of(text.at[end], others)))
        end++;
    return end - at;
}

/* The prefixes that services give their tokens, so that scanners can find them. */
static const struct token_form {
    const char *prefix;
    size_t least;       /* characters after it */
    const char *others; /* that may follow, besides letters and digits */
} token_forms[] = {
    {"hf_", 30, ""},       {"api_org_", 30, ""}, {"ghp_", 30, ""},     {"gho_", 30, ""},
    {"ghu_", 30, ""},      {"ghs_", 30, ""},     {"ghr_", 30, ""},     {"github_pat_", 30, "_"},
    {"glpat-", 20, "_-."}, {"sk-", 20, "_-"},    {"sk_live_", 20, ""}, {"AKIA", 16, ""},
    {"ASIA", 16, ""},      {"xoxb-", 20, "-"},   {"xoxp-", 20, "-"},   {"xoxa-", 20, "-"},
    {"xapp-", 20, "-"},    {"AIza", 35, "_-"},   {"ya29.", 20, "_-."}, {"nvapi-", 30, "_-"},
    {"pypi-", 50, "_-"},   {"npm_", 36, ""},     {"dapi", 32, ""},     {"wandb_v1_", 30, "_"},
    {"eyJ", 30, "_-."},
};

/* A name such as sk-learn-benchmark-results has neither digits nor capitals. */
static bool looks_random(struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (is_digit(text.at[i]) || is_capital(text.at[i]))
            return true;
    return false;
}

/* Each of these takes the text from the start of a word on, and gives the credential or nothing. */

static struct slice find_token(struct slice text)
{
    for (const struct token_form *form = token_forms; form < token_forms + COUNT_OF(token_forms);
         form++) {
        if (text.at[0] != form->prefix[0] || !slice_starts(text, form->prefix))
            continue;
        /* It is measured in two goes, so that a long text full of prefixes takes linear time. */
        size_t start = strlen(form->prefix);
        struct slice body = {
            text.at + start,
            run_length((struct slice){text.at, MIN(text.size, 1024)}, start, form->others)};
        bool is_jwt = *form->prefix == 'e';
        if (body.size >= form->least && (!*form->others || looks_random(body)) &&
            (!is_jwt || slice_find(body, ".")))
            return (struct slice){text.at, start + run_length(text, start, form->others)};
    }
    if (slice_starts(text, "Bearer ") || slice_starts(text, "bearer ")) {
        struct slice token = {text.at + strlen("Bearer "),
                              run_length(text, strlen("Bearer "), "_-.~+/=")};
        return token.size >= 16 ? token : EMPTY_SLICE;
    }
    return EMPTY_SLICE;
}

static struct slice find_private_key(struct slice text)
{
    if (!slice_starts(text, "BEGIN ") ||
        !slice_find((struct slice){text.at, MIN(text.size, 40)}, "PRIVATE KEY"))
        return EMPTY_SLICE;
    const char *end = slice_find(text, "-----END ");
    return end ? slice_between(text.at, end) : text;
}

/* The password of scheme://user:password@host. */
static struct slice find_url_password(struct slice text, size_t scheme)
{
    struct slice rest = slice_from(text, scheme);
    if (!slice_starts(rest, "://") && !slice_starts(rest, ":\\/\\/"))
        return EMPTY_SLICE;
    const char *colon = NULL;
    const char *at = NULL;
    for (size_t i = rest.at[1] == '/' ? 3 : 5; i < rest.size && !is_one_of(rest.at[i], "/\\ ?#");
         i++) {
        if (rest.at[i] == ':' && !colon)
            colon = rest.at + i;
        else if (rest.at[i] == '@' && colon)
            at = rest.at + i;
    }
    struct slice password = at ? slice_between(colon + 1, at) : EMPTY_SLICE;
    return slice_is(password, REDACTED) ? EMPTY_SLICE : password;
}

static size_t quote_length(struct slice text, size_t at)
{
    struct slice rest = slice_from(text, at);
    return slice_starts(rest, "\\\"") ? 2 : slice_starts(rest, "'");
}

/* Up to the closing quote if there is one, else to the end of the word. It never cuts an escape. */
static struct slice value_at(struct slice text, size_t at)
{
    size_t quote = quote_length(text, at);
    size_t end = at + quote;
    while (end < text.size && quote_length(text, end) != (quote ? quote : SIZE_MAX) &&
           !slice_starts(slice_from(text, end), "\\n") &&
           (quote || (!is_one_of(text.at[end], " &;,") && !quote_length(text, end))))
        end += text.at[end] == '\\' ? 2 : 1;
    return slice_between(text.at + at + quote, text.at + MIN(end, text.size));
}

/* The value of KEY=value, "KEY": "value" or, for an option, --key value. */
static struct slice find_assigned(struct slice text, size_t key_size, bool is_option)
{
    size_t at = key_size + quote_length(text, key_size);
    struct slice rest = slice_from(text, at);
    bool is_spaced_option = is_option && slice_starts(rest, " ") && !slice_starts(rest, " -");
    if (!is_spaced_option && !slice_starts(rest, "=") && !slice_starts(rest, ": ") &&
        !(at > key_size && slice_starts(rest, ":")))
        return EMPTY_SLICE;
    struct slice key = {text.at, key_size};
    struct key_words words = key_words_of(key);
    if (!is_secret_key(key, &words))
        return EMPTY_SLICE;
    at += 1 + slice_starts(rest, ": ");
    /* "Authorization: Bearer x" has its credential after the scheme. */
    if (slice_starts(slice_from(text, at), "Bearer ") ||
        slice_starts(slice_from(text, at), "Basic "))
        at += run_length(text, at, "") + 1;
    struct slice value = value_at(text, at);
    return could_be_secret(value, &words) ? value : EMPTY_SLICE;
}

struct secret secret_find(struct slice text)
{
    for (size_t at = 0; at < text.size;) {
        size_t word = run_length(text, at, "");
        if (word == 0) {
            at += text.at[at] == '\\' ? 2 : 1;
            continue;
        }
        struct slice rest = slice_from(text, at);
        struct secret secret = {find_token(rest), EMPTY_SLICE};
        if (secret.value.size == 0)
            secret.value = find_private_key(rest);
        if (secret.value.size == 0)
            secret.value = find_url_password(rest, word);
        bool is_option = at >= 2 && text.at[at - 1] == '-' && text.at[at - 2] == '-';
        bool starts_key = at == 0 || is_option || !is_one_of(text.at[at - 1], "_-");
        if (secret.value.size == 0 && starts_key) {
            secret.key = (struct slice){
                rest.at, run_length((struct slice){rest.at, MIN(rest.size, LONGEST_KEY)}, 0, "_-")};
            secret.value = find_assigned(rest, secret.key.size, is_option);
        }
        if (secret.value.size > 0)
            return secret;
        at += word;
    }
    return (struct secret){EMPTY_SLICE, EMPTY_SLICE};
}

uint64_t secrets_mask(struct buffer *out, struct slice text)
{
    uint64_t count = 0;
    for (struct secret secret; (secret = secret_find(text)).value.size > 0; count++) {
        buffer_add(out, slice_between(text.at, secret.value.at));
        buffer_puts(out, REDACTED);
        text = slice_between(secret.value.at + secret.value.size, text.at + text.size);
    }
    buffer_add(out, text);
    return count;
}
