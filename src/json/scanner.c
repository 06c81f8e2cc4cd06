#include "json/scanner.h"

#include <pthread.h>
#include <stdlib.h>

#include "json/probe.h"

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
/* For each mask of 8 bytes, the positions of the bytes that it keeps, and how many they are. */
static uint8_t kept_positions[256][8];
static uint8_t kept_count[256];

static void fill_tables(void)
{
    for (unsigned mask = 0; mask < 256; mask++)
        for (uint8_t position = 0; position < 8; position++)
            if (mask & BIT(position))
                kept_positions[mask][kept_count[mask]++] = position;
}

/* A mask of the bytes that remain, when a step takes up to 32. */
static ALWAYS_INLINE uint32_t remaining_mask(size_t remaining)
{
    return (uint32_t)((UINT64_C(1) << MIN(remaining, 32)) - 1);
}

/* A mask of the bytes inside strings. `quoted` is all ones while a string runs on. */
static ALWAYS_INLINE uint32_t inside_strings(uint32_t quotes, uint32_t *quoted)
{
    quotes ^= quotes << 1;
    quotes ^= quotes << 2;
    quotes ^= quotes << 4;
    quotes ^= quotes << 8;
    quotes ^= quotes << 16;
    quotes ^= *quoted;
    *quoted = 0 - (quotes >> 31);
    return quotes;
}

static const char *baseline_skip_plain(const char *p)
{
    while (probe_plain(p) == PROBE_SIZE)
        p += PROBE_SIZE;
    return p + probe_plain(p);
}

static const char *baseline_skip_space(const char *p)
{
    while (probe_space(p) == PROBE_SIZE)
        p += PROBE_SIZE;
    return p + probe_space(p);
}

static size_t baseline_count_newlines(struct slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i += PROBE_SIZE) {
        uint32_t newlines =
            mask16(equal16(load16(text.at + i), '\n')) & remaining_mask(text.size - i);
        count += (size_t)kept_count[newlines & 0xff] + kept_count[newlines >> 8];
    }
    return count;
}
#endif

#ifdef PROBE_NEON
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

static const struct scanner baseline = {"neon", baseline_skip_plain, baseline_skip_space,
                                        baseline_count_newlines, neon_squeeze};
#endif

#ifdef PROBE_X86
/* SSE2 has no byte shuffle to squeeze with. */
static const struct scanner baseline = {"sse2", baseline_skip_plain, baseline_skip_space,
                                        baseline_count_newlines, portable_squeeze};

#define AVX2 __attribute__((target("avx2,popcnt,bmi,bmi2")))

AVX2 static ALWAYS_INLINE __m256i load32(const char *p)
{
    return _mm256_loadu_si256((const __m256i *)(const void *)p);
}

AVX2 static ALWAYS_INLINE uint32_t equal32(const char *p, char value)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(load32(p), _mm256_set1_epi8(value)));
}

AVX2 static ALWAYS_INLINE uint32_t below32(const char *p, char value)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(_mm256_set1_epi8(value), load32(p)));
}

AVX2 static const char *avx2_skip_plain(const char *p)
{
    for (;; p += 32) {
        uint32_t stops = equal32(p, '"') | equal32(p, '\\') | below32(p, ' ');
        if (stops)
            return p + __builtin_ctz(stops);
    }
}

AVX2 static const char *avx2_skip_space(const char *p)
{
    for (;; p += 32) {
        uint32_t stops =
            ~(equal32(p, ' ') | equal32(p, '\n') | equal32(p, '\r') | equal32(p, '\t'));
        if (stops)
            return p + __builtin_ctz(stops);
    }
}

AVX2 static size_t avx2_count_newlines(struct slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i += 32)
        count +=
            (size_t)__builtin_popcount(equal32(text.at + i, '\n') & remaining_mask(text.size - i));
    return count;
}

AVX2 static ALWAYS_INLINE char *keep8(char *to, const char *from, uint8_t keep)
{
    __m128i kept = _mm_shuffle_epi8(_mm_loadu_si64(from), _mm_loadu_si64(kept_positions[keep]));
    _mm_storeu_si64(to, kept);
    return to + kept_count[keep];
}

AVX2 static size_t avx2_squeeze(char *out, struct slice text)
{
    char *to = out;
    uint32_t quoted = 0;
    for (size_t i = 0; i < text.size; i += 32) {
        const char *from = text.at + i;
        uint32_t keep = inside_strings(equal32(from, '"'), &quoted);
        keep = (keep | ~below32(from, '!')) & remaining_mask(text.size - i);
        to = keep8(to, from, (uint8_t)keep);
        to = keep8(to, from + 8, (uint8_t)(keep >> 8));
        to = keep8(to, from + 16, (uint8_t)(keep >> 16));
        to = keep8(to, from + 24, (uint8_t)(keep >> 24));
    }
    return (size_t)(to - out);
}

static const struct scanner avx2 = {"avx2", avx2_skip_plain, avx2_skip_space, avx2_count_newlines,
                                    avx2_squeeze};
#endif

static pthread_once_t cpu_was_examined = PTHREAD_ONCE_INIT;
static const struct scanner *available[4];
static const struct scanner *chosen;

static void examine_cpu(void)
{
    size_t count = 0;
    available[count++] = &portable;
#ifdef PROBE_VECTORS
    fill_tables();
    available[count++] = &baseline;
#endif
#ifdef PROBE_X86
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        available[count++] = &avx2;
#endif
    chosen = available[count - 1];
    const char *wanted = getenv("TRACEFIX_SCANNER");
    for (size_t i = 0; wanted && i < count; i++)
        if (strcmp(wanted, available[i]->name) == 0)
            chosen = available[i];
}

const struct scanner *const *scanners_available(void)
{
    pthread_once(&cpu_was_examined, examine_cpu);
    return available;
}

const struct scanner *scanner_chosen(void)
{
    pthread_once(&cpu_was_examined, examine_cpu);
    return chosen;
}
