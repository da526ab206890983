#include <stdio.h>

#include "server/system/clock.h"
#include "tests/unit/service/fake_cluster.h"

/* What it takes to evict one pod. */
#define EVICTION "try-evict cheap, get cheap, get urgent, evict cheap"

static fake_pod *cheap, *urgent;

/* GPUs 1 and 3 are free, and not linked. */
static void set_up(void)
{
    start_fake_cluster();
    add_node("n");
    cheap = add_holder("cheap", "n", "0", 10);
    add_holder("dear", "n", "2", 50);
    urgent = add_pod((fake_pod){ "urgent", 2, 100, .needs_nvlink = true });
    catch_up();
}

TestSuite(service_eviction, .init = set_up, .fini = stop_fake_cluster);

/* With no GPU free, which is where kube-scheduler preempts. */
static void add_full_node(int priority)
{
    static const char *const names[] = { "f0", "f1", "f2", "f3" };
    add_node("full");
    for (int i = 0; i < 4; i++)
        add_holder(names[i], "full", names[i] + 1, priority + i);
    catch_up();
}

static void evict_for_urgent(void)
{
    cr_assert_not(passes(urgent, "n"));
    pass_time(300);
    EXPECT_TEXT(take_calls(), "hold urgent, " EVICTION);
}

Test(service_eviction, holds_then_evicts_then_wakes_the_pod)
{
    evict_for_urgent();
    EXPECT_TEXT(urgent->hold, "0,1@n");
    EXPECT_TEXT(take_events(), "EvictedForLinks cheap, FreeingLinkedGpus urgent");
    pass_time(100000);
    EXPECT_TEXT(take_calls(), "");
    remove_pod(cheap);
    pass_time(50);
    EXPECT_TEXT(take_calls(), "fence urgent");
    cr_assert_not(passes(add_pod((fake_pod){ "equal", 2, 100, .needs_nvlink = true }), "n"));
    EXPECT_TEXT(bind_pod(urgent, "n"), "0,1");
}

Test(service_eviction, without_the_flag_nobody_is_evicted)
{
    service.evict_rate = 0;
    cr_assert_not(passes(urgent, "n"));
    pass_time(60000);
    EXPECT_TEXT(take_calls(), "");
}

Test(service_eviction, a_hold_alone_evicts_nobody_and_runs_out)
{
    urgent->hold = "0,1@n";
    touch(urgent);
    pass_time(45000);
    EXPECT_TEXT(take_calls(), "");
    pass_time(1500);
    EXPECT_TEXT(take_calls(), "unhold urgent, fence urgent");
    EXPECT_TEXT(take_events(), "EvictionGivenUp urgent");
}

Test(service_eviction, a_successor_carries_a_hold_on_once_the_scheduler_has_asked)
{
    urgent->hold = "0,1@n";
    touch(urgent);
    catch_up();
    cr_assert_not(passes(urgent, "n"));
    pass_time(10000);
    EXPECT_TEXT(take_calls(), EVICTION);
}

Test(service_eviction, a_successor_waits_for_victims_that_are_terminating)
{
    urgent->hold = "0,1@n";
    touch(urgent);
    cheap->deleted_at = snug_wall_seconds() + 600;
    touch(cheap);
    catch_up();
    cr_assert_not(passes(urgent, "n"));
    pass_time(120000);
    EXPECT_TEXT(take_calls(), "");
}

static void delete_urgent(void)
{
    remove_pod(urgent);
}

static void bind_urgent_elsewhere(void)
{
    urgent->node = "elsewhere";
    touch(urgent);
}

static void expect_no_eviction_after(void (*change)(void))
{
    before("try-evict cheap", change);
    cr_assert_not(passes(urgent, "n"));
    pass_time(60000);
    EXPECT_TEXT(take_calls(), "hold urgent, try-evict cheap, get cheap, get urgent");
}

Test(service_eviction, stops_when_its_pod_is_deleted)
{
    expect_no_eviction_after(delete_urgent);
}

Test(service_eviction, stops_when_its_pod_lands_elsewhere)
{
    expect_no_eviction_after(bind_urgent_elsewhere);
}

Test(service_eviction, a_rejection_gives_up_for_a_minute_and_leaves_the_pod_to_preemption)
{
    add_full_node(20);
    refuse("try-evict cheap", 429, 1);
    cr_assert_not(passes(urgent, "n"));
    pass_time(1000);
    EXPECT_TEXT(take_calls(), "hold urgent, try-evict cheap, unhold urgent, fence urgent");
    cr_assert_not(passes(urgent, "n"));
    pass_time(59000);
    EXPECT_TEXT(take_calls(), "");
    EXPECT_TEXT(preempt(urgent, "full"), "f1 f0 ");
    pass_time(60000);
    EXPECT_TEXT(take_calls(), "");
}

Test(service_eviction, a_hold_that_cannot_be_written_is_tried_again_after_a_minute)
{
    refuse("hold urgent", 500, 1);
    cr_assert_not(passes(urgent, "n"));
    pass_time(60000);
    EXPECT_TEXT(take_calls(), "hold urgent");
    pass_time(500);
    EXPECT_TEXT(take_calls(), "hold urgent, " EVICTION);
}

Test(service_eviction, errors_are_retried_for_45_seconds)
{
    refuse("try-evict cheap", 503, ALWAYS);
    cr_assert_not(passes(urgent, "n"));
    pass_time(45000);
    cr_assert_not_null(urgent->hold);
    pass_time(1000);
    cr_assert_null(urgent->hold);
    cr_assert_eq(cheap->deleted_at, 0);
}

Test(service_eviction, an_overdue_hold_that_cannot_be_removed_evicts_nobody)
{
    refuse("try-evict cheap", 503, ALWAYS);
    refuse("unhold urgent", 503, ALWAYS);
    cr_assert_not(passes(urgent, "n"));
    pass_time(46000);
    refuse("try-evict cheap", 0, 0);
    take_calls();
    pass_time(1000);
    EXPECT_TEXT(take_calls(), "unhold urgent, unhold urgent");
}

Test(service_eviction, a_stuck_victim_is_given_up_without_a_pause)
{
    evict_for_urgent();
    pass_time(148000);
    EXPECT_TEXT(take_calls(), "");
    pass_time(5000);
    EXPECT_TEXT(take_calls(), "unhold urgent, fence urgent, hold urgent, "
                              "try-evict dear, get dear, get urgent, evict dear");
}

Test(service_eviction, the_most_urgent_goes_first_and_the_next_waits_for_the_rate)
{
    service.evict_rate = 1;
    cr_assert_not(passes(add_pod((fake_pod){ "later", 2, 90, .needs_nvlink = true }), "n"));
    evict_for_urgent();
    pass_time(59000);
    EXPECT_TEXT(take_calls(), "");
    pass_time(1500);
    EXPECT_TEXT(take_calls(), "hold later, try-evict dear, get dear, get later, evict dear");
}

Test(service_eviction, no_second_attempt_begins_until_the_watch_shows_the_first)
{
    cr_assert_not(passes(add_pod((fake_pod){ "later", 2, 90, .needs_nvlink = true }), "n"));
    cr_assert_not(passes(urgent, "n"));
    catch_up();
    set_watch_running(false);
    pass_time(9000);
    EXPECT_TEXT(take_calls(), "hold urgent");
    set_watch_running(true);
    pass_time(1000);
    EXPECT_TEXT(take_calls(),
                EVICTION ", hold later, try-evict dear, get dear, get later, evict dear");
}

Test(service_eviction, a_cheaper_preemption_withdraws_the_request)
{
    add_full_node(1);
    cr_assert_not(passes(urgent, "n"));
    EXPECT_TEXT(preempt(urgent, "full"), "f1 f0 ");
    pass_time(60000);
    EXPECT_TEXT(take_calls(), "");
}

Test(service_eviction, a_dearer_preemption_names_nobody)
{
    add_full_node(20);
    cr_assert_not(passes(urgent, "n"));
    EXPECT_TEXT(preempt(urgent, "full"), "");
    evict_for_urgent();
}

Test(service_eviction, once_the_hold_is_sent_even_a_cheaper_preemption_names_nobody)
{
    add_full_node(1);
    set_watch_running(false);
    cr_assert_not(passes(urgent, "n"));
    pass_time(300);
    EXPECT_TEXT(take_calls(), "hold urgent");
    EXPECT_TEXT(preempt(urgent, "full"), "");
}

Test(service_eviction, many_requests_that_cannot_be_met_leave_the_last_its_turn)
{
    for (int i = 0; i < 100; i++) {
        char name[16];
        snprintf(name, sizeof name, "hopeless-%d", i);
        add_pod((fake_pod){ name, 4, 200, .needs_nvlink = true });
        catch_up();
        SNUG_TRACKED_LOCK(&service, pods);
        snug_tracked_pod *pod;
        cr_assert_eq(snug_tracked_open(pods, name, &pod), SNUG_OK);
        cr_assert_eq(snug_tracked_request_eviction(pod, &(char *){ "n" }, 1), SNUG_OK);
    }
    cr_assert_not(passes(urgent, "n"));
    pass_time(6000);
    EXPECT_TEXT(take_calls(), "hold urgent, " EVICTION);
}

static void lose_the_lease(void)
{
    set_lease_holder("another");
}

Test(service_eviction, a_deposed_leader_evicts_nobody)
{
    become_replica();
    take_over();
    before("try-evict cheap", lose_the_lease);
    cr_assert_not(passes(urgent, "n"));
    pass_time(3000);
    cr_assert_not_null(strstr(take_calls(), "try-evict cheap, get cheap, get urgent, get lease"));
    cr_assert_eq(cheap->deleted_at, 0);
}
