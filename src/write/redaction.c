#include "write/redaction.h"

#include "base/text.h"
#include "privacy/redact.h"
#include "privacy/secrets.h"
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

uint64_t redact_written_member(const struct repair *repair, struct slice key, struct buffer *out,
                               size_t start)
{
    if (!repair->redacts)
        return 0;
    struct buffer value = take_tail(out, start);
    uint64_t edits = 0;
    if (repair->header_is_environment && is_variable_name(key)) {
        buffer_puts(out, "\"" REDACTED "\"");
        edits = !slice_is(buffer_slice(&value), "\"" REDACTED "\"");
    } else if (!out->failed) {
        edits = redact_value(&repair->identities, key, buffer_slice(&value), out);
    }
    buffer_free(&value);
    return edits;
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
    uint64_t edits = 0;
    for (struct slice event; !out->failed && next_event(&rest, &event);) {
        buffer_puts(out, EVENT_SEPARATOR);
        edits += redact_event(&repair->identities, event, out);
    }
    buffer_free(&events);
    return edits;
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
    VECTOR_EACH (const struct member, member, &document->members) {
        text.size = 0;
        json_rewrite(&text, member_value(document, member), output_dialect(repair));
        *edits +=
            redact_written_member(repair, without_quotes(member_key(document, member)), &text, 0);
    }
    bool ok = !text.failed || fail_memory(repair->error);
    buffer_free(&text);
    return ok;
}

bool redaction_plan(struct repair *repair)
{
    const struct document *document = &repair->notes->reading.document;
    struct identities *identities = &repair->identities;
    VECTOR_EACH (const struct member, member, &document->members)
        redact_learn(identities, without_quotes(member_key(document, member)),
                     member_value(document, member));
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
