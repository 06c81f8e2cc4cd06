/* The categories and names that PyTorch's profiler writes, in every release's spelling. */
#ifndef IMPORT_KINETO_H
#define IMPORT_KINETO_H

#include "model/backends.h"
#include "model/frameworks.h"

#define STEP_PREFIX "ProfilerStep#"
/* The instant that stands for an allocation which failed. It has the args of "[memory]". */
#define OUT_OF_MEMORY "[OutOfMemory]"
/* The name of a kernel that a repair adds in place of a lost one. It is no work of the job's. */
#define PLACEHOLDER_KERNEL "(kernel not recorded)"
/* The category that a repair gives a step which TensorBoard must not see. */
#define IGNORED_STEP "ignored_step"

struct category {
    const char *name;
    size_t size;
    enum kind kind;       /* KIND_OPERATOR where the event's name decides */
    const char *old_name; /* torch 1.11's spelling, if this is a newer one */
    bool is_annotation;
    bool is_ambiguous; /* other tools use the word too */
    bool is_foreign;   /* TensorBoard's plugin has no use for it under any name */
    bool is_pattern;   /* it stands for many categories, such as all that end in "_runtime" */
};

/* Never NULL: a category that is not Kineto's has no name. */
const struct category *category_find(struct slice name);

/* The kind of an operator or annotation. */
enum kind kind_of_range(struct slice name);

/* For "nccl:..." or "gloo:...", the plugin's name for it, such as "all_gather"; or NULL. */
const char *collective_of(struct slice name);
#define BACKEND_PREFIX_SIZE (sizeof "nccl:" - 1)

/* Reads N from "ProfilerStep#N". */
bool step_number_of(struct slice name, int64_t *number);

#endif
