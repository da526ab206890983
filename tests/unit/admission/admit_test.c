#include "scheduler/admission/admit.h"

#include <criterion/criterion.h>

#include "scheduler/codec/encode.h"
#include "tests/unit/fixture.h"

/* clang-format off */
#define IDLE YAML_ASKS("")
#define CLASS(name, more) "--- {kind: PriorityClass, metadata: {name: " name "}, " more "}\n"
#define RANGE(space, item) "--- {kind: LimitRange, metadata: {name: r, namespace: " space "}, spec: {limits: [{type: Container, " item "}]}}\n"
#define KUBELET(version) "--- {kind: Node, metadata: {name: a}, status: {nodeInfo: {kubeletVersion: " version "}}}\n"
#define KATA "--- {kind: RuntimeClass, metadata: {name: kata}, overhead: {podFixed: {cpu: 1}}," \
             " scheduling: {nodeSelector: {a: b}, tolerations: [{key: kata}]}}\n"
#define PROFILE(kind, spec) "--- {kind: " kind "Profile, metadata: {name: big, namespace: odh}, spec: {" spec "}}\n"

/* `want` is part of the admitted pod's JSON without its quotes, of an assumption or of the error. */
static const struct row {
    const char *name, *cluster, *spec, *want, *unwanted;
    snug_admit_options options;
} rows[] = {
    { "requests from limits", "", "containers: [{name: a, resources: {limits: {cpu: 2, memory: 1Gi}, requests: {cpu: 1}}}]",
      "requests:{cpu:1,memory:1Gi}" },
    { "pod-level requests", "", YAML_ASKS("cpu: 500m") "resources: {limits: {cpu: 2, memory: 1Gi}}", "requests:{cpu:500m,memory:1Gi}" },
    { "pod-level requests before a range", KUBELET("v1.36.8") RANGE("default", "defaultRequest: {cpu: 1}"), IDLE "resources: {limits: {cpu: 8}}", "limits:{cpu:8},requests:{cpu:8}" },
    { "pod-level requests after a range", KUBELET("v1.37.2-eks-1") RANGE("default", "defaultRequest: {cpu: 1}"), IDLE "resources: {limits: {cpu: 8}}", "limits:{cpu:8},requests:{cpu:1}" },
    { "lost nodes", "", IDLE, "{key:node.kubernetes.io/unreachable,operator:Exists,effect:NoExecute,tolerationSeconds:300}" },
    { "lost nodes, tolerated already", "", IDLE "tolerations: [{operator: Exists}]", "tolerations:[{operator:Exists}]" },
    { "no GPU toleration by default", "", YAML_ASKS("nvidia.com/gpu: 1"), "", "NoSchedule" },
    { "extended resources", "", YAML_ASKS("nvidia.com/gpu: 1, cpu: 1"), "{key:nvidia.com/gpu,operator:Exists,effect:NoSchedule}", "key:cpu",
      { .tolerate_extended_resources = true } },
    { "named class", CLASS("a", "value: 7, preemptionPolicy: Never"), IDLE "priorityClassName: a", "priority:7,preemptionPolicy:Never" },
    { "lowest default class", CLASS("a", "value: 7, globalDefault: true") CLASS("b", "value: -3, globalDefault: true"), IDLE, "priority:-3" },
    { "stated priority", CLASS("a", "value: 7"), IDLE "priority: 9", "taken as written" },
    { "no classes at all", "", IDLE "runtimeClassName: nvidia", "RuntimeClass nvidia was not found, nor any other" },
    { "runtime overhead", KATA, IDLE "runtimeClassName: kata", "overhead:{cpu:1}" },
    { "runtime selector", KATA, IDLE "runtimeClassName: kata, nodeSelector: {c: d}", "nodeSelector:{c:d,a:b}" },
    { "runtime tolerations", KATA, IDLE "runtimeClassName: kata", "{key:kata}" },
    { "range defaults", RANGE("default", "default: {cpu: 2}, defaultRequest: {cpu: 1}"), IDLE, "limits:{cpu:2},requests:{cpu:1}" },
    { "a limit comes before the range", RANGE("default", "defaultRequest: {cpu: 1}"), YAML_ASKS("cpu: 3"), "requests:{cpu:3}" },
    { "max is a default", RANGE("default", "max: {cpu: 2}, min: {cpu: 1, memory: 1Mi}"), IDLE, "limits:{cpu:2},requests:{cpu:2,memory:1Mi}" },
    { "a default is said", RANGE("default", "default: {cpu: 2}"), IDLE, "container main requests 2 cpu, the default of LimitRange r" },
    { "another namespace's range", RANGE("other", "default: {cpu: 2}"), IDLE, "", "cpu" },
    { "accelerator profile", PROFILE("Accelerator", "identifier: amd.com/gpu, tolerations: [{key: amd}]"), IDLE,
      "requests:{amd.com/gpu:1}}}],tolerations:[{key:amd}", .options.profile = "big" },
    { "a profile keeps a stated count", PROFILE("Accelerator", "identifier: amd.com/gpu"), YAML_ASKS("amd.com/gpu: 4"),
      "requests:{amd.com/gpu:4}", "assumed", .options.profile = "odh/big" },
    { "hardware profile", PROFILE("Hardware", "identifiers: [{identifier: cpu, defaultCount: 2}], scheduling: {node: {nodeSelector: {a: b}}}"),
      IDLE, "requests:{cpu:2}}}],nodeSelector:{a:b}", .options.profile = "big" },
    { "disabled profile", PROFILE("Accelerator", "enabled: false"), IDLE, "disabled", .options.profile = "big" },
    { "unknown profile", PROFILE("Accelerator", ""), IDLE, "found no AcceleratorProfile", .options.profile = "other/big" },
};
/* clang-format on */

static const char *outcome(fixture *world, const struct row *row)
{
    Snug__K8s__Pod *pod =
        fixture_pod(world, snug_arena_printf(&world->arena, YAML_POD("p", "", "%s"), row->spec));
    snug_notes notes = { 0 };
    snug_error error = { 0 };
    const snug_admission admission = { &world->cluster, NULL, row->options, &world->arena, &notes };
    if (snug_admission_run(&admission, pod, &error) != SNUG_OK)
        return snug_arena_printf(&world->arena, "refused: %s", error.message);
    /* The pod must have copies, not the cluster's own strings. */
    snug_cluster_release(&world->cluster);
    SNUG_SCOPED(snug_text_release) snug_text json = { 0 }, text = { 0 };
    snug_json_message(&json, &pod->base, SNUG_JSON_COMPACT);
    for (size_t i = 0; i < json.length; i++)
        snug_text_append(&text, &json.data[i], json.data[i] != '"');
    for (size_t i = 0; i < notes.count; i++)
        snug_text_puts(&text, notes.items[i]);
    return snug_text_take(&text, &world->arena);
}

Test(admit, completes_a_pod)
{
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        fixture_load(&world, rows[i].cluster);
        const char *got = outcome(&world, &rows[i]);
        cr_expect(strstr(got, rows[i].want) != NULL, "%s: %s", rows[i].name, got);
        cr_expect(rows[i].unwanted == NULL ||
                      (!strstr(got, rows[i].unwanted) && !strstr(got, "refused")),
                  "%s: %s", rows[i].name, got);
    }
}

Test(admit, leaves_a_stored_pod_alone)
{
    FIXTURE(world);
    fixture_load(&world, CLASS("a", ""));
    const snug_incoming_pod *stored = fixture_incoming(
        &world, YAML_POD("p", "uid: u, resourceVersion: '1'", IDLE "priorityClassName: gone"));
    cr_expect_eq(stored->tolerations.count, 0);
}
