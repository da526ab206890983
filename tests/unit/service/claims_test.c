#include "tests/unit/service/fake_claims.h"

#define REPLACING "get p, get-claim p, clear p, allocate p"

static fake_claim *claim;

static void set_up(void)
{
    start_fake_cluster();
    add_dra_node("n");
    take_over();
    take_calls();
    claim = add_claimant((fake_pod){ "p", 2, .needs_nvlink = true });
}

TestSuite(service_claims, .init = set_up, .fini = stop_fake_cluster);

static const char *bind_with(fake_claim *which, const char *devices)
{
    allocate(which, devices);
    return bind_pod(which->pod, "n");
}

static void release_after_failure(void)
{
    unreserve(claim);
    catch_up_on_claims();
    pass_time(200);
}

Test(service_claims, a_choice_that_is_as_good_is_kept)
{
    EXPECT_TEXT(bind_with(claim, "32"), "2,3");
    EXPECT_TEXT(take_calls(), "get p, get-claim p, bind p");
}

Test(service_claims, a_worse_choice_is_replaced_before_the_binding)
{
    EXPECT_TEXT(bind_with(claim, "02"), "0,1");
    EXPECT_TEXT(take_calls(), REPLACING ", bind p");
    EXPECT_TEXT(claim->devices, "01");
    cr_assert(claim->is_reserved);
}

Test(service_claims, a_device_of_a_bound_pod_is_replaced)
{
    EXPECT_TEXT(bind_with(claim, "01"), "0,1");
    EXPECT_TEXT(bind_with(add_claimant((fake_pod){ "q", 2 }), "01"), "2,3");
}

static fake_claim *other;

static void let_go(void)
{
    allocate(other, "");
}

static void overlap_for_a_moment(void)
{
    allocate(other, "13");
    before("clear p", let_go);
}

/* Otherwise kube-scheduler would count device 1 as free from then on. */
Test(service_claims, a_write_is_repeated_after_another_claim_has_let_go_of_its_device)
{
    other = add_claimant((fake_pod){ "q", 2 });
    before("allocate p", overlap_for_a_moment);
    EXPECT_TEXT(bind_with(claim, "02"), "0,1");
    EXPECT_TEXT(take_calls(), REPLACING ", clear p, allocate p, bind p");
}

Test(service_claims, a_device_that_another_claim_names_is_not_written)
{
    other = add_claimant((fake_pod){ "q", 2 });
    cr_assert(passes(other->pod, "n") && passes(claim->pod, "n"));
    allocate(other, "13");
    cr_assert_not_null(strstr(bind_with(claim, "02"), "another claim has been allocated"));
    EXPECT_TEXT(take_calls(), "get p, get-claim p, clear p");
}

Test(service_claims, an_allocation_that_a_person_wrote_is_judged_and_never_touched)
{
    claim->lacks_finalizer = true;
    cr_assert_not_null(strstr(bind_with(claim, "02"), "nvlink"));
    release_after_failure();
    EXPECT_TEXT(take_calls(), "get p, get-claim p, get-claim p");
    EXPECT_TEXT(claim->devices, "02");
}

Test(service_claims, an_unallocated_claim_is_not_bound)
{
    EXPECT_TEXT(bind_pod(claim->pod, "n"),
                "claim p: the scheduler has not allocated it for the pod");
    cr_assert_eq(free_gpus(), 4);
}

Test(service_claims, a_write_that_fails_leaves_the_claim_unallocated)
{
    refuse("allocate p", 403, 1);
    EXPECT_TEXT(bind_with(claim, "02"), "claim p: status 403");
    EXPECT_TEXT(take_calls(), REPLACING);
    EXPECT_TEXT(claim->devices, "");
    cr_assert_eq(free_gpus(), 4);
}

Test(service_claims, a_version_that_an_unanswered_write_names_is_not_bound)
{
    refuse("clear p", NO_REPLY, 1);
    EXPECT_TEXT(bind_with(claim, "02"), "claim p: status 0");
    cr_assert_not_null(strstr(bind_pod(claim->pod, "n"), "an earlier write may yet change it"));
    EXPECT_TEXT(bind_with(claim, "02"), "0,1");
}

Test(service_claims, nor_is_one_that_a_predecessor_may_have_read)
{
    allocate(claim, "01");
    become_replica();
    atomic_store(&service.claims.term, 0);
    take_over();
    cr_assert_not_null(strstr(bind_pod(claim->pod, "n"), "an earlier write may yet change it"));
    EXPECT_TEXT(bind_with(claim, "01"), "0,1");
}

Test(service_claims, a_stalled_watch_is_outrun_by_a_list)
{
    set_claim_watch_running(false);
    EXPECT_TEXT(bind_with(claim, "02"), "0,1");
    cr_assert_eq(claim->watched_version, claim->version);
}

Test(service_claims, the_allocation_of_a_failed_bind_is_cleared_once_it_is_unreserved)
{
    refuse("bind p", 403, 1);
    EXPECT_TEXT(bind_with(claim, "01"), "status 403");
    pass_time(200);
    EXPECT_TEXT(take_calls(), "get p, get-claim p, bind p");
    release_after_failure();
    EXPECT_TEXT(take_calls(), "get-claim p, clear p");
    EXPECT_TEXT(claim->devices, "");
}

Test(service_claims, a_refused_pod_is_woken_once_a_claim_has_let_go_of_the_devices)
{
    fake_claim *holder = add_claimant((fake_pod){ "h", 2, .node = "n" });
    allocate(holder, "12");
    catch_up_on_claims();
    cr_assert_not(passes(claim->pod, "n"));
    remove_pod(holder->pod);
    pass_time(500);
    EXPECT_TEXT(take_calls(), "");
    allocate(holder, "");
    catch_up_on_claims();
    pass_time(500);
    EXPECT_TEXT(take_calls(), "fence p");
}

/* The cheapest pair is 2 and 3. */
static fake_claim *fill_node(bool by_snug)
{
    static const char *const names[] = { "h0", "h1", "h2", "h3" };
    static const int priorities[] = { 1, 9, 2, 3 };
    fake_claim *holder = NULL;
    for (int i = 0; i < 4; i++) {
        const char *gpu = names[i] + 1;
        holder = add_claimant((fake_pod){ names[i], 1, priorities[i], .node = "n",
                                          .annotated_gpus = by_snug ? gpu : NULL });
        allocate(holder, gpu);
    }
    catch_up_on_claims();
    claim->pod->priority = 100;
    claim->pod->is_unschedulable = true;
    touch(claim->pod);
    return holder - 3;
}

Test(service_claims, evicts_for_a_pod_that_no_filter_has_seen)
{
    const fake_claim *holders = fill_node(true);
    pass_time(5000);
    EXPECT_TEXT(claim->pod->hold, "2,3@n");
    for (int i = 0; i < 4; i++)
        cr_expect_eq(holders[i].pod->deleted_at != 0, i >= 2, "h%d", i);
}

Test(service_claims, evicts_nobody_for_a_scheduler_that_does_not_send_claims_to_snugd)
{
    fill_node(false);
    pass_time(5000);
    EXPECT_TEXT(take_calls(), "");
}
