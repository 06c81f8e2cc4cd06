/* The spans that a search, or a click on a row of a table, lights up. */
#ifndef VIEW_HIGHLIGHT_H
#define VIEW_HIGHLIGHT_H

#include "view/view.h"

/* A zeroed one lights nothing. */
struct highlight {
    char *query;
    struct row *rows; /* beside the view's, with only the spans that are lit */
    size_t row_count;

    /* A cause lights the trace's spans and derived ones. These figures are of one of the two. */
    bool counts_derived;
    uint64_t count;
    double time;
    uint32_t longest; /* NONE if nothing is lit */
};

/*
 * Makes a highlight that of a query, unless it is already. A query is one of
 *
 *     text:WORDS          a name has these, in any case
 *     name:NAME           as a table has it: of an operator, region, kernel or class of module
 *     cause:DESCRIPTION   as the table of causes has it
 *     step:NUMBER
 *     kernels:NAME\nSHAPES   what operators launched, or with no device, the operators themselves
 *
 * Any other lights nothing. False if memory ran out.
 */
bool highlight_set(struct highlight *highlight, const struct trace_view *view, const char *query);
void highlight_free(struct highlight *highlight);

/* The counted span that follows or precedes one, in order of start, around the ends; or NONE. */
uint32_t highlight_step(const struct highlight *highlight, const struct trace_view *view,
                        uint32_t id, bool forward);

#endif
