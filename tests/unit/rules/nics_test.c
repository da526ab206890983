/* The demand for a NIC, and the preference for one, through the rules, ranking and explain. */
#include "tests/unit/explain/support.h"

#include "scheduler/place/allocator.h"

#define PERCENT(count) "snug.scheduler/gpu-percent: " #count
#define RDMA ", rdma/hca_shared_devices_a: 1"
#define MATRIX                                                                        \
    "GPU0 GPU1 GPU2 GPU3\\nGPU0 X NV4 SYS SYS\\nGPU1 NV4 X SYS SYS\\nGPU2 SYS SYS X " \
    "NV4\\nGPU3 SYS SYS NV4 X\\n"
#define REPORT(mode) \
    ", snug.scheduler/agent: '{\"mode\": \"" mode "\", \"expires\": \"2999-01-01T00:00:00Z\"}'"
#define SIZE GPUS(4) ", " PERCENT(400) ", rdma/hca_shared_devices_a: 9"
#define MACHINE(name, rows, more) \
    YAML_NODE(name, "annotations: {snug.scheduler/topology: \"" MATRIX rows "\"" more "}", "", SIZE)
#define NIC(name, links) MACHINE(name, "mlx5_0 " links "\\n", "")
#define OBSERVED                                                 \
    YAML_NODE("a",                                               \
              "annotations: {snug.scheduler/topology: \"" MATRIX \
              "mlx5_0 PIX PIX SYS SYS\"" REPORT("observe") "}",  \
              "", GPUS(4))
#define LAST_PAIR NIC("a", "SYS SYS PXB PIX")
#define ASKS(demand, limits) YAML_POD("p", DEMANDS("'" demand "'"), YAML_ASKS(limits))
#define SHARE(name, gpu, percent)                                   \
    YAML_POD(name, "annotations: {snug.scheduler/gpus: '" gpu "'}", \
             YAML_ASKS(PERCENT(percent)) "nodeName: a")

/* The best node and its GPUs, as "a 2,3"; else every node's verdict. */
static const char *outcome(fixture *world, const char *pod)
{
    snug_fit *fit = fixture_fit(world, fixture_incoming(world, pod));
    snug_bitset nodes;
    snug_placement best;
    fixture_ok(snug_view_all(&world->view, &nodes), NULL);
    fixture_ok(snug_place_best(fit, &nodes, NULL, &best), NULL);
    if (best.node == NULL)
        return fixture_verdicts(world, fit);
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_printf(&text, "%s ", best.node->machine->name->text);
    snug_gpu_mask_format(&text, best.choice.gpus);
    return snug_text_take(&text, &world->arena);
}

Test(nics, decide_the_node_and_the_gpus)
{
    const struct {
        const char *name, *cluster, *pod, *want;
    } rows[] = {
        { "a pod without RDMA", LAST_PAIR, ASKS("", GPUS(2)), "a 0,1" },
        { "a pod with it", LAST_PAIR, ASKS("", GPUS(2) RDMA), "a 2,3" },
        { "one GPU", LAST_PAIR, ASKS("", GPUS(1) RDMA), "a 2" },
        { "a share leaves a fuller GPU", LAST_PAIR SHARE("x", "0", 50), ASKS("", PERCENT(10) RDMA),
          "a 2" },
        { "NVLink outranks a preference", NIC("a", "PIX SYS PIX SYS"), ASKS("", GPUS(2) RDMA),
          "a 0,1" },
        { "but not a demand", NIC("a", "PIX SYS PIX SYS"), ASKS("nic", GPUS(2)), "a 0,2" },
        { "a preference refuses nothing", LAST_PAIR HOLDS("x", "a", "2,3", 2),
          ASKS("", GPUS(2) RDMA), "a 0,1" },
        { "the nearest node, though another is fuller",
          LAST_PAIR HOLDS("x", "a", "2,3", 2) MACHINE("b", "", "") NIC("c", "NODE NODE SYS SYS")
              NIC("d", "SYS SYS PHB PHB"),
          ASKS("", GPUS(2) RDMA), "d 2,3" },
        { "the same for a share",
          MACHINE("a", "", "") SHARE("x", "0", 50) NIC("b", "SYS NODE SYS SYS"),
          ASKS("", PERCENT(10) RDMA), "b 1" },
        { "a demand with links", NIC("a", "PIX SYS PIX SYS"), ASKS("nic,nvlink", GPUS(2)),
          "a:LinksAbsent" },
        { "a host bridge is too far", NIC("a", "PHB PHB PHB PHB"), ASKS("nic", GPUS(1)),
          "a:LinksAbsent" },
        { "for a share too", NIC("a", "PHB PHB PHB PHB"), ASKS("nic", PERCENT(1)),
          "a:LinksAbsent" },
        { "unknown NICs",
          MACHINE("a", "", "") YAML_NODE("b", "", "", SIZE)
              YAML_NODE("c", "labels: {node.kubernetes.io/instance-type: p3.8xlarge}", "", SIZE),
          ASKS("nic", GPUS(1)), "a:LinksUnknown b:LinksUnknown c:LinksUnknown" },
        { "and a share", MACHINE("a", "", "") YAML_NODE("b", "", "", SIZE), ASKS("nic", PERCENT(1)),
          "a:LinksUnknown b:LinksUnknown" },
        { "those GPUs are taken", LAST_PAIR HOLDS("x", "a", "2,3", 2), ASKS("nic", GPUS(1)),
          "a:GpusNotLinked" },
        { "or too full", LAST_PAIR HOLDS("x", "a", "2", 1) SHARE("v", "3", 70),
          ASKS("nic", PERCENT(31)), "a:NoGpuForShare" },
        { "or just not", LAST_PAIR HOLDS("x", "a", "2", 1) SHARE("v", "3", 70),
          ASKS("nic", PERCENT(30)), "a 3" },
        { "NVIDIA's plugin may pick any one GPU", OBSERVED, ASKS("nic", GPUS(1)),
          "a:GpusNotLinked" },
        { "of those that are free", OBSERVED HOLDS("x", "a", "2,3", 2), ASKS("nic", GPUS(1)),
          "a 0" },
        { "an equal share that awaits admission could take its place",
          MACHINE("a", "mlx5_0 SYS SYS SYS PIX", REPORT("enforce")) SHARE("x", "0", 60),
          ASKS("nic", PERCENT(60)), "a:AdmissionPending" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        fixture_load(&world, rows[i].cluster);
        const char *got = outcome(&world, rows[i].pod);
        cr_expect_str_eq(got, rows[i].want, "%s: %s", rows[i].name, got);
    }
}

Test(nics, rdma_resources_are_known_by_their_words)
{
    const char *const rdma[] = { "rdma/hca_shared_devices_a",
                                 "vpc.amazonaws.com/efa",
                                 "nvidia.com/mlnxnics",
                                 "nvidia.com/rdma-vf",
                                 "nvidia.com/hostdev",
                                 "mellanox.com/cx5_sriov",
                                 "aliyun/erdma",
                                 "openshift.io/sriov_ib",
                                 "networking.gke.io.networks/rdma-0",
                                 "example.com/RoCE_gdr" };
    const char *const others[] = { "nvidia.com/gpu",      "nvidia.com/mig-1g.5gb",
                                   "ibm.com/spyre",       "example.com/processor",
                                   "example.com/default", "intel.com/sriov_netdevice",
                                   "ephemeral-storage",   "" };
    for (size_t i = 0; i < SNUG_COUNT(rdma); i++)
        cr_expect(snug_is_rdma_resource(rdma[i]), "%s", rdma[i]);
    for (size_t i = 0; i < SNUG_COUNT(others); i++)
        cr_expect_not(snug_is_rdma_resource(others[i]), "%s", others[i]);
}
