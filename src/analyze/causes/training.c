#include "analyze/causes/training.h"

#include "json/value.h"

/* Few machines have more free CPUs than this for each process. */
#define MOST_WORKERS 8

/* The classes of torch.optim that take fused=True, and the others that torch.compile can fuse. */
#define FUSABLE "Adam|AdamW|SGD|Adagrad"
#define COMPILABLE "RMSprop|NAdam|RAdam|Adamax|Adadelta|ASGD|Rprop"

/*
 * Over how many dimensions a convolution runs, or 0 if that is unknown. Its name says so, or else
 * the shape of its weight, which has two more dimensions for the channels.
 */
static size_t dimensions_of_convolution(const struct trace *trace, const struct tree_node *node)
{
    struct slice name = name_text(trace, node->name);
    if (name_matches(name, "aten::conv1d|aten::conv2d|aten::conv3d|aten::conv_transpose*d"))
        return slice_ends(name, "1d") ? 1 : slice_ends(name, "2d") ? 2 : 3;
    if (!slice_is(name, "aten::convolution") || node->argument_set == EMPTY_ARGUMENT_SET)
        return 0;
    struct slice shapes = shapes_in(names_get(&trace->arguments.sets, node->argument_set));
    size_t rank = 0;
    for (struct json_items sizes = json_items_of(json_element(shapes, 1)); json_next(&sizes);)
        rank++;
    return rank > 2 ? rank - 2 : 0;
}

static bool drops_attention_out(const struct structure *structure, const struct tree_node *node)
{
    return node->parent != NONE &&
           slice_is(name_text(structure->trace, node->name), "aten::dropout") &&
           slice_ends(name_text(structure->trace, structure->nodes.items[node->parent].name),
                      "attention_math");
}

fact_set facts_of_training(const struct structure *structure)
{
    fact_set facts = 0;
    VECTOR_EACH (const struct tree_node, node, &structure->nodes) {
        if (node->kind != NODE_OPERATOR)
            continue;
        size_t dimensions = dimensions_of_convolution(structure->trace, node);
        facts |= fact_if(drops_attention_out(structure, node), FACT(ATTENTION_DROPOUT));
        facts |= fact_if(dimensions == 1, FACT(CONV_1D)) | fact_if(dimensions == 2, FACT(CONV_2D)) |
                 fact_if(dimensions == 3, FACT(CONV_3D)) |
                 fact_if(name_matches(name_text(structure->trace, node->name),
                                      "aten::_fused_adam*|aten::_fused_sgd*|aten::_fused_adagrad*"),
                         FACT(FUSED_OPTIMIZER)) |
                 fact_if(name_matches(name_text(structure->trace, node->name),
                                      "aten::*embedding*_sparse_backward"),
                         FACT(SPARSE_GRADIENTS));
    }
    return facts;
}

/*
 * How many workers would hide the wait for a DataLoader? The wait is divided by the rest of the
 * step and rounded up, and one is added for slow batches. Beside 117 ms of other work, 44 ms of
 * loading give 1 + 1 workers, and 300 ms give 3 + 1.
 *
 * If the loader has workers already, the same number is the factor by which to multiply them. They
 * also load during the rest of the step, which the added one then accounts for.
 */
int workers_needed(const struct diagnosis *diagnosis, const struct cause *cause)
{
    /* Under --in the rest of the step is not measured, so this is the least that may do. */
    if (diagnosis->measurement->structure->steps->is_narrowed)
        return 2;
    double steady_time = 0;
    VECTOR_EACH (const struct cause, each, &diagnosis->causes)
        steady_time += each->steady;
    return (int)MIN(ceil(cause->steady / MAX(steady_time - cause->steady, 1)), MOST_WORKERS) + 1;
}

/* A subtree is a contiguous range of the tree's pre-order walk, starting with its root. */
#define EACH_NODE_IN(inner, measurement, node)                                                  \
    for (uint32_t rank_ = (measurement)->tree.nodes[node].rank, inner;                          \
         rank_ < (measurement)->tree.nodes[node].rank + (measurement)->tree.nodes[node].size && \
         ((inner) = (measurement)->tree.walk[rank_], true);                                     \
         rank_++)

/* Only the fetcher of an iterable dataset calls next(). */
static bool iterates_over_dataset(const struct measurement *measurement, uint32_t loader)
{
    const struct tree_node *nodes = measurement->structure->nodes.items;
    EACH_NODE_IN(inner, measurement, loader)
    if (inner != loader &&
        slice_is(name_text(measurement->trace, nodes[inner].name), "<built-in function next>") &&
        name_matches(name_text(measurement->trace, nodes[nodes[inner].parent].name),
                     "*/_utils/fetch.py(*): fetch"))
        return true;
    return false;
}

fact_set facts_of_loader(const struct diagnosis *diagnosis, const struct cause *cause)
{
    uint32_t node = cause->largest->node;
    if (cause->key.kind != CAUSE_INPUT || node == NONE)
        return 0;
    return fact_if(iterates_over_dataset(diagnosis->measurement, node), FACT(ITERABLE)) |
           fact_if(workers_needed(diagnosis, cause) > MOST_WORKERS, FACT(TOO_MANY_WORKERS));
}

struct slice optimizer_class(const struct trace *trace, const struct cause *cause)
{
    struct slice name = shown_name(trace, cause->places[PLACE_REGION].name);
    if (!name_matches(name, "Optimizer.step#*.step"))
        return EMPTY_SLICE;
    name = slice_from(name, strlen("Optimizer.step#"));
    slice_strip(&name, ".step");
    return name;
}

/* Whether a node lies in an optimizer's step that launches no kernel. It may copy. */
static bool lies_in_update_on_host(const struct measurement *measurement, uint32_t node)
{
    const struct tree_node *nodes = measurement->structure->nodes.items;
    while (node != NONE && nodes[node].span_kind != KIND_OPTIMIZER_STEP)
        node = nodes[node].parent;
    if (node == NONE)
        return false;
    EACH_NODE_IN(inner, measurement, node)
    if (kind_in(nodes[inner].span_kind, LAUNCH_KINDS))
        return false;
    return true;
}

fact_set facts_of_optimizer(const struct evidence *evidence, const struct cause *cause)
{
    const struct measurement *measurement = evidence->diagnosis->measurement;
    struct slice region = name_text(measurement->trace, cause->places[PLACE_REGION].name);
    struct slice class = optimizer_class(measurement->trace, cause);
    /* Lightning runs the whole step inside Optimizer.step, so the region alone does not tell. */
    bool updates =
        class.size > 0 &&
        evidence->optimizer_time[cause - evidence->diagnosis->causes.items] > cause->time / 2;
    if (!updates)
        return fact_if(slice_starts(region, "Optimizer.zero_grad"), FACT(IN_ZERO_GRAD));
    /* Neither a fused nor a compiled update takes sparse gradients. */
    bool is_dense = !(evidence->facts & FACT(SPARSE_GRADIENTS));
    return fact_if(is_dense && name_matches(class, FUSABLE), FACT(FUSABLE)) |
           fact_if(slice_is(class, "AdamW"), FACT(ADAMW)) |
           fact_if(is_dense && name_matches(class, COMPILABLE), FACT(COMPILABLE)) |
           fact_if(lies_in_update_on_host(measurement, cause->largest->node), FACT(HOST_UPDATE));
}
