#include "check/viewer/overview.h"

static const struct column device_columns[] = {
    {"device", "Device", UNIT_TEXT},
    {"name", "Name", UNIT_TEXT},
    {"memory", "Memory", UNIT_BYTES},
    {"utilization", "Runs a kernel", UNIT_SHARE},
    {"sm_efficiency", "SM efficiency", UNIT_SHARE},
    {"occupancy", "Occupancy", UNIT_SHARE},
};
static const struct table_type devices_type = {"devices", "TensorBoard's GPU Summary",
                                               COLUMNS(device_columns)};

static const struct column kernel_columns[] = {
    {"name", NULL, UNIT_TEXT}, {"calls", NULL, UNIT_COUNT}, {"time", NULL, UNIT_TIME}};
static const struct table_type kernels_type = {"top_kernels", NULL, COLUMNS(kernel_columns)};

void overview_start(struct overview *overview)
{
    overview->input_wait = -1;
    overview->devices.type = &devices_type;
    overview->kernels.type = &kernels_type;
}

void overview_free(struct overview *overview)
{
    free(overview->steps.items);
    table_free(&overview->devices);
    table_free(&overview->kernels);
}

bool overview_add_step(struct overview *overview, range_list *times, int64_t number,
                       struct range time)
{
    struct overview_step step = {number, {[METRIC_STEP] = (double)(time.end - time.start)}};
    return VECTOR_PUSH(&overview->steps, step) && VECTOR_PUSH(times, time);
}

/* How much of the list lies before a time. `totals` has the length of the ranges before each. */
static double covered_before(const range_list *list, const double *totals, int64_t time)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle].end <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return totals[low] + (low < list->count
                              ? (double)range_length((struct range){list->items[low].start, time})
                              : 0);
}

/*
 * A viewer's steps may overlap each other, and running totals keep that from costing their square.
 */
bool overview_add_cover(struct overview_step *steps, const range_list *times,
                        const range_list *list, enum metric metric, double weight)
{
    double *totals = calloc(list->count + 1, sizeof *totals);
    if (!totals)
        return false;
    for (size_t i = 0; i < list->count; i++)
        totals[i + 1] = totals[i] + (double)range_length(list->items[i]);
    for (size_t i = 0; i < times->count; i++)
        steps[i].metrics[metric] += weight * (covered_before(list, totals, times->items[i].end) -
                                              covered_before(list, totals, times->items[i].start));
    free(totals);
    return true;
}

bool overview_apportion(struct overview_step *steps, const range_list *times,
                        const range_list *const *claims)
{
    for (size_t i = 0; i < times->count; i++)
        memset(steps[i].metrics, 0, PART_COUNT * sizeof *steps[i].metrics);
    /* Each part first gets the union of its own claim and those before, and then what it added. */
    range_list claimed = {0};
    bool ok = true;
    for (enum metric part = 0; ok && part < PART_OTHER; part++)
        ok = ranges_unite(&claimed, claims[part]) &&
             overview_add_cover(steps, times, &claimed, part, 1);
    for (size_t i = 0; i < times->count; i++) {
        steps[i].metrics[PART_OTHER] = steps[i].metrics[METRIC_STEP];
        for (enum metric part = PART_OTHER; part > 0; part--)
            steps[i].metrics[part] -= steps[i].metrics[part - 1];
    }
    free(claimed.items);
    return ok;
}

void overview_average(const struct overview_step *steps, size_t count, double *average)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += steps[i].metrics[metric];
        average[metric] = sum / (double)MAX(count, 1);
    }
}
