#include "write/redaction.h"

#include "base/text.h"
#include "import/kineto.h"
#include "privacy/keys.h"
#include "privacy/redact.h"
#include "write/pass.h"
#include "write/preamble.h"

/* Moves the end of a buffer to another, with padding. */
static struct buffer take_tail(struct buffer *out, size_t start)
{
    struct buffer tail = {0};
    if (!out->failed) {
        buffer_add(&tail, slice_from(buffer_slice(out), start));
        out->size = start;
    }
    buffer_text(&tail);
    out->failed |= tail.failed;
    return tail;
}

/* Some launchers make each variable of the environment a member of the header. */
static bool is_flat_environment(const struct document *document)
{
    size_t usual = 0;
    VECTOR_EACH (const struct member, member, &document->members)
        usual += is_usual_variable(without_quotes(member_key(document, member)));
    return usual >= VARIABLES_OF_A_DUMP;
}

/* Whether anything is taken out of the header: always its credentials, and more under --redact. */
static bool redacts_header(const struct repair *repair)
{
    return repair->redacts || repair->plan->fixing[RULE_SECRET];
}

static struct redaction redaction_of(const struct repair *repair)
{
    return (struct redaction){.identities = repair->redacts ? &repair->identities : NULL};
}

uint64_t redact_written_member(const struct repair *repair, struct slice key, struct buffer *out,
                               size_t start)
{
    if (!redacts_header(repair))
        return 0;
    struct buffer value = take_tail(out, start);
    struct redaction redaction = redaction_of(repair);
    if (repair->header_is_environment && is_variable_name(key)) {
        buffer_puts(out, "\"" REDACTED "\"");
        redaction.edits = !slice_is(buffer_slice(&value), "\"" REDACTED "\"");
    } else if (!out->failed) {
        redact_value(&redaction, key, buffer_slice(&value), out);
    }
    buffer_free(&value);
    return redaction.edits;
}

uint64_t redact_written_key(const struct repair *repair, struct names *changed, struct buffer *out,
                            size_t start)
{
    if (!redacts_header(repair))
        return 0;
    struct buffer key = take_tail(out, start);
    struct redaction redaction = redaction_of(repair);
    buffer_putc(out, '"');
    if (!out->failed)
        redact_key(&redaction, without_quotes(buffer_slice(&key)), changed, out);
    buffer_putc(out, '"');
    buffer_free(&key);
    return redaction.edits;
}

/* Only the strings that repeat what a user or a trace said. The rest are tracefix's own words. */
static void redact_record(struct redaction *redaction, struct slice record, struct buffer *out)
{
    static const char *const own[] = {"version", "target",       "producer",
                                      "fixes",   "clock_shifts", NULL};
    const char *copied = record.at;
    for (struct json_items item = json_items_of(record); json_next(&item);) {
        if (slice_index(item.key, own) >= 0)
            continue;
        buffer_add(out, slice_between(copied, item.value.at));
        if (slice_is(item.key, "earlier") && item.value.at[0] == '{')
            redact_record(redaction, item.value, out);
        else
            redact_value(redaction, item.key, item.value, out);
        copied = item.value.at + item.value.size;
    }
    buffer_add(out, slice_between(copied, record.at + record.size));
}

void redact_written_record(const struct repair *repair, struct buffer *out, size_t start)
{
    if (!redacts_header(repair) || out->failed)
        return;
    struct buffer record = take_tail(out, start + strlen("\"tracefix\":"));
    struct redaction redaction = redaction_of(repair);
    if (!out->failed)
        redact_record(&redaction, buffer_slice(&record), out);
    buffer_free(&record);
}

/* Takes the next event off padded text in which each follows EVENT_SEPARATOR. */
static bool next_event(struct slice *text, struct slice *event)
{
    if (text->size == 0)
        return false;
    *event = json_first_value(text->at + strlen(EVENT_SEPARATOR));
    assert(event->size > 0);
    *text = slice_from(*text, strlen(EVENT_SEPARATOR) + event->size);
    return true;
}

uint64_t redact_written_events(const struct repair *repair, struct buffer *out, size_t start)
{
    if (!repair->redacts)
        return 0;
    struct buffer events = take_tail(out, start);
    struct slice rest = buffer_slice(&events);
    struct redaction redaction = redaction_of(repair);
    for (struct slice event; !out->failed && next_event(&rest, &event);) {
        buffer_puts(out, EVENT_SEPARATOR);
        const struct category *category = category_find(without_quotes(json_member(event, "cat")));
        redact_event(&redaction, event, category->name && !category->is_pattern, out);
    }
    buffer_free(&events);
    return redaction.edits;
}

static bool learn_from_events(const struct pass *pass, struct edited *edited, struct error *error)
{
    buffer_text(&edited->piece.text);
    if (edited->piece.text.failed)
        return fail_memory(error);
    struct slice rest = buffer_slice(&edited->piece.text);
    for (struct slice event; next_event(&rest, &event);)
        redact_learn(&pass->repair->identities, EMPTY_SLICE, event);
    return true;
}

static bool count_edits(const struct pass *pass, struct edited *edited, struct error *error)
{
    (void)error;
    *(uint64_t *)pass->context += edited->redactions;
    return true;
}

static bool count_header_edits(const struct repair *repair, uint64_t *edits)
{
    const struct document *document = &repair->notes->reading.document;
    struct buffer text = {0};
    struct names changed = {0};
    VECTOR_EACH (const struct member, member, &document->members) {
        if (slice_is(member_key(document, member), "\"tracefix\""))
            continue;
        text.size = 0;
        json_rewrite(&text, member_key(document, member), output_dialect(repair));
        *edits += redact_written_key(repair, &changed, &text, 0);
        text.size = 0;
        json_rewrite(&text, member_value(document, member), output_dialect(repair));
        *edits +=
            redact_written_member(repair, without_quotes(member_key(document, member)), &text, 0);
    }
    bool ok = !text.failed || fail_memory(repair->error);
    names_free(&changed);
    buffer_free(&text);
    return ok;
}

bool redaction_plan(struct repair *repair)
{
    const struct document *document = &repair->notes->reading.document;
    struct identities *identities = &repair->identities;
    VECTOR_EACH (const struct member, member, &document->members) {
        struct slice key = without_quotes(member_key(document, member));
        identities_learn(identities, EMPTY_SLICE, key);
        redact_learn(identities, key, member_value(document, member));
    }
    if (repair->name)
        identities_learn_file_name(identities, slice_of(repair->name));
    repair->header_is_environment = is_flat_environment(document);

    /* A name that only a late event gives away must be gone from the early ones too. */
    uint64_t edits = 0;
    struct selection all = {0};
    bool ok = (selection_of_all(&all) || fail_memory(repair->error)) &&
              pass_run(&(struct pass){repair, &all, NULL, NULL, learn_from_events}) &&
              (!identities->failed || fail_memory(repair->error));
    repair->redacts = true;
    ok = ok && count_header_edits(repair, &edits) &&
         pass_run(&(struct pass){repair, &all, &edits, NULL, count_edits});
    free(all.windows.items);

    struct buffer name = {0};
    bool name_tells = repair->name && !repair->options->output &&
                      identities_mask(identities, slice_of(repair->name), true, &name) > 0;
    buffer_free(&name);
    findings_add(repair->findings, RULE_REDACTED, (struct tally){.count = edits}, "place",
                 "credentials, environment dumps, and host and user names are taken out%s",
                 name_tells ? ", but the file's own name still has one: rename it" : "");
    return ok;
}
