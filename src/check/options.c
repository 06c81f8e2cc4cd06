#include "check/options.h"

#include <inttypes.h>

struct tracefix_options *tracefix_options_new(void)
{
    struct tracefix_options *options = malloc(sizeof *options);
    if (options)
        *options = (struct tracefix_options){
            .target = TARGET_UNSET, .tolerance = 0.05, .rank = -1, .shards = 1};
    return options;
}

void tracefix_options_free(struct tracefix_options *options)
{
    if (!options)
        return;
    VECTOR_EACH (struct budget, budget, &options->budgets)
        free(budget->label);
    free(options->budgets.items);
    VECTOR_EACH (struct question, question, &options->questions)
        free(question->text);
    free(options->questions.items);
    free(options->ranks.items);
    free(options->baseline);
    free(options->inside);
    free(options->graphs_from);
    free(options->env);
    free(options->output);
    free(options->out_dir);
    free(options->dropped);
    free(options);
}

void tracefix_options_watch(struct tracefix_options *options,
                            void (*show)(void *context, uint64_t done, uint64_t total),
                            void *context)
{
    options->show_progress = show;
    options->progress_context = context;
}

void tracefix_cancel(struct tracefix_options *options)
{
    options->cancelled = true;
}

void options_describe_repair(const struct tracefix_options *options, struct buffer *out)
{
    if (options->infer_steps)
        buffer_puts(out, " --infer-steps");
    if (options->rank >= 0)
        buffer_printf(out, " --rank %" PRId64, options->rank);
    if (options->has_steps)
        buffer_printf(out, " --steps %" PRId64 "-%" PRId64, options->first_step,
                      options->last_step);
    if (options->dropped)
        buffer_printf(out, " --drop %s", options->dropped);
    VECTOR_EACH (const struct range, ranks, &options->ranks)
        buffer_printf(out, "%s%" PRId64 "-%" PRId64,
                      ranks == options->ranks.items ? " --ranks " : ",", ranks->start,
                      ranks->end - 1);
    if (options->lean)
        buffer_puts(out, " --lean");
    if (options->split)
        buffer_printf(out, " --split %" PRIu64, options->split);
    if (options->align_clocks)
        buffer_puts(out, " --align-clocks");
    if (options->redact)
        buffer_puts(out, " --redact");
    for (enum rule rule = 0; rule < RULE_COUNT; rule++)
        if (options->ignored[rule])
            buffer_printf(out, " --ignore %s", tracefix_rule(rule)->id);
    buffer_drop_front(out, out->size > 0);
}

void options_describe_demands(const struct tracefix_options *options, struct buffer *out)
{
    VECTOR_EACH (const struct budget, budget, &options->budgets)
        buffer_printf(out, "%s %s %" PRId64 "%s;", budget->is_minimum ? "min" : "max",
                      budget->label,
                      (int64_t)MIN(budget->limit * (budget->is_share ? 1e9 : 1), 1e18),
                      budget->is_share ? "ppb" : "ns");
    if (options->budgets.count > 0 && options->statistic != STATISTIC_MEDIAN)
        buffer_printf(out, "of the %s;", statistic_names[options->statistic]);
    for (enum rule rule = 0; rule < RULE_COUNT; rule++)
        if (options->required[rule])
            buffer_printf(out, "forbid %s;", tracefix_rule(rule)->id);
}
