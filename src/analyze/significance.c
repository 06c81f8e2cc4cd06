#include "analyze/significance.h"

#include <math.h>

/* Keeps a running mean and sum of squares, by Welford's method. */
static void include(struct sample *sample, double *squares, double value)
{
    double distance = value - sample->mean;
    sample->mean += distance / (double)++sample->count;
    *squares += distance * (value - sample->mean);
    sample->variance = sample->count > 1 ? *squares / (double)(sample->count - 1) : 0;
}

struct sample sample_of(const double *values, size_t count)
{
    struct sample sample = {.values = values};
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        include(&sample, &squares, values[i]);
    return sample;
}

/* With whole degrees of freedom, the distribution is a finite series in the cosine of an angle. */
double student_tail(double t, size_t freedom)
{
    double angle = atan(t / sqrt((double)freedom));
    bool is_odd = freedom % 2 == 1;
    double term = is_odd ? cos(angle) : 1;
    double sum = 0;
    for (size_t power = is_odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cos(angle) * cos(angle) * (double)(power + 1) / (double)(power + 2);
    }
    double within = is_odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
    return MAX((1 - within) / 2, 0);
}

static double chance_of(double difference, double variance, size_t freedom)
{
    if (freedom == 0 || difference <= 0)
        return 1;
    return variance > 0 ? student_tail(difference / sqrt(variance), freedom) : 0;
}

static double pooled_variance(const struct sample *a, const struct sample *b)
{
    return (a->variance * (double)(a->count - 1) + b->variance * (double)(b->count - 1)) /
           (double)MAX(a->count + b->count - 2, 1);
}

/* Compares the first with the first, and so on, which cancels a pattern that both have. */
static double chance_in_pairs(const struct sample *before, const struct sample *after)
{
    if (!before->values || !after->values)
        return 1;
    struct sample ratios = {0};
    double squares = 0;
    for (size_t i = 0; i < MIN(before->count, after->count); i++)
        include(&ratios, &squares, log(MAX(after->values[i], 1) / MAX(before->values[i], 1)));
    return chance_of(ratios.mean, ratios.variance / (double)ratios.count, ratios.count - 1);
}

/*
 * No one test sees every slowdown. The usual one takes new stalls for noise, so a second goes by
 * the noise of the baseline alone. Both take stalls that the two sides share for noise, so a third
 * compares step with step. Trying three gives chance three tries, which the result allows for.
 */
double chance_of_growth(const struct sample *before, const struct sample *after)
{
    if (before->count == 1 && after->count == 1)
        return 0;
    double growth = after->mean - before->mean;
    double weight = 1 / (double)before->count + 1 / (double)after->count;
    double usual = chance_of(growth, pooled_variance(before, after) * weight,
                             before->count + after->count - 2);
    double by_baseline = chance_of(growth, before->variance * weight, before->count - 1);
    return fmin(3 * fmin(fmin(usual, by_baseline), chance_in_pairs(before, after)), 1);
}

size_t count_that_would_tell(const struct sample *before, const struct sample *after)
{
    /* In standard errors: 2.7 leave a third of 1% to chance, and 0.85 more succeed 4 times in 5. */
    const double errors = 2.7 + 0.85;
    double growth = MAX(after->mean - before->mean, 1);
    double count = 2 * pooled_variance(before, after) * (errors / growth) * (errors / growth);
    /* A few more make up for the variance being an estimate. */
    return MAX((size_t)MIN(ceil(count), 1e9) + 2, MIN(before->count, after->count) + 1);
}
