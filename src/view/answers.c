#include "view/answers.h"

#include "view/labels.h"
#include "view/writer.h"

#define MINIMAP_BUCKETS 480
/* What the details of one span list. */
#define MOST_ANCESTORS 512
#define MOST_LAUNCHED 200

static void write_tracks(struct writer *writer)
{
    static const char *const types[] = {[VIEW_STEPS] = "steps",
                                        [VIEW_CAUSES] = "causes",
                                        [VIEW_STREAM] = "stream",
                                        [VIEW_MEMORY] = "memory",
                                        [VIEW_THREAD] = "thread"};
    const struct trace_view *view = writer->view;
    write_open(writer, "tracks", '[');
    VECTOR_EACH (const struct view_track, track, &view->tracks) {
        const struct row *first = VECTOR_AT(&view->rows, track->first_row);
        write_open(writer, NULL, '{');
        write_text(writer, "type", slice_of(types[track->type]));
        label_track(view, track, &writer->text);
        write_own_text(writer, "name");
        label_track_owner(view, track, &writer->text);
        write_own_text(writer, "owner");
        write_number(writer, "row", track->first_row);
        write_number(writer, "depth", track->row_count);
        if (track->type == VIEW_MEMORY)
            write_number(writer, "peak",
                         row_length(first, row_longest(first, 0, first->entries.count)));
        write_close(writer, '}');
    }
    write_close(writer, ']');
}

/* Adds each interval to `shares`, which has MINIMAP_BUCKETS for each cause. */
static void share_out_intervals(const struct trace_view *view, double *shares)
{
    double scale = MINIMAP_BUCKETS / (double)range_length(view->overview);
    for (size_t i = 0; i < view->intervals.count; i++) {
        struct range time = view_interval(view, i);
        double start = (double)(time.start - view->overview.start) * scale;
        double end = MIN((double)(time.end - view->overview.start) * scale, MINIMAP_BUCKETS);
        double *buckets = shares + (size_t)view->intervals.items[i].cause * MINIMAP_BUCKETS;
        for (size_t bucket = (size_t)MAX(start, 0); (double)bucket < end; bucket++)
            buckets[bucket] += MIN(end, (double)bucket + 1) - MAX(start, (double)bucket);
    }
}

static bool are_of_one_kind(const struct table *causes, size_t a, size_t b)
{
    return strcmp(table_text(causes, a, "kind"), table_text(causes, b, "kind")) == 0;
}

/* For each kind of cause, the percentage that it holds of each bucket of the overview. */
static void write_minimap(struct writer *writer)
{
    const struct table *causes = &writer->view->causes;
    size_t count = table_rows(causes);
    double *shares = calloc(count * MINIMAP_BUCKETS + 1, sizeof *shares);
    if (!shares) {
        writer->out->failed = true;
        return;
    }
    share_out_intervals(writer->view, shares);
    write_open(writer, "minimap", '[');
    /* Going up the table, each row is added to the next above it of its kind, if there is one. */
    for (size_t row = count; row-- > 0;) {
        const double *own = shares + row * MINIMAP_BUCKETS;
        size_t above = row;
        while (above > 0 && !are_of_one_kind(causes, row, above - 1))
            above--;
        if (above > 0) {
            for (size_t i = 0; i < MINIMAP_BUCKETS; i++)
                shares[(above - 1) * MINIMAP_BUCKETS + i] += own[i];
            continue;
        }
        write_open(writer, NULL, '{');
        write_text(writer, "kind", slice_of(table_text(causes, row, "kind")));
        write_open(writer, "percents", '[');
        for (size_t i = 0; i < MINIMAP_BUCKETS; i++)
            write_number(writer, NULL, (int64_t)round(100 * own[i]));
        write_close(writer, ']');
        write_close(writer, '}');
    }
    write_close(writer, ']');
    free(shares);
}

void answer_layout(const struct trace_view *view, struct buffer *out)
{
    struct writer writer = {view, out};
    write_open(&writer, NULL, '{');
    write_time(&writer, "start", view->extent.start);
    write_time(&writer, "end", view->extent.end);
    write_time(&writer, "overview", view->overview.end);
    write_number(&writer, "tracksLeftOut", (int64_t)view->tracks_left_out);
    write_tracks(&writer);
    write_minimap(&writer);
    write_close(&writer, '}');
    writer_free(&writer);
}

/* A screen's time by the trace's clock. It is kept near the trace, so that no sum overflows. */
static int64_t time_of_trace(const struct trace_view *view, int64_t time)
{
    int64_t origin = view->overview.start;
    return origin + MIN(MAX(time, view->extent.start - origin - 1), view->extent.end - origin + 1);
}

static void write_rows(struct writer *writer, const char *key, const struct row *rows,
                       const struct screen *screen)
{
    const struct trace_view *view = writer->view;
    struct range time = {time_of_trace(view, screen->time.start),
                         time_of_trace(view, screen->time.end)};
    write_open(writer, key, '[');
    for (size_t i = 0; i < screen->row_count; i++) {
        const struct row *row = &rows[screen->rows[i]];
        struct row_cursor cursor = row_visit(row, time, screen->bucket);
        write_open(writer, NULL, '[');
        if (row_is_of_counter(row)) {
            for (struct level level; row_next_level(&cursor, &level);)
                write_level(writer, &level);
        } else {
            for (struct piece piece; row_next_span(&cursor, &piece);)
                write_piece(writer, &piece);
        }
        write_close(writer, ']');
    }
    write_close(writer, ']');
}

void answer_pieces(const struct trace_view *view, const struct screen *screen,
                   const struct highlight *highlight, struct buffer *out)
{
    struct writer writer = {view, out};
    write_open(&writer, NULL, '{');
    write_rows(&writer, "rows", view->rows.items, screen);
    if (highlight)
        write_rows(&writer, "lit", highlight->rows, screen);
    write_labels(&writer);
    write_close(&writer, '}');
    writer_free(&writer);
}

/* The members of a Span. Its row is -1 if it is not drawn. */
static void write_span_members(struct writer *writer, uint32_t id)
{
    const struct trace_view *view = writer->view;
    const struct span *span = view_span(view, id);
    struct range time = span ? host_time(&view->trace, span) : view_time(view, id);
    struct view_place place;
    write_number(writer, "id", id);
    write_number(writer, "row", view_locate(view, id, &place) ? (int64_t)place.row : -1);
    write_time(writer, "start", time.start);
    write_number(writer, "duration", range_length(time));
    label_span(view, id, &writer->text);
    write_own_text(writer, "label");
    write_text(writer, "kind", slice_of(kind_of_span(view, id)));
}

static void write_span(struct writer *writer, const struct span *span)
{
    write_open(writer, NULL, '{');
    write_span_members(writer, span_position(&writer->view->trace, span));
    write_close(writer, '}');
}

static bool lies_under(const struct structure *structure, const struct span *work,
                       const struct span *span)
{
    /* The times spare nearly all device work the walk up its stack. */
    const struct span *above = parent_of(structure, work);
    if (!above || above->start < span->start || above->start > span->end)
        return false;
    while (above && above != span)
        above = parent_of(structure, above);
    return above;
}

/* The device work that a span of the host launched, itself or through those inside it. */
static void write_launched(struct writer *writer, const struct span *span)
{
    const struct trace_view *view = writer->view;
    int64_t count = 0;
    double time = 0;
    write_open(writer, "launched", '[');
    for (size_t i = 0; span && !span_is(span, DEVICE_KINDS) && i < view->trace.device_ops.count;
         i++) {
        const struct span *work = work_span(&view->trace, &view->trace.device_ops.items[i]);
        if ((work->flags & SPAN_VOID) || !lies_under(&view->structure, work, span))
            continue;
        time += (double)range_length(span_time(work));
        if (count++ < MOST_LAUNCHED)
            write_span(writer, work);
    }
    write_close(writer, ']');
    write_number(writer, "launchedCount", count);
    write_number(writer, "launchedTime", (int64_t)MIN(time, 0x1p62));
}

static int64_t id_at(const struct row *row, size_t position)
{
    return position < row->entries.count ? (int64_t)row->entries.items[position].id : -1;
}

/* The first span that is drawn right under one, or -1. */
static int64_t first_inside(const struct trace_view *view, struct view_place place)
{
    struct range time = row_time(VECTOR_AT(&view->rows, place.row), place.position);
    bool is_last = place.row + 1 == view->rows.count;
    VECTOR_EACH (const struct view_track, track, &view->tracks)
        is_last = is_last || track->first_row == place.row + 1;
    if (is_last)
        return -1;
    const struct row *below = VECTOR_AT(&view->rows, place.row + 1);
    size_t position = row_seek(below, 0, time.start);
    return position < row_seek(below, position, time.end) ? id_at(below, position) : -1;
}

void answer_details(const struct trace_view *view, uint32_t id, struct buffer *out)
{
    struct view_place place;
    if (!view_locate(view, id, &place)) {
        buffer_puts(out, "null");
        return;
    }
    struct writer writer = {view, out};
    const struct row *row = VECTOR_AT(&view->rows, place.row);
    const struct span *span = view_span(view, id);
    write_open(&writer, NULL, '{');
    write_span_members(&writer, id);
    write_facts(&writer, id);
    write_number(&writer, "previous", place.position > 0 ? id_at(row, place.position - 1) : -1);
    write_number(&writer, "next", id_at(row, place.position + 1));
    write_number(&writer, "inside", first_inside(view, place));

    write_open(&writer, "stack", '[');
    const struct span *above = span ? parent_of(&view->structure, span) : NULL;
    for (size_t depth = 0; above && depth < MOST_ANCESTORS; depth++) {
        write_span(&writer, above);
        above = parent_of(&view->structure, above);
    }
    write_close(&writer, ']');
    write_launched(&writer, span);
    write_close(&writer, '}');
    writer_free(&writer);
}

void answer_matches(const struct highlight *highlight, uint32_t id, struct buffer *out)
{
    buffer_printf(out, "{\"count\":%llu,\"time\":%.0f,\"id\":%lld}",
                  (unsigned long long)highlight->count, highlight->time,
                  id == NONE ? -1 : (long long)id);
}
