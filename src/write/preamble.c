#include "write/preamble.h"

#include <inttypes.h>

#include "write/record.h"
#include "write/redaction.h"
#include "json/number.h"

struct dialect output_dialect(const struct json_check *check)
{
    return (struct dialect){
        .never_escapes = check->reading.flaws[FLAW_NEVER_ESCAPES].count > 0 &&
                         check->fixing[RULE_BARE_BACKSLASH],
        .no_lone_surrogates = check->fixing[RULE_SURROGATE_ESCAPE],
    };
}

static bool changes_anything(const struct json_check *check)
{
    VECTOR_EACH (const struct finding, finding, &check->findings->all)
        if (record_lists(finding))
            return true;
    return check->options->split > 0;
}

/* Writes the object with `"rank": N`, space and all, since HTA finds it by that pattern. */
static void write_with_rank(const struct json_check *check, struct slice info, struct buffer *out)
{
    struct dialect dialect = output_dialect(check);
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
        buffer_printf(out, "%s %" PRId64 "%s", rank.size ? "" : "\"rank\":", check->rank,
                      rank.size || members.size == 2 ? "" : ",");
        json_rewrite(out, slice_between(rank.at + rank.size, members.at + members.size), dialect);
    }
    out->failed = out->failed || wrapped.failed;
    buffer_free(&wrapped);
}

static void write_value(const struct json_check *check, struct slice key, struct slice value,
                        struct buffer *out)
{
    size_t start = out->size;
    json_rewrite(out, value, output_dialect(check));
    redact_written_member(check, key, out, start);
}

static void write_distributed_info(const struct json_check *check, struct buffer *out)
{
    struct slice info = document_get(&check->reading.document, "distributedInfo");
    if (check->rank < 0 && info.size == 0)
        return;
    buffer_puts(out, ",\"distributedInfo\":");
    if (check->rank >= 0) {
        size_t start = out->size;
        write_with_rank(check, info.at[0] == '{' ? info : slice_of("{}"), out);
        redact_written_member(check, slice_of("distributedInfo"), out, start);
        if (info.size == 0 || info.at[0] == '{')
            return;
        buffer_puts(out, ",\"original distributedInfo\":");
    }
    write_value(check, slice_of("distributedInfo"), info, out);
}

void write_header(const struct json_check *check, struct buffer *out)
{
    static const char *const written_apart[] = {"tracefix", "distributedInfo", "traceEvents", NULL};
    const struct document *document = &check->reading.document;
    struct slice earlier = document_get(document, "tracefix");
    buffer_putc(out, '{');
    if (earlier.size > 0 && !changes_anything(check))
        buffer_printf(out, "\"tracefix\":%.*s", SLICE_ARGS(earlier));
    else
        record_write(out, check->findings, check->producer, earlier);
    write_distributed_info(check, out);

    VECTOR_EACH (const struct member, member, &document->members) {
        struct slice key = without_quotes(member_key(document, member));
        if (slice_index(key, written_apart) >= 0 ||
            (check->shift != 0 && slice_is(key, "baseTimeNanoseconds")))
            continue;
        buffer_putc(out, ',');
        json_rewrite(out, member_key(document, member), output_dialect(check));
        buffer_putc(out, ':');
        write_value(check, key, member_value(document, member), out);
    }
    if (check->shift != 0)
        buffer_printf(out, ",\"baseTimeNanoseconds\":%" PRId64, check->header.base + check->shift);
    buffer_puts(out, ",\"traceEvents\":[");
}

static void write_id(const struct json_check *check, enum field field, int64_t new_id,
                     uint32_t text, struct buffer *out)
{
    struct slice old_id = names_get(&check->trace.tracks.texts, text);
    if (new_id != 0 || old_id.size > 0)
        buffer_printf(out, ",%s:", field_keys[field]);
    if (new_id != 0)
        number_write(out, new_id, 0);
    else
        json_rewrite(out, old_id, output_dialect(check));
}

static void begin_event(const struct json_check *check, const char *phase,
                        const struct track *track, struct buffer *out)
{
    buffer_printf(out, EVENT_SEPARATOR "{\"ph\":\"%s\"", phase);
    write_id(check, FIELD_PID, track->new_pid, track->pid_text, out);
    write_id(check, FIELD_TID, track->new_tid, track->tid_text, out);
}

/* A track with a new number is named after the thread that it stands for. */
static void write_thread_name(const struct json_check *check, const struct track *track,
                              struct buffer *out)
{
    const struct names *texts = &check->trace.tracks.texts;
    struct buffer name = {0};
    struct slice tid = names_get(texts, track->tid_text);
    if (track->name != NONE)
        json_decode(&name, names_get(texts, track->name));
    else if (tid.at[0] == '"')
        json_decode(&name, without_quotes(tid));
    else
        buffer_printf(&name, "thread %.*s", SLICE_ARGS(tid));
    if (track->origin != NONE)
        buffer_puts(&name, " (overlapping)");
    begin_event(check, "M", track, out);
    buffer_puts(out, ",\"name\":\"thread_name\",\"args\":{\"name\":");
    json_write_string(out, buffer_slice(&name));
    buffer_puts(out, "}}");
    out->failed = out->failed || name.failed;
    buffer_free(&name);
}

static void write_inferred_step(const struct json_check *check, const struct step *step,
                                struct buffer *out)
{
    const struct span *span = step_span(&check->trace, step);
    begin_event(check, "X", trace_track(&check->trace, span->track), out);
    buffer_printf(out, ",\"cat\":\"%s\",\"name\":\"" STEP_PREFIX "%" PRId64 "\",\"ts\":",
                  check->findings->target == TARGET_TENSORBOARD ? "cpu_op" : "user_annotation",
                  step->number);
    number_write(out, span->start - check->shift, 3);
    buffer_puts(out, ",\"dur\":");
    number_write(out, span->end - span->start, 3);
    buffer_printf(out, ",\"args\":{\"inferred\":true,\"inferred from\":\"%s\"}}",
                  check->inferred_from);
}

void write_added_events(const struct json_check *check, struct range window, struct buffer *out)
{
    const struct trace *trace = &check->trace;
    size_t start = out->size;
    if (check->fixing[RULE_NO_ARGS] || check->fixing[RULE_LAUNCH_FIRST]) {
        begin_event(check, "M", trace_track(trace, 0), out);
        buffer_puts(out, ",\"name\":\"process_sort_index\",\"args\":{\"sort_index\":0}}");
    }
    VECTOR_EACH (const struct track, track, &trace->tracks.all)
        if (track->origin != NONE || (track->new_tid != 0 && track->name == NONE))
            write_thread_name(check, track, out);
    VECTOR_EACH (const struct step, step, &trace->steps)
        if (step->span >= trace->spans_in_file && step_span(trace, step)->start >= window.start &&
            step_span(trace, step)->start < window.end)
            write_inferred_step(check, step, out);
    redact_written_events(check, out, start);
}
