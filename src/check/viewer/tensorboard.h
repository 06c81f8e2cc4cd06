/* TensorBoard's PyTorch plugin, torch-tb-profiler 0.4.3. */
#ifndef CHECK_VIEWER_TENSORBOARD_H
#define CHECK_VIEWER_TENSORBOARD_H

#include "check/json_check.h"

/*
 * The operator trees of its op_tree.py (tensorboard_trees.c), and the kernels that it credits to
 * their operators (tensorboard_links.c). Each is false after setting the error.
 */
bool plan_operator_trees(struct json_check *check);
bool plan_links(struct json_check *check);

/*
 * With a GPU, a step ends with the last work that it launched, and the next waits for that. This
 * appends the time of each step that the plan does not hide. False if memory ran out.
 */
bool list_plugin_steps(const struct repair_plan *plan, range_list *times);

/* Without steps the plugin makes one, "0", from the extent of all operators. */
struct range only_plugin_step(const struct repair_plan *plan, struct range host);

/* How many steps its Overview keeps: it drops trailing ones that launched too little. */
size_t steps_kept_by_plugin(const struct repair_plan *plan);

#endif
