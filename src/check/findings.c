#include "check/findings.h"

#include "base/text.h"
#include "privacy/mask.h"

struct tally with_line_number(const struct trace *trace, struct span_tally tally)
{
    struct tally placed = {.count = tally.count, .amount = tally.duration};
    if (tally.first && span_position(trace, tally.first) < trace->spans_in_file)
        placed.first.line = line_of_span(trace, span_position(trace, tally.first));
    return placed;
}

bool findings_want(const struct findings *findings, enum rule rule)
{
    enum tracefix_severity severity;
    return rule_severity(rule, findings->target, &severity) &&
           !findings->options->rules.ignored[rule];
}

static void release(struct finding *finding)
{
    free(finding->message);
    free(finding->path);
}

/* The others speak of the user's own paths, which have to stay as they were given. */
static bool may_quote_the_trace(const struct finding *finding)
{
    return !finding->path && rule_blame(finding->rule) != BLAME_LAYOUT;
}

struct finding *findings_adopt(struct findings *findings, struct finding finding)
{
    if (finding.message && may_quote_the_trace(&finding)) {
        char *masked = mask_to_string(slice_of(finding.message));
        free(finding.message);
        finding.message = masked;
    }
    finding.shown.rule = tracefix_rule(finding.rule)->id;
    finding.shown.message = finding.message;
    finding.shown.path = finding.path;
    if (finding.message && VECTOR_PUSH(&findings->all, finding))
        return &VECTOR_LAST(&findings->all);
    release(&finding);
    findings->failed = true;
    return NULL;
}

void findings_note_gap(struct findings *findings, enum rule rule, const struct slice *path)
{
    if (gap_kind_of(rule) == GAP_NONE)
        return;
    struct gap gap = {rule, path ? strndup(path->at, path->size) : NULL};
    if ((path && !gap.path) || !VECTOR_PUSH(&findings->gaps, gap)) {
        free(gap.path);
        findings->failed = true;
    }
}

const struct gap *findings_first_gap(const struct findings *findings, enum gap_kind least)
{
    VECTOR_EACH (const struct gap, gap, &findings->gaps)
        if (gap_kind_of(gap->rule) >= least)
            return gap;
    return NULL;
}

void findings_excuse(struct findings *findings, struct finding *finding)
{
    finding_soften(findings, finding, TRACEFIX_NOTE);
    if (findings->gaps.count > 0)
        free(findings->gaps.items[--findings->gaps.count].path);
}

static struct finding describe(const struct findings *findings, enum rule rule, struct tally tally,
                               struct buffer *message)
{
    struct finding finding = {.rule = rule, .message = buffer_take(message)};
    finding.shown.fixable = tracefix_rule(rule)->fix;
    finding.shown.count = tally.count;
    finding.shown.line = tally.first.line;
    finding.shown.offset = tally.first.offset;
    rule_severity(rule, findings->target, &finding.shown.severity);
    if (findings->options->gate.required[rule])
        finding.shown.severity = TRACEFIX_ERROR;
    return finding;
}

static void add_place(struct buffer *message, struct tally tally, const char *noun)
{
    buffer_printf(message, " (%s", format_count(tally.count, noun).text);
    if (tally.first.line > 0)
        buffer_printf(message, ", %sat line %s", tally.count > 1 ? "first " : "",
                      format_number(tally.first.line).text);
    if (tally.first.offset > 0)
        buffer_printf(message, ", byte %s", format_number(tally.first.offset).text);
    buffer_putc(message, ')');
}

struct finding *findings_add(struct findings *findings, enum rule rule, struct tally tally,
                             const char *noun, const char *format, ...)
{
    if (tally.count > 0)
        findings_note_gap(findings, rule, NULL);
    if (tally.count == 0 || !findings_want(findings, rule))
        return NULL;
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    if (findings->has_no_places)
        tally.first = (struct place){0};
    if (noun)
        add_place(&message, tally, noun);
    return findings_adopt(findings, describe(findings, rule, tally, &message));
}

struct finding *findings_add_at(struct findings *findings, enum rule rule, struct slice path,
                                uint64_t count, const char *format, ...)
{
    if (count > 0)
        findings_note_gap(findings, rule, &path);
    if (count == 0 || !findings_want(findings, rule))
        return NULL;
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    struct finding finding = describe(findings, rule, (struct tally){.count = count}, &message);
    finding.path = strndup(path.at, path.size);
    findings->failed = findings->failed || !finding.path;
    return findings_adopt(findings, finding);
}

void finding_soften(const struct findings *findings, struct finding *finding,
                    enum tracefix_severity severity)
{
    if (finding && !findings->options->gate.required[finding->rule])
        finding->shown.severity = MIN(finding->shown.severity, severity);
}

void finding_set_fixable(struct finding *finding, bool fixable)
{
    if (finding)
        finding->shown.fixable = fixable;
}

struct finding *findings_get(const struct findings *findings, enum rule rule)
{
    VECTOR_EACH (struct finding, finding, &findings->all)
        if (finding->rule == rule)
            return finding;
    return NULL;
}

static void remove_at(struct findings *findings, size_t position)
{
    struct finding *finding = VECTOR_AT(&findings->all, position);
    release(finding);
    memmove(finding, finding + 1, (--findings->all.count - position) * sizeof *finding);
}

void findings_remove(struct findings *findings, enum rule rule)
{
    for (size_t i = findings->all.count; i-- > 0;)
        if (findings->all.items[i].rule == rule)
            remove_at(findings, i);
}

void findings_remove_if(struct findings *findings, bool (*unwanted)(const struct finding *finding))
{
    size_t kept = 0;
    VECTOR_EACH (struct finding, finding, &findings->all) {
        if (unwanted(finding))
            release(finding);
        else
            findings->all.items[kept++] = *finding;
    }
    findings->all.count = kept;
}

/* Whether it says nothing against the recording: a repair cures it, or a viewer has a weakness. */
static bool is_fixable(const struct finding *finding)
{
    bool blames_viewer = rule_blame(finding->rule) == BLAME_VIEWER;
    return finding->shown.fixable || (blames_viewer && finding->shown.severity == TRACEFIX_WARNING);
}

static int by_importance(const void *first, const void *second)
{
    const struct finding *a = first;
    const struct finding *b = second;
    /* Nothing else matters to someone who is looking for kernels that were never recorded. */
    int order = COMPARE(a->rule != RULE_NO_KINETO, b->rule != RULE_NO_KINETO);
    if (order == 0)
        order = COMPARE(b->shown.severity, a->shown.severity);
    if (order == 0)
        order = COMPARE(a->rule, b->rule);
    if (order == 0 && a->path && b->path)
        order = strcmp(a->path, b->path);
    return order != 0 ? order : strcmp(a->message, b->message);
}

/*
 * One fault gets one finding. A consequence goes if its cause is there and at least as severe, so
 * no run passes for this. None of these has a fix, which a repair would have to count.
 */
static void remove_consequences(struct findings *findings)
{
    static const struct {
        enum rule cause, consequence;
    } pairs[] = {
        {RULE_NO_KERNELS, RULE_LAUNCHES_WITHOUT_KERNELS},
        {RULE_NO_KINETO, RULE_NO_KERNELS},
        {RULE_OLD_TENSORBOARD, RULE_PLUGIN_MISSING},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        const struct finding *cause = findings_get(findings, pairs[i].cause);
        const struct finding *consequence = findings_get(findings, pairs[i].consequence);
        if (cause && consequence && cause->shown.severity >= consequence->shown.severity)
            findings_remove(findings, pairs[i].consequence);
    }
}

void findings_finish(struct findings *findings)
{
    remove_consequences(findings);
    if (findings->options->rules.ignore_fixable)
        findings_remove_if(findings, is_fixable);
    VECTOR_SORT(&findings->all, by_importance);
}

void findings_free(struct findings *findings)
{
    VECTOR_EACH (struct finding, finding, &findings->all)
        release(finding);
    free(findings->all.items);
    findings->all.items = NULL;
    findings->all.count = findings->all.capacity = 0;
    VECTOR_EACH (struct gap, gap, &findings->gaps)
        free(gap->path);
    free(findings->gaps.items);
    findings->gaps = (gap_list){0};
}
