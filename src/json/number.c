#include "json/number.h"

static const uint64_t powers_of_ten[] = {1, 10, 100, 1000, 10000, 100000, 1000000};

static int64_t read_exponent(const char **p, const char *end)
{
    bool negative = *p < end && **p == '-';
    *p += *p < end && (**p == '-' || **p == '+');
    int64_t exponent = 0;
    for (; *p < end && is_digit(**p); ++*p)
        exponent = MIN(exponent * 10 + (**p - '0'), INT32_MAX);
    return negative ? -exponent : exponent;
}

/* The digits as a number with `whole` of them before the point; a point among them is skipped. */
static enum number scale_digits(struct slice digits, int64_t whole, int64_t *value)
{
    enum number result = NUMBER_EXACT;
    int64_t sum = 0;
    for (size_t i = 0; i < digits.size || (whole > 0 && sum > 0); i++) {
        if (i < digits.size && digits.at[i] == '.')
            continue;
        int digit = i < digits.size ? digits.at[i] - '0' : 0;
        if (whole > 0 && sum >= NUMBER_LIMIT / 10) {
            *value = NUMBER_LIMIT;
            return NUMBER_OVERFLOW;
        }
        if (whole > 0)
            sum = sum * 10 + digit;
        else if (digit > 0)
            result = NUMBER_ROUNDED;
        sum += whole-- == 0 && digit >= 5;
    }
    *value = sum;
    return result;
}

enum number number_read(struct slice text, int decimals, int64_t *value)
{
    const char *end = text.at + text.size;
    const char *digits = text.at + (text.size > 0 && (*text.at == '-' || *text.at == '+'));
    const char *point = NULL;
    const char *p = digits;
    for (; p < end && (is_digit(*p) || (*p == '.' && !point)); p++)
        point = *p == '.' ? p : point;
    struct slice mantissa = slice_between(digits, p);
    int64_t whole = (point ? point : p) - digits + decimals;
    if (p + 1 < end && (*p | 0x20) == 'e' && is_digit(end[-1])) {
        p++;
        whole += read_exponent(&p, end);
    }
    *value = 0;
    if (p != end || mantissa.size == (point != NULL))
        return NUMBER_INVALID;
    enum number result = scale_digits(mantissa, whole, value);
    *value = *text.at == '-' ? -*value : *value;
    return result;
}

/* Writes a number that fits in `count` digits, with zeros in front, so that it ends at `end`. */
static ALWAYS_INLINE void write_digits(char *end, uint64_t number, size_t count)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    for (; count >= 2; count -= 2, number /= 100)
        memcpy(end -= 2, pairs + 2 * (number % 100), 2);
    if (count > 0)
        end[-1] = (char)('0' + number);
}

void number_write(struct buffer *out, int64_t value, int decimals)
{
    char *p = buffer_reserve(out, sizeof "-9223372036854775808.");
    if (!p)
        return;
    uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    /* Dividing by a constant is many times quicker, and these two are the usual ones. */
    uint64_t whole = decimals == 0   ? size
                     : decimals == 3 ? size / 1000
                                     : size / powers_of_ten[decimals];
    uint64_t fraction = size - whole * powers_of_ten[decimals];
    size_t digits = 1;
    for (uint64_t limit = 10; whole >= limit; limit *= 10)
        digits++;
    *p = '-';
    p += (value < 0) + digits;
    write_digits(p, whole, digits);
    if (fraction > 0) {
        *p = '.';
        p += 1 + decimals;
        write_digits(p, fraction, (size_t)decimals);
    }
    out->size = (size_t)(p - out->data);
}
