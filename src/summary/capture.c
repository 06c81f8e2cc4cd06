/* Steps, device time and the wait for input in a TensorFlow or JAX capture. */
#include "summary/summary.h"

static bool add_devices(struct xspace_scan *scan, const range_list *times, range_list *any_busy,
                        struct summary *summary)
{
    VECTOR_EACH (struct capture_device, device, &scan->devices) {
        if (device->busy.count == 0)
            continue;
        if (!ranges_normalize(&device->busy) || !ranges_unite(any_busy, &device->busy) ||
            !summary_add_device(summary, times, device->name, &device->busy))
            return false;
    }
    return true;
}

bool summarize_capture(struct xspace_scan *scan, struct summary *summary)
{
    range_list times = {0};
    range_list any_busy = {0};
    const range_list none = {0};
    const range_list *claims[PART_OTHER];
    for (enum metric part = 0; part < PART_OTHER; part++)
        claims[part] = part == PART_KERNEL       ? &any_busy
                       : part == PART_DATALOADER ? &scan->input_waits
                                                 : &none;

    /* Keras 3 marks its steps in a way that the viewer misses, but they are steps even so. */
    const step_list *steps = scan->steps.count > 0 ? &scan->steps : &scan->rootless_steps;
    bool ok = steps->count > 0 || summary_add_step(summary, &times, 0, scan->extent);
    VECTOR_EACH (const struct capture_step, step, steps)
        ok = ok && summary_add_step(summary, &times, step->number, step->time);
    summary->kept = summary->steps.count;
    ok = ok && add_devices(scan, &times, &any_busy, summary) &&
         ranges_normalize(&scan->input_waits) &&
         summary_apportion(summary->steps.items, &times, claims);
    for (size_t i = 0; ok && i < times.count; i++)
        summary->input_wait +=
            (double)ranges_cover(&scan->input_waits, times.items[i]) / (double)times.count;
    if (ok)
        summary_finish(summary);
    free(times.items);
    free(any_busy.items);
    return ok;
}
