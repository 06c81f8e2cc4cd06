/*
 * Will a second repair find anything in what this one writes?
 *
 * The rules judge the input, and each sees the fixes before it. That is enough for a fix that stays
 * within its event or its thread. Others change the evidence itself. Once --steps has left out the
 * call that waited for a device, say, the rest of the trace may show that its clock is off.
 *
 * Rather than foresee that in each rule, such a repair is iterated to a fixed point. Its output
 * goes through a relay into the importer and the rules, as a file would. If they would change it,
 * they plan a follow-up, a repair whose source is that relay, and its output is judged in turn. No
 * text is stored: each pass over a follow-up makes the repairs before it again.
 */
#ifndef FORMATS_CHROME_FOLLOW_UP_H
#define FORMATS_CHROME_FOLLOW_UP_H

#include "formats/chrome/chrome.h"
#include "io/sink.h"

/* Whether the repair has one output, and may change what the rules go by. */
bool needs_reading_back(const struct repair *repair);

/*
 * Takes the place of rewrite_plan() for such a repair. It sets the state's `follow_up` if any is
 * needed, and adds their fixes to the profile's findings.
 */
bool follow_up_plan(struct profile *profile);

/* Takes the place of rewrite_run(). */
bool follow_up_run(struct follow_up *last, struct sink *sink);

/* Frees those before it too. It takes NULL. */
void follow_up_free(struct follow_up *last);

#endif
