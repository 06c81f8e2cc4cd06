#include "check/rules.h"

#define WORD_FOR_FILE "file"
#define WORD_FOR_VIEWER "viewer"
#define WORD_FOR_RECORDING "recording"
#define WORD_FOR_LAYOUT "layout"
#define SEVERITY_OFF NULL
#define SEVERITY_NOTE "note"
#define SEVERITY_WARNING "warning"
#define SEVERITY_ERROR "error"

const char *const target_names[] = {"tensorboard", "perfetto", "hta", NULL};
const char *const severity_names[] = {SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR, NULL};

static const struct tracefix_rule rules[] = {
#define RULE(name, id, blame, tensorboard, perfetto, hta, ...)                                  \
    {id,         WORD_FOR_##blame, SEVERITY_##tensorboard, SEVERITY_##perfetto, SEVERITY_##hta, \
     __VA_ARGS__},
#include "check/rules.def"
#undef RULE
};

const struct tracefix_rule *tracefix_rule(size_t i)
{
    return i < RULE_COUNT ? &rules[i] : NULL;
}

enum blame rule_blame(enum rule rule)
{
    static const enum blame blames[] = {
#define RULE(name, id, blame, ...) BLAME_##blame,
#include "check/rules.def"
#undef RULE
    };
    return blames[rule];
}

bool rule_severity(enum rule rule, enum target target, enum tracefix_severity *severity)
{
    const char *name = target == TARGET_PERFETTO ? rules[rule].perfetto
                       : target == TARGET_HTA    ? rules[rule].hta
                                                 : rules[rule].tensorboard;
    if (name)
        *severity = (enum tracefix_severity)slice_index(slice_of(name), severity_names);
    return name;
}

enum rule rule_find(struct slice id)
{
    enum rule rule = 0;
    while (rule < RULE_COUNT && !slice_is_any_case(id, rules[rule].id))
        rule++;
    return rule;
}
