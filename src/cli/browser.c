/*
 * Every user of a machine can read the arguments of every program. So the browser is given a page
 * that only its owner can read, and that page leads on to the address.
 */
#include "cli/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/arguments.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): macOS does not declare it. */

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

/* The program that opens a file in a browser, or NULL. */
static const char *find_opener(void)
{
    /* Over ssh a browser would start on the wrong machine, or be told of a file that it lacks. */
    if (is_set("SSH_CONNECTION"))
        return NULL;
    if (is_set("BROWSER"))
        return getenv("BROWSER");
#ifdef __APPLE__
    return "open";
#else
    return is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") ? "xdg-open" : NULL;
#endif
}

static bool write_page(struct browser *browser, const char *address)
{
    char *directory =
        string_printf("%s/tracefix-XXXXXX", is_set("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!directory || !mkdtemp(directory)) {
        free(directory);
        return false;
    }
    browser->directory = directory;
    browser->page = string_printf("%s/view.html", directory);
    FILE *file = browser->page ? fopen(browser->page, "wx") : NULL;
    if (!file)
        return false;
    bool ok = fprintf(file,
                      "<!DOCTYPE html>\n<meta http-equiv=\"refresh\" content=\"0; url=%s\">\n"
                      "<title>tracefix</title>\n<a href=\"%s\">tracefix view</a>\n",
                      address, address) > 0;
    return fclose(file) == 0 && ok;
}

/* Returns 0 or an errno. The child has a group of its own, so that Ctrl-C spares the browser. */
static int spawn(char *const *argv)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    int status = posix_spawnattr_init(&attributes);
    if (status != 0)
        return status;
    if ((status = posix_spawn_file_actions_init(&actions)) == 0) {
        status = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
        for (int stream = STDIN_FILENO; status == 0 && stream <= STDERR_FILENO; stream++)
            status = posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
        pid_t child;
        if (status == 0)
            status = posix_spawnp(&child, argv[0], &actions, &attributes, argv, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    posix_spawnattr_destroy(&attributes);
    return status;
}

void browser_open(struct browser *browser, const char *address)
{
    const char *opener = find_opener();
    if (!opener)
        return;
    /* BROWSER may list several, with colons between them. */
    char *program = strndup(opener, strcspn(opener, ":"));
    int status = program && write_page(browser, address)
                     ? spawn((char *const[]){program, browser->page, NULL})
                     : errno;
    if (status != 0)
        complain("cannot open a browser with %s: %s", opener, strerror(status));
    free(program);
}

void browser_close(struct browser *browser)
{
    if (browser->page)
        (void)unlink(browser->page);
    if (browser->directory)
        (void)rmdir(browser->directory);
    free(browser->page);
    free(browser->directory);
}
