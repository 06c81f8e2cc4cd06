#include "json/scanner.h"

#include <pthread.h>
#include <stdlib.h>

#include "json/scanner_masks.h"

static const char *portable_skip_plain(const char *p)
{
    while (is_plain(*p))
        p++;
    return p;
}

static const char *portable_skip_space(const char *p)
{
    while (is_space(*p))
        p++;
    return p;
}

static size_t portable_count_newlines(struct slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.at[i] == '\n';
    return count;
}

static size_t portable_squeeze(char *out, struct slice text)
{
    size_t size = 0;
    bool quoted = false;
    for (size_t i = 0; i < text.size; i++) {
        out[size] = text.at[i];
        quoted ^= text.at[i] == '"';
        size += quoted || (unsigned char)text.at[i] > ' ';
    }
    return size;
}

static const struct scanner portable = {"portable", portable_skip_plain, portable_skip_space,
                                        portable_count_newlines, portable_squeeze};

#ifdef PROBE_VECTORS
uint8_t kept_positions[256][8];
uint8_t kept_count[256];

static void fill_tables(void)
{
    for (unsigned mask = 0; mask < 256; mask++)
        for (uint8_t position = 0; position < 8; position++)
            if (mask & BIT(position))
                kept_positions[mask][kept_count[mask]++] = position;
}
#endif

#ifdef PROBE_NEON
static const char *neon_skip_plain(const char *p)
{
    while (probe_plain(p) == PROBE_SIZE)
        p += PROBE_SIZE;
    return p + probe_plain(p);
}

static const char *neon_skip_space(const char *p)
{
    while (probe_space(p) == PROBE_SIZE)
        p += PROBE_SIZE;
    return p + probe_space(p);
}

static size_t neon_count_newlines(struct slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i += PROBE_SIZE) {
        uint32_t newlines =
            mask16(equal16(load16(text.at + i), '\n')) & remaining_mask(text.size - i);
        count += (size_t)kept_count[newlines & 0xff] + kept_count[newlines >> 8];
    }
    return count;
}

static size_t neon_squeeze(char *out, struct slice text)
{
    uint8_t *to = (uint8_t *)out;
    uint32_t quoted = 0;
    for (size_t i = 0; i < text.size; i += PROBE_SIZE) {
        bytes16 bytes = load16(text.at + i);
        uint32_t keep = inside_strings(mask16(equal16(bytes, '"')), &quoted);
        keep = (keep | mask16(~below16(bytes, '!'))) & remaining_mask(text.size - i);
        uint8_t low = (uint8_t)keep;
        uint8_t high = (uint8_t)(keep >> 8);
        vst1_u8(to, vtbl1_u8(vget_low_u8(bytes), vld1_u8(kept_positions[low])));
        to += kept_count[low];
        vst1_u8(to, vtbl1_u8(vget_high_u8(bytes), vld1_u8(kept_positions[high])));
        to += kept_count[high];
    }
    return (size_t)(to - (uint8_t *)out);
}

static const struct scanner neon = {"neon", neon_skip_plain, neon_skip_space, neon_count_newlines,
                                    neon_squeeze};
#endif

static pthread_once_t cpu_was_examined = PTHREAD_ONCE_INIT;
static const struct scanner *available[4];
static const struct scanner *_Atomic chosen;

static void examine_cpu(void)
{
    size_t count = 0;
    available[count++] = &portable;
#ifdef PROBE_VECTORS
    fill_tables();
#endif
#ifdef PROBE_NEON
    available[count++] = &neon;
#endif
#ifdef PROBE_X86
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        available[count++] = &avx2_scanner;
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2"))
        available[count++] = &avx512_scanner;
#endif
    const struct scanner *best = available[count - 1];
    const char *wanted = getenv("TRACEFIX_SCANNER");
    for (size_t i = 0; wanted && i < count; i++)
        if (strcmp(wanted, available[i]->name) == 0)
            best = available[i];
    chosen = best;
}

const struct scanner *const *scanners_available(void)
{
    pthread_once(&cpu_was_examined, examine_cpu);
    return available;
}

const struct scanner *scanner_chosen(void)
{
    if (!chosen)
        pthread_once(&cpu_was_examined, examine_cpu);
    return chosen;
}
