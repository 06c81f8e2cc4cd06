/*
 * A span's category and arguments, as columns beside the spans. A job repeats itself, so the
 * arguments are interned as sets, without the ids that differ for every event.
 */
#ifndef MODEL_ARGUMENTS_H
#define MODEL_ARGUMENTS_H

#include "base/map.h"

/* Limits of docs/limits.md. */
#define MAX_ARGUMENT_SETS (1U << 20)
#define MAX_ARGUMENTS_SIZE (128 * MIB)

/* The key of a range's domain. Programs use the default one, whose ranges lack this argument. */
#define NVTX_DOMAIN "NVTX domain"

/* Which arguments a command asks for. */
enum argument_choice {
    ARGUMENTS_NONE,
    ARGUMENTS_MEASURED, /* those that analyses read: shapes, types, FLOPs and the like */
    ARGUMENTS_ALL,      /* and the categories too */
};

/* The first two sets of every trace. The second stands for all those past the limits. */
enum { EMPTY_ARGUMENT_SET, LEFT_OUT_ARGUMENT_SET };

/* Each column ends at the last span that has something in it. */
struct arguments {
    struct names categories; /* the first is "" */
    struct names sets;       /* JSON objects without whitespace */
    VECTOR(uint16_t) span_categories;
    VECTOR(uint32_t) span_sets;
    /* Not every event of an xplane is a span. With this, a second pass finds each span's stats. */
    VECTOR(uint8_t) kept_events; /* a bit for each */
    uint64_t event_count;
};

/* These return false, or NONE, if memory ran out. Spans must be given in order of position. */
bool arguments_start(struct arguments *arguments);
uint32_t arguments_add_set(struct arguments *arguments, struct slice object);
bool arguments_assign(struct arguments *arguments, uint32_t span, uint16_t category, uint32_t set);
bool arguments_note_event(struct arguments *arguments, bool is_span);
void arguments_free(struct arguments *arguments);

/* Gives any span another set. False if memory ran out. */
bool arguments_replace_set(struct arguments *arguments, uint32_t span, uint32_t set);

/* For the events of an xplane, counted from 0 in the order of the file. */
static inline bool became_span(const struct arguments *arguments, uint64_t event)
{
    return event < arguments->event_count &&
           (arguments->kept_events.items[event / 8] & BIT(event % 8));
}

/* A number that spans with equal arguments share. */
static inline uint32_t argument_set_of(const struct arguments *arguments, uint32_t span)
{
    return span < arguments->span_sets.count ? arguments->span_sets.items[span]
                                             : EMPTY_ARGUMENT_SET;
}

/* A JSON object, which json/value.h can look into; "{}" if there is nothing in it. */
struct slice arguments_of(const struct arguments *arguments, uint32_t span);

/* As the file has it. It is empty for an xplane, and unless ARGUMENTS_ALL were asked for. */
struct slice category_of(const struct arguments *arguments, uint32_t span);

/* The shapes of an operator's inputs, as in "[[32,64],[64,8],[]]", or nothing. */
struct slice shapes_in(struct slice set);

/* Of one of c10's scalar types, or of the C++ type that stands for it. 0 if it is not known. */
int64_t element_size(struct slice type);

#endif
