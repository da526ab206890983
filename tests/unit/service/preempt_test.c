#include "server/system/clock.h"
#include "tests/unit/service/fake_cluster.h"

static fake_pod *holders[4], *first;

static void set_up(void)
{
    static const char *const names[] = { "h0", "h1", "h2", "h3" };
    start_fake_cluster();
    add_node("n");
    for (int i = 0; i < 4; i++)
        holders[i] = add_holder(names[i], "n", names[i] + 1, i + 1);
    first = add_pod((fake_pod){ "first", 2, 100, .needs_nvlink = true });
    catch_up();
}

TestSuite(service_preempt, .init = set_up, .fini = stop_fake_cluster);

static void nominate(const char *node)
{
    first->nominated = node;
    touch(first);
}

/* What kube-scheduler does with the reply "h1 h0". The grace period is ten seconds. */
static void carry_out(void)
{
    for (int i = 0; i < 2; i++) {
        holders[i]->deleted_at = snug_wall_seconds() + 10;
        touch(holders[i]);
    }
    nominate("n");
    catch_up();
}

Test(service_preempt, the_next_answer_waits_until_the_last_has_taken_effect)
{
    const fake_pod *second = add_pod((fake_pod){ "second", 2, 100, .needs_nvlink = true });
    EXPECT_TEXT(preempt(first, "n"), "h1 h0 ");
    on_sleep(carry_out);
    const int64_t began = snug_monotonic_ms();
    cr_assert_not_null(strstr(preempt(second, "n"), "h3 h2 "));
    cr_assert_lt(snug_monotonic_ms() - began, 10);
}

Test(service_preempt, but_for_two_seconds_at_most)
{
    EXPECT_TEXT(preempt(first, "n"), "h1 h0 ");
    const int64_t began = snug_monotonic_ms();
    EXPECT_TEXT(preempt(first, "n"), "h1 h0 ");
    cr_assert_eq(snug_monotonic_ms() - began, 2000);
}

Test(service_preempt, a_dropped_nomination_keeps_its_room_for_twelve_seconds)
{
    carry_out();
    remove_pod(holders[0]);
    remove_pod(holders[1]);
    nominate(NULL);
    catch_up();
    pass_time(11900);
    cr_assert_eq(free_gpus(), 0);
    pass_time(100);
    cr_assert_eq(free_gpus(), 2);
}

Test(service_preempt, a_pod_that_is_told_to_wait_is_woken_when_its_victims_are_stuck)
{
    carry_out();
    nominate(NULL);
    catch_up();
    preempt(first, "n");
    pass_time(38000);
    EXPECT_TEXT(take_calls(), "");
    pass_time(10000);
    EXPECT_TEXT(take_calls(), "fence first");
}

Test(service_preempt, a_nomination_is_cleared_once_for_each_stuck_pod)
{
    carry_out();
    remove_pod(holders[1]);
    pass_time(38000);
    EXPECT_TEXT(take_calls(), "");
    pass_time(5000);
    EXPECT_TEXT(take_calls(), "unnominate first, fence first");
    EXPECT_TEXT(take_events(), "NominationCleared first");
    pass_time(SNUG_FORGET_AFTER_MS + 1000);
    nominate("n");
    pass_time(5000);
    EXPECT_TEXT(take_calls(), "");
}

Test(service_preempt, and_once_more_after_snugd_has_named_other_victims_there)
{
    carry_out();
    remove_pod(holders[1]);
    pass_time(43000);
    EXPECT_TEXT(take_calls(), "unnominate first, fence first");

    EXPECT_TEXT(preempt(first, "n"), "h3 h2 ");
    remove_pod(holders[2]);
    remove_pod(holders[3]);
    nominate("n");
    add_holder("senior", "n", "2", 1000);
    pass_time(5000);
    EXPECT_TEXT(take_calls(), "unnominate first, fence first");
}

Test(service_preempt, a_nomination_stays_if_the_pod_fits_beside_the_stuck_pod)
{
    carry_out();
    remove_pod(holders[2]);
    remove_pod(holders[3]);
    pass_time(60000);
    EXPECT_TEXT(take_calls(), "");
}

Test(service_preempt, clearing_a_nomination_is_retried_after_ten_seconds)
{
    carry_out();
    refuse("unnominate first", 500, 1);
    pass_time(49000);
    EXPECT_TEXT(take_calls(), "unnominate first");
    pass_time(3000);
    EXPECT_TEXT(take_calls(), "unnominate first, fence first");
}
