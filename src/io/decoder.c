#include "io/decoder.h"

#include <stdlib.h>

#include "io/filter.h"
#include "io/zstd.h"

#define RAW_SIZE (64 * KIB)
#define GZIP_MAGIC "\x1f\x8b\x08"
/* Enough NULs that no reader joins the text before a hole to the text after it. */
#define GAP_SIZE 8

const char *const compression_names[] = {"nothing", "gzip", "zstd", "xz", "bzip2"};

struct decoder {
    struct supply supply;
    struct stream_damage damage;

    struct buffer raw; /* compressed bytes */
    size_t raw_used;
    uint64_t supplied; /* how many there have been */
    bool raw_ended;

    /* One of these three. */
    struct inflater *inflater;
    struct zstd_decoder *zstd;
    struct filter *filter;

    bool in_member; /* of gzip, or in a frame of zstd */
    size_t gap;     /* NULs still to hand out in place of undecodable data */
};

/* After "BZh" and a digit comes the mark of a block, or that of the end of an empty stream. */
static bool starts_bzip2(struct slice start)
{
    if (start.size < 4 || !slice_starts(start, "BZh") || !is_digit(start.at[3]))
        return false;
    struct slice mark = slice_from(start, 4);
    return slice_starts(mark, "1AY&SY") || slice_starts(mark, "\x17\x72\x45\x38\x50\x90");
}

enum compression compression_of(struct slice start)
{
    if (slice_starts(start, GZIP_MAGIC))
        return COMPRESSION_GZIP;
    if (has_zstd && starts_zstd_frame(start))
        return COMPRESSION_ZSTD;
    if (has_libarchive && slice_starts(start, "\xfd\x37\x7a\x58\x5a"))
        return COMPRESSION_XZ;
    return has_libarchive && starts_bzip2(start) ? COMPRESSION_BZIP2 : COMPRESSION_NONE;
}

static struct slice unused_raw(const struct decoder *decoder)
{
    return slice_from(buffer_slice(&decoder->raw), decoder->raw_used);
}

/* Tops up the raw bytes if there are fewer than `needed`. */
static bool refill(struct decoder *decoder, size_t needed, struct error *error)
{
    if (decoder->raw_ended || unused_raw(decoder).size >= needed)
        return true;
    buffer_drop_front(&decoder->raw, decoder->raw_used);
    decoder->raw_used = 0;
    size_t before = decoder->raw.size;
    bool ok = decoder->supply.read(decoder->supply.context, &decoder->raw, 2 * RAW_SIZE, error);
    decoder->supplied += decoder->raw.size - before;
    decoder->raw_ended = decoder->raw.size - before < 2 * RAW_SIZE;
    return ok;
}

static void note_damage(struct decoder *decoder, bool *kind)
{
    if (!stream_is_damaged(&decoder->damage))
        decoder->damage.offset = decoder->supplied - unused_raw(decoder).size;
    *kind = true;
}

/* Starts the next member, or passes over one byte of what lies before it. */
static void seek_member(struct decoder *decoder)
{
    struct slice raw = unused_raw(decoder);
    if (decoder->zstd ? starts_zstd_frame(raw) : slice_starts(raw, GZIP_MAGIC)) {
        if (decoder->zstd)
            zstd_decoder_reset(decoder->zstd);
        else
            inflater_reset(decoder->inflater);
        decoder->in_member = true;
        return;
    }
    /* Like gzip, allow padding with NULs. After a bad checksum, the length field is left over. */
    if (raw.at[0] != '\0' && !decoder->damage.bad_checksum)
        note_damage(decoder, &decoder->damage.corrupt);
    decoder->damage.skipped += decoder->damage.corrupt;
    decoder->raw_used++;
}

/*
 * Decodes into the buffer's reserved room, up to `end`. False after an error, or if the bytes end
 * inside a member.
 */
static bool inflate_member(struct decoder *decoder, struct buffer *out, size_t end,
                           struct error *error)
{
    size_t available = unused_raw(decoder).size;
    struct flow flow = {decoder->raw.data + decoder->raw_used, out->data + out->size, available,
                        end - out->size};
    enum inflated result = decoder->zstd ? zstd_decoder_run(decoder->zstd, &flow)
                                         : inflater_run(decoder->inflater, &flow);
    if (result == INFLATED_NO_MEMORY)
        return fail_memory(error);
    if (result == INFLATED_TOO_WIDE)
        return fail(error,
                    "its zstd window is past the limit of %d MiB; pipe it in: `zstd -dc --long=31 "
                    "FILE | tracefix check -`",
                    1 << (MAX_ZSTD_WINDOW_BITS - 20));
    bool progressed = end - flow.out_size > out->size || flow.in_size < available;
    decoder->raw_used += available - MIN(flow.in_size, available);
    out->size = end - flow.out_size;
    decoder->in_member = result == INFLATED_SOME;
    if (result == INFLATED_BAD_CHECKSUM)
        note_damage(decoder, &decoder->damage.bad_checksum);
    if (result == INFLATED_CORRUPT) {
        note_damage(decoder, &decoder->damage.corrupt);
        decoder->raw_used += !progressed && available > 0;
        decoder->gap = GAP_SIZE;
    }
    return progressed || !decoder->in_member;
}

static bool read_members(struct decoder *decoder, struct buffer *out, size_t size,
                         struct error *error)
{
    if (!buffer_reserve(out, size))
        return fail_memory(error);
    for (size_t end = out->size + size; out->size < end;) {
        /*
         * Before a member the raw bytes must hold its whole header, whose extra field can take
         * 64 KiB, since ISA-L gets a header's checksum wrong if it is given the header in pieces.
         */
        if (!refill(decoder, decoder->in_member ? 1 : RAW_SIZE + 4 * KIB, error))
            return false;
        if (!decoder->in_member) {
            if (unused_raw(decoder).size == 0)
                break;
            seek_member(decoder);
        } else if (decoder->gap > 0) {
            out->data[out->size++] = '\0';
            decoder->gap--;
        } else if (!inflate_member(decoder, out, end, error)) {
            note_damage(decoder, &decoder->damage.cut);
            return !error->kind;
        }
    }
    return true;
}

/* The supply of a filter. Its asking for more than there is shows that the stream is cut. */
static bool read_raw(void *context, struct buffer *out, size_t size, struct error *error)
{
    struct decoder *decoder = context;
    if (!refill(decoder, size, error))
        return false;
    struct slice raw = unused_raw(decoder);
    raw.size = MIN(raw.size, size);
    buffer_add(out, raw);
    decoder->raw_used += raw.size;
    decoder->in_member = raw.size > 0;
    return !out->failed || fail_memory(error);
}

static bool read_filtered(struct decoder *decoder, struct buffer *out, size_t size,
                          struct error *error)
{
    bool broken = false;
    if (!filter_read(decoder->filter, out, size, &broken, error))
        return false;
    if (!broken)
        return true;
    note_damage(decoder, decoder->in_member ? &decoder->damage.corrupt : &decoder->damage.cut);
    /* Neither format can be taken up again after a fault. */
    do {
        decoder->damage.skipped += unused_raw(decoder).size;
        decoder->raw_used = decoder->raw.size;
        if (!refill(decoder, 1, error))
            return false;
    } while (unused_raw(decoder).size > 0);
    return true;
}

bool decoder_read(struct decoder *decoder, struct buffer *out, size_t size, struct error *error)
{
    return (decoder->filter ? read_filtered : read_members)(decoder, out, size, error);
}

struct decoder *decoder_new(enum compression compression, struct slice start, struct supply supply)
{
    struct decoder *decoder = malloc(sizeof *decoder);
    if (!decoder)
        return NULL;
    *decoder = (struct decoder){
        .supply = supply, .damage.compression = compression, .supplied = start.size};
    buffer_add(&decoder->raw, start);
    if (compression == COMPRESSION_GZIP)
        decoder->inflater = inflater_new();
    else if (compression == COMPRESSION_ZSTD)
        decoder->zstd = zstd_decoder_new();
    else
        decoder->filter = filter_new(compression, (struct supply){read_raw, decoder});
    if (!decoder->raw.failed && (decoder->inflater || decoder->zstd || decoder->filter))
        return decoder;
    decoder_free(decoder);
    return NULL;
}

const struct stream_damage *decoder_damage(const struct decoder *decoder)
{
    return &decoder->damage;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    inflater_free(decoder->inflater);
    zstd_decoder_free(decoder->zstd);
    filter_free(decoder->filter);
    buffer_free(&decoder->raw);
    free(decoder);
}
