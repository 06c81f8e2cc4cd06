/* The steps of a capture as its markers bound them, with the time of devices and of tf.data. */
#include <inttypes.h>

#include "base/text.h"
#include "check/viewer/overview.h"

/* Of the steps that several devices mark with one number, xprof shows the longest. */
static bool add_device_steps(const struct trace *trace, range_list *times,
                             struct overview *overview)
{
    struct map positions = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < trace->device_steps.count; i++) {
        const struct marker *marker = &trace->device_steps.items[i];
        struct range time = span_time(marker_span(trace, marker));
        uint32_t position =
            marker->number < 0 ? NONE : map_get(&positions, (uint64_t)marker->number);
        if (position >= times->count) {
            ok = map_put(&positions, (uint64_t)marker->number, (uint32_t)times->count) &&
                 overview_add_step(overview, times, (int64_t)times->count, time);
        } else if (range_length(time) > range_length(times->items[position])) {
            times->items[position] = time;
            overview->steps.items[position].metrics[METRIC_STEP] = (double)range_length(time);
        }
    }
    map_free(&positions);
    return ok;
}

static bool add_steps(const struct trace *trace, range_list *times, struct overview *overview)
{
    if (trace->device_steps.count > 0)
        return add_device_steps(trace, times, overview);
    VECTOR_EACH (const struct marker, marker, &trace->iterations) {
        struct range time = span_time(marker_span(trace, marker));
        bool is_nested = times->count > 0 && time.end <= VECTOR_LAST(times).end;
        if (!is_nested &&
            !overview_add_step(overview, times,
                               marker->number < 0 ? (int64_t)times->count : marker->number, time))
            return false;
    }
    return times->count > 0 || overview_add_step(overview, times, 0, trace->extent);
}

static void add_devices(const struct trace *trace, const struct table *measured,
                        struct overview *overview)
{
    const char *plane = trace_backend(trace)->plane;
    for (size_t row = 0; plane && row < table_rows(measured); row++) {
        const char *number = strrchr(table_text(measured, row, "device"), ' ');
        struct short_string label = format_short("%s%s", plane, number ? number + 1 : "");
        TABLE_ADD(&overview->devices, TEXT(slice_of(label.text)),
                  TEXT(slice_of(table_text(measured, row, "name"))), NUMBER(NAN),
                  NUMBER(table_number(measured, row, "utilization")), NUMBER(NAN), NUMBER(NAN));
    }
}

bool overview_of_capture(const struct trace *trace, const struct measured *measured,
                         struct overview *overview)
{
    range_list times = {0};
    range_list busy = {0};
    range_list waits = {0};
    const range_list none = {0};
    const range_list *claims[PART_OTHER];
    for (enum metric part = 0; part < PART_OTHER; part++)
        claims[part] = part == PART_KERNEL ? &busy : part == PART_DATALOADER ? &waits : &none;
    bool ok = add_steps(trace, &times, overview);
    VECTOR_EACH (const struct span, span, &trace->spans)
        if (span_is(span, DEVICE_KINDS | KIND_BIT(KIND_DATASET_WAIT)))
            ok = ok && ranges_add(span_is(span, DEVICE_KINDS) ? &busy : &waits, span_time(span));
    /* The whole wait borrows the place of the devices' time, which is set afterwards. */
    ok = ok && ranges_normalize(&busy) && ranges_normalize(&waits) &&
         overview_apportion(overview->steps.items, &times, claims) &&
         overview_add_cover(overview->steps.items, &times, &waits, METRIC_GPU, 1);
    if (ok) {
        overview->kept = overview->steps.count;
        overview_average(overview->steps.items, overview->kept, overview->average);
        overview->input_wait = overview->average[METRIC_GPU];
        overview->average[METRIC_GPU] = measured->average[METRIC_GPU];
        add_devices(trace, &measured->tables[TABLE_DEVICES], overview);
    }
    free(times.items);
    free(busy.items);
    free(waits.items);
    return ok && !overview->devices.failed;
}
