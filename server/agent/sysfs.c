#include "server/agent/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/system/file.h"

/* The names of a PCI device's folder, and of a host bridge's. */
#define PCI_DEVICE "*[0-9a-f]:[0-9a-f][0-9a-f]:[0-9a-f][0-9a-f].[0-7]"
#define HOST_BRIDGE "pci*:[0-9a-f][0-9a-f]"

enum {
    DOMAIN_DIGITS = 4,
    STEPS_BELOW_A_SWITCH = 2, /* its downstream port, and the device */
};

void snug_device_set_address(snug_installed_gpu *gpu, snug_bytes bus_id)
{
    char id[sizeof gpu->pci_address] = "";
    for (size_t i = 0; i < bus_id.length && i + 1 < sizeof id; i++)
        id[i] = (char)tolower((unsigned char)bus_id.data[i]);
    const char *address = id;
    while (*address == '0' && strcspn(address, ":") > DOMAIN_DIGITS)
        address++;
    const bool is_address = fnmatch(PCI_DEVICE, address, FNM_PATHNAME) == 0;
    snprintf(gpu->pci_address, sizeof gpu->pci_address, "%s", is_address ? address : "");
}

static bool join(char path[PATH_MAX], const char *first, const char *between, const char *last)
{
    return snprintf(path, PATH_MAX, "%s/%s/%s", first, between, last) < PATH_MAX;
}

/* The number that a file begins with, or -1. */
static int read_number(const char *folder, const char *subfolder, const char *name)
{
    char path[PATH_MAX];
    SNUG_SCOPED(snug_text_release) snug_text content = { 0 };
    if (!join(path, folder, subfolder, name) ||
        snug_file_read(path, &content, &(snug_error){ 0 }) != SNUG_OK ||
        !isdigit((unsigned char)snug_text_bytes(&content).data[0]))
        return -1;
    return (int)strtol(content.data, NULL, 10);
}

int snug_sysfs_numa_node(const char *sysfs, const char *pci_address)
{
    char device[PATH_MAX];
    return join(device, sysfs, "bus/pci/devices", pci_address)
               ? read_number(device, ".", "numa_node")
               : -1;
}

/* A device's path runs through its host bridge and through every PCI bridge above it. */
struct place {
    char path[PATH_MAX];
    int numa_node;
};

static bool locate(const char *link, struct place *place)
{
    if (realpath(link, place->path) == NULL ||
        fnmatch(PCI_DEVICE, strrchr(place->path, '/') + 1, 0) != 0)
        return false;
    place->numa_node = read_number(place->path, ".", "numa_node");
    return true;
}

static size_t count_steps(const char *path)
{
    size_t steps = 0;
    for (; *path != '\0'; path++)
        steps += *path == '/';
    return steps;
}

/* By the last folder that both paths run through, as nvidia-smi tells it. */
static uint8_t link_between(const struct place *a, const struct place *b)
{
    /* A hypervisor may hang the devices of several NUMA nodes on one bridge. */
    const bool knows_numa = a->numa_node >= 0 && b->numa_node >= 0;
    if (knows_numa && a->numa_node != b->numa_node)
        return SNUG_LINK_SYS;
    size_t start = 0, end = 0;
    for (size_t i = 0; a->path[i] != '\0' && a->path[i] == b->path[i]; i++) {
        if (a->path[i] == '/') {
            start = end + 1;
            end = i;
        }
    }
    char shared[NAME_MAX + 1];
    snprintf(shared, sizeof shared, "%.*s", end > start ? (int)(end - start) : 0, a->path + start);
    if (fnmatch(PCI_DEVICE, shared, 0) == 0)
        return count_steps(a->path + end) <= STEPS_BELOW_A_SWITCH &&
                       count_steps(b->path + end) <= STEPS_BELOW_A_SWITCH
                   ? SNUG_LINK_PIX
                   : SNUG_LINK_PXB;
    if (fnmatch(HOST_BRIDGE, shared, 0) == 0)
        return SNUG_LINK_PHB;
    return knows_numa ? SNUG_LINK_NODE : SNUG_LINK_SYS;
}

/* A port's state reads "1: DOWN" without a cable. A NIC has one port or two. */
static bool is_down(const char *nic)
{
    enum {
        DOWN = 1
    };
    return read_number(nic, "ports/1", "state") == DOWN &&
           read_number(nic, "ports/2", "state") <= DOWN;
}

/* A virtual function is where its card is, and a card may have hundreds. */
static bool locate_nic(const char *sysfs, const char *name, struct place *place)
{
    char nic[PATH_MAX], path[PATH_MAX];
    return join(nic, sysfs, "class/infiniband", name) && !is_down(nic) &&
           join(path, nic, "device", "physfn") && access(path, F_OK) != 0 &&
           join(path, nic, "device", ".") && locate(path, place);
}

static void add_nic(const char *sysfs, const char *name, const snug_inventory *inventory,
                    snug_nics *nics)
{
    struct place card, gpu;
    snug_nic *nic = &nics->items[nics->count];
    if (nics->count == SNUG_MAX_NICS || strlen(name) >= sizeof nic->name ||
        !locate_nic(sysfs, name, &card))
        return;
    *nic = (snug_nic){ 0 };
    memcpy(nic->name, name, strlen(name));
    bool found_a_gpu = false;
    for (unsigned index = 0; index < inventory->topology.count; index++) {
        char link[PATH_MAX];
        const bool is_found =
            join(link, sysfs, "bus/pci/devices", inventory->devices[index].pci_address) &&
            locate(link, &gpu);
        nic->link[index] = is_found ? link_between(&gpu, &card) : SNUG_LINK_SYS;
        found_a_gpu |= is_found;
    }
    nics->count += found_a_gpu;
}

void snug_sysfs_nics(const char *sysfs, const snug_inventory *inventory, snug_nics *nics)
{
    nics->count = 0;
    char folder[PATH_MAX];
    struct dirent **entries = NULL;
    const int count = join(folder, sysfs, "class", "infiniband")
                          ? scandir(folder, &entries, NULL, versionsort)
                          : 0;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            add_nic(sysfs, entries[i]->d_name, inventory, nics);
        free(entries[i]);
    }
    free(entries);
}
