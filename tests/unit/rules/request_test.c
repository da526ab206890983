#include <criterion/criterion.h>
#include <stdio.h>

#include "tests/unit/fixture.h"

/* clang-format off */
#define ASKS(name, cpu) "{name: " name ", resources: {requests: {cpu: " cpu "}}}"
#define SIDECAR(name, cpu) "{name: " name ", restartPolicy: Always, resources: {requests: {cpu: " cpu "}}}"
#define ONE "containers: [" ASKS("a", "1") "], "
#define HOLDS(name, cpu, allocated) "[{name: " name ", resources: {requests: {cpu: " cpu "}}, allocatedResources: {cpu: " allocated "}}]"

Test(request, adds_up_as_kube_scheduler_does)
{
    const struct { const char *name, *spec, *status; int64_t millicores; } rows[] = {
        { "containers add up", "containers: [" ASKS("a", "1") "," ASKS("b", "250m") "]", "", 1250 },
        { "a limit stands in", YAML_ASKS("cpu: 2"), "", 2000 },
        { "a request of 0 stays", "containers: [{resources: {limits: {cpu: 2}, requests: {cpu: 0}}}]", "", 0 },
        { "the largest init container", ONE "initContainers: [" ASKS("i", "3") "," ASKS("j", "2") "]", "", 3000 },
        { "a sidecar adds", ONE "initContainers: [" SIDECAR("s", "2") "]", "", 3000 },
        { "init after a sidecar", ONE "initContainers: [" SIDECAR("s", "2") "," ASKS("i", "4") "]", "", 6000 },
        { "init before a sidecar", ONE "initContainers: [" ASKS("i", "4") "," SIDECAR("s", "2") "]", "", 4000 },
        { "overhead", ONE "overhead: {cpu: 100m}", "", 1100 },
        { "a pod-level request replaces", ONE "resources: {requests: {cpu: 3}}, overhead: {cpu: 1}", "", 4000 },
        { "a pod-level limit yields to containers", ONE "resources: {limits: {cpu: 3}}", "", 1000 },
        { "a pod-level limit alone", "containers: [{name: a}], resources: {limits: {cpu: 3}}", "", 3000 },
        { "still shrinking", ONE, "containerStatuses: " HOLDS("a", "3", "1"), 3000 },
        { "granted more", ONE, "containerStatuses: " HOLDS("a", "1", "2"), 2000 },
        { "waiting to grow", ONE, "containerStatuses: " HOLDS("a", "500m", "500m"), 1000 },
        { "unable to grow", ONE, "conditions: [{type: PodResizePending, reason: Infeasible}], containerStatuses: " HOLDS("a", "500m", "500m"), 500 },
        { "a sidecar shrinking", ONE "initContainers: [" SIDECAR("s", "1") "]", "initContainerStatuses: " HOLDS("s", "2", "2"), 3000 },
        { "each is rounded up", "containers: [" ASKS("a", "100u") "," ASKS("b", "100u") "]", "", 2 },
    };
    /* clang-format on */
    FIXTURE(world);
    fixture_load(&world, "");
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        const char *yaml = snug_arena_printf(&world.arena, "{spec: {%s}, status: {%s}}",
                                             rows[i].spec, rows[i].status);
        snug_pod pod;
        snug_error error = { 0 };
        fixture_ok(snug_pod_compile(&world.scope, fixture_pod(&world, yaml), &pod, &error), &error);
        cr_expect_eq(pod.request.items[SNUG_SLOT_CPU].value, rows[i].millicores, "%s",
                     rows[i].name);
    }
}

/* clang-format off */
#define HELD(name, cpu) "{name: " name ", resources: {requests: {cpu: " cpu "}}, allocatedResources: {cpu: " cpu "}}"
#define WHOLE(cpu, allocated) "resources: {requests: {cpu: " cpu "}}, allocatedResources: {cpu: " allocated "}, "
#define INFEASIBLE "conditions: [{type: PodResizePending, reason: Infeasible}], "
#define TWO "containers: [" ASKS("a", "1") "," ASKS("b", "3") "], "

Test(request, a_resize_counts_as_the_nodes_release_has_it)
{
    const struct { const char *name, *spec, *status; int64_t millicores[2]; } rows[] = {
        { "one grows as one shrinks", TWO, "containerStatuses: [" HELD("a", "3") "," HELD("b", "1") "]", { 6000, 4000 } },
        { "one shrinks", TWO, "containerStatuses: [" HELD("a", "2") "]", { 5000, 5000 } },
        { "unable to grow", TWO, INFEASIBLE "containerStatuses: [" HELD("a", "500m") "]", { 3500, 500 } },
        { "an init container shrinks", ONE "initContainers: [" ASKS("i", "2") "]", "containerStatuses: [{name: a}], initContainerStatuses: [" HELD("i", "5") "]", { 2000, 5000 } },
        { "the pod's status alone", TWO, WHOLE("4", "7"), { 4000, 7000 } },
        { "the pod shrinks", ONE "resources: {requests: {cpu: 2}}", WHOLE("6", "2"), { 6000, 6000 } },
        { "the pod waits to grow", ONE "resources: {requests: {cpu: 8}}", WHOLE("2", "2"), { 8000, 8000 } },
        { "the pod is unable to grow", ONE "resources: {requests: {cpu: 8}}", INFEASIBLE WHOLE("2", "2"), { 2000, 2000 } },
    };
    /* clang-format on */
    for (size_t i = 0; i < 2 * SNUG_COUNT(rows); i++) {
        char yaml[1024];
        snprintf(
            yaml, sizeof yaml,
            "{kind: Node, metadata: {name: a}, status: {nodeInfo: {kubeletVersion: v1.%zu.2}}}\n"
            "--- {kind: Pod, metadata: {name: p}, spec: {nodeName: a, %s}, status: {%s}}",
            36 + i % 2, rows[i / 2].spec, rows[i / 2].status);
        FIXTURE(world);
        fixture_load(&world, yaml);
        cr_expect_eq(fixture_node(&world, "a")->requested[SNUG_SLOT_CPU],
                     rows[i / 2].millicores[i % 2], "%s in 1.%zu", rows[i / 2].name, 36 + i % 2);
    }
}

Test(request, very_many_resources_and_labels_each_count_once)
{
    FIXTURE(world);
    fixture_load(&world, "");
    SNUG_SCOPED(snug_text_release) snug_text map = { 0 };
    for (int i = 1; i <= 300; i++)
        snug_text_printf(&map, "a.b/r%d: '%d', ", i, i);
    Snug__K8s__Pod *message = fixture_pod(
        &world, snug_arena_printf(&world.arena,
                                  "{metadata: {labels: &m {%s}}, spec: {containers: "
                                  "[{resources: {limits: *m}}, {resources: {requests: *m}}]}}",
                                  map.data));
    message->metadata->labels[299] = message->metadata->labels[0]; /* as protobuf can */
    snug_pod pod;
    fixture_ok(snug_pod_compile(&world.scope, message, &pod, &(snug_error){ 0 }), NULL);
    cr_expect_eq(pod.labels.count, 299);
    cr_assert_eq(pod.request.count, SNUG_FIXED_SLOTS + 300);
    for (int64_t i = 0; i < 300; i++)
        cr_expect_eq(pod.request.items[SNUG_FIXED_SLOTS + i].value, 2 * (i + 1));
}
