/* What sort of work each kernel does. The rows that say so are in kernel_classes.def. */
#ifndef ANALYZE_KERNEL_CLASSES_H
#define ANALYZE_KERNEL_CLASSES_H

#include "base/slice.h"

enum kernel_class {
    CLASS_MATMUL,
    CLASS_CONVOLUTION,
    CLASS_ATTENTION,
    CLASS_NORMALIZATION,
    CLASS_ELEMENTWISE,
    CLASS_REDUCTION,
    CLASS_EMBEDDING,
    CLASS_OPTIMIZER,
    CLASS_LAYOUT,
    CLASS_COMMUNICATION,
    CLASS_OTHER, /* copies and memsets too, which are no kernels */
    CLASS_COUNT,
};

/* The words of the JSON report, then NULL. */
extern const char *const kernel_class_names[CLASS_COUNT + 1];

/* For a kernel that does not communicate. `operation` launched it, and is empty if none is known.
 */
enum kernel_class class_of_kernel(struct slice symbol, struct slice operation);

#endif
