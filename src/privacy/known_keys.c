#include "privacy/known_keys.h"

#include <inttypes.h>

#include "base/map.h"
#include "privacy/keys.h"

/* The members that an object is known to have. Each list ends with NULL, and may be missing. */
struct known_key {
    const char *const *texts;   /* that hold any text */
    const char *const *figures; /* that hold numbers, which some profilers put in quotes */
    const struct known_object {
        const char *key;
        const struct known_key *known;
    } * objects;
    const struct known_key *others; /* what holds for every other member, or NULL */
    const char *const *ids;         /* that link events, whatever they are made of */
};

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define OBJECTS(...) ((const struct known_object[]){__VA_ARGS__, {NULL}})

/* These have no members, and are told apart by their addresses. */
static const struct known_key any_text = {0};
static const struct known_key figures = {0};
static const struct known_key id = {0};
static const struct known_key fixed_word = {0};
static const struct known_key parsed_lines = {0};

/* The Trace Event Format's units of time, and the colours that chrome://tracing knows. */
static const char *const fixed_words[] = {"ms",
                                          "us",
                                          "ns",
                                          "thread_state_uninterruptible",
                                          "thread_state_iowait",
                                          "thread_state_running",
                                          "thread_state_runnable",
                                          "thread_state_sleeping",
                                          "thread_state_unknown",
                                          "background_memory_dump",
                                          "light_memory_dump",
                                          "detailed_memory_dump",
                                          "vsync_highlight_color",
                                          "generic_work",
                                          "good",
                                          "bad",
                                          "terrible",
                                          "black",
                                          "grey",
                                          "white",
                                          "yellow",
                                          "olive",
                                          "rail_response",
                                          "rail_animation",
                                          "rail_idle",
                                          "rail_load",
                                          "startup",
                                          "heap_dump_stack_frame",
                                          "heap_dump_object_type",
                                          "heap_dump_child_node_arrow",
                                          "cq_build_running",
                                          "cq_build_passed",
                                          "cq_build_failed",
                                          "cq_build_abandoned",
                                          "cq_build_attempt_runnig",
                                          "cq_build_attempt_running",
                                          "cq_build_attempt_passed",
                                          "cq_build_attempt_failed",
                                          NULL};

static const struct known_key device = {
    .texts = KEYS("name"),
    .figures = KEYS("id", "totalGlobalMem", "computeMajor", "computeMinor", "numSms",
                    "maxSharedMemoryPerMultiProcessor"),
};

static const struct known_key process_group = {
    .texts = KEYS("pg_name", "pg_desc", "backend_config"),
    .figures = KEYS("pg_size", "ranks", "uid"),
};

static const struct known_key distributed_info = {
    .texts = KEYS("backend", "nccl_version"),
    .figures = KEYS("rank", "world_size", "pg_count"),
    .objects = OBJECTS({"pg_config", &process_group}),
};

/* The Trace Event Format keeps stacks in the header, each frame under its id. */
static const struct known_key stack_frame = {.texts = KEYS("name", "category", "parent")};
static const struct known_key stack_frames = {.others = &stack_frame};
static const struct known_key sample = {
    .texts = KEYS("name", "sf", "tid"),
    .figures = KEYS("cpu", "ts", "weight"),
};

const struct known_key known_header = {
    .texts = KEYS("Framework", "host_name", "translatedFrom", "profilerWarnings",
                  /* Kineto's log, which tells of events that it lost. */
                  "INFO", "WARNING", "ERROR"),
    .figures = KEYS("schemaVersion", "baseTimeNanoseconds", "profile_memory", "record_shapes",
                    "with_flops", "with_modules", "with_stack", "cuda_driver_version",
                    "cuda_runtime_version", "cupti_version", "hip_driver_version",
                    "hip_runtime_version", "roctracer_version", "rocprofiler-sdk_version"),
    .objects = OBJECTS({"deviceProperties", &device}, {"distributedInfo", &distributed_info},
                       {"stackFrames", &stack_frames}, {"samples", &sample},
                       {"displayTimeUnit", &fixed_word}, {"systemTraceEvents", &parsed_lines}),
};

const struct known_key known_record = {.texts = KEYS("options")};

/* clang-format off */
static const struct known_key arguments = {
    .ids = KEYS(
        "External id", "external id", "correlation", "device", "stream", "Python id",
        "Python parent id", "Python module id"),
    .texts = KEYS(
        /* PyTorch's operators and functions, and Inductor's kernels. */
        "Input type", "Concrete Inputs", "Call stack", "CallFrom", "Module Hierarchy", "Trace name",
        "kernel_backend", "kernel_hash", "kernel_kwargs", "kernel_name",
        /* Its collectives. */
        "Collective name", "dtype", "Process Group Name", "Process Group Description",
        /* Launches, copies and waits, under CUDA, ROCm, MTIA and XPU. */
        "kernel", "Kernel", "grid", "kind", "copy kind", "src kind", "dst kind", "cuda_sync_kind",
        "direction", "mem size",
        /* TensorFlow's and XLA's operations. */
        "long_name", "step_name", "tf_op", "eager_op", "hlo_op", "hlo_module", "hlo_category",
        "deduplicated_name", "kernel_type", "kernel_details", "memcpy_details", "shape",
        "shape_with_layout", "source", "allocator_name", "tf_function_call",
        /* The stages of tf.data. */
        "_ipl_stage_name", "algorithm", "autotune_mode", "ram_usage_megabytes", "types",
        /* ONNX Runtime's nodes. */
        "op_name", "provider",
        /* What a repair adds, or moves here from the event. */
        "inferred from", "original name", "original pid", "original tid", "original dur"),
    .figures = KEYS(
        /* PyTorch's operators and memory. */
        "Input Dims", "Input dims", "Input Strides", "Sequence number", "Fwd thread id", "Ev Idx", "NVTX domain",
        "Record function id", "Op count", "Addr", "Bytes", "Device Id", "Device Type",
        "Total Allocated", "Total Reserved", "kernel_flop", "kernel_num_gb", "num_stages",
        "num_warps",
        /* Its collectives. */
        "In msg nelems", "Out msg nelems", "In msg size", "Out msg size", "In split size",
        "Out split size", "Group size", "Global rank start", "Global rank stride",
        "Process Group Ranks", "Rank", "rank", "Src Rank", "Dst Rank", "Seq",
        "Input Tensors start", "Output Tensors start",
        /* Work on a device. */
        "block", "blocks per SM", "warps per SM", "est. achieved occupancy %",
        "registers per thread", "shared memory", "memory bandwidth (GB/s)", "bytes", "size", "src",
        "dst", "ptr", "cbid", "context", "queued", "finished", "graph id", "graph node id",
        "stream_id", "row", "column", "wait_on_stream", "wait_on_cuda_event_id",
        "wait_on_cuda_event_record_corr_id",
        /* TensorFlow's and XLA's. */
        "_r", "_p", "_pt", "_c", "_ct", "id", "parent_id", "step_num", "step_id", "group_id",
        "iter_num", "epoch_num", "run_id", "correlation_id", "scope_range_id", "element_id", "flow",
        "program_id", "device_id", "device_ordinal", "replica_id", "queue_id", "device_offset_ps",
        "device_duration_ps", "flops", "model_flops", "bytes_accessed", "raw_bytes_accessed",
        "bytes_allocated", "bytes_reserved", "bytes_available", "peak_bytes_in_use",
        "requested_bytes", "allocation_bytes", "addr", "fragmentation", "is_eager", "is_func",
        "tracing_count",
        /* The settings of tf.data. */
        "autotune", "batch_size", "buffer_limit", "buffer_size", "buffered_bytes_MB",
        "buffered_elements", "cpu_budget", "drop_remainder", "element_size", "interleave_depth",
        "intra_op_parallelism", "max_batch_results", "parallelism", "ram_budget_bytes",
        "ram_budget_megabytes", "shapes", "threadpool_size", "warm_start",
        /* ONNX Runtime's nodes. */
        "node_index", "activation_size", "parameter_size", "output_size"),
};
/* clang-format on */

/* Metadata names a process or a thread, and a viewer draws each argument of a counter. */
static const struct known_key naming_arguments = {
    .texts = KEYS("name", "labels", "original pid", "original tid"),
    .figures = KEYS("sort_index"),
};
static const struct known_key metadata_arguments = {
    .texts = KEYS("original pid", "original tid"),
    .figures = KEYS("sort_index"),
};
static const struct known_key counter_arguments = {.others = &figures};

static const struct known_key scoped_id = {.ids = KEYS("local", "global")};
static const char *const event_texts[] = {"cat", "name", "pid", "tid", "sf", "esf", NULL};
static const char *const event_ids[] = {"id", "bind_id", "scope", NULL};
static const char *const event_figures[] = {
    "ts", "dur", "tts", "tdur", "stack", "estack", "flow_in", "flow_out", "use_async_tts", NULL};

#define EVENT_WITH(arguments)                                                                \
    {                                                                                        \
        .texts = event_texts, .figures = event_figures, .ids = event_ids,                    \
        .objects = OBJECTS({"args", &(arguments)}, {"id2", &scoped_id}, {"ph", &fixed_word}, \
                           {"bp", &fixed_word}, {"s", &fixed_word}, {"cname", &fixed_word})  \
    }

static const struct known_key event = EVENT_WITH(arguments);
static const struct known_key naming_event = EVENT_WITH(naming_arguments);
static const struct known_key metadata_event = EVENT_WITH(metadata_arguments);
static const struct known_key counter_event = EVENT_WITH(counter_arguments);

const struct known_key *known_event(char phase, struct slice name)
{
    static const char *const naming[] = {"process_name", "thread_name", "process_labels", NULL};
    if (phase == 'M' && slice_index(name, naming) >= 0)
        return &naming_event;
    return phase == 'M' ? &metadata_event : phase == 'C' ? &counter_event : &event;
}

static const struct known_key *listed_member(const struct known_key *object, struct slice key)
{
    if (object->texts && slice_index(key, object->texts) >= 0)
        return &any_text;
    if (object->figures && slice_index(key, object->figures) >= 0)
        return &figures;
    if (object->ids && slice_index(key, object->ids) >= 0)
        return &id;
    for (const struct known_object *member = object->objects; member && member->key; member++)
        if (slice_is(key, member->key))
            return member->known;
    return NULL;
}

const struct known_key *known_member(const struct known_key *object, struct slice key)
{
    if (!object)
        return NULL;
    const struct known_key *known = listed_member(object, key);
    /* A repair keeps a value that it replaces under "original" and the same key. */
    if (!known && slice_starts(key, "original "))
        known = listed_member(object, slice_from(key, strlen("original ")));
    return known ? known : object->others;
}

bool is_known_key(const struct known_key *object, struct slice key)
{
    return object && listed_member(object, key);
}

static bool is_figure(struct slice word)
{
    static const char *const constants[] = {"true", "false", "True", "False",    "None",
                                            "nan",  "NaN",   "inf",  "Infinity", NULL};
    bool is_address = slice_starts(word, "0x") && word.size <= strlen("0x") + 16;
    size_t at = is_address ? strlen("0x") : 0;
    while (at < word.size && (is_address ? is_hex(word.at[at]) : is_digit(word.at[at])))
        at++;
    /* What follows the digits may be an exponent, as in 1e9 or the "1e" of 1e-9. */
    struct slice rest = slice_from(word, at);
    if (at > 0 && rest.size > 0 && is_one_of(rest.at[0], "eE"))
        return count_digits(rest) == rest.size - 1;
    return rest.size == 0 || slice_index(word, constants) >= 0;
}

/* Such as "7", "0x7f00", "false", "[0, 1, ..., 7]" and "[?,8] [4,1]". */
static bool has_only_figures(struct slice text)
{
    for (size_t start = 0, end = 0; start < text.size; start = ++end) {
        while (end < text.size && !is_one_of(text.at[end], " ,.+-[]()?"))
            end++;
        if (!is_figure(slice_between(text.at + start, text.at + end)))
            return false;
    }
    return true;
}

/* Viewers read an id as hexadecimal even without its "0x". */
static bool is_bare_address(struct slice text)
{
    size_t size = 0;
    while (size < text.size && is_hex(text.at[size]))
        size++;
    return size == text.size && size <= 16;
}

bool is_known_text(const struct known_key *key, struct slice text)
{
    if (key == &id)
        return has_only_figures(text) || is_bare_address(text);
    if (key == &fixed_word)
        return text.size <= 1 || slice_index(text, fixed_words) >= 0;
    return text.size == 0 || key == &any_text || (key == &figures && has_only_figures(text));
}

struct short_string stand_in_for(const struct known_key *key, struct slice text)
{
    /* Equal ids stay equal and others distinct, so that the same events are linked. */
    if (key == &id)
        return format_short("0x%012" PRIx64, hash_number(hash_bytes(text)) >> 16);
    /* Perfetto would take any word here for a line of the kernel's tracer. */
    return format_short("%s", key == &parsed_lines ? "" : REDACTED);
}
