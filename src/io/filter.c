#include "io/filter.h"

#ifdef TRACEFIX_ARCHIVE

#include <archive.h>
#include <errno.h>
#include <stdlib.h>

#define BLOCK_SIZE (64 * KIB)

const bool has_libarchive = true;

struct filter {
    struct archive *archive;
    enum compression compression;
    struct supply supply;
    struct buffer block; /* the compressed bytes that libarchive is working on */
    struct slice ready;  /* decoded bytes, which libarchive owns */
    struct error *error; /* of the read in progress */
    bool is_open, has_ended;
};

struct filter *filter_new(enum compression compression, struct supply supply)
{
    struct filter *filter = malloc(sizeof *filter);
    if (!filter)
        return NULL;
    *filter = (struct filter){
        .archive = archive_read_new(), .compression = compression, .supply = supply};
    if (filter->archive)
        return filter;
    free(filter);
    return NULL;
}

static la_ssize_t next_block(struct archive *archive, void *context, const void **bytes)
{
    (void)archive;
    struct filter *filter = context;
    filter->block.size = 0;
    if (!filter->supply.read(filter->supply.context, &filter->block, BLOCK_SIZE, filter->error))
        return ARCHIVE_FATAL;
    *bytes = filter->block.data;
    return (la_ssize_t)filter->block.size;
}

/*
 * Left to itself, libarchive would also undo further layers, where no limit could count what they
 * give. So it is told the one filter to use.
 */
static int open_stream(struct filter *filter)
{
    int code = filter->compression == COMPRESSION_XZ ? ARCHIVE_FILTER_XZ : ARCHIVE_FILTER_BZIP2;
    struct archive_entry *entry;
    filter->is_open = true;
    int result = archive_read_append_filter(filter->archive, code);
    if (result == ARCHIVE_OK)
        result = archive_read_support_format_raw(filter->archive);
    if (result == ARCHIVE_OK)
        result = archive_read_support_format_empty(filter->archive);
    if (result == ARCHIVE_OK)
        result = archive_read_open(filter->archive, filter, NULL, next_block, NULL);
    return result == ARCHIVE_OK ? archive_read_next_header(filter->archive, &entry) : result;
}

static int decode_more(struct filter *filter)
{
    const void *bytes = NULL;
    size_t size = 0;
    la_int64_t offset;
    int result = archive_read_data_block(filter->archive, &bytes, &size, &offset);
    if (result == ARCHIVE_OK)
        filter->ready = (struct slice){bytes, size};
    return result;
}

bool filter_read(struct filter *filter, struct buffer *out, size_t size, bool *broken,
                 struct error *error)
{
    filter->error = error;
    while (size > 0 && !filter->has_ended) {
        if (filter->ready.size > 0) {
            size_t taken = MIN(size, filter->ready.size);
            buffer_add(out, (struct slice){filter->ready.at, taken});
            filter->ready = slice_from(filter->ready, taken);
            size -= taken;
            continue;
        }
        int result = filter->is_open ? decode_more(filter) : open_stream(filter);
        if (error->kind)
            return false;
        filter->has_ended = result != ARCHIVE_OK;
        *broken = result != ARCHIVE_OK && result != ARCHIVE_EOF;
        if (*broken && archive_errno(filter->archive) == ENOMEM)
            return fail_memory(error);
    }
    return !out->failed || fail_memory(error);
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    archive_read_free(filter->archive);
    buffer_free(&filter->block);
    free(filter);
}

#else

const bool has_libarchive = false;

struct filter *filter_new(enum compression compression, struct supply supply)
{
    (void)compression;
    (void)supply;
    return NULL;
}

bool filter_read(struct filter *filter, struct buffer *out, size_t size, bool *broken,
                 struct error *error)
{
    (void)filter;
    (void)out;
    (void)size;
    (void)error;
    *broken = true;
    return true;
}

void filter_free(struct filter *filter)
{
    (void)filter;
}

#endif
