/*
 * What to say first where no prediction says it: what a job that mostly computes spends its time
 * on, or that its largest cause is one whose removal cannot be predicted. No job is called healthy,
 * since a trace does not show whether its computing is needed.
 */
#include "analyze/causes/causes.h"

/* Each is a share of the step. A saving below the first is no news. */
#define LARGE_SAVING 0.1
#define LARGE_SAVING_IN_COMPUTING (1.0 / 3)
#define MOSTLY_COMPUTING 0.75
#define LARGE_CAUSE 0.2
/* On CPUs, one piece of the model's work that takes this much is told before a smaller loss. */
#define LARGE_WORK (1.0 / 3)
/* PyTorch's model is known to be no loss, so it must be this many times the loss. */
#define DWARFS 4
/* On CPUs, even a cure that only halves a loss saves more than this share of it. */
#define LEAST_CURED 0.4

struct survey {
    double saving;     /* the largest that leads, as a share of the step */
    bool has_news;     /* one that leads is large enough to say what is wrong */
    double computing;  /* the steady time in which the device computes, or without one the CPU */
    double steady;     /* all steady time */
    double operations; /* the part of it in operators */
    const struct cause *work, *loss, *operation; /* the largest of each, or NULL */
};

static bool is_computing(const struct diagnosis *diagnosis, const struct cause *cause)
{
    bool has_device = diagnosis->measurement->structure->kinds & KERNEL_KINDS;
    if (!has_device && loop_dispatches(diagnosis->measurement->trace))
        return is_models_work(diagnosis, cause);
    return cause->key.kind == (has_device ? CAUSE_KERNEL : CAUSE_OPERATOR) ||
           is_models_work(diagnosis, cause);
}

static struct survey take_survey(const struct diagnosis *diagnosis)
{
    const struct what_if *what_if = &diagnosis->measurement->measured->what_if;
    struct survey survey = {0};
    VECTOR_EACH (const struct prediction, prediction, &what_if->predictions) {
        if (!prediction->advice || prediction->kind == CHANGE_QUESTION || isnan(prediction->step))
            continue;
        double saving = saving_of(what_if, prediction) / what_if->step;
        survey.saving = MAX(survey.saving, saving);
        survey.has_news |=
            saving >=
            (prediction->kind == CHANGE_COMPUTING ? LARGE_SAVING_IN_COMPUTING : LARGE_SAVING);
    }
    VECTOR_EACH (const struct cause, cause, &diagnosis->causes) {
        bool is_work = is_computing(diagnosis, cause);
        /* A kernel that has advice is a loss too, and without a prediction only this says so. */
        bool is_loss =
            !is_work || (cause->key.kind == CAUSE_KERNEL && cause->advice && !cause->is_explained);
        const struct cause **largest = is_loss ? &survey.loss : &survey.work;
        if (is_work && cause->key.kind == CAUSE_OPERATOR &&
            cause->steady > (survey.operation ? survey.operation->steady : 0))
            survey.operation = cause;
        survey.operations += cause->key.kind == CAUSE_OPERATOR ? cause->steady : 0;
        survey.steady += cause->steady;
        survey.computing += is_work ? cause->steady : 0;
        if (cause->steady > (*largest ? (*largest)->steady : 0))
            *largest = cause;
    }
    return survey;
}

/* The tables give tenths, so a share that is nearly all is not rounded away from theirs. */
static struct short_string percent_of(double share)
{
    return format_short("%.*f%%", share >= 0.99 && share < 0.9995, 100 * MIN(share, 1));
}

static void write_cause(const struct diagnosis *diagnosis, const struct cause *cause,
                        struct buffer *out)
{
    describe_loss(diagnosis, cause, cause->steady, out);
    buffer_puts(out, ".");
}

/* Whether a cause earns a superlative: it is large, and none of these kinds is larger. */
static bool stands_out(const struct diagnosis *diagnosis, const struct cause *cause, uint32_t kinds)
{
    VECTOR_EACH (const struct cause, other, &diagnosis->causes)
        if ((BIT(other->key.kind) & kinds) && other->steady > cause->steady)
            return false;
    return share_of_step(diagnosis, cause->steady) >= LARGE_CAUSE;
}

static void write_computing(const struct diagnosis *diagnosis, const struct survey *survey,
                            struct buffer *out)
{
    const struct measurement *measurement = diagnosis->measurement;
    if (measurement->structure->kinds & KERNEL_KINDS)
        buffer_printf(out, "The %s computes", trace_backend(measurement->trace)->device);
    else if (measurement->trace->framework->marks_own_insides)
        buffer_puts(out, "The framework runs the model");
    else
        buffer_puts(out, "Operators run");
    buffer_printf(out, " for %s of the time.", percent_of(survey->computing / survey->steady).text);
    /* XLA's runtime is one cause and its operations are many, so it must outweigh them all. */
    bool is_runtime = survey->work->key.kind == CAUSE_REGION && survey->operation;
    if (!is_runtime || survey->work->steady > survey->operations) {
        buffer_puts(out, stands_out(diagnosis, survey->work, UINT32_MAX) ? " Most of all, "
                                                                         : " Of that, ");
        write_cause(diagnosis, survey->work, out);
    }
    if (is_runtime && (survey->work->steady <= survey->operations ||
                       share_of_step(diagnosis, survey->operation->steady) >= LARGE_SAVING)) {
        buffer_puts(out, " Among its operations, ");
        if (stands_out(diagnosis, survey->operation, BIT(CAUSE_OPERATOR)))
            buffer_puts(out, "most of all ");
        write_cause(diagnosis, survey->operation, out);
    }
}

/* It returns the advice that it quotes, or NULL. */
static const char *write_loss(const struct diagnosis *diagnosis, const struct cause *cause,
                              struct buffer *out)
{
    const struct structure *structure = diagnosis->measurement->structure;
    const char *advice = NULL;
    bool is_largest = true;
    VECTOR_EACH (const struct cause, other, &diagnosis->causes)
        is_largest &= other->steady <= cause->steady;
    buffer_printf(
        out, "The largest cause %sholds %s of the time: ", is_largest ? "" : "beside computing ",
        percent_of(share_of_step(diagnosis, cause->steady)).text);
    write_cause(diagnosis, cause, out);
    if (cause->key.kind == CAUSE_WAIT && cause->key.name != NONE)
        buffer_puts(out, " That is the time of earlier work on the device, and this trace cannot "
                         "tell which is slow.");
    else if (!(structure->kinds & (OPERATOR_KINDS | DEVICE_KINDS)))
        buffer_puts(out, " No operator ran here, so if the job has a model, this thread only waits "
                         "for the one that runs it.");
    /* A function that is the whole step cannot be what to make cheaper. */
    else if (cause->advice && !(cause->key.kind == CAUSE_PYTHON && cause->is_explained))
        advice = cause->advice;
    if (advice)
        buffer_printf(out, " Advice: %s.", advice);
    return advice;
}

/* Appends nothing where the first prediction says what matters most. It returns as write_loss(). */
static const char *write_verdict(const struct diagnosis *diagnosis, struct buffer *out)
{
    struct survey survey = take_survey(diagnosis);
    double loss = survey.loss ? share_of_step(diagnosis, survey.loss->steady) : 0;
    /* A loss with a prediction may well save less than its share, and is told by that. */
    bool has_device = diagnosis->measurement->structure->kinds & KERNEL_KINDS;
    bool is_untold = survey.loss && (!survey.loss->is_explained ||
                                     survey.saving <= (has_device ? 0 : LEAST_CURED * loss));
    double factor = loop_dispatches(diagnosis->measurement->trace) ? 1 : DWARFS;
    const struct what_if *what_if = &diagnosis->measurement->measured->what_if;
    double told = has_device ? survey.saving : largest_loss_told(what_if) / what_if->step;
    bool work_leads =
        !has_device && survey.work && survey.work->is_explained && survey.saving >= LARGE_SAVING;
    bool is_large = survey.loss && loss >= LARGE_CAUSE;
    if (is_large && is_untold && loss > told)
        return write_loss(diagnosis, survey.loss, out);
    if (survey.work && !has_device && !survey.work->is_explained && survey.has_news &&
        share_of_step(diagnosis, survey.work->steady) > MAX(factor * survey.saving, LARGE_WORK)) {
        write_computing(diagnosis, &survey, out);
        return NULL;
    }
    if (survey.has_news || work_leads || survey.steady == 0)
        return NULL;
    if (survey.work && survey.computing >= MOSTLY_COMPUTING * survey.steady) {
        if (!survey.work->is_explained)
            write_computing(diagnosis, &survey, out);
    } else if (is_large) {
        return write_loss(diagnosis, survey.loss, out);
    } else if (survey.loss) {
        buffer_printf(
            out, "No one loss stands out, though only %s of the time is computing. Of the rest, ",
            percent_of(survey.computing / survey.steady).text);
        write_cause(diagnosis, survey.loss, out);
    }
    return NULL;
}

bool measure_verdict(struct measurement *measurement)
{
    /* Figures that are in doubt support no verdict, and --in shows only a part of the job. */
    if (measurement->measured->doubts[PART_OTHER] || measurement->structure->steps->is_narrowed)
        return true;
    struct buffer text = {0};
    const char *advice = write_verdict(measurement->diagnosis, &text);
    if (text.size > 0)
        TABLE_ADD(table_of(measurement, TABLE_REMARKS), TEXT(slice_of("verdict")), NUMBER(NAN),
                  TEXT(buffer_slice(&text)), TEXT(slice_of(advice ? advice : "")));
    bool ok = !text.failed;
    buffer_free(&text);
    return ok;
}
