/* DRA's objects as YAML. */
#pragma once

#include "scheduler/place/allocator.h"
#include "tests/unit/fixture.h"

/* clang-format off */
#define DRA_OBJECT(kind, metadata, rest) \
    "--- {apiVersion: resource.k8s.io/v1, kind: " kind ", metadata: {" metadata "}, " rest "}\n"
#define CEL(expression) "selectors: [{cel: {expression: \"" expression "\"}}], "
#define CLASS(name, expression, more) DRA_OBJECT("DeviceClass", "name: " name, "spec: {" CEL(expression) more "}")
#define OF_GPU(attribute) "device.attributes['gpu.nvidia.com']." attribute
#define IS_NVIDIA(type) "device.driver == 'gpu.nvidia.com' && " OF_GPU("type") " == '" type "'"
#define CLASSES CLASS("gpu", IS_NVIDIA("gpu"), "") CLASS("mig", IS_NVIDIA("mig"), "") \
    CLASS("nic", "device.driver == 'dra.net'", "") \
    CLASS("channel", "device.driver == 'compute-domain.nvidia.com'", "")
#define ROOT "resource.kubernetes.io/pcieRoot"

#define SLICE_WITH(name, node, driver, pool, devices, more) DRA_OBJECT("ResourceSlice", "name: " name, \
    "spec: {driver: " driver ", nodeName: " node ", pool: {name: " node ", " pool "}, devices: [" devices "], " more "}")
#define DEVICES(node, driver, devices) SLICE_WITH(node "-" driver, node, driver, "resourceSliceCount: 1", devices, "")
#define GPU_DEVICE(name, uuid, root, more) "{name: " name ", attributes: {type: {string: gpu}, uuid: {string: " uuid "}, " \
    ROOT ": {int: " #root "}}, " more "}, "
#define NIC_DEVICE(name, root) "{name: " name ", attributes: {" ROOT ": {int: " #root "}}}, "

/* Bridges join 0 with 1 and 2 with 3. The slice lists them as 0, 2, 1, 3, and only 2 and 3 have a NIC. */
#define BRIDGED_MATRIX "GPU0 GPU1 GPU2 GPU3\\nGPU0 X NV4 SYS SYS\\nGPU1 NV4 X SYS SYS\\n" \
                       "GPU2 SYS SYS X NV4\\nGPU3 SYS SYS NV4 X\\n"
#define LISTED(node, index) "GPU " #index ": A6000 (UUID: GPU-" node #index ")\\n"
#define BRIDGED_NODE(node, allocatable) YAML_NODE(node, "annotations: {snug.scheduler/topology: \"" BRIDGED_MATRIX \
    "\\n" LISTED(node, 0) LISTED(node, 1) LISTED(node, 2) LISTED(node, 3) "\"}", "", "cpu: 8, " allocatable)
#define BRIDGED_GPUS(node) DEVICES(node, "gpu.nvidia.com", \
    GPU_DEVICE("gpu-0", "GPU-" node "0", 0, "") GPU_DEVICE("gpu-1", "GPU-" node "2", 1, "") \
    GPU_DEVICE("gpu-2", "GPU-" node "1", 0, "") GPU_DEVICE("gpu-3", "GPU-" node "3", 1, ""))
#define BRIDGED(node) BRIDGED_NODE(node, "") BRIDGED_GPUS(node) DEVICES(node, "dra.net", NIC_DEVICE("nic", 1))

#define EXACTLY(name, class, count, more) "{name: " name ", exactly: {deviceClassName: " class ", count: " #count ", " more "}}, "
#define DEVICE_SPEC(requests, constraints) "spec: {devices: {requests: [" requests "], constraints: [" constraints "]}}"
#define TEMPLATE(name, requests, constraints) \
    DRA_OBJECT("ResourceClaimTemplate", "name: " name, "spec: {" DEVICE_SPEC(requests, constraints) "}")
#define RESULT(driver, node, device) "{request: r, driver: " driver ", pool: " node ", device: " device "}, "
#define GPU_RESULT(node, device) RESULT("gpu.nvidia.com", node, device)
#define CONSUMER(pod) "{resource: pods, name: " pod ", uid: " pod "}, "
#define ALLOCATED(name, class, count, node, results, consumers) DRA_OBJECT("ResourceClaim", "name: " name, \
    DEVICE_SPEC(EXACTLY("r", class, count, ""), "") ", status: {reservedFor: [" consumers "], allocation: {" \
    "devices: {results: [" results "]}, nodeSelector: {nodeSelectorTerms: [{matchFields: [" \
    "{key: metadata.name, operator: In, values: [" node "]}]}]}}}")

#define FROM_TEMPLATE(name) YAML_ASKS("") "resourceClaims: [{name: c, resourceClaimTemplateName: " name "}], "
#define FROM_CLAIM(name) YAML_ASKS("") "resourceClaims: [{name: c, resourceClaimName: " name "}], "
#define DEMANDS(demand) "annotations: {snug.scheduler/require: " demand "}, "
#define USER(pod, claim, node, spec) YAML_POD(pod, "uid: " pod, FROM_CLAIM(claim) "nodeName: " node ", " spec)
#define HOLDS_GPU(pod, node, device) \
    USER(pod, pod, node, "") ALLOCATED(pod, "gpu", 1, node, GPU_RESULT(node, device), CONSUMER(pod))
/* clang-format on */

/*
 * What the fit's pod gets on a node, as "2,3 gpus=gpu-1 gpus=gpu-3". Or "unchecked: ...", or why it
 * gets nothing, as "DevicesBusy: needs ...".
 */
const char *dra_outcome(fixture *world, snug_fit *fit, const char *node);
