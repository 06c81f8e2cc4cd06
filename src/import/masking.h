/* Masking the names, categories and arguments of spans (privacy/mask.h), once for each text. */
#ifndef IMPORT_MASKING_H
#define IMPORT_MASKING_H

#include "model/trace.h"

/* Texts that become the same have one number afterwards. False if memory ran out. */
bool mask_names(struct trace *trace);

#endif
