/*
 * The JSON that TensorFlow and JAX write beside an xplane. It is a by-product, so all that matters
 * is whether it is whole; and if it is not, the xplane can make it again.
 */
#ifndef RUN_TWIN_H
#define RUN_TWIN_H

#include "run/side_profile.h"

/* Replaces the findings of a twin that has been checked by those that matter. */
void judge_twin(struct input_file *input);

/* Loads and checks the xplane of a twin. False after setting the twin's error. Free it anyway. */
bool load_original(struct side_profile *original, struct input_file *twin);

#endif
