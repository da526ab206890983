/* Gangs whose GPUs come through claims. */
#include "scheduler/preempt/gang.h"

#include <criterion/criterion.h>

#include "scheduler/place/gang_request.h"
#include "tests/unit/dra/support.h"

#define PAIR TEMPLATE("t", EXACTLY("r", "gpu", 2, ""), "")

/* Each member's node and GPUs, and then the count of victims; or why there is no plan. */
static const char *outcome(fixture *world, const char *cluster, int size)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_printf(&text, "%s%s", CLASSES PAIR, cluster);
    for (int i = 0; i < size; i++)
        snug_text_printf(&text,
                         YAML_POD("m%d",
                                  "annotations: {snug.scheduler/gang: g, snug.scheduler/gang-size: "
                                  "'%d', snug.scheduler/require: nvlink}",
                                  FROM_TEMPLATE("t") "priority: 9"),
                         i, size);
    fixture_load(world, snug_text_take(&text, &world->arena));

    snug_transaction transaction = snug_transaction_on(world->view, &world->scope, NULL);
    snug_gangs gangs;
    snug_gang_request request;
    snug_gang_preemption preemption;
    fixture_ok(snug_gangs_list(&world->view, &world->scope, &gangs), NULL);
    fixture_ok(snug_gang_request_of(gangs.items, &world->scope, &request, &(snug_error){ 0 }),
               NULL);
    fixture_ok(snug_preempt_gang(&transaction, &request, (snug_preempt_policy){ 0 }, &preemption),
               NULL);
    if (preemption.placement.verdict != SNUG_GANG_FITS) {
        snug_gang_result_describe(&preemption.placement, &text);
        return snug_text_take(&text, &world->arena);
    }
    for (size_t i = 0; i < request.member_count; i++) {
        const snug_placement placement = preemption.placement.placements[i];
        cr_expect_not_null(placement.grants);
        snug_text_printf(&text, "%s:", placement.node->machine->name->text);
        snug_gpu_mask_format(&text, placement.choice.gpus);
        snug_text_putc(&text, ' ');
    }
    snug_text_printf(&text, "%zu", preemption.victim_count);
    return snug_text_take(&text, &world->arena);
}

Test(dra, a_gang_evicts_no_more_while_its_victims_claims_are_still_allocated)
{
    FIXTURE(world);
    const char *cluster =
        snug_arena_printf(&world.arena, "%s%s%s", BRIDGED("a"), BRIDGED("b"),
                          ALLOCATED("gone", "gpu", 1, "a", GPU_RESULT("a", "gpu-0"),
                                    CONSUMER("gone")) HOLDS_GPU("h", "b", "gpu-0"));
    cr_expect_str_eq(outcome(&world, cluster, 3), "a:0,1 a:2,3 b:2,3 0");
}

Test(dra, a_gang_gets_linked_devices_and_evicts_for_them)
{
    const char *const wanted[] = { "b:0,1 b:2,3 0", "b:0,1 b:2,3 a:2,3 0",
                                   "a:0,1 a:2,3 b:0,1 b:2,3 1",
                                   "the cluster has room for 4 of 5 pods" };
    for (size_t i = 0; i < SNUG_COUNT(wanted); i++) {
        FIXTURE(world);
        const char *got =
            outcome(&world,
                    snug_arena_printf(&world.arena, "%s%s",
                                      BRIDGED("a") HOLDS_GPU("h", "a", "gpu-0"), BRIDGED("b")),
                    2 + (int)i);
        cr_expect_str_eq(got, wanted[i]);
    }
}
