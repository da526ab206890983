#include "scheduler/model/device/nic.h"

#include "scheduler/gpu/nics.h"

#define PCIE_ROOT "resource.kubernetes.io/pcieRoot"
#define NUMA_NODE "resource.kubernetes.io/numaNode"

/* NULL unless it has one of that kind. */
static const snug_cel_field *attribute(const snug_device *device, const char *name,
                                       snug_cel_kind kind)
{
    const snug_cel_field *field = snug_device_attribute(device, name);
    return field != NULL && field->kind == kind ? field : NULL;
}

/* As dranet, and the drivers that are built on it, describe one. */
static bool is_rdma_nic(const snug_device *device)
{
    const snug_cel_field *rdma = attribute(device, "dra.net/rdma", SNUG_CEL_BOOL);
    rdma = rdma ? rdma : attribute(device, "rdma", SNUG_CEL_BOOL);
    return rdma ? rdma->integer != 0
                : attribute(device, "dra.net/rdmaDevice", SNUG_CEL_STRING) != NULL;
}

static int64_t numa_node_of(const snug_device *device)
{
    const snug_cel_field *node = attribute(device, NUMA_NODE, SNUG_CEL_INT);
    node = node ? node : attribute(device, "dra.net/numaNode", SNUG_CEL_INT);
    return node ? node->integer : -1;
}

/* One PCIe root is one host bridge. Whether a switch joins the two below it, no slice says. */
static void reach_by_attributes(const snug_device *nic, const snug_device *gpu,
                                snug_nic_reach *reach)
{
    const snug_cel_field *own = attribute(nic, PCIE_ROOT, SNUG_CEL_STRING);
    const snug_cel_field *other = attribute(gpu, PCIE_ROOT, SNUG_CEL_STRING);
    const bool knows_roots = own != NULL && other != NULL;
    const bool shares_root = knows_roots && snug_equal(own->text, other->text);
    if (shares_root)
        reach->distance[gpu->gpu] = SNUG_NIC_ON_HOST_BRIDGE;
    else if (numa_node_of(nic) >= 0 && numa_node_of(nic) == numa_node_of(gpu))
        reach->distance[gpu->gpu] = SNUG_NIC_ON_NUMA_NODE;
    reach->may_be_beside |= shares_root || !knows_roots ? snug_gpu_bit(gpu->gpu) : 0;
}

static const snug_nic *find_printed(const snug_nics *printed, const snug_device *nic)
{
    const snug_cel_field *name = attribute(nic, "dra.net/rdmaDevice", SNUG_CEL_STRING);
    for (size_t i = 0; name != NULL && i < printed->count; i++)
        if (snug_equal(printed->items[i].name, name->text))
            return &printed->items[i];
    return NULL;
}

static snug_nic_reach no_reach(void)
{
    snug_nic_reach reach = { 0 };
    memset(reach.distance, SNUG_NIC_FAR, sizeof reach.distance);
    return reach;
}

static snug_nic_reach find_reach(const snug_devices *devices, const snug_device *nic,
                                 const snug_nic *printed)
{
    snug_nic_reach reach = no_reach();
    for (const snug_device *gpu = devices->items; gpu < devices->items + devices->count; gpu++) {
        if (gpu->gpu == SNUG_MAX_GPUS)
            continue;
        if (printed == NULL || printed->link[gpu->gpu] == 0) {
            reach_by_attributes(nic, gpu, &reach);
            continue;
        }
        reach.distance[gpu->gpu] = (uint8_t)snug_nic_distance_of(printed->link[gpu->gpu]);
        if (reach.distance[gpu->gpu] == SNUG_NIC_BESIDE)
            reach.may_be_beside |= snug_gpu_bit(gpu->gpu);
    }
    return reach;
}

snug_result snug_devices_locate_nics(snug_scope *scope, const char *printout, bool is_joined,
                                     snug_devices *devices)
{
    snug_nics printed;
    printed.count = 0;
    bool has_read = printout == NULL || !is_joined;
    for (snug_device *nic = devices->items; nic < devices->items + devices->count; nic++) {
        if (!is_rdma_nic(nic))
            continue;
        if (!has_read)
            snug_nics_parse(snug_bytes_of(printout), &printed);
        has_read = true;
        const snug_nic_reach reach = find_reach(devices, nic, find_printed(&printed, nic));
        snug_symbol shared;
        SNUG_TRY(snug_intern_bytes(scope, &reach, sizeof reach, &shared));
        nic->nic = (const void *)shared->text;
    }
    return SNUG_OK;
}

static snug_nic_reach nearer_of(snug_nic_reach reach, const snug_nic_reach *other)
{
    reach.may_be_beside |= other->may_be_beside;
    for (size_t gpu = 0; gpu < SNUG_MAX_GPUS; gpu++)
        if (other->distance[gpu] < reach.distance[gpu])
            reach.distance[gpu] = other->distance[gpu];
    return reach;
}

snug_nic_reach snug_nic_reach_of(const snug_devices *devices, const snug_device_set *set)
{
    snug_nic_reach reach = no_reach();
    for (size_t i = 0; i < devices->count; i++)
        if (devices->items[i].nic != NULL && snug_device_set_has(set, i))
            reach = nearer_of(reach, devices->items[i].nic);
    return reach;
}

snug_nic_cost snug_nic_cost_of(const snug_nic_reach *reach, snug_gpu_mask gpus)
{
    snug_nic_cost cost = { 0 };
    SNUG_EACH_GPU (gpu, gpus) {
        cost.farthest = reach->distance[gpu] > cost.farthest ? reach->distance[gpu] : cost.farthest;
        cost.total += reach->distance[gpu];
    }
    return cost;
}

/* Once no NIC helps any more, the nearest is still the best. */
static uint32_t cost_with(const snug_nic_reach *so_far, const snug_nic_reach *nic,
                          snug_gpu_mask gpus)
{
    const snug_nic_reach both = nearer_of(*so_far, nic);
    const snug_nic_cost cost = snug_nic_cost_of(&both, gpus);
    return cost.farthest << 16 | cost.total << 8 | snug_nic_cost_of(nic, gpus).total;
}

void snug_order_nics(const snug_devices *devices, const snug_device_set *usable,
                     const snug_device_set *held, snug_gpu_mask gpus, uint16_t *order)
{
    uint16_t waiting[SNUG_MAX_DEVICES];
    size_t count = 0;
    for (size_t place = 0; place < devices->count; place++)
        if (snug_device_set_has(usable, order[place]))
            waiting[count++] = order[place];
    snug_nic_reach so_far = snug_nic_reach_of(devices, held);
    for (size_t place = 0; place < devices->count && count > 0; place++) {
        if (!snug_device_set_has(usable, order[place]))
            continue;
        size_t best = 0;
        uint32_t least = UINT32_MAX;
        for (size_t i = 0; i < count; i++) {
            const uint32_t cost = cost_with(&so_far, devices->items[waiting[i]].nic, gpus);
            best = cost < least ? i : best;
            least = cost < least ? cost : least;
        }
        order[place] = waiting[best];
        so_far = nearer_of(so_far, devices->items[order[place]].nic);
        memmove(waiting + best, waiting + best + 1, (--count - best) * sizeof *waiting);
    }
}
