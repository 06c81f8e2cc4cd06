/*
 * The tables of operators and regions. Both nest by time within a thread, as in torch's
 * key_averages(): self time is what no child covers, and device work belongs to whatever is
 * innermost around its launch.
 */
#include "analyze/measurement.h"

static const struct column operator_columns[] = {
    {"name", "Operator", UNIT_TEXT},    {"calls", "Calls", UNIT_COUNT},
    {"self", "Self", UNIT_TIME},        {"total", "Total", UNIT_TIME},
    {"device", "On device", UNIT_TIME}, {"device_total", NULL, UNIT_TIME},
};
const struct table_type operators_table = {"operators", "Operators", COLUMNS(operator_columns),
                                           .brief = 3, .own = {"self", "device"}};

static const struct column region_columns[] = {
    {"name", "Region", UNIT_TEXT}, {"calls", "Calls", UNIT_COUNT},     {"self", "Self", UNIT_TIME},
    {"total", "Total", UNIT_TIME}, {"device", "On device", UNIT_TIME},
};
const struct table_type regions_table = {"regions", "Regions", COLUMNS(region_columns), .brief = 3,
                                         .own = {"self"}};

struct name_sums {
    uint64_t calls;
    double self, total, device, device_total;
    uint32_t open;  /* how many spans of this name are open on the thread */
    bool is_chosen; /* for the table */
};

struct frame {
    const struct span *span;
    struct name_sums *sums;
    double time, children_time, device_total;
    uint64_t children;
    const struct name_sums *last_child; /* NULL if that was a call */
};

/* An outermost operator of autograd's, on a thread of its own. */
struct backward_call {
    const struct span *span;
    double device;
};

struct nesting {
    const struct measurement *measurement;
    struct name_sums *operators, *regions; /* by name */
    int64_t *call_work;                    /* the device time of each call */
    /* Device time that only its External id ties to an operator. */
    struct map loose_positions;
    VECTOR(int64_t) loose_work;
    VECTOR(struct frame) stack;
    VECTOR(struct backward_call) backward;
    bool failed;
};

static bool add_loose_work(struct nesting *nesting, const struct device_op *work, int64_t time)
{
    /* Until 2024 Kineto wrote the correlation id there, which names no operator. */
    if (work->external_id == 0 || work->external_id == work->correlation)
        return true;
    int64_t *sum =
        FIND_OR_ADD(&nesting->loose_work, &nesting->loose_positions, work->external_id, 0);
    if (sum)
        *sum += MIN(time, INT64_MAX - *sum);
    return sum;
}

static bool sum_device_work(struct nesting *nesting)
{
    const struct trace *trace = nesting->measurement->trace;
    VECTOR_EACH (const struct device_op, work, &trace->device_ops) {
        const struct span *span = work_span(trace, work);
        if (span->flags & SPAN_VOID)
            continue;
        const struct span *launch = launch_of(trace, span);
        if (launch)
            nesting->call_work[launch->call] +=
                MIN(span->end - span->start, INT64_MAX - nesting->call_work[launch->call]);
        else if (!add_loose_work(nesting, work, MIN(span->end - span->start, DAY)))
            return false;
    }
    return true;
}

static double time_on_host(const struct nesting *nesting, int64_t start, int64_t end)
{
    return (double)ranges_cover(&nesting->measurement->timeline->host, (struct range){start, end});
}

static void add_child(struct nesting *nesting, const struct span *child,
                      const struct name_sums *sums, double device)
{
    if (nesting->stack.count == 0)
        return;
    struct frame *parent = &VECTOR_LAST(&nesting->stack);
    parent->children++;
    parent->children_time +=
        time_on_host(nesting, child->start, MIN(child->end, parent->span->end));
    parent->device_total += device;
    parent->last_child = sums;
    if (!sums)
        parent->sums->device += device;
}

static bool add_call(struct nesting *nesting, const struct span *span)
{
    const struct runtime_call *call = &nesting->measurement->trace->calls.items[span->call];
    int64_t work = nesting->call_work[span->call];
    add_child(nesting, span, NULL, (double)work);
    /* Nothing is around it on its own thread, but its id may name an operator on another. */
    return nesting->stack.count > 0 || work == 0 ||
           add_loose_work(nesting, &(struct device_op){call->external_id, call->correlation},
                          MIN(work, DAY));
}

static void close_frame(struct nesting *nesting)
{
    struct frame frame = nesting->stack.items[--nesting->stack.count];
    struct name_sums *sums = frame.sums;
    /* An operator that only calls itself again, on its way through the dispatcher, is one call. */
    sums->calls += frame.children != 1 || frame.last_child != sums;
    sums->self += MAX(frame.time - frame.children_time, 0);
    /* Unlike torch, the totals count nothing twice where a name occurs inside itself. */
    if (--sums->open == 0) {
        sums->total += frame.time;
        sums->device_total += frame.device_total;
    }
    const struct trace *trace = nesting->measurement->trace;
    if (nesting->stack.count > 0)
        add_child(nesting, frame.span, sums, frame.device_total);
    else if (slice_starts(name_text(trace, span_name(trace, frame.span)), "autograd::engine::"))
        nesting->failed |= !VECTOR_PUSH(&nesting->backward,
                                        (struct backward_call){frame.span, frame.device_total});
}

static bool open_frame(struct nesting *nesting, const struct span *span, struct name_sums *by_name)
{
    const struct trace *trace = nesting->measurement->trace;
    struct frame frame = {span, &by_name[span_name(trace, span)],
                          time_on_host(nesting, span->start, span->end)};
    frame.sums->open++;
    return VECTOR_PUSH(&nesting->stack, frame);
}

/* Times in whole microseconds can put a short call at the very end of its operator. */
static bool has_ended(const struct span *open, const struct span *next)
{
    return open->end <= next->start && !(open->end == next->end && span_is(next, CALL_KINDS));
}

static void close_frames_before(struct nesting *nesting, const struct span *span)
{
    while (nesting->stack.count > 0 && has_ended(VECTOR_LAST(&nesting->stack).span, span))
        close_frame(nesting);
}

/* While the loop waits in backward(), autograd works for the region around that call. */
static void adopt_backward_call(struct nesting *nesting, struct backward_call call)
{
    const struct trace *trace = nesting->measurement->trace;
    close_frames_before(nesting, call.span);
    if (nesting->stack.count > 0 && is_region(trace, VECTOR_LAST(&nesting->stack).span))
        add_child(nesting, call.span, &nesting->operators[span_name(trace, call.span)],
                  call.device);
}

static int by_start(const void *first, const void *second)
{
    const struct span *a = ((const struct backward_call *)first)->span;
    const struct span *b = ((const struct backward_call *)second)->span;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a, b);
}

/* It adopts the first `to_adopt` of the backward calls, which must be sorted. */
static bool nest_thread(struct nesting *nesting, const struct thread *thread, size_t to_adopt)
{
    size_t adopted = 0;
    const struct trace *trace = nesting->measurement->trace;
    const range_list *window = &nesting->measurement->timeline->host;
    for (size_t i = 0; i < thread->count; i++) {
        const struct span *span = thread_span(trace, thread, i);
        struct name_sums *by_name = is_operator(trace, span) ? nesting->operators
                                    : is_region(trace, span) ? nesting->regions
                                                             : NULL;
        if ((!by_name && !span_is(span, CALL_KINDS)) ||
            ranges_cover(window, (struct range){span->start, MAX(span->end, span->start + 1)}) == 0)
            continue;
        while (adopted < to_adopt && nesting->backward.items[adopted].span->start < span->start)
            adopt_backward_call(nesting, nesting->backward.items[adopted++]);
        close_frames_before(nesting, span);
        if (!(by_name ? open_frame(nesting, span, by_name) : add_call(nesting, span)))
            return false;
    }
    while (adopted < to_adopt)
        adopt_backward_call(nesting, nesting->backward.items[adopted++]);
    while (nesting->stack.count > 0)
        close_frame(nesting);
    return !nesting->failed;
}

enum order { BY_SELF, BY_TOTAL, BY_DEVICE, BY_OWN };

static double weight_of(const struct name_sums *sums, enum order order)
{
    return order == BY_SELF     ? sums->self
           : order == BY_TOTAL  ? sums->total
           : order == BY_DEVICE ? sums->device
                                : sums->self + sums->device;
}

/* The table has the largest rows by each of its times, so that it can be sorted by any. */
static bool choose_rows(const struct measurement *measurement, struct name_sums *by_name,
                        enum order shown, ranking *rows, bool *is_cut)
{
    size_t count = measurement->trace->names.ends.count;
    for (enum order order = BY_SELF; order < BY_OWN; order++) {
        rows->count = 0;
        for (uint32_t name = 0; name < count; name++)
            if (by_name[name].calls > 0 &&
                (order == BY_SELF || weight_of(&by_name[name], order) > 0) &&
                !VECTOR_PUSH(rows, (struct ranked){weight_of(&by_name[name], order), name}))
                return false;
        *is_cut |= ranking_keep_top(rows, measurement->options.rows);
        VECTOR_EACH (const struct ranked, row, rows)
            by_name[row->item].is_chosen = true;
    }
    rows->count = 0;
    for (uint32_t name = 0; name < count; name++)
        if (by_name[name].is_chosen &&
            !VECTOR_PUSH(rows, (struct ranked){weight_of(&by_name[name], shown), name}))
            return false;
    ranking_keep_top(rows, SIZE_MAX);
    return true;
}

static void credit_loose_work(struct nesting *nesting)
{
    const struct trace *trace = nesting->measurement->trace;
    for (size_t i = 0; nesting->loose_work.count > 0 && i < trace->spans.count; i++) {
        const struct span *span = &trace->spans.items[i];
        uint32_t loose =
            is_operator(trace, span) ? map_get(&nesting->loose_positions, span->external_id) : NONE;
        if (loose == NONE || (span->flags & SPAN_VOID) ||
            !ranges_contain(&nesting->measurement->timeline->host, span->start))
            continue;
        nesting->operators[span_name(trace, span)].device +=
            (double)nesting->loose_work.items[loose];
        nesting->operators[span_name(trace, span)].device_total +=
            (double)nesting->loose_work.items[loose];
        nesting->loose_work.items[loose] = 0;
    }
}

static bool fill_tables(const struct nesting *nesting)
{
    const struct measurement *measurement = nesting->measurement;
    struct table *operators = table_of(measurement, TABLE_OPERATORS);
    struct table *regions = table_of(measurement, TABLE_REGIONS);
    ranking rows = {0};
    bool ok = choose_rows(measurement, nesting->operators, BY_OWN, &rows, &operators->is_cut);
    VECTOR_EACH (const struct ranked, row, &rows) {
        const struct name_sums *sums = &nesting->operators[row->item];
        TABLE_ADD(operators, TEXT(shown_name(measurement->trace, row->item)), NUMBER(sums->calls),
                  NUMBER(sums->self), NUMBER(sums->total), NUMBER(sums->device),
                  NUMBER(sums->device_total));
    }
    ok = ok && choose_rows(measurement, nesting->regions, BY_TOTAL, &rows, &regions->is_cut);
    VECTOR_EACH (const struct ranked, row, &rows) {
        const struct name_sums *sums = &nesting->regions[row->item];
        TABLE_ADD(regions, TEXT(shown_name(measurement->trace, row->item)), NUMBER(sums->calls),
                  NUMBER(sums->self), NUMBER(sums->total), NUMBER(sums->device_total));
    }
    free(rows.items);
    return ok;
}

bool measure_operators(struct measurement *measurement)
{
    const struct trace *trace = measurement->trace;
    struct nesting nesting = {measurement,
                              calloc(trace->names.ends.count, sizeof *nesting.operators),
                              calloc(trace->names.ends.count, sizeof *nesting.regions),
                              calloc(trace->calls.count + 1, sizeof *nesting.call_work)};
    const struct thread *loop = measurement->threads.loop;
    bool ok =
        nesting.operators && nesting.regions && nesting.call_work && sum_device_work(&nesting);
    VECTOR_EACH (const struct thread, thread, &measurement->threads.all)
        ok = ok && (thread == loop || nest_thread(&nesting, thread, 0));
    VECTOR_SORT(&nesting.backward, by_start);
    ok = ok && (!loop || nest_thread(&nesting, loop, nesting.backward.count));
    if (ok)
        credit_loose_work(&nesting);
    ok = ok && fill_tables(&nesting);
    free(nesting.backward.items);
    free(nesting.operators);
    free(nesting.regions);
    free(nesting.call_work);
    map_free(&nesting.loose_positions);
    free(nesting.loose_work.items);
    free(nesting.stack.items);
    return ok;
}
