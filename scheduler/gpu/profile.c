/*
 * The links of cloud instance types. Hypervisors differ in what they show of NUMA nodes and PCIe
 * switches, so a profile claims neither.
 */
#include <strings.h>

#include "scheduler/gpu/topology.h"

/* The link between every two GPUs, or a layout with a table of its own. */
enum {
    CUBE_MESH = 0,
    PCIE = SNUG_LINK_SYS,
    DIRECT = SNUG_LINK_NV1, /* at least one NVLink or XGMI link */
    NV12 = SNUG_LINK_PIX + 12,
    NV18 = SNUG_LINK_PIX + 18,
};

typedef struct profile {
    const char *instance_type;
    uint8_t count, layout;
    snug_gpu_vendor vendor;
} profile;

static const profile profiles[] = {
    /* AWS */
    { "p3.8xlarge", 4, DIRECT },
    { "p3.16xlarge", 8, CUBE_MESH },
    { "p3dn.24xlarge", 8, CUBE_MESH },
    { "p4d.24xlarge", 8, NV12 },
    { "p4de.24xlarge", 8, NV12 },
    { "p5.48xlarge", 8, NV18 },
    { "p5e.48xlarge", 8, NV18 },
    { "p5en.48xlarge", 8, NV18 },
    { "p6-b200.48xlarge", 8, NV18 },
    { "p6-b300.48xlarge", 8, NV18 },
    { "g5.12xlarge", 4, PCIE },
    { "g5.24xlarge", 4, PCIE },
    /* Google Cloud */
    { "a2-highgpu-2g", 2, NV12 },
    { "a2-highgpu-4g", 4, NV12 },
    { "a2-highgpu-8g", 8, NV12 },
    { "a2-megagpu-16g", 16, NV12 },
    { "a2-ultragpu-2g", 2, NV12 },
    { "a2-ultragpu-4g", 4, NV12 },
    { "a2-ultragpu-8g", 8, NV12 },
    { "a3-highgpu-2g", 2, NV18 },
    { "a3-highgpu-4g", 4, NV18 },
    { "a3-highgpu-8g", 8, NV18 },
    { "a3-megagpu-8g", 8, NV18 },
    /* Azure */
    { "Standard_ND96asr_v4", 8, NV12 },
    { "Standard_ND96amsr_A100_v4", 8, NV12 },
    { "Standard_ND96isr_H100_v5", 8, NV18 },
    { "Standard_ND96isr_H200_v5", 8, NV18 },
    { "Standard_ND96isr_MI300X_v5", 8, DIRECT, SNUG_VENDOR_AMD },
};

/* The NVLinks between eight V100s, numbered as in a DGX-1. */
static const uint8_t cube_mesh[8][8] = {
    { 0, 1, 1, 2, 2, 0, 0, 0 }, { 1, 0, 2, 1, 0, 2, 0, 0 }, { 1, 2, 0, 2, 0, 0, 1, 0 },
    { 2, 1, 2, 0, 0, 0, 0, 1 }, { 2, 0, 0, 0, 0, 1, 1, 2 }, { 0, 2, 0, 0, 1, 0, 2, 1 },
    { 0, 0, 1, 0, 1, 2, 0, 2 }, { 0, 0, 0, 1, 2, 1, 2, 0 },
};

static uint8_t link_between(const profile *machine, unsigned a, unsigned b)
{
    if (a == b)
        return 0;
    if (machine->layout != CUBE_MESH)
        return machine->layout;
    return cube_mesh[a][b] ? SNUG_LINK_PIX + cube_mesh[a][b] : PCIE;
}

static void build(const profile *machine, snug_topology *topology)
{
    *topology = (snug_topology){ .count = machine->count, .vendor = machine->vendor };
    for (unsigned a = 0; a < machine->count; a++) {
        for (unsigned b = 0; b < machine->count; b++)
            topology->link[a][b] = link_between(machine, a, b);
    }
    snug_topology_finish(topology);
}

bool snug_topology_of_instance_type(const char *instance_type, unsigned gpu_count,
                                    snug_topology *topology)
{
    for (const profile *machine = profiles; machine < profiles + SNUG_COUNT(profiles); machine++) {
        /* Azure's names ignore case, and node labels have them both ways. */
        if ((gpu_count == 0 || machine->count == gpu_count) &&
            strcasecmp(machine->instance_type, instance_type) == 0) {
            build(machine, topology);
            return true;
        }
    }
    return false;
}
