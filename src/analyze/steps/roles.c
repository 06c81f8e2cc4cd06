/*
 * Which steps are start-up, and which hold occasional work?
 *
 * First, outliers are found among the steps' lengths by the median and the median absolute
 * deviation (MAD), which a few slow steps cannot shift as they would a mean. Then extra_work.c says
 * what each outlier does that the other steps do not, and that decides its role. Of steps of 900,
 * 100, 100, 700 and 100 ms, the first is start-up, unless it is slow for the same reason as the
 * fourth: then both are occasional.
 */
#include "analyze/causes/causes.h"
#include "analyze/steps/slow_steps.h"

/* A step stands out if it is this share longer than the median, and this many deviations. */
#define LEAST_EXCESS 0.25
#define LEAST_DEVIATIONS 5
/* Where the trace shows no reason, a leading step must be this share longer to be start-up. */
#define START_UP_EXCESS 0.5
/* A step that is this share longer is more than noise, however much the others vary. */
#define PLAIN_EXCESS 1.0
/* The first calls of a single step are set apart from this share of it. */
#define LEAST_FIRST_CALLS 0.05

const char *const step_role_names[] = {"steady", "start-up", "occasional"};

/* The Boyer-Moore majority vote: the label that over half of the steps have, if there is one. */
static uint32_t commonest_kind(const struct scope *scope)
{
    uint32_t label = NONE;
    size_t lead = 0;
    VECTOR_EACH (const struct step, step, &scope->steps) {
        label = lead == 0 ? step->label : label;
        lead = step->label == label ? lead + 1 : lead - 1;
    }
    return label;
}

static bool find_outliers(const struct measurement *measurement, struct slow_steps *slow)
{
    const struct scope *scope = measurement->structure->steps->scopes.items;
    double *values = malloc(scope->steps.count * sizeof *values);
    if (!values)
        return false;
    slow->label = commonest_kind(scope);
    size_t count = 0;
    for (size_t i = 0; i < scope->steps.count; i++)
        if (scope->steps.items[i].label == slow->label)
            values[count++] = step_length(sums_of_step(measurement, scope, i));
    /* The lower median lets every second step be a slow one. */
    slow->typical = lower_median(values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - slow->typical);
    double noise = LEAST_DEVIATIONS * lower_median(values, count);
    free(values);

    double least = MIN(MAX(LEAST_EXCESS * slow->typical, noise), PLAIN_EXCESS * slow->typical);
    for (size_t i = 0; slow->typical > 0 && i < scope->steps.count; i++) {
        struct step_sums *sums = sums_of_step(measurement, scope, i);
        struct outlier outlier = {sums, i, step_length(sums) - slow->typical};
        if (scope->steps.items[i].label == slow->label && outlier.excess > least &&
            !VECTOR_PUSH(&slow->outliers, outlier))
            return false;
    }
    slow->usual_count = count - slow->outliers.count;
    return true;
}

static bool is_plainly_slow(const struct slow_steps *slow, const struct outlier *outlier)
{
    return outlier->excess > PLAIN_EXCESS * slow->typical;
}

static bool list_slowest(struct measurement *measurement, const struct slow_steps *slow)
{
    ranking slowest = {0};
    bool ok = true;
    /* Of two steps, neither is the usual one. */
    bool has_median = slow->usual_count + slow->outliers.count > 2;
    VECTOR_EACH (const struct outlier, outlier, &slow->outliers) {
        uint32_t position = (uint32_t)(outlier->sums - measurement->steps.items);
        if (has_median && is_plainly_slow(slow, outlier))
            ok = ok && VECTOR_PUSH(&slowest, (struct ranked){outlier->excess, position});
    }
    ranking_keep_top(&slowest, MOST_SLOW_STEPS);
    VECTOR_EACH (const struct ranked, step, &slowest)
        measurement->slow[measurement->slow_count++] =
            (struct slow_step){step->item, slow->typical};
    free(slowest.items);
    return ok;
}

static bool is_of_input(enum extra_kind kind)
{
    return kind == EXTRA_WORKERS || kind == EXTRA_EPOCH || kind == EXTRA_BATCH;
}

/* Whether a step after the leading outliers is slow for the same reason, and about as much. */
static bool comes_again(const struct slow_steps *slow, const struct outlier *early)
{
    const double comparable = 1.0 / 3;
    VECTOR_EACH (const struct outlier, later, &slow->outliers) {
        bool is_leading = later->position == (size_t)(later - slow->outliers.items);
        bool is_alike = (later->kind == early->kind && later->node == early->node) ||
                        (is_of_input(later->kind) && is_of_input(early->kind));
        if (!is_leading && is_alike && later->excess >= comparable * early->excess)
            return true;
    }
    return false;
}

/* Whether an outlier is start-up. It is asked only if all steps before it are. */
static bool is_start_up(const struct measurement *measurement, const struct slow_steps *slow,
                        const struct outlier *outlier, const range_list *first_calls)
{
    const struct structure *structure = measurement->structure;
    const struct step *step = outlier->sums->step;
    if (outlier->kind == EXTRA_COMPILE ||
        (double)ranges_cover(first_calls, step_time(step)) >= outlier->excess / 2)
        return outlier->kind != EXTRA_CHECKPOINT && outlier->kind != EXTRA_GC;
    /* A job that has run some steps already has set itself up; only the profiler is new. */
    bool is_jobs_own = outlier->kind == EXTRA_VALIDATION ||
                       (outlier->kind == EXTRA_NAMED &&
                        is_named_by_user(structure, &structure->nodes.items[outlier->node]));
    if (outlier->kind == EXTRA_CHECKPOINT || outlier->kind == EXTRA_GC ||
        (is_jobs_own && step->number > 1) || outlier->is_on_device || comes_again(slow, outlier))
        return false;
    /* A single other step may have been cut short by the end of the recording. */
    const double same_work = 1.5;
    if (slow->usual_count == 1)
        return is_plainly_slow(slow, outlier) && outlier->work_ratio < same_work;
    return outlier->excess > START_UP_EXCESS * slow->typical;
}

static bool is_occasional(const struct measurement *measurement, const struct slow_steps *slow,
                          const struct outlier *outlier)
{
    bool is_plain = is_plainly_slow(slow, outlier) && slow->usual_count > 1;
    switch (outlier->kind) {
    case EXTRA_MORE:
        return false;
    case EXTRA_BATCH: {
        /* N workers that cannot keep up make every Nth step wait, which is their steady pace. */
        const struct tree_node *loader = &measurement->structure->nodes.items[outlier->node];
        return is_plain && loader->span_kind == KIND_DATALOADER &&
               !has_trait(measurement->structure, loader->name, TRAIT_HAS_WORKERS);
    }
    case EXTRA_WAIT:
    case EXTRA_STALL:
        return is_plain;
    case EXTRA_NAMED:
        return outlier->is_usual_call ? is_plain : slow->usual_count > 1;
    default:
        return true;
    }
}

static void assign_to_outliers(const struct measurement *measurement, const struct slow_steps *slow,
                               const range_list *first_calls)
{
    size_t leading = 0;
    VECTOR_EACH (const struct outlier, outlier, &slow->outliers) {
        struct step_sums *sums = outlier->sums;
        if (outlier->position == leading && is_start_up(measurement, slow, outlier, first_calls))
            sums->role = STEP_START_UP;
        else if (is_occasional(measurement, slow, outlier))
            sums->role = STEP_OCCASIONAL;
        leading += sums->role == STEP_START_UP;
    }
}

static double mean_of_steady_steps(const struct measurement *measurement, uint32_t label)
{
    double sum = 0;
    size_t count = 0;
    VECTOR_EACH (const struct step_sums, sums, &measurement->steps) {
        bool counts = sums->role == STEP_STEADY && sums->step->label == label;
        sum += counts ? step_length(sums) : 0;
        count += counts;
    }
    return sum / (double)MAX(count, 1);
}

/*
 * Checks the roles against the mean steady step, and lists the times of start-up and occasional
 * work. The median found the outliers, but the report gives the mean, which is higher if some
 * steady steps are slow, as when workers deliver in bursts. An outlier no longer than that mean
 * becomes steady again. The excess of the others is measured from it, so that a job without them is
 * predicted to take exactly the steady step.
 */
static bool settle_roles(struct measurement *measurement, struct slow_steps *slow)
{
    double mean = mean_of_steady_steps(measurement, slow->label);
    bool is_leading = true;
    VECTOR_EACH (struct outlier, outlier, &slow->outliers) {
        struct step_sums *sums = outlier->sums;
        if (step_length(sums) <= mean || (sums->role == STEP_START_UP && !is_leading))
            sums->role = STEP_STEADY;
        is_leading &= sums->role == STEP_START_UP;
        outlier->excess = step_length(sums) - mean;
        if (sums->role != STEP_STEADY &&
            !ranges_add(is_leading ? &measurement->start_up : &measurement->occasional,
                        step_time(sums->step)))
            return false;
    }
    return true;
}

static bool assign_among_steps(struct measurement *measurement)
{
    struct slow_steps slow = {0};
    range_list first_calls = {0};
    bool ok = find_outliers(measurement, &slow) && list_slowest(measurement, &slow);
    if (ok && slow.outliers.count > 0) {
        ok = find_extra_work(measurement, &slow) &&
             (slow.outliers.items[0].position > 0 || list_first_calls(measurement, &first_calls));
        if (ok)
            assign_to_outliers(measurement, &slow, &first_calls);
        ok = ok && settle_roles(measurement, &slow) && name_occasional_work(measurement, &slow);
    }
    free(slow.outliers.items);
    free(first_calls.items);

    struct measured *measured = measurement->measured;
    size_t kept = 0;
    VECTOR_EACH (const struct step_sums, sums, &measurement->steps) {
        measured->start_up += sums->role == STEP_START_UP ? step_length(sums) : 0;
        kept += sums->role != STEP_START_UP;
    }
    measured->step = (measured->window - measured->start_up) / (double)kept;
    return ok;
}

/* With no other step to compare with, only single calls can show that they are start-up. */
static bool set_first_calls_apart(struct measurement *measurement)
{
    struct measured *measured = measurement->measured;
    if (!list_first_calls(measurement, &measurement->start_up) ||
        !ranges_intersect(&measurement->start_up, &measurement->structure->steps->window))
        return false;
    double time = (double)ranges_length(&measurement->start_up);
    if (time < LEAST_FIRST_CALLS * measured->window || time >= measured->window)
        measurement->start_up.count = 0;
    else
        measured->start_up = time;
    measured->step = measured->window - measured->start_up;
    return true;
}

bool assign_roles(struct measurement *measurement)
{
    return measurement->steps.count > 1
               ? assign_among_steps(measurement) && remark_on_trend(measurement)
               : set_first_calls_apart(measurement);
}
