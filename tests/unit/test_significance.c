/* Student's t, against its published critical values. */
#include <math.h>

#include "analyze/significance.h"
#include "unit.h"

TEST(tails_agree_with_the_tables)
{
    static const struct {
        size_t freedom;
        double t, tail;
    } rows[] = {{1, 12.706, 0.025}, {2, 9.925, 0.005},  {3, 2.353, 0.05},     {4, 4.604, 0.005},
                {9, 2.821, 0.01},   {30, 2.042, 0.025}, {1001, 2.581, 0.005}, {7, 0, 0.5}};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_true(fabs(student_tail(rows[i].t, rows[i].freedom) / rows[i].tail - 1) < 0.002);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(tails_agree_with_the_tables)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
