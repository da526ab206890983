#include "scheduler/base/rough.h"

#include <criterion/criterion.h>

#include "tests/unit/random.h"

Test(rough, small_amounts_are_exact_and_negative_ones_alike)
{
    for (int amount = -1; amount <= 256; amount++)
        cr_assert_eq(snug_roughly(amount), amount);
    cr_assert_eq(snug_roughly(INT64_MIN), -1);
}

Test(rough, no_step_is_skipped_at_a_power_of_two)
{
    for (int bits = 1; bits < 63; bits++) {
        const int64_t power = INT64_C(1) << bits;
        cr_assert_eq(snug_roughly(power), snug_roughly(power - 1) + 1, "2^%d", bits);
    }
    cr_assert_gt(snug_roughly(INT64_MAX), snug_roughly(INT64_C(1) << 62));
}

Test(rough, keeps_the_order_and_tells_a_hundredth_apart)
{
    test_random random = { 1 };
    for (unsigned i = 0; i < 10000; i++) {
        const int64_t amount = (int64_t)(random_bits(&random) >> random_between(&random, 2, 63));
        const int64_t more = amount + (amount >> random_below(&random, 20));
        cr_assert_leq(snug_roughly(amount), snug_roughly(more));
        cr_assert_lt(snug_roughly(amount), snug_roughly(amount + amount / 100 + 1));
    }
}
