#include "io/zstd.h"

bool starts_zstd_frame(struct slice bytes)
{
    bool is_skippable = bytes.size >= 4 && (bytes.at[0] & 0xf0) == 0x50 &&
                        slice_starts(slice_from(bytes, 1), "\x2a\x4d\x18");
    return is_skippable || slice_starts(bytes, "\x28\xb5\x2f\xfd");
}

#ifdef TRACEFIX_ZSTD

#include <zstd.h>
#include <zstd_errors.h>

const bool has_zstd = true;

struct zstd_decoder *zstd_decoder_new(void)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (context)
        ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, MAX_ZSTD_WINDOW_BITS);
    return (struct zstd_decoder *)context;
}

void zstd_decoder_reset(struct zstd_decoder *decoder)
{
    ZSTD_DCtx_reset((ZSTD_DCtx *)decoder, ZSTD_reset_session_only);
}

enum inflated zstd_decoder_run(struct zstd_decoder *decoder, struct flow *flow)
{
    ZSTD_inBuffer in = {flow->in, flow->in_size, 0};
    ZSTD_outBuffer out = {flow->out, flow->out_size, 0};
    size_t result = ZSTD_decompressStream((ZSTD_DCtx *)decoder, &out, &in);
    *flow =
        (struct flow){flow->in + in.pos, flow->out + out.pos, in.size - in.pos, out.size - out.pos};
    switch (ZSTD_getErrorCode(result)) {
    case ZSTD_error_no_error:
        return result == 0 ? INFLATED_MEMBER : INFLATED_SOME;
    case ZSTD_error_memory_allocation:
        return INFLATED_NO_MEMORY;
    case ZSTD_error_frameParameter_windowTooLarge:
        return INFLATED_TOO_WIDE;
    default:
        return INFLATED_CORRUPT;
    }
}

void zstd_decoder_free(struct zstd_decoder *decoder)
{
    ZSTD_freeDCtx((ZSTD_DCtx *)decoder);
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
