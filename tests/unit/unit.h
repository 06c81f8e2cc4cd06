/* cmocka, after the headers that it needs first. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* The library's own fail() is the one that headers declare. */
#include "support.h"

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

#endif
