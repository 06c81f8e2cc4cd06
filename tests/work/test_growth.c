/*
 * Work grows in step with the input. The library under this test is compiled to call
 * __sanitizer_cov_trace_pc() in each basic block, so work is counted and no clock is read.
 */
#include "../unit/unit.h"

#include "base/text.h"
#include "formats/xplane/xspace.h"

/* From an input to one so many times as large, work may grow by the same and a quarter more. */
#define FACTOR 4

static uint64_t blocks;

/* The compiler chooses the name.
 * NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __sanitizer_cov_trace_pc(void);
void __sanitizer_cov_trace_pc(void)
{
    blocks++;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

typedef void write_input(struct buffer *out, size_t count, const char *piece);

static uint64_t work_of(enum tracefix_command command, const char *options, write_input *write,
                        size_t count, const char *piece)
{
    struct buffer input = {0};
    write(&input, count, piece);
    blocks = 0;
    struct result result = run_on(command, buffer_slice(&input), (struct settings){options});
    result_free(&result);
    buffer_free(&input);
    return blocks;
}

static bool is_linear(enum tracefix_command command, const char *options, write_input *write,
                      size_t count, const char *piece)
{
    uint64_t small = work_of(command, options, write, count, piece);
    assert_true(small > count);
    return work_of(command, options, write, FACTOR * count, piece) <= small * (FACTOR + 1);
}

static void write_damage(struct buffer *out, size_t count, const char *piece)
{
    buffer_puts(out, "{\"traceEvents\": [{\"ph\": \"X\", \"name\": \"a\", \"ts\": 1, \"dur\": 1},");
    buffer_repeat(out, piece, count);
}

TEST(recovery_from_any_repeated_damage)
{
    static const char *const tokens[] = {"{\"ph\": \"X\", \"ts\": 1",
                                         ", \"name\": \"a",
                                         ", \"args\": {",
                                         "\"a\": ",
                                         "\"",
                                         "\\",
                                         "{",
                                         "}",
                                         "[",
                                         "]",
                                         ",",
                                         "},",
                                         "\n",
                                         " ",
                                         "1",
                                         "nan",
                                         "\xff",
                                         "\"traceEvents\": ["};
    for (uint64_t round = 0, seed = 12; round < 150; round++) {
        struct buffer piece = {0};
        for (uint32_t left = 1 + random_below(&seed, 6); left > 0; left--)
            buffer_puts(&piece, tokens[random_below(&seed, COUNT_OF(tokens))]);
        const char *text = buffer_text(&piece);
        /* A bounded search looks quadratic until the input has outgrown its bound. */
        if (!is_linear(TRACEFIX_CHECK, NULL, write_damage, 8 * KIB / piece.size, text) &&
            !is_linear(TRACEFIX_CHECK, NULL, write_damage, 96 * KIB / piece.size, text))
            fail_msg("recovery is not linear for %s", text);
        buffer_free(&piece);
    }
}

/* Each span starts a microsecond after the one before, and so overlaps all the others. */
static void write_overlaps(struct buffer *out, size_t count, const char *piece)
{
    for (size_t i = 0; i < count; i++)
        buffer_printf(out,
                      "%s{\"ph\":\"X\",\"pid\":1,\"tid\":1,\"ts\":%zu,\"dur\":%zu,%s%zu\",\"args\":"
                      "{\"correlation\":%zu}},"
                      "{\"ph\":\"X\",\"pid\":0,\"tid\":7,\"ts\":%zu,\"dur\":1,\"cat\":\"kernel\","
                      "\"name\":\"k\",\"args\":{\"correlation\":%zu}}",
                      i > 0 ? "," : "[", i, count, piece, i, i, 2 * i, i);
    buffer_putc(out, ']');
}

TEST(spans_that_all_overlap)
{
    static const char *const pieces[] = {
        "\"cat\":\"cpu_op\",\"name\":\"ProfilerStep#",
        "\"cat\":\"cpu_op\",\"name\":\"aten::", "\"cat\":\"user_annotation\",\"name\":\"gloo:",
        "\"cat\":\"python_function\",\"name\":\"a.py(1): f",
        "\"cat\":\"cuda_runtime\",\"name\":\"cudaLaunchKernel"};
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        assert_true(is_linear(TRACEFIX_SUMMARY, NULL, write_overlaps, 2000, pieces[i]));
        assert_true(is_linear(TRACEFIX_REPAIR, "for=perfetto", write_overlaps, 2000, pieces[i]));
    }
}

/* Beside one long step, each thread has an operator in the first half and one in the second. */
static void write_threads(struct buffer *out, size_t count, const char *piece)
{
    const char *event = "{\"ph\":\"X\",\"cat\":\"cpu_op\",\"pid\":1";
    buffer_printf(out, "[%s,\"tid\":1,\"name\":\"ProfilerStep#1\",\"ts\":0,\"dur\":%zu}", event,
                  20 * count);
    for (size_t i = 0; i < 2 * count; i++)
        buffer_printf(out, ",%s,\"tid\":%zu,\"name\":\"%s\",\"ts\":%zu,\"dur\":5}", event,
                      2 + i % count, piece, 10 * i);
    buffer_putc(out, ']');
}

TEST(many_threads_beside_the_loop)
{
    assert_true(is_linear(TRACEFIX_SUMMARY, NULL, write_threads, 2000, "aten::mm"));
}

/* Twenty events, whose arguments are nested `count` deep. */
static void write_nested(struct buffer *out, size_t count, const char *piece)
{
    for (size_t i = 0; i < 20; i++) {
        buffer_printf(out,
                      "%s{\"ph\":\"X\",\"pid\":1,\"tid\":1,\"ts\":%zu,\"dur\":1,\"name\":\"f\","
                      "\"args\":{\"a\":",
                      i > 0 ? "," : "[", i);
        buffer_repeat(out, piece, count);
        buffer_puts(out, "1");
        buffer_repeat(out, piece[0] == '[' ? "]" : "}", count);
        buffer_puts(out, "}}");
    }
    buffer_putc(out, ']');
}

static void write_header_text(struct buffer *out, size_t count, const char *piece)
{
    buffer_puts(out, "{\"traceEvents\":[],\"a\":\"");
    buffer_repeat(out, piece, count);
    buffer_puts(out, "\"}");
}

TEST(the_search_for_what_is_private)
{
    static const char *const levels[] = {"[", "[\"a\",", "{\"value\":"};
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        assert_true(is_linear(TRACEFIX_REPAIR, "redact", write_nested, 120, levels[i]));
    static const char *const near_misses[] = {"a.b_",
                                              "token=[",
                                              "token=1,",
                                              "('password', '",
                                              "a://b:",
                                              "token:\\n ",
                                              "name='",
                                              "-u ",
                                              ("a_hf"
                                               "_aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa_")};
    for (size_t i = 0; i < COUNT_OF(near_misses); i++)
        assert_true(is_linear(TRACEFIX_CHECK, NULL, write_header_text, 2000, near_misses[i]));
}

/* Kernels of one short name, the first of which has as many arguments as there are kernels. */
static void write_namesakes(struct buffer *out, size_t count, const char *piece)
{
    for (size_t i = 0; i < count; i++) {
        buffer_printf(out,
                      "%s{\"ph\":\"X\",\"pid\":0,\"tid\":7,\"ts\":%zu,\"dur\":1,\"cat\":\"kernel\","
                      "\"name\":\"void gemm<",
                      i > 0 ? "," : "[", 2 * i);
        buffer_repeat(out, piece, i == 0 ? count : 1);
        buffer_printf(out, "tile%zu>()\"}", i);
    }
    buffer_putc(out, ']');
}

TEST(a_huge_symbol_among_its_namesakes)
{
    assert_true(is_linear(TRACEFIX_SUMMARY, NULL, write_namesakes, 1000, "1, "));
}

static void put_message(struct buffer *out, uint32_t number, struct buffer *inner)
{
    proto_put_bytes(out, number, buffer_slice(inner));
    buffer_free(inner);
}

/* Devices with one event each, on a line that has the piece for its name. */
static void write_planes(struct buffer *out, size_t count, const char *piece)
{
    for (size_t i = 0; i < count; i++) {
        struct buffer event = {0};
        struct buffer line = {0};
        struct buffer plane = {0};
        proto_put_varint(&event, EVENT_OFFSET, i * 2000000);
        proto_put_varint(&event, EVENT_DURATION, 1000000);
        proto_put_bytes(&line, LINE_NAME, slice_of(piece));
        put_message(&line, LINE_EVENT, &event);
        proto_put_bytes(&plane, PLANE_NAME, slice_of(format_short("/device:GPU:%zu", i).text));
        put_message(&plane, PLANE_LINE, &line);
        put_message(out, SPACE_PLANE, &plane);
    }
}

TEST(many_device_planes)
{
    assert_true(is_linear(TRACEFIX_SUMMARY, NULL, write_planes, 1000, "Stream #1"));
    assert_true(is_linear(TRACEFIX_SUMMARY, NULL, write_planes, 1000, "Steps"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recovery_from_any_repeated_damage),
        cmocka_unit_test(spans_that_all_overlap),
        cmocka_unit_test(many_threads_beside_the_loop),
        cmocka_unit_test(the_search_for_what_is_private),
        cmocka_unit_test(a_huge_symbol_among_its_namesakes),
        cmocka_unit_test(many_device_planes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
