/* The GPUs of this machine, as one reading found them. */
#pragma once

#include "scheduler/gpu/best_effort.h"

typedef struct snug_installed_gpu {
    char uuid[96]; /* "" when unknown */
    char name[96];
    char pci_address[32]; /* as the kernel spells it; likewise */
    int numa_node;        /* negative when unknown */
    int minor;            /* the number in the name of its device node; likewise */
} snug_installed_gpu;

/* Plain data. With no GPUs in its topology, there has been no reading. */
typedef struct snug_inventory {
    const char *source; /* for a person; it lasts as long as the program */
    snug_topology topology;
    snug_pair_scores scores;
    snug_installed_gpu devices[SNUG_MAX_GPUS];
    snug_gpu_mask failed;
    snug_gpu_mask mig;        /* in MIG mode */
    char printout[64 * 1024]; /* that the topology was read from, and that snugd will read */
} snug_inventory;

void snug_inventory_clear(snug_inventory *inventory, const char *source);

/* Sets the printout and the topology. */
snug_result snug_inventory_take_printout(snug_inventory *inventory, snug_bytes printout,
                                         snug_error *error);

/* Takes names, UUIDs and addresses from a listing: see scheduler/gpu/listing.h. */
void snug_inventory_take_listing(snug_inventory *inventory, const char *listing);

/* Adds to the printout what it lacks: the NICs that sysfs shows, and such a listing. */
snug_result snug_inventory_complete(snug_inventory *inventory, const char *sysfs,
                                    snug_error *error);

/* The printout, which is a file for --topology, and a line on where it came from. */
void snug_inventory_format(snug_text *out, const snug_inventory *inventory);

/* The GPUs whose UUIDs are known. */
snug_gpu_mask snug_inventory_identified(const snug_inventory *inventory);

/* The GPUs with these UUIDs. One that the machine does not have counts for nothing. */
snug_gpu_mask snug_inventory_find(const snug_inventory *inventory, char *const *uuids,
                                  size_t count);

/*
 * Brings `known` up to date. GPUs that have dropped out of sight keep their indices and links, as
 * failed ones, so that the others' indices do not shift under running pods.
 */
void snug_inventory_update(snug_inventory *known, const snug_inventory *fresh);

/*
 * To the kubelet, each percent of a GPU is a device of its own, such as "GPU-5f0c…#37".
 * NULL when memory runs out.
 */
char *snug_percent_id(const snug_installed_gpu *gpu, unsigned number, snug_arena *arena);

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

/* Through NVML, loaded for this call alone: a process that keeps it blocks a driver upgrade. */
snug_result snug_nvml_read(const char *library, const char *sysfs, snug_inventory *inventory,
                           snug_error *error);
