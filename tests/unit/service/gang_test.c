#include "server/service/gang_commit.h"
#include "server/service/gangs.h"
#include "tests/unit/service/fake_cluster.h"

#define ALL "a b c"
#define EXPECT_WORDS(got, words)                                                             \
    do {                                                                                     \
        const char *got_ = (got);                                                            \
        cr_assert(got_ &&strstr(got_, words), "got \"%s\", want \"%s\" in it", got_, words); \
    } while (0)

enum {
    TICK_MS = 50,
    GPUS = 12,
};

static fake_pod *pods[3];
static const char *nodes[3], *results[3];

static void set_up(void)
{
    start_fake_cluster();
    add_node("a");
    add_node("b");
    add_node("c");
    on_sleep(catch_up);
}

TestSuite(service_gang, .init = set_up, .fini = stop_fake_cluster);

static fake_pod *add_member(const char *name, const char *gang, const char *size, int priority)
{
    return add_pod((fake_pod){ name, 4, priority, .gang = gang, .gang_size = size });
}

static fake_pod *add_running(const char *name, const char *node, int priority)
{
    return add_pod((fake_pod){ name, 4, priority, .node = node, .annotated_gpus = "0,1,2,3" });
}

static void add_gang(size_t count, int priority)
{
    static const char *const names[] = { "g0", "g1", "g2" }, *const sizes[] = { "1", "2", "3" };
    for (size_t i = 0; i < count; i++)
        pods[i] = add_member(names[i], "g", sizes[count - 1], priority);
    catch_up();
}

static void filter_all(void)
{
    for (size_t i = 0; i < SNUG_COUNT(pods) && pods[i] != NULL; i++)
        nodes[i] = filter_among(pods[i], ALL);
}

/* Afterwards `nodes` has the plan, and no call is on record. */
static void plan(void)
{
    filter_all();
    pass_time(2L * TICK_MS);
    filter_all();
    take_calls();
}

static void arrive(size_t i)
{
    results[i] = NULL;
    start_bind(pods[i], nodes[i], &results[i]);
    finish_work();
}

static void start_gang(size_t count)
{
    add_gang(count, 100);
    plan();
    for (size_t i = 0; i < count; i++)
        arrive(i);
    pass_time(2L * TICK_MS);
    take_calls();
}

static uint64_t counted(snug_counter counter)
{
    return atomic_load(&service.metrics.counters[counter]);
}

static bool fits_now(const char *name, int priority, const char *node)
{
    fake_pod *pod = add_pod((fake_pod){ name, 4, priority });
    catch_up();
    const bool fits = passes(pod, node);
    remove_pod(pod);
    catch_up();
    return fits;
}

Test(service_gang, an_incomplete_one_holds_nothing_and_says_how_many_exist)
{
    pods[0] = add_member("g0", "g", "3", 0);
    catch_up();
    EXPECT_WORDS(filter_among(pods[0], ALL), "1 of 3 pods exist");
    pods[1] = add_member("g1", "g", "3", 0);
    pass_time(2000);
    EXPECT_TEXT(take_calls(), "fence g0");
    EXPECT_WORDS(filter_among(pods[0], ALL), "2 of 3 pods exist");
    pass_time(60000);
    EXPECT_TEXT(take_calls(), "");
    cr_assert_eq(free_gpus(), GPUS);
}

Test(service_gang, a_plan_reserves_all_and_wakes_those_that_were_refused)
{
    add_gang(2, 0);
    cr_assert_not(passes(pods[0], "a"));
    pass_time(TICK_MS);
    cr_assert_eq(free_gpus(), GPUS - 8);
    EXPECT_TEXT(take_calls(), "fence g0");
    filter_all();
    cr_assert_str_neq(nodes[0], nodes[1]);
    EXPECT_TEXT(filter_among(pods[0], "c b a"), nodes[0]);
}

Test(service_gang, no_binding_is_sent_until_every_bind_has_come)
{
    add_gang(3, 0);
    plan();
    arrive(0);
    arrive(1);
    EXPECT_TEXT(take_calls(), "");
    cr_assert_null(results[0]);
    arrive(2);
    EXPECT_TEXT(take_calls(), "bind g2, bind g0, bind g1");
    EXPECT_TEXT(results[0], "0,1,2,3");
    char id[SNUG_COMMIT_ID_SIZE];
    cr_assert_eq(snug_commit_id(pods[2]->plan, id), SNUG_OK);
    for (size_t i = 0; i < 3; i++)
        EXPECT_TEXT(pods[i]->commit, id);
    cr_assert_null(pods[0]->plan);
    EXPECT_TEXT(pods[2]->plan, "v1 members=f21b0ef89d8e,711430f6164e,4d2f4b668cfc nodes=a,b,c");
}

Test(service_gang, a_bind_without_a_plan_or_on_another_node_is_refused)
{
    add_gang(2, 0);
    EXPECT_WORDS(bind_pod(pods[0], "a"), "waits");
    plan();
    EXPECT_WORDS(bind_pod(pods[0], nodes[1]), "no longer has the pod on");
    cr_assert_eq(free_gpus(), GPUS - 8);
}

Test(service_gang, a_repeated_bind_takes_the_place_of_the_parked_one)
{
    add_gang(2, 0);
    plan();
    const char *first = NULL;
    start_bind(pods[0], nodes[0], &first);
    arrive(0);
    EXPECT_WORDS(first, "asked again");
    arrive(1);
    EXPECT_TEXT(take_calls(), "bind g1, bind g0");
}

Test(service_gang, past_the_limit_on_parked_binds_it_commits_early)
{
    service.most_parked_binds = 1;
    add_gang(3, 0);
    plan();
    arrive(0);
    arrive(1);
    EXPECT_TEXT(take_calls(), "bind g1, bind g0");
    cr_assert_eq(free_gpus(), 0);
    arrive(2);
    EXPECT_TEXT(take_calls(), "bind g2");
}

Test(service_gang, a_parked_bind_is_answered_in_time_and_its_member_still_counts)
{
    service.gang_park_timeout = 4;
    add_gang(2, 0);
    plan();
    arrive(0);
    pass_time(3900);
    cr_assert_null(results[0]);
    pass_time(200);
    EXPECT_WORDS(results[0], "keeps its room");
    cr_assert_eq(free_gpus(), GPUS - 8);
    take_calls();
    arrive(1);
    EXPECT_TEXT(take_calls(), "bind g1");
    pass_time(10000);
    EXPECT_TEXT(bind_pod(pods[0], filter_among(pods[0], ALL)), "0,1,2,3");
    EXPECT_TEXT(pods[0]->commit, pods[1]->commit);
}

Test(service_gang, the_parked_binds_of_one_make_no_other_commit_early)
{
    service.most_parked_binds = 1;
    add_node("d");
    fake_pod *other = add_member("h0", "h", "2", 0);
    add_member("h1", "h", "2", 0);
    add_gang(2, 0);
    filter_among(other, ALL " d");
    plan();
    const char *node = filter_among(other, ALL " d"), *result = NULL;
    start_bind(other, node, &result);
    nodes[0] = filter_among(pods[0], ALL " d");
    arrive(0);
    EXPECT_WORDS(results[0], "keeps its room");
    cr_assert(pods[0]->node == NULL && result == NULL);
    remove_pod(other);
    pass_time(TICK_MS);
}

Test(service_gang, the_higher_priority_is_planned_first)
{
    add_gang(2, 0);
    fake_pod *high = add_member("h0", "h", "2", 10);
    add_member("h1", "h", "2", 10);
    catch_up();
    filter_all();
    filter_among(high, ALL);
    pass_time(TICK_MS);
    cr_assert_eq(strlen(filter_among(high, ALL)), 1);
    EXPECT_WORDS(filter_among(pods[0], ALL), "room for 1 of 2");
}

Test(service_gang, one_that_no_scheduler_asked_about_is_left_alone)
{
    add_gang(2, 0);
    pass_time(5000);
    cr_assert_eq(free_gpus(), GPUS);
}

Test(service_gang, a_timeout_frees_all_until_the_absent_member_asks)
{
    add_gang(2, 0);
    plan();
    arrive(0);
    pass_time(19000);
    EXPECT_TEXT(take_calls(), "fence g1");
    cr_assert_null(results[0]);
    pass_time(1200);
    EXPECT_WORDS(results[0], "did not bring 1 of its pods within 20 s");
    filter_among(pods[0], ALL);
    pass_time(10000);
    cr_assert_eq(free_gpus(), GPUS);
    filter_among(pods[1], ALL);
    pass_time(TICK_MS);
    cr_assert_eq(free_gpus(), GPUS - 8);
}

Test(service_gang, each_arrival_extends_the_deadline)
{
    add_gang(3, 0);
    plan();
    for (size_t i = 0; i < 3; i++) {
        pass_time(15000);
        arrive(i);
    }
    EXPECT_TEXT(results[0], "0,1,2,3");
}

Test(service_gang, a_member_that_is_deleted_fails_the_parked_binds)
{
    add_gang(2, 0);
    plan();
    arrive(0);
    remove_pod(pods[1]);
    pass_time(TICK_MS);
    EXPECT_WORDS(results[0], "1 of 2 pods exist");
    cr_assert_eq(free_gpus(), GPUS);
}

Test(service_gang, the_last_look_sees_room_that_was_taken_behind_snugds_back)
{
    add_gang(2, 0);
    plan();
    arrive(0);
    add_running("intruder", nodes[0], 0);
    catch_up();
    arrive(1);
    EXPECT_TEXT(take_calls(), "");
    pass_time(TICK_MS);
    const char *taken = nodes[0];
    filter_all();
    cr_assert(!snug_equal(nodes[0], taken) && !snug_equal(nodes[1], taken));
    cr_assert_eq(free_gpus(), 0);
}

static const char *all_but(const char *node)
{
    return snug_equal(node, "a") ? "b c" : snug_equal(node, "b") ? "a c" : "a b";
}

Test(service_gang, an_objection_counts_only_after_a_reminder)
{
    add_gang(2, 0);
    plan();
    const char *refused = nodes[1];
    EXPECT_WORDS(filter_among(pods[1], all_but(refused)), "does not offer");
    arrive(0);
    pass_time(1000);
    EXPECT_TEXT(take_calls(), "fence g1");
    cr_assert_eq(counted(SNUG_COUNTER_GANG_PLAN_REFUSED), 0);
    filter_among(pods[1], all_but(refused));
    pass_time(TICK_MS);
    cr_assert_eq(counted(SNUG_COUNTER_GANG_PLAN_REFUSED), 1);
    filter_all();
    cr_assert(!snug_equal(nodes[0], refused) && !snug_equal(nodes[1], refused));
    cr_assert_eq(free_gpus(), GPUS - 8);
}

Test(service_gang, if_the_first_binding_fails_none_is_sent)
{
    add_gang(2, 0);
    plan();
    refuse("bind g1", 403, ALWAYS);
    arrive(0);
    arrive(1);
    pass_time(TICK_MS);
    EXPECT_TEXT(take_calls(), "bind g1");
    EXPECT_WORDS(results[0], "could not be bound");
    cr_assert_eq(free_gpus(), GPUS);
}

/* g1 is bound with the plan, and g0 is not. */
static void leave_partly_bound(void)
{
    add_gang(2, 100);
    plan();
    refuse("bind g0", 403, 1);
    arrive(0);
    arrive(1);
    EXPECT_TEXT(take_calls(), "bind g1, bind g0");
    catch_up();
}

static void fill_the_rest(void)
{
    static const char *const names[] = { "a", "b", "c" };
    for (size_t i = 0; i < 3; i++)
        if (!snug_equal(names[i], nodes[1]))
            add_running(names[i], names[i], 1000);
    catch_up();
}

Test(service_gang, a_later_binding_that_fails_keeps_its_node)
{
    leave_partly_bound();
    pass_time(TICK_MS);
    EXPECT_TEXT(filter_among(pods[0], ALL), nodes[0]);
    arrive(0);
    EXPECT_TEXT(pods[0]->commit, pods[1]->commit);
    pass_time(120000);
    EXPECT_TEXT(take_events(), "");
}

Test(service_gang, a_successor_reserves_the_rest_before_it_leads)
{
    leave_partly_bound();
    take_over();
    EXPECT_TEXT(take_calls(), "fence g0, fence g1");
    cr_assert_eq(free_gpus(), GPUS - 8);
    EXPECT_TEXT(filter_among(pods[0], ALL), nodes[0]);
}

Test(service_gang, a_successor_rolls_back_what_it_cannot_finish)
{
    leave_partly_bound();
    fill_the_rest();
    take_over();
    pass_time(59000);
    cr_assert_eq(pods[1]->deleted_at, 0);
    cr_assert_geq(atomic_load(&service.metrics.gangs.partial_seconds), 58);
    pass_time(3000);
    EXPECT_TEXT(take_events(), "GangRolledBack g1");
    cr_assert_eq(counted(SNUG_COUNTER_GANG_ROLLBACK), 1);
}

Test(service_gang, a_member_deleted_in_mid_commit_has_the_others_rolled_back)
{
    leave_partly_bound();
    remove_pod(pods[0]);
    pass_time(62000);
    EXPECT_TEXT(take_events(), "GangRolledBack g1");
}

Test(service_gang, without_evict_nothing_is_rolled_back)
{
    service.evict_rate = 0;
    leave_partly_bound();
    fill_the_rest();
    pass_time(120000);
    cr_assert_eq(pods[1]->deleted_at, 0);
}

Test(service_gang, one_that_ran_whole_is_never_rolled_back)
{
    start_gang(2);
    remove_pod(pods[0]);
    pods[0] = add_member("replacement", "g", "2", 100);
    fill_the_rest();
    take_over();
    EXPECT_WORDS(filter_among(pods[0], ALL), "waits");
    pass_time(180000);
    EXPECT_TEXT(take_events(), "");
}

Test(service_gang, a_lost_members_room_is_kept_for_a_while_but_not_from_higher_priority)
{
    start_gang(2);
    remove_pod(pods[0]);
    pass_time(58000);
    cr_assert_not(fits_now("equal", 100, nodes[0]));
    cr_assert(fits_now("higher", 101, nodes[0]));
    pass_time(3000);
    cr_assert(fits_now("later", 100, nodes[0]));
}

Test(service_gang, no_room_is_kept_for_a_member_that_succeeded)
{
    start_gang(2);
    pods[0]->has_succeeded = true;
    remove_pod(pods[0]);
    pass_time(TICK_MS);
    cr_assert(fits_now("other", 0, nodes[0]));
}

Test(service_gang, no_room_is_kept_once_all_have_gone)
{
    start_gang(2);
    remove_pod(pods[0]);
    pass_time(TICK_MS);
    remove_pod(pods[1]);
    pass_time(TICK_MS);
    cr_assert(fits_now("other", 0, nodes[0]));
}

Test(service_gang, a_surplus_member_is_bound_by_itself)
{
    start_gang(2);
    pods[2] = add_member("g2", "g", "2", 100);
    catch_up();
    filter_among(pods[2], ALL);
    pass_time(TICK_MS);
    EXPECT_TEXT(bind_pod(pods[2], filter_among(pods[2], ALL)), "0,1,2,3");
    cr_assert_null(pods[2]->commit);
}

Test(service_gang, a_plugin_waits_in_permit_and_hears_of_a_failed_plan)
{
    add_gang(3, 0);
    plan();
    EXPECT_TEXT(reserve(pods[0], nodes[0]), "wait");
    EXPECT_TEXT(reserve(pods[1], nodes[1]), "wait");
    EXPECT_TEXT(reserve(pods[2], nodes[2]), "go");
    EXPECT_TEXT(reserve(pods[0], nodes[0]), "go");
    remove_pod(pods[2]);
    pass_time(TICK_MS);
    EXPECT_WORDS(reserve(pods[0], nodes[0]), "2 of 3 pods exist");
}

Test(service_gang, a_leader_that_loses_the_lease_fails_the_parked_binds)
{
    become_replica();
    take_over();
    add_gang(2, 0);
    plan();
    arrive(0);
    set_lease_holder("another@127.0.0.1:1");
    poll_lease();
    pass_time(TICK_MS);
    EXPECT_WORDS(results[0], "no longer leads");
    cr_assert_eq(free_gpus(), GPUS);
}

Test(service_gang, lone_pods_keep_out_of_the_rack_nearest_to_a_long_waiting_gang)
{
    add_node("a2");
    add_node("b2");
    add_pod((fake_pod){ "on-a", 3, .node = "a", .annotated_gpus = "0,1,2" });
    add_pod((fake_pod){ "on-b", 2, .node = "b", .annotated_gpus = "0,1" });
    add_pod((fake_pod){ "on-b2", 2, .node = "b2", .annotated_gpus = "0,1" });
    add_running("on-c", "c", 0);
    fake_pod *lone = add_pod((fake_pod){ "lone", 1 });
    catch_up();
    EXPECT_TEXT(filter_among(lone, "a a2 b"), "a");
    pass_time(6000);
    for (size_t i = 0; i < 2; i++) {
        pods[i] = add_member(i ? "g1" : "g0", "g", "2", 0);
        pods[i]->within = "rack";
    }
    catch_up();
    filter_all();
    pass_time(2L * TICK_MS);
    EXPECT_TEXT(filter_among(lone, "a a2 b"), "b");
    EXPECT_TEXT(filter_among(lone, "a a2"), "a");
}

Test(service_gang, whoever_only_asks_hears_that_the_gang_was_not_judged)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    Snug__V1__FilterRequest request = SNUG__V1__FILTER_REQUEST__INIT;
    Snug__V1__FilterResponse response = SNUG__V1__FILTER_RESPONSE__INIT;
    request.manifest = "{metadata: {name: p, annotations: {snug.scheduler/gang: g, "
                       "snug.scheduler/gang-size: '9'}}, spec: {containers: [{name: a}]}}";
    cr_assert_eq(snug_filter(&service, (snug_call_policy){ 0 }, &request,
                             (snug_asked_nodes){ .whole_cluster = true }, &arena, &response,
                             &(snug_error){ 0 }),
                 SNUG_OK);
    cr_assert(response.n_node_names == 3 && response.n_unchecked == 1);
    EXPECT_WORDS(response.unchecked[0], "default/g");
}

Test(service_gang, a_preemptor_that_meets_only_reserved_members_is_woken)
{
    add_gang(3, 0);
    plan();
    fake_pod *urgent = add_pod((fake_pod){ "urgent", 4, 1000 });
    catch_up();
    EXPECT_TEXT(preempt(urgent, "a"), "");
    pass_time(3000);
    EXPECT_WORDS(take_calls(), "fence urgent");
}

static fake_pod *victims[2];

static void fill_for_preemption(int second_priority)
{
    victims[0] = add_running("va", "a", 0);
    victims[1] = add_running("vb", "b", second_priority);
    add_running("vc", "c", 1000);
    add_gang(2, 100);
}

static void ask_to_preempt(size_t i)
{
    EXPECT_TEXT(preempt(pods[i], "a"), "");
    EXPECT_TEXT(preempt(pods[i], "b"), "");
}

static bool is_evicted(const fake_pod *pod)
{
    return pod->deleted_at != 0;
}

Test(service_gang, preemption_writes_all_holds_then_evicts_all_as_one_attempt)
{
    service.evict_rate = 1;
    fill_for_preemption(0);
    ask_to_preempt(0);
    pass_time(5000);
    cr_assert_null(pods[0]->hold, "the scheduler has not yet shown that it would take g1");
    take_calls();
    ask_to_preempt(1);
    pass_time(3L * TICK_MS);
    EXPECT_TEXT(take_calls(), "hold g0, hold g1, get va, try-evict va, get vb, try-evict vb, "
                              "get va, get g0, evict va, get vb, get g0, evict vb");
    cr_assert_eq(counted(SNUG_COUNTER_EVICTION_ATTEMPT), 1);
    remove_pod(victims[0]);
    pass_time(50000);
    cr_assert_not(fits_now("thief", 100, "a"));
    remove_pod(victims[1]);
    plan();
    arrive(0);
    arrive(1);
    EXPECT_TEXT(results[0], "0,1,2,3");
}

Test(service_gang, nobody_is_evicted_unless_the_whole_gang_then_fits)
{
    fill_for_preemption(1000);
    ask_to_preempt(0);
    ask_to_preempt(1);
    pass_time(10000);
    cr_assert(!is_evicted(victims[0]) && pods[0]->hold == NULL);
}

Test(service_gang, one_refused_dry_run_spares_all_and_removes_the_holds)
{
    fill_for_preemption(0);
    refuse("try-evict vb", 429, ALWAYS);
    ask_to_preempt(0);
    ask_to_preempt(1);
    pass_time(10000);
    cr_assert(!is_evicted(victims[0]) && pods[0]->hold == NULL && pods[1]->hold == NULL);
    EXPECT_TEXT(take_events(), "EvictionGivenUp g0");
}

Test(service_gang, a_successor_carries_a_preemption_on)
{
    fill_for_preemption(0);
    refuse("evict vb", 500, ALWAYS);
    ask_to_preempt(0);
    ask_to_preempt(1);
    pass_time(1000);
    cr_assert(is_evicted(victims[0]) && !is_evicted(victims[1]));
    refuse("evict vb", 0, 0);
    take_over();
    pass_time(10000);
    cr_assert_not_null(pods[0]->hold);
    ask_to_preempt(0);
    ask_to_preempt(1);
    pass_time(2000);
    cr_assert(is_evicted(victims[1]));
}

Test(service_gang, a_forged_hold_is_removed)
{
    fake_pod *victim = add_running("v", "a", 0);
    pods[0] = add_member("g0", "g", "2", 100);
    pods[0]->hold = "0,1,2,3@a";
    catch_up();
    filter_all();
    pass_time(2L * TICK_MS);
    cr_assert(pods[0]->hold == NULL && !is_evicted(victim));
}

Test(service_gang, a_plan_too_long_for_an_annotation_goes_without_its_nodes)
{
    static const char *uids[SNUG_MAX_GANG_SIZE], *names[SNUG_MAX_GANG_SIZE];
    for (size_t i = 0; i < SNUG_MAX_GANG_SIZE; i++) {
        uids[i] = "uid";
        names[i] = "ip-10-120-130-140.us-east-2.compute.internal";
    }
    SNUG_SCOPED(snug_text_release) snug_text plan = { 0 };
    snug_plan_format(&plan, uids, SNUG_MAX_GANG_SIZE, names, SNUG_MAX_GANG_SIZE);
    cr_assert(plan.length < 64UL * 1024 && strstr(plan.data, "nodes") == NULL);
}
