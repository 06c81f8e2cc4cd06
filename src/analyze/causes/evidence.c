#include "analyze/causes/evidence.h"

#include "analyze/causes/settings.h"
#include "analyze/causes/training.h"
#include "derive/edges.h"

/* The names of kernels show their precision, in the words of cuBLAS, cuDNN, CUTLASS and Tensile. */
#define REDUCED_PRECISION                                                                      \
    "*bf16*|*BFloat16*|*bfloat16*|*f16*|*fp16*|*Half*|*__half*|*fp8*|*Float8*|*e4m3*|*hgemm*|" \
    "*h884*|*h1688*|*h16816*|*_BBS_*|*_HHS_*|*_HB_*|*_F8*|*int8*|*_i8*"
#define FULL_PRECISION \
    "*sgemm*|*scudnn*|*f32f32*|*_SB_*|*_S_B_*|*_fp32*|*<float,*|*<float>*|*cgemm*|" TF32_KERNELS
/* cuDNN's kernels between NCHW and NHWC, and MIOpen's. */
#define LAYOUT_KERNELS "*chw*|*CHW*|batched_transpose_*"

/* A kernel is far from the peak below this share of it. */
#define FAR_FROM_PEAK 0.3
#define NEARLY_ALL 0.9

#define HEAVY_CLASSES (BIT(CLASS_MATMUL) | BIT(CLASS_CONVOLUTION) | BIT(CLASS_ATTENTION))

/* The first letter of "tst" in nvjet_tst_... is the inputs' type. cuBLAS 13 has nvjet_sm90_tst_...
 */
static bool has_reduced_precision(struct slice kernel)
{
    if (!slice_starts(kernel, "nvjet_"))
        return !name_matches(kernel, TF32_KERNELS) && name_matches(kernel, REDUCED_PRECISION);
    struct slice word;
    slice_split(&kernel, '_', &word);
    if (slice_starts(kernel, "sm"))
        slice_split(&kernel, '_', &word);
    return !name_matches(kernel, TF32_KERNELS) && name_matches(kernel, "t*|h*|q*");
}

static const struct span *sample_of(const struct trace *trace, const struct cause *cause)
{
    return cause->largest->span == NONE ? NULL : &trace->spans.items[cause->largest->span];
}

size_t count_graph_breaks(const struct structure *structure)
{
    size_t count = 0;
    VECTOR_EACH (const struct tree_node, node, &structure->nodes) {
        if (node->parent == NONE || !has_trait(structure, node->name, TRAIT_COMPILED_REGION))
            continue;
        const struct location *outer = &structure->nodes.items[node->parent].location;
        count += has_trait(structure, outer->operation, TRAIT_COMPILED_REGION) ||
                 has_trait(structure, outer->region, TRAIT_COMPILED_REGION);
    }
    return count;
}

/* PyTorch follows only the thread that started the profiler, and CUPTI sees the calls of all. */
static bool launches_from_unfollowed_thread(const struct structure *structure)
{
    const struct trace *trace = structure->trace;
    const kind_set followed = OPERATOR_KINDS | PYTHON_KINDS | KIND_BIT(KIND_STEP);
    size_t unfollowed = 0;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops) {
        const struct span *launch = launch_of(trace, work_span(trace, work));
        const struct thread *thread =
            launch ? thread_of_track(&structure->threads, launch->track) : NULL;
        unfollowed += thread && !(thread->kinds & followed) && !operator_of(structure, launch);
    }
    return trace_framework(trace)->is_eager && (structure->kinds & followed) &&
           unfollowed > trace->device_ops.count / 2;
}

static fact_set facts_of_operators(struct evidence *evidence)
{
    const struct trace *trace = evidence->diagnosis->measurement->trace;
    const struct structure *structure = evidence->diagnosis->measurement->structure;
    fact_set facts = 0;
    bool has_batched_matmul = false;
    bool has_softmax = false;
    bool has_fused_attention = false;
    for (uint32_t i = 0; i < trace->names.ends.count; i++) {
        struct slice name = name_text(trace, i);
        facts |= fact_if(has_trait(structure, i, TRAIT_COMPILED_REGION), FACT(COMPILED)) |
                 fact_if(name_matches(name, "cuMemMap|cuMemUnmap"), FACT(EXPANDABLE));
        facts |=
            fact_if(trace->profiler && !structure->steps->has_markers &&
                        !structure->steps->is_narrowed && has_trait(structure, i, TRAIT_STARTS_UP),
                    FACT(HOLDS_START_UP));
        if (!slice_starts(name, "aten::"))
            continue;
        facts |= fact_if(slice_ends(name, "attention_math"), FACT(MATH_ATTENTION));
        has_batched_matmul |= name_matches(name, "aten::bmm|aten::baddbmm");
        has_softmax |= slice_is(name, "aten::_softmax");
        /* The last is the fast path of PyTorch's own layers, which calls bmm and softmax itself. */
        has_fused_attention |=
            name_matches(name, "*flash_attention*|*efficient_attention*|*cudnn_attention*|"
                               "aten::_native_multi_head_attention");
    }
    evidence->has_separate_attention = has_batched_matmul && has_softmax && !has_fused_attention;
    return facts;
}

/*
 * Why does the job free device memory? The place of the calls tells. empty_cache() frees outside
 * any operator, and counts as a habit if that happens in more than one step. Autograd's engine
 * drops each gradient after use, which reaches the driver only if the allocator's cache is off.
 */
static fact_set facts_of_frees(const struct measurement *measurement)
{
    const struct structure *structure = measurement->structure;
    const struct trace *trace = measurement->trace;
    const struct span *first_outside = NULL;
    size_t in_engine = 0;
    bool recurs = false;
    VECTOR_EACH (const struct runtime_call, each, &trace->calls) {
        const struct span *call = call_span(trace, each);
        if ((call->flags & SPAN_VOID) || !span_has_trait(structure, call, TRAIT_FREES_MEMORY))
            continue;
        const struct span *operation = operator_of(structure, call);
        if (operation) {
            in_engine +=
                slice_starts(name_text(trace, span_name(trace, operation)), "autograd::engine::");
        } else if (step_of(structure, call)) {
            first_outside = first_outside ? first_outside : call;
            recurs |= step_of(structure, call) != step_of(structure, first_outside);
        }
    }
    return fact_if(in_engine > measurement->steps.count, FACT(UNCACHED)) |
           fact_if(recurs, FACT(EMPTIES_CACHE));
}

static fact_set facts_of_kernels(struct evidence *evidence)
{
    const struct measurement *measurement = evidence->diagnosis->measurement;
    fact_set facts = 0;
    VECTOR_EACH (const struct cause, cause, &evidence->diagnosis->causes) {
        if (cause->key.kind != CAUSE_KERNEL)
            continue;
        enum kernel_class class = work_class(measurement, sample_of(measurement->trace, cause));
        struct slice name = name_text(measurement->trace, cause->key.name);
        facts |= fact_if((BIT(class) & HEAVY_CLASSES) && has_reduced_precision(name),
                         FACT(REDUCED_PRECISION));
        evidence->has_separate_attention &=
            class != CLASS_ATTENTION || cause->time < LARGE_SHARE * measurement->measured->window;
    }
    return facts;
}

/* Built-in functions count for their caller, and an operator's calls for the operator. */
static double own_time_of(const struct measurement *measurement, uint32_t node)
{
    const struct structure *structure = measurement->structure;
    double own = measurement->tree.nodes[node].time;
    EACH_CHILD (child, &measurement->tree, node) {
        const struct tree_node *inner = &structure->nodes.items[child];
        bool is_built_in =
            inner->kind == NODE_FUNCTION && !has_trait(structure, inner->name, TRAIT_SOURCE_LINE);
        const struct node_sums *sums = &measurement->tree.nodes[child];
        own -= is_built_in || inner->kind == NODE_CALL ? sums->children : sums->time;
    }
    return own;
}

static bool add_up_nodes(struct evidence *evidence)
{
    const struct diagnosis *diagnosis = evidence->diagnosis;
    const struct measurement *measurement = diagnosis->measurement;
    const struct structure *structure = measurement->structure;
    const struct attribution **first_of_node =
        calloc(structure->nodes.count + 1, sizeof(const struct attribution *));
    evidence->spans_time = calloc(diagnosis->causes.count + 1, sizeof *evidence->spans_time);
    evidence->own_time = calloc(diagnosis->causes.count + 1, sizeof *evidence->own_time);
    evidence->optimizer_time =
        calloc(diagnosis->causes.count + 1, sizeof *evidence->optimizer_time);
    bool ok =
        first_of_node && evidence->optimizer_time && evidence->spans_time && evidence->own_time;
    VECTOR_EACH (const struct attribution, attribution, &diagnosis->attributions) {
        uint32_t node = named_node(structure, attribution);
        if (ok && node != NONE && !first_of_node[node] && !attribution->key.once &&
            (BIT(attribution->key.kind) & HOST_WORK_CAUSES))
            first_of_node[node] = attribution;
        if (ok && attribution->node != NONE &&
            structure->nodes.items[attribution->node].phase == PHASE_OPTIMIZER)
            evidence->optimizer_time[attribution->cause] += attribution->time;
    }
    for (uint32_t node = 0; ok && node < structure->nodes.count; node++) {
        if (!first_of_node[node])
            continue;
        uint32_t cause = first_of_node[node]->cause;
        uint32_t parent = structure->nodes.items[node].parent;
        /* What calls itself, as aten::sort does, has the inner call's time in the outer one's. */
        if (parent == NONE || !first_of_node[parent] || first_of_node[parent]->cause != cause)
            evidence->spans_time[cause] += measurement->tree.nodes[node].time;
        evidence->own_time[cause] += own_time_of(measurement, node);
    }
    free((void *)first_of_node);
    return ok;
}

bool evidence_gather(const struct diagnosis *diagnosis, struct evidence *evidence)
{
    const struct measurement *measurement = diagnosis->measurement;
    const struct structure *structure = measurement->structure;
    const struct trace *trace = measurement->trace;
    evidence->diagnosis = diagnosis;
    evidence->facts = facts_of_operators(evidence);
    evidence->facts |=
        facts_of_kernels(evidence) | fact_if(structure->kinds & OPERATOR_KINDS, FACT(OPERATORS)) |
        fact_if(structure->kinds & KIND_BIT(KIND_PYTHON), FACT(STACKS)) |
        fact_if(launches_from_unfollowed_thread(structure), FACT(UNFOLLOWED_THREAD)) |
        fact_if(measurement->steps.count > 1, FACT(SEVERAL_STEPS)) |
        fact_if(trace_framework(trace)->has_servers && trace->iterations.count > 0, FACT(SERVER)) |
        fact_if(measurement->options.has_other_files, FACT(OTHER_RANKS)) |
        fact_if(trace_backend(trace)->graphs, FACT(CAN_GRAPH)) |
        fact_if(structure->kinds & KIND_BIT(KIND_GRAPH_LAUNCH), FACT(GRAPHS)) |
        fact_if(structure->kinds & CAPTURE_KINDS, FACT(CAPTURE)) |
        fact_if(structure->kinds & KERNEL_KINDS, FACT(BESIDE_DEVICE)) |
        facts_of_training(structure) | facts_of_front_end(trace) | facts_of_frees(measurement) |
        fact_if(count_graph_breaks(structure) > 0, FACT(GRAPH_BREAKS));
    return add_up_nodes(evidence);
}

void evidence_free(struct evidence *evidence)
{
    free(evidence->spans_time);
    free(evidence->own_time);
    free(evidence->optimizer_time);
}

static fact_set facts_of_copy(const struct trace *trace, const struct span *copy)
{
    struct copy_route route = route_of_copy(trace, copy);
    return fact_if(route.is_pageable, FACT(PAGEABLE)) | fact_if(route.to_host, FACT(TO_HOST));
}

static fact_set facts_of_call(const struct structure *structure, const struct span *call)
{
    const struct trace *trace = structure->trace;
    if (span_has_trait(structure, call, TRAIT_FREES_MEMORY) && !operator_of(structure, call))
        return FACT(EMPTIES_CACHE);
    if (!span_is(call, CALL_KINDS) || span_is(call, LAUNCH_KINDS) ||
        !trace->calls.items[call->call].has_work)
        return 0;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops)
        if (work->launch == span_position(trace, call))
            return facts_of_copy(trace, work_span(trace, work));
    return 0;
}

static fact_set facts_of_kernel(const struct measurement *measurement, const struct span *kernel,
                                struct slice operation)
{
    struct slice name = name_text(measurement->trace, span_name(measurement->trace, kernel));
    uint32_t class = BIT(work_class(measurement, kernel));
    const float *shares = measurement->shares_of_peak;
    return fact_if((class & (BIT(CLASS_MATMUL) | BIT(CLASS_CONVOLUTION))) &&
                       name_matches(name, FULL_PRECISION),
                   FACT(32_BIT_MATH)) |
           fact_if(class == BIT(CLASS_LAYOUT) &&
                       (name_matches(name, LAYOUT_KERNELS) || slice_find(operation, "convolution")),
                   FACT(CONVERTS_LAYOUT)) |
           fact_if(class & (BIT(CLASS_ELEMENTWISE) | BIT(CLASS_REDUCTION)), FACT(POINTWISE)) |
           fact_if((class & HEAVY_CLASSES) && shares &&
                       shares[kernel->device_op] < (float)FAR_FROM_PEAK,
                   FACT(FAR_FROM_PEAK));
}

/*
 * Whether a frame of a JAX job calls nothing but dispatches and waits. Its own time is then no
 * proof of slow Python: it may be a wait, or the freeing of arrays, since neither leaves a frame.
 */
static bool only_dispatches(const struct measurement *measurement, uint32_t frame)
{
    const struct structure *structure = measurement->structure;
    EACH_CHILD (child, &measurement->tree, frame) {
        uint32_t name = structure->nodes.items[child].name;
        if (!has_trait(structure, name, TRAIT_WAITS_FOR_RESULT) &&
            !has_trait(structure, name, TRAIT_RUNS_PROGRAM) &&
            !name_matches(name_text(structure->trace, name),
                          JAX_DISPATCH "|Wait for * holds|PythonRefManager::*"))
            return false;
    }
    return loop_dispatches(structure->trace) && measurement->tree.nodes[frame].size > 1;
}

static fact_set facts_of_node(const struct evidence *evidence, const struct cause *cause)
{
    const struct measurement *measurement = evidence->diagnosis->measurement;
    const struct structure *structure = measurement->structure;
    uint32_t number = named_node(structure, cause->largest);
    if (number == NONE)
        return 0;
    const struct tree_node *node = &structure->nodes.items[number];
    size_t position = (size_t)(cause - evidence->diagnosis->causes.items);
    bool is_own = cause->inner > 0 || !(BIT(cause->key.kind) & HOST_WORK_CAUSES) ||
                  evidence->own_time[position] >= NEARLY_ALL * evidence->spans_time[position];
    return fact_if(is_own, FACT(OWN_TIME)) |
           fact_if(is_users_to_change(measurement, node) && !only_dispatches(measurement, number),
                   FACT(USERS)) |
           fact_if(measurement->tree.nodes[number].device_total > 0, FACT(LAUNCHES));
}

fact_set facts_of_cause(const struct evidence *evidence, const struct cause *cause)
{
    const struct measurement *measurement = evidence->diagnosis->measurement;
    const struct structure *structure = measurement->structure;
    const struct trace *trace = measurement->trace;
    const struct span *sample = sample_of(trace, cause);
    struct slice operation = name_text(trace, cause->places[PLACE_OPERATOR].name);
    bool is_attention = evidence->has_separate_attention &&
                        name_matches(operation, "aten::bmm|aten::baddbmm|aten::_softmax*");
    fact_set facts =
        evidence->facts | facts_of_node(evidence, cause) | fact_if(cause->key.once, FACT(ONCE)) |
        fact_if(cause->key.awaiting != AWAITING_HOST, FACT(QUEUED)) |
        fact_if(cause->key.awaiting == AWAITING_GRAPH, FACT(IN_GRAPH)) |
        fact_if(is_spread(cause), FACT(SPREAD)) |
        fact_if(has_trait(structure, cause->key.name, TRAIT_WAITS_FOR_RESULT), FACT(WAITS)) |
        fact_if(cause->largest->longest <= cause->time / 2, FACT(RECURS)) |
        facts_of_loader(evidence->diagnosis, cause) | facts_of_optimizer(evidence, cause) |
        fact_if(is_attention, FACT(UNFUSED_ATTENTION));
    if (cause->key.kind == CAUSE_KERNEL)
        return facts | facts_of_kernel(measurement, sample, operation);
    if (cause->key.kind == CAUSE_COPY)
        return facts | facts_of_copy(trace, sample);
    return facts | (cause->key.kind == CAUSE_CALL ? facts_of_call(structure, sample) : 0);
}
