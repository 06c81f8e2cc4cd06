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

    /* For finding what waits for what. */
    TRAIT_SYNCHRONIZES,      /* a call that waits for the device */
    TRAIT_WAITS_FOR_EVENT,   /* one of those, which waits only for a point in one stream */
    TRAIT_MAKES_STREAM_WAIT, /* a call after which a stream waits for another */
    TRAIT_BLOCKING_COPY,     /* a call that returns only when its copy is done, or such a copy */
    TRAIT_RUNS_PROGRAM,      /* the loop has other threads run a program, and may wait for them */
    TRAIT_HAS_WORKERS,       /* a fetch of a batch that other processes prepare */
    TRAIT_COMPUTES,          /* an operator that keeps its thread busy, and waits for no other */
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
