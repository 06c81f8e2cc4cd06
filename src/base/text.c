#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

size_t utf8_length(struct slice text)
{
    const unsigned char *bytes = (const unsigned char *)text.at;
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || text.size < length)
        return 0;
    for (size_t i = 1; i < length; i++)
        if (!is_continuation(text.at[i]))
            return 0;
    /* The second byte rules out overlong forms, surrogates and values past U+10FFFF. */
    unsigned low = bytes[0] == 0xe0 ? 0xa0 : bytes[0] == 0xf0 ? 0x90 : 0x80;
    unsigned high = bytes[0] == 0xed ? 0x9f : bytes[0] == 0xf4 ? 0x8f : 0xbf;
    return bytes[1] >= low && bytes[1] <= high ? length : 0;
}

static bool starts_with_ascii_word(struct slice text)
{
    uint64_t word;
    if (text.size < sizeof word)
        return false;
    memcpy(&word, text.at, sizeof word);
    return !(word & UINT64_C(0x8080808080808080));
}

bool utf8_valid(struct slice text)
{
    while (text.size > 0) {
        size_t length = starts_with_ascii_word(text) ? sizeof(uint64_t) : utf8_length(text);
        if (length == 0)
            return false;
        text = slice_from(text, length);
    }
    return true;
}

void utf8_encode(struct buffer *out, uint32_t code_point)
{
    static const unsigned char lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buffer_putc(out, (char)(lead[more] | code_point >> 6 * more));
    while (more-- > 0)
        buffer_putc(out, (char)(0x80 | (code_point >> 6 * more & 0x3f)));
}

void utf8_replace_invalid(struct buffer *out, struct slice text)
{
    while (text.size > 0) {
        size_t length = utf8_length(text);
        buffer_add(out, length ? (struct slice){text.at, length} : slice_of(REPLACEMENT_CHARACTER));
        text = slice_from(text, MAX(length, 1));
    }
}

size_t utf8_count(struct slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += !is_continuation(text.at[i]);
    return count;
}

struct slice utf8_prefix(struct slice text, size_t size)
{
    if (text.size <= size)
        return text;
    while (size > 0 && is_continuation(text.at[size]))
        size--;
    return (struct slice){text.at, size};
}

/* The length of the first character, or 0 if it is not safe to show. */
static size_t printable_length(struct slice text)
{
    const unsigned char *bytes = (const unsigned char *)text.at;
    size_t length = utf8_length(text);
    if (length == 1)
        return bytes[0] >= 0x20 && bytes[0] != 0x7f;
    if (length == 2)
        return bytes[0] == 0xc2 && bytes[1] < 0xa0 ? 0 : length;
    if (length != 3)
        return length;
    unsigned point = (bytes[0] & 0x0fU) << 12 | (bytes[1] & 0x3fU) << 6 | (bytes[2] & 0x3fU);
    bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    bool illegal_in_xml = point >= 0xfffe;
    return reorders || illegal_in_xml ? 0 : length;
}

void text_printable(struct buffer *out, struct slice text)
{
    while (text.size > 0) {
        /* CI runners take these for the start of a command, wherever they stand in a line. */
        bool is_command = slice_starts(text, "##[") || slice_starts(text, "##vso[");
        size_t length = is_command ? 0 : printable_length(text);
        if (length > 0)
            buffer_add(out, (struct slice){text.at, length});
        else
            buffer_printf(out, "\\x%02x", (unsigned char)text.at[0]);
        text = slice_from(text, MAX(length, 1));
    }
}

void text_shell_word(struct buffer *out, const char *word)
{
    bool plain = *word != '\0';
    for (const char *p = word; *p; p++)
        plain = plain && (is_letter(*p) || is_digit(*p) || is_one_of(*p, "_-+./:,@%"));
    const char *not_an_option = word[0] == '-' && word[1] ? "./" : "";
    if (plain) {
        buffer_printf(out, "%s%s", not_an_option, word);
        return;
    }
    buffer_printf(out, "'%s", not_an_option);
    for (struct slice rest = slice_of(word); rest.size > 0;) {
        size_t length = printable_length(rest);
        if (length == 0)
            buffer_printf(out, "'$'\\x%02x''", (unsigned char)rest.at[0]);
        else
            buffer_add(out,
                       rest.at[0] == '\'' ? slice_of("'\\''") : (struct slice){rest.at, length});
        rest = slice_from(rest, MAX(length, 1));
    }
    buffer_putc(out, '\'');
}

enum { LONGEST_WORD = 63 };

size_t edit_distance(struct slice a, struct slice b)
{
    b.size = MIN(b.size, LONGEST_WORD);
    size_t row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= b.size; j++)
        row[j] = j;
    for (size_t i = 0; i < a.size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b.size; j++) {
            size_t replaced = diagonal + ((a.at[i] | 0x20) != (b.at[j - 1] | 0x20));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b.size];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    struct slice typed = suggestion->typed;
    struct slice word = utf8_prefix(slice_of(candidate), LONGEST_WORD);
    size_t distance = edit_distance(typed, word);
    bool is_part = typed.size >= 3 && memmem(word.at, word.size, typed.at, typed.size);
    bool close = is_part || distance <= MAX(2, word.size / 3);
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

struct short_string format_short(const char *format, ...)
{
    struct short_string phrase;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

struct short_string format_number(uint64_t number)
{
    struct short_string digits = format_short("%" PRIu64, number);
    struct short_string phrase = {""};
    size_t count = strlen(digits.text);
    for (size_t in = 0, out = 0; in < count; in++) {
        if (in > 0 && (count - in) % 3 == 0)
            phrase.text[out++] = ',';
        phrase.text[out++] = digits.text[in];
    }
    return phrase;
}

struct short_string format_count(uint64_t count, const char *noun)
{
    bool needs_es = slice_ends(slice_of(noun), "ch") || slice_ends(slice_of(noun), "ss");
    const char *plural = needs_es ? "es" : "s";
    return format_short("%s %s%s", count ? format_number(count).text : "no", noun,
                        count == 1 ? "" : plural);
}

/* Three significant digits, in the largest fitting one of units that are 1,000 apart. */
static struct short_string format_scaled(double value, const char *const *units)
{
    const char *const *unit = units;
    for (; unit[1] && fabs(value) >= 999.5; unit++)
        value /= 1000;
    int decimals = unit == units || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    return format_short("%.*f %s", decimals, value, *unit);
}

struct short_string format_time(double nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    return nanoseconds == 0 ? format_short("0") : format_scaled(nanoseconds, units);
}

struct short_string format_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", NULL};
    return format_scaled((double)bytes, units);
}
