#include "server/system/clock.h"
#include "tests/unit/service/fake_cluster.h"

static fake_pod *pod;

static void set_up(void)
{
    start_fake_cluster();
    add_node("n");
    pod = add_pod((fake_pod){ "p", 2, 100, .needs_nvlink = true });
    catch_up();
    atomic_store(&service.taken_over, 0);
}

TestSuite(service_takeover, .init = set_up, .fini = stop_fake_cluster);

static bool leads(void)
{
    return snug_leading_term(&service) != 0;
}

static int64_t time_to_take_over(void)
{
    const int64_t began = snug_monotonic_ms();
    take_over();
    return snug_monotonic_ms() - began;
}

static void bind_behind_the_watch(fake_pod *which)
{
    which->node = "n";
    which->annotated_gpus = "2,3";
    touch(which);
}

Test(service_takeover, fences_only_pending_gpu_pods)
{
    add_pod((fake_pod){ "cpu-only" });
    add_holder("bound", "n", "0", 0);
    catch_up();
    take_over();
    EXPECT_TEXT(take_calls(), "fence p");
    cr_assert(leads());
}

Test(service_takeover, fences_the_pods_on_held_gpus)
{
    add_holder("victim", "n", "0", 0);
    add_holder("bystander", "n", "2", 0);
    pod->hold = "0,1@n";
    touch(pod);
    catch_up();
    take_over();
    const char *calls = take_calls();
    cr_assert(strstr(calls, "fence victim") && !strstr(calls, "bystander"), "%s", calls);
}

Test(service_takeover, takes_the_gpus_of_a_pod_that_turns_out_bound)
{
    bind_behind_the_watch(pod);
    take_over();
    cr_assert_eq(free_gpus(), 2);
}

Test(service_takeover, a_lone_snugd_stops_fencing_after_65_seconds)
{
    refuse("fence p", 503, ALWAYS);
    cr_assert_eq(time_to_take_over(), 65500);
    cr_assert(leads());
}

Test(service_takeover, a_replica_goes_on_after_65_seconds_if_the_fence_is_denied)
{
    become_replica();
    on_sleep(poll_lease);
    refuse("fence p", 403, ALWAYS);
    cr_assert_eq(time_to_take_over(), 65500);
    cr_assert(leads());
}

Test(service_takeover, any_other_failure_holds_a_replica_up_for_as_long_as_it_lasts)
{
    become_replica();
    on_sleep(poll_lease);
    refuse("fence p", 503, 300);
    cr_assert_eq(time_to_take_over(), 150000);
    cr_assert(leads());
}

Test(service_takeover, ends_with_the_term)
{
    become_replica();
    refuse("fence p", 503, ALWAYS);
    cr_assert_eq(time_to_take_over(), 6000);
    poll_lease();
    cr_assert_neq(snug_held_term(&service), 0);
    cr_assert_not(leads());
}

Test(service_takeover, a_watch_that_stands_still_is_overtaken_by_a_list)
{
    become_replica();
    set_watch_running(false);
    bind_behind_the_watch(add_pod((fake_pod){ "unseen-bound", 2 }));
    add_pod((fake_pod){ "unseen-pending", 1 });
    refuse("list", 503, 1);
    take_over();
    cr_assert_eq(relists(), 1);
    EXPECT_TEXT(take_calls(), "list, list, fence p, fence unseen-pending");
    cr_assert_eq(free_gpus(), 2);
    cr_assert(leads());
}

Test(service_takeover, a_leader_reads_the_lease_before_each_binding)
{
    become_replica();
    take_over();
    cr_assert_eq(relists(), 0);
    take_calls();
    set_lease_holder("another");
    EXPECT_TEXT(bind_pod(pod, "n"), "this snugd is no longer the leader");
    EXPECT_TEXT(take_calls(), "get lease");
    cr_assert_eq(free_gpus(), 4);
}

static void lose_and_regain_the_lease(void)
{
    set_lease_holder("another");
    poll_lease();
    set_lease_holder("");
    poll_lease();
}

Test(service_takeover, gpus_picked_in_one_term_are_not_bound_in_the_next)
{
    become_replica();
    take_over();
    before("get lease", lose_and_regain_the_lease);
    EXPECT_TEXT(bind_pod(pod, "n"), "this snugd is no longer the leader");
    cr_assert_eq(snug_held_term(&service), 2);
    cr_assert_null(pod->node);
}

Test(service_takeover, a_leader_that_cannot_renew_steps_down_and_later_resumes)
{
    become_replica();
    take_over();
    freeze_for(5999);
    cr_assert(leads());
    freeze_for(1);
    cr_assert_not(leads());
    poll_lease();
    cr_assert(leads());
}

Test(service_takeover, a_lease_is_taken_once_it_has_been_seen_unchanged_for_its_duration)
{
    set_lease_holder("another");
    become_replica();
    freeze_for(7000);
    set_lease_holder("another");
    poll_lease();
    freeze_for(7999);
    poll_lease();
    cr_assert_eq(snug_held_term(&service), 0);
    freeze_for(1);
    poll_lease();
    cr_assert_eq(snug_held_term(&service), 1);
}
