#include <criterion/criterion.h>

#include "server/service/extender.h"

static const atomic_bool never = false;

static void change(snug_service *service)
{
    SNUG_WRITE_LOCK(service, cluster);
    snug_cluster_begin_list(cluster, SNUG_KIND_NODE);
}

Test(snapshots, searches_share_one_until_the_cluster_changes)
{
    snug_service service = { 0 };
    snug_taken_snapshot taken[4] = { 0 };
    cr_assert_eq(snug_service_init(&service, &(snug_error){ 0 }), SNUG_OK);
    for (size_t i = 0; i < SNUG_COUNT(taken); i++) {
        if (i == 2)
            change(&service);
        cr_assert_eq(snug_snapshot_take(&service, &service.snapshots, &never, &taken[i]), SNUG_OK);
    }
    for (size_t i = 0; i < SNUG_COUNT(taken); i++) {
        cr_expect_eq(taken[i].index, i / 2);
        cr_expect_eq(taken[i].cluster.listing[SNUG_KIND_NODE], i / 2);
        snug_snapshot_give_back(&taken[i]);
    }

    change(&service);
    snug_snapshots_refresh(&service, &service.snapshots, &never);
    for (size_t i = 0; i < SNUG_SNAPSHOTS; i++)
        cr_expect_eq(service.snapshots.items[i].cluster.listing[SNUG_KIND_NODE], 2);
    snug_service_release(&service);
}

Test(snapshots, a_reader_that_poses_as_a_scheduler_searches_on_one)
{
    snug_service service = { 0 };
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_error error = { 0 };
    cr_assert_eq(snug_service_init(&service, &error), SNUG_OK);
    Snug__V1__PreemptRequest request = SNUG__V1__PREEMPT_REQUEST__INIT;
    request.manifest = "{metadata: {name: p}, spec: {containers: [{name: a}]}}";
    for (int may_write = 1; may_write >= 0; may_write--) {
        Snug__V1__PreemptResponse response = SNUG__V1__PREEMPT_RESPONSE__INIT;
        const snug_call_policy policy =
            snug_policy_for(&service, (snug_caller){ .may_write = may_write },
                            (snug_request_options){ .for_scheduler = true });
        cr_assert_eq(
            snug_preempt(&service, policy, &request, false, &never, &arena, &response, &error),
            SNUG_OK);
        cr_expect_eq(service.snapshots.count, may_write ? 0 : 1);
    }
    snug_service_release(&service);
}
