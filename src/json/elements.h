/* Reading the elements of the array of events, sound or not. It holds no state of its own. */
#ifndef JSON_ELEMENTS_H
#define JSON_ELEMENTS_H

#include "json/cursor.h"

/*
 * Reads events from the cursor on and appends them to the list. It stops before the event that
 * starts at `fence`, if one does and no damage is pending there. With `copy`, the text of every
 * event is copied to the list, and otherwise only that of recovered ones.
 */
enum stop elements_read(struct cursor *cursor, const char *fence, bool copy,
                        struct event_list *list);

/* Where an event probably starts in a block that begins anywhere, or NULL. */
const char *elements_guess_start(struct view view, const char *p);

void event_list_clear(struct event_list *list);
/* Points copied events at their text. Call it once, when no more will be added. */
void event_list_finish(struct event_list *list);
void event_list_free(struct event_list *list);

#endif
