/* Credentials in the header, which people give away when they share a trace. */
#include "base/text.h"
#include "check/json_check.h"
#include "privacy/secrets.h"

#define MOST_KEYS_NAMED 4
#define LONGEST_KEY_SHOWN 60

struct search {
    uint64_t count;
    struct buffer keys; /* the first few, for the message */
};

static void note_secret(struct search *search, struct slice key)
{
    if (search->count++ >= MOST_KEYS_NAMED)
        return;
    /* A key can hold a credential too. */
    struct buffer masked = {0};
    secrets_mask(&masked, key);
    buffer_printf(&search->keys, "%s%.*s", search->count > 1 ? ", " : "",
                  SLICE_ARGS(utf8_prefix(buffer_slice(&masked), LONGEST_KEY_SHOWN)));
    search->keys.failed |= masked.failed;
    buffer_free(&masked);
}

static void search_value(struct search *search, struct slice key, struct slice value)
{
    for (struct json_items item = json_items_of(value); json_next(&item);) {
        search_value(search, value.at[0] == '[' ? key : item.key, item.value);
        /* In the words of a command, an option is the key of what follows it. */
        if (value.at[0] == '[' && slice_starts(item.value, "\"--") && !slice_find(item.value, "="))
            key = without_quotes(item.value);
        else if (slice_starts(key, "--"))
            key = slice_of("an argument");
    }
    if (!json_is_string(value))
        return;
    struct slice text = without_quotes(value);
    if (is_secret_member(key, text)) {
        note_secret(search, key);
        return;
    }
    for (struct secret secret; (secret = secret_find(text)).value.size > 0;) {
        note_secret(search, secret.key.size > 0 ? secret.key : key);
        text = slice_between(secret.value.at + secret.value.size, text.at + text.size);
    }
}

void check_secrets(struct json_check *check)
{
    const struct document *document = &check->notes->reading.document;
    struct search search = {0};
    VECTOR_EACH (const struct member, member, &document->members)
        search_value(&search, without_quotes(member_key(document, member)),
                     member_value(document, member));
    finding_set_fixable(
        findings_add(check->findings, RULE_SECRET, (struct tally){.count = search.count}, NULL,
                     "the header has %s that may be a credential, under %s%s; share only what "
                     "`tracefix repair --redact` writes",
                     format_count(search.count, "value").text, buffer_text(&search.keys),
                     search.count > MOST_KEYS_NAMED ? " and others" : ""),
        check->options->redact && check->usable);
    check->findings->failed |= search.keys.failed;
    buffer_free(&search.keys);
}
