#include "privacy/redact.h"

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

bool is_variable_name(struct slice key)
{
    static const char *const kineto_logs[] = {"INFO", "WARNING", "ERROR", NULL};
    for (size_t i = 0; i < key.size; i++)
        if (!(key.at[i] >= 'A' && key.at[i] <= 'Z') && !is_digit(key.at[i]) && key.at[i] != '_')
            return false;
    return key.size > 0 && slice_index(key, kineto_logs) < 0;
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

void redact_learn(struct identities *identities, struct slice key, struct slice value)
{
    /* The elements of an array stand under its key. */
    for (struct json_items item = json_items_of(value); json_next(&item);)
        redact_learn(identities, value.at[0] == '[' ? key : item.key, item.value);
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
    const struct identities *identities;
    struct buffer *out;
    struct buffer scratch;
    const char *copied; /* all of the input before this has been dealt with */
    uint64_t edits;
};

static void copy_until(struct redactor *redactor, const char *end)
{
    buffer_add(redactor->out, slice_between(redactor->copied, end));
    redactor->copied = end;
}

static void redact_text(struct redactor *redactor, struct slice text, bool names_too)
{
    copy_until(redactor, text.at);
    redactor->scratch.size = 0;
    redactor->edits += secrets_mask(&redactor->scratch, text);
    redactor->edits += identities_mask(redactor->identities, buffer_slice(&redactor->scratch),
                                       names_too, redactor->out);
    redactor->copied = text.at + text.size;
}

static void remove_value(struct redactor *redactor, struct slice value)
{
    copy_until(redactor, value.at);
    buffer_puts(redactor->out, REDACTED_VALUE);
    redactor->edits += !slice_is(value, REDACTED_VALUE);
    redactor->copied = value.at + value.size;
}

/* A name that is too short to be looked for elsewhere is still removed from under its own key. */
static bool is_short_name(struct slice key, struct slice text)
{
    return text.size > 0 && text.size < 3 && !is_digit(text.at[0]) &&
           identity_of_key(key) != IDENTITY_NONE;
}

static void visit(struct redactor *redactor, struct slice key, struct slice value)
{
    struct slice text = without_quotes(value);
    if (!is_one_of(value.at[0], "\"{["))
        return;
    struct key_words words = key_words_of(key);
    if (is_environment(&words, value) ||
        (json_is_string(value) && (is_secret_member(key, text) || is_short_name(key, text)))) {
        remove_value(redactor, value);
        return;
    }
    if (json_is_string(value))
        redact_text(redactor, text, true);
    for (struct json_items item = json_items_of(value); json_next(&item);) {
        if (value.at[0] == '[') {
            visit(redactor, key, item.value);
            /* In the words of a command, an option is the key of what follows it. */
            key = slice_starts(item.value, "\"--") ? without_quotes(item.value)
                  : slice_starts(key, "--")        ? EMPTY_SLICE
                                                   : key;
            continue;
        }
        /* Viewers look keys up, so only one that is nothing but a name is replaced. */
        if (names_find(&redactor->identities->words, item.key) != NONE &&
            !slice_is(key, "distributedInfo"))
            redact_text(redactor, item.key, true);
        visit(redactor, item.key, item.value);
    }
}

static uint64_t finish(struct redactor *redactor, struct slice whole)
{
    copy_until(redactor, whole.at + whole.size);
    redactor->out->failed |= redactor->scratch.failed;
    buffer_free(&redactor->scratch);
    return redactor->edits;
}

uint64_t redact_value(const struct identities *identities, struct slice key, struct slice value,
                      struct buffer *out)
{
    struct redactor redactor = {identities, out, .copied = value.at};
    visit(&redactor, key, value);
    return finish(&redactor, value);
}

/* Such as aten::add, Optimizer.step#SGD.step and nccl:all_reduce, whoever is called "step". */
static bool is_name_of_the_framework(struct slice name)
{
    return slice_find(name, "::") || slice_find(name, "#") || slice_starts(name, "nccl") ||
           slice_starts(name, "gloo:") || slice_starts(name, "nn.Module") ||
           slice_is(name, "record_param_comms");
}

uint64_t redact_event(const struct identities *identities, struct slice event, struct buffer *out)
{
    struct redactor redactor = {identities, out, .copied = event.at};
    bool is_metadata = slice_is(json_member(event, "ph"), "\"M\"");
    for (struct json_items item = json_items_of(event); json_next(&item);) {
        if (slice_is(item.key, "name") && json_is_string(item.value)) {
            redact_text(&redactor, without_quotes(item.value),
                        !is_metadata && !is_name_of_the_framework(item.value));
        } else if (slice_is(item.key, "args") && item.value.at[0] == '{') {
            /* The object itself has to stay one, even if it is a dump of the environment. */
            bool is_dump = count_usual_variables(item.value) >= VARIABLES_OF_A_DUMP;
            for (struct json_items arg = json_items_of(item.value); json_next(&arg);) {
                if (is_dump && is_variable_name(arg.key))
                    remove_value(&redactor, arg.value);
                else
                    visit(&redactor, arg.key, arg.value);
            }
        } else if (!slice_is(item.key, "ph") && !slice_is(item.key, "cat")) {
            visit(&redactor, item.key, item.value);
        }
    }
    return finish(&redactor, event);
}
