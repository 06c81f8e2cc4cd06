/*
 * libarchive converts a zip's names to the character set of the locale, and refuses those that it
 * lacks. A static program cannot count on the files of a UTF-8 locale, so the linker's --wrap sends
 * the question here.
 */
#include <langinfo.h>

const char *system_langinfo(nl_item item) __asm__("__real_nl_langinfo");
const char *utf8_langinfo(nl_item item) __asm__("__wrap_nl_langinfo");

const char *utf8_langinfo(nl_item item)
{
    return item == CODESET ? "UTF-8" : system_langinfo(item);
}
