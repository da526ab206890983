/*
 * A stand-in for libnvidia-ml.so.1. At each nvmlInit it reads the machine from the file that
 * $NVML_STAND_IN names, and it notes its loading and use in that file's name plus ".log".
 * tests/e2e/harness/driver.py writes the file, in lines of these forms:
 *
 *   status CODE                  what nvmlInit returns
 *   fabric CODE                  the peer-to-peer status of every pair
 *   gpu UUID BUS STATE           ok, lost, worn (a row could not be remapped) or mig
 *   level A B LEVEL              the common PCIe ancestor of two GPUs
 *   link GPU BUS TYPE            one NVLink; a negative BUS or TYPE is hidden, as in a VM
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Its callers find these functions with dlsym, so no header declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    DRIVER_NOT_LOADED = 9,
    GPU_LOST = 15,
    MOST_GPUS = 16,
    MOST_LINKS = 18,
};

struct gpu {
    char uuid[96], state[8];
    int bus, levels[MOST_GPUS];
    struct {
        int bus, type;
    } links[MOST_LINKS];
    unsigned link_count;
};

struct pci_info {
    char legacy_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

static struct {
    int started, status, fabric;
    unsigned count;
    struct gpu gpus[MOST_GPUS];
} machine;

static void note(const char *event)
{
    const char *description = getenv("NVML_STAND_IN");
    char path[4096];
    snprintf(path, sizeof path, "%s.log", description ? description : "");
    FILE *log = description ? fopen(path, "a") : NULL;
    if (log != NULL) {
        fprintf(log, "%s\n", event);
        fclose(log);
    }
}

__attribute__((destructor)) static void note_unloading(void)
{
    note("unloaded");
}

static void read_line(const char *line)
{
    int a, b, c;
    struct gpu *next = &machine.gpus[machine.count];
    if (sscanf(line, "status %d", &a) == 1)
        machine.status = a;
    if (sscanf(line, "fabric %d", &a) == 1)
        machine.fabric = a;
    if (sscanf(line, "level %d %d %d", &a, &b, &c) == 3)
        machine.gpus[a].levels[b] = machine.gpus[b].levels[a] = c;
    if (sscanf(line, "link %d %d %d", &a, &b, &c) == 3) {
        struct gpu *gpu = &machine.gpus[a];
        gpu->links[gpu->link_count].bus = b;
        gpu->links[gpu->link_count++].type = c;
    }
    machine.count += sscanf(line, "gpu %95s %d %7s", next->uuid, &next->bus, next->state) == 3;
}

static void describe_bus(int bus, struct pci_info *pci)
{
    *pci = (struct pci_info){ .bus = (unsigned)bus };
    snprintf(pci->bus_id, sizeof pci->bus_id, "00000000:%02X:00.0", bus);
}

int nvmlInit_v2(void)
{
    const char *path = getenv("NVML_STAND_IN");
    FILE *description = path ? fopen(path, "r") : NULL;
    if (description == NULL)
        return DRIVER_NOT_LOADED;
    memset(&machine, 0, sizeof machine);
    for (char line[256]; fgets(line, sizeof line, description) != NULL;)
        read_line(line);
    fclose(description);
    machine.started = machine.status == SUCCESS;
    if (machine.started)
        note("started");
    return machine.status;
}

int nvmlShutdown(void)
{
    note("stopped");
    machine.started = 0;
    return SUCCESS;
}

const char *nvmlErrorString(int status)
{
    return status == DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = machine.count;
    return machine.started ? SUCCESS : UNINITIALIZED;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct gpu **gpu)
{
    if (index >= machine.count)
        return INVALID_ARGUMENT;
    if (strcmp(machine.gpus[index].state, "lost") == 0)
        return GPU_LOST;
    *gpu = &machine.gpus[index];
    return SUCCESS;
}

int nvmlDeviceGetUUID(const struct gpu *gpu, char *text, unsigned size)
{
    snprintf(text, size, "%s", gpu->uuid);
    return SUCCESS;
}

int nvmlDeviceGetName(const struct gpu *gpu, char *text, unsigned size)
{
    (void)gpu;
    snprintf(text, size, "Stand-in GPU");
    return SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(const struct gpu *gpu, struct pci_info *pci)
{
    describe_bus(gpu->bus, pci);
    return SUCCESS;
}

int nvmlDeviceGetTopologyCommonAncestor(const struct gpu *a, const struct gpu *b, int *level)
{
    *level = a->levels[b - machine.gpus];
    return SUCCESS;
}

int nvmlDeviceGetNvLinkState(const struct gpu *gpu, unsigned link, int *on)
{
    *on = link < gpu->link_count;
    return link >= MOST_LINKS ? INVALID_ARGUMENT : gpu->link_count ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(const struct gpu *gpu, unsigned link, struct pci_info *pci)
{
    if (gpu->links[link].bus < 0)
        return NOT_SUPPORTED;
    describe_bus(gpu->links[link].bus, pci);
    return SUCCESS;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(const struct gpu *gpu, unsigned link, int *type)
{
    *type = gpu->links[link].type;
    return *type < 0 ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetP2PStatus(const struct gpu *a, const struct gpu *b, int capability, int *status)
{
    *status = machine.fabric;
    return a == b || capability > 4 ? INVALID_ARGUMENT : SUCCESS;
}

/* Not the index, as on many real machines. */
int nvmlDeviceGetMinorNumber(const struct gpu *gpu, unsigned *minor)
{
    *minor = (unsigned)gpu->bus;
    return SUCCESS;
}

int nvmlDeviceGetMigMode(const struct gpu *gpu, unsigned *current, unsigned *pending)
{
    *current = *pending = strcmp(gpu->state, "mig") == 0;
    return SUCCESS;
}

int nvmlDeviceGetRemappedRows(const struct gpu *gpu, unsigned *correctable, unsigned *uncorrectable,
                              unsigned *pending, unsigned *failed)
{
    *correctable = *pending = 0;
    *uncorrectable = *failed = strcmp(gpu->state, "worn") == 0;
    return SUCCESS;
}
