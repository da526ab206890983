#include "scheduler/model/cluster/ledger.h"

#include <criterion/criterion.h>

#include "scheduler/model/cluster/node_table.h"
#include "tests/unit/fixture.h"

#define ASKS(gpus) YAML_ASKS("nvidia.com/gpu: " #gpus)
#define PENDING(name, gpus) YAML_POD(name, "uid: " name, ASKS(gpus))
#define BOUND(name, gpus, stated)                                                     \
    YAML_POD(name, "uid: " name ", annotations: {snug.scheduler/gpus: '" stated "'}", \
             ASKS(gpus) "nodeName: 'n'")
#define FOREIGN(name, gpus) YAML_POD(name, "uid: " name, ASKS(gpus) "nodeName: 'n'")

static void start(fixture *world)
{
    fixture_load(world, YAML_NODE("'n'", "", "", "nvidia.com/gpu: 4"));
}

static void observe(fixture *world, const char *yaml)
{
    snug_error error = { 0 };
    const Snug__K8s__Pod *pod = fixture_pod(world, yaml);
    fixture_ok(snug_cluster_put(&world->cluster, SNUG_KIND_POD, &pod->base, &error), &error);
}

static void book(fixture *world, const char *yaml, snug_assignment_state state, snug_gpu_mask gpus)
{
    snug_error error = { 0 };
    const snug_booking booking = { "n", state, gpus, .due = 1 };
    fixture_ok(snug_ledger_book(&world->cluster, fixture_pod(world, yaml), booking, &error),
               &error);
}

static const snug_assignment *assignment_of(const fixture *world, const char *uid)
{
    const snug_record *record = snug_ledger_find(&world->cluster, uid);
    cr_assert(record != NULL && record->assignment != NULL, "%s has no claim", uid);
    return record->assignment;
}

static snug_gpu_mask taken(const fixture *world)
{
    return snug_node_table_find(&world->cluster, "n")->taken;
}

Test(ledger, assumes_gpus_for_a_pod_whose_annotation_cannot_be_true)
{
    const struct {
        const char *name, *pod;
        snug_gpu_mask gpus;
        bool assumed;
    } rows[] = {
        { "a true annotation", BOUND("p", 2, "1,3"), 0xa, false },
        { "none", FOREIGN("p", 2), 0x6, true },
        { "not a list", BOUND("p", 2, "all"), 0x6, true },
        { "too few", BOUND("p", 2, "3"), 0x6, true },
        { "too many", BOUND("p", 1, "2,3"), 0x2, true },
        { "beyond the node", BOUND("p", 2, "3,4"), 0x6, true },
        { "an earlier pod's", BOUND("p", 2, "0,3"), 0x6, true },
        { "more than is free", FOREIGN("p", 4), 0xe, true },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        start(&world);
        observe(&world, BOUND("first", 1, "0"));
        observe(&world, rows[i].pod);
        cr_expect_eq(assignment_of(&world, "p")->gpus, rows[i].gpus, "%s", rows[i].name);
        cr_expect_eq(assignment_of(&world, "p")->assumed, rows[i].assumed, "%s", rows[i].name);
        cr_expect_eq(taken(&world), rows[i].gpus | 1, "%s", rows[i].name);
    }
}

Test(ledger, a_guess_yields_to_an_annotation_and_otherwise_stands)
{
    FIXTURE(world);
    start(&world);
    observe(&world, FOREIGN("guessed", 1));
    cr_expect_eq(assignment_of(&world, "guessed")->gpus, 0x1);
    observe(&world, BOUND("stated", 1, "0"));
    cr_expect_eq(assignment_of(&world, "stated")->gpus, 0x1);
    cr_expect_eq(assignment_of(&world, "guessed")->gpus, 0x2);
    snug_ledger_forget(&world.cluster, "stated");
    observe(&world, FOREIGN("guessed", 1));
    cr_expect_eq(assignment_of(&world, "guessed")->gpus, 0x2);
}

Test(ledger, the_annotation_means_nothing_on_an_unbound_pod)
{
    FIXTURE(world);
    start(&world);
    observe(&world, YAML_POD("p", "uid: p, annotations: {snug.scheduler/gpus: '0'}", ASKS(1)));
    cr_expect_null(snug_ledger_find(&world.cluster, "p")->assignment);
    cr_expect_eq(taken(&world), 0);
}

Test(ledger, only_a_report_of_its_binding_or_its_end_undoes_a_booking)
{
    FIXTURE(world);
    start(&world);
    book(&world, PENDING("p", 2), SNUG_ASSIGNMENT_BINDING, 0xc);
    observe(&world, PENDING("p", 2));
    cr_expect_eq(taken(&world), 0xc, "a late report");
    snug_cluster_begin_list(&world.cluster, SNUG_KIND_POD);
    snug_cluster_end_list(&world.cluster, SNUG_KIND_POD);
    cr_expect_eq(taken(&world), 0xc, "a list that is older than the pod");

    observe(&world, BOUND("p", 2, "2,3"));
    cr_expect_eq(assignment_of(&world, "p")->state, SNUG_ASSIGNMENT_BOUND);
    cr_expect_eq(world.cluster.tentative.count, 0);
    observe(&world, "{kind: Pod, metadata: {name: p, uid: p}, status: {phase: Succeeded}}");
    cr_expect_eq(taken(&world), 0);
}

Test(ledger, a_bound_pod_takes_a_gpu_from_a_reservation)
{
    FIXTURE(world);
    start(&world);
    book(&world, PENDING("reserved", 1), SNUG_ASSIGNMENT_RESERVED, 0x8);
    observe(&world, BOUND("bound", 1, "3"));
    cr_expect_eq(assignment_of(&world, "bound")->gpus, 0x8);
    cr_expect_eq(assignment_of(&world, "reserved")->gpus, 0x1);
}

Test(ledger, a_withdrawn_booking_leaves_the_nomination)
{
    const char *nominee = "{kind: Pod, metadata: {name: p, uid: p}, spec: {" ASKS(
        1) "}, status: {nominatedNodeName: 'n'}}";
    FIXTURE(world);
    start(&world);
    observe(&world, nominee);
    book(&world, nominee, SNUG_ASSIGNMENT_RESERVED, 0x1);
    snug_ledger_release(&world.cluster, snug_ledger_find(&world.cluster, "p"));
    cr_expect_eq(assignment_of(&world, "p")->state, SNUG_ASSIGNMENT_NOMINATED);
    cr_expect_eq(taken(&world), 0);
}

Test(ledger, pods_keep_their_gpus_while_their_node_is_away)
{
    FIXTURE(world);
    observe(&world, BOUND("p", 2, "1,2"));
    start(&world);
    cr_expect_eq(taken(&world), 0x6);
    snug_node_table_remove(&world.cluster, "n");
    start(&world);
    cr_expect_eq(taken(&world), 0x6);
}

#define AT_VERSION(name, version, stated)                           \
    YAML_POD(name,                                                  \
             "uid: " name ", resourceVersion: '" version            \
             "', annotations: {snug.scheduler/gpus: '" stated "'}", \
             ASKS(1) "nodeName: 'n'")

Test(ledger, a_relist_keeps_unchanged_pods_as_they_are_and_takes_changed_ones)
{
    FIXTURE(world);
    start(&world);
    observe(&world, AT_VERSION("same", "7", "0"));
    observe(&world, AT_VERSION("changed", "8", "unreadable"));
    observe(&world, AT_VERSION("gone", "9", "2"));
    const snug_assignment *before = assignment_of(&world, "same");
    snug_cluster_begin_list(&world.cluster, SNUG_KIND_POD);
    observe(&world, AT_VERSION("same", "7", "0"));
    observe(&world, AT_VERSION("changed", "10", "3"));
    snug_cluster_end_list(&world.cluster, SNUG_KIND_POD);
    cr_expect_eq(assignment_of(&world, "same"), before);
    cr_expect_eq(taken(&world), 0x9);
}
