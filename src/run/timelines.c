#include "run/timelines.h"

#include "report/html.h"
#include "run/align.h"
#include "view/answers.h"

/* A limit of docs/limits.md, with a little to spare for the text around an excerpt. */
#define LARGEST_PAGE ((size_t)4990000)

static bool is_measurable(const struct entry *entry)
{
    return entry->role == ROLE_TRACE || entry->role == ROLE_HOST;
}

bool input_wants_view(const struct input_file *input)
{
    if (!options_of(input)->view.timeline || !is_measurable(input->entry))
        return false;
    if (!S_ISREG(input->status.st_mode))
        return true;
    VECTOR_EACH (const struct entry, entry, &input->invocation->inventory->entries)
        if (entry != input->entry && is_measurable(entry))
            return false;
    return true;
}

bool input_examine_for_page(struct input_file *input)
{
    struct file_report *file = input->file;
    if (!input_examine(input))
        return false;
    if (file->measured.steps == 0 || !input_wants_view(input))
        return true;
    file->view = view_new(&input->profile.trace, &input->steps, &input->structure, &file->measured,
                          input->threads);
    return file->view || fail_memory(&input->error);
}

bool read_again(const struct finished_run *run, const struct file_report *file,
                struct file_report *copy, struct error *error)
{
    struct tracefix_options options = {0};
    options_borrow(&options, run->options);
    options.measuring.summary = true;
    struct inventory alone = {.entries = {VECTOR_AT(&run->inventory->entries, file->order), 1, 1}};
    struct invocation invocation = {
        .command = &summary_command,
        .options = &options,
        .meter = {.cancelled = &run->options->cancelled, .lock = PTHREAD_MUTEX_INITIALIZER},
        .inventory = &alone,
        .is_one_of_several = run->inventory->entries.count > 1,
    };
    struct input_file input = input_of(&invocation, alone.entries.items, copy);
    bool ok = file_report_start(copy, &invocation, input.entry) && input_examine_for_page(&input);
    input_close(&input);
    copy->findings.options = NULL;
    if (!ok || copy->findings.failed) {
        *error = input.error;
        return fail_memory(error);
    }
    /* Figures of another recording would not go with those that the report has already. */
    return ((copy->view || has_only_memory(&copy->measured)) &&
            copy->shown.events == file->shown.events &&
            copy->facts.extent.start == file->facts.extent.start &&
            copy->facts.extent.end == file->facts.extent.end) ||
           fail(error, "it has changed since it was first read");
}

int64_t common_origin(const struct finished_run *run, const struct file_report *file,
                      const struct trace_view *view)
{
    for (struct run files = {0}; report_next_run(run->report, &files);) {
        if (file >= files.files + files.count)
            continue;
        int64_t shift =
            files.ranks ? alignment_of(files.ranks, file_rank(file), run->options).shift : 0;
        return (int64_t)((uint64_t)file->facts.base + (uint64_t)view->overview.start +
                         (uint64_t)shift - (uint64_t)file_time(files.files).start);
    }
    return 0;
}

/* A file that can no longer be read goes without, which the page says. */
static bool embed_timeline(const struct finished_run *run, struct file_report *file, size_t room)
{
    struct file_report copy = {0};
    struct error error = {0};
    if (!is_ready_for_page(file) && read_again(run, file, &copy, &error)) {
        file->measured.memory_picture = copy.measured.memory_picture;
        copy.measured.memory_picture = NULL;
        room -=
            file->measured.memory_picture ? MIN(room, strlen(file->measured.memory_picture)) : 0;
    }
    if (!error.kind && (file->view || copy.view)) {
        struct buffer excerpt = {0};
        answer_excerpt(file->view ? file->view : copy.view, room, &excerpt);
        if (!(file->excerpt = buffer_take(&excerpt)))
            fail_memory(&error);
    }
    file_report_free(&copy);
    return error.kind != ERROR_MEMORY;
}

bool embed_timelines(const struct finished_run *run)
{
    struct tracefix_report *report = run->report;
    struct buffer page = {0};
    struct shown_files shown;
    html_write_page(report, NULL, &shown, &page);
    bool ok = !page.failed;
    size_t room = LARGEST_PAGE - MIN(page.size, LARGEST_PAGE);
    buffer_free(&page);
    /* A merge has no files to read. */
    for (size_t i = 0; ok && run->inventory->entries.count > 0 && i < shown.count; i++)
        ok = embed_timeline(run, &report->files.items[shown.positions[i]], room / shown.count);
    VECTOR_EACH (struct file_report, file, &report->files) {
        view_free(file->view);
        file->view = NULL;
    }
    return ok;
}
