/* What the names of events and files mean. */
#include "import/file_names.h"
#include "model/kind.h"
#include "unit.h"

TEST(only_true_synonyms_of_a_collective_are_known)
{
    static const char *const synonyms[][2] = {
        {"nccl:all_reduce", "all_reduce"},
        {"nccl:_all_gather_base", "all_gather"},
        {"nccl:all_gather_into_tensor_coalesced", "all_gather"},
        {"nccl:_reduce_scatter_base", "reduce_scatter"},
        {"nccl:_broadcast_oop", "broadcast"},
        {"gloo:sparse_all_reduce", "all_reduce"},
    };
    static const char *const others[] = {"nccl:all_to_all", "nccl:send 0->1", "nccl:coalesced",
                                         "gloo:barrier", "nccl:gather"};
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        assert_string_equal(collective_of(slice_of(synonyms[i][0])), synonyms[i][1]);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_null(collective_of(slice_of(others[i])));
}

TEST(launches_of_every_vendor)
{
    assert_true(is_launch_name(slice_of("cuLaunchKernelEx")));
    assert_true(is_launch_name(slice_of("hipExtModuleLaunchKernel")));
    assert_true(is_launch_name(slice_of("cudaGraphLaunch")));
    assert_false(is_launch_name(slice_of("cudaLaunchHostFunc")));
}

TEST(a_rank_in_a_file_name)
{
    assert_int_equal(name_rank("rank3.json"), 3);
    assert_int_equal(name_rank("job.RANK-12.json"), 12);
    assert_int_equal(name_rank("ranked_rank_7"), 7);
    assert_int_equal(name_rank("frank3.json"), -1);
}

TEST(stems_and_spans)
{
    assert_true(slice_is(name_stem("w.17.PT.trace.json.gz.tmp"), "w.17"));
    assert_true(slice_is(name_stem("host.a.xplane.pb"), "host.a"));
    assert_true(slice_is(stem_span(slice_of("w.17")), "17"));
    assert_int_equal(stem_span(slice_of("w17")).size, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_true_synonyms_of_a_collective_are_known),
        cmocka_unit_test(launches_of_every_vendor),
        cmocka_unit_test(a_rank_in_a_file_name),
        cmocka_unit_test(stems_and_spans),

    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
