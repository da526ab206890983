#include "tests/unit/service/fake_cluster.h"

static fake_pod *pod;

static void set_up(void)
{
    start_fake_cluster();
    add_node("n");
    pod = add_pod((fake_pod){ "p", 2, .needs_nvlink = true });
}

TestSuite(service_bind, .init = set_up, .fini = stop_fake_cluster);

Test(service_bind, a_filtered_pod_needs_one_call_even_before_the_watch_has_it)
{
    cr_assert(passes(pod, "n"));
    EXPECT_TEXT(bind_pod(pod, "n"), "0,1");
    EXPECT_TEXT(pod->annotated_gpus, "0,1");
    EXPECT_TEXT(bind_pod(pod, "n"), "0,1");
    EXPECT_TEXT(bind_pod(pod, "other"), "the pod is already bound to n");
    EXPECT_TEXT(take_calls(), "bind p");
    cr_assert_eq(free_gpus(), 2);
}

Test(service_bind, a_pod_that_snugd_has_never_seen_is_read_first)
{
    EXPECT_TEXT(bind_pod(pod, "n"), "0,1");
    EXPECT_TEXT(take_calls(), "get p, bind p");
}

Test(service_bind, a_pod_that_has_gone_takes_nothing)
{
    cr_assert(passes(pod, "n"));
    remove_pod(pod);
    EXPECT_TEXT(bind_pod(pod, "n"), "status 404");
    cr_assert_eq(free_gpus(), 4);
}

Test(service_bind, a_pod_that_changed_since_its_filter_is_judged_again)
{
    cr_assert(passes(pod, "n"));
    pod->gpus = 4;
    touch(pod);
    cr_assert_not_null(strstr(bind_pod(pod, "n"), "nvlink"));
    EXPECT_TEXT(take_calls(), "bind p, get p");
    cr_assert_eq(free_gpus(), 4);
}

Test(service_bind, at_most_four_bindings_are_sent)
{
    catch_up();
    refuse("bind p", 409, ALWAYS);
    EXPECT_TEXT(bind_pod(pod, "n"), "status 409");
    EXPECT_TEXT(take_calls(), "bind p, get p, bind p, get p, bind p, get p, bind p, get p");
    cr_assert_eq(free_gpus(), 4);
}

Test(service_bind, a_rejection_frees_the_gpus_without_a_fence)
{
    catch_up();
    refuse("bind p", 403, 1);
    EXPECT_TEXT(bind_pod(pod, "n"), "status 403");
    EXPECT_TEXT(take_calls(), "bind p");
    cr_assert_eq(free_gpus(), 4);
}

Test(service_bind, a_binding_whose_reply_is_lost_has_succeeded)
{
    catch_up();
    lose_reply("bind p");
    EXPECT_TEXT(bind_pod(pod, "n"), "0,1");
    EXPECT_TEXT(take_calls(), "bind p, fence p");
    cr_assert_eq(free_gpus(), 2);
}

Test(service_bind, a_binding_that_did_not_commit_is_sent_again_after_a_fence)
{
    catch_up();
    refuse("bind p", 500, 1);
    EXPECT_TEXT(bind_pod(pod, "n"), "0,1");
    EXPECT_TEXT(take_calls(), "bind p, fence p, bind p");
}

Test(service_bind, gpus_stay_taken_for_as_long_as_the_fence_fails)
{
    catch_up();
    refuse("bind p", NO_REPLY, 1);
    refuse("fence p", 503, ALWAYS);
    EXPECT_TEXT(bind_pod(pod, "n"), "status 0");
    take_calls();
    pass_time(1000);
    EXPECT_TEXT(take_calls(), "fence p, fence p");
    pass_time(120000);
    cr_assert_eq(free_gpus(), 2);
    refuse("fence p", 0, 0);
    pass_time(500);
    cr_assert_eq(free_gpus(), 4);
}

static void take_sixteen_seconds(void)
{
    freeze_for(16000);
}

Test(service_bind, no_binding_is_sent_after_fifteen_seconds)
{
    before("get p", take_sixteen_seconds);
    EXPECT_TEXT(bind_pod(pod, "n"), "timed out waiting for the API server");
    EXPECT_TEXT(take_calls(), "get p");
    cr_assert_eq(free_gpus(), 4);
}

static const char *second_result;

static void bind_again(void)
{
    start_bind(pod, "n", &second_result);
}

Test(service_bind, a_second_bind_of_the_pod_waits_for_the_first)
{
    catch_up();
    before("bind p", bind_again);
    EXPECT_TEXT(bind_pod(pod, "n"), "0,1");
    EXPECT_TEXT(second_result, "0,1");
    EXPECT_TEXT(take_calls(), "bind p");
}

static void bind_another(void)
{
    start_bind(&(fake_pod){ "q" }, "n", &second_result);
}

Test(service_bind, gpus_are_taken_while_the_binding_is_in_flight)
{
    add_pod((fake_pod){ "q", 2, .needs_nvlink = true });
    catch_up();
    before("bind p", bind_another);
    EXPECT_TEXT(bind_pod(pod, "n"), "0,1");
    EXPECT_TEXT(second_result, "2,3");
}

Test(service_bind, a_bound_pod_that_the_watch_never_shows_is_asked_after)
{
    set_watch_running(false);
    EXPECT_TEXT(bind_pod(pod, "n"), "0,1");
    remove_pod(pod);
    take_calls();
    pass_time(29900);
    cr_assert_eq(free_gpus(), 2);
    pass_time(100);
    EXPECT_TEXT(take_calls(), "get p");
    cr_assert_eq(free_gpus(), 4);
}

Test(service_bind, a_reservation_lasts_five_seconds)
{
    cr_assert(passes(pod, "n"));
    pass_time(4900);
    cr_assert_eq(free_gpus(), 2);
    pass_time(100);
    cr_assert_eq(free_gpus(), 4);
}
