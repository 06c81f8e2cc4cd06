#include "formats/profile.h"

#include "check/file_rules.h"
#include "check/trace_rules.h"
#include "formats/foreign.h"
#include "io/files.h"
#include "json/scanner.h"

static void report_empty(struct profile *profile)
{
    struct profile_facts *facts = &profile->facts;
    /* Only its name can have made it a host, but as one it does harm. */
    bool is_host = facts->format && facts->format->is_of_session;
    facts->format = is_host ? facts->format : NULL;
    facts->producer = is_host ? PRODUCER_TENSORFLOW : PRODUCER_OTHER;
    facts->blanks_tools = is_host;
    finding_set_fixable(check_compression(profile->findings, profile->source), false);
    findings_add(profile->findings, RULE_EMPTY_FILE, ONCE, NULL, "%s is empty%s%s",
                 source_is_compressed(profile->source) ? "the compressed stream" : "the file",
                 is_host ? " (\"Could not find host XPlane for tf data stats\")" : "",
                 is_host && profile->where.has_twin
                     ? ", but the capture's trace.json.gz beside it has the timeline; open that at "
                       "ui.perfetto.dev"
                     : ", and nothing can be recovered; copy it again, or record fewer steps");
}

static void report_foreign(struct profile *profile, struct slice head)
{
    const struct foreign *foreign = foreign_cut_database(profile->source);
    foreign = foreign ? foreign : foreign_of(head);
    if (foreign) {
        struct buffer text = {0};
        foreign_describe(foreign, profile->where.path, &text);
        findings_add(profile->findings, RULE_NOT_A_TRACE, ONCE, NULL, "this is %s",
                     buffer_text(&text));
        profile->findings->failed |= text.failed;
        buffer_free(&text);
        return;
    }
    size_t offset = strspn(head.at, " \t\r\n");
    struct place place = {1 + scanner_chosen()->count_newlines((struct slice){head.at, offset}),
                          offset};
    findings_add(
        profile->findings, RULE_INVALID_JSON, (struct tally){1, 0, place}, NULL,
        "this is neither JSON nor any other kind of trace: expected { or [ at line %llu, byte %zu",
        (unsigned long long)place.line, offset);
}

bool profile_load(struct profile *profile)
{
    struct slice head = buffer_slice(&profile->source->head);
    const struct format *format = format_of_source(profile->source, path_name(profile->where.path),
                                                   LIKENESS_POSSIBLE, profile->error);
    profile->facts = NO_FACTS;
    profile->facts.format = format;
    profile->counts.rank = -1;
    if (profile->error->kind != ERROR_NONE)
        return false;
    if (head.size == 0) {
        report_empty(profile);
        return true;
    }
    if (!format) {
        report_foreign(profile, head);
        return true;
    }
    format = profile->format = format_reader(format);
    profile->state = calloc(1, format->state_size);
    return profile->state ? format->import(profile) : fail_memory(profile->error);
}

bool profile_check(struct profile *profile)
{
    if (!profile->format->check(profile))
        return false;
    profile->facts.is_xla = profile->trace.is_xla;
    if (profile->is_measurable) {
        weigh_lost_kernels(&profile->trace, profile->findings);
        check_step_lengths(&profile->trace, profile->findings);
        check_launches(&profile->trace, profile->is_merged, profile->findings);
    }
    return true;
}

void profile_free(struct profile *profile)
{
    if (profile->state)
        profile->format->release(profile->state);
    free(profile->state);
    overview_free(&profile->overview);
    trace_free(&profile->trace);
}
