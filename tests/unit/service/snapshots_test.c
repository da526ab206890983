#include <criterion/criterion.h>

#include "server/service/service.h"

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
        cr_assert_eq(snug_snapshot_take(&service, &never, &taken[i]), SNUG_OK);
    }
    for (size_t i = 0; i < SNUG_COUNT(taken); i++) {
        cr_expect_eq(taken[i].index, i / 2);
        cr_expect_eq(taken[i].cluster.listing[SNUG_KIND_NODE], i / 2);
        snug_snapshot_give_back(&taken[i]);
    }

    change(&service);
    snug_snapshots_refresh(&service, &never);
    for (size_t i = 0; i < SNUG_SNAPSHOTS; i++)
        cr_expect_eq(service.snapshots.items[i].cluster.listing[SNUG_KIND_NODE], 2);
    snug_service_release(&service);
}
