/* Whether a difference between two series of step times could be chance. */
#ifndef ANALYZE_SIGNIFICANCE_H
#define ANALYZE_SIGNIFICANCE_H

#include "base/common.h"

struct sample {
    size_t count; /* at least 1 */
    double mean, variance;
    const double *values; /* in order of time; NULL if only the figures above are known */
};

/* The values must outlive the sample. */
struct sample sample_of(const double *values, size_t count);

/*
 * The probability that `after` would exceed `before` by as much as it does, if nothing had changed.
 * It is 0 where each has one value, since nothing then shows any noise.
 */
double chance_of_growth(const struct sample *before, const struct sample *after);

/* About how many values each side needs for a difference of this size to fall below a chance of 1%.
 */
size_t count_that_would_tell(const struct sample *before, const struct sample *after);

/* The probability that Student's t with these degrees of freedom exceeds a value. */
double student_tail(double t, size_t freedom);

#endif
