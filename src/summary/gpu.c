/* The plugin's GPU Summary, and its table of kernels. */
#include "base/sort.h"
#include "base/text.h"
#include "summary/summary.h"
#include "json/write.h"

typedef VECTOR(uint32_t) position_list;

static const struct kernel_detail *detail_of(const struct trace *trace, const struct span *kernel)
{
    return &trace->details.items[kernel->ref];
}

static ALWAYS_INLINE bool starts_before(const void *spans, uint32_t a, uint32_t b)
{
    return ((const struct span *)spans)[a].start < ((const struct span *)spans)[b].start;
}

static ALWAYS_INLINE bool ends_before(const void *spans, uint32_t a, uint32_t b)
{
    return ((const struct span *)spans)[a].end < ((const struct span *)spans)[b].end;
}

/* The mean over time of the blocks per SM of all running kernels, which counts as 1 at most. */
static double sm_efficiency(const struct trace *trace, const position_list *by_start,
                            const uint32_t *by_end, struct range window)
{
    double blocks = 0;
    double weighted = 0;
    int64_t time = INT64_MIN;
    for (size_t started = 0, ended = 0; ended < by_start->count;) {
        const struct span *ending = &trace->spans.items[by_end[ended]];
        const struct span *starting =
            started < by_start->count ? &trace->spans.items[by_start->items[started]] : NULL;
        bool starts = starting && starting->start <= ending->end;
        int64_t next = starts ? starting->start : ending->end;
        if (started > ended)
            weighted += MIN(blocks, 1) * (double)range_overlap((struct range){time, next}, window);
        double change = (double)MAX(detail_of(trace, starts ? starting : ending)->blocks_per_sm, 0);
        blocks += starts ? change : -change;
        time = next;
        ++*(starts ? &started : &ended);
    }
    return weighted > 0 ? weighted / (double)(window.end - window.start) : -1;
}

/* The mean of the kernels' estimated occupancy, weighted by their time. */
static double occupancy(const struct trace *trace, const position_list *kernels,
                        struct range window)
{
    double weighted = 0;
    double time = 0;
    VECTOR_EACH (const uint32_t, position, kernels) {
        const struct span *kernel = &trace->spans.items[*position];
        double percent = (double)detail_of(trace, kernel)->occupancy;
        double overlap =
            percent >= 0 ? (double)range_overlap((struct range){kernel->start, kernel->end}, window)
                         : 0;
        weighted += percent * overlap;
        time += overlap;
    }
    return time > 0 ? weighted / time / 100 : -1;
}

static bool add_gpu(const struct json_check *check, const range_list *times, int number,
                    position_list *kernels, struct summary *summary)
{
    const struct trace *trace = &check->trace;
    range_list busy = {0};
    uint32_t *by_end = calloc(kernels->count, sizeof *by_end);
    bool ok =
        by_end && sort_positions(kernels->items, kernels->count, starts_before, trace->spans.items);
    for (size_t i = 0; ok && i < kernels->count; i++) {
        const struct span *kernel = &trace->spans.items[by_end[i] = kernels->items[i]];
        ok = ranges_add(&busy, (struct range){kernel->start, kernel->end});
    }
    ok = ok && sort_positions(by_end, kernels->count, ends_before, trace->spans.items);
    struct device_summary *device =
        ok ? summary_add_device(summary, times, format_short("GPU %d", number).text, &busy) : NULL;
    if (device) {
        struct slice properties = json_element(check->header.devices, (size_t)number);
        struct slice name = json_member(properties, "name");
        device->name = json_is_string(name) ? json_to_string(name) : NULL;
        device->memory = (double)json_whole(json_member(properties, "totalGlobalMem"), -1);
        device->sm_efficiency =
            sm_efficiency(trace, kernels, by_end, summary_window(summary, times));
        device->occupancy = occupancy(trace, kernels, summary_window(summary, times));
        ok = !json_is_string(name) || device->name;
    }
    free(by_end);
    free(busy.items);
    return ok && device;
}

static bool add_top_kernels(const struct trace *trace, struct kernel_summary *totals,
                            struct summary *summary)
{
    while (summary->kernels.count < TOP_KERNELS) {
        uint32_t top = NONE;
        for (uint32_t i = 0; i < trace->kernel_names.ends.count; i++)
            if (totals[i].calls > 0 && (top == NONE || totals[i].time > totals[top].time))
                top = i;
        if (top == NONE)
            break;
        if (!VECTOR_PUSH(&summary->kernels, totals[top]))
            return false;
        totals[top].calls = 0;
        struct buffer name = {0};
        json_decode(&name, names_get(&trace->kernel_names, top));
        VECTOR_LAST(&summary->kernels).name = buffer_take(&name);
        if (!VECTOR_LAST(&summary->kernels).name)
            return false;
    }
    return true;
}

bool summarize_gpus(const struct json_check *check, const range_list *times,
                    struct summary *summary)
{
    const struct trace *trace = &check->trace;
    position_list by_device[MAX_DEVICES] = {0};
    struct kernel_summary *totals = calloc(trace->kernel_names.ends.count + 1, sizeof *totals);
    bool ok = totals;
    VECTOR_EACH (const struct track, track, &trace->tracks.all) {
        for (size_t i = 0; ok && (track->kinds & KERNEL_KINDS) && i < track->count; i++) {
            const struct span *kernel = track_span(trace, track, i);
            if (!span_is(kernel, KERNEL_KINDS))
                continue;
            const struct kernel_detail *detail = detail_of(trace, kernel);
            totals[detail->name].calls++;
            totals[detail->name].time += (double)(kernel->end - kernel->start);
            summary->kernel_time += (double)(kernel->end - kernel->start);
            ok = detail->device < 0 ||
                 VECTOR_PUSH(&by_device[detail->device], trace->order[track->first + i]);
        }
    }
    for (int device = 0; device < MAX_DEVICES; device++) {
        ok = ok && (by_device[device].count == 0 ||
                    add_gpu(check, times, device, &by_device[device], summary));
        free(by_device[device].items);
    }
    ok = ok && add_top_kernels(trace, totals, summary);
    free(totals);
    return ok;
}
