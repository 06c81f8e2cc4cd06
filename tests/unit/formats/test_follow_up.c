/* A second repair changes nothing, also where several faults meet in a few events. */
#include "tangled.h"
#include "unit.h"

/* TRACEFIX_ROUNDS asks for more. */
#define ROUNDS 3000

/* No fix writes these categories, or a second --drop would take out what it wrote. */
static const char *pick_options(uint64_t *seed)
{
    return PICK(seed, "", "rank=3", "infer-steps", "steps=3-4", "steps=4 drop=ac2g",
                "drop=cuda_runtime", "drop=python_function,fwdbwd",
                "infer-steps steps=0 drop=gpu_memcpy");
}

TEST(a_second_repair_leaves_alone_events_in_which_several_faults_meet)
{
    const char *asked = getenv("TRACEFIX_ROUNDS");
    uint64_t rounds = asked ? strtoull(asked, NULL, 10) : ROUNDS;
    for (uint64_t round = 0, seed = 12; round < rounds; round++) {
        struct buffer text = tangled_trace(&seed);
        const char *target = PICK(&seed, "tensorboard", "perfetto", "hta");
        struct short_string options = format_short("%s for=%s", pick_options(&seed), target);
        struct settings settings = {options.text + (options.text[0] == ' '), 4 * KIB};
        struct result first = run_on(TRACEFIX_REPAIR, buffer_slice(&text), settings);
        struct result second = run_on(TRACEFIX_REPAIR, buffer_slice(&first.output), settings);
        if (!slice_equal(buffer_slice(&second.output), buffer_slice(&first.output)))
            print_error("%s\n%s\n", settings.options, buffer_text(&text));
        assert_null(first.file->failure);
        assert_string_equal(buffer_text(&second.output), buffer_text(&first.output));
        result_free(&first);
        result_free(&second);
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_repair_leaves_alone_events_in_which_several_faults_meet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
