/* Occasional work in words: what it is, how often it came, what it cost, and what would cure it. */
#include <inttypes.h>

#include "analyze/causes/settings.h"
#include "analyze/steps/slow_steps.h"

/* Only so many pieces of work are named. The costliest are kept. */
#define MOST_PIECES 16

static const struct column columns[] = {
    {"name", "Occasional work", UNIT_TEXT},
    {"count", "Steps", UNIT_NUMBER},
    {"each", "Each time", UNIT_DURATION},
    {"time", "For each step", UNIT_TIME},
    {"first_step", "First in step", UNIT_NUMBER},
    {"description", NULL, UNIT_TEXT},
    {"advice", NULL, UNIT_TEXT},
    {"kind", NULL, UNIT_TEXT},
};
const struct table_type occasional_table = {"occasional", "Occasional work", COLUMNS(columns),
                                            .brief = 3};

/*
 * The words for each kind. A loss reads "saving a checkpoint takes 2 s every 4 steps": subject,
 * time and frequency. Without a subject, the name of the function or region is used.
 */
static const struct {
    const char *name, *subject, *advice;
} words[EXTRA_KIND_COUNT] = {
    [EXTRA_CHECKPOINT] = {"checkpoint", "saving a checkpoint takes",
                          "save less often, or write it in the background"},
    [EXTRA_COMPILE] =
        {"compilation", "compiling again takes",
         "keep shapes and types from changing, so that it compiles once; {find recompiles}"},
    [EXTRA_GC] = {"garbage collection", "garbage collection takes",
                  "call gc.freeze() after set-up, and gc.collect() seldom or never"},
    [EXTRA_VALIDATION] = {"validation", "a validation pass takes",
                          "validate less often or on fewer batches, if it comes this often"},
    [EXTRA_WORKERS] = {"restarting workers", "restarting the DataLoader's workers takes",
                       "keep them between epochs with {persistent}"},
    [EXTRA_EPOCH] = {"new epoch", "the first batch of a new epoch takes",
                     "keep the workers between epochs with {persistent}, or make epochs longer"},
    [EXTRA_BATCH] = {"slow batch", "an unusually slow batch adds",
                     "find what sets it apart, such as large samples or a cold disk"},
    [EXTRA_PROFILER] = {"profiler", "the profiler itself takes", NULL},
    [EXTRA_WAIT] = {"waiting for a rank", "waiting for another rank takes",
                    "a summary of all ranks together says which one is late"},
    [EXTRA_NAMED] = {NULL, NULL, "tracefix knows no cure; see whether it must run in the loop"},
    [EXTRA_STALL] = {"stall", "a stall in which nothing was recorded takes",
                     "record the Python stacks too, to see what runs then"},
};

void occasional_work_free(occasional_work_list *list)
{
    VECTOR_EACH (struct occasional_work, work, list) {
        free(work->name);
        free(work->loss);
        free(work->advice);
        free(work->steps.items);
    }
    free(list->items);
    *list = (occasional_work_list){0};
}

static void put_name(const struct trace *trace, uint32_t name, struct buffer *out)
{
    const char *spelling = users_spelling(name_text(trace, name));
    buffer_add(out,
               spelling ? slice_of(spelling) : without_builtin_wrapping(shown_name(trace, name)));
}

/* Appends "once, in step 4", "every 4 steps" or "in 2 of 6 steps". */
static void say_how_often(const struct occasional_work *work, size_t all, struct buffer *out)
{
    const int64_t *steps = work->steps.items;
    size_t count = work->steps.count;
    bool is_periodic = count > 2 && steps[1] - steps[0] > 1;
    for (size_t i = 2; is_periodic && i < count; i++)
        is_periodic = steps[i] - steps[i - 1] == steps[1] - steps[0];
    if (count == 1)
        buffer_printf(out, "once, in step %" PRId64, steps[0]);
    else if (is_periodic)
        buffer_printf(out, "every %" PRId64 " steps", steps[1] - steps[0]);
    else
        buffer_printf(out, "in %zu of %zu steps", count, all);
}

/* Appends where the work is in the user's code, and for unknown work what it spends its time in. */
static void say_where(const struct structure *structure, const struct outlier *outlier,
                      struct buffer *out)
{
    if (outlier->node == NONE)
        return;
    const struct tree_node *node = &structure->nodes.items[outlier->node];
    bool is_named = outlier->kind == EXTRA_NAMED;
    if (is_named && outlier->innermost != outlier->node) {
        const struct tree_node *inner = &structure->nodes.items[outlier->innermost];
        buffer_puts(out, ", mostly in ");
        put_name(structure->trace,
                 inner->location.operation != NONE ? inner->location.operation : inner->name, out);
    }
    uint32_t place = node->location.source;
    if (place == NONE && outlier->kind != EXTRA_COMPILE && node->kind == NODE_REGION &&
        is_named_by_user(structure, node))
        place = node->name;
    if (place != NONE && !(is_named && is_named_by_user(structure, node)))
        buffer_printf(out, ", at %.*s", SLICE_ARGS(shown_name(structure->trace, place)));
}

static bool write_advice(const struct measurement *measurement, const struct outlier *outlier,
                         struct occasional_work *work)
{
    const struct structure *structure = measurement->structure;
    struct buffer text = {0};
    if (!words[work->kind].advice)
        return true;
    if (work->kind == EXTRA_NAMED && outlier->is_stalled)
        buffer_puts(&text,
                    "it runs in the other steps too and is fast there, so look for a garbage "
                    "collection, work that it does only at times, or a busy machine");
    else if (work->kind == EXTRA_NAMED &&
             is_users_to_change(measurement, &structure->nodes.items[outlier->node]))
        buffer_puts(&text, "run it less often, make it cheaper, or move it off the loop's thread");
    else if (work->kind == EXTRA_NAMED && outlier->is_usual_call)
        buffer_puts(&text, "it is fast in the other steps, so look for an unusual input or a busy "
                           "machine; a longer recording shows whether this comes again");
    else if (work->kind == EXTRA_STALL && structure->trace->profiler)
        buffer_printf(&text, "wrap suspects in %s to see which code runs then",
                      structure->trace->profiler->ranges);
    else if (work->kind == EXTRA_STALL && trace_framework(structure->trace)->records_stacks &&
             !(structure->kinds & PYTHON_KINDS))
        buffer_puts(&text, "record with with_stack=True to see which Python runs then");
    else
        fill_in_settings(structure->trace, words[work->kind].advice, &text);
    return (work->advice = buffer_take(&text));
}

/* `outlier` is the first step that holds the work. */
static bool put_into_words(const struct measurement *measurement, const struct outlier *outlier,
                           struct occasional_work *work)
{
    const struct structure *structure = measurement->structure;
    struct buffer text = {0};
    bool is_stall = work->kind == EXTRA_NAMED && outlier->is_stalled;
    buffer_puts(&text, is_stall ? "a stall in " : "");
    if (words[work->kind].name)
        buffer_puts(&text, words[work->kind].name);
    else
        put_name(structure->trace, structure->nodes.items[outlier->node].name, &text);
    if (!(work->name = buffer_take(&text)))
        return false;
    if (words[work->kind].subject)
        buffer_puts(&text, words[work->kind].subject);
    else if (is_stall)
        buffer_printf(&text, "%s takes", work->name);
    else
        buffer_printf(&text, outlier->is_usual_call ? "%s stalls for" : "running %s takes",
                      work->name);
    double each = work->cost / (double)work->steps.count;
    buffer_printf(&text, " %s ", format_time(each).text);
    say_how_often(work, measurement->steps.count, &text);
    say_where(structure, outlier, &text);
    if (!(work->loss = buffer_take(&text)) || !write_advice(measurement, outlier, work))
        return false;
    TABLE_ADD(table_of(measurement, TABLE_OCCASIONAL), TEXT(slice_of(work->name)),
              NUMBER(work->steps.count), NUMBER(each), NUMBER(work->cost),
              NUMBER(work->steps.items[0]), TEXT(slice_of(work->loss)),
              TEXT(slice_of(work->advice ? work->advice : "")),
              TEXT(slice_of(extra_kind_names[work->kind])));
    return true;
}

/* What makes the extra work of two steps one piece. */
static uint64_t key_of(const struct structure *structure, const struct outlier *outlier)
{
    uint32_t name = outlier->kind == EXTRA_NAMED ? structure->nodes.items[outlier->node].name : 0;
    return (uint64_t)name << 8 | outlier->kind;
}

/* A piece of work while its steps are gathered. */
struct piece {
    const struct outlier *first;
    struct occasional_work work;
};

static int by_cost(const void *first, const void *second)
{
    const struct piece *a = first;
    const struct piece *b = second;
    return a->work.cost != b->work.cost ? COMPARE(b->work.cost, a->work.cost)
                                        : COMPARE(a->first, b->first);
}

bool name_occasional_work(struct measurement *measurement, const struct slow_steps *slow)
{
    VECTOR(struct piece) pieces = {0};
    struct map positions = {0};
    bool ok = true;
    VECTOR_EACH (const struct outlier, outlier, &slow->outliers) {
        if (!ok || outlier->sums->role != STEP_OCCASIONAL)
            continue;
        uint64_t key = key_of(measurement->structure, outlier);
        struct piece *piece =
            FIND_OR_ADD(&pieces, &positions, key, (struct piece){outlier, {outlier->kind}});
        ok = piece && VECTOR_PUSH(&piece->work.steps, outlier->sums->step->number);
        if (ok)
            piece->work.cost += outlier->excess;
    }
    VECTOR_SORT(&pieces, by_cost);
    occasional_work_list *list = &measurement->measured->occasional_work;
    VECTOR_EACH (struct piece, piece, &pieces) {
        bool is_kept = ok && list->count < MOST_PIECES && (ok = VECTOR_PUSH(list, piece->work));
        if (is_kept)
            ok = put_into_words(measurement, piece->first, &VECTOR_LAST(list));
        else
            free(piece->work.steps.items);
    }
    table_of(measurement, TABLE_OCCASIONAL)->is_cut = pieces.count > MOST_PIECES;
    free(pieces.items);
    map_free(&positions);
    return ok;
}
