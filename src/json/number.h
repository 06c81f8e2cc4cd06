/* Decimal text to fixed point and back, exactly: no value passes through a double. */
#ifndef JSON_NUMBER_H
#define JSON_NUMBER_H

#include "base/buffer.h"

/* Small enough that the sum or difference of two numbers cannot overflow. */
#define NUMBER_LIMIT (INT64_MAX / 2)

enum number {
    NUMBER_EXACT,
    NUMBER_ROUNDED,
    NUMBER_OVERFLOW, /* the value is then NUMBER_LIMIT, with the right sign */
    NUMBER_INVALID,  /* the value is then 0 */
};

/* Reads a decimal number, with any sign, fraction and exponent, times 10 to the `decimals`. */
enum number number_read(struct slice text, int decimals, int64_t *value);

/* Whether the text is a whole number, in any spelling: 12, 12.0 or 1.2e1. */
static inline bool number_read_whole(struct slice text, int64_t *value)
{
    return number_read(text, 0, value) == NUMBER_EXACT;
}

#define IS_LITTLE_ENDIAN (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
#define EACH_BYTE UINT64_C(0x0101010101010101)

/* The number whose eight digits are the bytes of a word, in three multiplications. */
static ALWAYS_INLINE uint64_t join_digits(uint64_t word)
{
    word = (word * (1 + (10 << 8)) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * (1 + (100 << 16)) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return word * (1 + (UINT64_C(10000) << 32)) >> 32;
}

static ALWAYS_INLINE uint32_t join_four_digits(uint32_t word)
{
    return ((word * (1 + (10 << 8)) >> 8) & 0x00ff00ff) * (1 + (100 << 16)) >> 16;
}

/* Where a text is known to have digits. */
struct digit_run {
    uint16_t at;
    uint8_t count; /* 0 stands for the number 0 */
};

#define LONGEST_DIGIT_RUN 8

/* It reads eight bytes whatever the count, and is right only if IS_LITTLE_ENDIAN. */
static ALWAYS_INLINE uint64_t digit_run_read(const char *text, struct digit_run run)
{
    /* These move the digits to the top of a word. A shift could not move out all eight bytes. */
    static const uint64_t factors[] = {0,          1ULL << 56, 1ULL << 48, 1ULL << 40, 1ULL << 32,
                                       1ULL << 24, 1ULL << 16, 1ULL << 8,  1};
    return join_digits((load_word(text + run.at, 8) & 0x0f * EACH_BYTE) * factors[run.count]);
}

/* One to eight bytes that should be digits, of which eight may be read. */
static ALWAYS_INLINE bool read_digits(const char *digits, size_t count, uint64_t *value)
{
    uint64_t word = (load_word(digits, 8) ^ '0' * EACH_BYTE) << 8 * (8 - count);
    *value = join_digits(word);
    return IS_LITTLE_ENDIAN && !((word | (word + (0x80 - 10) * EACH_BYTE)) & 0x80 * EACH_BYTE);
}

/* One to sixteen digits, likewise. */
static ALWAYS_INLINE bool read_many_digits(const char *digits, size_t count, uint64_t *value)
{
    if (count - 1 < 8)
        return read_digits(digits, count, value);
    uint64_t high;
    if (count - 1 >= 16 || !read_digits(digits, count - 8, &high) ||
        !read_digits(digits + count - 8, 8, value))
        return false;
    *value += high * 100000000;
    return true;
}

/* number_read_whole() for text that is followed by padding, as an event's is. */
static ALWAYS_INLINE bool padded_read_whole(struct slice text, int64_t *value)
{
    uint64_t digits;
    if (!LIKELY(read_many_digits(text.at, text.size, &digits)))
        return number_read_whole(text, value);
    *value = (int64_t)digits;
    return true;
}

/* number_read() of microseconds as nanoseconds, likewise. Kineto writes three decimals or none. */
static ALWAYS_INLINE enum number padded_read_time(struct slice text, int64_t *time)
{
    bool has_fraction = text.size > 4 && text.at[text.size - 4] == '.';
    uint64_t whole;
    uint64_t fraction = 0;
    if (!LIKELY(read_many_digits(text.at, has_fraction ? text.size - 4 : text.size, &whole) &&
                (!has_fraction || read_digits(text.at + text.size - 3, 3, &fraction)) &&
                whole < NUMBER_LIMIT / 1000))
        return number_read(text, 3, time);
    *time = (int64_t)(whole * 1000 + fraction);
    return NUMBER_EXACT;
}

/* Writes value / 10^decimals, without a fraction if that is zero. */
void number_write(struct buffer *out, int64_t value, int decimals);

#endif
