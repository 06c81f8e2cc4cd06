#include "view/view.h"

/* Beside its row: the span itself, and its name, arguments, order, parent and node. */
#define BYTES_OF_A_SPAN 56

struct trace_view *view_new(struct trace *trace, struct steps *steps, struct structure *structure,
                            struct measured *measured, unsigned threads)
{
    struct trace_view *view = malloc(sizeof *view);
    if (!view)
        return NULL;
    const struct table *causes = &measured->tables[TABLE_CAUSES];
    *view = (struct trace_view){.trace = *trace,
                                .steps = *steps,
                                .structure = *structure,
                                .causes.type = causes->type,
                                .leads = measured->leads,
                                .intervals = measured->intervals,
                                .threads = threads_worth_using(trace, threads)};
    view->structure.trace = &view->trace;
    view->structure.steps = &view->steps;
    *trace = (struct trace){0};
    *steps = (struct steps){0};
    *structure = (struct structure){0};
    measured->intervals = (cause_interval_list){0};
    measured->leads = (lead_list){0};

    for (size_t row = 0; row < table_rows(causes); row++)
        table_copy_row(&view->causes, causes, row);
    view->overview = timeline_overview(&view->trace, &view->steps);
    if (view->causes.failed || !kernel_names_make(&view->trace, &view->kernel_names) ||
        !view_lay_out(view)) {
        view_free(view);
        return NULL;
    }
    return view;
}

struct trace_view *view_through(const struct trace_view *whole, enum lens lens)
{
    assert(lens != LENS_ALL);
    struct trace_view *view = calloc(1, sizeof *view);
    if (!view)
        return NULL;
    memcpy(view, whole, offsetof(struct trace_view, lens));
    view->lens = lens;
    view->overview = whole->overview;
    if (!view_lay_out(view)) {
        view_free(view);
        return NULL;
    }
    view->extent = whole->extent;
    return view;
}

void view_free(struct trace_view *view)
{
    if (!view)
        return;
    VECTOR_EACH (struct row, row, &view->rows)
        row_free(row);
    free(view->rows.items);
    free(view->tracks.items);
    free(view->derived.items);
    if (view->lens != LENS_ALL) {
        free(view);
        return;
    }
    free(view->intervals.items);
    free(view->leads.items);
    table_free(&view->causes);
    kernel_names_free(&view->kernel_names);
    structure_free(&view->structure);
    steps_free(&view->steps);
    trace_free(&view->trace);
    free(view);
}

size_t view_size(const struct trace_view *view)
{
    const struct trace *trace = &view->trace;
    size_t size = trace->spans.count * BYTES_OF_A_SPAN + trace->names.text.size +
                  trace->arguments.sets.text.size +
                  trace->memory.count * sizeof(struct memory_sample) +
                  trace->extras.all.count * sizeof(struct extra) + trace->extras.texts.text.size +
                  view->intervals.count * sizeof(struct cause_interval) +
                  view->derived.count * sizeof(struct derived_span);
    VECTOR_EACH (const struct row, row, &view->rows)
        size += row_size(row);
    return size;
}

struct range view_time(const struct trace_view *view, uint32_t id)
{
    const struct span *span = view_span(view, id);
    if (!span)
        return view_derived(view, id)->time;
    /* A region starts in the frame of __enter__ and ends in that of __exit__. Drawn whole, such
     * frames would push it, and all inside it, away from the frame that it belongs under. */
    return span_is(span, PYTHON_KINDS) && trace_track(&view->trace, span->track)->device == NONE
               ? nested_time(&view->structure, span)
               : host_time(&view->trace, span);
}

bool view_choose_steps(const struct trace_view *view, uint32_t *typical, uint32_t *slowest)
{
    const step_list *steps = view_steps(view);
    ranking longest = {0};
    if (!VECTOR_RESERVE(&longest, steps->count))
        return false;
    for (uint32_t i = 0; i < steps->count; i++)
        longest.items[longest.count++] =
            (struct ranked){(double)range_length(step_time(&steps->items[i])), i};
    ranking_keep_top(&longest, SIZE_MAX);
    *slowest = longest.items[0].item;
    *typical = longest.items[longest.count / 2].item;
    free(longest.items);
    return true;
}

struct range view_interval(const struct trace_view *view, size_t position)
{
    const range_list *window = &view->steps.window;
    int64_t start = view->intervals.items[position].start;
    int64_t end = position + 1 < view->intervals.count ? view->intervals.items[position + 1].start
                                                       : scope_window(view->steps.scopes.items).end;
    if (view->steps.is_narrowed)
        end = start + ranges_cover(window, (struct range){start, end});
    return (struct range){start, end};
}

static bool may_hold(const struct trace_view *view, const struct view_track *track,
                     const struct span *span)
{
    switch (track->type) {
    case VIEW_STEPS:
    case VIEW_CAUSES:
    case VIEW_EXTRAS:
        return !span;
    case VIEW_STREAM:
        return span && span->track == track->subject;
    case VIEW_THREAD:
        return span && thread_of_track(&view->structure.threads, span->track) ==
                           thread_of_track(&view->structure.threads, track->subject);
    default:
        return false;
    }
}

bool view_locate(const struct trace_view *view, uint32_t id, struct view_place *place)
{
    if (id >= view_ids(view))
        return false;
    const struct span *span = view_span(view, id);
    if (span && (span->flags & SPAN_VOID))
        return false;
    int64_t start = view_time(view, id).start;
    VECTOR_EACH (const struct view_track, track, &view->tracks) {
        for (uint32_t i = 0; i < track->row_count && may_hold(view, track, span); i++) {
            const struct row *row = VECTOR_AT(&view->rows, track->first_row + i);
            size_t end = row_seek(row, 0, start + 1);
            for (size_t position = row_seek(row, 0, start); position < end; position++) {
                if (row->entries.items[position].id == id) {
                    *place = (struct view_place){track->first_row + i, position};
                    return true;
                }
            }
        }
    }
    return false;
}
