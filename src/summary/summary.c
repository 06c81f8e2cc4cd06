#include "summary/summary.h"

const char *const metric_keys[METRIC_COUNT] = {"Kernel",  "Memcpy",     "Memset", "Communication",
                                               "Runtime", "DataLoader", "CpuOp",  "Other",
                                               "Total",   "GpuBusy"};
const char *const metric_labels[METRIC_COUNT] = {"Kernel",  "Memcpy",     "Memset", "Communication",
                                                 "Runtime", "DataLoader", "CPU",    "Other",
                                                 "Step",    "GPU busy"};

bool summary_add_step(struct summary *summary, range_list *times, int64_t number, struct range time)
{
    struct step_summary step = {number, {[METRIC_STEP] = (double)(time.end - time.start)}};
    return VECTOR_PUSH(&summary->steps, step) && VECTOR_PUSH(times, time);
}

bool summary_apportion(struct step_summary *steps, const range_list *times,
                       const range_list *const *claims)
{
    for (size_t i = 0; i < times->count; i++)
        steps[i].metrics[PART_OTHER] = steps[i].metrics[METRIC_STEP];
    /* A part gets what it adds to the union of the parts before it. */
    range_list claimed = {0};
    bool ok = true;
    for (enum metric part = 0; ok && part < PART_OTHER; part++) {
        ok = ranges_unite(&claimed, claims[part]);
        for (size_t i = 0; i < times->count; i++) {
            double *metrics = steps[i].metrics;
            double left =
                claims[part]->count == 0
                    ? metrics[PART_OTHER]
                    : metrics[METRIC_STEP] - (double)ranges_cover(&claimed, times->items[i]);
            metrics[part] = metrics[PART_OTHER] - left;
            metrics[PART_OTHER] = left;
        }
    }
    free(claimed.items);
    return ok;
}

void summary_average(const struct step_summary *steps, size_t count, double *average)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += steps[i].metrics[metric];
        average[metric] = sum / (double)MAX(count, 1);
    }
}

struct range summary_window(const struct summary *summary, const range_list *times)
{
    return (struct range){times->items[0].start, times->items[summary->kept - 1].end};
}

struct device_summary *summary_add_device(struct summary *summary, const range_list *times,
                                          const char *label, const range_list *busy)
{
    struct range window = summary_window(summary, times);
    double length = (double)(window.end - window.start);
    struct device_summary device = {.memory = -1, .sm_efficiency = -1, .occupancy = -1};
    device.utilization = length > 0 ? (double)ranges_cover(busy, window) / length : 0;
    for (size_t i = 0; i < times->count; i++)
        summary->steps.items[i].metrics[METRIC_GPU] += (double)ranges_cover(busy, times->items[i]);
    if (!VECTOR_PUSH(&summary->devices, device))
        return NULL;
    VECTOR_LAST(&summary->devices).label = strdup(label);
    return VECTOR_LAST(&summary->devices).label ? &VECTOR_LAST(&summary->devices) : NULL;
}

void summary_finish(struct summary *summary)
{
    VECTOR_EACH (struct step_summary, step, &summary->steps)
        step->metrics[METRIC_GPU] /= (double)MAX(summary->devices.count, 1);
    summary_average(summary->steps.items, summary->kept, summary->average);
}

void summary_verdict(const struct summary *summary, struct buffer *out)
{
    static const char *const verdicts[PART_COUNT] = {
        [PART_KERNEL] = "kernels on the device; look for slow ones, or try mixed precision",
        [PART_MEMCPY] = "memory copies; try pin_memory=True and non_blocking=True",
        [PART_MEMSET] = "memsets on the device",
        [PART_COMMUNICATION] =
            "communication that no kernel hides; look for a slow rank, or accumulate gradients",
        [PART_RUNTIME] = "runtime calls while the GPU is idle; try larger batches or CUDA graphs",
        [PART_DATALOADER] = "waiting for input; try more workers, or prefetching",
        [PART_CPU] = "operators on the CPU",
        [PART_OTHER] = "time outside any operator: Python, or waiting",
    };
    const double *average =
        summary->has_unknown_collectives ? summary->true_average : summary->average;
    enum metric largest = 0;
    for (enum metric part = 1; part < PART_COUNT; part++)
        largest = average[part] > average[largest] ? part : largest;
    bool on_host = largest == PART_OTHER && !summary_measures(summary, PART_CPU);
    if (average[METRIC_STEP] <= 0)
        buffer_puts(out, "The step has no length");
    else
        buffer_printf(out, "%.0f%% of the step is %s",
                      100 * average[largest] / average[METRIC_STEP],
                      on_host ? "on the host, with no device busy and no wait for tf.data"
                              : verdicts[largest]);
}

void summary_free(struct summary *summary)
{
    VECTOR_EACH (struct device_summary, device, &summary->devices) {
        free(device->label);
        free(device->name);
    }
    VECTOR_EACH (struct kernel_summary, kernel, &summary->kernels)
        free(kernel->name);
    free(summary->steps.items);
    free(summary->devices.items);
    free(summary->kernels.items);
}
