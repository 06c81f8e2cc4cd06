#include "io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/files.h"

#define HEAD_SIZE (64 * KIB)
#define RAW_SIZE (64 * KIB)
#define GZIP_MAGIC "\x1f\x8b\x08"
/* Enough NULs that no reader joins the text before a hole to the text after it. */
#define GAP_SIZE 8

/* Appends bytes of the file itself: `size` of them, or fewer at its end. */
static bool read_file(struct source *source, struct buffer *out, size_t size, struct error *error)
{
    if (!buffer_reserve(out, size))
        return fail_memory(error);
    for (size_t end = out->size + size; out->size < end;) {
        char *to = out->data + out->size;
        ssize_t got = source->regular
                          ? pread(source->fd, to, end - out->size, (off_t)source->offset)
                          : read(source->fd, to, end - out->size);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return fail_errno(error, "cannot read it");
        size_t added = (size_t)MAX(got, 0);
        out->size += added;
        source->offset += added;
        if (!meter_advance(source->meter, added, error))
            return false;
    }
    return true;
}

static struct slice unused_raw(const struct source *source)
{
    return slice_from(buffer_slice(&source->raw), source->raw_used);
}

/*
 * Tops up the raw bytes. Before a member they must hold its whole header, whose extra field can
 * take 64 KiB, since ISA-L gets a header's checksum wrong if it is given the header in pieces.
 */
static bool refill(struct source *source, struct error *error)
{
    size_t needed = source->in_member ? 1 : RAW_SIZE + 4 * KIB;
    if (source->raw_ended || unused_raw(source).size >= needed)
        return true;
    buffer_drop_front(&source->raw, source->raw_used);
    source->raw_used = 0;
    size_t wanted = source->raw.size + 2 * RAW_SIZE;
    bool ok = read_file(source, &source->raw, 2 * RAW_SIZE, error);
    source->raw_ended = source->raw.size < wanted;
    return ok;
}

static void note_damage(struct source *source, bool *kind)
{
    struct stream_damage *damage = &source->damage;
    if (!damage->cut && !damage->bad_checksum && !damage->corrupt)
        damage->offset = source->offset - unused_raw(source).size;
    *kind = true;
}

/* Starts the next member, or passes over one byte of what lies before it. */
static void seek_member(struct source *source)
{
    struct slice raw = unused_raw(source);
    if (source->zstd ? starts_zstd_frame(raw) : slice_starts(raw, GZIP_MAGIC)) {
        if (source->zstd)
            zstd_decoder_reset(source->decoder);
        else
            inflater_reset(source->inflater);
        source->in_member = true;
        return;
    }
    /* Like gzip, allow padding with NULs. After a bad checksum, the length field is left over. */
    if (raw.at[0] != '\0' && !source->damage.bad_checksum)
        note_damage(source, &source->damage.corrupt);
    source->damage.skipped += source->damage.corrupt;
    source->raw_used++;
}

/*
 * Decodes into the buffer's reserved room, up to `end`. False after an error, or if the file ends
 * inside a member.
 */
static bool inflate_member(struct source *source, struct buffer *out, size_t end,
                           struct error *error)
{
    size_t available = unused_raw(source).size;
    struct flow flow = {source->raw.data + source->raw_used, out->data + out->size, available,
                        end - out->size};
    enum inflated result = source->zstd ? zstd_decoder_run(source->decoder, &flow)
                                        : inflater_run(source->inflater, &flow);
    if (result == INFLATED_NO_MEMORY)
        return fail_memory(error);
    if (result == INFLATED_TOO_WIDE)
        return fail(error,
                    "its zstd window is past the limit of %d MiB; pipe it in: `zstd -dc --long=31 "
                    "FILE | tracefix check -`",
                    1 << (MAX_ZSTD_WINDOW_BITS - 20));
    bool progressed = end - flow.out_size > out->size || flow.in_size < available;
    source->raw_used += available - MIN(flow.in_size, available);
    out->size = end - flow.out_size;
    source->in_member = result == INFLATED_SOME;
    if (result == INFLATED_BAD_CHECKSUM)
        note_damage(source, &source->damage.bad_checksum);
    if (result == INFLATED_CORRUPT) {
        note_damage(source, &source->damage.corrupt);
        source->raw_used += !progressed && available > 0;
        source->gap = GAP_SIZE;
    }
    return progressed || !source->in_member;
}

static bool read_compressed(struct source *source, struct buffer *out, size_t size,
                            struct error *error)
{
    if (!buffer_reserve(out, size))
        return fail_memory(error);
    for (size_t end = out->size + size; out->size < end;) {
        if (!refill(source, error))
            return false;
        if (!source->in_member) {
            if (unused_raw(source).size == 0)
                break;
            seek_member(source);
        } else if (source->gap > 0) {
            out->data[out->size++] = '\0';
            source->gap--;
        } else if (!inflate_member(source, out, end, error)) {
            note_damage(source, &source->damage.cut);
            return !error->kind;
        }
    }
    return true;
}

bool source_read(struct source *source, struct buffer *out, size_t size, struct error *error)
{
    struct slice head = slice_from(buffer_slice(&source->head), source->head_used);
    head.size = MIN(head.size, size);
    buffer_add(out, head);
    if (out->failed)
        return fail_memory(error);
    source->head_used += head.size;
    return (source_is_compressed(source) ? read_compressed : read_file)(source, out,
                                                                        size - head.size, error);
}

bool source_rewind(struct source *source, struct error *error)
{
    source->offset = source->head.size = source->head_used = 0;
    source->raw.size = source->raw_used = source->gap = 0;
    source->in_member = source->raw_ended = false;
    source->damage = (struct stream_damage){0};
    if (!read_file(source, &source->head, HEAD_SIZE, error))
        return false;
    source->gzip = slice_starts(buffer_slice(&source->head), GZIP_MAGIC);
    source->zstd = has_zstd && starts_zstd_frame(buffer_slice(&source->head));
    if (source_is_compressed(source)) {
        buffer_add(&source->raw, buffer_slice(&source->head));
        source->head.size = 0;
        if (source->gzip && !source->inflater)
            source->inflater = inflater_new();
        if (source->zstd && !source->decoder)
            source->decoder = zstd_decoder_new();
        if ((source->gzip ? !source->inflater : !source->decoder) || source->raw.failed)
            return fail_memory(error);
        if (!read_compressed(source, &source->head, HEAD_SIZE, error))
            return false;
    }
    buffer_text(&source->head);
    return !source->head.failed || fail_memory(error);
}

/* Replaces the descriptor by an unnamed file that holds all that source_read() gives. */
static bool spool(struct source *source, struct error *error)
{
    int fd = file_create_scratch(error);
    if (fd < 0)
        return false;
    struct buffer block = {0};
    bool ok;
    do {
        block.size = 0;
        ok = source_read(source, &block, 256 * KIB, error) &&
             (file_write(fd, buffer_slice(&block)) ||
              fail_errno(error, "cannot copy it to a temporary file; TMPDIR says where"));
    } while (ok && block.size > 0);
    buffer_free(&block);
    close(source->fd);
    source->fd = fd;
    source->regular = true;
    return ok && (fstat(fd, &source->status) == 0 || fail_errno(error, "cannot read its copy"));
}

bool source_open(struct source *source, const char *path, bool rereadable, struct meter *meter,
                 struct error *error)
{
    *source = (struct source){.meter = meter};
    source->fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (source->fd < 0 || fstat(source->fd, &source->status) != 0)
        return fail_errno(error, "cannot open it");
    source->regular = S_ISREG(source->status.st_mode);
    if (rereadable && !source->regular && !spool(source, error))
        return false;
    return source_rewind(source, error);
}

bool source_unchanged(const struct source *source, struct error *error)
{
    struct stat now;
    if (fstat(source->fd, &now) != 0)
        return fail_errno(error, "cannot read it");
    return (now.st_size == source->status.st_size && file_same_age(&now, &source->status)) ||
           fail(error, CHANGED_WHILE_READ);
}

bool source_flatten(struct source *source, struct error *error)
{
    return (source->regular && !source_is_compressed(source)) || spool(source, error);
}

bool source_read_at(struct source *source, char *out, size_t size, uint64_t offset,
                    struct error *error)
{
    /* Only a part that was never read before is progress. */
    uint64_t fresh =
        offset <= source->offset ? MAX(offset + size, source->offset) - source->offset : 0;
    source->offset += fresh;
    while (size > 0) {
        ssize_t got = pread(source->fd, out, size, (off_t)offset);
        if (got <= 0)
            return got < 0 ? fail_errno(error, "cannot read it") : fail(error, CHANGED_WHILE_READ);
        out += got;
        offset += (size_t)got;
        size -= (size_t)got;
    }
    return meter_advance(source->meter, fresh, error);
}

void source_close(struct source *source)
{
    if (source->fd >= 0)
        close(source->fd);
    inflater_free(source->inflater);
    zstd_decoder_free(source->decoder);
    buffer_free(&source->head);
    buffer_free(&source->raw);
    source->fd = -1;
    source->inflater = NULL;
    source->decoder = NULL;
}
