/* Binary search. */
#ifndef BASE_SEARCH_H
#define BASE_SEARCH_H

#include <stddef.h>

/*
 * Declares `name` as the first position from `from` to `to` for which a condition is false, or else
 * `to`. The condition speaks of `name`, and must hold for all positions before that one.
 */
#define PARTITION_POINT(name, from, to, ...)                                \
    size_t name = (from);                                                   \
    for (size_t low_ = (name), high_ = (to); low_ < high_; (name) = low_) { \
        (name) = low_ + (high_ - low_) / 2;                                 \
        if (__VA_ARGS__)                                                    \
            low_ = (name) + 1;                                              \
        else                                                                \
            high_ = (name);                                                 \
    }                                                                       \
    (void)0

#endif
