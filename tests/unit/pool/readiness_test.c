#include "scheduler/pool/readiness.h"

#include "scheduler/codec/timestamp.h"
#include "tests/unit/pool/support.h"

#define AT(time) "'2026-01-01T" time ":00Z'"
#define NODE(created, labels, spec, status)                         \
    "--- {kind: Node, metadata: {name: n1, creationTimestamp: " AT( \
        created) ", labels: {" labels "}}, spec: {" spec "}, status: {" status "}}\n"
#define A100 "node.kubernetes.io/instance-type: p4d.24xlarge, "
#define HAS(more) "allocatable: {cpu: 90, pods: 110, " more "}, "
#define READY(status, time) \
    "conditions: [{type: Ready, status: '" status "', lastTransitionTime: " AT(time) "}]"
#define TAINTED(key) "taints: [{key: " key ", effect: NoSchedule}]"
#define PLUGIN(spec)                                                                       \
    "--- {kind: DaemonSet, metadata: {name: nvidia-device-plugin, namespace: gpu}, spec: " \
    "{template: {spec: {" spec "}}}}\n"
#define DRIVER(created, status)                                                           \
    "--- {kind: Pod, metadata: {name: nvidia-driver-daemonset-x, creationTimestamp: " AT( \
        created) "}, spec: {nodeName: n1}, status: {" status "}}\n"
#define CLAIM(created, spec, status)                                                         \
    "--- {kind: NodeClaim, metadata: {name: c, creationTimestamp: " AT(                      \
        created) ", labels: {karpenter.sh/nodepool: p}}, spec: {" spec "}, status: {" status \
                 "}}\n"
#define POOL                                                                                     \
    NODE_POOL("p", "",                                                                           \
              OF_TYPE("m5.large, g5.12xlarge, g5.xlarge") "startupTaints: [{key: boot, effect: " \
                                                          "NoSchedule}]")

#define EFA "vpc.amazonaws.com/efa"
#define WITH_EFA(created, has)                                             \
    CLAIM(created, "resources: {requests: {" EFA ": 4}}", "providerID: i") \
    NODE(created, A100, "providerID: i", HAS(has))

Test(readiness, at_noon)
{
    const struct {
        const char *name, *yaml;
        snug_node_state state;
        snug_stage stage;
        const char *detail, *facts;
    } rows[] = {
        { "GPUs are up", NODE("08:00", A100, "", HAS("nvidia.com/gpu: 8")), SNUG_NODE_READY,
          SNUG_STAGE_DONE, "", "" },
        { "shares that its claim expects",
          "--- {kind: NodeClaim, metadata: {name: c, creationTimestamp: " AT(
              "11:55") ", annotations: "
                       "{snug.scheduler/expected-percent: '800'}}, status: {providerID: i}}\n" NODE(
                           "11:55", A100, "providerID: i", HAS("nvidia.com/gpu: 8")),
          SNUG_NODE_STARTING, SNUG_STAGE_DEVICE_PLUGIN, "no shares yet",
          "snug.scheduler/gpu-percent=800" },
        { "slices count", NODE("08:00", A100, "", HAS("nvidia.com/mig-1g.5gb: 56")),
          SNUG_NODE_READY, SNUG_STAGE_DONE, "", "" },
        { "no GPU is due", NODE("08:00", "", "", HAS("")), SNUG_NODE_READY, SNUG_STAGE_DONE, "",
          "" },
        { "DRA",
          NODE("08:00", A100, "",
               HAS("")) "--- {kind: ResourceSlice, metadata: {name: s}, spec: "
                        "{driver: gpu.nvidia.com, nodeName: n1, devices: [{name: a}]}}\n",
          SNUG_NODE_READY, SNUG_STAGE_DONE, "", "" },
        { "at the timeout", NODE("11:45", A100, "", HAS("")), SNUG_NODE_STARTING,
          SNUG_STAGE_DEVICE_PLUGIN, "no device plugin",
          "nvidia.com/gpu=8 links=NV12 nvidia.com/gpu.count=8" },
        { "past it, though Ready since", NODE("11:44", A100, "", HAS("") READY("True", "11:50")),
          SNUG_NODE_BROKEN, SNUG_STAGE_DEVICE_PLUGIN, "", "" },
        { "known by a label alone", NODE("11:55", "k8s.amazonaws.com/accelerator: x", "", HAS("")),
          SNUG_NODE_STARTING, SNUG_STAGE_DEVICE_PLUGIN, "", "nvidia.com/gpu=1" },
        { "the plugin is kept off", NODE("08:00", A100, TAINTED("team"), HAS("")) PLUGIN(""),
          SNUG_NODE_BROKEN, SNUG_STAGE_DEVICE_PLUGIN,
          "DaemonSet gpu/nvidia-device-plugin does not tolerate its taint team:NoSchedule",
          "team:NoSchedule" },
        { "the plugin looks elsewhere",
          NODE("08:00", A100, "", HAS("")) PLUGIN("nodeSelector: {gpu: x}"), SNUG_NODE_BROKEN,
          SNUG_STAGE_DEVICE_PLUGIN, "it wants gpu=x", "" },
        { "a driver restarts on an old node",
          NODE("08:00", "", "", HAS("nvidia.com/gpu: 0") "capacity: {nvidia.com/gpu: 4}")
              DRIVER("11:58", ""),
          SNUG_NODE_STARTING, SNUG_STAGE_DRIVER, "is not ready", "nvidia.com/gpu=4" },
        { "a crash loop is no restart",
          NODE("08:00", A100, "", HAS(""))
              DRIVER("08:01", READY("False", "11:59") ", containerStatuses: [{restartCount: 40}]"),
          SNUG_NODE_BROKEN, SNUG_STAGE_DRIVER, "", "" },
        { "a reboot",
          NODE("08:00", "", TAINTED("node.kubernetes.io/not-ready"),
               HAS("") READY("False", "11:58")),
          SNUG_NODE_STARTING, SNUG_STAGE_KUBELET, "not Ready", "!node.kubernetes.io/not-ready" },
        { "a lost node is not waited for", NODE("08:00", "", "", HAS("") READY("Unknown", "11:58")),
          SNUG_NODE_BROKEN, SNUG_STAGE_KUBELET, "stopped reporting", "" },
        { "the pool's startup taint",
          POOL NODE("11:58", "karpenter.sh/nodepool: p", TAINTED("boot"), HAS("")),
          SNUG_NODE_STARTING, SNUG_STAGE_STARTUP_TAINTS, "boot:NoSchedule", "!boot" },
        { "draining", NODE("08:00", A100, TAINTED("ToBeDeletedByClusterAutoscaler"), HAS("")),
          SNUG_NODE_DRAINING, SNUG_STAGE_DONE, "", "" },
        { "a claim gets the cheapest that suits",
          POOL CLAIM("11:59", "resources: {requests: {nvidia.com/gpu: 1}}", ""), SNUG_NODE_STARTING,
          SNUG_STAGE_LAUNCH, "",
          "node.kubernetes.io/instance-type=g5.xlarge kubernetes.io/hostname=c nvidia.com/gpu=1" },
        { "and on spot, the cheapest by its on-demand price",
          NODE_POOL("p", "",
                    "requirements: [" TYPES("g5.12xlarge, g5.xlarge") REQUIRES(
                        "karpenter.sh/capacity-type", "In", "spot") "]") CLAIM("11:59", "", ""),
          SNUG_NODE_STARTING, SNUG_STAGE_LAUNCH, "", "node.kubernetes.io/instance-type=g5.xlarge" },
        { "no capacity",
          POOL CLAIM("11:00", "",
                     "conditions: [{type: Launched, status: 'False', message: sold out}]"),
          SNUG_NODE_BROKEN, SNUG_STAGE_LAUNCH, "sold out", "" },
        { "a claim without its pool",
          CLAIM("11:59", TAINTED("gpu"), "providerID: i, capacity: {nvidia.com/gpu: 2}, " HAS("")),
          SNUG_NODE_STARTING, SNUG_STAGE_REGISTRATION, "",
          "cpu=90 nvidia.com/gpu=2 gpu:NoSchedule" },
        { "the pool's other devices are due too",
          NODE_POOL("p", "", OF_TYPE("p4d.24xlarge"))
              NODE("11:58", A100 "karpenter.sh/nodepool: p", "", HAS("")),
          SNUG_NODE_STARTING, SNUG_STAGE_DEVICE_PLUGIN, "", "nvidia.com/gpu=8 " EFA "=4" },
        { "GPUs came before a requested device", WITH_EFA("11:58", "nvidia.com/gpu: 8"),
          SNUG_NODE_STARTING, SNUG_STAGE_DEVICE_PLUGIN, "offers no " EFA, EFA "=4" },
        { "which has come", WITH_EFA("11:58", "nvidia.com/gpu: 8, " EFA ": 4"), SNUG_NODE_READY,
          SNUG_STAGE_DONE, "", "" },
        { "or never comes", WITH_EFA("11:00", "nvidia.com/gpu: 8"), SNUG_NODE_READY,
          SNUG_STAGE_DONE, "", "" },
        { "claim and node are one, from the claim's birth",
          CLAIM("11:40", "", "providerID: i") NODE("11:50", A100, "providerID: i", HAS("")),
          SNUG_NODE_BROKEN, SNUG_STAGE_DEVICE_PLUGIN, "", "" },
    };
    snug_startup_clock clock = { .timeout = SNUG_DEFAULT_STARTUP_SECONDS };
    fixture_ok(snug_timestamp_parse("2026-01-01T12:00:00Z", &clock.now, &(snug_error){ 0 }), NULL);
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        const snug_pools pools = pools_of(&world, rows[i].yaml);
        snug_readiness readiness;
        snug_error error = { 0 };
        fixture_ok(
            snug_readiness_assess(&world.cluster, &pools, clock, &world.scope, &readiness, &error),
            &error);
        cr_assert_eq(readiness.count, 1, "%s", rows[i].name);
        const snug_arrival *got = readiness.items;
        cr_expect_eq(got->state, rows[i].state, "%s", rows[i].name);
        cr_expect_eq(got->stage, rows[i].stage, "%s", rows[i].name);
        cr_expect_not_null(strstr(got->detail, rows[i].detail), "%s: %s", rows[i].name,
                           got->detail);
        cr_expect_eq(strstr(joined(&world, readiness.warnings), snug_stage_name(got->stage)) !=
                         NULL,
                     got->state == SNUG_NODE_BROKEN, "%s", rows[i].name);
        expect_facts(&world, got->expected, rows[i].facts, rows[i].name);
    }
}
