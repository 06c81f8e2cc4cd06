/* The lines that people read first: what was recorded, and how long a step takes. */
#include "derive/selection.h"
#include "model/recording.h"
#include "report/digest.h"
#include "report/page.h"

/* Differences below this share of a step are not worth a reader's time. */
#define NOTABLE 0.02
#define LARGE_SHARE 0.1
#define MOST_KINDS_NAMED 3
/* A step within this factor of the mean is like it. A gap of the second parts short from long. */
#define NEAR 1.25
#define APART 1.5
/* Steps differ widely only if the longest takes this many times the shortest. */
#define WIDELY 2

/* Appends " on NVIDIA H100", or " on 8 x NVIDIA H100". */
static void name_devices(const struct table *devices, struct buffer *text)
{
    size_t count = table_rows(devices);
    const char *product = table_text(devices, 0, "name");
    const char *label = table_text(devices, 0, "device");
    for (size_t row = 1; row < count; row++)
        product = strcmp(product, table_text(devices, row, "name")) == 0 ? product : "";
    if (*product)
        buffer_printf(text, " on %s%s", count > 1 ? format_short("%zu x ", count).text : "",
                      product);
    else if (count == 1)
        buffer_printf(text, " on %.*s", (int)strcspn(label, " "), label);
    else
        buffer_printf(text, " on %zu %.*ss", count, (int)strcspn(label, " "), label);
}

void describe_job(const struct file_report *file, struct buffer *text)
{
    const struct measured *measured = &file->measured;
    const struct table *devices = &measured->tables[TABLE_DEVICES];
    const struct profiler *profiler = profiler_of_file(file);
    buffer_puts(text, profiler                ? profiler->name
                      : file_is_pytorch(file) ? "PyTorch"
                                              : "TensorFlow or JAX");
    if (table_rows(devices) > 0)
        name_devices(devices, text);
    if (measured->has_markers)
        buffer_printf(text, ", %s", format_count(measured->steps, "step").text);
    if (table_rows(devices) == 0)
        buffer_puts(text, ", host only");
}

void describe_recording(const struct file_report *file, struct buffer *text)
{
    if (file->measured.steps == 0 || file->facts.producer == PRODUCER_OTHER) {
        describe_file(file, text);
        return;
    }
    describe_job(file, text);
    if (file->shown.rank >= 0)
        buffer_printf(text, ", rank %lld", (long long)file->shown.rank);
}

/* What the table of each step says of the roles. A report of very many files may lack it. */
struct roles {
    size_t counts[STEP_ROLE_COUNT];
    double steady_time;
    double start_up_busy; /* the time in which a device worked during start-up */
};

static struct roles count_roles(const struct measured *measured)
{
    const struct table *steps = &measured->tables[TABLE_EACH_STEP];
    struct roles roles = {0};
    for (size_t row = 0; row < table_rows(steps); row++) {
        enum step_role role = STEP_ROLE_COUNT - 1;
        while (role != STEP_STEADY &&
               strcmp(table_text(steps, row, "role"), step_role_names[role]) != 0)
            role--;
        roles.counts[role]++;
        roles.steady_time += role == STEP_STEADY ? step_metric(measured, row, METRIC_STEP) : 0;
        roles.start_up_busy += role == STEP_START_UP ? step_metric(measured, row, METRIC_GPU) : 0;
    }
    return roles;
}

double share_of_device(const struct measured *measured)
{
    double time = measured->window - measured->start_up;
    double busy = measured->average[METRIC_GPU] * (double)measured->steps;
    if (table_rows(&measured->tables[TABLE_DEVICES]) == 0 || measured->doubts[METRIC_GPU] ||
        time <= 0)
        return NAN;
    return MIN((busy - count_roles(measured).start_up_busy) / time, 1);
}

static double share_of_communication(const struct measured *measured)
{
    const struct table *devices = &measured->tables[TABLE_DEVICES];
    double exposed = 0;
    for (size_t row = 0; row < table_rows(devices); row++)
        exposed += table_number(devices, row, "exposed_communication");
    /* That figure includes start-up. */
    return measured->start_up > NOTABLE * measured->window
               ? 0
               : exposed / (double)table_rows(devices) / measured->window;
}

/* Ends the sentence on the step. */
static void say_how_busy(const struct measured *measured, double share, size_t files,
                         struct buffer *text)
{
    const struct table *devices = &measured->tables[TABLE_DEVICES];
    if (!isnan(share) && table_rows(devices) > 0) {
        const char *label = table_text(devices, 0, "device");
        buffer_printf(text, ", and the %.*s%s for %s of it", (int)strcspn(label, " "), label,
                      table_rows(devices) > 1 || files > 1 ? "s work" : " works",
                      share < 0.005 ? "under 1%" : format_short("%.0f%%", 100 * share).text);
        /* A collective's kernel also runs while it waits, which no reader would call work. */
        double communicating = share_of_communication(measured);
        if (files == 1 && communicating >= LARGE_SHARE && communicating <= share + NOTABLE)
            buffer_printf(text, ", though for %.0f%% it only communicates", 100 * communicating);
    }
    buffer_putc(text, '.');
}

static void say_start_up(const struct measured *measured, double start_up, size_t count,
                         struct buffer *text)
{
    const struct table *steps = &measured->tables[TABLE_EACH_STEP];
    struct short_string time = format_time(start_up);
    if (start_up <= 0)
        return;
    if (measured->steps == 1)
        buffer_printf(text,
                      " That leaves out %s of start-up, in calls that are slow only at first.",
                      time.text);
    else if (count == 0)
        buffer_printf(text, " Start-up (%s) is left out.", time.text);
    else if (count == 1)
        buffer_printf(text, " Step %.0f is start-up (%s), and is left out.",
                      table_number(steps, 0, "step"), time.text);
    else
        buffer_printf(text, " Steps %.0f to %.0f are start-up (%s), and are left out.",
                      table_number(steps, 0, "step"), table_number(steps, count - 1, "step"),
                      time.text);
}

static bool names_kinds(const struct measured *measured)
{
    size_t kinds = table_rows(&measured->tables[TABLE_STEPS]);
    return measured->further_token > 0 || (kinds > 1 && kinds <= MOST_KINDS_NAMED);
}

/* Appends "20 take 6.51 ms to 7.44 ms" for some lengths, which are in order. */
static void say_lengths(const double *lengths, size_t count, struct buffer *text)
{
    struct short_string least = format_time(lengths[0]);
    struct short_string most = format_time(lengths[count - 1]);
    buffer_printf(text, "%s take%s %s", format_number(count).text, count == 1 ? "s" : "",
                  least.text);
    if (strcmp(least.text, most.text) != 0)
        buffer_printf(text, " to %s", most.text);
}

/*
 * Appends how long the steady steps are, if most are far from their mean. Where they fall into
 * short and long ones, as a server's decodes and prefills do, it gives the two groups.
 */
static void say_spread(const struct measured *measured, struct buffer *text)
{
    const struct table *steps = &measured->tables[TABLE_EACH_STEP];
    VECTOR(double) lengths = {0};
    double sum = 0;
    for (size_t row = 0; row < table_rows(steps); row++) {
        double length = step_metric(measured, row, METRIC_STEP);
        if (strcmp(table_text(steps, row, "role"), step_role_names[STEP_STEADY]) == 0 &&
            length > 0) {
            text->failed |= !VECTOR_PUSH(&lengths, length);
            sum += length;
        }
    }
    VECTOR_SORT(&lengths, compare_doubles);
    double mean = sum / (double)MAX(lengths.count, 1);
    size_t near = 0;
    size_t first_long = 0;
    double widest_gap = APART;
    for (size_t i = 0; i < lengths.count; i++) {
        near += MAX(lengths.items[i], mean) <= NEAR * MIN(lengths.items[i], mean);
        double gap = i > 0 ? lengths.items[i] / lengths.items[i - 1] : 0;
        first_long = gap > widest_gap ? i : first_long;
        widest_gap = MAX(widest_gap, gap);
    }
    if (lengths.count > 1 && 2 * near <= lengths.count &&
        VECTOR_LAST(&lengths) >= WIDELY * lengths.items[0]) {
        if (first_long > 0) {
            say_lengths(lengths.items, first_long, text);
            buffer_puts(text, ", and ");
        }
        say_lengths(lengths.items + first_long, lengths.count - first_long, text);
    }
    free(lengths.items);
}

/* A mean over steps that differ describes none of them, so this says what it is made of. */
static void say_parts_of_mean(const struct measured *measured, const struct roles *roles,
                              size_t files, struct buffer *text)
{
    const struct table *kinds = &measured->tables[TABLE_STEPS];
    if (measured->further_token > 0) {
        double rate = (double)SECOND / measured->further_token;
        if (measured->first_token > 0)
            buffer_printf(text, " The first token takes %s.",
                          format_time(measured->first_token).text);
        buffer_printf(text, " Each further one takes %s: %.*f tokens a second for each sequence.",
                      format_time(measured->further_token).text, rate < 9.95, rate);
    } else if (names_kinds(measured)) {
        for (size_t row = 0; row < table_rows(kinds); row++)
            buffer_printf(text, "%s %.0f %s of %s",
                          row == 0                      ? " The steps are"
                          : row + 1 < table_rows(kinds) ? ","
                                                        : " and",
                          table_number(kinds, row, "count"), table_text(kinds, row, "name"),
                          format_time(table_number(kinds, row, "mean")).text);
        buffer_putc(text, '.');
    } else if (roles->counts[STEP_OCCASIONAL] > 0 && roles->counts[STEP_STEADY] > 0) {
        const struct table *work = &measured->tables[TABLE_OCCASIONAL];
        buffer_puts(text, " Without occasional work");
        /* What one rank calls it may be only the effect of another's. */
        if (table_rows(work) > 0 && files == 1)
            buffer_printf(text, " (%s%s)", table_text(work, 0, "name"),
                          table_rows(work) > 1 ? " and more" : "");
        buffer_printf(text, " it takes %s.",
                      format_time(roles->steady_time / (double)roles->counts[STEP_STEADY]).text);
    }
}

/* The mean time between the end of one step's marker and the start of the next. */
static double time_between_markers(const struct measured *measured)
{
    const struct table *kinds = &measured->tables[TABLE_STEPS];
    double marked = 0;
    for (size_t row = 0; row < table_rows(kinds); row++)
        marked += table_number(kinds, row, "mean") * table_number(kinds, row, "count");
    return marked > 0 ? (measured->window - marked) / (double)measured->steps : 0;
}

/* What `record` knows beside the trace. A few steps are a weak yardstick, so it gives their range.
 */
static void say_unprofiled_step(const struct measured *measured, struct buffer *text)
{
    const struct table *recording = &measured->tables[TABLE_RECORDING];
    if (table_rows(recording) == 0 || isnan(table_number(recording, 0, "unprofiled")))
        return;
    buffer_printf(text, " Without the profiler, the steps just before took %s (%s to %s).",
                  format_time(table_number(recording, 0, "unprofiled")).text,
                  format_time(table_number(recording, 0, "unprofiled_low")).text,
                  format_time(table_number(recording, 0, "unprofiled_high")).text);
}

static void say_no_whole_step(struct page *page, const struct measured *measured, double piece)
{
    struct buffer text = {0};
    buffer_printf(&text,
                  "No whole step was recorded: the job ended %s into the recording, and that is "
                  "all that the trace shows.",
                  format_time(piece).text);
    say_unprofiled_step(measured, &text);
    /* A job that ran out of memory was recorded for that very step. */
    const struct table *memory = &measured->tables[TABLE_MEMORY];
    if (table_rows(memory) == 0 || isnan(table_number(memory, 0, "refused")))
        buffer_puts(&text, " Record earlier steps with --steps, or let the job take more.");
    page_add_text(page, TONE_STRONG, &text);
    buffer_free(&text);
}

/* The subject of the first sentence. `inside` is the value of --in, or NULL. */
static const char *what_is_timed(const struct measured *measured, const char *inside)
{
    const struct table *kinds = &measured->tables[TABLE_STEPS];
    if (inside && read_stretch(slice_of(inside), &(struct range){0}))
        return "That stretch";
    /* A kind of step, such as decode, keeps those steps whole. Any other name keeps a part. */
    if (inside && (table_rows(kinds) == 0 || strcmp(inside, table_text(kinds, 0, "name")) != 0))
        return measured->steps > 1 ? "In a step, that" : "That";
    return !measured->has_markers ? "The recording" : measured->steps == 1 ? "The step" : "A step";
}

static void add_headline(struct page *page, const struct measured *measured, double step,
                         double start_up, double share, size_t files)
{
    if (measured->doubts[METRIC_STEP] == no_whole_step) {
        say_no_whole_step(page, measured, step);
        return;
    }
    struct roles roles = count_roles(measured);
    const char *trend = remark_of_kind(measured, "trend");
    const char *left_out = remark_of_kind(measured, "left-out");
    struct buffer spread = {0};
    /* A trend, or the kinds of step, say better how they differ. */
    if (!trend && !names_kinds(measured))
        say_spread(measured, &spread);
    bool is_mixed = trend || spread.size > 0 || roles.counts[STEP_OCCASIONAL] > 0 ||
                    table_rows(&measured->tables[TABLE_STEPS]) > 1;
    struct buffer text = {0};
    if (page->report->inside)
        buffer_printf(&text, "Only what lies in %s is measured. ", page->report->inside);
    buffer_printf(&text, "%s takes %s%s", what_is_timed(measured, page->report->inside),
                  format_time(step).text, is_mixed ? " on average" : "");
    say_how_busy(measured, share, files, &text);
    if (trend)
        buffer_printf(&text, " %s", trend);
    say_start_up(measured, start_up, roles.counts[STEP_START_UP], &text);
    say_parts_of_mean(measured, &roles, files, &text);
    if (spread.size > 0)
        buffer_printf(&text, " The %ssteps differ widely: %s.",
                      roles.counts[STEP_STEADY] < measured->steps ? "steady " : "",
                      buffer_text(&spread));
    text.failed |= spread.failed;
    buffer_free(&spread);
    if (!page->report->inside)
        say_unprofiled_step(measured, &text);
    if (left_out)
        buffer_printf(&text, " %s", left_out);
    page_add_text(page, TONE_STRONG, &text);

    double between = time_between_markers(measured);
    if (measured->unmarked_recording > 0)
        buffer_printf(&text, "No steps are marked, so they are inferred from what repeats%s.",
                      left_out ? "" : "; --ignore inferred-steps turns that off");
    else if (!measured->has_markers && table_rows(&measured->tables[TABLE_THREADS]) == 0)
        buffer_puts(
            &text,
            "No steps are marked or inferred; `tracefix explain no-steps` says how to mark them.");
    else if (between > NOTABLE * step && between < step)
        buffer_printf(&text, "That includes %s between the steps' markers.",
                      format_time(between).text);
    if (page_shows(page, DETAIL_OF_STEPS))
        page_add_text(page, TONE_SOFT, &text);
    buffer_free(&text);
}

void page_add_headline(struct page *page, const struct measured *measured)
{
    add_headline(page, measured, measured->step, measured->start_up, share_of_device(measured), 1);
}

double step_of_run(const struct run *run)
{
    /* The predictions know which files took part in the comparison. */
    const struct table *what_if = run->ranks ? &run->ranks->what_if : NULL;
    if (what_if && table_rows(what_if) > 0)
        return table_number(what_if, 0, "step") + table_number(what_if, 0, "saving");
    double sum = 0;
    double count = 0;
    for (const struct file_report *file = run->files; file < run->files + run->count; file++) {
        sum += file->measured.step;
        count += file->measured.steps > 0;
    }
    return sum / MAX(count, 1);
}

static size_t count_measured_files(const struct run *run)
{
    size_t count = 0;
    for (const struct file_report *file = run->files; file < run->files + run->count; file++)
        count += file->measured.steps > 0;
    return count;
}

double share_of_devices(const struct run *run)
{
    double shares = 0;
    for (const struct file_report *file = run->files; file < run->files + run->count; file++)
        shares += file->measured.steps > 0 ? share_of_device(&file->measured) : 0;
    return shares / (double)MAX(count_measured_files(run), 1);
}

void page_add_headline_of_ranks(struct page *page, const struct run *run,
                                const struct measured *example)
{
    /* Without steps, start-up is a part of the recording, and so a mean like the rest of that. */
    size_t files = count_measured_files(run);
    double start_up = 0;
    for (const struct file_report *file = run->files; file < run->files + run->count; file++)
        start_up += file->measured.start_up / (double)files;
    add_headline(page, example, step_of_run(run),
                 example->steps == 1 ? start_up : example->start_up, share_of_devices(run), files);
}
