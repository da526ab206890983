/* What the kernel shows of PCI devices and RDMA NICs. `sysfs` is where it is mounted. */
#pragma once

#include "scheduler/gpu/nics.h"
#include "server/agent/inventory.h"

/* Sets the GPU's PCI address from NVIDIA's spelling: its 00000000:3B:00.0 is 0000:3b:00.0. */
void snug_device_set_address(snug_installed_gpu *gpu, snug_bytes bus_id);

/* Negative when unknown. */
int snug_sysfs_numa_node(const char *sysfs, const char *pci_address);

/* The NICs that are up, by name. There are none unless some GPU can be found by its address. */
void snug_sysfs_nics(const char *sysfs, const snug_inventory *inventory, snug_nics *nics);
