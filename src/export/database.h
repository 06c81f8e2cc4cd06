/* Writing a new SQLite database, as quickly as that goes: one transaction, and no journal. */
#ifndef EXPORT_DATABASE_H
#define EXPORT_DATABASE_H

#include "base/error.h"
#include "base/map.h"

/* What goes into a column. A zeroed one is NULL. */
struct datum {
    enum { DATUM_NULL, DATUM_INTEGER, DATUM_REAL, DATUM_TEXT } type;
    union {
        int64_t integer;
        double real;
        struct slice text;
    };
};

static inline struct datum datum_integer(int64_t integer)
{
    return (struct datum){.type = DATUM_INTEGER, .integer = integer};
}

/* NULL for a negative number, which stands for one that is not known. */
static inline struct datum datum_known(int64_t integer)
{
    return integer < 0 ? (struct datum){0} : datum_integer(integer);
}

/* SQLite takes NAN for NULL. */
static inline struct datum datum_real(double real)
{
    return (struct datum){.type = DATUM_REAL, .real = real};
}

static inline struct datum datum_text(struct slice text)
{
    return (struct datum){.type = DATUM_TEXT, .text = text};
}

/* NULL for NULL. */
static inline struct datum datum_string(const char *string)
{
    return string ? datum_text(slice_of(string)) : (struct datum){0};
}

/* Rows are inserted fastest in multiples of this. */
#define ROWS_AT_ONCE 64

/* One thread at a time may use it. */
struct database {
    struct sqlite3 *connection;
    const char *name; /* for messages */
    struct names table_names;
    VECTOR(struct database_table) tables; /* beside their names */
};

/*
 * Starts a database in an empty file, which nobody else may open meanwhile. It fails in a build
 * without SQLite. Call database_close() whatever the result.
 */
bool database_open(struct database *database, const char *path, const char *name,
                   struct error *error);

/* Creates a table unless it has been created. `columns` is SQL, for so many columns. */
bool database_create(struct database *database, const char *table, const char *columns,
                     size_t width, struct error *error);

/* `data` has the rows one after the other. */
bool database_insert(struct database *database, const char *table, const struct datum *data,
                     size_t rows, struct error *error);

/* Writes what is left to the file, without syncing it, and closes the database. */
bool database_finish(struct database *database, struct error *error);
void database_close(struct database *database);

#endif
