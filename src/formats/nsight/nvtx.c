/* NVTX's ranges and marks: the program's own, those of libraries, and PyTorch's operators. */
#include "base/text.h"
#include "formats/nsight/export.h"
#include "formats/range_labels.h"
#include "model/arguments.h"

/* Values of the column eventType. */
enum { MARK = 34, PUSH_POP_RANGE = 59, START_END_RANGE = 60 };

/* The columns of a payload start with its domain. */
enum { START, END, TYPE, THREAD, END_THREAD, TEXT, TEXT_ID, PAYLOAD, DOMAIN_ID = PAYLOAD };
#define COLUMNS "start,end,eventType,globalTid,endGlobalTid?,text?,textId?," PAYLOAD_COLUMNS

static void write_range(struct nsight_export *export, struct slice text, int64_t thread,
                        int64_t domain, struct range time)
{
    write_labelled_range(export->out, read_range_label(text), track_of_thread(export, thread),
                         time);
    if (domain != 0)
        kineto_integer(export->out, NVTX_DOMAIN, domain);
}

static struct slice text_in_row(const struct nsight_export *export, const struct sqlite_scan *scan)
{
    struct slice text = sqlite_bytes(scan, TEXT);
    return text.size > 0 ? utf8_prefix(text, MAX_TRANSLATED_TEXT)
                         : name_in_row(export, scan, TEXT_ID);
}

/* False if memory ran out. */
static bool add_range(struct nsight_export *export, const struct sqlite_scan *scan, bool is_pushed)
{
    struct slice text = text_in_row(export, scan);
    int64_t thread = sqlite_integer(scan, THREAD, 0);
    int64_t domain = sqlite_integer(scan, DOMAIN_ID, 0);
    struct range time = time_of_row(export, scan);
    bool has_no_end = time.end == time.start && sqlite_integer(scan, END, INT64_MIN) == INT64_MIN;
    if (!is_pushed || has_no_end) {
        uint32_t name = names_add(&export->loose_names, text);
        bool changes_thread =
            thread_key(sqlite_integer(scan, END_THREAD, thread)) != thread_key(thread);
        return name != NONE &&
               VECTOR_PUSH(&export->loose_ranges, (struct loose_range){.time = time,
                                                                       .thread = thread,
                                                                       .domain = domain,
                                                                       .name = name,
                                                                       .has_no_end = has_no_end,
                                                                       .crosses = changes_thread});
    }
    write_range(export, text, thread, domain, time);
    return !slice_starts(text, "nccl") || process_of(thread) != export->pid ||
           nccl_note_range(&export->nccl, text, thread_key(thread), time,
                           nccl_read_payload(&export->nccl, scan, PAYLOAD));
}

bool write_ranges(struct nsight_export *export)
{
    if (!nccl_read_layouts(&export->nccl, &export->database, export->error))
        return false;
    struct sqlite_scan scan = scan_own_rows(export, "NVTX_EVENTS?", COLUMNS, "globalTid");
    while (next_row(export, &scan)) {
        int64_t type = sqlite_integer(&scan, TYPE, 0);
        if (type == MARK)
            kineto_instant(export->out, "mark", text_in_row(export, &scan),
                           track_of_thread(export, sqlite_integer(&scan, THREAD, 0)),
                           sqlite_integer(&scan, START, 0));
        else if ((type == PUSH_POP_RANGE || type == START_END_RANGE) &&
                 !add_range(export, &scan, type == PUSH_POP_RANGE))
            fail_memory(export->error);
    }
    nccl_finish_ranges(&export->nccl);
    return sqlite_end(&scan);
}

static bool add_pushed_ranges(struct nsight_export *export)
{
    struct sqlite_scan scan =
        scan_own_rows(export, "NVTX_EVENTS?", "start,end,eventType,globalTid", "globalTid");
    while (next_row(export, &scan))
        if (sqlite_integer(&scan, TYPE, 0) == PUSH_POP_RANGE &&
            !VECTOR_PUSH(&export->loose_ranges,
                         (struct loose_range){.time = time_of_row(export, &scan),
                                              .thread = sqlite_integer(&scan, THREAD, 0),
                                              .name = NONE}))
            fail_memory(export->error);
    return sqlite_end(&scan);
}

static int by_thread_then_outermost(const void *first, const void *second)
{
    const struct loose_range *a = first;
    const struct loose_range *b = second;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    if (a->time.start != b->time.start)
        return COMPARE(a->time.start, b->time.start);
    if (a->time.end != b->time.end)
        return COMPARE(b->time.end, a->time.end);
    return a->name != b->name ? COMPARE(a->name, b->name) : COMPARE(a->crosses, b->crosses);
}

/* Of two ranges that overlap without nesting, marks the later, unless that one was pushed. */
static bool mark_crossing(struct nsight_export *export)
{
    VECTOR(struct loose_range *) open = {0};
    bool ok = true;
    VECTOR_SORT(&export->loose_ranges, by_thread_then_outermost);
    VECTOR_EACH (struct loose_range, range, &export->loose_ranges) {
        while (!range->crosses && open.count > 0) {
            struct loose_range *outer = VECTOR_LAST(&open);
            bool is_open = outer->thread == range->thread && outer->time.end > range->time.start;
            if (is_open && outer->time.end >= range->time.end)
                break;
            (range->name == NONE ? outer : range)->crosses |= is_open;
            open.count -= !range->crosses;
        }
        ok = ok && (range->crosses || VECTOR_PUSH(&open, range));
    }
    free(open.items);
    return ok || fail_memory(export->error);
}

/*
 * A range of nvtxRangeStart need not nest. Most do, and are then as good as pushed ones. The others
 * would cut their neighbours short in the call tree, so they are written apart from it.
 */
bool write_loose_ranges(struct nsight_export *export)
{
    if (export->loose_ranges.count == 0)
        return true;
    VECTOR_EACH (struct loose_range, range, &export->loose_ranges)
        range->time.end = range->has_no_end ? export->last_time : range->time.end;
    if (!add_pushed_ranges(export) || !mark_crossing(export))
        return false;
    for (size_t i = 0; i < export->loose_ranges.count; i++) {
        const struct loose_range *range = &export->loose_ranges.items[i];
        if (range->name == NONE)
            continue;
        struct slice text = names_get(&export->loose_names, range->name);
        if (range->crosses)
            kineto_async_range(export->out, text, track_of_thread(export, range->thread),
                               range->time, (int64_t)i + 1);
        else
            write_range(export, text, range->thread, range->domain, range->time);
    }
    return true;
}
