/* Each rule on a cluster made for it. Rows sit on boundaries and expect every node's reason. */
#include <criterion/criterion.h>

#include "tests/unit/fixture.h"

/* clang-format off */
#define IDLE YAML_ASKS("")
#define PROBE(metadata, spec) YAML_POD("probe", metadata, spec)
#define REQUIRED(...) "{requiredDuringSchedulingIgnoredDuringExecution: " __VA_ARGS__ "}"
#define NODE_TERMS(terms) IDLE "affinity: {nodeAffinity: " REQUIRED("{nodeSelectorTerms: [" terms "]}") "}"
#define LABEL(key, op, values) "{matchExpressions: [{key: " key ", operator: " op ", values: [" values "]}]}"
#define NEAR(terms) IDLE "affinity: {podAffinity: " REQUIRED("[" terms "]") "}"
#define APART(terms) IDLE "affinity: {podAntiAffinity: " REQUIRED("[" terms "]") "}"
#define TERM(key, app, more) "{topologyKey: " key ", labelSelector: {matchLabels: {app: " app "}}, " more "}"
#define SPREAD(more) IDLE "topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: DoNotSchedule," \
                     " labelSelector: {matchLabels: {app: web}}, " more "}], "
#define PORT(port) "containers: [{name: main, ports: [{containerPort: 80, " port "}]}], "
#define CLAIM(name) IDLE "volumes: [{name: v, persistentVolumeClaim: {claimName: " name "}}]"
#define REQUIRE(demand) "annotations: {snug.scheduler/require: " demand "}"

struct row {
    const char *name, *pod, *want;
};

static void check(const char *cluster, const struct row *rows, size_t count)
{
    FIXTURE(world);
    fixture_load(&world, cluster);
    for (size_t i = 0; i < count; i++) {
        const char *got = fixture_verdicts(&world, fixture_fit(&world, fixture_incoming(&world, rows[i].pod)));
        cr_expect_str_eq(got, rows[i].want, "%s: %s", rows[i].name, got);
    }
}

Test(rules, taints)
{
    const struct row rows[] = {
        { "a preference refuses nothing", PROBE("", IDLE), "gpu:Taint soft:Fits shut:Cordoned lost:Fits" },
        { "equal value", PROBE("", IDLE "tolerations: [{key: gpu, value: a100}]"),
          "gpu:Fits soft:Fits shut:Cordoned lost:Fits" },
        { "other value", PROBE("", IDLE "tolerations: [{key: gpu, value: h100}]"),
          "gpu:Taint soft:Fits shut:Cordoned lost:Fits" },
        { "other effect", PROBE("", IDLE "tolerations: [{key: gpu, operator: Exists, effect: NoExecute}]"),
          "gpu:Taint soft:Fits shut:Cordoned lost:Fits" },
        { "everything", PROBE("", IDLE "tolerations: [{operator: Exists}]"), "gpu:Fits soft:Fits shut:Fits lost:Fits" },
    };
    check(YAML_NODE("gpu", "", "taints: [{key: gpu, value: a100, effect: NoSchedule}]", "")
          YAML_NODE("soft", "", "taints: [{key: spot, effect: PreferNoSchedule}]", "")
          YAML_NODE("shut", "", "unschedulable: true", "")
          YAML_NODE("lost", "", "taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]", ""),
          rows, SNUG_COUNT(rows));
}

Test(rules, declared_features)
{
    const struct row rows[] = {
        { "restarts itself", PROBE("", "containers: [{name: a, restartPolicyRules: [{action: Restart}]}]"), "a:Fits b:Fits c:Fits" },
        { "restarts all", PROBE("", IDLE "initContainers: [{name: i, restartPolicyRules: [{action: RestartAllContainers}]}]"), "a:Fits b:FeatureMissing c:Fits" },
    };
    check("--- {kind: Node, metadata: {name: a}, status: {allocatable: {pods: 9}, nodeInfo: {kubeletVersion: v1.36.1}, declaredFeatures: [RestartAllContainersOnContainerExits]}}\n"
          "--- {kind: Node, metadata: {name: b}, status: {allocatable: {pods: 9}, nodeInfo: {kubeletVersion: v1.35.4}}}\n"
          YAML_NODE("c", "", "", ""), rows, SNUG_COUNT(rows));
}

Test(rules, node_labels_names_and_gates)
{
    const struct row rows[] = {
        { "selector", PROBE("", IDLE "nodeSelector: {size: '8'}"), "a:Fits b:NodeSelector c:NodeSelector" },
        { "NotIn takes an absent label", PROBE("", NODE_TERMS(LABEL("size", "NotIn", "'8'"))), "a:NodeAffinity b:Fits c:Fits" },
        { "Gt is strict", PROBE("", NODE_TERMS(LABEL("size", "Gt", "'8'"))), "a:NodeAffinity b:NodeAffinity c:NodeAffinity" },
        { "Lt needs a number", PROBE("", NODE_TERMS(LABEL("size", "Lt", "'9'"))), "a:Fits b:NodeAffinity c:NodeAffinity" },
        { "either term", PROBE("", NODE_TERMS(LABEL("size", "In", "big") "," LABEL("size", "DoesNotExist", ""))),
          "a:NodeAffinity b:Fits c:Fits" },
        { "an empty term", PROBE("", NODE_TERMS("{}")), "a:NodeAffinity b:NodeAffinity c:NodeAffinity" },
        { "a field", PROBE("", NODE_TERMS("{matchFields: [{key: metadata.name, operator: In, values: [c]}]}")),
          "a:NodeAffinity b:NodeAffinity c:Fits" },
        { "nodeName", PROBE("", IDLE "nodeName: b"), "a:NodeName b:Fits c:NodeName" },
        { "a gate", PROBE("", IDLE "schedulingGates: [{name: quota}]"), "a:SchedulingGated b:SchedulingGated c:SchedulingGated" },
    };
    check(YAML_NODE("a", "labels: {size: '8'}", "", "") YAML_NODE("b", "labels: {size: big}", "", "") YAML_NODE("c", "", "", ""),
          rows, SNUG_COUNT(rows));
}

Test(rules, resources)
{
    const struct row rows[] = {
        { "exactly what is free", PROBE("", YAML_ASKS("cpu: 1")), "used:Fits over:InsufficientResource held:InsufficientResource" },
        { "a millicore more", PROBE("", YAML_ASKS("cpu: 1001m")),
          "used:InsufficientResource over:InsufficientResource held:InsufficientResource" },
        { "more than the node", PROBE("", YAML_ASKS("cpu: 5")), "used:NodeTooSmall over:NodeTooSmall held:NodeTooSmall" },
        { "none of what is overcommitted", PROBE("", IDLE), "used:Fits over:Fits held:Fits" },
        { "a resource that no node has", PROBE("", YAML_ASKS("example.com/fpga: 1")),
          "used:NodeTooSmall over:NodeTooSmall held:NodeTooSmall" },
        { "outranks the nominee", PROBE("", YAML_ASKS("cpu: 1") "priority: 1"), "used:Fits over:InsufficientResource held:Fits" },
        { "the nominee itself", YAML_POD("nominee", "", YAML_ASKS("cpu: 4")),
          "used:InsufficientResource over:InsufficientResource held:Fits" },
    };
    check(YAML_NODE("used", "", "", "cpu: 4") YAML_NODE("over", "", "", "cpu: 4") YAML_NODE("held", "", "", "cpu: 4")
          YAML_POD("three", "", YAML_ASKS("cpu: 3") "nodeName: used")
          YAML_POD("five", "", YAML_ASKS("cpu: 5") "nodeName: over")
          "--- {kind: Pod, metadata: {name: done}, spec: {" YAML_ASKS("cpu: 1") "nodeName: used}, status: {phase: Succeeded}}\n"
          "--- {kind: Pod, metadata: {name: nominee}, spec: {" YAML_ASKS("cpu: 4") "}, status: {nominatedNodeName: held}}\n",
          rows, SNUG_COUNT(rows));
}

#define BRIDGES "annotations: {snug.scheduler/topology: \"\\tGPU0 GPU1 GPU2 GPU3\\n" \
                "GPU0 X NV4 SYS SYS\\nGPU1 NV4 X SYS SYS\\nGPU2 SYS SYS X NV4\\nGPU3 SYS SYS NV4 X\\n\"}, "
#define SWITCHES "annotations: {snug.scheduler/topology: \"\\tGPU0 GPU1 GPU2\\n" \
                 "GPU0 X NV4 NV4\\nGPU1 NV4 X NV4\\nGPU2 NV4 NV4 X\\n\"}, "

Test(rules, a_node_that_offers_only_some_gpus_meets_a_demand_only_if_any_would)
{
    const struct row rows[] = {
        { "no demand", PROBE("", YAML_ASKS("nvidia.com/gpu: 2")), "all:Fits bridges:Fits switches:Fits" },
        { "a pair", PROBE(REQUIRE("nvlink"), YAML_ASKS("nvidia.com/gpu: 2")), "all:Fits bridges:LinksUnknown switches:Fits" },
    };
    check(YAML_NODE("all", BRIDGES, "", "nvidia.com/gpu: 4")
          YAML_NODE("bridges", BRIDGES, "", "nvidia.com/gpu: 2, nvidia.com/mig-1g.5gb: 14")
          YAML_NODE("switches", SWITCHES, "", "nvidia.com/gpu: 2, nvidia.com/mig-1g.5gb: 7"),
          rows, SNUG_COUNT(rows));
}

Test(rules, gpus)
{
    const struct row rows[] = {
        { "any two", PROBE("", YAML_ASKS("nvidia.com/gpu: 2")), "pairs:Fits blind:Fits cpu:GpusAbsent" },
        { "three", PROBE("", YAML_ASKS("nvidia.com/gpu: 3")), "pairs:GpusBusy blind:GpusAbsent cpu:GpusAbsent" },
        { "one meets any demand", PROBE(REQUIRE("nvlink"), YAML_ASKS("nvidia.com/gpu: 1")), "pairs:Fits blind:Fits cpu:GpusAbsent" },
        { "a linked pair", PROBE(REQUIRE("nvlink"), YAML_ASKS("nvidia.com/gpu: 2")),
          "pairs:GpusNotLinked blind:LinksUnknown cpu:GpusAbsent" },
        { "three linked", PROBE(REQUIRE("nvlink"), YAML_ASKS("nvidia.com/gpu: 3")), "pairs:LinksAbsent blind:GpusAbsent cpu:GpusAbsent" },
        { "a misspelt demand", PROBE(REQUIRE("nvlnk"), YAML_ASKS("nvidia.com/gpu: 1")), "pairs:BadDemand blind:BadDemand cpu:BadDemand" },
    };
    check(YAML_NODE("pairs", "annotations: {snug.scheduler/topology: \"\\tGPU0 GPU1 GPU2 GPU3\\n"
                    "GPU0 X NV4 SYS SYS\\nGPU1 NV4 X SYS SYS\\nGPU2 SYS SYS X NV4\\nGPU3 SYS SYS NV4 X\\n\"}", "", "nvidia.com/gpu: 4")
          YAML_NODE("blind", "", "", "nvidia.com/gpu: 2") YAML_NODE("cpu", "", "", "")
          YAML_POD("split", "annotations: {snug.scheduler/gpus: '1,2'}", YAML_ASKS("nvidia.com/gpu: 2") "nodeName: pairs"),
          rows, SNUG_COUNT(rows));
}

Test(rules, host_ports)
{
    const struct row rows[] = {
        { "every address", PROBE("", PORT("hostPort: 80")), "all:HostPort one:HostPort" },
        { "another address", PROBE("", PORT("hostPort: 80, hostIP: 10.0.0.2")), "all:HostPort one:Fits" },
        { "another protocol", PROBE("", PORT("hostPort: 80, protocol: UDP")), "all:Fits one:Fits" },
        { "only a container port", PROBE("", PORT("")), "all:Fits one:Fits" },
        { "the host's network", PROBE("", PORT("") "hostNetwork: true"), "all:HostPort one:HostPort" },
    };
    check(YAML_NODE("all", "", "", "") YAML_NODE("one", "", "", "")
          YAML_POD("p", "", PORT("hostPort: 80") "nodeName: all")
          YAML_POD("q", "", PORT("hostPort: 80, hostIP: 10.0.0.1") "nodeName: one"),
          rows, SNUG_COUNT(rows));
}

#define ZONES YAML_NODE("a1", "labels: {zone: a, host: a1}", "", "") YAML_NODE("a2", "labels: {zone: a, host: a2}", "", "") \
              YAML_NODE("b", "labels: {zone: b, host: b}", "", "") YAML_NODE("bare", "", "", "")

Test(rules, pod_affinity)
{
    const struct row rows[] = {
        { "same zone", PROBE("", NEAR(TERM("zone", "web", ""))), "a1:Fits a2:Fits b:PodAffinity bare:PodAffinity" },
        { "same host", PROBE("", NEAR(TERM("host", "web", ""))), "a1:Fits a2:PodAffinity b:PodAffinity bare:PodAffinity" },
        { "the first of its group", PROBE("labels: {app: new}", NEAR(TERM("zone", "new", ""))), "a1:Fits a2:Fits b:Fits bare:PodAffinity" },
        { "selected namespace", PROBE("", NEAR(TERM("zone", "web", "namespaceSelector: {matchLabels: {team: ml}}"))),
          "a1:PodAffinity a2:PodAffinity b:Fits bare:PodAffinity" },
        { "apart", PROBE("", APART(TERM("zone", "web", ""))), "a1:PodAntiAffinity a2:PodAntiAffinity b:Fits bare:Fits" },
        { "apart in all namespaces", PROBE("", APART(TERM("host", "web", "namespaceSelector: {}"))),
          "a1:PodAntiAffinity a2:Fits b:PodAntiAffinity bare:Fits" },
        { "matchLabelKeys", PROBE("labels: {rev: two}", APART(TERM("zone", "web", "matchLabelKeys: [rev]"))), "a1:Fits a2:Fits b:Fits bare:Fits" },
        { "mismatchLabelKeys", PROBE("labels: {rev: one}", APART(TERM("zone", "web", "mismatchLabelKeys: [rev]"))), "a1:Fits a2:Fits b:Fits bare:Fits" },
        { "symmetry", PROBE("labels: {app: noisy}", IDLE), "a1:ExistingPodAntiAffinity a2:ExistingPodAntiAffinity b:Fits bare:Fits" },
    };
    check(ZONES "--- {kind: Namespace, metadata: {name: other, labels: {team: ml}}}\n"
          YAML_POD("web", "labels: {app: web, rev: one}", APART(TERM("zone", "noisy", "")) ", nodeName: a1")
          YAML_POD("web", "namespace: other, labels: {app: web}", IDLE "nodeName: b"),
          rows, SNUG_COUNT(rows));
}

Test(rules, topology_spread)
{
#define WEB "labels: {app: web}"
    const struct row rows[] = {
        { "skew 1", PROBE(WEB, SPREAD("maxSkew: 1")), "a1:TopologySpread a2:TopologySpread b:Fits bare:SpreadLabelMissing" },
        { "skew 2", PROBE(WEB, SPREAD("maxSkew: 2")), "a1:Fits a2:Fits b:Fits bare:SpreadLabelMissing" },
        { "it does not count itself", PROBE("", SPREAD("maxSkew: 1")), "a1:Fits a2:Fits b:Fits bare:SpreadLabelMissing" },
        { "too few domains", PROBE(WEB, SPREAD("maxSkew: 1, minDomains: 3")),
          "a1:TopologySpread a2:TopologySpread b:TopologySpread bare:SpreadLabelMissing" },
        { "only selected nodes count", PROBE(WEB, SPREAD("maxSkew: 1") "nodeSelector: {zone: a}"),
          "a1:Fits a2:Fits b:NodeSelector bare:NodeSelector" },
        { "unless told otherwise", PROBE(WEB, SPREAD("maxSkew: 1, nodeAffinityPolicy: Ignore") "nodeSelector: {zone: a}"),
          "a1:TopologySpread a2:TopologySpread b:NodeSelector bare:NodeSelector" },
    };
    check(ZONES YAML_POD("p", WEB, IDLE "nodeName: a1") YAML_POD("q", WEB, IDLE "nodeName: a2") YAML_POD("r", WEB, IDLE "nodeName: b")
          YAML_POD("leaving", WEB ", deletionTimestamp: '2026-01-01T00:00:00Z'", IDLE "nodeName: b"),
          rows, SNUG_COUNT(rows));
}

Test(rules, volumes)
{
    const struct row rows[] = {
        { "node affinity", PROBE("", CLAIM("pinned")), "a:VolumeAffinity b:Fits bare:VolumeAffinity" },
        { "zone labels", PROBE("", CLAIM("zonal")), "a:Fits b:VolumeAffinity bare:Fits" },
        { "not bound", PROBE("", CLAIM("waiting")), "a:Fits b:Fits bare:Fits" },
    };
    check(YAML_NODE("a", "labels: {topology.kubernetes.io/zone: a}", "", "")
          YAML_NODE("b", "labels: {topology.kubernetes.io/zone: b}", "", "") YAML_NODE("bare", "", "", "")
          "--- {kind: PersistentVolumeClaim, metadata: {name: pinned}, spec: {volumeName: one}}\n"
          "--- {kind: PersistentVolumeClaim, metadata: {name: zonal}, spec: {volumeName: two}}\n"
          "--- {kind: PersistentVolumeClaim, metadata: {name: waiting}}\n"
          "--- {kind: PersistentVolume, metadata: {name: one}, spec: {nodeAffinity: {required: {nodeSelectorTerms: ["
          LABEL("topology.kubernetes.io/zone", "In", "b") "]}}}}\n"
          "--- {kind: PersistentVolume, metadata: {name: two, labels: {failure-domain.beta.kubernetes.io/zone: a__c}}}\n",
          rows, SNUG_COUNT(rows));
}

Test(rules, lists_what_it_cannot_judge)
{
    const struct row rows[] = {
        { "a missing claim", PROBE("", CLAIM("data")), "volume claim data was not found" },
        { "an ephemeral volume", PROBE("", IDLE "volumes: [{name: v, ephemeral: {}}]"), "ephemeral volume v" },
        { "a resource claim", PROBE("", IDLE "resourceClaims: [{name: gpu}]"), "resource claim gpu" },
        { "a newer operator", PROBE("", IDLE "tolerations: [{key: sla, operator: Gt, value: '9'}]"), "toleration operator Gt" },
        { "a demand without GPUs", PROBE(REQUIRE("nvlink"), IDLE), "snug.scheduler/require" },
    };
    FIXTURE(world);
    fixture_load(&world, YAML_NODE("a", "", "", ""));
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        const snug_notes notes = fixture_fit(&world, fixture_incoming(&world, rows[i].pod))->cycle.unchecked;
        cr_expect(notes.count == 1 && snug_starts_with(notes.items[0], rows[i].want), "%s", rows[i].name);
    }
}
/* clang-format on */
