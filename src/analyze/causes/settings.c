#include "analyze/causes/settings.h"

#include <inttypes.h>

#include "analyze/causes/training.h"
#include "model/recording.h"
#include "json/number.h"

/* NVIDIA's tensor cores have bfloat16 from this compute capability on. */
#define FIRST_WITH_BF16 8

fact_set facts_of_front_end(const struct trace *trace)
{
    fact_set facts = fact_if(trace->is_xla, FACT(XLA)) |
                     fact_if(trace->profiler, FACT(FROM_OUTSIDE)) |
                     fact_if(names_find(&trace->labels, slice_of("decode")) != NONE, FACT(DECODES));
    for (uint32_t i = 0; i < trace->names.ends.count; i++) {
        struct slice name = name_text(trace, i);
#define FRONT_END(fact, pattern) facts |= fact_if(name_matches(name, pattern), FACT(fact));
#include "analyze/causes/settings.def"
    }
    VECTOR_EACH (const struct device, device, &trace->devices)
        facts |= fact_if(!device->hardware.is_amd && device->hardware.major > 0 &&
                             device->hardware.major < FIRST_WITH_BF16,
                         FACT(LACKS_BF16));
    return facts;
}

static const char *find_setting(struct slice key, fact_set facts)
{
    static const struct {
        const char *key;
        fact_set needs;
        const char *words;
    } rows[] = {
#define SETTING(key, needs, words) {key, needs, words},
#include "analyze/causes/settings.def"
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (slice_is(key, rows[i].key) && (facts & rows[i].needs) == rows[i].needs)
            return rows[i].words;
    return "";
}

/* More workers than CPUs only get in each other's way. Only `record` notes how many a job has. */
static void write_first_workers(const struct diagnosis *diagnosis, const struct cause *cause,
                                struct buffer *out)
{
    const int64_t on_any_machine = 2;
    int64_t workers = workers_needed(diagnosis, cause);
    int64_t cpus;
    if (diagnosis->measurement->structure->steps->is_narrowed)
        buffer_printf(out, "%" PRId64 " or more", workers);
    else if (!number_read_whole(recording_field(diagnosis->measurement->trace, "cpus"), &cpus) ||
             cpus < 1)
        buffer_printf(out, "%" PRId64 "%s", workers,
                      workers > on_any_machine ? " (at most one per free CPU)" : "");
    else
        buffer_printf(out, "%" PRId64 "%s", MIN(workers, cpus),
                      workers > cpus ? " (it has CPUs for no more, so some wait will remain)" : "");
}

/* False if the key is none of those that the trace or the subject has a value for. */
static bool write_value(const struct diagnosis *diagnosis, const struct subject *subject,
                        struct slice key, struct buffer *out)
{
    const struct measurement *measurement = diagnosis->measurement;
    const struct backend *backend = trace_backend(measurement->trace);
    const struct profiler *profiler = measurement->trace->profiler;
    if (slice_is(key, "name"))
        buffer_add(out, subject->name);
    else if (slice_is(key, "time"))
        buffer_puts(out, format_time(subject->time).text);
    else if (slice_is(key, "times"))
        buffer_puts(out, subject->count == 1 ? "once" : format_count(subject->count, "time").text);
    else if (slice_is(key, "device"))
        buffer_puts(out, backend->device);
    else if (slice_is(key, "graphs"))
        buffer_puts(out, backend->graphs);
    else if (profiler && slice_is(key, "ranges"))
        buffer_puts(out, profiler->ranges);
    else if (profiler && slice_is(key, "skip start-up"))
        buffer_puts(out, profiler->how_to_skip_start_up);
    else if (profiler && slice_is(key, "see into graphs"))
        buffer_puts(out, profiler->how_to_see_into_graphs);
    else if (slice_is(key, "optimizer"))
        buffer_add(out, optimizer_class(measurement->trace, subject->cause));
    else if (slice_is(key, "workers"))
        buffer_printf(out, "%d", workers_needed(diagnosis, subject->cause));
    else if (slice_is(key, "first workers"))
        write_first_workers(diagnosis, subject->cause, out);
    else
        return false;
    return true;
}

/* Without a subject, the text may have only settings. */
/* NOLINTNEXTLINE(misc-no-recursion): a setting may have values in it, but no other setting. */
static void fill_in(const struct diagnosis *diagnosis, const struct subject *subject,
                    fact_set facts, const char *text, struct buffer *out)
{
    struct slice rest = slice_of(text);
    for (struct slice plain, key; slice_split(&rest, '{', &plain);) {
        buffer_add(out, plain);
        if (slice_split(&rest, '}', &key) &&
            !(subject && write_value(diagnosis, subject, key, out)))
            fill_in(diagnosis, subject, facts, find_setting(key, facts), out);
    }
}

void fill_in_settings(const struct trace *trace, const char *text, struct buffer *out)
{
    fill_in(NULL, NULL, facts_of_front_end(trace), text, out);
}

void fill_in_advice(const struct evidence *evidence, const struct subject *subject,
                    const char *text, struct buffer *out)
{
    fact_set facts = subject->cause ? facts_of_cause(evidence, subject->cause) : evidence->facts;
    fill_in(evidence->diagnosis, subject, facts, text, out);
}
