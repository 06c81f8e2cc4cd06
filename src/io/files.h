/* Paths and the file system. */
#ifndef IO_FILES_H
#define IO_FILES_H

#include <sys/stat.h>

#include "base/error.h"
#include "base/slice.h"
#include "base/vector.h"

/* What follows the last slash. */
const char *path_name(const char *path);
/* What precedes the last slash: "." if there is none, "/" at the root. */
struct slice path_parent(struct slice path);
/* A new path to free(), or NULL. A directory of "." and a name of "" are left out. */
char *path_join(struct slice directory, const char *name);

bool path_exists(const char *path);
bool path_is_directory(const char *path);

/* Creates a directory and any missing parents. */
bool directory_create(struct slice path, struct error *error);

/* Strings that the list owns. */
typedef VECTOR(char *) string_list;

/* Takes over `text`, which may be NULL for a failed allocation. False if memory ran out. */
bool string_list_add(string_list *list, char *text);
void string_list_free(string_list *list);

/* The names in a directory, without "." and "..", in byte order. On failure, see errno. */
bool directory_list(const char *path, string_list *names);

bool file_same(const struct stat *a, const struct stat *b);
bool file_same_age(const struct stat *a, const struct stat *b);

/* Writes all of the bytes. On failure, see errno. */
bool file_write(int fd, struct slice bytes);

/* A descriptor for a new file without a name in $TMPDIR, or -1. */
int file_create_scratch(struct error *error);

#endif
