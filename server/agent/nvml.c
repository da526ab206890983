/* Reads the GPUs through NVIDIA's management library, which only the machine's driver brings. */
#include "server/agent/inventory.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#include "server/agent/sysfs.h"

/* The few of NVML's declarations that the agent needs, so that it builds without a driver. */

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

#define AT(member) offsetof(snug_nvml, member)

static const struct {
    const char *name;
    size_t offset;
    bool optional;
} symbols[] = {
    { "nvmlInit_v2", AT(start) },
    { "nvmlShutdown", AT(stop) },
    { "nvmlErrorString", AT(describe) },
    { "nvmlDeviceGetCount_v2", AT(count) },
    { "nvmlDeviceGetHandleByIndex_v2", AT(gpu) },
    { "nvmlDeviceGetUUID", AT(uuid) },
    { "nvmlDeviceGetName", AT(name) },
    { "nvmlDeviceGetPciInfo_v3", AT(pci) },
    { "nvmlDeviceGetTopologyCommonAncestor", AT(ancestor) },
    { "nvmlDeviceGetNvLinkState", AT(link_state) },
    { "nvmlDeviceGetNvLinkRemotePciInfo_v2", AT(link_pci) },
    { "nvmlDeviceGetP2PStatus", AT(p2p_status) },
    { "nvmlDeviceGetNvLinkRemoteDeviceType", AT(link_type), true },
    { "nvmlDeviceGetMinorNumber", AT(minor), true },
    { "nvmlDeviceGetMigMode", AT(mig_mode), true },
    { "nvmlDeviceGetRemappedRows", AT(remapped_rows), true },
};

/* Loads and starts the library. Close it even after a failure. */
static snug_result open_library(const char *library, snug_nvml *nvml, snug_error *error)
{
    *nvml = (snug_nvml){ dlopen(library, RTLD_LAZY | RTLD_LOCAL) };
    if (nvml->library == NULL)
        return SNUG_FAIL(error, SNUG_ERR_NOT_FOUND, "%s", dlerror());
    for (size_t i = 0; i < SNUG_COUNT(symbols); i++) {
        void *function = dlsym(nvml->library, symbols[i].name);
        if (function == NULL && !symbols[i].optional)
            return SNUG_FAIL(error, SNUG_ERR_SYSTEM, "%s has no %s", library, symbols[i].name);
        memcpy((char *)nvml + symbols[i].offset, &function, sizeof function);
    }
    const int status = nvml->start();
    if (status != SNUG_NVML_SUCCESS)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "%s: %s", library, nvml->describe(status));
    nvml->started = true;
    return SNUG_OK;
}

static void close_library(snug_nvml *nvml)
{
    if (nvml->started)
        nvml->stop();
    if (nvml->library != NULL)
        dlclose(nvml->library);
}

enum {
    LEVEL_SAME_BOARD = 0,
    LEVEL_STEP = 10, /* then one PCIe switch, several, a host bridge, a NUMA node, the system */
    LEVEL_SYSTEM = 50,
};

struct reading {
    snug_nvml nvml;
    unsigned count;
    snug_gpu_mask reachable;
    snug_nvml_gpu gpus[SNUG_MAX_GPUS];
    snug_nvml_pci pci[SNUG_MAX_GPUS];
    uint8_t direct[SNUG_MAX_GPUS][SNUG_MAX_GPUS]; /* NVLinks from one GPU to another */
    uint8_t switched[SNUG_MAX_GPUS];              /* and from each to NVSwitches */
};

static bool has_failed(const snug_nvml *nvml, snug_nvml_gpu gpu)
{
    unsigned correctable, uncorrectable, pending, failed = 0;
    if (nvml->remapped_rows == NULL)
        return false;
    const int status = nvml->remapped_rows(gpu, &correctable, &uncorrectable, &pending, &failed);
    return status == SNUG_NVML_GPU_LOST || (status == SNUG_NVML_SUCCESS && failed != 0);
}

/* A GPU that does not answer has failed, and has no UUID in this reading. */
static void read_device(struct reading *reading, unsigned index, const char *sysfs,
                        snug_inventory *inventory)
{
    const snug_nvml *nvml = &reading->nvml;
    snug_installed_gpu device = { 0 };
    snug_nvml_gpu gpu;
    if (nvml->gpu(index, &gpu) != SNUG_NVML_SUCCESS ||
        nvml->uuid(gpu, device.uuid, sizeof device.uuid - 1) != SNUG_NVML_SUCCESS ||
        nvml->name(gpu, device.name, sizeof device.name - 1) != SNUG_NVML_SUCCESS ||
        nvml->pci(gpu, &reading->pci[index]) != SNUG_NVML_SUCCESS) {
        inventory->failed |= snug_gpu_bit(index);
        return;
    }
    const char *bus_id = reading->pci[index].bus_id;
    snug_device_set_address(
        &device, (snug_bytes){ bus_id, strnlen(bus_id, sizeof reading->pci[index].bus_id) });
    device.numa_node = snug_sysfs_numa_node(sysfs, device.pci_address);
    unsigned minor;
    device.minor =
        nvml->minor != NULL && nvml->minor(gpu, &minor) == SNUG_NVML_SUCCESS ? (int)minor : -1;
    inventory->devices[index] = device;
    reading->gpus[index] = gpu;
    reading->reachable |= snug_gpu_bit(index);
    inventory->failed |= has_failed(nvml, gpu) ? snug_gpu_bit(index) : 0;
    unsigned mig, pending;
    if (nvml->mig_mode != NULL && nvml->mig_mode(gpu, &mig, &pending) == SNUG_NVML_SUCCESS && mig)
        inventory->mig |= snug_gpu_bit(index);
}

/* SNUG_MAX_GPUS if the link leads to none of this machine's GPUs. */
static unsigned far_end(const struct reading *reading, unsigned index, unsigned link)
{
    snug_nvml_pci far;
    if (reading->nvml.link_pci(reading->gpus[index], link, &far) != SNUG_NVML_SUCCESS)
        return SNUG_MAX_GPUS;
    SNUG_EACH_GPU (other, reading->reachable) {
        const snug_nvml_pci *pci = &reading->pci[other];
        if (pci->domain == far.domain && pci->bus == far.bus && pci->device == far.device)
            return other;
    }
    return SNUG_MAX_GPUS;
}

/* A hypervisor may hide the switch, so a far end that is not said to be something else is one. */
static bool may_be_switch(const struct reading *reading, unsigned index, unsigned link)
{
    int type;
    return reading->nvml.link_type == NULL ||
           reading->nvml.link_type(reading->gpus[index], link, &type) != SNUG_NVML_SUCCESS ||
           (type != SNUG_NVML_REMOTE_GPU && type != SNUG_NVML_REMOTE_NPU);
}

static void read_nvlinks(struct reading *reading, unsigned index)
{
    for (unsigned link = 0; link < SNUG_NVML_MOST_LINKS; link++) {
        int on = 0;
        if (reading->nvml.link_state(reading->gpus[index], link, &on) != SNUG_NVML_SUCCESS || !on)
            continue;
        const unsigned other = far_end(reading, index, link);
        if (other < SNUG_MAX_GPUS)
            reading->direct[index][other]++;
        else if (may_be_switch(reading, index, link))
            reading->switched[index]++;
    }
}

static unsigned fewer(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

/* Two GPUs can each reach a switch and not one another, as while the fabric manager is down. */
static unsigned switched_links(const struct reading *reading, unsigned a, unsigned b)
{
    const unsigned links = fewer(reading->switched[a], reading->switched[b]);
    int status;
    if (links > 0 && reading->nvml.p2p_status(reading->gpus[a], reading->gpus[b],
                                              SNUG_NVML_P2P_NVLINK, &status) == SNUG_NVML_SUCCESS)
        return status == SNUG_NVML_P2P_OK || status == SNUG_NVML_P2P_UNKNOWN ? links : 0;
    return links;
}

static int pcie_level(const struct reading *reading, unsigned a, unsigned b)
{
    const snug_gpu_mask pair = snug_gpu_bit(a) | snug_gpu_bit(b);
    int level;
    if ((pair & ~reading->reachable) != 0 ||
        reading->nvml.ancestor(reading->gpus[a], reading->gpus[b], &level) != SNUG_NVML_SUCCESS)
        return LEVEL_SYSTEM;
    return level >= LEVEL_SAME_BOARD && level < LEVEL_SYSTEM ? level : LEVEL_SYSTEM;
}

static void join(const struct reading *reading, unsigned a, unsigned b, snug_inventory *inventory)
{
    /* One board is a step better than PIX to NVIDIA's plugin, and PIX to nvidia-smi. */
    const unsigned pcie =
        SNUG_LINK_SYS + (unsigned)(LEVEL_SYSTEM - pcie_level(reading, a, b)) / LEVEL_STEP;
    const unsigned direct = fewer(reading->direct[a][b], reading->direct[b][a]);
    const unsigned nvlinks = direct + switched_links(reading, a, b);
    inventory->topology.link[a][b] = inventory->topology.link[b][a] =
        (uint8_t)(nvlinks > 0 ? SNUG_LINK_PIX + nvlinks : fewer(pcie, SNUG_LINK_PIX));
    if (a < SNUG_MOST_SCORED_GPUS)
        inventory->scores.of[a][b] = inventory->scores.of[b][a] = snug_pair_score(pcie, direct);
}

static snug_result read_all(struct reading *reading, const char *sysfs, snug_inventory *inventory,
                            snug_error *error)
{
    int numa_nodes[SNUG_MAX_GPUS];
    for (unsigned gpu = 0; gpu < reading->count; gpu++) {
        read_device(reading, gpu, sysfs, inventory);
        numa_nodes[gpu] = inventory->devices[gpu].numa_node;
    }
    SNUG_EACH_GPU (gpu, reading->reachable)
        read_nvlinks(reading, gpu);
    inventory->topology.count = reading->count;
    for (unsigned a = 0; a < reading->count; a++)
        for (unsigned b = 0; b < a; b++)
            join(reading, a, b, inventory);

    /* By way of the text, so that the agent judges sets exactly as snugd will. */
    SNUG_SCOPED(snug_text_release) snug_text printout = { 0 };
    snug_topology_format(&printout, &inventory->topology, numa_nodes);
    SNUG_TRY(snug_text_result(&printout));
    return snug_inventory_take_printout(inventory, snug_text_bytes(&printout), error);
}

snug_result snug_nvml_read(const char *library, const char *sysfs, snug_inventory *inventory,
                           snug_error *error)
{
    SNUG_SCOPED(close_library) snug_nvml nvml = { 0 };
    SNUG_TRY(open_library(library, &nvml, error));
    struct reading reading = { nvml };
    const int status = reading.nvml.count(&reading.count);
    if (status != SNUG_NVML_SUCCESS)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "%s: %s", library,
                         reading.nvml.describe(status));
    if (reading.count == 0 || reading.count > SNUG_MAX_GPUS)
        return SNUG_FAIL(error, SNUG_ERR_NOT_FOUND, "%s counts %u GPUs", library, reading.count);
    snug_inventory_clear(inventory, "NVML");
    return read_all(&reading, sysfs, inventory, error);
}
