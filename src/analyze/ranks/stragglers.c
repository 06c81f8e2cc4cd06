/*
 * Is some rank steadily slower than the others, or do equal ranks just take turns at being last?
 *
 * The slow rank is the one that waits least. Its "lead" in a step is how much less it waits than
 * the median of the others, and it is late if that lead is large. With waits of 9, 9 and 0 ms, the
 * third rank leads by 9 ms. A straggler is late in most steps of some kind, and either its lead is
 * too large to doubt, or one of two tests finds it significant:
 *
 * A one-sided t-test on the waits detects a steady lead within a few steps. A binomial test on the
 * number of late steps needs more steps, but a few wild ones do not upset it. The smaller p-value
 * counts, with a Bonferroni correction for the number of ranks.
 */
#include "analyze/ranks/job.h"
#include "analyze/significance.h"

#define ALLOWED_CHANCE 0.025
/*
 * No test is needed for a lead of PLAIN_LEAD of the step, if the rank also has NEARLY_ALL of the
 * leads by which any rank came last.
 */
#define PLAIN_LEAD 0.15
#define NEARLY_ALL 0.85
/* Beyond so many degrees of freedom, the t-distribution hardly changes, and is slow to compute. */
#define MOST_FREEDOM 1000

/* One rank, in the steps of one kind. */
struct record {
    uint32_t steps, late;
    double length, lead;
    double lead_as_last; /* in the steps in which no rank was later */
    double sum, squares; /* of how much less it waits than the mean rank */
};

struct tally_of_kind {
    struct ranks_job *job;
    struct record *records;   /* beside the job's ranks */
    VECTOR(uint32_t) present; /* the ranks that have such steps */
    VECTOR(double) room;
    bool is_starved;
    double largest_cost;
};

static void judge_step(struct tally_of_kind *tally, struct step_wait *waits, size_t count)
{
    double *sorted = tally->room.items;
    double mean = 0;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = waits[i].wait;
        mean += waits[i].wait / (double)count;
    }
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    /* The median of all but the last to arrive; the higher of two, so that two of three can be
     * slow. */
    double typical = sorted[(count + 1) / 2];
    bool has_last = false;
    for (struct step_wait *wait = waits; wait < waits + count; wait++) {
        uint32_t rank = tally->job->rank_of[wait->input];
        struct record *record = &tally->records[rank];
        double lead = typical - wait->wait;
        bool is_late =
            lead > 0 && lead >= REAL_SHARE * wait->length && 2 * lead >= typical - sorted[0];
        wait->is_last = is_late && !has_last && wait->wait == sorted[0];
        has_last |= wait->is_last;
        if (record->steps++ == 0)
            tally->present.items[tally->present.count++] = rank;
        record->late += is_late;
        record->length += wait->length;
        record->lead += lead;
        record->lead_as_last += wait->is_last ? lead : 0;
        record->sum += mean - wait->wait;
        record->squares += (mean - wait->wait) * (mean - wait->wait);
    }
}

/*
 * The binomial test: the probability of being late in at least so many steps, if each rank is late
 * in any step with the probability `share`. The terms are computed as logarithms, lest they
 * overflow.
 */
static double chance_by_count(const struct record *record, double share)
{
    double chance = 0;
    double log_ways = 0; /* the logarithm of the binomial coefficient (steps, late) */
    for (uint32_t late = 1; late <= record->steps; late++) {
        uint32_t others = record->steps - late;
        log_ways += log((others + 1.0) / late);
        if (late >= record->late)
            chance += exp(log_ways + late * log(share) + others * log1p(-share));
    }
    return chance;
}

/* The pooled variance of the waits about each rank's own mean, and what else the tests need. */
struct noise {
    double variance;
    size_t freedom;
    double share_late;
    double lead_as_last; /* of all ranks */
};

/* The sum of the squared deviations from the rank's own mean. */
static double squared_deviations(const struct record *record)
{
    return record->squares - record->sum * record->sum / record->steps;
}

static struct noise noise_of(const struct tally_of_kind *tally)
{
    double squares = 0;
    double steps = 0;
    double late = 0;
    double lead_as_last = 0;
    double ranks = (double)tally->present.count;
    VECTOR_EACH (const uint32_t, rank, &tally->present) {
        const struct record *record = &tally->records[*rank];
        squares += squared_deviations(record);
        steps += record->steps;
        late += record->late;
        lead_as_last += record->lead_as_last;
    }
    double freedom = (steps - ranks) * (ranks - 1) / MAX(ranks, 1);
    return (struct noise){.variance = MAX(squares, 0) / MAX(steps - ranks, 1),
                          .freedom = (size_t)MIN(MAX(freedom, 1), MOST_FREEDOM),
                          .share_late = late / MAX(steps, 1),
                          .lead_as_last = lead_as_last};
}

/*
 * The one-sided t-test: the probability that a rank would by chance wait so much less than the mean
 * rank. It uses the pooled variance, or the rank's own if that is larger. Otherwise two stalls that
 * happen to hit one rank would look steady beside the many ranks that had none.
 */
static double chance_by_amount(const struct record *record, const struct noise *noise)
{
    double own = squared_deviations(record) / MAX(record->steps - 1, 1);
    double error = sqrt(MAX(noise->variance, own) * record->steps);
    return error > 0 ? student_tail(record->sum / error, noise->freedom) : 0;
}

static bool waits_for_workers(const struct measured *measured)
{
    const struct table *causes = &measured->tables[TABLE_CAUSES];
    for (size_t row = 0; row < table_rows(causes); row++)
        if (table_number(causes, row, "share") >= 2 * REAL_SHARE &&
            (traits_of_name(slice_of(table_text(causes, row, "name"))) & BIT(TRAIT_HAS_WORKERS)))
            return true;
    return false;
}

/*
 * Whether every rank waits long for its DataLoader's workers. If one rank's workers were slower,
 * the queues of the others would fill. So where all wait, the workers keep one pace, and a small
 * lasting lead is only a matter of when their batches arrive.
 */
static bool are_all_starved(const struct ranks_job *job)
{
    for (size_t i = 0; i < job->count; i++)
        if (!job->inputs[i].measured || !waits_for_workers(job->inputs[i].measured))
            return false;
    return true;
}

/* The most that communication costs any rank in a step, or infinity if that is not known of all. */
static double largest_cost(const struct ranks_job *job)
{
    double largest = 0;
    for (size_t i = 0; i < job->count; i++) {
        const struct measured *measured = job->inputs[i].measured;
        if (!measured || isnan(measured->what_if.communication_cost))
            return INFINITY;
        largest = MAX(largest, measured->what_if.communication_cost);
    }
    return largest;
}

static bool is_straggler(const struct tally_of_kind *tally, const struct record *record,
                         const struct noise *noise)
{
    size_t ranks = tally->present.count;
    if (2 * record->late <= record->steps || record->lead < REAL_SHARE * record->length)
        return false;
    if (record->lead >= PLAIN_LEAD * record->length &&
        record->lead_as_last >= NEARLY_ALL * noise->lead_as_last)
        return true;
    /* One step has no variance to hold a lead against. */
    if (record->steps < 2)
        return false;
    /* Hosts that never wait for their devices drift apart by chance, and that costs nothing. */
    if (tally->is_starved || 2 * tally->largest_cost * record->steps < record->lead)
        return false;
    /* Either test may show it. Multiplying by the ranks is the Bonferroni correction. */
    double chance =
        fmin(chance_by_amount(record, noise), chance_by_count(record, noise->share_late));
    return chance * (double)ranks < ALLOWED_CHANCE;
}

static void judge_kind(struct tally_of_kind *tally, struct step_wait *waits, size_t count)
{
    struct ranks_job *job = tally->job;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && is_same_step(&waits[first], &waits[end]))
            end++;
        if (end - first > 1)
            judge_step(tally, waits + first, end - first);
    }
    struct noise noise = noise_of(tally);
    VECTOR_EACH (const uint32_t, position, &tally->present) {
        struct record *record = &tally->records[*position];
        struct rank_figures *rank = VECTOR_AT(&job->ranks, *position);
        /* One step is thin evidence, and counts only where there is no other. */
        bool counts = count == job->waits.count ||
                      (record->steps > 1 && record->length >= REAL_SHARE * rank->window);
        rank->is_straggler |= counts && is_straggler(tally, record, &noise);
        rank->late_steps += record->late;
        rank->lead += record->lead;
        *record = (struct record){0};
    }
    tally->present.count = 0;
}

bool find_stragglers(struct ranks_job *job)
{
    struct tally_of_kind tally = {job, calloc(job->ranks.count, sizeof *tally.records),
                                  .is_starved = are_all_starved(job),
                                  .largest_cost = largest_cost(job)};
    bool ok = tally.records && VECTOR_RESERVE(&tally.present, job->ranks.count) &&
              VECTOR_RESERVE(&tally.room, job->waits.count);
    struct step_wait *waits = job->waits.items;
    for (size_t first = 0, end = 0; ok && first < job->waits.count; first = end) {
        while (end < job->waits.count && waits[end].kind == waits[first].kind)
            end++;
        judge_kind(&tally, waits + first, end - first);
    }
    free(tally.records);
    free(tally.present.items);
    free(tally.room.items);

    ranking worst = {0};
    for (uint32_t i = 0; ok && i < job->ranks.count; i++)
        if (job->ranks.items[i].is_straggler)
            ok = VECTOR_PUSH(&worst, (struct ranked){job->ranks.items[i].lead, i});
    ranking_keep_top(&worst, SIZE_MAX);
    for (size_t i = 0; ok && i < worst.count; i++)
        ok = VECTOR_PUSH(&job->result->stragglers,
                         job->ranks.items[worst.items[i].item].first->rank);
    free(worst.items);
    return ok;
}
