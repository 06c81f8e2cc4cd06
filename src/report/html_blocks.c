/* What a report says to people, as data: headings, sentences, advice and tables. */
#include "report/html.h"

struct blocks {
    struct writer *writer;
    struct shown_files *shown;       /* or NULL */
    const struct file_report *drawn; /* the last file that was */
    size_t id;                       /* of a file that is a copy; otherwise SIZE_MAX */
    bool has_ended;                  /* what follows is not wanted */
};

/* NULL if the block is not wanted. */
static struct writer *begin_block(const struct page *page, const char *type)
{
    const struct blocks *blocks = page->format;
    if (blocks->has_ended)
        return NULL;
    write_open(blocks->writer, NULL, '{');
    write_text(blocks->writer, "type", slice_of(type));
    return blocks->writer;
}

static void add_words(struct page *page, const char *type, const char *text)
{
    struct writer *writer = begin_block(page, type);
    if (!writer)
        return;
    write_text(writer, "text", slice_of(text));
    write_close(writer, '}');
}

static void add_heading(struct page *page, const char *text)
{
    add_words(page, "heading", text);
}

static void add_paragraph(struct page *page, enum tone tone, const char *text)
{
    static const char *const types[] = {[TONE_PLAIN] = "plain",
                                        [TONE_STRONG] = "strong",
                                        [TONE_ADVICE] = "strong",
                                        [TONE_SOFT] = "soft"};
    add_words(page, types[tone], text);
}

static void add_item(struct page *page, const struct advice_item *item)
{
    static const char *const texts[] = {"kind", "name", "advice"};
    static const char *const numbers[] = {"step", "saving", "rank"};
    struct writer *writer = begin_block(page, "advice");
    if (!writer)
        return;
    write_text(writer, "text", slice_of(item->loss));
    write_text(writer, "gain", slice_of(item->gain));
    write_text(writer, "cure", slice_of(item->cure));
    if (item->what_if) {
        write_open(writer, "prediction", '{');
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            write_text(writer, texts[i], slice_of(table_text(item->what_if, item->row, texts[i])));
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            write_real(writer, numbers[i], table_number(item->what_if, item->row, numbers[i]));
        write_close(writer, '}');
    }
    write_close(writer, '}');
}

size_t html_write_row(struct writer *writer, const struct table *table, size_t row, size_t longest)
{
    size_t text_size = 0;
    write_open(writer, NULL, '[');
    for (size_t column = 0; column < table->type->width; column++) {
        const struct cell *cell = &table_row(table, row)[column];
        if (column_is_numeric(table, column)) {
            write_real(writer, NULL, cell->number);
            continue;
        }
        size_t before = writer->out->size;
        /* Advice is tracefix's own, and no use without its end. */
        size_t room = table->type->columns[column].unit == UNIT_NOTE ? SIZE_MAX : longest;
        struct slice text = slice_of(cell->text ? cell->text : "");
        struct slice kept = utf8_prefix(text, room);
        buffer_add(&writer->text, kept);
        buffer_puts(&writer->text, kept.size < text.size ? "..." : "");
        write_own_text(writer, NULL);
        text_size += writer->out->size - before;
    }
    write_close(writer, ']');
    return text_size;
}

static const char *name_of_unit(enum unit unit)
{
    static const char *const names[] = {
        [UNIT_TEXT] = "text",   [UNIT_NOTE] = "note",         [UNIT_COUNT] = "count",
        [UNIT_TIME] = "time",   [UNIT_DURATION] = "duration", [UNIT_CHANGE] = "change",
        [UNIT_BYTES] = "bytes", [UNIT_RATE] = "rate",         [UNIT_FLOP_RATE] = "flopRate",
        [UNIT_SHARE] = "share",
    };
    return unit < COUNT_OF(names) && names[unit] ? names[unit] : "number";
}

static void add_table(struct page *page, const struct table *table, size_t rows, double steps)
{
    /* The first screen draws its own tables, and the flame graph has all of the call tree. */
    bool is_drawn = page->is_screen || strcmp(table->type->key, "outline") == 0;
    struct writer *writer = is_drawn ? NULL : begin_block(page, "table");
    if (!writer)
        return;
    write_text(writer, "key", slice_of(table->type->key));
    write_text(writer, "title", slice_of(table->type->title));
    write_real(writer, "steps", steps > 0 ? steps : 1);
    write_open(writer, "columns", '[');
    for (size_t i = 0; i < table->type->width; i++) {
        const struct column *column = &table->type->columns[i];
        write_open(writer, NULL, '{');
        write_text(writer, "key", slice_of(column->key));
        write_text(writer, "unit", slice_of(name_of_unit(column->unit)));
        if (column_is_shown(table, i, rows))
            write_text(writer, "heading", slice_of(column->heading));
        write_close(writer, '}');
    }
    write_close(writer, ']');
    write_open(writer, "rows", '[');
    size_t row = 0;
    for (size_t text_size = 0; row < rows && text_size < 2 * MOST_TEXT_IN_TABLE; row++)
        text_size += html_write_row(writer, table, row, LONGEST_CELL);
    write_close(writer, ']');
    write_number(writer, "isCut", row < table_rows(table) || table->is_cut);
    write_close(writer, '}');
}

/* These two leave a place for charts, which also says what its section is about. */
static void add_place(struct page *page, const char *type, size_t id)
{
    struct writer *writer = begin_block(page, type);
    if (!writer)
        return;
    write_number(writer, "id", (int64_t)id);
    write_close(writer, '}');
}

static void draw_file(struct page *page, const struct file_report *file)
{
    struct blocks *blocks = page->format;
    if (blocks->drawn == file)
        return;
    blocks->drawn = file;
    size_t id = blocks->id == SIZE_MAX ? (size_t)(file - page->report->files.items) : blocks->id;
    add_place(page, "file", id);
    if (blocks->shown && blocks->shown->count < MOST_SHOWN_FILES)
        blocks->shown->positions[blocks->shown->count++] = id;
}

static void draw_run(struct page *page, const struct run *run)
{
    add_place(page, "run", (size_t)(run->ranks - page->report->runs.items));
}

/* What a first screen says after this is about one rank, which the page lets its user choose. */
static void end_lead(struct page *page, const struct run *run)
{
    (void)run;
    ((struct blocks *)page->format)->has_ended = true;
}

static struct page begin_blocks(struct blocks *blocks, const char *key,
                                const struct tracefix_report *report)
{
    write_open(blocks->writer, key, '[');
    return (struct page){.report = report,
                         .out = blocks->writer->out,
                         .format = blocks,
                         .heading = add_heading,
                         .paragraph = add_paragraph,
                         .table = add_table,
                         .draw_file = draw_file,
                         .draw_run = draw_run,
                         .item = add_item,
                         .lists_all = true};
}

void html_write_blocks(struct writer *writer, const char *key, const struct tracefix_report *report,
                       struct shown_files *shown)
{
    struct blocks blocks = {.writer = writer, .shown = shown, .id = SIZE_MAX};
    struct page page = begin_blocks(&blocks, key, report);
    html_add_figures(&page);
    write_close(writer, ']');
}

void html_write_blocks_of_file(struct writer *writer, const char *key,
                               const struct tracefix_report *report, const struct file_report *file,
                               size_t id)
{
    struct blocks blocks = {.writer = writer, .id = id};
    struct page page = begin_blocks(&blocks, key, report);
    page_add_file(&page, file);
    write_close(writer, ']');
}

void html_write_lead(struct writer *writer, const char *key, const struct tracefix_report *report,
                     const struct run *run, const struct file_report *file)
{
    /* --tables chooses what follows the first screen, and not what is on it. */
    struct tracefix_report plain = *report;
    plain.tables = 0;
    struct blocks blocks = {.writer = writer};
    struct page page = begin_blocks(&blocks, key, &plain);
    page.is_screen = true;
    page.lists_all = false;
    page.draw_file = NULL;
    page.draw_run = end_lead;
    if (run)
        page_add_run(&page, run);
    else
        page_add_figures(&page, file);
    write_close(writer, ']');
}
