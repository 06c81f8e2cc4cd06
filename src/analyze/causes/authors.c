/* Which functions and regions are the user's own, and so are theirs to change. */
#include "analyze/causes/causes.h"
#include "json/value.h"

/* These stand between a region and the function that is decorated with it. */
#define REGION_PLUMBING "contextlib.py*|torch/autograd/profiler.py*"

bool is_named_by_user(const struct structure *structure, const struct tree_node *node)
{
    const struct framework *framework = structure->trace->framework;
    return node->kind == NODE_REGION ? !kind_in(node->span_kind, RANGE_KINDS) &&
                                           (!framework || !framework->marks_own_insides)
                                     : node->name != NONE && node->location.source == node->name;
}

/* "vision" for "vision/ops.py(3): f", and nothing for a file without a directory. */
static struct slice package_of(struct slice frame)
{
    const char *slash = memchr(frame.at, '/', frame.size);
    return slash ? slice_between(frame.at, slash) : EMPTY_SLICE;
}

/* "ops.py" for JAX's "ops.py:3 f", and nothing for a frame that is written in another way. */
static struct slice bare_file_of(struct slice frame)
{
    const char *end = slice_find(frame, ".py:");
    return end && package_of(frame).size == 0 ? slice_between(frame.at, end + strlen(".py"))
                                              : EMPTY_SLICE;
}

/*
 * May a frame be a library's, though its file is in no list? JAX writes no directories, so only the
 * stack can tell. Once the user's code has called into a library, a frame below that is surely the
 * user's only if its file is also on the stack above.
 */
static bool is_within_library(const struct structure *structure, const struct tree_node *frame)
{
    struct slice file = bare_file_of(name_text(structure->trace, frame->name));
    bool is_within = false;
    for (uint32_t at = frame->parent; file.size > 0 && at != NONE;
         at = structure->nodes.items[at].parent) {
        const struct tree_node *node = &structure->nodes.items[at];
        if (node->kind != NODE_FUNCTION || node->location.source == NONE)
            continue;
        struct slice name = name_text(structure->trace, node->name);
        if (is_named_by_user(structure, node))
            is_within &= !slice_equal(file, bare_file_of(name));
        else
            is_within |=
                bare_file_of(name).size > 0 && !name_matches(name, REGION_PLUMBING "|profiler.py*");
    }
    return is_within;
}

/*
 * No list has every library, and PyTorch writes a library's frames just as those of the user's own
 * packages. So a frame in a package is surely the user's only if the program starts in that too.
 */
static bool is_users_frame(const struct structure *structure, const struct tree_node *frame)
{
    if (!is_named_by_user(structure, frame) || is_within_library(structure, frame))
        return false;
    uint32_t outermost = frame->name;
    for (uint32_t at = frame->parent; at != NONE; at = structure->nodes.items[at].parent)
        if (structure->nodes.items[at].location.source != NONE)
            outermost = structure->nodes.items[at].location.source;
    struct slice package = package_of(name_text(structure->trace, frame->name));
    return package.size == 0 ||
           slice_equal(package, package_of(name_text(structure->trace, outermost)));
}

/* The function that opened a region, or NULL without stacks. */
static const struct tree_node *opener_of(const struct structure *structure,
                                         const struct tree_node *region)
{
    for (uint32_t at = region->parent; at != NONE; at = structure->nodes.items[at].parent) {
        const struct tree_node *node = &structure->nodes.items[at];
        if (node->kind == NODE_FUNCTION && has_trait(structure, node->name, TRAIT_SOURCE_LINE) &&
            !name_matches(name_text(structure->trace, node->name), REGION_PLUMBING))
            return node;
    }
    return NULL;
}

/*
 * Whether a range of an outside profiler may be a library's, such as TensorRT's. Only its domain
 * tells, and that is not known in a brief measurement, which reads no arguments.
 */
static bool may_be_in_librarys_domain(const struct measurement *measurement,
                                      const struct tree_node *range)
{
    const struct trace *trace = measurement->trace;
    const struct names *sets = &trace->arguments.sets;
    return trace->profiler &&
           (measurement->options.is_brief || range->argument_set == LEFT_OUT_ARGUMENT_SET ||
            json_member(names_get(sets, range->argument_set), NVTX_DOMAIN).size > 0);
}

bool is_users_to_change(const struct measurement *measurement, const struct tree_node *node)
{
    const struct structure *structure = measurement->structure;
    if (node->kind != NODE_REGION)
        return is_users_frame(structure, node);
    const struct tree_node *opener = opener_of(structure, node);
    return is_named_by_user(structure, node) && !has_trait(structure, node->name, TRAIT_LIBRARY) &&
           !may_be_in_librarys_domain(measurement, node) &&
           (!opener || is_users_frame(structure, opener));
}

uint32_t library_caller(const struct structure *structure, uint32_t node)
{
    /* These only hand a call on to its operator. */
    const char *plumbing = "torch/nn/modules/*|torch/nn/functional.py*|torch/functional.py*|"
                           "torch/_*|torch/autograd/*|torch/utils/*|torch/optim/*|contextlib.py*";
    const int deepest = 16;
    for (int i = 0; node != NONE && i < deepest; i++) {
        const struct tree_node *at = &structure->nodes.items[node];
        if (at->phase == PHASE_BACKWARD || at->phase == PHASE_OPTIMIZER ||
            is_named_by_user(structure, at))
            return NONE;
        if (at->kind == NODE_FUNCTION && has_trait(structure, at->name, TRAIT_SOURCE_LINE) &&
            !name_matches(name_text(structure->trace, at->name), plumbing))
            return at->name;
        node = at->parent;
    }
    return NONE;
}
