/* TensorBoard's event files, as far as they make a directory a run. */
#ifndef WRITE_EVENT_FILE_H
#define WRITE_EVENT_FILE_H

#include "base/common.h"

#define MARKER_SIZE 40
/* With this suffix, TensorBoard does not look for summaries in the file. */
#define MARKER_NAME "events.out.tfevents.0.tracefix.profile-empty"

/* An event file with nothing but its version, byte for byte as TensorFlow's profiler writes one. */
void marker_fill(char marker[MARKER_SIZE], double wall_time);

/* Whether an event file starts with a whole record, without which --load_fast sees no run. */
bool event_file_is_readable(const char *path);
/* The same for a stretch of an open file. */
bool event_file_is_readable_at(int fd, uint64_t start, uint64_t size);

#endif
