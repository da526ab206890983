/* The devices that a node's ResourceSlices offer through dynamic resource allocation (DRA). */
#pragma once

#include "scheduler/cel/cel.h"
#include "scheduler/gpu/mask.h"
#include "scheduler/model/k8s/taint.h"
#include "snug/k8s/resource.pb-c.h"

enum {
    SNUG_MAX_DEVICES = 512,   /* of one node; claims are unchecked on one with more */
    SNUG_MAX_COUNTERS = 1024, /* likewise */
    SNUG_MAX_DEVICE_FIELDS = 64
};

/* Some of one node's devices, by their place in its list. */
typedef struct snug_device_set {
    uint64_t words[SNUG_MAX_DEVICES / 64];
} snug_device_set;

static inline bool snug_device_set_has(const snug_device_set *set, size_t device)
{
    return device < SNUG_MAX_DEVICES && (set->words[device / 64] >> device % 64 & 1);
}

/* SNUG_MAX_DEVICES stands for no device. */
static inline void snug_device_set_put(snug_device_set *set, size_t device, bool is_member)
{
    if (snug_device_set_has(set, device) != is_member && device < SNUG_MAX_DEVICES)
        set->words[device / 64] ^= UINT64_C(1) << device % 64;
}

typedef struct snug_device_name {
    const char *driver, *pool, *device;
    uint32_t hash; /* of the last */
} snug_device_name;

snug_device_name snug_device_named(const char *driver, const char *pool, const char *device);

/* What a partition of a device, such as a MIG instance, takes of one of the node's counters. */
typedef struct snug_counter_use {
    int64_t counter, amount;
} snug_counter_use;

typedef struct snug_device_counter {
    int64_t total; /* in thousandths */
    int64_t set;   /* the place of the first counter in its set, which stands for one GPU */
} snug_device_counter;

typedef struct snug_device {
    snug_device_name name;
    /*
     * Its attributes and capacities. Those that differ from node to node, such as its UUID, are
     * SNUG_CEL_OTHER here, so devices that are otherwise alike have `fields` at one address.
     */
    snug_cel_device description;
    snug_cel_field *identity; /* those, with their values */
    size_t identity_count;
    snug_taints taints;
    snug_counter_use *uses;
    size_t use_count;
    const char *doubt;                /* why snug cannot tell whether it is to be had, or NULL */
    bool is_of_gpu;                   /* it is a GPU, or a part of one */
    uint8_t gpu;                      /* the index of a whole GPU; else SNUG_MAX_GPUS */
    const struct snug_nic_reach *nic; /* of an RDMA NIC on a node with whole GPUs; else NULL */
} snug_device;

typedef struct snug_devices {
    snug_device *items;
    size_t count;
    snug_device_counter *counters;
    size_t counter_count;
    bool has_gpus; /* be they whole or not */
    bool is_too_large;
    snug_symbol layout; /* equal for nodes whose devices differ in name and identity alone */
} snug_devices;

/* The objects that say which devices one node has, each list in any order. */
typedef struct snug_device_sources {
    const Snug__K8s__ResourceSlice **slices;
    size_t slice_count;
    const Snug__K8s__DeviceTaintRule **taint_rules;
    size_t taint_rule_count;
} snug_device_sources;

/* Keeps nothing of the messages, and sorts the slices. No GPU has an index yet. */
snug_result snug_devices_compile(snug_scope *scope, snug_device_sources sources,
                                 snug_devices *devices);

/* Sets the layout, once the GPUs have their indices. */
snug_result snug_devices_finish(snug_scope *scope, snug_devices *devices);

/* Its place in the list, or SNUG_MAX_DEVICES. */
size_t snug_devices_find(const snug_devices *devices, snug_device_name name);

/* The resource that stands for a driver's whole GPUs, or NULL for a driver of other devices. */
const char *snug_gpu_resource_of_driver(const char *driver);

/* That of the device's driver if it is a whole GPU, else NULL. */
const char *snug_device_gpu_resource(const snug_device *device);

/* NULL if it has none. A name without a domain is in the driver's. */
const snug_cel_field *snug_device_attribute(const snug_device *device, const char *name);

/* The description, with the identity filled in. It lives in `fields`. */
snug_cel_device snug_device_in_full(const snug_device *device,
                                    snug_cel_field fields[SNUG_MAX_DEVICE_FIELDS]);

/* What is left of each counter while these devices are in use. */
void snug_counters_left(const snug_devices *devices, const snug_device_set *used, int64_t *left);

bool snug_counters_allow(const int64_t *left, const snug_device *device);

/* Takes what the device needs (+1), or gives that back (-1). */
void snug_counters_take(int64_t *left, const snug_device *device, int sign);
