/* What the names that frameworks write mean. The rows are in frameworks.def. */
#ifndef MODEL_FRAMEWORKS_H
#define MODEL_FRAMEWORKS_H

#include "base/slice.h"
#include "model/kind.h"

/* What a name says about its span, beyond the kind. */
enum trait {
    TRAIT_BACKWARD,         /* all inside it is the backward pass */
    TRAIT_OPTIMIZER,        /* all inside it updates or resets parameters */
    TRAIT_SOURCE_LINE,      /* a Python frame that names a file and a line */
    TRAIT_LIBRARY,          /* a frame that is not of the user's own code */
    TRAIT_WAITS_FOR_RESULT, /* a frame that only waits for the runtime's threads */
    TRAIT_ALLOCATOR,        /* an operator that only allocates, so that its caller says more */
};

/* Whether a name fits a pattern, in which * stands for any text and | separates alternatives. */
bool name_matches(struct slice name, const char *pattern);

/* BIT(trait) for each trait of a name. */
uint32_t traits_of_name(struct slice name);

/* "augment" for "train.py(61): augment"; the whole name if it is no such frame. */
struct slice function_of_frame(struct slice name);

/* "Linear_3" for the name of a module's call, and "Linear" for its class. */
struct slice module_instance(struct slice name);
struct slice module_class(struct slice name);

#endif
