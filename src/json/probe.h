/*
 * Tests on 16 bytes at once, with the vector instructions that every CPU of an architecture has.
 * Most tokens are shorter than that; longer ones go to a scanner (scanner.h).
 *
 * Each function gives the length of a run at `p`, or PROBE_SIZE if the run is at least that long.
 */
#ifndef JSON_PROBE_H
#define JSON_PROBE_H

#include "base/slice.h"

#define PROBE_SIZE 16U

/* Whether a byte inside a string stands for itself, with nothing to check. */
static ALWAYS_INLINE bool is_plain(char byte)
{
    return (signed char)byte >= ' ' && byte != '"' && byte != '\\';
}

#if defined(__x86_64__) && !defined(TRACEFIX_PORTABLE)
#define PROBE_X86
#include <immintrin.h>

typedef __m128i bytes16;

static ALWAYS_INLINE bytes16 load16(const char *p)
{
    return _mm_loadu_si128((const __m128i *)(const void *)p);
}

static ALWAYS_INLINE bytes16 equal16(bytes16 bytes, char value)
{
    return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(value));
}

/* Signed, so that bytes from 0x80 up are below everything. */
static ALWAYS_INLINE bytes16 below16(bytes16 bytes, char value)
{
    return _mm_cmplt_epi8(bytes, _mm_set1_epi8(value));
}

static ALWAYS_INLINE unsigned first_set16(bytes16 matches)
{
    return (unsigned)__builtin_ctz((unsigned)_mm_movemask_epi8(matches) | BIT(PROBE_SIZE));
}

static ALWAYS_INLINE unsigned mask16(bytes16 matches)
{
    return (unsigned)_mm_movemask_epi8(matches);
}

#elif defined(__aarch64__) && defined(__AARCH64EL__) && !defined(TRACEFIX_PORTABLE)
#define PROBE_NEON
#include <arm_neon.h>

typedef uint8x16_t bytes16;

static ALWAYS_INLINE bytes16 load16(const char *p)
{
    return vld1q_u8((const uint8_t *)p);
}

static ALWAYS_INLINE bytes16 equal16(bytes16 bytes, char value)
{
    return vceqq_u8(bytes, vdupq_n_u8((uint8_t)value));
}

static ALWAYS_INLINE bytes16 below16(bytes16 bytes, char value)
{
    return vcltq_s8(vreinterpretq_s8_u8(bytes), vdupq_n_s8((int8_t)value));
}

static ALWAYS_INLINE unsigned first_set16(bytes16 matches)
{
    /* NEON has no movemask; a narrowing shift gives four bits for each byte. */
    uint8x8_t nibbles = vshrn_n_u16(vreinterpretq_u16_u8(matches), 4);
    uint64_t bits = vget_lane_u64(vreinterpret_u64_u8(nibbles), 0);
    return bits ? (unsigned)__builtin_ctzll(bits) / 4 : PROBE_SIZE;
}

static ALWAYS_INLINE unsigned mask16(bytes16 matches)
{
    bytes16 bits = matches & (bytes16){1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    return vaddv_u8(vget_low_u8(bits)) | (unsigned)vaddv_u8(vget_high_u8(bits)) << 8;
}
#endif

#if defined(PROBE_X86) || defined(PROBE_NEON)
#define PROBE_VECTORS

static ALWAYS_INLINE unsigned probe_plain(const char *p)
{
    bytes16 bytes = load16(p);
    return first_set16(equal16(bytes, '"') | equal16(bytes, '\\') | below16(bytes, ' '));
}

static ALWAYS_INLINE unsigned probe_space(const char *p)
{
    bytes16 bytes = load16(p);
    return first_set16(~(equal16(bytes, ' ') | equal16(bytes, '\n') | equal16(bytes, '\r') |
                         equal16(bytes, '\t')));
}

static ALWAYS_INLINE unsigned probe_blanks(const char *p)
{
    return first_set16(~equal16(load16(p), ' '));
}

static ALWAYS_INLINE unsigned probe_digits(const char *p)
{
    bytes16 bytes = load16(p);
    return first_set16(below16(bytes, '0') | ~below16(bytes, '9' + 1));
}

#else

static ALWAYS_INLINE unsigned probe_plain(const char *p)
{
    unsigned size = 0;
    while (size < PROBE_SIZE && is_plain(p[size]))
        size++;
    return size;
}

static ALWAYS_INLINE unsigned probe_blanks(const char *p)
{
    unsigned size = 0;
    while (size < PROBE_SIZE && p[size] == ' ')
        size++;
    return size;
}

static ALWAYS_INLINE unsigned probe_digits(const char *p)
{
    unsigned size = 0;
    while (size < PROBE_SIZE && is_digit(p[size]))
        size++;
    return size;
}
#endif

#endif
