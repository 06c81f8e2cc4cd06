/* Saying so if --what-if asks about something that no trace has. */
#ifndef RUN_QUESTIONS_H
#define RUN_QUESTIONS_H

#include "report/model.h"

/* A name that only some ranks have is no mistake, so this waits until all files are measured. */
void check_questions(const struct tracefix_options *options, struct tracefix_report *report);

#endif
