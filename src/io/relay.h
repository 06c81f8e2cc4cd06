/* Lets the one thread that makes an output's text go on while another deflates and writes it. */
#ifndef IO_RELAY_H
#define IO_RELAY_H

#include "base/threads.h"
#include "io/sink.h"

/* Set the first two members, and zero the rest. */
struct relay {
    struct sink *sink;
    unsigned threads; /* with one, the caller does the writing too */

    struct piece piece;
    struct error error;
    pthread_t writer;
    bool is_writing;
};

/* Takes the text, and leaves the buffer empty. A failure to write it may show only later. */
bool relay_write(struct relay *relay, struct buffer *text, struct error *error);

/* Waits until all is written, after which others may use the sink. */
bool relay_wait(struct relay *relay, struct error *error);

/* The same, and frees the relay's memory. Call it whatever came before. */
bool relay_finish(struct relay *relay, struct error *error);

#endif
