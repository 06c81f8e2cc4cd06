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

/* One to eight digits, of which eight bytes may be read, in three multiplications. */
static ALWAYS_INLINE bool read_digits(const char *digits, size_t count, uint64_t *value)
{
    const uint64_t each_byte = UINT64_C(0x0101010101010101);
    uint64_t word;
    memcpy(&word, digits, sizeof word);
    word = (word ^ '0' * each_byte) << 8 * (8 - count);
    bool valid = !((word | (word + (0x80 - 10) * each_byte)) & 0x80 * each_byte);
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *value = (word * 10000 + (word >> 32)) & UINT32_MAX;
    return valid && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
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
