/* Reading a trace again and editing its events, for rewrite_plan() and rewrite_run(). */
#ifndef FORMATS_CHROME_WRITE_PASS_H
#define FORMATS_CHROME_WRITE_PASS_H

#include "formats/chrome/write/edit.h"
#include "formats/chrome/write/rewrite.h"

/* An event as it is written, and the windows that it belongs to. */
struct placed_event {
    size_t end; /* of its text in the piece; it starts where the one before ends */
    struct window_run run;
};

/* A batch of edited events, on its way from prepare to commit. */
struct edited {
    struct editor editor;
    struct piece piece;
    VECTOR(struct placed_event) events;
    uint64_t left_out, left_out_bytes, made_lean, redactions;
    bool keeps_any;            /* of the job's events */
    struct names unknown_keys; /* see struct redaction */
    struct deflater *deflater;
    /* For a pass that writes: the events of each window, from `first_window` on. */
    VECTOR(struct piece) shares;
    size_t first_window;
};

struct pass {
    struct repair *repair;
    const struct selection *selection;
    void *context;
    /* Like those of struct consumer. `prepare` may be NULL. */
    bool (*prepare)(const struct pass *pass, struct edited *edited, struct error *error);
    bool (*commit)(const struct pass *pass, struct edited *edited, struct error *error);
};

/* Adds those of a batch. */
void omissions_add(struct omissions *omissions, const struct edited *edited);

/* Fails if the file is not as it was in the first pass. */
bool pass_run(struct pass *pass);

#endif
