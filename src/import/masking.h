/* Masking the names of spans (privacy/mask.h), once for each distinct name. */
#ifndef IMPORT_MASKING_H
#define IMPORT_MASKING_H

#include "model/trace.h"

/* Names that become the same are one name afterwards. False if memory ran out. */
bool mask_names(struct trace *trace);

#endif
