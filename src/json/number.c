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

void number_write(struct buffer *out, int64_t value, int decimals)
{
    char text[32];
    char *end = text + sizeof text;
    char *p = end;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    if (rest % powers_of_ten[decimals] == 0) {
        rest /= powers_of_ten[decimals];
        decimals = 0;
    }
    do {
        *--p = (char)('0' + rest % 10);
        rest /= 10;
        if (--decimals == 0)
            *--p = '.';
    } while (rest > 0 || decimals >= 0);
    if (value < 0)
        *--p = '-';
    buffer_add(out, slice_between(p, end));
}
