/* --max and --min. */
#include "base/text.h"
#include "summary/summary.h"

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static bool median_of(const struct summary *summary, const struct budget *budget, double *median)
{
    double *values = malloc(summary->kept * sizeof *values);
    if (!values)
        return false;
    for (size_t i = 0; i < summary->kept; i++) {
        const double *metrics = summary->steps.items[i].metrics;
        values[i] = metrics[budget->metric] / (budget->is_share ? MAX(metrics[METRIC_STEP], 1) : 1);
    }
    qsort(values, summary->kept, sizeof *values, by_value);
    *median = (values[(summary->kept - 1) / 2] + values[summary->kept / 2]) / 2;
    free(values);
    return true;
}

static struct short_string format_amount(const struct budget *budget, double amount)
{
    return budget->is_share ? format_short("%.1f%%", 100 * amount) : format_time(amount);
}

void check_budgets(const struct summary *summary, struct findings *findings)
{
    VECTOR_EACH (const struct budget, budget, &findings->options->budgets) {
        const char *name = metric_names[budget->metric];
        double median = 0;
        if (summary->kept == 0 || !summary_measures(summary, budget->metric))
            findings_add(findings, RULE_OVER_BUDGET, ONCE, NULL,
                         "%s cannot be measured in this file", name);
        else if (!median_of(summary, budget, &median))
            findings->failed = true;
        else if (budget->is_minimum ? median < budget->limit : median > budget->limit)
            findings_add(findings, RULE_OVER_BUDGET, ONCE, NULL,
                         "%s is %s in the median step, %s of %s", name,
                         format_amount(budget, median).text,
                         budget->is_minimum ? "under the minimum" : "over the maximum",
                         format_amount(budget, budget->limit).text);
    }
}
