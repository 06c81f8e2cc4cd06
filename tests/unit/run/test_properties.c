/* Promises that hold for any input, tried on seeded random traces. */
#include <zlib.h>

#include "unit.h"

#define EVENTS 6

/* Valid JSON that looks like what the careful path searches for. */
static const char *tricky_value(uint64_t *seed)
{
    return PICK(seed, "\"}, {\\\"ph\\\": \\\"X\\\", \\\"ts\\\": 1}\"",
                "[{\"ph\":\"X\",\"ts\":1},{\"ph\":\"X\",\"ts\":2},0]",
                "{\"ph\":\"X\",\"name\":\"decoy\"}", "\"],\\\"traceName\\\":\"",
                "\"C:\\\\new\\\\\"", "\"a\\nb/\"", "\"caf\xc3\xa9 \xf0\x9f\x98\x80\"", "\"inf\"",
                "[1,5]", "-1.50E+3", "null", "{\"traceEvents\":[]}", "\"\"");
}

struct sample_trace {
    struct buffer text;
    size_t ends[EVENTS]; /* of the events */
    const char *values[EVENTS];
};

static struct sample_trace random_trace(uint64_t *seed)
{
    struct sample_trace sample = {0};
    struct buffer *text = &sample.text;
    const char *space = PICK(seed, "", " ", "\n    ", "\r\n\t");
    bool is_array = random_below(seed, 3) == 0;
    buffer_puts(text, is_array ? "[" : "{\"schemaVersion\": 1, \"traceEvents\": [");
    for (size_t i = 0; i < EVENTS; i++) {
        buffer_printf(text, "%s%s{%s\"ph\":%s\"X\", ", i ? "," : "", space, space, space);
        buffer_puts(
            text,
            PICK(seed, "\"cat\": \"cpu_op\", \"name\": \"aten::mm\"",
                 "\"cat\": \"user_annotation\", \"name\": \"ProfilerStep#1\"",
                 "\"name\": \"enumerate(DataLoader)#.__next__\", \"cat\": \"user_annotation\"",
                 "\"cat\": \"cuda_runtime\", \"name\": \"cudaLaunchKernel\"",
                 "\"cat\": \"kernel\", \"name\": \"gemm\""));
        buffer_printf(text, ", \"pid\": 1, \"tid\": 1, \"ts\": %u", 100 + random_below(seed, 50));
        buffer_printf(text, ", \"dur\": %u", 1 + random_below(seed, 50));
        sample.values[i] = tricky_value(seed);
        buffer_printf(text,
                      ",%s\"args\": {\"External id\": %zu, \"correlation\": 1, \"value\":%s}%s}",
                      space, i + 1, sample.values[i], space);
        sample.ends[i] = text->size;
    }
    buffer_puts(text, is_array ? "]" : "], \"traceName\": \"t\"}");
    return sample;
}

static void damage(struct buffer *text, uint64_t *seed)
{
    for (uint32_t left = 1 + random_below(seed, 4); left > 0; left--) {
        struct slice whole = buffer_slice(text);
        size_t at = 1 + random_below(seed, (uint32_t)whole.size - 1);
        size_t removed = random_below(seed, 4) ? random_below(seed, 2) : random_below(seed, 60);
        struct buffer damaged = {0};
        buffer_add(&damaged, (struct slice){whole.at, at});
        buffer_puts(&damaged,
                    PICK(seed, "", "\"", ",", "\\", "\n", "\xff", "}", "]", "{", "[", "nan", ",5"));
        buffer_add(&damaged, slice_from(whole, MIN(at + removed, whole.size - 1)));
        buffer_free(text);
        *text = damaged;
    }
}

static void assert_keeps_whole_events(const struct sample_trace *sample, struct slice input,
                                      size_t readable)
{
    size_t whole = 0;
    while (whole < EVENTS && sample->ends[whole] <= readable)
        whole++;
    struct result result = run_on(TRACEFIX_REPAIR, input, (struct settings){0});
    assert_int_equal(result.file->shown.events, whole);
    assert_true(whole == 0 ? result.output.size == 0 : is_strict_json(&result.output));
    result_free(&result);
}

TEST(a_trace_cut_at_any_byte_keeps_exactly_its_whole_events)
{
    for (uint64_t round = 0, seed = 7; round < 4; round++) {
        struct sample_trace sample = random_trace(&seed);
        for (size_t size = 0; size <= sample.text.size; size++)
            assert_keeps_whole_events(&sample, (struct slice){sample.text.data, size}, size);
        buffer_free(&sample.text);
    }
}

/* How much zlib gets out of a gzip stream that is cut short. */
static size_t inflatable(struct buffer *packed, size_t size)
{
    Bytef out[4 * KIB];
    z_stream stream = {.next_in = (Bytef *)packed->data,
                       .avail_in = (uInt)size,
                       .next_out = out,
                       .avail_out = sizeof out};
    assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
    assert_int_not_equal(inflate(&stream, Z_SYNC_FLUSH), Z_DATA_ERROR);
    assert_int_equal(inflateEnd(&stream), Z_OK);
    return stream.total_out;
}

TEST(so_does_its_gzip)
{
    for (uint64_t round = 0, seed = 8; round < 8; round++) {
        struct sample_trace sample = random_trace(&seed);
        struct buffer packed = gzip_of(buffer_slice(&sample.text));
        for (size_t size = 0; size <= packed.size; size++)
            assert_keeps_whole_events(&sample, (struct slice){packed.data, size},
                                      inflatable(&packed, size));
        buffer_free(&packed);
        buffer_free(&sample.text);
    }
}

TEST(nothing_depends_on_the_size_of_a_read_or_on_threads)
{
    for (uint64_t round = 0, seed = 9; round < 40; round++) {
        struct sample_trace sample = random_trace(&seed);
        if (round % 4 > 0)
            damage(&sample.text, &seed);
        struct slice input = buffer_slice(&sample.text);
        struct result expected = run_on(TRACEFIX_REPAIR, input, (struct settings){0});
        for (size_t size = 1; size <= 31 + 9; size++) {
            /* From about 100 bytes on, blocks hold guesses at where an event starts. */
            struct settings settings = {size % 4 ? NULL : "jobs=3",
                                        size <= 31 ? size : 41 * (size - 31)};
            struct result result = run_on(TRACEFIX_REPAIR, input, settings);
            assert_string_equal(buffer_text(&result.output), buffer_text(&expected.output));
            assert_true(same_findings(&result, &expected));
            result_free(&result);
        }
        result_free(&expected);
        buffer_free(&sample.text);
    }
}

TEST(a_repair_writes_strict_json_that_a_second_leaves_alone)
{
    for (uint64_t round = 0, seed = 10; round < 1500; round++) {
        struct sample_trace sample = random_trace(&seed);
        damage(&sample.text, &seed);
        struct settings settings = {PICK(&seed, "for=tensorboard", "for=perfetto", "for=hta",
                                         "for=tensorboard infer-steps")};
        struct result first = run_on(TRACEFIX_REPAIR, buffer_slice(&sample.text), settings);
        struct result second = run_on(TRACEFIX_REPAIR, buffer_slice(&first.output), settings);
        assert_true(!first.file->usable || is_strict_json(&first.output));
        assert_string_equal(buffer_text(&second.output), buffer_text(&first.output));
        result_free(&first);
        result_free(&second);
        buffer_free(&sample.text);
    }
}

TEST(valid_json_is_never_recovered_into_something_else)
{
    for (uint64_t round = 0, seed = 11; round < 300; round++) {
        struct sample_trace sample = random_trace(&seed);
        struct result result = run_on(TRACEFIX_REPAIR, buffer_slice(&sample.text),
                                      (struct settings){.block_size = 50 + round});
        assert_int_equal(result.file->shown.events, EVENTS);
        for (enum rule rule = RULE_GZIP_DAMAGED; rule <= RULE_BAD_COMMA; rule++)
            assert_int_equal(count_of(&result, rule), 0);
        const char *rest = buffer_text(&result.output);
        for (size_t i = 0; i < EVENTS; i++) {
            rest = strstr(rest, "\"value\":");
            assert_non_null(rest);
            rest += strlen("\"value\":");
            assert_memory_equal(rest, sample.values[i], strlen(sample.values[i]));
        }
        result_free(&result);
        buffer_free(&sample.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trace_cut_at_any_byte_keeps_exactly_its_whole_events),
        cmocka_unit_test(so_does_its_gzip),
        cmocka_unit_test(nothing_depends_on_the_size_of_a_read_or_on_threads),
        cmocka_unit_test(a_repair_writes_strict_json_that_a_second_leaves_alone),
        cmocka_unit_test(valid_json_is_never_recovered_into_something_else),

    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
