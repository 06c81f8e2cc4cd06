/*
 * Seeded traces in which several faults meet. They have so few times and ids that spans cross,
 * steps nest, correlations repeat and work precedes its launch. Each event has a line of its own.
 *
 * This is swarm testing: a trace has only some of the kinds of event, so that these meet more
 * often.
 */
#ifndef TESTS_TANGLED_H
#define TESTS_TANGLED_H

#include "base/text.h"
#include "support.h"

struct tangle {
    uint64_t *seed;
    uint32_t kinds;   /* a bit for each that the trace may have */
    uint32_t oddness; /* how many members in 30 are missing, and how many have an odd value */
    struct buffer text;
};

static inline void add_member(struct tangle *tangle, const char *key, const char *value)
{
    uint32_t luck = random_below(tangle->seed, 30);
    if (luck < tangle->oddness)
        return;
    if (luck < 2 * tangle->oddness)
        value = PICK(tangle->seed, "0", "5", "7", "-5", "\"5\"", "\"7\"", "\"x\"", "\"\"", "null",
                     "1099511627776");
    buffer_printf(&tangle->text, "\"%s\":%s,", key, value);
}

static inline void add_tangled_args(struct tangle *tangle, const char *category, bool is_on_device)
{
    uint64_t *seed = tangle->seed;
    if (is_on_device) {
        add_member(tangle, "device", "0");
        add_member(tangle, "stream", "7");
    }
    if (is_on_device || strcmp(category, "cuda_runtime") == 0)
        add_member(tangle, "correlation", PICK(seed, "1", "2", "1", "2", "3", "4"));
    if (strcmp(category, "python_function") == 0) {
        add_member(tangle, "Python id", PICK(seed, "1", "2"));
        add_member(tangle, "Python parent id", PICK(seed, "1", "2"));
    }
    if (random_below(seed, 3) > 0)
        add_member(tangle, "External id", PICK(seed, "1", "2", "3"));
}

static inline void add_tangled_event(struct tangle *tangle)
{
    static const struct {
        const char *phase, *category, *name;
        bool is_on_device;
    } kinds[] = {
        {"X", "cpu_op", "aten::mm"},
        {"X", "cpu_op", "autograd::engine::evaluate_function: MmBackward0"},
        {"X", "user_annotation", "ProfilerStep#3"},
        {"X", "user_annotation", "ProfilerStep#4"},
        {"X", "user_annotation", "ProfilerStep#5"},
        {"X", "user_annotation", "enumerate(DataLoader)#x.__next__"},
        {"X", "user_annotation", "Optimizer.step#SGD.step"},
        {"X", "user_annotation", "nccl:all_reduce"},
        {"X", "python_function", "a.py(1): f"},
        {"X", "cuda_runtime", "cudaLaunchKernel"},
        {"X", "cuda_runtime", "cudaLaunchKernel"},
        {"X", "cuda_runtime", "cudaStreamSynchronize"},
        {"X", "cuda_runtime", "cudaDeviceSynchronize"},
        {"X", "Trace", "PyTorch Profiler (0)"},
        {"i", "cpu_instant_event", "[memory]"},
        {"s", "ac2g", "ac2g"},
        {"f", "ac2g", "ac2g", true},
        {"s", "fwdbwd", "fwdbwd"},
        {"f", "fwdbwd", "fwdbwd"},
        {"X", "kernel", "gemm", true},
        {"X", "kernel", "ncclKernel_AllReduce", true},
        {"X", "gpu_memcpy", "Memcpy HtoD", true},
        {"X", "gpu_user_annotation", "region", true},
    };
    static const uint32_t scales[] = {1, 10, 100};
    uint64_t *seed = tangle->seed;
    size_t kind = random_below(seed, COUNT_OF(kinds));
    for (int tries = 0; tries < 20 && !(tangle->kinds & BIT(kind)); tries++)
        kind = random_below(seed, COUNT_OF(kinds));
    bool is_on_device = kinds[kind].is_on_device;
    buffer_printf(&tangle->text, "{\"ph\":\"%s\",\"cat\":\"%s\",\"name\":\"%s\",",
                  kinds[kind].phase, kinds[kind].category, kinds[kind].name);
    add_member(tangle, "pid", is_on_device ? "0" : "5");
    add_member(tangle, "tid", is_on_device ? "7" : "5");
    uint32_t start = random_below(seed, 12);
    start *= scales[random_below(seed, COUNT_OF(scales))];
    add_member(tangle, "ts", format_short("%u%s", start, PICK(seed, "", "", "", ".5")).text);
    if (kinds[kind].phase[0] == 'X')
        add_member(tangle, "dur", PICK(seed, "0", "1", "5", "50", "300", "1000"));
    else if (kinds[kind].phase[0] != 'i')
        add_member(tangle, "id", PICK(seed, "1,\"bp\":\"e\"", "2,\"bp\":\"e\""));
    buffer_puts(&tangle->text, "\"args\":{");
    add_tangled_args(tangle, kinds[kind].category, is_on_device);
    buffer_puts(&tangle->text, "\"other\":0}}");
}

static inline struct buffer tangled_trace(uint64_t *seed)
{
    struct tangle tangle = {.seed = seed, .kinds = random_below(seed, UINT32_MAX)};
    tangle.kinds &= random_below(seed, 2) ? UINT32_MAX : random_below(seed, UINT32_MAX);
    tangle.oddness = random_below(seed, 3);
    buffer_puts(&tangle.text, "{\"schemaVersion\":1,\"traceEvents\":[\n");
    for (uint32_t left = 2 + random_below(seed, 15); left > 0; left--) {
        add_tangled_event(&tangle);
        buffer_puts(&tangle.text, left > 1 ? ",\n" : "\n]}");
    }
    return tangle.text;
}

#endif
