/*
 * The streaming reader: takes a source in blocks, on several threads, and hands its events to a
 * consumer in batches. The batches, like every other result, do not depend on the number of
 * threads. See docs/architecture.md.
 */
#ifndef JSON_READER_H
#define JSON_READER_H

#include "io/source.h"
#include "json/document.h"

struct batch {
    const struct event *events;
    size_t count;
    struct event_counts before;
    void *memo; /* only for prepare: see struct consumer */
};

/* `state_size` zeroed bytes pass from prepare to commit, and are then used for another batch. */
struct consumer {
    void *context;
    size_t state_size;
    /* Called on any thread, for several batches at once. */
    bool (*prepare)(const void *context, void *state, const struct batch *batch,
                    struct error *error);
    /* Called for one batch at a time, in the order of the file. */
    bool (*commit)(void *context, void *state, const struct batch *batch, struct error *error);
    void (*release)(void *state);
    /* Each thread keeps so many bytes, zeroed at first, for all the batches that it prepares. */
    size_t memo_size;
    void (*release_memo)(void *memo); /* may be NULL */
};

struct reader_options {
    unsigned threads;
    size_t block_size; /* 0 for the default */
    struct dialect dialect;
    /*
     * Either may be NULL. With a parse cache to follow, events may be partial events, and have no
     * line.
     */
    struct parse_cache *fills_cache;
    const struct parse_cache *reads_cache;
    bool wants_whole_events; /* the cache is then good only for its checksums */
};

/* What was learned about the text. Release it with reading_free(), whatever the result. */
struct reading {
    struct document document;
    struct tally flaws[FLAW_COUNT];
    struct place end; /* where reading stopped */
};

bool reader_run(struct source *source, const struct reader_options *options,
                const struct consumer *consumer, struct reading *reading, struct error *error);

void reading_free(struct reading *reading);

#endif
