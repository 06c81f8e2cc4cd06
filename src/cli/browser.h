/* Opening an address in the user's browser, without giving away the token that is in it. */
#ifndef CLI_BROWSER_H
#define CLI_BROWSER_H

struct browser {
    char *directory, *page; /* temporary, or NULL */
};

/* Does nothing where there is no browser. A failure is only complained of. */
void browser_open(struct browser *browser, const char *address);

/* Removes what browser_open() has written. The browser itself stays. */
void browser_close(struct browser *browser);

#endif
