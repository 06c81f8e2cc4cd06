/* Dying of a signal, but only after the run has removed what it had half written. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <tracefix/tracefix.h>

/* From now on the first such signal cancels the run, and a second ends the program at once. */
void signals_defer(struct tracefix_options *options);

/* Restores the default actions, and dies if a signal came in between. */
void signals_resume(void);

#endif
