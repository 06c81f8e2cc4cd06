#include "io/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "io/files.h"

bool piece_deflate(struct piece *piece, struct deflater *deflater, struct error *error)
{
    piece->crc = codec_crc32(buffer_slice(&piece->text));
    return piece->text.size == 0 ||
           (deflater && deflater_run(deflater, &piece->text, &piece->deflated)) ||
           fail_memory(error);
}

void piece_free(struct piece *piece)
{
    buffer_free(&piece->text);
    buffer_free(&piece->deflated);
}

static bool cannot_write(const struct sink *sink, struct error *error)
{
    return fail_errno(error, "cannot write %s",
                      strcmp(sink->path, "-") == 0 ? "to standard output" : sink->path);
}

static bool write_bytes(struct sink *sink, struct slice bytes, struct error *error)
{
    if (!file_write(sink->fd, bytes))
        return cannot_write(sink, error);
    sink->unsynced += bytes.size;
#ifdef SYNC_FILE_RANGE_WRITE
    /* Only a hint to start on the disk now, so that the final sync has little left to wait for. */
    if (sink->unsynced >= 4 * MIB) {
        (void)sync_file_range(sink->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        sink->unsynced = 0;
    }
#endif
    return true;
}

static struct phrase descriptor_path(int fd)
{
    return say("/proc/self/fd/%d", fd);
}

/* Gives the file a hidden name beside its final one, creating it if it is not open yet. */
static bool take_hidden_name(struct sink *sink, mode_t mode)
{
    static atomic_uint serial;
    for (;;) {
        struct phrase name = say(".tracefix-%ld-%u.partial", (long)getpid(), serial++);
        char *path = path_join(path_parent(slice_of(sink->path)), name.text);
        if (!path)
            return false;
        int result = sink->fd < 0
                         ? (sink->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode))
                         : linkat(AT_FDCWD, descriptor_path(sink->fd).text, AT_FDCWD, path,
                                  AT_SYMLINK_FOLLOW);
        if (result >= 0) {
            sink->hidden_path = path;
            return true;
        }
        free(path);
        if (errno != EEXIST)
            return false;
    }
}

static int open_parent(const struct sink *sink, int flags, mode_t mode)
{
    char *directory = path_join(path_parent(slice_of(sink->path)), "");
    int fd = directory ? open(directory, flags | O_CLOEXEC, mode) : -1;
    free(directory);
    return fd;
}

static bool open_file(struct sink *sink, mode_t mode)
{
    struct stat status;
    bool is_stdout = strcmp(sink->path, "-") == 0;
    sink->direct = is_stdout || (stat(sink->path, &status) == 0 && !S_ISREG(status.st_mode));
    if (sink->direct) {
        sink->fd = is_stdout ? dup(STDOUT_FILENO) : open(sink->path, O_WRONLY | O_CLOEXEC);
        return sink->fd >= 0;
    }
#ifdef O_TMPFILE
    /* Such a file leaves nothing behind even after SIGKILL, but NFS and Lustre have none. */
    if (path_exists("/proc/self/fd"))
        sink->fd = open_parent(sink, O_TMPFILE | O_WRONLY, mode);
#endif
    return sink->fd >= 0 || take_hidden_name(sink, mode);
}

bool sink_open(struct sink *sink, const char *path, bool gzip, const struct stat *origin,
               struct error *error)
{
    /* RFC 1952: deflate, no flags, no time, Unix. */
    static const char gzip_header[] = {0x1f, (char)0x8b, 8, 0, 0, 0, 0, 0, 0, 3};

    *sink = (struct sink){.path = strdup(path), .gzip = gzip, .fd = -1};
    if (!sink->path)
        return fail_memory(error);
    if (!open_file(sink, origin ? (origin->st_mode & 0666) | 0600 : 0666))
        return cannot_write(sink, error);
    return !gzip || write_bytes(sink, (struct slice){gzip_header, sizeof gzip_header}, error);
}

bool sink_put(struct sink *sink, struct piece *piece, struct error *error)
{
    if (piece->text.failed)
        return fail_memory(error);
    struct slice bytes = buffer_slice(sink->gzip ? &piece->deflated : &piece->text);
    if (sink->gzip)
        sink->crc = (uint32_t)crc32_combine(sink->crc, piece->crc, (z_off_t)piece->text.size);
    sink->size += piece->text.size;
    piece->text.size = piece->deflated.size = 0;
    return write_bytes(sink, bytes, error);
}

bool sink_write(struct sink *sink, struct piece *piece, struct error *error)
{
    struct deflater *deflater = sink->gzip ? deflater_new() : NULL;
    bool ok =
        (!sink->gzip || piece_deflate(piece, deflater, error)) && sink_put(sink, piece, error);
    deflater_free(deflater);
    return ok;
}

static bool end_gzip(struct sink *sink, struct error *error)
{
    /* An empty final block, then the checksum and the size, least significant byte first. */
    char trailer[10] = {3, 0};
    for (int i = 0; i < 4; i++) {
        trailer[2 + i] = (char)(sink->crc >> 8 * i);
        trailer[6 + i] = (char)(sink->size >> 8 * i);
    }
    return write_bytes(sink, (struct slice){trailer, sizeof trailer}, error);
}

bool sink_finish(struct sink *sink, const struct stat *age, struct error *error)
{
    if (sink->gzip && !end_gzip(sink, error))
        return false;
    if (sink->direct)
        return true;
    if (age) {
        const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, age->st_mtim};
        /* Where this is refused, the file only fails to look up to date next time. */
        (void)futimens(sink->fd, times);
    }
    return fsync(sink->fd) == 0 || cannot_write(sink, error);
}

static bool sync_parent(const struct sink *sink)
{
    int fd = open_parent(sink, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return errno == EACCES; /* one may write to a directory that one may not read */
    bool synced = fsync(fd) == 0 || errno == EINVAL;
    return close(fd) == 0 && synced;
}

bool sink_publish(struct sink *sink, struct error *error)
{
    if (!sink->direct && !sink->hidden_path && !take_hidden_name(sink, 0))
        return cannot_write(sink, error);
    int closed = close(sink->fd);
    sink->fd = -1;
    if (closed != 0 || (!sink->direct && rename(sink->hidden_path, sink->path) != 0))
        return cannot_write(sink, error);
    free(sink->hidden_path);
    sink->hidden_path = NULL;
    return sink->direct || sync_parent(sink) || cannot_write(sink, error);
}

void sink_close(struct sink *sink)
{
    if (sink->path && sink->fd >= 0)
        close(sink->fd);
    if (sink->hidden_path)
        unlink(sink->hidden_path);
    free(sink->hidden_path);
    free(sink->path);
    *sink = (struct sink){0};
}

bool sink_write_file(const char *path, struct slice content, struct error *error)
{
    struct sink sink;
    bool ok = sink_open(&sink, path, false, NULL, error) && write_bytes(&sink, content, error) &&
              sink_finish(&sink, NULL, error) && sink_publish(&sink, error);
    sink_close(&sink);
    return ok;
}
