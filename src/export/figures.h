/* The tables of docs/export.md that repeat a summary. */
#ifndef EXPORT_FIGURES_H
#define EXPORT_FIGURES_H

#include "export/database.h"
#include "report/model.h"

/* A file's id in the database. */
static inline int64_t id_of_file(const struct file_report *file)
{
    return (int64_t)file->order + 1;
}

/* Adds the rows of each of a file's measured tables. */
bool export_measured(struct database *database, const struct file_report *file,
                     struct error *error);

/* Adds the files, the findings and the comparison of ranks, once the report is complete. */
bool export_report(struct database *database, const struct tracefix_report *report,
                   struct error *error);

#endif
