/* Where the time of a step goes, by the definitions of TensorBoard's PyTorch plugin. */
#ifndef SUMMARY_SUMMARY_H
#define SUMMARY_SUMMARY_H

#include "check/json_check.h"
#include "import/xspace_scan.h"

#define TOP_KERNELS 10

/* Times are nanoseconds, and shares run from 0 to 1. What is not known is negative. */

struct step_summary {
    int64_t number;
    double metrics[METRIC_COUNT];
};

struct device_summary {
    char *label; /* "GPU 0" */
    char *name;  /* may be NULL */
    double memory;
    double utilization, sm_efficiency, occupancy;
};

struct kernel_summary {
    char *name;
    uint64_t calls;
    double time;
};

struct summary {
    VECTOR(struct step_summary) steps; /* none if there is no summary */
    size_t kept;                       /* the first so many are those that the plugin shows */
    double average[METRIC_COUNT];      /* of those */
    /* Of all steps, with every collective counted as communication. */
    double true_average[METRIC_COUNT];
    bool has_unknown_collectives;
    /* For a capture: the average wait for tf.data, even while a device is busy. */
    double input_wait;
    VECTOR(struct device_summary) devices;
    VECTOR(struct kernel_summary) kernels; /* those with the most time, in that order */
    double kernel_time;                    /* of all kernels */
};

/* The keys of the JSON report, and what people are shown. */
extern const char *const metric_keys[METRIC_COUNT];
extern const char *const metric_labels[METRIC_COUNT];

/* Each fills a zeroed summary. False if memory ran out. */
bool summarize_trace(const struct json_check *check, struct summary *summary);
bool summarize_capture(struct xspace_scan *scan, struct summary *summary);
void summary_free(struct summary *summary);

static inline bool summary_differs_from_plugin(const struct summary *summary)
{
    return summary->has_unknown_collectives || summary->kept < summary->steps.count;
}

/* In a capture, only device time and the wait for input are told from the rest. */
static inline bool summary_measures(const struct summary *summary, enum metric metric)
{
    return summary->input_wait < 0 || metric == PART_KERNEL || metric == PART_DATALOADER ||
           metric >= PART_OTHER;
}

/* One line on what bounds the step. */
void summary_verdict(const struct summary *summary, struct buffer *out);

/* Applies --max and --min. */
void check_budgets(const struct summary *summary, struct findings *findings);

/* For the two summarize functions */

/* Adds a step, and keeps its time in `times`. */
bool summary_add_step(struct summary *summary, range_list *times, int64_t number,
                      struct range time);

/*
 * Gives each instant of each step to the first part whose list covers it. `claims` has a normalized
 * list for each part before PART_OTHER.
 */
bool summary_apportion(struct step_summary *steps, const range_list *times,
                       const range_list *const *claims);

void summary_average(const struct step_summary *steps, size_t count, double *average);

/* Adds a device that was busy for a normalized list of times. NULL if memory ran out. */
struct device_summary *summary_add_device(struct summary *summary, const range_list *times,
                                          const char *label, const range_list *busy);
/* Call it when all devices have been added. */
void summary_finish(struct summary *summary);

/* From the first step's start to the end of the last that the plugin keeps. */
struct range summary_window(const struct summary *summary, const range_list *times);

/* The GPU Summary and the top kernels of a JSON trace (gpu.c). */
bool summarize_gpus(const struct json_check *check, const range_list *times,
                    struct summary *summary);

#endif
