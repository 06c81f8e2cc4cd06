/*
 * Reading the values of options. Each function sets its option, or returns false with the reason in
 * the options' `complaint`.
 */
#ifndef RUN_OPTION_VALUES_H
#define RUN_OPTION_VALUES_H

#include "check/options.h"

/* The position of a word, in any case, in a list that ends with NULL; or -1. */
int word_index(struct slice word, const char *const *choices);

bool set_target(struct tracefix_options *options, struct slice value);
bool set_required(struct tracefix_options *options, struct slice value);
bool set_ignored(struct tracefix_options *options, struct slice value);
bool set_maximum(struct tracefix_options *options, struct slice value);
bool set_minimum(struct tracefix_options *options, struct slice value);
bool set_questions(struct tracefix_options *options, struct slice value);
bool set_peaks(struct tracefix_options *options, struct slice value);
bool set_tolerance(struct tracefix_options *options, struct slice value);
bool set_rank(struct tracefix_options *options, struct slice value);
bool set_ranks(struct tracefix_options *options, struct slice value);
bool set_steps(struct tracefix_options *options, struct slice value);
bool set_dropped(struct tracefix_options *options, struct slice value);
bool set_split(struct tracefix_options *options, struct slice value);
bool set_port(struct tracefix_options *options, struct slice value);
bool set_memory(struct tracefix_options *options, struct slice value);
bool set_jobs(struct tracefix_options *options, struct slice value);
bool set_shard(struct tracefix_options *options, struct slice value);
bool set_statistic(struct tracefix_options *options, struct slice value);
bool set_tables(struct tracefix_options *options, struct slice value);
bool set_top(struct tracefix_options *options, struct slice value);

#endif
