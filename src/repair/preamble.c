#include "repair/preamble.h"

#include <inttypes.h>

#include "repair/record.h"
#include "repair/redaction.h"
#include "json/number.h"

struct dialect output_dialect(const struct analysis *analysis)
{
    return (struct dialect){
        .never_escapes = analysis->reading.flaws[FLAW_NEVER_ESCAPES].count > 0 &&
                         analysis->fixing[RULE_BARE_BACKSLASH],
        .no_lone_surrogates = analysis->fixing[RULE_SURROGATE_ESCAPE],
    };
}

static bool changes_anything(const struct analysis *analysis)
{
    VECTOR_EACH (const struct finding, finding, &analysis->findings->all)
        if (record_lists(finding))
            return true;
    return analysis->options->split > 0;
}

/* Writes the object with `"rank": N`, space and all, since HTA finds it by that pattern. */
static void write_with_rank(const struct analysis *analysis, struct slice info, struct buffer *out)
{
    struct dialect dialect = output_dialect(analysis);
    /* As the args of an event, the parser finds the rank in it. */
    struct buffer wrapped = {0};
    struct strict parser = {.scanner = scanner_chosen()};
    struct event event;
    buffer_printf(&wrapped, "{\"args\":%.*s}", SLICE_ARGS(info));
    if (strict_event(&parser, buffer_text(&wrapped), &event)) {
        struct slice members = event_value(&event, FIELD_ARGS);
        struct slice rank = event_has(&event, ARG_RANK) ? event_value(&event, ARG_RANK)
                                                        : (struct slice){members.at + 1, 0};
        json_respell(out, slice_between(members.at, rank.at), dialect);
        buffer_printf(out, "%s %" PRId64 "%s", rank.size ? "" : "\"rank\":", analysis->rank,
                      rank.size || members.size == 2 ? "" : ",");
        json_respell(out, slice_between(rank.at + rank.size, members.at + members.size), dialect);
    }
    out->failed = out->failed || wrapped.failed;
    buffer_free(&wrapped);
}

static void write_value(const struct analysis *analysis, struct slice key, struct slice value,
                        struct buffer *out)
{
    size_t start = out->size;
    json_respell(out, value, output_dialect(analysis));
    redact_written_member(analysis, key, out, start);
}

static void write_distributed_info(const struct analysis *analysis, struct buffer *out)
{
    struct slice info = document_get(&analysis->reading.document, "distributedInfo");
    if (analysis->rank < 0 && info.size == 0)
        return;
    buffer_puts(out, ",\"distributedInfo\":");
    if (analysis->rank >= 0) {
        size_t start = out->size;
        write_with_rank(analysis, info.at[0] == '{' ? info : slice_of("{}"), out);
        redact_written_member(analysis, slice_of("distributedInfo"), out, start);
        if (info.size == 0 || info.at[0] == '{')
            return;
        buffer_puts(out, ",\"original distributedInfo\":");
    }
    write_value(analysis, slice_of("distributedInfo"), info, out);
}

void write_header(const struct analysis *analysis, struct buffer *out)
{
    static const char *const written_apart[] = {"tracefix", "distributedInfo", "traceEvents", NULL};
    const struct document *document = &analysis->reading.document;
    struct slice earlier = document_get(document, "tracefix");
    buffer_putc(out, '{');
    if (earlier.size > 0 && !changes_anything(analysis))
        buffer_printf(out, "\"tracefix\":%.*s", SLICE_ARGS(earlier));
    else
        record_write(out, analysis->findings, analysis->producer, earlier);
    write_distributed_info(analysis, out);

    VECTOR_EACH (const struct member, member, &document->members) {
        struct slice key = without_quotes(member_key(document, member));
        if (slice_index(key, written_apart) >= 0 ||
            (analysis->shift != 0 && slice_is(key, "baseTimeNanoseconds")))
            continue;
        buffer_putc(out, ',');
        json_respell(out, member_key(document, member), output_dialect(analysis));
        buffer_putc(out, ':');
        write_value(analysis, key, member_value(document, member), out);
    }
    if (analysis->shift != 0)
        buffer_printf(out, ",\"baseTimeNanoseconds\":%" PRId64,
                      analysis->header.base + analysis->shift);
    buffer_puts(out, ",\"traceEvents\":[");
}

static void write_id(const struct analysis *analysis, enum field field, int64_t new_id,
                     uint32_t text, struct buffer *out)
{
    struct slice old_id = names_get(&analysis->index.lanes.texts, text);
    if (new_id != 0 || old_id.size > 0)
        buffer_printf(out, ",%s:", field_keys[field]);
    if (new_id != 0)
        number_write(out, new_id, 0);
    else
        json_respell(out, old_id, output_dialect(analysis));
}

static void begin_event(const struct analysis *analysis, const char *phase, const struct lane *lane,
                        struct buffer *out)
{
    buffer_printf(out, EVENT_SEPARATOR "{\"ph\":\"%s\"", phase);
    write_id(analysis, FIELD_PID, lane->new_pid, lane->pid_text, out);
    write_id(analysis, FIELD_TID, lane->new_tid, lane->tid_text, out);
}

/* A lane with a new number is named after the thread that it stands for. */
static void write_thread_name(const struct analysis *analysis, const struct lane *lane,
                              struct buffer *out)
{
    const struct names *texts = &analysis->index.lanes.texts;
    struct buffer name = {0};
    struct slice tid = names_get(texts, lane->tid_text);
    if (lane->name != NONE)
        json_decode(&name, names_get(texts, lane->name));
    else if (tid.at[0] == '"')
        json_decode(&name, without_quotes(tid));
    else
        buffer_printf(&name, "thread %.*s", SLICE_ARGS(tid));
    if (lane->origin != NONE)
        buffer_puts(&name, " (overlapping)");
    begin_event(analysis, "M", lane, out);
    buffer_puts(out, ",\"name\":\"thread_name\",\"args\":{\"name\":");
    json_write_string(out, buffer_slice(&name));
    buffer_puts(out, "}}");
    out->failed = out->failed || name.failed;
    buffer_free(&name);
}

static void write_inferred_step(const struct analysis *analysis, const struct step *step,
                                struct buffer *out)
{
    const struct span *span = step_span(&analysis->index, step);
    begin_event(analysis, "X", index_lane(&analysis->index, span->lane), out);
    buffer_printf(out, ",\"cat\":\"%s\",\"name\":\"" STEP_PREFIX "%" PRId64 "\",\"ts\":",
                  analysis->findings->target == TARGET_TENSORBOARD ? "cpu_op" : "user_annotation",
                  step->number);
    number_write(out, span->start - analysis->shift, 3);
    buffer_puts(out, ",\"dur\":");
    number_write(out, span->end - span->start, 3);
    buffer_printf(out, ",\"args\":{\"inferred\":true,\"inferred from\":\"%s\"}}",
                  analysis->inferred_from);
}

void write_added_events(const struct analysis *analysis, struct range window, struct buffer *out)
{
    const struct index *index = &analysis->index;
    size_t start = out->size;
    if (analysis->fixing[RULE_NO_ARGS] || analysis->fixing[RULE_LAUNCH_FIRST]) {
        begin_event(analysis, "M", index_lane(index, 0), out);
        buffer_puts(out, ",\"name\":\"process_sort_index\",\"args\":{\"sort_index\":0}}");
    }
    VECTOR_EACH (const struct lane, lane, &index->lanes.all)
        if (lane->origin != NONE || (lane->new_tid != 0 && lane->name == NONE))
            write_thread_name(analysis, lane, out);
    VECTOR_EACH (const struct step, step, &index->steps)
        if (step->span >= index->spans_in_file && step_span(index, step)->start >= window.start &&
            step_span(index, step)->start < window.end)
            write_inferred_step(analysis, step, out);
    redact_written_events(analysis, out, start);
}
