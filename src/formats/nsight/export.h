/*
 * The SQLite export of Nsight Systems, as it is being translated. A table exists only if it has
 * rows, and columns come and go between versions, so nearly all are optional.
 *
 * An export also holds the job's environment, its command line and its output. The tables with
 * those are never read, and of StringIds only what names an event is written.
 */
#ifndef FORMATS_NSIGHT_EXPORT_H
#define FORMATS_NSIGHT_EXPORT_H

#include "formats/nsight/nccl.h"
#include "formats/string_table.h"
#include "formats/translator.h"
#include "io/sqlite.h"

#define CUPTI(table) "CUPTI_ACTIVITY_KIND_" table "?"

/* A global id has the thread in its low 24 bits, the process in the next, and the machine above. */
#define ID_BITS 24
#define ID_MASK ((INT64_C(1) << ID_BITS) - 1)

static inline int64_t process_of(int64_t global_id)
{
    return global_id >> ID_BITS & ID_MASK;
}

static inline uint64_t thread_key(int64_t global_id)
{
    return (uint64_t)(process_of(global_id) << ID_BITS | (global_id & ID_MASK));
}

/* A range of NVTX's that has to wait until all others are known. */
struct loose_range {
    struct range time;
    int64_t thread; /* a global id */
    uint32_t name;  /* in `loose_names`; NONE for a pushed range, which is only there to compare */
    int64_t domain;
    bool has_no_end, crosses;
};

struct nsight_export {
    struct translation *translation;
    struct kineto_writer *out;
    struct error *error;
    struct sqlite database;
    struct string_table strings;
    struct nccl nccl;
    int64_t pid; /* of the chosen process; -1 if no process ran kernels */

    /* What has been written so far. */
    VECTOR(int64_t) threads; /* global ids */
    struct map thread_places;
    VECTOR(struct kineto_device) devices;
    struct names device_names; /* which the header's devices point into at the end */
    int64_t last_time;
    uint64_t timed_rows, untimed_rows; /* of calls and of the work of devices */

    VECTOR(struct loose_range) loose_ranges;
    struct names loose_names;
};

/* sqlite_scan(), which also finds a table whose name has a version, as KERNEL_V2. */
struct sqlite_scan scan_table(struct sqlite *database, const char *table, const char *columns,
                              const char *where);

/* Scans the rows of the chosen processes. `owner` is the column with their global id. */
struct sqlite_scan scan_own_rows(struct nsight_export *export, const char *table,
                                 const char *columns, const char *owner);

/* Moves to the next row, unless something has failed. */
static inline bool next_row(const struct nsight_export *export, struct sqlite_scan *scan)
{
    return export->error->kind == ERROR_NONE && sqlite_next(scan);
}

/* The time in a row's first two columns. */
struct range time_of_row(struct nsight_export *export, const struct sqlite_scan *scan);
/* The string with the id in a column. A file that is cut short may have lost it. */
struct slice name_in_row(const struct nsight_export *export, const struct sqlite_scan *scan,
                         int column);
/* The thread's row of the timeline. It notes the thread, so that it gets its name. */
struct kineto_track track_of_thread(struct nsight_export *export, int64_t global_id);

/* Each of these fails through the export's error. They are called in this order. */
bool read_devices(struct nsight_export *export);       /* devices.c */
bool write_ranges(struct nsight_export *export);       /* nvtx.c */
bool write_cuda(struct nsight_export *export);         /* cuda.c */
bool write_loose_ranges(struct nsight_export *export); /* nvtx.c */
bool write_thread_names(struct nsight_export *export); /* export.c */

bool list_nsight_processes(const struct source *source, process_list *processes,
                           struct error *error);
bool translate_nsight(struct translation *translation, struct error *error);

#endif
