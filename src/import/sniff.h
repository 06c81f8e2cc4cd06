/* Telling what a file is from its first bytes. */
#ifndef IMPORT_SNIFF_H
#define IMPORT_SNIFF_H

#include "base/slice.h"

enum form { FORM_UNKNOWN, FORM_ARRAY, FORM_OBJECT, FORM_XPLANE, FORM_TF_TRACE };

/* The words of the JSON report, then NULL. */
extern const char *const form_names[];

/*
 * FORM_OBJECT stands for any JSON. The file's name counts only for protobuf that is too damaged to
 * tell. For FORM_UNKNOWN, `description` says what it is instead and what to do with it.
 */
enum form sniff(struct slice head, const char *name, const char **description);

/* Whether the start of a file, padded with NULs, shows a JSON trace rather than other JSON. */
bool sniff_json_trace(struct slice head);

/* What a file is that may be a profile or hold one, but that tracefix does not read. Else NULL. */
const char *sniff_unread(struct slice head);

/* What JSON without trace events is, or NULL if there is no telling. */
const char *sniff_other_json(struct slice head);

#endif
