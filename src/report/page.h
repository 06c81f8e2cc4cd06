/*
 * Summaries for people. What they say is written once, against this interface, and text, Markdown
 * and HTML each render it. No format knows which table it is given.
 */
#ifndef REPORT_PAGE_H
#define REPORT_PAGE_H

#include "base/text.h"
#include "report/model.h"

enum tone {
    TONE_PLAIN,
    TONE_STRONG,
    TONE_ADVICE, /* strong too, and one line of a list */
    TONE_SOFT,
};

/* What the first screen can do without, in the order in which it does. */
enum detail {
    DETAIL_OF_PHASES,
    DETAIL_OF_WORK,   /* the table of kernels, or of operators */
    DETAIL_OF_MEMORY, /* who holds the peak, and a second way to lower it */
    DETAIL_OF_RANKS,
    DETAIL_OF_BOUNDS,
    DETAIL_OF_SLOW_STEPS,
    DETAIL_OF_SMALL_CAUSES,
    DETAIL_OF_REMARKS,
    DETAIL_OF_MEANWHILE,
    DETAIL_OF_THIRD_ADVICE,
    DETAIL_OF_CAUSES,
    DETAIL_OF_STEPS, /* how they were found */
    DETAIL_OF_SECOND_ADVICE,
    DETAIL_OF_FINDINGS, /* their messages */
    DETAIL_OF_EACH_RUN, /* without it, runs or files are rows of one table */
    DETAIL_COUNT,
};

/* One entry of the list of what is worth doing. Only `cure` may be empty. */
struct advice_item {
    size_t number;
    const char *loss, *gain, *cure;
    const struct table *what_if; /* and the row of it that this puts into words */
    size_t row;
};

struct page {
    const struct tracefix_report *report;
    struct buffer *out;
    void *format; /* the renderer's own */

    /* Each takes any text, and makes it safe for its format. */
    void (*heading)(struct page *page, const char *text);
    void (*paragraph)(struct page *page, enum tone tone, const char *text);
    /* The first `rows` of a table that has some. Its totals are shown for each of `steps`. */
    void (*table)(struct page *page, const struct table *table, size_t rows, double steps);
    /* These are NULL in a format that cannot draw. */
    void (*draw_file)(struct page *page, const struct file_report *file);
    void (*draw_run)(struct page *page, const struct run *run);
    /* NULL in a format that writes an item as a paragraph. */
    void (*item)(struct page *page, const struct advice_item *item);

    bool lists_all;          /* a reader can scroll, so it gets every table and every row */
    bool has_findings_above; /* so a failed allocation has been told already */
    bool is_screen;          /* the first screen: only what a newcomer needs, and only what fits */
    enum detail dropped;     /* the details before this one are left out */
    bool has_left_out;       /* some figures were shown, of which there are more */
};

static inline bool page_shows(const struct page *page, enum detail detail)
{
    return detail >= page->dropped;
}

/* What reports say (summary.c). The second is the first with the file's name above it. */
void page_add_figures(struct page *page, const struct file_report *file);
void page_add_file(struct page *page, const struct file_report *file);
void page_add_run(struct page *page, const struct run *run);
/* A row for each run, or for each file if they were not compared. */
void page_add_list_of_runs(struct page *page);
/* It adds nothing if nothing was compared. */
void page_add_baseline(struct page *page);
void page_add_diff(struct page *page);

/* Adds a paragraph unless the text is empty, and frees the text (page.c). */
void page_add_text(struct page *page, enum tone tone, struct buffer *text);

/* Appends a clause with a capital, unless it starts with a name, and a full stop (page.c). */
void put_sentence(struct buffer *out, const char *clause);

/* Appends "PyTorch on NVIDIA H100, 6 steps"; the second adds the rank (headline_page.c). */
void describe_job(const struct file_report *file, struct buffer *text);
void describe_recording(const struct file_report *file, struct buffer *text);
/* How long a step takes. For ranks that is their mean, and `example` says which steps they have. */
void page_add_headline(struct page *page, const struct measured *measured);
void page_add_headline_of_ranks(struct page *page, const struct run *run,
                                const struct measured *example);
double step_of_run(const struct run *run);
/* The share of the measured step in which a device works, or NAN. */
double share_of_device(const struct measured *measured);
/* The mean of that over a run's files. */
double share_of_devices(const struct run *run);

/* What is worth doing, from a table of predictions, or else why there is none (advice_page.c). */
void page_add_advice(struct page *page, const struct table *what_if, const char *refused);
/* Whether that gives this advice. */
bool advice_leads(const struct page *page, const struct table *what_if, const char *advice);
/* What its first item is about, or NULL. */
const char *first_loss(const struct table *what_if);

/* Allocations that failed; and the peak, its growth and what would lower it (memory_page.c). */
void page_add_refusals(struct page *page, const struct measured *measured);
void page_add_memory(struct page *page, const struct measured *measured);
/*
 * Lists the snapshots among some files, if there are several. Gives the one to show in full: the
 * fullest of those that ran out of memory, or else of all; or NULL.
 */
const struct file_report *page_add_snapshots(struct page *page, struct slice directory,
                                             const struct file_report *files, size_t count);
/* Whether memory comes before time: an allocation failed, or the user asked about memory. */
bool memory_leads(const struct measured *measured);

/* About so many of the call tree's largest nodes (tree_page.c). */
void page_add_tree(struct page *page, const struct measured *measured, size_t rows);

/* The verdict on a run's ranks, and its tables (ranks_page.c). */
void page_add_ranks(struct page *page, const struct rank_comparison *ranks);
bool is_file_of_straggler(const struct rank_comparison *ranks, const struct file_report *file);

/* For renderers (page.c) */

/* Whether a column has a heading, and anything but blanks and zeros in these rows. */
bool column_is_shown(const struct table *table, size_t column, size_t rows);

static inline bool column_is_numeric(const struct table *table, size_t column)
{
    return table->type->columns[column].unit > UNIT_NOTE;
}

/* Replaces the buffer's content with a cell as people read it, cut to about `longest` bytes. */
const char *format_cell(const struct table *table, size_t row, size_t column, double steps,
                        size_t longest, struct buffer *out);

/* "586 TFLOP/s" */
struct short_string format_flop_rate(double rate);

/* A sentence each, where there is something to say (efficiency_page.c). */
void page_add_flops(struct page *page, const struct measured *measured, bool is_asked_for);
void page_add_graph_matches(struct page *page, const struct measured *measured);

#endif
