#include "tests/unit/service/fake_cluster.h"

static fake_pod *holder, *pod;

/* The pod has been refused on n, the only node that its scheduler asked about. */
static void set_up(void)
{
    start_fake_cluster();
    add_node("n");
    add_node("other");
    holder = add_holder("holder", "n", "0", 0);
    pod = add_pod((fake_pod){ "p", 4 });
    catch_up();
    cr_assert_not(passes(pod, "n"));
}

TestSuite(service_waker, .init = set_up, .fini = stop_fake_cluster);

static size_t tracked_count(void)
{
    SNUG_TRACKED_LOCK(&service, pods);
    return snug_table_count(&pods->by_key);
}

Test(service_waker, wakes_once_when_a_node_that_was_asked_about_has_room)
{
    touch(holder);
    pass_time(10000);
    EXPECT_TEXT(take_calls(), "");
    remove_pod(holder);
    pass_time(10000);
    EXPECT_TEXT(take_calls(), "fence p");
}

Test(service_waker, a_node_that_snugd_meets_later_may_have_been_asked_about)
{
    add_node("new");
    pass_time(50);
    EXPECT_TEXT(take_calls(), "fence p");
}

Test(service_waker, an_expired_reservation_wakes_the_pod_that_it_kept_out)
{
    cr_assert(passes(add_pod((fake_pod){ "abandoned", 4 }), "other"));
    cr_assert_not(passes(pod, "other"));
    pass_time(4950);
    EXPECT_TEXT(take_calls(), "");
    pass_time(50);
    EXPECT_TEXT(take_calls(), "fence p");
    cr_assert(passes(pod, "other"));
}

Test(service_waker, a_pod_that_has_passed_since_is_not_woken)
{
    cr_assert(passes(pod, "other"));
    remove_pod(holder);
    pass_time(10000);
    EXPECT_TEXT(take_calls(), "");
}

Test(service_waker, a_wake_that_fails_is_sent_again_after_a_pause)
{
    refuse("fence p", 500, 1);
    remove_pod(holder);
    pass_time(500);
    EXPECT_TEXT(take_calls(), "fence p");
    pass_time(10000);
    EXPECT_TEXT(take_calls(), "fence p");
}

Test(service_waker, a_bind_that_comes_to_nothing_leaves_the_pod_to_be_woken)
{
    refuse("bind p", 403, 1);
    EXPECT_TEXT(bind_pod(pod, "other"), "status 403");
    remove_pod(holder);
    pass_time(50);
    EXPECT_TEXT(take_calls(), "bind p, fence p");
}

Test(service_waker, the_oldest_of_too_many_pods_gives_way_unless_room_is_being_made_for_it)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_TRACKED_LOCK(&service, pods);
    cr_assert(snug_tracked_pod_apply(pods, snug_tracked_find(pods, "p"), SNUG_HOLD_SEEN));
    for (int i = 0; i < 50000; i++) {
        snug_tracked_pod *added;
        if (snug_tracked_open(pods, snug_arena_printf(&arena, "%d", i), &added) != SNUG_OK)
            cr_assert_fail();
    }
    cr_assert(snug_tracked_find(pods, "p") && snug_tracked_find(pods, "1"));
    cr_assert_null(snug_tracked_find(pods, "0"));
}

Test(service_waker, a_bound_pod_is_forgotten)
{
    cr_assert_eq(tracked_count(), 1);
    EXPECT_TEXT(bind_pod(pod, "other"), "0,1,2,3");
    pass_time(50);
    cr_assert_eq(tracked_count(), 0);
}

Test(service_waker, a_pod_that_is_not_filtered_for_six_minutes_is_forgotten)
{
    freeze_for(SNUG_FORGET_AFTER_MS - 50);
    pass_time(50);
    cr_assert_eq(tracked_count(), 1);
    pass_time(50);
    cr_assert_eq(tracked_count(), 0);
}
