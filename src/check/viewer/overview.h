/*
 * What the PyTorch plugin's Overview shows for a trace once it is repaired, where that is not what
 * happened. The JSON report has it as `breakdown` and the fields beside that. Times are
 * nanoseconds.
 */
#ifndef CHECK_VIEWER_OVERVIEW_H
#define CHECK_VIEWER_OVERVIEW_H

#include "analyze/measured.h"
#include "check/plan.h"

struct overview_step {
    int64_t number;
    double metrics[METRIC_COUNT];
};

struct overview {
    VECTOR(struct overview_step) steps; /* none if there is no overview */
    size_t kept;                        /* the first so many are those that the viewer shows */
    double average[METRIC_COUNT];       /* of those */
    struct table devices;
};

/* Readies a zeroed one. */
void overview_start(struct overview *overview);
void overview_free(struct overview *overview);

/*
 * Fills an overview that has been started, and is false if memory ran out. The plan must be
 * one for TensorBoard with no rule ignored, and `properties` is the header's deviceProperties.
 */
bool overview_of_plugin(const struct repair_plan *plan, bool is_lightning, struct slice properties,
                        struct overview *overview);

/* For the files that work it out */

/* Adds a step, and keeps its time in `times`. */
bool overview_add_step(struct overview *overview, range_list *times, int64_t number,
                       struct range time);

/*
 * Gives each instant of each step to the first part whose list covers it. `claims` has a normalized
 * list for each part before PART_OTHER.
 */
bool overview_apportion(struct overview_step *steps, const range_list *times,
                        const range_list *const *claims);

/* Adds to a metric of each step how much of it a normalized list covers, times a weight. */
bool overview_add_cover(struct overview_step *steps, const range_list *times,
                        const range_list *list, enum metric metric, double weight);

void overview_average(const struct overview_step *steps, size_t count, double *average);

/* The plugin's GPU Summary (tensorboard_gpus.c). */
bool overview_add_gpus(const struct repair_plan *plan, struct slice properties,
                       const range_list *times, struct overview *overview);

#endif
