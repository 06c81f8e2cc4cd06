/* Short names for kernels, whose symbols can fill a screen. */
#ifndef ANALYZE_KERNEL_NAMES_H
#define ANALYZE_KERNEL_NAMES_H

#include "base/text.h"

/*
 * "void at::native::reduce_kernel<512, at::native::MeanOps<float>>(int)" gives
 * "reduce_kernel<MeanOps>".
 */
struct short_string short_kernel_name(struct slice symbol);

#endif
