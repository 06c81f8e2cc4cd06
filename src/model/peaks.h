/* The most that a device can do. The figures of known devices are in peaks.def. */
#ifndef MODEL_PEAKS_H
#define MODEL_PEAKS_H

#include "model/trace.h"

/* Of the arithmetic that a kernel does, which need not be that of its tensors. */
enum precision {
    PRECISION_FP64,
    PRECISION_FP32,
    PRECISION_TF32,
    PRECISION_FP16,
    PRECISION_BF16,
    PRECISION_FP8,
    PRECISION_FP4,
    PRECISION_INT8,
    PRECISION_UNKNOWN,
};

/* As --peak and the JSON report have them, then NULL. */
extern const char *const precision_names[PRECISION_UNKNOWN + 1];

/* Each figure is 0 if it is not known. */
struct peaks {
    double flops[PRECISION_UNKNOWN]; /* dense FLOPs a second */
    double any_flops;                /* for a precision that has no figure above */
    double bandwidth;                /* bytes a second */
    const char *device;              /* its row's name, or NULL if no row fits */
    const char *source;              /* of the figures, or NULL if there are none */
};

bool peaks_has_any(const struct peaks *peaks);

/* The trace's own figures, or else the table's; and over either, those that the user has `given`.
 */
struct peaks peaks_of_device(const struct device *device, const struct peaks *given);

static inline double peak_flops(const struct peaks *peaks, enum precision precision)
{
    bool has_own = precision < PRECISION_UNKNOWN && peaks->flops[precision] > 0;
    return has_own ? peaks->flops[precision] : peaks->any_flops;
}

#endif
