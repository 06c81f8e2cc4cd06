/*
 * Writing the JSON that the page reads; src/web/types.js describes it. A screen takes tens of
 * thousands of numbers, so it is written as text, and not built as a tree.
 */
#ifndef VIEW_WRITER_H
#define VIEW_WRITER_H

#include "view/view.h"

/* Set `out` and, to write times or spans, `view`. If memory runs out, `out` is marked as failed. */
struct writer {
    const struct trace_view *view;
    struct buffer *out;
    struct buffer text; /* room for a text that is being put together */

    struct map label_positions;
    VECTOR(uint32_t) labelled; /* for each label so far, a span that has it */
};

void writer_free(struct writer *writer);

/* Each of these puts the comma before a value that needs one. A key is NULL within an array. */
void write_open(struct writer *writer, const char *key, char bracket);
void write_number(struct writer *writer, const char *key, int64_t number);
/* To about seven digits, or whole if it has more. One that is not finite becomes null. */
void write_real(struct writer *writer, const char *key, double number);
/* As nanoseconds from the start of the overview. */
void write_time(struct writer *writer, const char *key, int64_t time);
/* Made printable, and fit to stand in a <script> element. */
void write_text(struct writer *writer, const char *key, struct slice text);
/* Writes the writer's own `text`, and empties it. */
void write_own_text(struct writer *writer, const char *key);

static inline void write_close(struct writer *writer, char bracket)
{
    buffer_putc(writer->out, bracket);
}

/* The numbers of a piece or a level, into an open array. */
void write_piece(struct writer *writer, const struct piece *piece);
void write_level(struct writer *writer, const struct level *level);

/* The member "labels", with all that the pieces so far refer to. */
void write_labels(struct writer *writer);

/* The members that say what a span is, beyond its label: its whole name, category and arguments. */
void write_facts(struct writer *writer, uint32_t id);

#endif
