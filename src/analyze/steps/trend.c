/*
 * Do the steps grow or shrink throughout the recording, so that their mean describes none of them?
 *
 * The first test counts concordant pairs, as Kendall's tau does: in nearly every pair of steps the
 * later must be the longer, which noise does not achieve. The second compares the medians of the
 * three thirds. The middle one must lie well between the others, which it does not after a cold
 * start or before one slow step. So 4, 6, 8, 10, 12 and 14 ms are a trend, and 14, 6, 4.3, 4.2, 4.1
 * and 4 ms are none. Shrinking is tested as growth in reverse order.
 *
 * A machine that gets busy passes both tests too. So a trend is called steady only if the number of
 * operators follows it, or if every step lies near the line from the first to the last.
 */
#include "analyze/steps/slow_steps.h"

#define FEWEST_STEPS 6
/* Of more steps, so many are compared, at even distances. */
#define MOST_STEPS 64
#define LEAST_FACTOR 1.3
#define LEAST_IN_ORDER 0.85
/* The middle third is at least this share of the change away from either end. */
#define LEAST_PROGRESS 0.25
/* No step of a steady trend is further from its line than this share of the change. */
#define MOST_DEVIATION 0.15

static bool is_straight(const double *lengths, size_t count)
{
    double change = lengths[count - 1] - lengths[0];
    for (size_t i = 0; i < count; i++)
        if (fabs(lengths[0] + change * (double)i / (double)(count - 1) - lengths[i]) >
            MOST_DEVIATION * fabs(change))
            return false;
    return true;
}

/* Whether lengths grow throughout. It reorders them. */
static bool grows(double *lengths, size_t count)
{
    double in_order = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = i + 1; j < count; j++)
            in_order += lengths[i] < lengths[j];
    if (2 * in_order < LEAST_IN_ORDER * (double)(count * (count - 1)) ||
        lengths[count - 1] < LEAST_FACTOR * lengths[0])
        return false;
    size_t third = count / 3;
    double early = statistic_of(STATISTIC_MEDIAN, lengths, third);
    double middle = statistic_of(STATISTIC_MEDIAN, lengths + third, count - 2 * third);
    double late = statistic_of(STATISTIC_MEDIAN, lengths + count - third, third);
    return late >= LEAST_FACTOR * early &&
           MIN(middle - early, late - middle) >= LEAST_PROGRESS * (late - early);
}

static uint64_t count_operators(const struct trace *trace, const struct step_sums *sums)
{
    struct range time = step_time(sums->step);
    uint64_t count = 0;
    VECTOR_EACH (const struct span, span, &trace->spans)
        count += !(span->flags & SPAN_VOID) && span_is(span, OPERATOR_KINDS) &&
                 span->start >= time.start && span->start < time.end;
    return count;
}

static bool add_remark(const struct measurement *measurement, const struct step_sums *first,
                       const struct step_sums *last, bool is_even)
{
    bool is_growth = step_length(last) > step_length(first);
    uint64_t before = count_operators(measurement->trace, first);
    uint64_t after = count_operators(measurement->trace, last);
    bool work_follows = (after > before) == is_growth &&
                        (double)MAX(before, after) > LEAST_FACTOR * (double)MIN(before, after);
    bool is_steady = is_even || work_follows;
    const char *steadily = is_growth ? "steps grow steadily" : "steps shrink steadily";
    const char *unevenly = is_growth ? "later steps are slower" : "earlier steps are slower";
    struct buffer text = {0};
    buffer_printf(&text, "%s %s, from %s to %s over %s",
                  measurement->occasional.count > 0 ? "Occasional work aside, the" : "The",
                  is_steady ? steadily : unevenly, format_time(step_length(first)).text,
                  format_time(step_length(last)).text,
                  format_count((uint64_t)(last - first) + 1, "step").text);
    if (work_follows)
        buffer_printf(&text, ", and from %s to %s", format_number(before).text,
                      format_count(after, "operator").text);
    buffer_puts(&text, is_steady ? "." : "; a busier machine or larger inputs can do that.");
    TABLE_ADD(table_of(measurement, TABLE_REMARKS), TEXT(slice_of("trend")), NUMBER(NAN),
              TEXT(buffer_slice(&text)), TEXT(EMPTY_SLICE));
    bool ok = !text.failed;
    buffer_free(&text);
    return ok;
}

bool remark_on_trend(const struct measurement *measurement)
{
    const struct step_sums *first = NULL;
    const struct step_sums *last = NULL;
    size_t steady = 0;
    VECTOR_EACH (const struct step_sums, sums, &measurement->steps) {
        if (sums->role != STEP_STEADY)
            continue;
        first = first ? first : sums;
        last = sums;
        steady++;
        /* Steps of several kinds are not comparable. */
        if (sums->step->label != first->step->label)
            return true;
    }
    if (!first || steady < FEWEST_STEPS || measurement->structure->steps->is_narrowed)
        return true;
    size_t count = MIN(steady, MOST_STEPS);
    double forwards[MOST_STEPS] = {0};
    double backwards[MOST_STEPS] = {0};
    size_t taken = 0;
    size_t seen = 0;
    for (const struct step_sums *sums = first; sums <= last; sums++) {
        if (sums->role == STEP_STEADY && seen++ == taken * (steady - 1) / (count - 1)) {
            forwards[taken] = backwards[count - 1 - taken] = step_length(sums);
            taken++;
        }
    }
    bool is_even = is_straight(forwards, count);
    return !(grows(forwards, count) || grows(backwards, count)) ||
           add_remark(measurement, first, last, is_even);
}
