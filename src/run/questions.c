#include "run/questions.h"

static const struct prediction *answer_to(const struct file_report *file,
                                          const struct question *question)
{
    VECTOR_EACH (const struct prediction, prediction, &file->measured.what_if.predictions)
        if (prediction->kind == CHANGE_QUESTION && strcmp(prediction->name, question->text) == 0)
            return prediction;
    return NULL;
}

static void check_question(const struct question *question, struct tracefix_report *report)
{
    const struct file_report *first = NULL;
    VECTOR_EACH (const struct file_report, file, &report->files) {
        const struct prediction *answer = answer_to(file, question);
        if (answer && !answer->lacks_subject)
            return;
        if (answer && !first)
            first = file;
    }
    if (!first)
        return;
    const char *nearest = answer_to(first, question)->advice;
    findings_add_at(&report->findings, RULE_NO_SUCH_NAME, slice_of(first->path), 1,
                    "--what-if asks about %.*s, and nothing is called so%s%s",
                    (int)question->subject_size, question->text,
                    *nearest ? "; the nearest names are " : "", nearest);
}

void check_questions(const struct tracefix_options *options, struct tracefix_report *report)
{
    VECTOR_EACH (const struct question, question, &options->questions)
        check_question(question, report);
}
