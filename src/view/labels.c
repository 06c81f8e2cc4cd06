#include "view/labels.h"

#include <inttypes.h>

#include "analyze/measurement.h"
#include "privacy/mask.h"

/* A gap is put down to one cause only if that holds this much of it. */
#define MOST_OF_A_GAP 0.5F

static bool has_one_cause(const struct derived_span *span)
{
    return span->share >= MOST_OF_A_GAP;
}

void label_name(const struct trace_view *view, uint32_t name, bool is_kernel, struct buffer *out)
{
    if (is_kernel)
        buffer_puts(out, distinct_kernel_name(&view->kernel_names, &view->trace, name).text);
    else
        buffer_add(out, shown_name(&view->trace, name));
}

/* In a gap of the device, it goes without saying that the device waits. */
static const char *what_is_awaited(const char *description)
{
    static const char waits[] = " waits on ";
    const char *found = strstr(description, waits);
    return found && slice_starts(slice_of(description), "the ") ? found + strlen(waits)
                                                                : description;
}

void label_span(const struct trace_view *view, uint32_t id, struct buffer *out)
{
    const struct span *span = view_span(view, id);
    const struct derived_span *derived = span ? NULL : view_derived(view, id);
    if (span)
        label_name(view, span_name(&view->trace, span), span_is(span, KERNEL_KINDS), out);
    else if (derived->type == DERIVED_STEP)
        buffer_printf(out, "Step %" PRId64, view_steps(view)->items[derived->subject].number);
    else if (has_one_cause(derived))
        buffer_puts(out,
                    what_is_awaited(table_text(&view->causes, derived->subject, "description")));
    else
        buffer_puts(out, "several causes");
}

static const char *kind_of_own_span(const struct trace_view *view, const struct span *span)
{
    static const struct {
        kind_set kinds;
        const char *name;
    } groups[] = {
        {MARKER_KINDS, "step"},
        {COMMUNICATION_KERNEL_KINDS | COLLECTIVE_KINDS, "communication"},
        {KERNEL_KINDS, "kernel"},
        {DEVICE_KINDS, "copy"},
        {CALL_KINDS, "call"},
        {KIND_BIT(KIND_DATALOADER) | DATASET_KINDS, "input"},
        {KIND_BIT(KIND_COMPILATION), "compile"},
        {KIND_BIT(KIND_GARBAGE_COLLECTION), "gc"},
        {KIND_BIT(KIND_MODULE), "module"},
        {PYTHON_KINDS, "python"},
        {KIND_BIT(KIND_GPU_ANNOTATION), "region"},
        {KIND_BIT(KIND_BOOKKEEPING) | KIND_BIT(KIND_SYNC_EVENT) | KIND_BIT(KIND_MEMORY), "other"},
    };
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (span_is(span, groups[i].kinds))
            return groups[i].name;
    return is_operator(&view->trace, span) ? "operator"
           : is_region(&view->trace, span) ? "region"
                                           : "other";
}

const char *kind_of_span(const struct trace_view *view, uint32_t id)
{
    if (view_span(view, id))
        return kind_of_own_span(view, view_span(view, id));
    const struct derived_span *span = view_derived(view, id);
    return span->type == DERIVED_STEP   ? "step"
           : span->type == DERIVED_IDLE ? "idle"
                                        : table_text(&view->causes, span->subject, "kind");
}

uint64_t label_key(const struct trace_view *view, uint32_t id)
{
    const struct span *span = view_span(view, id);
    if (span)
        return (uint64_t)span_name(&view->trace, span) << 32 | (uint64_t)span->kind << 8 |
               (span->flags & SPAN_ANNOTATION);
    const struct derived_span *derived = view_derived(view, id);
    uint32_t subject = has_one_cause(derived) ? derived->subject : NONE;
    return (uint64_t)subject << 32 | (uint64_t)(KIND_COUNT + derived->type) << 8;
}

/* Appends a pid or tid as the file has it, without quotes. A number gets a word before it. */
static void add_id(const struct trace *trace, const char *word, uint32_t text, struct buffer *out)
{
    struct slice id = names_get(&trace->tracks.texts, text);
    if (slice_starts(id, "\"") && id.size >= 2)
        id = (struct slice){id.at + 1, id.size - 2};
    if (count_digits(id) + slice_starts(id, "-") == id.size)
        buffer_printf(out, "%s ", word);
    mask_text(out, id);
}

void label_track(const struct trace_view *view, const struct view_track *track, struct buffer *out)
{
    const struct trace *trace = &view->trace;
    if (track->type == VIEW_STEPS) {
        buffer_puts(out, "Steps");
    } else if (track->type == VIEW_CAUSES && view_has_device(view)) {
        buffer_printf(out, "%s idle", trace_backend(trace)->device);
    } else if (track->type == VIEW_CAUSES) {
        buffer_puts(out, "Causes");
    } else if (track->type == VIEW_MEMORY) {
        buffer_printf(out, "Memory of %.*s", SLICE_ARGS(names_get(&trace->labels, track->subject)));
    } else {
        const struct track *own = trace_track(trace, track->subject);
        struct slice name = thread_name(&trace->tracks, own);
        if (name.size > 0)
            buffer_add(out, name);
        else
            add_id(trace, own->device == NONE ? "thread" : "stream", own->tid_text, out);
    }
}

void label_track_owner(const struct trace_view *view, const struct view_track *track,
                       struct buffer *out)
{
    if (track->type != VIEW_STREAM && track->type != VIEW_THREAD)
        return;
    const struct trace *trace = &view->trace;
    const struct track *own = trace_track(trace, track->subject);
    struct slice name = process_name(&trace->tracks, own);
    if (own->device != NONE)
        buffer_puts(out, device_label(trace, own->device).text);
    else if (name.size > 0)
        buffer_add(out, name);
    else
        add_id(trace, "process", own->pid_text, out);
}
