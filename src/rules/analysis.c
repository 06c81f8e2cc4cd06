#include "rules/analysis.h"

#include "trace/indexer.h"
#include "trace/steps.h"

const char *const producer_names[] = {"other", "kineto", "pytorch-legacy", "tensorflow", NULL};

static void identify(struct analysis *analysis)
{
    analysis->header = header_read(&analysis->reading.document);
    if (marked(analysis, MARK_LEGACY).count > 0)
        analysis->producer = PRODUCER_LEGACY;
    else if (marked(analysis, MARK_KINETO).count > 0 || marked(analysis, MARK_WINDOW).count > 0)
        analysis->producer = PRODUCER_KINETO;
    if (analysis->findings->target == TARGET_UNSET)
        analysis->findings->target = is_pytorch(analysis) ? TARGET_TENSORBOARD : TARGET_PERFETTO;
}

/* Counts the distinct steps, and tallies those that another process has too. */
static bool count_steps(const struct analysis *analysis, uint64_t *count,
                        struct span_tally *colliding)
{
    const struct index *index = &analysis->index;
    struct map lanes_by_number = {0};
    bool ok = true;
    VECTOR_EACH (const struct step, step, &index->steps) {
        const struct span *span = step_span(index, step);
        uint32_t lane = map_get(&lanes_by_number, (uint64_t)step->number);
        if (lane == NONE)
            ok = ok && map_put(&lanes_by_number, (uint64_t)step->number, span->lane);
        else if (index_lane(index, lane)->key.pid != index_lane(index, span->lane)->key.pid)
            span_tally_add(colliding, span);
    }
    *count = lanes_by_number.count;
    map_free(&lanes_by_number);
    return ok || fail_memory(analysis->error);
}

/* The steps as the file has them, before any is hidden or inferred. */
static bool note_steps(struct analysis *analysis)
{
    analysis->step_numbers = NO_RANGE;
    VECTOR_EACH (const struct step, step, &analysis->index.steps)
        range_include(&analysis->step_numbers, step->number, step->number);
    return count_steps(analysis, &analysis->step_count, &(struct span_tally){0});
}

static bool join(struct analysis *analysis)
{
    struct span_tally colliding = {0};
    if (!count_steps(analysis, &(uint64_t){0}, &colliding) ||
        !launches_join(&analysis->index, &colliding, analysis->error))
        return false;
    steps_attach_work(&analysis->index);
    analysis->is_merged = colliding.count > 0;
    findings_add(analysis->findings, RULE_MERGED_RANKS, placed(analysis, colliding), "collision",
                 "several ranks were merged into this file, and viewers will mix up their steps "
                 "and kernels");
    return true;
}

static bool apply_rules(struct analysis *analysis)
{
    struct index *index = &analysis->index;
    if (!steps_sort(index, analysis->error))
        return false;
    mend_times(analysis);
    if (!analysis->usable)
        return true;
    check_syntax(analysis);
    check_fields(analysis);
    if (!steps_sort(index, analysis->error) ||
        !index_sort(index, analysis->threads, analysis->error) || !note_steps(analysis))
        return false;
    check_zero_length_steps(analysis);
    if (!infer_steps(analysis) || !check_steps(analysis) || !join(analysis))
        return false;
    if (!mend_nesting(analysis) || !assign_lanes(analysis) || !mend_links(analysis))
        return false;
    check_times(analysis);
    check_recording(analysis);
    check_target(analysis);
    return true;
}

bool analysis_run(struct analysis *analysis)
{
    const struct tracefix_options *options = analysis->options;
    struct indexer_options indexing = {
        .reader = {.threads = analysis->threads,
                   .block_size = options->block_size,
                   .leaves = analysis->for_repair ? &analysis->trail : NULL},
        .with_details = options_need_summary(options),
        .keep_synonyms = options->ignored[RULE_COLLECTIVE_NAME],
        .dropped = slice_of(options->dropped ? options->dropped : ""),
    };
    if (!index_build(analysis->source, &indexing, &analysis->index, &analysis->reading,
                     analysis->error))
        return false;
    identify(analysis);
    analysis->rank = analysis->header.rank;
    analysis->usable = analysis->index.events > 0;
    if (!analysis->usable)
        check_unusable(analysis);
    else if (!apply_rules(analysis))
        return false;
    check_secrets(analysis);
    VECTOR_EACH (const struct finding, finding, &analysis->findings->all)
        analysis->fixing[finding->rule] |= finding->shown.fixable;
    return true;
}

void analysis_free(struct analysis *analysis)
{
    reading_free(&analysis->reading);
    trail_free(&analysis->trail);
    index_free(&analysis->index);
    identities_free(&analysis->identities);
}
