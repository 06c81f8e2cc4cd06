/* Each vector path against the portable one, on random text at every alignment. */
#include "unit.h"
#include "json/probe.h"
#include "json/scanner.h"
#include "json/shapes.h"

#define TEXT_SIZE 200

/* Runs of one byte, so that they cross the boundaries of vectors. */
static void fill(char *text, const char *alphabet, uint64_t *seed)
{
    memset(text, 0, TEXT_SIZE + BUFFER_PADDING);
    for (size_t at = 0; at < TEXT_SIZE;) {
        size_t run = random_below(seed, 4) ? 1 : random_below(seed, 70);
        run = MIN(run, TEXT_SIZE - at);
        memset(text + at, alphabet[random_below(seed, (uint32_t)strlen(alphabet))], run);
        at += run;
    }
}

#define ANY_BYTES "a0/9:\"\\ !\n\r\t\x1f\x7f\x80\xff"

TEST(every_scanner_skips_and_counts_alike)
{
    uint64_t seed = 4;
    char text[TEXT_SIZE + BUFFER_PADDING];
    const struct scanner *const *all = scanners_available();
    for (const struct scanner *const *scanner = all; *scanner; scanner++) {
        print_message("%s\n", (*scanner)->name);
        for (int round = 0; round < 300; round++) {
            fill(text, ANY_BYTES, &seed);
            for (const char *p = text; p <= text + TEXT_SIZE; p++) {
                struct slice before = slice_between(text, p);
                assert_ptr_equal((*scanner)->skip_plain(p), all[0]->skip_plain(p));
                assert_ptr_equal((*scanner)->skip_space(p), p + strspn(p, " \n\r\t"));
                assert_int_equal((*scanner)->count_newlines(before),
                                 all[0]->count_newlines(before));
            }
        }
    }
}

TEST(every_scanner_squeezes_alike)
{
    uint64_t seed = 5;
    char text[TEXT_SIZE + BUFFER_PADDING];
    char got[sizeof text];
    char expected[sizeof text];
    const struct scanner *const *all = scanners_available();
    for (const struct scanner *const *scanner = all; *scanner; scanner++) {
        static const char sample[BUFFER_PADDING] = "[ \"a b\",\n 1 ]";
        assert_int_equal((*scanner)->squeeze(got, slice_of(sample)), 9);
        assert_memory_equal(got, "[\"a b\",1]", 9);
        for (size_t round = 0; round < 2000; round++) {
            fill(text, "a1,\" \n\t", &seed);
            struct slice part = {text, round % TEXT_SIZE};
            size_t size = all[0]->squeeze(expected, part);
            assert_int_equal((*scanner)->squeeze(got, part), size);
            assert_memory_equal(got, expected, size);
        }
    }
}

static void assert_parsed_alike(const struct scanner *scanner, struct shapes *shapes,
                                struct buffer *text)
{
    struct strict plain = {scanner};
    struct strict quick = {scanner};
    struct event expected;
    struct event got;
    const char *end = strict_event(&plain, buffer_text(text), &expected);
    assert_ptr_equal(shapes_parse_event(shapes, &quick, buffer_slice(text), &got), end);
    assert_ptr_equal(quick.stuck, plain.stuck);
    assert_int_equal(quick.newlines, plain.newlines);
    assert_int_equal(quick.needs_rewriting, plain.needs_rewriting);
    for (enum field field = 0; end && field < FIELD_COUNT; field++) {
        assert_int_equal(event_value(&got, field).size, event_value(&expected, field).size);
        if (event_has(&expected, field))
            assert_ptr_equal(event_value(&got, field).at, event_value(&expected, field).at);
    }
}

TEST(an_event_of_a_known_shape_is_parsed_as_it_would_be_afresh)
{
    static const char *const values[] = {"##",     "-##.##",  "#e##",    "[#,{\"#\":##}]",
                                         "\"}#\"", "\"{##\"", "\"/0#\"", "\"\\u00##\"",
                                         "#.#.#"};
    uint64_t seed = 7;
    struct buffer text = {0};
    for (const struct scanner *const *scanner = scanners_available(); *scanner; scanner++) {
        struct shapes shapes = {0};
        /* Enough rounds to fill the store, and for a name to pass the longest outline. */
        for (int round = 0; round < 30000; round++) {
            text.size = 0;
            buffer_puts(&text, "{\"name\": \"");
            buffer_repeat(&text, "n", round % 3 ? 0 : random_below(&seed, LONGEST_OUTLINE + 9));
            buffer_printf(&text, "\",\n\"ts\":%s,\"args\":{\"device\":%s}},{\"ts\":#}",
                          values[random_below(&seed, COUNT_OF(values))],
                          values[random_below(&seed, COUNT_OF(values))]);
            for (char *p = text.data; (p = memchr(p, '#', text.size - (size_t)(p - text.data)));)
                *p = "000123456789:/"[random_below(&seed, round % 7 ? 12 : 14)];
            text.size -= round % 11 ? 0 : random_below(&seed, 20);
            assert_parsed_alike(*scanner, &shapes, &text);
        }
        assert_int_equal(shapes.by_hash.count > 0, (*scanner)->outline != NULL);
        shapes_free(&shapes);
    }
    buffer_free(&text);
}

TEST(probes_measure_the_run_at_hand)
{
    uint64_t seed = 6;
    char text[TEXT_SIZE + BUFFER_PADDING];
    for (int round = 0; round < 300; round++) {
        fill(text, ANY_BYTES, &seed);
        for (const char *p = text; p <= text + TEXT_SIZE; p++) {
            assert_int_equal(probe_plain(p), MIN(strspn(p, "a0/9: !\x7f"), PROBE_SIZE));
            assert_int_equal(probe_digits(p), MIN(strspn(p, "09"), PROBE_SIZE));
            assert_int_equal(probe_blanks(p), MIN(strspn(p, " "), PROBE_SIZE));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_scanner_skips_and_counts_alike),
        cmocka_unit_test(every_scanner_squeezes_alike),
        cmocka_unit_test(an_event_of_a_known_shape_is_parsed_as_it_would_be_afresh),
        cmocka_unit_test(probes_measure_the_run_at_hand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
