/* What a pod's author can do to the books by writing snug's annotations. */
#include <criterion/criterion.h>

#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/cluster/node_table.h"
#include "tests/unit/fixture.h"

#define NODE YAML_NODE("'n'", "", "", "nvidia.com/gpu: 8")
#define POD(name, annotation, spec, status)                                                        \
    "{kind: Pod, metadata: {name: " name ", uid: " name ", annotations: {" annotation "}}, spec: " \
    "{" YAML_ASKS("nvidia.com/gpu: 2") spec "}, status: {" status "}}"
#define SINCE(second)                                                        \
    "conditions: [{type: PodScheduled, status: 'True', lastTransitionTime: " \
    "'2026-01-01T00:00:" second "Z'}]"
#define BOUND(name, gpus, status) \
    POD(name, "snug.scheduler/gpus: '" gpus "'", "nodeName: 'n'", status)
#define HOLDING(hold, spec) POD("p", "snug.scheduler/hold: '" hold "'", spec, "")

#define HONEST BOUND("honest", "4,5", SINCE("30"))

static void observe(fixture *world, const char *yaml)
{
    snug_error error = { 0 };
    fixture_ok(snug_ledger_observe(&world->cluster, fixture_pod(world, yaml), &error), &error);
}

static const snug_assignment *assignment_of(const fixture *world, const char *uid)
{
    return snug_ledger_find(&world->cluster, uid)->assignment;
}

static void expect_honest_pod_in_place(const fixture *world, const char *row)
{
    const snug_assignment *honest = assignment_of(world, "honest"),
                          *forger = assignment_of(world, "forger");
    cr_expect(honest->gpus == 0x30 && !honest->assumed, "%s", row);
    cr_expect_eq(snug_gpu_count(forger->gpus & ~honest->gpus), 2, "%s", row);
}

Test(forgery, a_later_pod_displaces_nobody_in_either_order_of_listing)
{
    const char *const forgers[] = { BOUND("forger", "4,5", ""),
                                    BOUND("forger", "5,6", SINCE("31")) };
    for (size_t i = 0; i < 2 * SNUG_COUNT(forgers); i++) {
        FIXTURE(world);
        fixture_load(&world, NODE);
        observe(&world, i % 2 ? HONEST : forgers[i / 2]);
        observe(&world, i % 2 ? forgers[i / 2] : HONEST);
        expect_honest_pod_in_place(&world, forgers[i / 2]);
    }
}

Test(forgery, a_pod_that_snugd_is_binding_keeps_its_place)
{
    FIXTURE(world);
    fixture_load(&world, NODE);
    snug_error error = { 0 };
    const snug_booking booking = { "n", SNUG_ASSIGNMENT_BINDING, 0x30, .due = 1 };
    const Snug__K8s__Pod *pending = fixture_pod(&world, POD("honest", "", "", ""));
    fixture_ok(snug_ledger_book(&world.cluster, pending, booking, &error), &error);
    observe(&world, BOUND("forger", "4,5", SINCE("29")));
    observe(&world, HONEST);
    expect_honest_pod_in_place(&world, "bound meanwhile");
}

Test(forgery, an_edit_moves_no_gpu)
{
    const char *const edits[] = { BOUND("forger", "4,5", SINCE("10")),
                                  BOUND("forger", "6,7", SINCE("10")),
                                  BOUND("forger", "none", SINCE("10")) };
    FIXTURE(world);
    fixture_load(&world, NODE);
    observe(&world, BOUND("forger", "2,3", SINCE("10")));
    observe(&world, HONEST);
    for (size_t i = 0; i < SNUG_COUNT(edits); i++) {
        observe(&world, edits[i]);
        expect_honest_pod_in_place(&world, edits[i]);
        cr_expect_eq(assignment_of(&world, "forger")->gpus, 0xc, "%s", edits[i]);
    }
}

Test(forgery, an_older_pod_that_gains_an_annotation_comes_last)
{
    FIXTURE(world);
    fixture_load(&world, NODE);
    observe(&world, POD("forger", "", "nodeName: 'n'", SINCE("10")));
    observe(&world, HONEST);
    observe(&world, BOUND("forger", "4,5", SINCE("10")));
    expect_honest_pod_in_place(&world, "added later");
}

Test(forgery, a_hold_that_snugd_would_not_write_keeps_no_gpu)
{
    const struct {
        const char *name, *pod;
        snug_gpu_mask held;
    } rows[] = {
        { "a true one", HOLDING("2,3@n", ""), 0xc },
        { "too many", HOLDING("0,1,2,3@n", "") },
        { "too few", HOLDING("0@n", "") },
        { "beyond the node", HOLDING("7,8@n", "") },
        { "a gated pod's", HOLDING("2,3@n", "schedulingGates: [{name: never}]") },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        fixture_load(&world, NODE);
        observe(&world, rows[i].pod);
        const snug_assignment *assignment = assignment_of(&world, "p");
        cr_expect_eq(assignment ? assignment->gpus : 0, rows[i].held, "%s", rows[i].name);
    }
}
