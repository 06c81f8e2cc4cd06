#include "model/kind.h"

#include "json/number.h"

#define NAMED(text) .name = (text), .size = sizeof(text) - 1

/* The commonest first. */
static const struct category categories[] = {
    {NAMED("cpu_op"), KIND_OPERATOR},
    {NAMED("cuda_runtime"), KIND_RUNTIME, "Runtime"},
    {NAMED("python_function"), KIND_PYTHON},
    {NAMED("kernel"), KIND_KERNEL, "Kernel", .is_ambiguous = true},
    {NAMED("Runtime"), KIND_RUNTIME, .is_ambiguous = true},
    {NAMED("Kernel"), KIND_KERNEL, .is_ambiguous = true},
    {NAMED("Operator"), KIND_OPERATOR, .is_ambiguous = true},
    {NAMED("cuda_driver"), KIND_RUNTIME, "Runtime"},
    {NAMED("gpu_memcpy"), KIND_MEMCPY, "Memcpy"},
    {NAMED("gpu_memset"), KIND_MEMSET, "Memset"},
    {NAMED("user_annotation"), KIND_OPERATOR, .is_annotation = true},
    {NAMED("gpu_user_annotation"), KIND_GPU_ANNOTATION, .is_annotation = true},
    {NAMED("gpu_annotation"), KIND_GPU_ANNOTATION},
    {NAMED("Memcpy"), KIND_MEMCPY, .is_ambiguous = true},
    {NAMED("Memset"), KIND_MEMSET, .is_ambiguous = true},
    {NAMED("cpu_instant_event"), KIND_MEMORY},
    {NAMED("xpu_runtime"), KIND_RUNTIME, "Runtime"},
    {NAMED("xpu_driver"), KIND_RUNTIME, "Runtime"},
    {NAMED("Trace"), KIND_RECORDING, .is_ambiguous = true},
};

const struct category *category_find(struct slice name)
{
    static const struct category unknown = {0};
    const struct category *end = categories + COUNT_OF(categories);
    /* Unrolled, each comparison is with a constant. */
#pragma GCC unroll 32
    for (size_t i = 0; i < COUNT_OF(categories); i++)
        if (slice_equal(name, (struct slice){categories[i].name, categories[i].size}))
            return &categories[i];
    /* The plugin ignores case. */
    for (const struct category *category = categories; category < end; category++)
        if (name.size == category->size && slice_is_any_case(name, category->name))
            return category;
    return &unknown;
}

const char *collective_of(struct slice name)
{
    /* These say how the tensors are passed, not what is done with them. */
    static const char *const variant_suffixes[] = {"coalesced", "base",   "oop",   "tensor",
                                                   "into",      "single", "sparse"};
    static const char *const bare[] = {"broadcast", "reduce",        "allreduce",
                                       "allgather", "reducescatter", NULL};
    static const char *const known[] = {"broadcast", "reduce", "all_reduce", "all_gather",
                                        "reduce_scatter"};

    char letters[64];
    struct slice core = {letters, 0};
    for (size_t i = BACKEND_PREFIX_SIZE; i < name.size && core.size < sizeof letters; i++)
        if (name.at[i] != '_')
            letters[core.size++] = name.at[i];
    for (size_t i = 0; i < COUNT_OF(variant_suffixes); i++)
        slice_strip(&core, variant_suffixes[i]);
    if (slice_starts(core, "sparse"))
        core = slice_from(core, strlen("sparse"));
    int found = slice_index(core, bare);
    return found < 0 ? NULL : known[found];
}

enum kind kind_of_range(struct slice name)
{
    if (slice_starts(name, "aten::"))
        return KIND_OPERATOR;
    if (slice_starts(name, STEP_PREFIX))
        return KIND_STEP;
    if ((slice_starts(name, "enumerate(DataLoader)#") && slice_ends(name, ".__next__")) ||
        slice_starts(name, "enumerate(DataPipe)#"))
        return KIND_DATALOADER;
    if (slice_starts(name, "Optimizer."))
        return slice_starts(name, "Optimizer.step") ? KIND_OPTIMIZER_STEP : KIND_FRAMEWORK;
    if (slice_is(name, "DataParallel.forward") || slice_is(name, "DistributedDataParallel.forward"))
        return KIND_FRAMEWORK;
    if (slice_starts(name, "[pl][profile]"))
        return KIND_LIGHTNING_PROFILE;
    if (slice_starts(name, "[pl][module]"))
        return KIND_LIGHTNING_MODULE;
    if (slice_starts(name, "nccl:") || slice_starts(name, "gloo:"))
        return collective_of(name) ? KIND_COLLECTIVE : KIND_OTHER_COLLECTIVE;
    return KIND_OPERATOR;
}

bool is_launch_name(struct slice name)
{
    /* cudaLaunchKernel, cuLaunchKernelEx, hipExtModuleLaunchKernel, cudaGraphLaunch, ... */
    const char *launch = memchr(name.at, 'L', name.size);
    if (!launch)
        return false;
    struct slice rest = slice_between(launch, name.at + name.size);
    return slice_starts(rest, "LaunchKernel") || slice_starts(rest, "LaunchCooperative") ||
           slice_find(name, "GraphLaunch");
}

bool is_nccl_kernel_name(struct slice name)
{
    if (slice_starts(name, "void "))
        name = slice_from(name, strlen("void "));
    return slice_starts(name, "nccl") || slice_starts(name, "rccl") || slice_starts(name, "msccl");
}

bool is_compilation_name(struct slice name)
{
    return slice_is(name, "entire_frame_compile") || slice_starts(name, "_compile.compile_inner") ||
           slice_starts(name, "_compile.<locals>.compile_inner") ||
           slice_is(name, "_compile (dynamo_timed)");
}

bool step_number_of(struct slice name, int64_t *number)
{
    struct slice digits = slice_from(name, strlen(STEP_PREFIX));
    for (size_t i = 0; i < digits.size; i++)
        if (!is_digit(digits.at[i]) && (i > 0 || digits.at[i] != '-'))
            return false;
    return number_read_whole(digits, number);
}
