/* To the kubelet, each percent of a GPU is a device of its own, such as "GPU-5f0c…#37". */
#pragma once

#include "scheduler/model/pod/pod.h"
#include "server/agent/inventory.h"

/* NULL when memory runs out. */
char *snug_percent_id(const snug_device *gpu, unsigned number, snug_arena *arena);

/* The GPU that the device is a part of, or SNUG_MAX_GPUS. */
unsigned snug_percent_gpu(const snug_inventory *inventory, const char *id);

/* Some devices, counted by GPU. Start it zeroed. */
typedef struct snug_percents {
    snug_gpu_mask gpus;
    unsigned total;
    unsigned on[SNUG_MAX_GPUS];
} snug_percents;

/* A device that the machine does not have counts for nothing. */
void snug_percents_add(snug_percents *percents, const snug_inventory *inventory, char *const *ids,
                       size_t count);
