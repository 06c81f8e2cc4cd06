#include "privacy/redact.h"

#include "privacy/homes.h"
#include "privacy/secrets.h"
#include "json/event.h"
#include "json/value.h"

#define REDACTED_VALUE "\"" REDACTED "\""

static const char *const usual_variables[] = {
    "PATH",    "HOME",  "USER", "SHELL",           "PWD",        "LANG", "HOSTNAME",
    "LOGNAME", "SHLVL", "TERM", "LD_LIBRARY_PATH", "PYTHONPATH", NULL};

bool is_usual_variable(struct slice key)
{
    return slice_index(key, usual_variables) >= 0;
}

/* Takes the next NAME=value or "NAME": "value" out of the text of a string. */
static bool next_variable(struct slice *text, struct slice *name, struct slice *value)
{
    for (size_t at = 0; at < text->size;) {
        size_t end = at;
        while (end < text->size && (is_alphanumeric(text->at[end]) || text->at[end] == '_'))
            end++;
        *name = (struct slice){text->at + at, end - at};
        struct slice rest = slice_from(*text, end);
        if (name->size > 0 &&
            (slice_starts(rest, "=") || slice_starts(rest, "\\\":") || slice_starts(rest, "':"))) {
            while (rest.size > 0 && (is_one_of(rest.at[0], "=:' \"") || slice_starts(rest, "\\\"")))
                rest = slice_from(rest, 1);
            *value = (struct slice){rest.at, 0};
            while (value->size < rest.size && !is_one_of(rest.at[value->size], "\\' ;="))
                value->size++;
            *text = rest;
            return true;
        }
        at = end > at ? end : at + (text->at[at] == '\\' ? 2 : 1);
    }
    return false;
}

/* The key that says what a member's value is. That is its own, unless this says nothing. */
static struct slice telling_key(struct slice key_of_object, struct slice name, struct slice key)
{
    if (is_key_of_value(key))
        return name.size > 0 ? name : key_of_object;
    bool is_among_secrets =
        slice_strip(&(struct slice){key_of_object.at, key_of_object.size}, "secrets") &&
        !is_key_of_name(key) && !is_descriptive_key(key) && secrecy_of_key(key) == SECRECY_NONE;
    return is_among_secrets ? key_of_object : key;
}

/* The name of an object such as {"name": "DB_PASSWORD", "value": "x"}, or nothing. */
static struct slice name_of_pair(struct slice object)
{
    for (struct json_items item = json_items_of(object); json_next(&item);)
        if (is_key_of_name(item.key) && json_is_string(item.value))
            return without_quotes(item.value);
    return EMPTY_SLICE;
}

void redact_learn(struct identities *identities, struct slice key, struct slice value)
{
    struct slice pair = {NULL, 0};
    for (struct json_items item = json_items_of(value); json_next(&item);) {
        identities_learn(identities, EMPTY_SLICE, item.key);
        if (!pair.at && is_key_of_value(item.key))
            pair = name_of_pair(value);
        /* The elements of an array stand under its key. */
        redact_learn(identities, value.at[0] == '[' ? key : telling_key(key, pair, item.key),
                     item.value);
    }
    if (!json_is_string(value))
        return;
    struct slice text = without_quotes(value);
    identities_learn(identities, key, text);
    for (struct slice name, assigned; next_variable(&text, &name, &assigned);)
        if (identity_of_key(name) != IDENTITY_NONE &&
            (is_variable_name(name) || text.at[-1] != '='))
            identities_learn(identities, name, assigned);
}

/* Counts the usual variables of an object, a list of assignments, or a string that holds either. */
static size_t count_usual_variables(struct slice value)
{
    size_t count = 0;
    for (struct json_items item = json_items_of(value); json_next(&item);) {
        if (value.at[0] == '{')
            count += is_usual_variable(item.key);
        else if (json_is_string(item.value))
            count += count_usual_variables(item.value);
    }
    struct slice text = json_is_string(value) ? without_quotes(value) : EMPTY_SLICE;
    for (struct slice name, assigned; next_variable(&text, &name, &assigned);)
        count += is_usual_variable(name);
    return count;
}

static bool is_environment(const struct key_words *key, struct slice value)
{
    bool has_items = json_element(value, 0).size > 0 ||
                     (json_is_string(value) && (slice_find(value, "=") || slice_find(value, "{")));
    if (has_items && key_ends(key, "env|envs|environ|environment|envvars|env vars|env "
                                   "variables|environment variables|env dump"))
        return true;
    return count_usual_variables(value) >= VARIABLES_OF_A_DUMP;
}

struct redactor {
    struct redaction *redaction;
    struct buffer *out;
    struct buffer scratch;
    const char *copied; /* all of the input before this has been dealt with */
};

static void copy_until(struct redactor *redactor, const char *end)
{
    buffer_add(redactor->out, slice_between(redactor->copied, end));
    redactor->copied = end;
}

static void count_credential(struct redaction *redaction, struct slice key)
{
    if (redaction->credentials < COUNT_OF(redaction->keys))
        redaction->keys[redaction->credentials] = key;
    redaction->credentials++;
    redaction->edits++;
}

/* `key` is what the text stands under. With `names_too`, host and user names go as words too. */
static void redact_text(struct redactor *redactor, struct slice key, struct slice text,
                        bool names_too)
{
    struct redaction *redaction = redactor->redaction;
    struct buffer *masked = &redactor->scratch;
    copy_until(redactor, text.at);
    redactor->copied = text.at + text.size;
    masked->size = 0;
    for (struct secret secret; (secret = secret_find(text)).value.size > 0;) {
        count_credential(redaction, secret.key.size > 0 ? secret.key : key);
        buffer_add(masked, slice_between(text.at, secret.value.at));
        buffer_puts(masked, REDACTED);
        text = slice_between(secret.value.at + secret.value.size, redactor->copied);
    }
    if (masked->size > 0) {
        buffer_add(masked, text);
        text = masked->failed ? EMPTY_SLICE : buffer_slice(masked);
    }
    if (redaction->identities)
        redaction->edits += identities_mask(redaction->identities, text, names_too, redactor->out);
    else if (redaction->shortens_homes)
        redaction->edits += homes_shorten(redactor->out, text);
    else
        buffer_add(redactor->out, text);
}

static void remove_value(struct redactor *redactor, struct slice value)
{
    copy_until(redactor, value.at);
    buffer_puts(redactor->out, REDACTED_VALUE);
    redactor->copied = value.at + value.size;
}

/* A name that is too short to be looked for elsewhere is still removed from under its own key. */
static bool is_short_name(struct slice key, struct slice value)
{
    struct slice text = without_quotes(value);
    return json_is_string(value) && text.size > 0 && text.size < 3 && !is_digit(text.at[0]) &&
           identity_of_key(key) != IDENTITY_NONE;
}

static bool is_credential(struct slice key, struct slice value)
{
    if (json_is_string(value))
        return is_secret_member(key, without_quotes(value));
    return is_digit(value.at[0]) && value.size >= 4 && secrecy_of_key(key) == SECRECY_PASSWORD &&
           could_be_secret(value, SECRECY_PASSWORD);
}

/* Viewers look these up, so they stay even for a user who is called "stream" or "id". */
static bool is_key_of_a_viewer(struct slice key)
{
    static const char *const others[] = {"distributedInfo",
                                         "deviceProperties",
                                         "schemaVersion",
                                         "baseTimeNanoseconds",
                                         "displayTimeUnit",
                                         "world_size",
                                         "backend",
                                         "Device Id",
                                         "Device Type",
                                         "Input Dims",
                                         "Input type",
                                         "Call stack",
                                         "Sequence number",
                                         "Fwd thread id",
                                         "Total Allocated",
                                         "Total Reserved",
                                         "step_num",
                                         "step_name",
                                         "group_id",
                                         "sort_index",
                                         NULL};
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (slice_equal(key, without_quotes(slice_of(field_keys[field]))))
            return true;
    return slice_index(key, others) >= 0;
}

void redact_key(struct redaction *redaction, struct slice key, struct names *changed,
                struct buffer *out)
{
    struct redactor redactor = {redaction, out, .copied = key.at};
    size_t start = out->size;
    uint64_t edits = redaction->edits;
    redact_text(&redactor, key, key, redaction->identities && !is_key_of_a_viewer(key));
    out->failed |= redactor.scratch.failed;
    buffer_free(&redactor.scratch);
    if (redaction->edits == edits || out->failed)
        return;
    size_t count = changed->ends.count;
    if (names_find(changed, slice_from(buffer_slice(out), start)) != NONE)
        buffer_printf(out, " (%zu)", count + 1);
    out->failed |= names_add(changed, slice_from(buffer_slice(out), start)) == NONE;
}

static void visit_key(struct redactor *redactor, struct slice key, struct names *changed)
{
    copy_until(redactor, key.at);
    redact_key(redactor->redaction, key, changed, redactor->out);
    redactor->copied = key.at + key.size;
}

static void visit(struct redactor *redactor, struct slice key, struct slice value);

static void remove_private_value(struct redactor *redactor, struct slice value)
{
    remove_value(redactor, value);
    redactor->redaction->edits += !slice_is(value, REDACTED_VALUE);
}

static void visit_object(struct redactor *redactor, struct slice key, struct slice object,
                         bool is_environment_dump)
{
    struct names changed = {0};
    struct slice name = {NULL, 0}; /* it is looked up once, and only if it is needed */
    for (struct json_items item = json_items_of(object); json_next(&item);) {
        if (!name.at && is_key_of_value(item.key))
            name = name_of_pair(object);
        visit_key(redactor, item.key, &changed);
        if (is_environment_dump && is_variable_name(item.key))
            remove_private_value(redactor, item.value);
        else
            visit(redactor, telling_key(key, name, item.key), item.value);
    }
    names_free(&changed);
}

/* Such as ["DB_PASSWORD", "x"], but not a list of variables to pass on. */
static bool is_pair(struct slice array, struct slice first, struct slice second)
{
    return (is_variable_name(first) || slice_is_any_case(first, "authorization")) &&
           !(is_variable_name(second) && slice_find(second, "_")) &&
           json_element(array, 2).size == 0;
}

/* The elements stand under the array's key, unless the one before is an option or a variable. */
static void visit_array(struct redactor *redactor, struct slice key, struct slice array)
{
    struct slice before = EMPTY_SLICE;
    size_t position = 0;
    bool holds_secrets = secrecy_of_key(key) != SECRECY_NONE;
    for (struct json_items item = json_items_of(array); json_next(&item); position++) {
        struct slice text = json_is_string(item.value) ? without_quotes(item.value) : EMPTY_SLICE;
        bool is_argument =
            slice_starts(before, "-") && !slice_find(before, "=") && !slice_starts(text, "--");
        bool is_value = is_argument || (position == 1 && is_pair(array, before, text));
        visit(redactor, is_value && !holds_secrets ? before : key, item.value);
        before = text;
    }
}

static bool identifies(struct slice key, struct slice value)
{
    if (!is_one_of(value.at[0], "\"{["))
        return false;
    struct key_words words = key_words_of(key);
    return is_environment(&words, value) || is_short_name(key, value);
}

static void visit(struct redactor *redactor, struct slice key, struct slice value)
{
    if (redactor->redaction->identities && identifies(key, value)) {
        remove_private_value(redactor, value);
    } else if (value.at[0] == '{') {
        visit_object(redactor, key, value, false);
    } else if (value.at[0] == '[') {
        visit_array(redactor, key, value);
    } else if (is_credential(key, value)) {
        count_credential(redactor->redaction, key);
        remove_value(redactor, value);
    } else if (json_is_string(value)) {
        redact_text(redactor, key, without_quotes(value), true);
    }
}

static void finish(struct redactor *redactor, struct slice whole)
{
    copy_until(redactor, whole.at + whole.size);
    redactor->out->failed |= redactor->scratch.failed;
    buffer_free(&redactor->scratch);
}

void redact_value(struct redaction *redaction, struct slice key, struct slice value,
                  struct buffer *out)
{
    struct redactor redactor = {redaction, out, .copied = value.at};
    visit(&redactor, key, value);
    finish(&redactor, value);
}

/* Such as aten::add, Optimizer.step#SGD.step and nccl:all_reduce, whoever is called "step". */
static bool is_name_of_the_framework(struct slice name)
{
    return slice_find(name, "::") || slice_find(name, "#") || slice_starts(name, "nccl") ||
           slice_starts(name, "gloo:") || slice_starts(name, "nn.Module") ||
           slice_is(name, "record_param_comms");
}

void redact_event(struct redaction *redaction, struct slice event, bool has_known_category,
                  struct buffer *out)
{
    struct redactor redactor = {redaction, out, .copied = event.at};
    struct names changed = {0};
    bool is_metadata = slice_is(json_member(event, "ph"), "\"M\"");
    for (struct json_items item = json_items_of(event); json_next(&item);) {
        visit_key(&redactor, item.key, &changed);
        if (slice_is(item.key, "name") && json_is_string(item.value)) {
            redact_text(&redactor, item.key, without_quotes(item.value),
                        !is_metadata && !is_name_of_the_framework(item.value));
        } else if (slice_is(item.key, "cat") && json_is_string(item.value)) {
            redact_text(&redactor, item.key, without_quotes(item.value), !has_known_category);
        } else if (slice_is(item.key, "args") && item.value.at[0] == '{') {
            /* The object itself has to stay one, even if it is a dump of the environment. */
            visit_object(&redactor, item.key, item.value,
                         count_usual_variables(item.value) >= VARIABLES_OF_A_DUMP);
        } else if (!slice_is(item.key, "ph")) {
            visit(&redactor, item.key, item.value);
        }
    }
    names_free(&changed);
    finish(&redactor, event);
}
