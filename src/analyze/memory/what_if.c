/* What would make a job fit: the user's questions about memory, and changes that nobody asked for.
 */
#include "analyze/measurement.h"
#include "analyze/memory/memory.h"
#include "derive/selection.h"
#include "privacy/mask.h"

/* A change that saves a smaller share of the peak is not suggested. */
#define NOTABLE 0.03
#define CLASSES_TRIED 8
/* In percent of the recorded batch. */
#define LARGEST_BATCH 99900

static const struct column columns[] = {
    {"peak", "Peak", UNIT_BYTES},  {"saving", "Saving", UNIT_BYTES},
    {"name", "Change", UNIT_TEXT}, {"advice", "Advice", UNIT_NOTE},
    {"kind", NULL, UNIT_TEXT},
};
const struct table_type memory_what_if_table = {"memory_what_if", "Memory, what if",
                                                COLUMNS(columns)};

struct predictor {
    const struct pool *pool;
    const struct module_source *modules; /* or NULL */
    int64_t peak;
    struct table *table;
};

static bool add_row(const struct predictor *predictor, struct table *table, const char *name,
                    const struct memory_change *change, const char *advice, const char *kind)
{
    struct memory_change granting = *change;
    granting.grants = predictor->pool->refusal.size > 0;
    struct peak after;
    struct peak needed = {0};
    if (!peak_after(predictor->pool, change, &after) ||
        (granting.grants && !peak_after(predictor->pool, &granting, &needed)))
        return false;
    struct buffer text = {0};
    /* After a failure, only as much as was allocated before it is known to fit. */
    if (needed.bytes > predictor->peak)
        buffer_printf(&text, "That may not be enough: the failed allocation would raise it to %s.",
                      format_bytes((double)needed.bytes).text);
    buffer_printf(&text, "%s%s", text.size > 0 && *advice ? " " : "", advice);
    TABLE_ADD(table, NUMBER(after.bytes), NUMBER(predictor->peak - after.bytes),
              TEXT(slice_of(name)), TEXT(buffer_slice(&text)), TEXT(slice_of(kind)));
    bool ok = !table->failed && !text.failed;
    buffer_free(&text);
    return ok;
}

static bool has_scaling_blocks(const struct pool *pool)
{
    VECTOR_EACH (const struct block, block, &pool->blocks)
        if (!(block->flags & BLOCK_FIXED))
            return true;
    return false;
}

static const char *why_no_replay(const struct pool *pool)
{
    if (!pool)
        return "the trace has no memory events; record with profile_memory=True";
    if (pool->is_partial)
        return "the file does not say which blocks make up its totals";
    return has_scaling_blocks(pool) ? NULL : "the file shows no activations or temporaries";
}

/* Modules come first, where a function or a region has the same name. */
static bool choose_module(const struct structure *structure, struct slice name, bool *chosen,
                          bool *found)
{
    char *subject = string_printf("module:%.*s", SLICE_ARGS(name));
    *found = subject && (choose_nodes(structure, slice_of(subject), chosen) ||
                         choose_nodes(structure, name, chosen));
    free(subject);
    return subject;
}

/* Fills in the calls, adds their nodes to `all` if that is given, or else says why there are none.
 */
static bool find_checkpoints(const struct predictor *predictor, struct slice name,
                             module_calls *calls, bool *all, struct buffer *why_not)
{
    if (!predictor->modules) {
        buffer_puts(why_not, "a snapshot does not show the calls of modules; record a trace with "
                             "profile_memory=True and with_stack=True");
        return true;
    }
    const struct structure *structure = predictor->modules->structure;
    bool *chosen = calloc(structure->nodes.count + 1, sizeof *chosen);
    bool found = false;
    bool ok = chosen && choose_module(structure, name, chosen, &found) &&
              find_module_calls(predictor->pool, predictor->modules, chosen, calls);
    for (size_t i = 0; ok && all && i < structure->nodes.count; i++)
        all[i] |= chosen[i];
    free(chosen);
    if (found && calls->count == 0) {
        buffer_puts(why_not, "the trace has no backward pass for it");
    } else if (!found && !(structure->kinds & KIND_BIT(KIND_MODULE))) {
        buffer_puts(why_not, "the trace names no modules; record with with_stack=True");
    } else if (!found) {
        buffer_puts(why_not, "nothing is called so; the nearest names are ");
        list_nearest_names(structure, name, why_not);
    }
    return ok;
}

/* What the questions would change if all were done at once. */
struct together {
    size_t count, batches;
    double batch;
    bool *chosen; /* beside the tree's nodes, or NULL */
};

/* Both return a string to free, or NULL if memory ran out. */
static char *how_to_checkpoint(struct slice module)
{
    return string_printf("Call each %.*s through torch.utils.checkpoint.checkpoint(module, "
                         "x, use_reentrant=False). Its forward pass then runs twice.",
                         SLICE_ARGS(module));
}

static char *how_to_change_batch(double factor)
{
    return factor == 0.5 ? strdup("Halve the batch.")
                         : string_printf("Make the batch %.3g times as large.", factor);
}

static bool answer(const struct predictor *predictor, const struct question *question,
                   struct together *together)
{
    struct memory_change change = NO_MEMORY_CHANGE;
    struct buffer why_not = {0};
    const char *obstacle = why_no_replay(predictor->pool);
    char *advice = NULL;
    bool ok = true;
    if (obstacle) {
        buffer_puts(&why_not, obstacle);
    } else if (question->about == QUESTION_BATCH) {
        change.batch = together->batch = question->factor;
        together->batches++;
        advice = how_to_change_batch(question->factor);
    } else {
        /* The trace's names have been masked, so one that the user gave must be too. */
        char *name = mask_to_string(slice_from(slice_of(question->text), strlen("checkpoint:")));
        ok = name && find_checkpoints(predictor, slice_of(name), &change.checkpointed,
                                      together->chosen, &why_not);
        advice = ok ? how_to_checkpoint(slice_of(name)) : NULL;
        free(name);
    }
    together->count += why_not.size == 0;
    if (why_not.size > 0)
        TABLE_ADD(predictor->table, NUMBER(NAN), NUMBER(NAN), TEXT(slice_of(question->text)),
                  TEXT(buffer_slice(&why_not)), TEXT(slice_of("question")));
    else
        ok = ok && advice &&
             add_row(predictor, predictor->table, question->text, &change, advice, "question");
    free(advice);
    ok = ok && !why_not.failed;
    buffer_free(&why_not);
    free(change.checkpointed.items);
    return ok;
}

static bool answer_all(const struct predictor *predictor, const question_list *questions)
{
    const struct module_source *modules = predictor->modules;
    struct together together = {.batch = 1};
    if (modules)
        together.chosen = calloc(modules->structure->nodes.count + 1, sizeof *together.chosen);
    bool ok = !modules || together.chosen;
    VECTOR_EACH (const struct question, question, questions)
        ok = ok && (question->about == QUESTION_TIME || answer(predictor, question, &together));
    struct memory_change change = {.batch = together.batch};
    if (ok && modules && together.count > 1 && together.batches <= 1)
        ok = find_module_calls(predictor->pool, modules, together.chosen, &change.checkpointed) &&
             add_row(predictor, predictor->table, "together", &change, "", "question");
    free(change.checkpointed.items);
    free(together.chosen);
    return ok;
}

static bool try_checkpoint(const struct predictor *predictor, struct slice class,
                           struct table *tried)
{
    struct memory_change change = NO_MEMORY_CHANGE;
    struct buffer why_not = {0};
    char *name = string_printf("checkpoint:%.*s", SLICE_ARGS(class));
    char *advice = how_to_checkpoint(class);
    bool ok = name && advice &&
              find_checkpoints(predictor, class, &change.checkpointed, NULL, &why_not) &&
              add_row(predictor, tried, name, &change, advice, "checkpoint");
    free(name);
    free(advice);
    buffer_free(&why_not);
    free(change.checkpointed.items);
    return ok;
}

static bool keeps_gradients(const struct pool *pool)
{
    VECTOR_EACH (const struct block, block, &pool->blocks)
        if (block->flags & BLOCK_KEPT)
            return !pool->has_bucket_views && pool->resets.count > 0;
    return false;
}

static bool try_changes(const struct predictor *predictor, struct table *tried)
{
    const struct pool *pool = predictor->pool;
    struct names classes = {0};
    bool ok = !predictor->modules ||
              list_module_classes(pool, predictor->modules, CLASSES_TRIED, &classes);
    for (uint32_t i = 0; ok && i < classes.ends.count; i++)
        ok = try_checkpoint(predictor, names_get(&classes, i), tried);
    names_free(&classes);
    if (ok && keeps_gradients(pool))
        ok = add_row(predictor, tried, "set_to_none",
                     &(struct memory_change){.batch = 1, .sets_to_none = true},
                     "Call zero_grad(set_to_none=True), so that the gradients are released.",
                     "gradients");
    if (ok && pool->can_fuse)
        ok = add_row(predictor, tried, "fused=True",
                     &(struct memory_change){.batch = 1, .fuses = true},
                     "A fused optimizer needs no temporaries.", "optimizer");
    return ok && add_row(predictor, tried, "batch=50%", &(struct memory_change){.batch = 0.5},
                         "Halve the batch.", "batch");
}

static bool is_listed(const struct table *table, const char *name)
{
    for (size_t row = 0; row < table_rows(table); row++)
        if (strcmp(table_text(table, row, "name"), name) == 0)
            return true;
    return false;
}

static bool suggest(const struct predictor *predictor)
{
    struct table tried = {&memory_what_if_table};
    ranking best = {0};
    bool ok = try_changes(predictor, &tried);
    for (uint32_t row = 0; ok && row < table_rows(&tried); row++)
        if (table_number(&tried, row, "saving") >= NOTABLE * (double)predictor->peak)
            ok = VECTOR_PUSH(&best, (struct ranked){table_number(&tried, row, "saving"), row});
    ranking_keep_top(&best, SIZE_MAX);
    /* The other classes mostly lie inside or around the best, and would save the same blocks. */
    bool has_checkpoint = false;
    VECTOR_EACH (const struct ranked, row, &best) {
        bool is_checkpoint = strcmp(table_text(&tried, row->item, "kind"), "checkpoint") == 0;
        if (!(is_checkpoint && has_checkpoint) &&
            !is_listed(predictor->table, table_text(&tried, row->item, "name")))
            table_copy_row(predictor->table, &tried, row->item);
        has_checkpoint |= is_checkpoint;
    }
    free(best.items);
    table_free(&tried);
    return ok;
}

/*
 * Sets the change's batch to the largest whose peak is within `room`, or to 0. The peak never falls
 * as the batch grows, so it is found by bisection, in percent.
 */
static bool fit_batch(const struct pool *pool, double room, struct memory_change *change)
{
    int fits = 0;
    int too_large = change->grants ? 100 : LARGEST_BATCH;
    while (room > 0 && too_large - fits > MAX(1, fits / 100)) {
        int percent = fits + (too_large - fits) / 2;
        struct peak after;
        change->batch = percent / 100.0;
        if (!peak_after(pool, change, &after))
            return false;
        *((double)after.bytes <= room ? &fits : &too_large) = percent;
    }
    change->batch = fits / 100.0;
    return true;
}

static bool add_largest_batch(const struct predictor *predictor)
{
    const struct pool *pool = predictor->pool;
    bool has_failed = pool->refusal.size > 0;
    /* After a failure, only as much as was allocated before it is known to fit. */
    double room = has_failed ? (double)predictor->peak : USABLE_SHARE * (double)pool->capacity;
    struct memory_change safe = {.scales_unknown = true, .grants = has_failed};
    struct memory_change hopeful = {.grants = has_failed};
    if (!fit_batch(pool, room, &safe) || !fit_batch(pool, room, &hopeful))
        return false;
    if (safe.batch == 0 || (has_failed && safe.batch >= 0.99))
        return true;
    struct buffer advice = {0};
    if (has_failed)
        buffer_printf(&advice,
                      "At %.0f%% of the batch the failed allocation would fit. What comes after "
                      "it may need a smaller one.",
                      100 * safe.batch);
    else
        buffer_printf(&advice,
                      "The largest batch that fits in %.0f%% of %s is about %.3g times this one",
                      100 * USABLE_SHARE, pool->name, safe.batch);
    if (!has_failed && hopeful.batch > 1.2 * safe.batch)
        buffer_puts(&advice, ", or more if the unknown part does not grow with it");
    buffer_puts(&advice, has_failed ? "" : ".");
    bool ok =
        add_row(predictor, predictor->table, format_short("batch=%.0f%%", 100 * safe.batch).text,
                &safe, buffer_text(&advice), "largest_batch") &&
        !advice.failed;
    buffer_free(&advice);
    return ok;
}

bool predict_memory(const struct pool *pool, const struct module_source *modules,
                    const question_list *questions, struct table *table)
{
    struct peak now = {0};
    if (pool && !pool_peak(pool, ALL_MEMORY_PARTS, &now))
        return false;
    struct predictor predictor = {pool, modules, now.bytes, table};
    if (questions && !answer_all(&predictor, questions))
        return false;
    /* Without steps, the peak may be that of loading a model, which no batch changes. */
    if (why_no_replay(pool) || now.bytes < (int64_t)MIB ||
        (pool->passes.count == 0 && pool->step_ends.count < 2 && pool->refusal.size == 0))
        return true;
    return suggest(&predictor) && add_largest_batch(&predictor);
}
