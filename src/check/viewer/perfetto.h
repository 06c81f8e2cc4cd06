/* Perfetto v52, whose importer of JSON is json_trace_parser.cc. */
#ifndef CHECK_VIEWER_PERFETTO_H
#define CHECK_VIEWER_PERFETTO_H

#include "check/json_check.h"

/* The spans must have their places already. False after setting the error (perfetto_flows.c). */
bool plan_flows(struct json_check *check);

#endif
