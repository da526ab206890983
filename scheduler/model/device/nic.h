/* How near the RDMA NICs among a node's devices are to its whole GPUs. */
#pragma once

#include "scheduler/gpu/topology.h"
#include "scheduler/model/device/device.h"

/* Of one NIC, or of the nearest of several. Without stray bytes, so that equal ones are shared. */
typedef struct snug_nic_reach {
    snug_gpu_mask may_be_beside;     /* the GPUs that are not known to be farther than PXB */
    uint8_t distance[SNUG_MAX_GPUS]; /* to each GPU, as a snug_nic_distance */
} snug_nic_reach;

/*
 * Sets each NIC's `nic`, once the GPUs have their indices. The printout may be NULL, and is
 * believed first. `is_joined` says that those indices are the printout's.
 */
snug_result snug_devices_locate_nics(snug_scope *scope, const char *printout, bool is_joined,
                                     snug_devices *devices);

/* Of the NICs in the set. */
snug_nic_reach snug_nic_reach_of(const snug_devices *devices, const snug_device_set *set);

/* Less is better: the distance of the farthest of the GPUs, and then that of all together. */
typedef struct snug_nic_cost {
    unsigned farthest, total;
} snug_nic_cost;

snug_nic_cost snug_nic_cost_of(const snug_nic_reach *reach, snug_gpu_mask gpus);

/*
 * Moves the usable NICs among their places in an order of all devices, so that each in turn does
 * the most for GPUs that have the `held` ones and those before it. Equals keep their order.
 */
void snug_order_nics(const snug_devices *devices, const snug_device_set *usable,
                     const snug_device_set *held, snug_gpu_mask gpus, uint16_t *order);
