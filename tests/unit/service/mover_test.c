#include "scheduler/model/pod/stand_in.h"
#include "server/service/move_attempt.h"
#include "server/system/clock.h"
#include "tests/unit/service/fake_cluster.h"

#define EVICTION(pod) "try-evict " pod ", get wide, evict " pod

enum {
    WAIT_MS = 10000,
    COOL_DOWN_MS = 600000
};

static fake_pod *small, *wide;

static fake_pod *add_movable(const char *name, const char *node, const char *gpus)
{
    return add_pod((fake_pod){ name, (int)(strlen(gpus) + 1) / 2, .node = node,
                               .annotated_gpus = gpus, .owner = name, .movable = "true" });
}

static void add_fixed(const char *name, const char *node, const char *gpus)
{
    add_movable(name, node, gpus)->owner = NULL;
}

static fake_pod *add_successor(const char *name, const fake_pod *pod)
{
    fake_pod *successor =
        add_pod((fake_pod){ name, pod->gpus, .gang = pod->gang, pod->gang_size, pod->within,
                            .owner = pod->owner, .movable = "true" });
    catch_up();
    return successor;
}

static void start(void)
{
    start_fake_cluster();
    service.defrag.is_on = true;
    service.defrag.limits.after = WAIT_MS / 1000;
    service.defrag.limits.cool_down = COOL_DOWN_MS / 1000;
    service.defrag.limits.most_pods = 16;
    add_node("a");
    add_node("b");
    wide = add_pod((fake_pod){ "wide", 4, .is_unschedulable = true });
}

/* Moving `small` to b frees a. */
static void set_up(void)
{
    start();
    small = add_movable("small", "a", "0");
    add_fixed("fixed", "b", "0,1");
}

TestSuite(service_mover, .init = set_up, .fini = stop_fake_cluster);
TestSuite(service_mover_steps, .init = start, .fini = stop_fake_cluster);

static void wait_for_attempt(void)
{
    pass_time(WAIT_MS + 2000);
}

static void evict_small(void)
{
    wait_for_attempt();
    EXPECT_TEXT(take_calls(), "record wide, " EVICTION("small"));
    EXPECT_TEXT(take_events(), "EvictedToMove small, MovingPods wide");
}

static size_t stand_ins(void)
{
    SNUG_READ_LOCK(&service, cluster);
    size_t count = 0;
    for (size_t i = 0; i < cluster->tentative.count; i++)
        count += snug_stand_in_owner(cluster->tentative.items[i]->pod) != NULL;
    return count;
}

static void expect_counts(uint64_t done, uint64_t stopped, uint64_t missing)
{
    cr_assert_eq(service.metrics.counters[SNUG_COUNTER_MOVES_DONE], done);
    cr_assert_eq(service.metrics.counters[SNUG_COUNTER_MOVES_STOPPED], stopped);
    cr_assert_eq(service.metrics.counters[SNUG_COUNTER_SUCCESSOR_MISSING], missing);
    cr_assert_eq(stand_ins(), 0);
}

static void schedule(const fake_pod *pod, const char *among, const char *node)
{
    EXPECT_TEXT(filter_among(pod, among), node);
    const char *gpus = bind_pod(pod, node);
    cr_assert(gpus[0] >= '0' && gpus[0] <= '3', "%s", gpus);
    pass_time(200);
}

static void expect_no_attempt(void)
{
    wait_for_attempt();
    EXPECT_TEXT(take_calls(), "");
    expect_counts(0, 0, 0);
}

Test(service_mover, moves_a_pod_once_another_has_waited)
{
    pass_time(WAIT_MS - 2000);
    EXPECT_TEXT(take_calls(), "");
    evict_small();
    remove_pod(small);
    fake_pod *next = add_successor("next", small);
    cr_assert_not(passes(wide, "a"), "the successor may yet need its old place");
    schedule(next, "a b", "b");
    cr_assert_not_null(next->moved);
    cr_assert(strstr(take_calls(), "fence wide"), "it is woken");
    schedule(wide, "a b", "a");
    EXPECT_TEXT(wide->moving.status, "False");
    expect_counts(1, 0, 0);
}

Test(service_mover, keeps_both_places_from_other_pods_of_any_priority)
{
    evict_small();
    remove_pod(small);
    fake_pod *one = add_pod((fake_pod){ "one", 1, 1000, .owner = "other" });
    fake_pod *two = add_pod((fake_pod){ "two", 2, 1000, .owner = "other" });
    pass_time(1000);
    cr_assert_not(passes(one, "a"));
    cr_assert_not(passes(two, "b"));
    schedule(one, "a b", "b");
    schedule(add_successor("next", small), "a b", "b");
    cr_assert_not(passes(add_pod((fake_pod){ "peer", 1 }), "a"));
}

Test(service_mover, steers_the_successor_to_its_destination)
{
    add_node("c");
    add_fixed("other", "c", "0");
    evict_small();
    const char *planned = strstr(wide->moves, "\"to\":{\"node\":\"b\"") ? "b" : "c";
    add_node("d");
    add_fixed("snuggest", "d", "0,1,2");
    schedule(add_successor("next", small), "a b c d", planned);
}

Test(service_mover, leaves_a_pod_that_has_not_opted_in)
{
    small->movable = NULL;
    expect_no_attempt();
}

Test(service_mover, leaves_a_pod_that_snugd_did_not_bind)
{
    small->annotated_gpus = NULL;
    expect_no_attempt();
}

Test(service_mover, moves_nobody_for_a_pod_that_no_scheduler_has_refused)
{
    wide->is_unschedulable = false;
    expect_no_attempt();
}

Test(service_mover, moves_nobody_for_a_pod_that_can_preempt)
{
    wide->priority = 10;
    expect_no_attempt();
}

Test(service_mover, moves_no_more_pods_than_allowed)
{
    add_movable("second", "a", "1");
    service.defrag.limits.most_pods = 1;
    expect_no_attempt();
}

Test(service_mover, leaves_a_successor_alone_until_it_has_cooled_down)
{
    small->moved = "b";
    pass_time(COOL_DOWN_MS - WAIT_MS);
    EXPECT_TEXT(take_calls(), "");
    evict_small();
}

Test(service_mover, a_refusal_stops_it_for_long_even_across_a_restart)
{
    refuse("try-evict small", 429, 1);
    wait_for_attempt();
    EXPECT_TEXT(take_calls(), "record wide, try-evict small, record wide");
    EXPECT_TEXT(take_events(), "MovesStopped wide");
    expect_counts(0, 1, 0);
    restart_mover();
    pass_time(COOL_DOWN_MS - WAIT_MS);
    EXPECT_TEXT(take_calls(), "");
    evict_small();
}

static void delete_wide(void)
{
    remove_pod(wide);
}

Test(service_mover, evicts_nobody_for_a_pod_whose_deletion_the_watch_has_yet_to_show)
{
    before("try-evict small", delete_wide);
    wait_for_attempt();
    cr_assert_eq(small->deleted_at, 0);
    expect_counts(0, 1, 0);
}

static void fill_destination(void)
{
    add_fixed("intruder", "b", "2,3");
}

Test(service_mover, evicts_nobody_once_the_destination_is_taken)
{
    before("record wide", fill_destination);
    wait_for_attempt();
    EXPECT_TEXT(take_calls(), "record wide, record wide");
    EXPECT_TEXT(wide->moving.message, "default/small no longer fits its destination");
    expect_counts(0, 1, 0);
}

static void opt_out(void)
{
    small->movable = NULL;
    touch(small);
}

Test(service_mover, evicts_nobody_who_has_opted_out_since)
{
    before("record wide", opt_out);
    wait_for_attempt();
    EXPECT_TEXT(wide->moving.message, "default/small may no longer be moved");
    cr_assert_eq(small->deleted_at, 0);
}

Test(service_mover, nor_one_whose_opting_out_the_watch_has_yet_to_show)
{
    before("evict small", opt_out);
    wait_for_attempt();
    pass_time(1000);
    EXPECT_TEXT(wide->moving.message, "default/small may no longer be moved");
    cr_assert_eq(small->deleted_at, 0);
}

Test(service_mover, a_successor_whose_destination_is_taken_gets_its_old_place_back)
{
    evict_small();
    remove_pod(small);
    fill_destination();
    pass_time(200);
    cr_assert_not(passes(wide, "a"));
    schedule(add_successor("next", small), "a b", "a");
    expect_counts(0, 1, 0);
}

Test(service_mover, a_successor_whose_scheduler_refuses_the_destination_goes_back)
{
    evict_small();
    remove_pod(small);
    fake_pod *next = add_successor("next", small);
    cr_assert_not(passes(next, "a"));
    take_calls();
    pass_time(46000);
    EXPECT_TEXT(take_calls(), "fence next");
    cr_assert_not(passes(wide, "a"));
    schedule(next, "a", "a");
    expect_counts(0, 1, 0);
}

Test(service_mover, keeps_the_destination_when_the_waiting_pod_is_deleted)
{
    evict_small();
    remove_pod(wide);
    pass_time(200);
    cr_assert_not(passes(add_pod((fake_pod){ "two", 2 }), "b"));
    schedule(add_successor("next", small), "a b", "b");
    expect_counts(0, 1, 0);
}

Test(service_mover, waits_only_so_long_for_a_successor)
{
    evict_small();
    remove_pod(small);
    pass_time(59000);
    cr_assert_not(passes(wide, "a"));
    pass_time(2000);
    schedule(wide, "a", "a");
    pass_time(6 * 60000L);
    cr_assert_eq(stand_ins(), 1);
    pass_time(61000);
    expect_counts(1, 0, 1);
}

Test(service_mover, follows_an_eviction_whose_reply_was_lost)
{
    lose_reply("evict small");
    wait_for_attempt();
    remove_pod(small);
    schedule(add_successor("next", small), "a b", "b");
    schedule(wide, "a", "a");
    expect_counts(1, 0, 0);
}

Test(service_mover, a_new_leader_keeps_the_room_before_it_answers_and_finishes)
{
    evict_small();
    remove_pod(small);
    fake_pod *next = add_successor("next", small);
    restart_mover();
    take_over();
    cr_assert_not(passes(add_pod((fake_pod){ "two", 2 }), "b"));
    cr_assert_not(passes(wide, "a"));
    schedule(next, "a b", "b");
    cr_assert_not_null(next->moved);
    schedule(wide, "a", "a");
    expect_counts(1, 0, 0);
}

Test(service_mover, a_new_leader_fences_a_pod_before_it_evicts_it)
{
    refuse("evict small", 500, ALWAYS);
    wait_for_attempt();
    refuse("evict small", 0, 0);
    restart_mover();
    take_calls();
    pass_time(1000);
    EXPECT_TEXT(take_calls(), "fence small, try-evict small, " EVICTION("small"));
}

Test(service_mover, a_deposed_leader_evicts_nobody_and_keeps_no_room)
{
    become_replica();
    take_over();
    refuse("evict small", 500, ALWAYS);
    for (int second = 0; second < 12; second++) {
        poll_lease();
        pass_time(1000);
    }
    cr_assert_eq(stand_ins(), 2);
    refuse("evict small", 0, 0);
    set_lease_holder("other");
    pass_time(10000);
    cr_assert_eq(small->deleted_at, 0);
    cr_assert_eq(stand_ins(), 0);
}

/* Leaves `wide` with a plan as snugd wrote it, of which nothing has been done. */
static void leave_a_plan(void)
{
    refuse("try-evict small", 500, ALWAYS);
    wait_for_attempt();
    refuse("try-evict small", 0, 0);
    restart_mover();
    service.defrag.limits.after = 3600;
    take_calls();
    touch(wide);
}

Test(service_mover, a_plan_without_the_condition_does_nothing)
{
    leave_a_plan();
    wide->moving.status = NULL;
    expect_no_attempt();
}

Test(service_mover, a_plan_that_was_edited_does_nothing)
{
    leave_a_plan();
    strstr(wide->moves, "\"gpus\":\"0\"")[strlen("\"gpus\":\"")] = '1';
    expect_no_attempt();
}

Test(service_mover_steps, a_pod_is_evicted_only_once_its_destination_is_free)
{
    add_node("c");
    fake_pod *pair = add_movable("pair", "a", "0,1");
    small = add_movable("small", "b", "2");
    add_fixed("on-b", "b", "0,1");
    add_fixed("on-c", "c", "0,1,2");
    wait_for_attempt();
    cr_assert(small->deleted_at != 0 && pair->deleted_at == 0);
    schedule(add_successor("next-small", small), "a b c", "c");
    cr_assert_eq(pair->deleted_at, 0);
    remove_pod(small);
    pass_time(200);
    cr_assert_neq(pair->deleted_at, 0);
    schedule(add_successor("next-pair", pair), "a b c", "b");
    remove_pod(pair);
    pass_time(200);
    schedule(wide, "a b c", "a");
    expect_counts(1, 0, 0);
}

Test(service_mover_steps, each_pod_counts_against_the_rate)
{
    service.evict_rate = 1;
    fake_pod *first = add_movable("first", "a", "0"), *second = add_movable("second", "a", "1");
    add_fixed("fixed", "b", "0,1");
    wait_for_attempt();
    cr_assert_eq((first->deleted_at != 0) + (second->deleted_at != 0), 1);
    pass_time(61000);
    cr_assert(first->deleted_at != 0 && second->deleted_at != 0);
}

Test(service_mover_steps, successors_of_one_owner_may_come_in_any_order)
{
    add_node("c");
    fake_pod *first = add_movable("first", "a", "0"), *second = add_movable("second", "a", "1");
    second->owner = first->owner;
    add_fixed("on-b", "b", "0,1,2");
    add_fixed("on-c", "c", "0,1,2");
    wait_for_attempt();
    remove_pod(first);
    remove_pod(second);
    schedule(add_successor("one", first), "c", "c");
    cr_assert_not(passes(add_pod((fake_pod){ "other", 1 }), "b"));
    schedule(add_successor("two", first), "a b c", "b");
    schedule(wide, "a", "a");
    expect_counts(1, 0, 0);
}

Test(service_mover_steps, a_gang_moves_whole)
{
    fake_pod *members[] = { add_movable("m0", "a", "0"), add_movable("m1", "a", "1") };
    for (size_t i = 0; i < SNUG_COUNT(members); i++) {
        members[i]->owner = members[i]->gang = "train";
        members[i]->gang_size = "2";
    }
    add_fixed("fixed", "b", "0,1");
    service.evict_rate = 1;
    wait_for_attempt();
    cr_assert(members[0]->deleted_at != 0 && members[1]->deleted_at != 0);
    remove_pod(members[0]);
    remove_pod(members[1]);
    fake_pod *next[] = { add_successor("n0", members[0]), add_successor("n1", members[1]) };
    const char *results[2];
    for (size_t i = 0; i < SNUG_COUNT(next); i++)
        filter_among(next[i], "a b");
    pass_time(200);
    for (size_t i = 0; i < SNUG_COUNT(next); i++) {
        EXPECT_TEXT(filter_among(next[i], "a b"), "b");
        start_bind(next[i], "b", &results[i]);
    }
    pass_time(500);
    schedule(wide, "a b", "a");
    expect_counts(1, 0, 0);
}

Test(service_mover_steps, a_pod_moves_within_its_node_to_free_linked_gpus)
{
    wide->gpus = 2;
    wide->needs_nvlink = true;
    small = add_movable("small", "a", "0");
    add_fixed("on-a", "a", "2");
    add_fixed("on-b", "b", "0,1,2,3");
    wait_for_attempt();
    remove_pod(small);
    fake_pod *next = add_successor("next", small);
    schedule(next, "a b", "a");
    schedule(wide, "a b", "a");
    EXPECT_TEXT(next->annotated_gpus, "3");
    EXPECT_TEXT(wide->annotated_gpus, "0,1");
    expect_counts(1, 0, 0);
}

Test(service_mover_steps, a_job_that_is_half_evicted_keeps_its_old_place)
{
    fake_pod *members[] = { add_movable("m0", "a", "0"), add_movable("m1", "a", "1") };
    for (size_t i = 0; i < SNUG_COUNT(members); i++) {
        members[i]->owner = members[i]->gang = "train";
        members[i]->gang_size = "2";
        members[i]->within = "rack";
    }
    add_fixed("fixed", "b", "0,1");
    refuse("evict m0", 500, ALWAYS);
    refuse("evict m1", 500, ALWAYS);
    wait_for_attempt();
    const bool is_m0_first = strstr(take_calls(), ", evict m0") != NULL;
    refuse("evict m0", 429, is_m0_first ? 0 : ALWAYS);
    refuse("evict m1", 429, is_m0_first ? ALWAYS : 0);
    pass_time(2000);
    fake_pod *evicted = members[is_m0_first ? 0 : 1];
    cr_assert_neq(evicted->deleted_at, 0);
    remove_pod(evicted);
    pass_time(1000);
    cr_assert_not(passes(add_pod((fake_pod){ "three", 3 }), "a"));
    fake_pod *next = add_successor("next", evicted);
    filter_among(next, "a b");
    pass_time(200);
    schedule(next, "a b", "a");
    pass_time(3000);
    expect_counts(0, 1, 0);
}
