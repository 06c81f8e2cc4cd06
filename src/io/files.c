#include "io/files.h"

#include <dirent.h>
#include <errno.h>
#include <unistd.h>

#include "base/buffer.h"

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

struct slice path_parent(struct slice path)
{
    while (path.size > 0 && path.at[path.size - 1] != '/')
        path.size--;
    return path.size == 0 ? slice_of(".") : (struct slice){path.at, MAX(path.size - 1, 1)};
}

char *path_join(struct slice directory, const char *name)
{
    if (*name && slice_is(directory, "."))
        return strdup(name);
    const char *slash = !*name || slice_ends(directory, "/") ? "" : "/";
    return string_printf("%.*s%s%s", SLICE_ARGS(directory), slash, name);
}

bool path_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

bool path_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool directory_create(struct slice path, struct error *error)
{
    char *copy = strndup(path.at, path.size);
    bool ok = copy || fail_memory(error);
    for (size_t end = 1; copy && ok && end <= path.size; end++) {
        if (end < path.size && copy[end] != '/')
            continue;
        copy[end] = '\0';
        if (!path_is_directory(copy) && mkdir(copy, 0777) != 0 && errno != EEXIST)
            ok = fail_errno(error, "cannot create the directory %s", copy);
        if (end < path.size)
            copy[end] = '/';
    }
    free(copy);
    return ok;
}

bool string_list_add(string_list *list, char *text)
{
    if (text && VECTOR_PUSH(list, text))
        return true;
    free(text);
    return false;
}

void string_list_free(string_list *list)
{
    VECTOR_EACH (char *, text, list)
        free(*text);
    free(list->items);
    *list = (string_list){0};
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool directory_list(const char *path, string_list *names)
{
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            break;
        bool is_self_or_parent = !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..");
        if (!is_self_or_parent && !string_list_add(names, strdup(entry->d_name)))
            break;
    }
    int failure = errno;
    closedir(directory);
    VECTOR_SORT(names, by_bytes);
    errno = failure;
    return failure == 0;
}

bool file_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool file_same_age(const struct stat *a, const struct stat *b)
{
    return a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

bool file_write(int fd, struct slice bytes)
{
    while (bytes.size > 0) {
        ssize_t written = write(fd, bytes.at, bytes.size);
        if (written < 0 && errno != EINTR)
            return false;
        bytes = slice_from(bytes, (size_t)MAX(written, 0));
    }
    return true;
}

int file_create_scratch(struct error *error)
{
    const char *directory = getenv("TMPDIR");
    if (!directory || !*directory)
        directory = "/tmp";
    char *path = path_join(slice_of(directory), "tracefix-XXXXXX");
    int fd = path ? mkstemp(path) : -1;
    if (fd < 0)
        fail_errno(error, "cannot create a temporary file in %s", directory);
    else
        unlink(path);
    free(path);
    return fd;
}
