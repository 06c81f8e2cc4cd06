#include "formats/chrome/write/preamble.h"

#include <inttypes.h>

#include "formats/chrome/viewers/json_viewer.h"
#include "formats/chrome/write/redaction.h"
#include "json/number.h"

#define ADDED_AT_ONCE (256 * KIB)

struct dialect output_dialect(const struct repair *repair)
{
    return (struct dialect){
        .never_escapes = repair->notes->reading.flaws[FLAW_NEVER_ESCAPES].count > 0 &&
                         repair->plan->fixing[RULE_BARE_BACKSLASH],
        .no_lone_surrogates = repair->plan->fixing[RULE_SURROGATE_ESCAPE],
    };
}

static bool changes_anything(const struct repair *repair)
{
    VECTOR_EACH (const struct finding, finding, &repair->findings->all)
        if (record_lists(finding))
            return true;
    return repair->options->edits.split > 0;
}

/* Writes the object with `"rank": N`, space and all, since HTA finds it by that pattern. */
static void write_with_rank(const struct repair *repair, struct slice info, struct buffer *out)
{
    struct dialect dialect = output_dialect(repair);
    /* As the args of an event, the parser finds the rank in it. */
    struct buffer wrapped = {0};
    struct strict parser = {.scanner = scanner_chosen()};
    struct event event;
    buffer_printf(&wrapped, "{\"args\":%.*s}", SLICE_ARGS(info));
    if (strict_event(&parser, buffer_text(&wrapped), &event)) {
        struct slice members = event_value(&event, FIELD_ARGS);
        struct slice rank = event_has(&event, ARG_RANK) ? event_value(&event, ARG_RANK)
                                                        : (struct slice){members.at + 1, 0};
        json_rewrite(out, slice_between(members.at, rank.at), dialect);
        buffer_printf(out, "%s %" PRId64 "%s", rank.size ? "" : "\"rank\":", repair->plan->rank,
                      rank.size || members.size == 2 ? "" : ",");
        json_rewrite(out, slice_between(rank.at + rank.size, members.at + members.size), dialect);
    }
    out->failed = out->failed || wrapped.failed;
    buffer_free(&wrapped);
}

static void write_value(const struct repair *repair, struct slice key, struct slice value,
                        struct buffer *out)
{
    size_t start = out->size;
    json_rewrite(out, value, output_dialect(repair));
    redact_written_member(repair, key, out, start);
}

static void write_distributed_info(const struct repair *repair, struct buffer *out)
{
    struct slice info = document_get(&repair->notes->reading.document, "distributedInfo");
    if (repair->plan->rank < 0 && info.size == 0)
        return;
    buffer_puts(out, ",\"distributedInfo\":");
    if (repair->plan->rank >= 0) {
        size_t start = out->size;
        write_with_rank(repair, info.at[0] == '{' ? info : slice_of("{}"), out);
        redact_written_member(repair, slice_of("distributedInfo"), out, start);
        if (info.size == 0 || info.at[0] == '{')
            return;
        buffer_puts(out, ",\"original distributedInfo\":");
    }
    write_value(repair, slice_of("distributedInfo"), info, out);
}

static bool is_refused(const struct repair *repair, struct slice key, struct slice value)
{
    const struct json_viewer *viewer = json_viewer_of(repair->findings->target);
    return repair->plan->fixing[RULE_BAD_HEADER] && viewer->refuses_member &&
           viewer->refuses_member(key, value);
}

/*
 * In microseconds, and summed over a repair and those before it. A device's is in addition to the
 * host's.
 */
static void write_clock_shifts(const struct repair *last, struct buffer *out)
{
    VECTOR(struct device) sums = {0};
    struct map by_number = {0};
    int64_t host_shift = 0;
    for (const struct repair *repair = last; repair; repair = repair->before) {
        const struct repair_plan *plan = repair->plan;
        host_shift += plan->host_shift;
        VECTOR_EACH (const struct device, device, &repair->trace->devices) {
            if (device->clock_shift == 0 || !plan->fixing[RULE_DEVICE_CLOCK])
                continue;
            struct device *sum = FIND_OR_ADD(&sums, &by_number, (uint64_t)device->number,
                                             (struct device){device->number});
            out->failed |= !sum;
            if (sum)
                sum->clock_shift += device->clock_shift;
        }
    }
    if (host_shift != 0 || sums.count > 0) {
        buffer_puts(out, ",\"clock_shifts\":{\"host\":");
        number_write(out, host_shift, 3);
        VECTOR_EACH (const struct device, sum, &sums) {
            buffer_printf(out, ",\"device %" PRId64 "\":", sum->number);
            number_write(out, sum->clock_shift, 3);
        }
        buffer_putc(out, '}');
    }
    free(sums.items);
    map_free(&by_number);
}

/* One record tells of a repair and its follow-ups, whose fixes are among the first's findings. */
static void write_record(const struct repair *last, struct buffer *out)
{
    const struct repair *first = last;
    while (first->before)
        first = first->before;
    struct slice earlier = document_get(&first->notes->reading.document, "tracefix");
    size_t start = out->size;
    if (earlier.size > 0 && !changes_anything(first)) {
        buffer_printf(out, "\"tracefix\":%.*s", SLICE_ARGS(earlier));
    } else {
        record_begin(out, first->findings, first->trace->producer, false);
        record_add_fixes(out, first->findings);
        write_clock_shifts(last, out);
        if (earlier.size > 0)
            buffer_printf(out, ",\"earlier\":%.*s", SLICE_ARGS(earlier));
        buffer_putc(out, '}');
    }
    redact_written_record(first, out, start);
}

void write_header(const struct repair *repair, struct buffer *out)
{
    static const char *const written_apart[] = {"tracefix", "distributedInfo", "traceEvents", NULL};
    const struct document *document = &repair->notes->reading.document;
    struct names changed_keys = {0};
    buffer_putc(out, '{');
    write_record(repair, out);
    write_distributed_info(repair, out);

    VECTOR_EACH (const struct member, member, &document->members) {
        struct slice key = without_quotes(member_key(document, member));
        if (slice_index(key, written_apart) >= 0 ||
            (repair->plan->shift != 0 && slice_is(key, "baseTimeNanoseconds")))
            continue;
        buffer_putc(out, ',');
        size_t start = out->size;
        if (is_refused(repair, key, member_value(document, member)))
            buffer_printf(out, "\"original %.*s\"", SLICE_ARGS(key));
        else
            json_rewrite(out, member_key(document, member), output_dialect(repair));
        redact_written_key(repair, &changed_keys, out, start);
        buffer_putc(out, ':');
        write_value(repair, key, member_value(document, member), out);
    }
    names_free(&changed_keys);
    if (repair->plan->shift != 0)
        buffer_printf(out, ",\"baseTimeNanoseconds\":%" PRId64,
                      repair->notes->header.base + repair->plan->shift);
    buffer_puts(out, ",\"traceEvents\":[");
}

static void write_id(const struct repair *repair, enum field field, int64_t new_id, uint32_t text,
                     struct buffer *out)
{
    struct slice old_id = names_get(&repair->trace->tracks.texts, text);
    if (new_id != NO_NEW_ID || old_id.size > 0)
        buffer_printf(out, ",%s:", field_keys[field]);
    if (new_id != NO_NEW_ID)
        number_write(out, new_id, 0);
    else
        json_rewrite(out, old_id, output_dialect(repair));
}

static void begin_event(const struct repair *repair, const char *phase,
                        const struct planned_track *planned, struct buffer *out)
{
    const struct track *track = trace_track(repair->trace, planned->origin);
    buffer_printf(out, EVENT_SEPARATOR "{\"ph\":\"%s\"", phase);
    write_id(repair, FIELD_PID, planned->new_pid, track->pid_text, out);
    write_id(repair, FIELD_TID, planned->new_tid, track->tid_text, out);
}

/*
 * A track with a new number is named after the thread that it stands for. The name is never empty,
 * since Perfetto would drop the event.
 */
static void write_thread_name(const struct repair *repair, const struct planned_track *planned,
                              struct buffer *out)
{
    const struct names *texts = &repair->trace->tracks.texts;
    const struct track *track = trace_track(repair->trace, planned->origin);
    struct buffer name = {0};
    struct slice tid = names_get(texts, track->tid_text);
    if (track->name != NONE)
        buffer_add(&name, names_get(texts, track->name));
    else if (without_quotes(tid).size == 0)
        buffer_puts(&name, "thread without an id");
    else if (tid.at[0] == '"')
        json_decode(&name, without_quotes(tid));
    else
        buffer_printf(&name, "thread %.*s", SLICE_ARGS(tid));
    if (is_overflow_track(repair->plan, planned))
        buffer_puts(&name, " (overlapping)");
    begin_event(repair, "M", planned, out);
    buffer_puts(out, ",\"name\":\"thread_name\",\"args\":{\"name\":");
    json_write_string(out, buffer_slice(&name));
    buffer_puts(out, "}}");
    out->failed = out->failed || name.failed;
    buffer_free(&name);
}

static void write_inferred_step(const struct repair *repair, const struct marker *step,
                                struct buffer *out)
{
    const struct span *span = marker_span(repair->trace, step);
    begin_event(repair, "X", &repair->plan->tracks.items[span->track], out);
    buffer_printf(out, ",\"cat\":\"%s\",\"name\":\"" STEP_PREFIX "%" PRId64 "\",\"ts\":",
                  plan_edits(repair->plan, span) & EDIT_HIDDEN
                      ? IGNORED_STEP
                      : json_viewer_of(repair->findings->target)->step_category,
                  step->number);
    number_write(out, span->start - repair->plan->shift + repair->plan->host_shift, 3);
    buffer_puts(out, ",\"dur\":");
    number_write(out, plan_end(repair->plan, span) - span->start, 3);
    buffer_printf(out, ",\"args\":{\"inferred\":true,\"inferred from\":\"%s\"}}",
                  repair->trace->inferred_from);
}

static void write_placeholder(const struct repair *repair, const struct placeholder *kernel,
                              struct buffer *out)
{
    const struct trace *trace = repair->trace;
    begin_event(repair, "X", &repair->plan->tracks.items[kernel->track], out);
    buffer_puts(out, ",\"cat\":\"Kernel\",\"name\":\"" PLACEHOLDER_KERNEL "\",\"ts\":");
    number_write(out, kernel->time - repair->plan->shift + repair->plan->host_shift, 3);
    buffer_puts(out, ",\"dur\":0,\"args\":{\"inferred\":true,\"External id\":");
    ids_write(&trace->ids, kernel->external_id, out);
    int64_t device = trace->devices.items[trace_track(trace, kernel->track)->device].number;
    if (device >= 0 && device < MAX_DEVICES)
        buffer_printf(out, ",\"device\":%" PRId64, device);
    buffer_puts(out, "}}");
}

static bool lacks_name(const struct repair_plan *plan, const struct planned_track *planned)
{
    const struct track *origin = trace_track(plan->trace, planned->origin);
    return is_overflow_track(plan, planned) ||
           (planned->new_tid != NO_NEW_ID && planned->new_tid != origin->key.tid &&
            origin->name == NONE);
}

static bool is_in(struct range window, int64_t time)
{
    return time >= window.start && time < window.end;
}

bool write_added_events(const struct repair *repair, struct added_events *added, struct buffer *out)
{
    const struct trace *trace = repair->trace;
    const struct repair_plan *plan = repair->plan;
    size_t start = out->size;
    if (added->tracks == 0 && (plan->fixing[RULE_NO_ARGS] || plan->fixing[RULE_LAUNCH_FIRST])) {
        begin_event(repair, "M", plan->tracks.items, out);
        buffer_puts(out, ",\"name\":\"process_sort_index\",\"args\":{\"sort_index\":0}}");
    }
    bool has_more = true;
    while (has_more && out->size - start < ADDED_AT_ONCE) {
        if (added->tracks < plan->tracks.count) {
            const struct planned_track *planned = &plan->tracks.items[added->tracks++];
            if (lacks_name(plan, planned))
                write_thread_name(repair, planned, out);
        } else if (added->steps < trace->steps.count) {
            const struct marker *step = &trace->steps.items[added->steps++];
            if (step->span >= trace->spans_in_file &&
                is_in(added->window, marker_span(trace, step)->start))
                write_inferred_step(repair, step, out);
        } else if (added->placeholders < plan->placeholders.count) {
            const struct placeholder *kernel = &plan->placeholders.items[added->placeholders++];
            if (is_in(added->window, kernel->time))
                write_placeholder(repair, kernel, out);
        } else {
            has_more = false;
        }
    }
    redact_written_events(repair, NULL, out, start);
    return has_more;
}
