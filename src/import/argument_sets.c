#include "import/argument_sets.h"

/* Numbers that differ from one event to the next, and would give each a set of its own. */
static const char *const ids[] = {
    /* Kineto's. */
    "External id", "external id", "correlation", "Ev Idx", "Sequence number", "Record function id",
    "Python id", "Python parent id", "queued", "submitted", "wait_on_cuda_event_record_corr_id",
    /* Those of traces converted from Nsight Systems. */
    "correlationId", "start_ns", "end_ns",
    /* TensorFlow's and XLA's. */
    "correlation_id", "scope_range_id", "group_id", "device_offset_ps", "device_duration_ps",
    "run_id", "flow", "element_id", "_p", "_pt", "_c", "_ct", "_r", NULL};

static const char *const measured[] = {
    /* Of PyTorch's operators. */
    "Input Dims", "Input dims", "Input type", "Input Strides", "Concrete Inputs", "kernel_flop",
    "kernel_num_gb",
    /* ROCm names the kernel in its launch, which is all that a graph's capture has of it. */
    "kernel",
    /* It shows whether the kernel of a graph ran on the same sizes as an eager one. */
    "grid",
    /* It shows that a range is a library's. */
    NVTX_DOMAIN,
    /* Cuspy says only here what a copy is. */
    "copy kind", "src kind", "dst kind",
    /* Of XLA's operations. */
    "flops", "model_flops", "bytes_accessed", "hlo_category", "hlo_op", "tf_op", "source",
    "shape_with_layout", NULL};

bool is_chosen_argument(enum argument_choice choice, struct slice key)
{
    if (choice == ARGUMENTS_ALL)
        return slice_index(key, ids) < 0;
    return choice == ARGUMENTS_MEASURED && slice_index(key, measured) >= 0;
}

bool argument_set_finish(struct argument_sets *sets, const struct builder *builder, uint64_t hash,
                         struct new_span *span)
{
    struct buffer *text = &sets->text;
    span->argument_set = EMPTY_ARGUMENT_SET;
    if (text->size > 0) {
        text->data[0] = '{';
        buffer_putc(text, '}');
        span->argument_set = arguments_add_set(&builder->trace->arguments, buffer_slice(text));
    }
    if (text->failed || span->argument_set == NONE)
        return false;
    return sets->by_hash.count >= MAX_ARGUMENT_SETS ||
           map_put(&sets->by_hash, hash, span->argument_set);
}

void argument_sets_free(struct argument_sets *sets)
{
    map_free(&sets->by_hash);
    buffer_free(&sets->text);
}
