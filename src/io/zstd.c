#include "io/zstd.h"

bool starts_zstd_frame(struct slice bytes)
{
    bool is_skippable = bytes.size >= 4 && (bytes.at[0] & 0xf0) == 0x50 &&
                        slice_starts(slice_from(bytes, 1), "\x2a\x4d\x18");
    return is_skippable || slice_starts(bytes, "\x28\xb5\x2f\xfd");
}

#ifdef TRACEFIX_ZSTD

#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

const bool has_zstd = true;

struct zstd_decoder {
    ZSTD_DCtx *context;
    size_t wanted;   /* the input that its next step takes */
    bool holds_text; /* the output was full, so it may have more to give */
};

struct zstd_decoder *zstd_decoder_new(void)
{
    struct zstd_decoder *decoder = malloc(sizeof *decoder);
    if (!decoder || !(decoder->context = ZSTD_createDCtx())) {
        free(decoder);
        return NULL;
    }
    ZSTD_DCtx_setParameter(decoder->context, ZSTD_d_windowLogMax, MAX_ZSTD_WINDOW_BITS);
    zstd_decoder_reset(decoder);
    return decoder;
}

void zstd_decoder_reset(struct zstd_decoder *decoder)
{
    ZSTD_DCtx_reset(decoder->context, ZSTD_reset_session_only);
    decoder->wanted = 1;
    decoder->holds_text = false;
}

/*
 * A call that fails does not say how much text it wrote first. So each call gets the input for one
 * step, and none while text is waiting: the call that meets a fault then has no text to lose.
 */
static enum inflated run_step(struct zstd_decoder *decoder, struct flow *flow)
{
    ZSTD_inBuffer in = {flow->in, decoder->holds_text ? 0 : MIN(decoder->wanted, flow->in_size), 0};
    ZSTD_outBuffer out = {flow->out, flow->out_size, 0};
    size_t result = ZSTD_decompressStream(decoder->context, &out, &in);
    ZSTD_ErrorCode code = ZSTD_getErrorCode(result);
    size_t used = code == ZSTD_error_checksum_wrong ? in.size : in.pos;
    *flow = (struct flow){flow->in + used, flow->out + out.pos, flow->in_size - used,
                          out.size - out.pos};
    decoder->wanted = result;
    decoder->holds_text = flow->out_size == 0;
    switch (code) {
    case ZSTD_error_no_error:
        return result == 0 ? INFLATED_MEMBER : INFLATED_SOME;
    case ZSTD_error_checksum_wrong:
        return INFLATED_BAD_CHECKSUM;
    case ZSTD_error_memory_allocation:
        return INFLATED_NO_MEMORY;
    case ZSTD_error_frameParameter_windowTooLarge:
        return INFLATED_TOO_WIDE;
    default:
        return INFLATED_CORRUPT;
    }
}

enum inflated zstd_decoder_run(struct zstd_decoder *decoder, struct flow *flow)
{
    enum inflated result = INFLATED_SOME;
    while (result == INFLATED_SOME && flow->out_size > 0 &&
           (flow->in_size > 0 || decoder->holds_text))
        result = run_step(decoder, flow);
    return result;
}

void zstd_decoder_free(struct zstd_decoder *decoder)
{
    if (decoder)
        ZSTD_freeDCtx(decoder->context);
    free(decoder);
}

#else

const bool has_zstd = false;

struct zstd_decoder *zstd_decoder_new(void)
{
    return NULL;
}

void zstd_decoder_reset(struct zstd_decoder *decoder)
{
    (void)decoder;
}

enum inflated zstd_decoder_run(struct zstd_decoder *decoder, struct flow *flow)
{
    (void)decoder;
    (void)flow;
    return INFLATED_CORRUPT;
}

void zstd_decoder_free(struct zstd_decoder *decoder)
{
    (void)decoder;
}

#endif
