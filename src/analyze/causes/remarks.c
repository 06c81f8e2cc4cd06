/* What a reader must know of a recording, and no cause can say. */
#include "analyze/causes/evidence.h"

/* What recording costs the host at the least. docs/reference.md has the measurement. */
#define COST_OF_FRAME (0.3 * MICROSECOND)
#define COST_OF_OPERATOR (0.5 * MICROSECOND)
/* The overhead is worth a remark from this share of the window, unless a device hides it. */
#define NOTABLE_OVERHEAD 0.1
/* Inferred steps stand for the job if they leave out no more than this share of its kernels' time.
 */
#define MOST_LEFT_OUT 0.25

static const struct column columns[] = {
    {"kind", NULL, UNIT_TEXT},
    {"time", NULL, UNIT_TIME},
    {"description", "Remark", UNIT_TEXT},
    {"advice", NULL, UNIT_TEXT}, /* that of a cause, if the description quotes it */
};
const struct table_type remarks_table = {"remarks", NULL, COLUMNS(columns)};

static bool add_remark(const struct measurement *measurement, const char *kind, double time,
                       struct buffer *text)
{
    TABLE_ADD(table_of(measurement, TABLE_REMARKS), TEXT(slice_of(kind)), NUMBER(time),
              TEXT(buffer_slice(text)), TEXT(EMPTY_SLICE));
    bool ok = !text->failed;
    buffer_free(text);
    return ok;
}

static bool remark_on_overhead(const struct measurement *measurement)
{
    const struct structure *structure = measurement->structure;
    const struct measured *measured = measurement->measured;
    double frames = 0;
    double operators = 0;
    for (size_t i = 0; i < structure->nodes.count; i++) {
        const struct tree_node *node = &structure->nodes.items[i];
        double calls = node->is_beside_loop ? 0 : (double)measurement->tree.nodes[i].calls;
        frames += kind_in(node->span_kind, PYTHON_KINDS) ? calls : 0;
        operators += node->kind == NODE_OPERATOR ? calls : 0;
    }
    /* Frames that come from a detailed twin have added nothing to these times. */
    frames = measurement->trace->detailed_steps > 0 ? 0 : frames;
    double steps = (double)measured->steps;
    double time = frames * COST_OF_FRAME + operators * COST_OF_OPERATOR;
    double idle = measured->window - measured->average[METRIC_GPU] * steps;
    if (!trace_framework(measurement->trace)->is_eager || time > measured->window ||
        MIN(time, idle) < NOTABLE_OVERHEAD * measured->window)
        return true;
    struct buffer text = {0};
    buffer_printf(&text, "The profiler's overhead is an estimated %s or more%s: ",
                  format_time(time / steps).text, measured->has_markers ? " in each step" : "");
    if (frames > 0)
        buffer_printf(&text, "%s for each of %s%s", format_time(COST_OF_FRAME).text,
                      format_count((uint64_t)ceil(frames / steps), "Python call").text,
                      operators > 0 ? " and " : "");
    if (operators > 0)
        buffer_printf(&text, "%s for each of %s", format_time(COST_OF_OPERATOR).text,
                      format_count((uint64_t)ceil(operators / steps), "operator").text);
    buffer_puts(&text, frames > operators ? ". Times are truer without with_stack." : ".");
    return add_remark(measurement, "overhead", time, &text);
}

static bool remark_on_graph_breaks(const struct measurement *measurement)
{
    size_t count = count_graph_breaks(measurement->structure);
    if (count == 0)
        return true;
    struct buffer text = {0};
    buffer_printf(&text,
                  "torch.compile has graph breaks: its regions run inside each other in %s. "
                  "TORCH_LOGS=graph_breaks says where.",
                  format_count(count, "place").text);
    return add_remark(measurement, "graph-breaks", NAN, &text);
}

static bool remark_on_capture(const struct measurement *measurement)
{
    kind_set kinds = measurement->structure->kinds;
    if (!(kinds & CAPTURE_KINDS) || (kinds & KIND_BIT(KIND_GRAPH_LAUNCH)))
        return true;
    struct buffer text = {0};
    buffer_puts(&text, "This records the capture of a graph, and no replay, so its times are not "
                       "those of a step. Give it to --graphs-from with a recording of replays.");
    return add_remark(measurement, "capture", NAN, &text);
}

/*
 * Inferred steps are a guess at which work the user cares about. What lies around them may be a
 * warm-up, or the other half of a benchmark, and nothing in the trace says which.
 */
static bool remark_on_work_left_out(const struct measurement *measurement)
{
    const struct trace *trace = measurement->trace;
    /* With --in NAME, the user has said which work is meant. */
    if (measurement->structure->steps->unmarked_recording == 0 || measurement->structure->selected)
        return true;
    struct range steps = {trace->loop.turns.items[0].start, VECTOR_LAST(&trace->loop.turns).end};
    double all = 0;
    double before = 0;
    double after = 0;
    VECTOR_EACH (const struct device_op, op, &trace->device_ops) {
        const struct span *work = work_span(trace, op);
        const struct span *launch = launch_of(trace, work);
        /* A collective lasts as long as it waits, which at start-up is very long. */
        if (!launch || work->kind != KIND_KERNEL || (work->flags & SPAN_VOID))
            continue;
        double time = (double)range_length(span_time(work));
        all += time;
        before += launch->start < steps.start ? time : 0;
        after += launch->start >= steps.end ? time : 0;
    }
    if (before + after <= MOST_LEFT_OUT * all)
        return true;
    struct buffer text = {0};
    buffer_printf(&text,
                  "The inferred steps leave out %.0f%% of the kernels' time, which comes %s them. "
                  "--in NAME measures a range of your choice, and --ignore inferred-steps all.",
                  100 * (before + after) / all,
                  MIN(before, after) > (before + after) / 10 ? "before and after"
                  : before > after                           ? "before"
                                                             : "after");
    return add_remark(measurement, "left-out", NAN, &text);
}

bool measure_remarks(struct measurement *measurement)
{
    return remark_on_work_left_out(measurement) && remark_on_capture(measurement) &&
           remark_on_graph_breaks(measurement) && remark_on_overhead(measurement);
}
