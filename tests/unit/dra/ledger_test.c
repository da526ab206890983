/* What DRA's objects, bookings and transactions make of a node's devices. */
#include <criterion/criterion.h>

#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/cluster/snapshot.h"
#include "scheduler/place/transaction.h"
#include "scheduler/preempt/option.h"
#include "tests/unit/dra/support.h"
#include "tests/unit/random.h"

/* clang-format off */
#define GPUS(count) TEMPLATE("gpus-" #count, EXACTLY("r", "gpu", count, ""), "")
#define CLAIMANT(name, template, spec) YAML_POD(name, "uid: " name, FROM_TEMPLATE(template) spec "")
#define WITH_OWN_CLAIM(name) "--- {kind: Pod, metadata: {name: " name ", uid: " name "}, spec: {" FROM_TEMPLATE("gpus-2") "}, " \
                             "status: {resourceClaimStatuses: [{name: c, resourceClaimName: " name "}]}}\n"
#define FIRST_FIT(name) ALLOCATED(name, "gpu", 2, "a", GPU_RESULT("a", "gpu-0") GPU_RESULT("a", "gpu-1"), CONSUMER(name))
#define CHANNEL(node) DEVICES(node, "compute-domain.nvidia.com", "{name: channel-0}")
/* clang-format on */

static const char *outcome(fixture *world, const char *pod, const char *node)
{
    fixture_load(world, "");
    return dra_outcome(world, fixture_fit(world, fixture_incoming(world, pod)), node);
}

static void book(fixture *world, const char *pod)
{
    fixture_load(world, "");
    const snug_incoming_pod *incoming = fixture_incoming(world, pod);
    snug_placement placement;
    fixture_ok(snug_place(fixture_fit(world, incoming), fixture_node(world, "a"), &placement),
               NULL);
    const snug_booking booking = { "a", SNUG_ASSIGNMENT_RESERVED, placement.choice.gpus, 1,
                                   placement.grants };
    fixture_ok(snug_ledger_book(&world->cluster, incoming->message, booking, &(snug_error){ 0 }),
               NULL);
}

static void remove_named(fixture *world, snug_kind kind, const char *name)
{
    const char *yaml =
        snug_arena_printf(&world->arena, "{metadata: {name: %s, uid: %s}}", name, name);
    fixture_ok(snug_cluster_remove(&world->cluster, kind, &fixture_pod(world, yaml)->base), NULL);
}

Test(dra_ledger, objects_arrive_in_any_order_and_snapshots_follow)
{
    const char *objects[] = { CLASS("gpu", IS_NVIDIA("gpu"), ""),
                              BRIDGED_NODE("a", ""),
                              BRIDGED_GPUS("a"),
                              GPUS(2),
                              CLAIMANT("pending", "gpus-2", ""),
                              USER("bound", "held", "a", ""),
                              ALLOCATED("held", "gpu", 1, "a", GPU_RESULT("a", "gpu-2"),
                                        CONSUMER("bound")) };
    test_random random = { 1 };
    for (int round = 0; round < 60; round++) {
        FIXTURE(world);
        snug_snapshot snapshot;
        snug_snapshot_open(&snapshot, &world.cluster);
        for (unsigned left = SNUG_COUNT(objects); left > 0; left--) {
            const unsigned at = random_below(&random, left);
            const char *next = objects[at];
            objects[at] = objects[left - 1];
            objects[left - 1] = next;
            fixture_load(&world, next);
            fixture_ok(snug_snapshot_update(&snapshot, &world.cluster,
                                            left > 1 ? random_below(&random, 9) : 99),
                       NULL);
        }
        cr_assert(snug_snapshot_is_current(&snapshot, &world.cluster));
        /* The snapshot keeps what it shows. */
        remove_named(&world, SNUG_KIND_RESOURCE_SLICE, "a-gpu.nvidia.com");
        cr_assert_eq(fixture_node(&world, "a")->machine->gpus.all, 0);
        world.view = snug_view_of(&snapshot.cluster, &world.arena);
        world.scope = snug_scope_borrowing(&snapshot.cluster.symbols, &world.arena);
        const snug_assignment *held = snug_ledger_find(&snapshot.cluster, "bound")->assignment;
        cr_assert(held->gpus == 0x2 && held->enforced && held->pod->gpu.count == 1, "round %d",
                  round);
        cr_assert_eq(fixture_node(&world, "a")->taken, 0x2, "round %d", round);
        cr_assert_eq(snug_ledger_find(&snapshot.cluster, "pending")->pod->gpu.count, 2, "round %d",
                     round);
        snug_fit *fit =
            fixture_fit(&world, fixture_incoming(&world, CLAIMANT("pending", "gpus-2", "")));
        cr_assert_str_eq(dra_outcome(&world, fit, "a"), "2,3 r=gpu-1 r=gpu-3", "round %d", round);
        snug_snapshot_close(&snapshot, &world.cluster);
    }
}

Test(dra_ledger, a_booking_counts_in_place_of_kube_schedulers_allocation)
{
    FIXTURE(world);
    fixture_load(&world, CLASSES BRIDGED("a") GPUS(2) WITH_OWN_CLAIM("p") WITH_OWN_CLAIM("q"));
    book(&world, WITH_OWN_CLAIM("p"));
    fixture_load(&world, FIRST_FIT("p"));
    cr_expect_eq(fixture_node(&world, "a")->taken, 0x3);
    cr_expect_str_eq(outcome(&world, WITH_OWN_CLAIM("q"), "a"), "2,3 r=gpu-1 r=gpu-3");

    snug_ledger_release(&world.cluster, snug_ledger_find(&world.cluster, "p"));
    cr_expect_eq(fixture_node(&world, "a")->taken, 0x5,
                 "without the booking, the allocation counts");
}

Test(dra_ledger, an_allocation_for_an_unbound_pod_yields_to_a_booking)
{
    FIXTURE(world);
    fixture_load(&world, CLASSES BRIDGED("a") GPUS(2) WITH_OWN_CLAIM("p") WITH_OWN_CLAIM("q"));
    book(&world, WITH_OWN_CLAIM("p"));
    fixture_load(&world, FIRST_FIT("q"));
    cr_expect_str_eq(outcome(&world, WITH_OWN_CLAIM("p"), "a"), "0,1 r=gpu-0 r=gpu-2");
    cr_expect_str_eq(outcome(&world, WITH_OWN_CLAIM("q"), "a"), "2,3 r=gpu-1 r=gpu-3");

    fixture_load(&world, USER("q", "q", "a", ""));
    cr_expect_str_eq(outcome(&world, WITH_OWN_CLAIM("p"), "a"), "1,3 r=gpu-2 r=gpu-3",
                     "a bound pod's does not");
}

Test(dra_ledger, a_gone_pods_devices_stay_taken_but_cost_no_victim)
{
    FIXTURE(world);
    fixture_load(&world, CLASSES BRIDGED("a") GPUS(3) HOLDS_GPU("gone", "a", "gpu-0")
                             HOLDS_GPU("stays", "a", "gpu-1"));
    remove_named(&world, SNUG_KIND_POD, "gone");
    const char *urgent = CLAIMANT("p", "gpus-3", "priority: 9");
    cr_expect(snug_starts_with(outcome(&world, urgent, "a"), "DevicesBusy"));
    snug_preemptor preemptor;
    snug_option option;
    fixture_ok(snug_preemptor_prepare(fixture_fit(&world, fixture_incoming(&world, urgent)),
                                      (snug_preempt_policy){ 0 }, &preemptor),
               NULL);
    fixture_ok(
        snug_option_on(&preemptor, fixture_node(&world, "a"), (snug_proposal){ 0 }, 1000, &option),
        NULL);
    cr_expect(option.possible && option.victim_count == 0);

    remove_named(&world, SNUG_KIND_RESOURCE_CLAIM, "gone");
    cr_expect_str_eq(outcome(&world, urgent, "a"), "0,1,3 r=gpu-0 r=gpu-2 r=gpu-3");
}

Test(dra_ledger, a_booked_pod_pins_those_that_share_its_claim)
{
    FIXTURE(world);
    fixture_load(&world, CLASSES BRIDGED("a") BRIDGED("b")
                             DRA_OBJECT("ResourceClaim", "name: both",
                                        DEVICE_SPEC(EXACTLY("r", "gpu", 4, ""), "")));
    book(&world, YAML_POD("p", "uid: p", FROM_CLAIM("both")));
    const char *second = YAML_POD("q", "uid: q", FROM_CLAIM("both"));
    cr_expect_str_eq(outcome(&world, second, "a"), "0,1,2,3 r=gpu-0 r=gpu-1 r=gpu-2 r=gpu-3");
    cr_expect(snug_starts_with(outcome(&world, second, "b"), "ClaimElsewhere"));
    cr_expect(snug_starts_with(outcome(&world, YAML_POD("p", "uid: p", FROM_CLAIM("both")), "b"),
                               "0,1,2,3"),
              "but not itself");
}

/* Places copies of the pod until one does not fit, and gives their nodes. It then takes them back.
 */
static const char *fill(fixture *world, const char *pod, bool passes_grants)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_transaction transaction = snug_transaction_on(world->view, &world->scope, NULL);
    snug_tracked_fit tracked = { fixture_incoming(world, pod) };
    for (int round = 0; round < 2; round++) {
        for (int count = 0; count < 5; count++) {
            snug_fit *fit;
            snug_bitset nodes;
            snug_placement best;
            fixture_ok(snug_transaction_fit(&transaction, &tracked, &fit), NULL);
            fixture_ok(snug_view_all(&transaction.view, &nodes), NULL);
            fixture_ok(snug_place_best(fit, &nodes, NULL, &best), NULL);
            if (best.node == NULL)
                break;
            snug_text_puts(&text, best.node->machine->name->text);
            best.grants = passes_grants ? best.grants : NULL;
            fixture_ok(snug_transaction_place(&transaction, tracked.incoming, best), NULL);
        }
        fixture_ok(snug_transaction_roll_back(&transaction, 0), NULL);
        snug_text_puts(&text, ".");
    }
    return snug_text_take(&text, &world->arena);
}

Test(dra_ledger, a_transaction_books_every_device)
{
    FIXTURE(world);
    fixture_load(&world, CLASSES BRIDGED("a") BRIDGED("b") CHANNEL("a") CHANNEL("b"));
    fixture_load(&world, GPUS(2) TEMPLATE(
                             "channel", EXACTLY("r", "gpu", 1, "") EXACTLY("c", "channel", 1, ""),
                             "") DRA_OBJECT("ResourceClaim", "name: domain",
                                            DEVICE_SPEC(EXACTLY("r", "channel", 1, ""), "")));
    const char *sharer =
        YAML_POD("p", "",
                 YAML_ASKS("") "resourceClaims: [{name: g, resourceClaimTemplateName: gpus-2}, "
                               "{name: c, resourceClaimName: domain}]");
    for (int passes_grants = 0; passes_grants < 2; passes_grants++) {
        cr_expect_str_eq(fill(&world, CLAIMANT("p", "gpus-2", ""), passes_grants), "aabb.aabb.");
        cr_expect_str_eq(fill(&world, CLAIMANT("p", "channel", ""), passes_grants), "ab.ab.");
        cr_expect_str_eq(fill(&world, sharer, passes_grants), "aa.aa.");
    }
}
