/* --max and --min. */
#include "analyze/losses.h"
#include "base/text.h"
#include "check/trace_rules.h"
#include "privacy/mask.h"

/* What a budget holds: for each step an amount, and the length of that step. */
struct series {
    double *amounts, *lengths;
    size_t count;
};

static struct short_string format_amount(const struct budget *budget, double amount)
{
    if (budget->subject == BUDGET_MEMORY)
        return format_size((uint64_t)MIN(amount, 1e18));
    return budget->is_share ? format_short("%.1f%%", 100 * amount) : format_time(amount);
}

/* An amount that is no number breaks every budget. */
static bool is_broken(const struct budget *budget, double amount)
{
    /* Shares that are equal on paper differ in their last bits. */
    double slack = budget->limit * 1e-12;
    return !(budget->is_minimum ? amount >= budget->limit - slack
                                : amount <= budget->limit + slack);
}

static void report_unmeasured(const struct budget *budget, const char *why,
                              struct findings *findings)
{
    findings_add(findings, RULE_OVER_BUDGET, ONCE, NULL, "%s cannot be measured in this file: %s",
                 budget->label, why);
}

static void report_breach(const struct budget *budget, enum rule rule, double amount,
                          const char *where, struct findings *findings)
{
    findings_add(findings, rule, ONCE, NULL, "%s is %s %s, %s of %s", budget->label,
                 format_amount(budget, amount).text, where,
                 budget->is_minimum ? "under the minimum" : "over the maximum",
                 format_amount(budget, budget->limit).text);
}

static void hold_series(const struct budget *budget, const struct series *series,
                        struct findings *findings)
{
    static const char *const places[] = {
        [STATISTIC_MEAN] = "in the mean step",
        [STATISTIC_MEDIAN] = "in the median step",
        [STATISTIC_P95] = "at the 95th percentile of the steps",
        [STATISTIC_MAX] = "at its largest",
    };
    double all = 0;
    double window = 0;
    for (size_t i = 0; i < series->count; i++) {
        all += series->amounts[i];
        window += series->lengths[i];
        series->amounts[i] /= budget->is_share ? MAX(series->lengths[i], 1) : 1;
    }
    /* The mean of a share is that of the whole window, so that long steps count for more. */
    double mean = all / (budget->is_share ? MAX(window, 1) : (double)series->count);
    enum statistic statistic = findings->options->gate.statistic;
    double held = statistic == STATISTIC_MEAN
                      ? mean
                      : statistic_of(statistic, series->amounts, series->count);
    if (is_broken(budget, held))
        report_breach(budget, RULE_OVER_BUDGET, held, places[statistic], findings);
    else if (statistic == STATISTIC_MEDIAN && is_broken(budget, mean))
        report_breach(budget, RULE_MEAN_OVER_BUDGET, mean,
                      "in the mean step, which --statistic median lets pass", findings);
}

/* A step, a region and an operator last until their kernels end, and so need all of them. */
static const char *doubt_about_times(const struct trace *trace, const struct measured *measured)
{
    struct losses losses = find_losses(trace);
    /* Nothing ties the work of an unknown device to a step, so these times never include it. */
    losses.unknown.count = 0;
    const char *doubt = measured->doubts[METRIC_STEP];
    return doubt ? doubt : why_device_time_is_wrong(&losses);
}

/* Fills the series, or says why it cannot be. Sets `failed` if memory ran out. */
static const char *fill_series(const struct structure *structure, const struct measured *measured,
                               const struct budget *budget, struct series *series, bool *failed)
{
    if (budget->subject == BUDGET_METRIC) {
        series->count = measured->steps;
        for (size_t i = 0; i < series->count; i++) {
            series->amounts[i] = step_metric(measured, i, budget->metric);
            series->lengths[i] = step_metric(measured, i, METRIC_STEP);
        }
        return budget->metric == METRIC_STEP ? doubt_about_times(structure->trace, measured)
                                             : measured->doubts[budget->metric];
    }
    const step_list *steps = &structure->steps->scopes.items[0].steps;
    bool is_region = budget->subject == BUDGET_REGION;
    bool found = false;
    series->count = steps->count;
    for (size_t i = 0; i < steps->count; i++)
        series->lengths[i] =
            (double)ranges_cover(&structure->steps->window, step_time(&steps->items[i]));
    char *name = mask_to_string(slice_of(budget->label));
    *failed |= !name || !measure_name(structure, slice_of(name), series->amounts, &found);
    free(name);
    if (!found)
        return is_region ? "it has no region of that name" : "it has no operator of that name";
    return doubt_about_times(structure->trace, measured);
}

/* The table's first row is the fullest device, or else the host. */
static void hold_memory(const struct budget *budget, const struct trace *trace,
                        const struct measured *measured, struct findings *findings)
{
    const struct table *memory = &measured->tables[TABLE_MEMORY];
    if (table_rows(memory) == 0) {
        report_unmeasured(budget, "it has no memory events; record with profile_memory=True",
                          findings);
        return;
    }
    const char *pool = table_text(memory, 0, "device");
    double whole = table_number(memory, 0, "whole");
    bool is_estimate = table_number(memory, 0, "estimated") > 0;
    struct short_string where =
        format_short("at its %speak on %s", is_estimate ? "estimated " : "", pool);
    if (is_broken(budget, whole))
        report_breach(budget, RULE_OVER_BUDGET, whole, where.text, findings);
    else if (!isnan(table_number(memory, 0, "refused")) ||
             (trace && first_failed_allocation(trace)))
        report_unmeasured(budget, "an allocation failed, so the job needs more than its peak",
                          findings);
    else if (table_number(memory, 0, "lacks_history") > 0)
        report_unmeasured(budget, "the snapshot has no history, and so no peak", findings);
    else if (is_estimate && table_rows(&measured->tables[TABLE_DEVICES]) > 0)
        report_unmeasured(budget, "it has the allocations of the host, but none of its device",
                          findings);
    else if (is_estimate)
        findings_add(findings, RULE_MEMORY_ESTIMATED, ONCE, NULL,
                     "%s is %s %s. The recording holds %s, and what is older may be more than "
                     "tracefix can tell",
                     budget->label, format_amount(budget, whole).text, where.text,
                     format_amount(budget, table_number(memory, 0, "peak")).text);
}

/* FLOPs are summed over the window, so this holds the mean step whatever the statistic. */
static void hold_share_of_peak(const struct budget *budget, const struct table *flops,
                               struct findings *findings)
{
    double share = table_rows(flops) > 0 ? table_number(flops, 0, "share_of_peak") : (double)NAN;
    if (isnan(share))
        report_unmeasured(budget,
                          table_rows(flops) > 0
                              ? table_text(flops, 0, "withheld")
                              : "it has neither kernels nor operators that ran on the CPU",
                          findings);
    else if (share > 1)
        report_unmeasured(budget, "it comes out above the peak; give the right one with --peak",
                          findings);
    else if (is_broken(budget, share))
        report_breach(budget, RULE_OVER_BUDGET, share,
                      format_short("in the mean step, with formulas for %.0f%% of the time at work",
                                   100 * table_number(flops, 0, "coverage"))
                          .text,
                      findings);
}

void check_budgets(const struct structure *structure, const struct measured *measured,
                   struct findings *findings)
{
    VECTOR_EACH (const struct budget, budget, &findings->options->gate.budgets) {
        if (budget->subject == BUDGET_MEMORY) {
            hold_memory(budget, structure->trace, measured, findings);
            continue;
        }
        if (measured->steps == 0) {
            report_unmeasured(budget, "it has nothing to measure", findings);
            continue;
        }
        if (why_steps_are_partial(measured)) {
            report_unmeasured(budget, why_steps_are_partial(measured), findings);
            continue;
        }
        if (budget->subject == BUDGET_MFU) {
            hold_share_of_peak(budget, &measured->tables[TABLE_FLOPS], findings);
            continue;
        }
        double *room = calloc(2 * measured->steps, sizeof *room);
        findings->failed |= !room;
        if (!room)
            return;
        struct series series = {room, room + measured->steps};
        const char *why_not = fill_series(structure, measured, budget, &series, &findings->failed);
        if (why_not)
            report_unmeasured(budget, why_not, findings);
        else
            hold_series(budget, &series, findings);
        free(room);
    }
}
