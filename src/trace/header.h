/* What the keys beside traceEvents say. */
#ifndef TRACE_HEADER_H
#define TRACE_HEADER_H

#include <cjson/cJSON.h>

#include "json/document.h"

struct header {
    int64_t base; /* baseTimeNanoseconds, or 0 */
    bool has_base;
    int64_t rank, world_size; /* -1 if unknown */
    bool is_lightning;
    bool is_repaired; /* it has tracefix's record */
    cJSON *devices;   /* NULL if there are none */
};

void header_read(struct header *header, const struct document *document);
void header_free(struct header *header);

/* The value of a key beside traceEvents, to cJSON_Delete(). NULL if there is none. */
cJSON *header_load(const struct document *document, const char *key);

/* Parses JSON with cJSON, safely on any thread. NULL if it is empty or invalid. */
cJSON *json_load(struct slice text);

/* A member of an object, or a default where it is missing or of another type. */
double json_number(const cJSON *object, const char *key, double otherwise);
const char *json_string(const cJSON *object, const char *key, const char *otherwise);

#endif
