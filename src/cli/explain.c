#include "cli/explain.h"

#include "base/text.h"

#define LINE_WIDTH 80

/* Appends words as a paragraph. Lines after the first are indented. */
static void add_wrapped(struct buffer *out, const char *lead, const char *text, const char *indent)
{
    buffer_puts(out, lead);
    size_t column = strlen(lead);
    bool first = true;
    for (struct slice rest = slice_of(text), word; slice_split(&rest, ' ', &word); first = false) {
        bool wraps = !first && column + 1 + word.size > LINE_WIDTH;
        buffer_printf(out, "%s%s%.*s",
                      wraps   ? "\n"
                      : first ? ""
                              : " ",
                      wraps ? indent : "", SLICE_ARGS(word));
        column = (wraps ? strlen(indent) : column + !first) + word.size;
    }
    buffer_putc(out, '\n');
}

static const char *or_dash(const char *severity)
{
    return severity ? severity : "-";
}

static void add_text(struct buffer *out, const struct tracefix_rule *rule, bool color)
{
    buffer_printf(out, "%s%s%s: the %s is to blame\n\n", color ? "\x1b[1m" : "", rule->id,
                  color ? "\x1b[0m" : "", rule->blame);
    add_wrapped(out, "", rule->explanation, "");
    buffer_printf(out, "\nSeverity:    tensorboard %s, perfetto %s, hta %s\n",
                  or_dash(rule->tensorboard), or_dash(rule->perfetto), or_dash(rule->hta));
    add_wrapped(out, "Repair:      ", rule->fix ? rule->fix : "Cannot cure it.", "             ");
    if (rule->advice)
        add_wrapped(out, "What to do:  ", rule->advice, "             ");
}

/* Outside `code`, these would be taken for markup. */
static void add_markdown_paragraph(struct buffer *out, const char *lead, const char *text)
{
    struct buffer escaped = {0};
    bool in_code = false;
    for (const char *p = text; *p; p++) {
        in_code ^= *p == '`';
        bool starts_word = p == text || !(is_letter(p[-1]) || is_digit(p[-1]));
        if (!in_code && (is_one_of(*p, "\\*<[") || (*p == '_' && starts_word)))
            buffer_putc(&escaped, '\\');
        buffer_putc(&escaped, *p);
    }
    buffer_putc(out, '\n');
    add_wrapped(out, lead, buffer_text(&escaped), "");
    out->failed |= escaped.failed;
    buffer_free(&escaped);
}

static void add_markdown(struct buffer *out, const struct tracefix_rule *rule)
{
    buffer_printf(out, "\n## %s\n\nBlame: %s. TensorBoard: %s. Perfetto: %s. HTA: %s.\n", rule->id,
                  rule->blame, rule->tensorboard ? rule->tensorboard : "off",
                  rule->perfetto ? rule->perfetto : "off", rule->hta ? rule->hta : "off");
    add_markdown_paragraph(out, "", rule->explanation);
    if (rule->fix)
        add_markdown_paragraph(out, "**Repair:** ", rule->fix);
    if (rule->advice)
        add_markdown_paragraph(out, "**What to do:** ", rule->advice);
}

static void add_all(struct buffer *out, bool markdown)
{
    static const char row[] = "%-26s %-12s %-9s %-8s %-10s %s\n";
    if (markdown)
        buffer_puts(out, "# Rules\n\n`tracefix explain --format markdown` writes this page from "
                         "the table of rules, and a test\n"
                         "holds it to that. `tracefix explain RULE` prints one. "
                         "[Usage](usage.md#findings) says what\n"
                         "severity and blame mean.\n");
    else
        buffer_printf(out, row, "Rule", "TensorBoard", "Perfetto", "HTA", "Blame", "Repair");
    const struct tracefix_rule *rule;
    for (size_t i = 0; (rule = tracefix_rule(i)); i++) {
        if (markdown)
            add_markdown(out, rule);
        else
            buffer_printf(out, row, rule->id, or_dash(rule->tensorboard), or_dash(rule->perfetto),
                          or_dash(rule->hta), rule->blame, rule->fix ? "yes" : "no");
    }
}

static const struct tracefix_rule *find_rule(const char *id)
{
    struct suggestion suggestion = {.typed = slice_of(id)};
    const struct tracefix_rule *rule;
    for (size_t i = 0; (rule = tracefix_rule(i)); i++) {
        if (slice_is_any_case(slice_of(id), rule->id))
            return rule;
        suggestion_offer(&suggestion, rule->id);
    }
    complain("there is no rule '%s'; %s", id,
             suggestion.best ? format_short("did you mean '%s'?", suggestion.best).text
                             : "`tracefix explain` lists them");
    return NULL;
}

int explain(const struct command_line *arguments)
{
    struct buffer out = {0};
    bool ok = true;
    if (arguments->operand_count == 0)
        add_all(&out, arguments->markdown);
    for (size_t i = 0; i < arguments->operand_count; i++) {
        const struct tracefix_rule *rule = find_rule(arguments->operands[i]);
        ok = ok && rule;
        if (rule && arguments->markdown) {
            add_markdown(&out, rule);
        } else if (rule) {
            buffer_puts(&out, out.size > 0 ? "\n" : "");
            add_text(&out, rule, uses_color(arguments, stdout));
        }
    }
    (void)fputs(buffer_text(&out), stdout);
    ok = (!out.failed || complain("out of memory")) && ok;
    buffer_free(&out);
    return ok ? 0 : EXIT_USAGE;
}
