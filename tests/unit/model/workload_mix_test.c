#include "scheduler/model/cluster/workload_mix.h"

#include <criterion/criterion.h>

#include "scheduler/model/cluster/ledger.h"
#include "tests/unit/fixture.h"

#define NODE YAML_NODE("a", "", "", "cpu: 64, nvidia.com/gpu: 8")
#define POD(name, gpus, spec) \
    YAML_POD(name, "", YAML_ASKS("cpu: 2, nvidia.com/gpu: " #gpus) "" spec)
#define REQUIRING(values)                                                        \
    "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " \
    "{nodeSelectorTerms: [{matchExpressions: [{key: k, operator: In, values: [" values "]}]}]}}}"

/* The usual classes as pods x GPUs, the commonest first: "3x1 1x8". */
static const char *usual(fixture *world)
{
    const snug_workload_mix *workload_mix = world->cluster.workload_mix;
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    for (size_t i = 0; i < workload_mix->usual_count; i++)
        snug_text_printf(&text, "%s%dx%d", i ? " " : "", (int)workload_mix->classes[i]->pods,
                         (int)workload_mix->classes[i]->ask.count);
    return snug_text_take(&text, &world->arena);
}

static void pass_by(fixture *world, const Snug__K8s__Pod *pod)
{
    snug_error error = { 0 };
    fixture_ok(snug_ledger_count_unwatched_pod(&world->cluster, pod, &error), &error);
}

static Snug__K8s__Pod *renamed(fixture *world, Snug__K8s__Pod *pod, unsigned number)
{
    pod->metadata->name = snug_arena_printf(&world->arena, "p%u", number);
    return pod;
}

Test(workload_mix, tells_classes_apart_by_gpus_and_nodes_only)
{
    const struct {
        const char *name, *pods, *want;
    } rows[] = {
        { "sizes", POD("p", 1, "") POD("q", 2, "") POD("r", 2, "nodeName: a"), "2x2 1x1" },
        { "no GPUs", YAML_POD("p", "", YAML_ASKS("cpu: 1")), "" },
        { "cpu", POD("p", 1, "") YAML_POD("q", "", YAML_ASKS("nvidia.com/gpu: 1")), "2x1" },
        { "selectors", POD("p", 1, "") POD("q", 1, "nodeSelector: {k: v}"), "1x1 1x1" },
        { "values", POD("p", 1, REQUIRING("u")) POD("q", 1, REQUIRING("u, v")), "1x1 1x1" },
        { "their order", POD("p", 1, REQUIRING("v, u, u")) POD("q", 1, REQUIRING("u, v")), "2x1" },
        { "tolerations", POD("p", 1, "") POD("q", 1, "tolerations: [{operator: Exists}]"),
          "1x1 1x1" },
        { "those that every stored pod has",
          POD("p", 1, "") POD("q", 1,
                              "tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, "
                              "effect: NoExecute}]"),
          "2x1" },
        { "a DaemonSet's",
          YAML_POD("p", "ownerReferences: [{kind: DaemonSet, name: d}]",
                   YAML_ASKS("nvidia.com/gpu: 1")),
          "" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        fixture_load(&world, NODE);
        fixture_load(&world, rows[i].pods);
        cr_expect_str_eq(usual(&world), rows[i].want, "%s: %s", rows[i].name, usual(&world));
    }
}

Test(workload_mix, counts_a_pod_once_from_its_first_filter_to_its_end)
{
    FIXTURE(world);
    fixture_load(&world, NODE);
    Snug__K8s__Pod *pod = fixture_pod(&world, POD("p", 2, ""));
    for (int i = 0; i < 2; i++)
        pass_by(&world, pod);
    cr_expect_str_eq(usual(&world), "1x2");
    snug_error error = { 0 };
    const snug_booking booking = { "a", SNUG_ASSIGNMENT_RESERVED, 0x3, .due = 1 };
    fixture_ok(snug_ledger_book(&world.cluster, pod, booking, &error), &error);
    pass_by(&world, pod);
    fixture_load(&world, POD("p", 2, "nodeName: a"));
    cr_expect_str_eq(usual(&world), "1x2");
    cr_expect(world.cluster.workload_mix->classes[0]->cpu == 2000);
    snug_ledger_forget(&world.cluster, "default/p");
    cr_expect_str_eq(usual(&world), "");
}

Test(workload_mix, forgets_the_pods_that_only_passed_by)
{
    FIXTURE(world);
    fixture_load(&world, NODE);
    Snug__K8s__Pod *old = fixture_pod(&world, POD("p", 8, ""));
    Snug__K8s__Pod *recent = fixture_pod(&world, POD("p", 1, ""));
    for (unsigned i = 0; i < 100 + SNUG_UNWATCHED_PODS_STAY; i++) {
        pass_by(&world, renamed(&world, i < 100 ? old : recent, i));
        if (i == 299)
            cr_expect_str_eq(usual(&world), "200x1 100x8");
    }
    cr_expect_str_eq(usual(&world), "4096x1");
    cr_expect_eq(snug_table_count(&world.cluster.workload_mix->unwatched_pods),
                 SNUG_UNWATCHED_PODS_STAY);
}

Test(workload_mix, keeps_a_bounded_number_of_classes)
{
    FIXTURE(world);
    fixture_load(&world, NODE);
    Snug__K8s__Pod *pod = fixture_pod(&world, POD("p", 1, "nodeSelector: {k: v}"));
    snug_error error = { 0 };
    for (unsigned i = 0; i < SNUG_MOST_CLASSES + 50; i++) {
        pod->spec->nodeselector[0]->value = renamed(&world, pod, i)->metadata->name;
        fixture_ok(snug_ledger_observe(&world.cluster, pod, &error), &error);
    }
    cr_expect_eq(world.cluster.workload_mix->class_count, SNUG_MOST_CLASSES);
    cr_expect_str_eq(usual(&world), "", "none has one pod in a thousand");
    snug_cluster_begin_list(&world.cluster, SNUG_KIND_POD);
    snug_cluster_end_list(&world.cluster, SNUG_KIND_POD);
    cr_expect_leq(world.cluster.workload_mix->class_count, SNUG_LANES);
}
