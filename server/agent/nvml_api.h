/* The few of NVML's functions that the agent calls, declared here so that it builds without a
 * driver. */
#pragma once

#include <stdbool.h>

#include "scheduler/base/result.h"

enum {
    SNUG_NVML_SUCCESS = 0,
    SNUG_NVML_GPU_LOST = 15,
    SNUG_NVML_MOST_LINKS = 36,
    SNUG_NVML_REMOTE_GPU = 0,
    SNUG_NVML_REMOTE_NPU = 1,
    SNUG_NVML_P2P_NVLINK = 2,
    SNUG_NVML_P2P_OK = 0,
    SNUG_NVML_P2P_UNKNOWN = 6,
};

typedef struct snug_nvml_gpu *snug_nvml_gpu;

typedef struct snug_nvml_pci {
    char legacy_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
} snug_nvml_pci;

typedef struct snug_nvml {
    void *library;
    bool started;
    int (*start)(void);
    int (*stop)(void);
    const char *(*describe)(int status);
    int (*count)(unsigned *count);
    int (*gpu)(unsigned index, snug_nvml_gpu *gpu);
    int (*uuid)(snug_nvml_gpu gpu, char *text, unsigned size);
    int (*name)(snug_nvml_gpu gpu, char *text, unsigned size);
    int (*pci)(snug_nvml_gpu gpu, snug_nvml_pci *pci);
    int (*ancestor)(snug_nvml_gpu a, snug_nvml_gpu b, int *level);
    int (*link_state)(snug_nvml_gpu gpu, unsigned link, int *on);
    int (*link_pci)(snug_nvml_gpu gpu, unsigned link, snug_nvml_pci *pci);
    int (*p2p_status)(snug_nvml_gpu a, snug_nvml_gpu b, int capability, int *status);
    /* These are NULL with an older driver. */
    int (*link_type)(snug_nvml_gpu gpu, unsigned link, int *type);
    int (*minor)(snug_nvml_gpu gpu, unsigned *minor);
    int (*mig_mode)(snug_nvml_gpu gpu, unsigned *current, unsigned *pending);
    int (*remapped_rows)(snug_nvml_gpu gpu, unsigned *correctable, unsigned *uncorrectable,
                         unsigned *pending, unsigned *failed);
} snug_nvml;

/* Loads and starts the library. Close it even after a failure. */
snug_result snug_nvml_open(const char *library, snug_nvml *nvml, snug_error *error);
void snug_nvml_close(snug_nvml *nvml);
