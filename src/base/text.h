/* Text for people: UTF-8, quantities, and making untrusted text safe to show. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/buffer.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* The length of the well-formed character that starts the text, or 0. */
size_t utf8_length(struct slice text);
bool utf8_valid(struct slice text);
void utf8_encode(struct buffer *out, uint32_t code_point);
/* Copies text, with U+FFFD in place of each byte that is not UTF-8. */
void utf8_replace_invalid(struct buffer *out, struct slice text);
size_t utf8_count(struct slice text);
/* At most `size` bytes of the text, cut between characters. */
struct slice utf8_prefix(struct slice text, size_t size);

/* Copies text, with \xNN for each byte that could move a cursor, end a line or reorder one. */
void text_printable(struct buffer *out, struct slice text);
/* Copies text as one word for a shell, in quotes if it needs them. */
void text_shell_word(struct buffer *out, const char *word);

/* How many bytes must change to make `a` the first 63 of `b`, whatever the case of letters. */
size_t edit_distance(struct slice a, struct slice b);

/* Finds the word that a user probably meant: offer each candidate, then read `best`. */
struct suggestion {
    struct slice typed;
    const char *best; /* NULL if nothing was close */
    size_t distance;
};
void suggestion_offer(struct suggestion *suggestion, const char *candidate);

/* A short phrase, returned by value so that it can be an argument: format_time(t).text. */
struct short_string {
    char text[80];
};
struct short_string format_short(const char *format, ...) PRINTF_LIKE(1, 2);
struct short_string format_number(uint64_t number); /* 8,568 */
struct short_string format_count(uint64_t count,
                                 const char *noun);  /* no steps, 1 step, 2 launches */
struct short_string format_time(double nanoseconds); /* 26.3 ms */
struct short_string format_size(uint64_t bytes);     /* 1.2 GB */

#endif
