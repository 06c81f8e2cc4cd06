#include "run/twin.h"

static bool is_not_about_the_cap(const struct finding *finding)
{
    return finding->rule != RULE_CAPPED_JSON && finding->rule != RULE_SECRET;
}

void judge_twin(struct input_file *input)
{
    struct findings *findings = &input->file->findings;
    const struct finding *worst = NULL;
    VECTOR_EACH (const struct finding, finding, &findings->all)
        if (!worst && finding->shown.severity == TRACEFIX_ERROR &&
            finding->rule != RULE_NO_EVENTS && rule_blame(finding->rule) == BLAME_FILE)
            worst = finding;
    char *cause = worst ? strdup(worst->message) : NULL;
    findings->failed |= worst && !cause;
    findings_remove_if(findings, is_not_about_the_cap);
    bool has_xplane = input->entry->xplane && !options_of(input)->edits.redact;
    finding_set_fixable(findings_get(findings, RULE_CAPPED_JSON), has_xplane);
    struct finding *finding =
        cause ? findings_add(findings, RULE_DAMAGED_TRACE_JSON, ONCE, NULL, "%s", cause) : NULL;
    finding_set_fixable(finding, has_xplane || input->file->usable);
    if (has_xplane)
        finding_soften(findings, finding, TRACEFIX_WARNING);
    free(cause);
}

bool load_original(struct side_profile *original, struct input_file *twin)
{
    *original = (struct side_profile){.path = twin->entry->xplane,
                                      .packed = twin->entry->packed_xplane,
                                      .needs.import.threads = twin->threads,
                                      .is_converted = true};
    struct profile *profile = &original->profile;
    if (!side_profile_load(original, twin, &twin->error))
        return false;
    bool is_host = profile->has_trace && profile->format->is_of_session;
    return (!is_host || profile_check(profile)) &&
           (!original->unreported.failed || fail_memory(&twin->error));
}
