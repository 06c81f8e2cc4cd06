#include "io/sink.h"

#include <zlib.h>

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

bool sink_open(struct sink *sink, const char *path, bool gzip, struct audience audience,
               struct error *error)
{
    /* RFC 1952: deflate, no flags, no time, Unix. */
    static const char gzip_header[] = {0x1f, (char)0x8b, 8, 0, 0, 0, 0, 0, 0, 3};

    *sink = (struct sink){.gzip = gzip};
    if (!staged_open(&sink->file, path, audience, error))
        return false;
    return !gzip ||
           staged_write(&sink->file, (struct slice){gzip_header, sizeof gzip_header}, error);
}

bool sink_put(struct sink *sink, struct piece *piece, struct error *error)
{
    if (piece->text.failed || piece->deflated.failed)
        return fail_memory(error);
    if (sink->relay)
        return relay_put(sink->relay, &piece->text, error);
    struct slice bytes = buffer_slice(sink->gzip ? &piece->deflated : &piece->text);
    if (sink->gzip)
        sink->crc = (uint32_t)crc32_combine(sink->crc, piece->crc, (z_off_t)piece->text.size);
    sink->size += piece->text.size;
    piece->text.size = piece->deflated.size = 0;
    return staged_write(&sink->file, bytes, error);
}

bool sink_write(struct sink *sink, struct piece *piece, struct error *error)
{
    if (!sink->gzip || piece->text.failed)
        return sink_put(sink, piece, error);
    struct deflater *deflater = deflater_new();
    struct piece part = {0};
    bool ok = true;
    for (size_t done = 0; ok && done < piece->text.size; done += PIECE_SIZE) {
        part.text = (struct buffer){.data = piece->text.data + done,
                                    .size = MIN(piece->text.size - done, PIECE_SIZE)};
        ok = piece_deflate(&part, deflater, error) && sink_put(sink, &part, error);
    }
    piece->text.size = 0;
    buffer_free(&part.deflated);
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
    return staged_write(&sink->file, (struct slice){trailer, sizeof trailer}, error);
}

bool sink_finish(struct sink *sink, const struct stat *age, struct error *error)
{
    return (!sink->gzip || end_gzip(sink, error)) && staged_finish(&sink->file, age, error);
}
