/* What a claim gets on node a. An outcome that ends in "..." need only begin so. */
#include <criterion/criterion.h>

#include "tests/unit/dra/support.h"

struct row {
    const char *name, *objects, *pod, *want;
};

static void check(const char *cluster, const struct row *rows, size_t count)
{
    for (const struct row *row = rows; row < rows + count; row++) {
        FIXTURE(world);
        fixture_load(&world,
                     snug_arena_printf(&world.arena, "%s%s%s", CLASSES, cluster, row->objects));
        const char *got =
            dra_outcome(&world, fixture_fit(&world, fixture_incoming(&world, row->pod)), "a");
        const size_t length =
            snug_ends_with(row->want, "...") ? strlen(row->want) - 3 : strlen(got) + 1;
        cr_expect(strncmp(got, row->want, length) == 0, "%s: %s", row->name, got);
    }
}

/* clang-format off */
#define ASKS(requests) TEMPLATE("t", requests, "")
#define GPUS(count) EXACTLY("r", "gpu", count, "")
#define PLAIN YAML_POD("p", "uid: p", FROM_TEMPLATE("t"))
#define LINKED YAML_POD("p", DEMANDS("nvlink") "uid: p", FROM_TEMPLATE("t"))
#define MATCH "{matchAttribute: " ROOT "}"
#define DISTINCT "{distinctAttribute: " ROOT "}"
#define ALL(class) "{name: r, exactly: {deviceClassName: " class ", allocationMode: All}}"
#define EITHER(first, second) "{name: r, firstAvailable: [{name: many, deviceClassName: gpu, count: " #first "}, " \
                              "{name: few, deviceClassName: gpu, count: " #second "}]}"
#define GENERATED(metadata) "--- {kind: Pod, metadata: {name: p, uid: p, " metadata "}, spec: {" FROM_TEMPLATE("t") "}, " \
                            "status: {resourceClaimStatuses: [{name: c, resourceClaimName: own}]}}\n"
#define FIRST_FIT(consumers) ALLOCATED("own", "gpu", 2, "a", GPU_RESULT("a", "gpu-0") GPU_RESULT("a", "gpu-1"), consumers)

Test(dra, requests_get_the_best_linked_devices)
{
    const struct row rows[] = {
        { "a pair, by UUID and not by name", ASKS(GPUS(2)), PLAIN, "0,1 r=gpu-0 r=gpu-2" },
        { "one goes beside a busy one", ASKS(GPUS(1)) HOLDS_GPU("h", "a", "gpu-3"), PLAIN, "2 r=gpu-1" },
        { "two requests make one set", ASKS(EXACTLY("x", "gpu", 1, "") EXACTLY("v", "gpu", 1, "")), LINKED, "0,1 x=gpu-0 v=gpu-2" },
        { "a selector", ASKS(EXACTLY("r", "gpu", 2, CEL("device.attributes['resource.kubernetes.io'].pcieRoot == 1"))), PLAIN,
          "2,3 r=gpu-1 r=gpu-3" },
        { "a selector on the UUID", ASKS(EXACTLY("r", "gpu", 1, CEL(OF_GPU("uuid") " == 'GPU-a3'"))), PLAIN, "3 r=gpu-3" },
        { "with its NIC", TEMPLATE("t", GPUS(2) EXACTLY("k", "nic", 1, ""), MATCH), LINKED, "2,3 r=gpu-1 r=gpu-3 k=nic" },
        { "distinct", TEMPLATE("t", GPUS(2), DISTINCT), PLAIN, "0,2 r=gpu-0 r=gpu-1" },
        { "a constraint on some requests", TEMPLATE("t", EXACTLY("x", "gpu", 1, "") EXACTLY("v", "gpu", 2, "") EXACTLY("k", "nic", 1, ""),
          "{matchAttribute: " ROOT ", requests: [v, k]}"), PLAIN, "0,2,3 x=gpu-0 v=gpu-1 v=gpu-3 k=nic" },
        { "all", ASKS(ALL("gpu")), PLAIN, "0,1,2,3 r=gpu-0 r=gpu-1 r=gpu-2 r=gpu-3" },
        { "the first alternative", ASKS(EITHER(3, 2)), PLAIN, "0,1,2 r/many=gpu-0 r/many=gpu-1 r/many=gpu-2" },
        { "the second", ASKS(EITHER(4, 2)) HOLDS_GPU("h", "a", "gpu-0"), PLAIN, "2,3 r/few=gpu-1 r/few=gpu-3" },
        { "admin access takes nothing", ASKS(EXACTLY("r", "gpu", 4, "adminAccess: true")) HOLDS_GPU("h", "a", "gpu-0"), PLAIN, "" },
        { "nor does another's", ASKS(GPUS(4)) USER("h", "h", "a", "") ALLOCATED("h", "gpu", 1, "a",
          "{request: r, driver: gpu.nvidia.com, pool: a, device: gpu-0, adminAccess: true}", CONSUMER("h")), PLAIN, "0,1,2,3 ..." },
        { "a NIC is no GPU", ASKS(EXACTLY("k", "nic", 1, "")), PLAIN, "k=nic" },
    };
    check(BRIDGED("a"), rows, SNUG_COUNT(rows));
}

Test(dra, a_rejection_names_what_is_in_the_way)
{
    const struct row rows[] = {
        { "too many", ASKS(GPUS(5)), PLAIN, "DevicesAbsent: needs 5 devices of class gpu for request r of claim c, the node has only 4" },
        { "busy", ASKS(GPUS(4)) HOLDS_GPU("h", "a", "gpu-0"), PLAIN,
          "DevicesBusy: needs 4 devices of class gpu for request r of claim c, 3 free" },
        { "all, while one is busy", ASKS(ALL("gpu")) HOLDS_GPU("h", "a", "gpu-0"), PLAIN, "DevicesBusy: needs 4 devices..." },
        { "all of none", ASKS(ALL("mig")), PLAIN, "DevicesAbsent: needs 1 device of class mig for request r of claim c, "
          "the node has none; the class's selector..." },
        { "a selector", ASKS(EXACTLY("r", "gpu", 1, CEL("1 == 2"))), PLAIN, "DevicesAbsent: needs 1 device of class gpu for "
          "request r of claim c, the node has none; the selector `1 == 2` is false for gpu-0" },
        { "a missing attribute", ASKS(EXACTLY("r", "gpu", 1, CEL(OF_GPU("model") " == 'x'"))), PLAIN, "DevicesAbsent: needs 1 "
          "device of class gpu for request r of claim c, the node has none; the selector `" OF_GPU("model") " == 'x'` fails on gpu-0..." },
        { "two requests compete", ASKS(EXACTLY("x", "gpu", 3, "") EXACTLY("v", "gpu", 2, "")), PLAIN,
          "DevicesAbsent: needs 2 devices of class gpu for request v of claim c, and of the 4..." },
        { "a constraint", TEMPLATE("t", GPUS(3), MATCH), PLAIN,
          "DeviceConstraint: has no devices for claim c that meet its constraint matchAttribute: " ROOT },
        { "a constraint, for now", TEMPLATE("t", GPUS(2) EXACTLY("k", "nic", 1, ""), MATCH) HOLDS_GPU("h", "a", "gpu-3"), PLAIN,
          "DevicesBusy: has no free devices for claim c that meet its constraint matchAttribute: " ROOT },
        { "links", ASKS(GPUS(3)), LINKED, "LinksAbsent: has no 3 GPUs that the pod's claims allow and that meet nvlink" },
        { "links and a constraint", TEMPLATE("t", GPUS(2), DISTINCT), LINKED, "LinksAbsent..." },
        { "links, for now", ASKS(GPUS(2)) HOLDS_GPU("h", "a", "gpu-0") HOLDS_GPU("i", "a", "gpu-3"), LINKED, "GpusNotLinked..." },
        { "kube-scheduler would not take the linked alternative", ASKS(EITHER(3, 2)), LINKED, "LinksAbsent..." },
    };
    check(BRIDGED("a"), rows, SNUG_COUNT(rows));
}

Test(dra, an_allocation_is_kept_unless_it_is_for_this_unbound_pod_alone)
{
    const struct row rows[] = {
        { "its own is chosen anew", FIRST_FIT(CONSUMER("p")), GENERATED(DEMANDS("nvlink")), "0,1 r=gpu-0 r=gpu-2" },
        { "after a failed bind too", FIRST_FIT(""), GENERATED(DEMANDS("nvlink")), "0,1 r=gpu-0 r=gpu-2" },
        { "and stays if it is as good", ALLOCATED("own", "gpu", 2, "a", GPU_RESULT("a", "gpu-1") GPU_RESULT("a", "gpu-3"), CONSUMER("p")),
          GENERATED(""), "2,3 r=gpu-1 r=gpu-3" },
        { "its own elsewhere pins nothing", BRIDGED("b") ALLOCATED("own", "gpu", 1, "b", GPU_RESULT("b", "gpu-0"), CONSUMER("p")),
          GENERATED(""), "0 r=gpu-0" },
        { "another pod's is taken", ASKS(GPUS(3)) FIRST_FIT(CONSUMER("q")), PLAIN, "DevicesBusy..." },
        { "a shared one", FIRST_FIT(CONSUMER("h")) USER("h", "own", "a", ""), YAML_POD("p", "", FROM_CLAIM("own")), "0,2 r=gpu-0 r=gpu-1" },
        { "which must meet the demand", FIRST_FIT(CONSUMER("h")) USER("h", "own", "a", ""),
          YAML_POD("p", DEMANDS("nvlink"), FROM_CLAIM("own")), "LinksAbsent..." },
        { "one that was made beforehand", FIRST_FIT(""), YAML_POD("p", "", FROM_CLAIM("own")), "0,2 r=gpu-0 r=gpu-1" },
        { "whose device another pod has", FIRST_FIT("") HOLDS_GPU("h", "a", "gpu-1"), YAML_POD("p", "", FROM_CLAIM("own")),
          "DevicesBusy: has another pod on a device that is allocated to the pod's claim" },
        { "elsewhere", BRIDGED("b") ALLOCATED("far", "gpu", 1, "b", GPU_RESULT("b", "gpu-0"), ""), YAML_POD("p", "", FROM_CLAIM("far")),
          "ClaimElsewhere: cannot reach the devices that claim c already has on b" },
    };
    check(BRIDGED("a"), rows, SNUG_COUNT(rows));
}

#define SERVES(resource, expression) CLASS("extended", expression, "extendedResourceName: " resource)
#define LIMITS(metadata, limits) YAML_POD("p", metadata, YAML_ASKS(limits))

Test(dra, a_class_serves_extended_resources)
{
    const struct row rows[] = {
        { "GPUs", SERVES("nvidia.com/gpu", IS_NVIDIA("gpu")) HOLDS_GPU("h", "a", "gpu-2"), LIMITS(DEMANDS("nvlink"), "nvidia.com/gpu: 2"),
          "2,3 nvidia.com/gpu=gpu-1 nvidia.com/gpu=gpu-3" },
        { "busy ones", SERVES("nvidia.com/gpu", IS_NVIDIA("gpu")) HOLDS_GPU("h", "a", "gpu-2"), LIMITS("", "nvidia.com/gpu: 4"), "GpusBusy..." },
        { "those that it selects", SERVES("nvidia.com/gpu", IS_NVIDIA("gpu") " && " OF_GPU("uuid") " != 'GPU-a0'"),
          LIMITS("", "nvidia.com/gpu: 4"), "DevicesAbsent: needs 4 devices of class extended for nvidia.com/gpu, the node has only 3..." },
        { "no class does", "", LIMITS("", "nvidia.com/gpu: 1"), "GpusAbsent: needs 1 nvidia.com/gpu, and no DeviceClass..." },
        { "another resource", SERVES("example.com/nic", "device.driver == 'dra.net'"), LIMITS("", "example.com/nic: 1"), "example.com/nic=nic" },
        { "too many of it", SERVES("example.com/nic", "device.driver == 'dra.net'"), LIMITS("", "example.com/nic: 2"), "DevicesAbsent..." },
        { "by the class's name", "", LIMITS("", "deviceclass.resource.kubernetes.io/nic: 1"), "deviceclass.resource.kubernetes.io/nic=nic" },
        { "not where the node offers it", SERVES("example.com/nic", "device.driver == 'dra.net'") BRIDGED_NODE("a", "example.com/nic: 2"),
          LIMITS("", "example.com/nic: 2"), "" },
    };
    check(BRIDGED("a"), rows, SNUG_COUNT(rows));
}

Test(dra, gpus_that_a_device_plugin_offers_too_are_not_given_out_twice)
{
    const struct row rows[] = {
        { "a claim", ASKS(GPUS(1)), PLAIN, "GpusOfferedTwice..." },
        { "a claim for a NIC", ASKS(EXACTLY("k", "nic", 1, "")), PLAIN, "k=nic" },
        { "a request", "", LIMITS("", "nvidia.com/gpu: 2"), "0,1" },
        { "a request beside a claim", HOLDS_GPU("h", "a", "gpu-3"), LIMITS("", "nvidia.com/gpu: 1"), "GpusBusy..." },
    };
    check(BRIDGED_NODE("a", "nvidia.com/gpu: 4") BRIDGED_GPUS("a") DEVICES("a", "dra.net", NIC_DEVICE("nic", 1)), rows, SNUG_COUNT(rows));
}

#define TWO_GPUS(more) GPU_DEVICE("x", "GPU-a0", 0, more) GPU_DEVICE("v", "GPU-a1", 0, "")
#define ONLY(devices) DEVICES("a", "gpu.nvidia.com", devices)
#define XID(effect) "taints: [{key: xid, effect: " effect "}]"
#define OF_POOL(name, generation, count, devices) \
    SLICE_WITH(name, "a", "gpu.nvidia.com", "generation: " #generation ", resourceSliceCount: " #count, devices, "")

Test(dra, pools_and_taints)
{
    const struct row rows[] = {
        { "no slice", ASKS(GPUS(1)), PLAIN, "DevicesAbsent: needs 1 device of class gpu for request r of claim c, the node has none" },
        { "a taint", ASKS(GPUS(2)) ONLY(TWO_GPUS(XID("NoSchedule"))), PLAIN, "DevicesAbsent: needs 2 devices of class gpu for "
          "request r of claim c, the node has only 1; x has the untolerated taint xid:NoSchedule" },
        { "tolerated", ASKS(EXACTLY("r", "gpu", 2, "tolerations: [{key: xid, operator: Exists}]")) ONLY(TWO_GPUS(XID("NoExecute"))), PLAIN,
          "0,1 r=x r=v" },
        { "without effect", ASKS(GPUS(2)) ONLY(TWO_GPUS(XID("None"))), PLAIN, "0,1 r=x r=v" },
        { "by a rule", ASKS(GPUS(1)) ONLY(TWO_GPUS("")) DRA_OBJECT("DeviceTaintRule", "name: drain",
          "spec: {deviceSelector: {pool: a, device: x}, taint: {key: drain, effect: NoExecute}}"), PLAIN, "1 r=v" },
        { "two slices", ASKS(GPUS(2)) OF_POOL("s", 1, 2, GPU_DEVICE("x", "GPU-a2", 0, "")) OF_POOL("t", 1, 2, GPU_DEVICE("v", "GPU-a3", 0, "")),
          LINKED, "2,3 r=x r=v" },
        { "an old generation", ASKS(ALL("gpu")) OF_POOL("s", 1, 1, TWO_GPUS("")) OF_POOL("t", 2, 1, GPU_DEVICE("z", "GPU-a3", 0, "")),
          PLAIN, "3 r=z" },
    };
    check(BRIDGED_NODE("a", ""), rows, SNUG_COUNT(rows));
}

#define UNKNOWN_CEL CEL(OF_GPU("type") ".split('-').size() == 1")

Test(dra, what_cannot_be_judged_is_unchecked_and_meets_no_demand)
{
    const struct row rows[] = {
        { "a missing template", BRIDGED_GPUS("a"), PLAIN, "unchecked: resource claim c: ResourceClaimTemplate t was not found" },
        { "with a demand", BRIDGED_GPUS("a"), LINKED, "LinksUnknown..." },
        { "a missing class", ASKS(EXACTLY("r", "new", 1, "")), PLAIN, "unchecked: resource claim c: DeviceClass new was not found" },
        { "unknown CEL", ASKS(EXACTLY("r", "gpu", 2, UNKNOWN_CEL)) BRIDGED_GPUS("a"), PLAIN,
          "unchecked: request r of claim c: snug cannot evaluate the selector..." },
        { "and a demand", ASKS(EXACTLY("r", "gpu", 2, UNKNOWN_CEL)) BRIDGED_GPUS("a"), LINKED, "LinksUnknown: has GPUs that may miss..." },
        { "which any of the GPUs meet", ASKS(EXACTLY("r", "gpu", 2, UNKNOWN_CEL)) ONLY(TWO_GPUS("")), LINKED, "unchecked..." },
        { "what is sure still refuses", ASKS(EXACTLY("r", "gpu", 5, UNKNOWN_CEL)) BRIDGED_GPUS("a"), PLAIN, "DevicesAbsent..." },
        { "an incomplete pool", ASKS(GPUS(1)) OF_POOL("s", 1, 2, TWO_GPUS("")), PLAIN,
          "unchecked: request r of claim c: a device of gpu.nvidia.com is in a pool that lacks some of its ResourceSlices" },
        { "binding conditions", ASKS(GPUS(1)) ONLY(TWO_GPUS("bindingConditions: [attached]")), PLAIN, "unchecked..." },
        { "consumable capacity", ASKS(GPUS(1)) ONLY(TWO_GPUS("allowMultipleAllocations: true")), PLAIN, "unchecked..." },
        { "a network-attached device", ASKS(GPUS(1)) DRA_OBJECT("ResourceSlice", "name: fabric",
          "spec: {driver: gpu.nvidia.com, allNodes: true, devices: [" TWO_GPUS("") "]}"), PLAIN,
          "unchecked: resource claim c: r may get a network-attached device" },
        { "of another driver", ASKS(GPUS(1)) BRIDGED_GPUS("a") DRA_OBJECT("ResourceSlice", "name: fabric",
          "spec: {driver: dra.net, allNodes: true, devices: [{name: k}]}"), PLAIN, "0 r=gpu-0" },
        { "kube-scheduler's choice then stands", OF_POOL("s", 1, 2, GPU_DEVICE("gpu-0", "GPU-a0", 0, "") GPU_DEVICE("gpu-1", "GPU-a2", 0, "")
          GPU_DEVICE("gpu-2", "GPU-a1", 0, "")) FIRST_FIT(CONSUMER("p")), GENERATED(""), "0,2 r=gpu-0 r=gpu-1" },
    };
    check(BRIDGED_NODE("a", ""), rows, SNUG_COUNT(rows));
}

#define AT(name, address) "{name: " name ", attributes: {type: {string: gpu}, resource.kubernetes.io/pciBusID: {string: '0000:" address ":00.0'}}}, "
#define UNLISTED(matrix) YAML_NODE("a", "annotations: {snug.scheduler/topology: \"" matrix "\"}", "", "")

Test(dra, gpus_join_the_matrix_by_uuid_or_address_alone)
{
    const struct row rows[] = {
        { "by listed address", UNLISTED(BRIDGED_MATRIX "\\nGPU 2: A (UUID: GPU-q) (PCI: 0000:3B:00.0)\\nGPU 3: A (UUID: GPU-r) (PCI: 0000:17:00.0)")
          ONLY(AT("x", "3b") AT("v", "17")), LINKED, "2,3 r=x r=v" },
        { "by the order of addresses", UNLISTED(BRIDGED_MATRIX) ONLY(AT("w", "17") AT("x", "ca") AT("v", "3b") AT("z", "b1")), LINKED, "0,1 r=w r=v" },
        { "never by name", UNLISTED(BRIDGED_MATRIX) BRIDGED_GPUS("a"), LINKED, "LinksUnknown: has GPUs under DRA that snug cannot find..." },
        { "which does not matter with NVSwitch", YAML_NODE("a", "labels: {node.kubernetes.io/instance-type: p5.48xlarge}", "", "")
          BRIDGED_GPUS("a"), LINKED, "0,1 r=gpu-0 r=gpu-1" },
        { "no matrix", YAML_NODE("a", "", "", "") BRIDGED_GPUS("a"), LINKED, "LinksUnknown: has unknown GPU links..." },
    };
    check(ASKS(GPUS(2)), rows, SNUG_COUNT(rows));
}

#define USES(gpu, counters) "consumesCounters: [{counterSet: " gpu ", counters: {" counters "}}]"
#define LOW "low: {value: 1}, "
#define HIGH "high: {value: 1}, "
#define HALF(gpu, name, counter) "{name: " gpu "-" name ", attributes: {type: {string: mig}, parentUUID: {string: " gpu "}}, " USES(gpu, counter) "}, "
#define SPLITTABLE(gpu, uuid) GPU_DEVICE(gpu, uuid, 0, USES(gpu, LOW HIGH)) HALF(gpu, "low", LOW) HALF(gpu, "high", HIGH)
#define HALVES(count) EXACTLY("r", "mig", count, "")

Test(dra, partitions_share_their_gpus_counters)
{
    const struct row rows[] = {
        { "a whole GPU takes its halves", ASKS(HALVES(3)) HOLDS_GPU("h", "a", "x"), PLAIN,
          "DevicesBusy: needs 3 devices of class mig for request r of claim c, and of the 4 that are unused..." },
        { "a half takes its GPU", ASKS(GPUS(1)) HOLDS_GPU("h", "a", "x-high"), PLAIN, "1 r=v" },
        { "a split GPU is filled first", ASKS(HALVES(1)) HOLDS_GPU("h", "a", "v-low"), PLAIN, "r=v-high" },
        { "within one claim", ASKS(HALVES(1) EXACTLY("g", "gpu", 2, "")), PLAIN, "DevicesAbsent..." },
        { "of one GPU", TEMPLATE("t", HALVES(2), "{matchAttribute: gpu.nvidia.com/parentUUID}") HOLDS_GPU("h", "a", "x-low"), PLAIN,
          "r=v-low r=v-high" },
        { "they meet no demand", ASKS(HALVES(2)), LINKED, "LinksUnknown: has partitions..." },
    };
    check(BRIDGED_NODE("a", "") OF_POOL("devices", 1, 2, SPLITTABLE("x", "GPU-a0") SPLITTABLE("v", "GPU-a1"))
          SLICE_WITH("counters", "a", "gpu.nvidia.com", "generation: 1, resourceSliceCount: 2", "",
                     "sharedCounters: [{name: x, counters: {" LOW HIGH "}}, {name: v, counters: {" LOW HIGH "}}]"),
          rows, SNUG_COUNT(rows));
}
/* clang-format on */

Test(dra, a_search_that_is_cut_short_is_unchecked)
{
    FIXTURE(world);
    SNUG_SCOPED(snug_text_release) snug_text devices = { 0 };
    for (unsigned i = 0; i < 60; i++)
        snug_text_printf(&devices, "{name: n%u, attributes: {" ROOT ": {int: %u}}}, ", i, i % 15);
    fixture_load(&world,
                 snug_arena_printf(&world.arena,
                                   CLASSES YAML_NODE("a", "", "", "") DEVICES("a", "dra.net", "%s")
                                       TEMPLATE("t", EXACTLY("r", "nic", 16, ""), DISTINCT),
                                   devices.data));
    cr_expect_str_eq(dra_outcome(&world, fixture_fit(&world, fixture_incoming(&world, PLAIN)), "a"),
                     "unchecked: the search for devices was cut short on a node");
}
