/* What an event is, in every era's spelling. */
#ifndef MODEL_KIND_H
#define MODEL_KIND_H

#include "json/event.h"

/* Of two spans with the same extent, the one of the earlier kind counts as the outer. */
enum kind {
    KIND_OTHER,
    KIND_RECORDING, /* Kineto's span over the whole recording */
    KIND_STEP,
    KIND_OPERATOR,
    KIND_DATALOADER,
    KIND_OPTIMIZER_STEP,
    KIND_FRAMEWORK, /* other ranges that the plugin has a use for, such as Optimizer.zero_grad */
    KIND_LIGHTNING_PROFILE,
    KIND_LIGHTNING_MODULE,
    KIND_COLLECTIVE,       /* one that the plugin knows, or a synonym of one */
    KIND_OTHER_COLLECTIVE, /* all_to_all, send, recv, barrier */
    KIND_PYTHON,
    KIND_MODULE,
    KIND_GPU_ANNOTATION,
    KIND_RUNTIME,
    KIND_LAUNCH, /* a runtime call that should have a kernel */
    KIND_KERNEL,
    KIND_NCCL_KERNEL,
    KIND_MEMCPY,
    KIND_MEMSET,
    KIND_MEMORY,
};

/* Sets of kinds. */
#define RANGE_KINDS (BIT(KIND_DATALOADER) | BIT(KIND_OPTIMIZER_STEP) | BIT(KIND_FRAMEWORK))
#define LIGHTNING_KINDS (BIT(KIND_LIGHTNING_PROFILE) | BIT(KIND_LIGHTNING_MODULE))
#define COLLECTIVE_KINDS (BIT(KIND_COLLECTIVE) | BIT(KIND_OTHER_COLLECTIVE))
#define OPERATOR_KINDS (BIT(KIND_OPERATOR) | RANGE_KINDS | COLLECTIVE_KINDS)
#define PYTHON_KINDS (BIT(KIND_PYTHON) | BIT(KIND_MODULE))
#define CALL_KINDS (BIT(KIND_RUNTIME) | BIT(KIND_LAUNCH))
#define KERNEL_KINDS (BIT(KIND_KERNEL) | BIT(KIND_NCCL_KERNEL))
#define DEVICE_KINDS (KERNEL_KINDS | BIT(KIND_MEMCPY) | BIT(KIND_MEMSET))

#define STEP_PREFIX "ProfilerStep#"

struct category {
    const char *name;
    size_t size;
    enum kind kind;       /* KIND_OPERATOR where the event's name decides */
    const char *old_name; /* torch 1.11's spelling, if this is a newer one */
    bool is_annotation;
    bool is_ambiguous; /* other tools use the word too */
};

/* Never NULL: a category that is not Kineto's has no name. */
const struct category *category_find(struct slice name);

/* The kind of an operator or annotation. */
enum kind kind_of_range(struct slice name);
bool is_launch_name(struct slice name);
bool is_nccl_kernel_name(struct slice name);
/* Whether a range is torch.compile at work, rather than the code that it compiled. */
bool is_compilation_name(struct slice name);

/* The plugin's name for the collective of "nccl:..." or "gloo:...", such as "all_gather"; or NULL.
 */
const char *collective_of(struct slice name);
#define BACKEND_PREFIX_SIZE (sizeof "nccl:" - 1)

/* Reads N from "ProfilerStep#N". */
bool step_number_of(struct slice name, int64_t *number);

#endif
