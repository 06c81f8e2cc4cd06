/* Short names for kernels, whose symbols can fill a screen. */
#ifndef ANALYZE_KERNEL_NAMES_H
#define ANALYZE_KERNEL_NAMES_H

#include "base/text.h"
#include "model/trace.h"

/* The symbols of cuBLAS, cuDNN, CUTLASS and Tensile that say they compute in TF32. */
#define TF32_KERNELS "*tf32*|*tfloat32*|*tensorop_s1688gemm*|nvjet_sss*|*_S_MX_*|*xf32*"

/*
 * The function of a symbol, with the operation if that is a template's argument: "void
 * at::native::reduce_kernel<512, at::native::MeanOps<float>>(int)" gives "reduce_kernel<MeanOps>".
 */
struct short_string kernel_function(struct slice symbol);

/* The same, cut to fit a table. Many symbols may share one. */
struct short_string short_kernel_name(struct slice symbol);

/* A short name for each symbol of a trace's kernels, which no other has (distinct_names.c). */
struct kernel_names {
    struct names texts;
    uint32_t *of_symbol; /* beside the trace's names: a place in `texts`, or NONE for no kernel's */
};

/*
 * Fills a zeroed one, which must be freed whatever the result. Symbols with one short name get the
 * words that tell them apart, as in "elementwise<MulFunctor> [BFloat16]". False if memory ran out.
 */
bool kernel_names_make(const struct trace *trace, struct kernel_names *names);
void kernel_names_free(struct kernel_names *names);

/* `symbol` is any of the trace's names. One that is no kernel's is only shortened. */
struct short_string distinct_kernel_name(const struct kernel_names *names,
                                         const struct trace *trace, uint32_t symbol);

#endif
