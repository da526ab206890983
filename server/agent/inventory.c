#include "server/agent/inventory.h"

#include <stdio.h>

#include "scheduler/gpu/listing.h"
#include "server/agent/sysfs.h"

void snug_inventory_clear(snug_inventory *inventory, const char *source)
{
    memset(inventory, 0, sizeof *inventory);
    inventory->source = source;
    for (unsigned gpu = 0; gpu < SNUG_MAX_GPUS; gpu++)
        inventory->devices[gpu].numa_node = inventory->devices[gpu].minor = -1;
}

snug_result snug_inventory_take_printout(snug_inventory *inventory, snug_bytes printout,
                                         snug_error *error)
{
    if (printout.length >= sizeof inventory->printout)
        return SNUG_FAIL(error, SNUG_ERR_LIMIT, "the printout is longer than %zu KiB",
                         sizeof inventory->printout / 1024);
    memset(inventory->printout, 0, sizeof inventory->printout);
    memcpy(inventory->printout, printout.data, printout.length);
    return snug_topology_parse(snug_bytes_of(inventory->printout), &inventory->topology, error);
}

void snug_inventory_take_listing(snug_inventory *inventory, const char *listing)
{
    snug_listed_gpu listed[SNUG_MAX_GPUS];
    snug_gpu_listing_parse(snug_bytes_of(listing), listed);
    for (unsigned gpu = 0; gpu < inventory->topology.count; gpu++) {
        const snug_bytes name = listed[gpu].name, uuid = listed[gpu].uuid;
        if (uuid.length == 0)
            continue;
        snug_installed_gpu *device = &inventory->devices[gpu];
        snprintf(device->name, sizeof device->name, "%.*s", (int)name.length, name.data);
        snprintf(device->uuid, sizeof device->uuid, "%.*s", (int)uuid.length, uuid.data);
        snug_device_set_address(device, listed[gpu].pci_address);
        inventory->mig |= listed[gpu].has_mig_devices ? snug_gpu_bit(gpu) : 0;
    }
}

/* Of two lines for one GPU the later counts, so a file that lists another machine does no harm. */
static void list_gpus(snug_text *out, const snug_inventory *inventory)
{
    snug_listed_gpu listed[SNUG_MAX_GPUS];
    snug_gpu_listing_parse(snug_bytes_of(inventory->printout), listed);
    const char *gap = "\n";
    SNUG_EACH_GPU (gpu, snug_inventory_identified(inventory)) {
        const snug_installed_gpu *device = &inventory->devices[gpu];
        if (snug_word_is(listed[gpu].uuid, device->uuid) &&
            snug_word_is(listed[gpu].pci_address, device->pci_address))
            continue;
        snug_text_puts(out, gap);
        snug_gpu_listing_format(out, gpu, device->name, device->uuid, device->pci_address);
        gap = "";
    }
}

snug_result snug_inventory_complete(snug_inventory *inventory, const char *sysfs, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_puts(&text, inventory->printout);
    snug_text_puts(&text, snug_ends_with(inventory->printout, "\n") ? "" : "\n");
    if (!snug_topology_has_nics(&inventory->topology)) {
        snug_nics nics;
        snug_sysfs_nics(sysfs, inventory, &nics);
        for (size_t i = 0; i < nics.count; i++)
            snug_nic_format(&text, &nics.items[i], &inventory->topology);
    }
    list_gpus(&text, inventory);
    SNUG_TRY(snug_text_result(&text));
    return snug_inventory_take_printout(inventory, snug_text_bytes(&text), error);
}

void snug_inventory_format(snug_text *out, const snug_inventory *inventory)
{
    snug_text_puts(out, inventory->printout);
    snug_text_puts(out, snug_inventory_identified(inventory) != 0 ? "" : "\n");
    snug_text_printf(out, "Read from %s.", inventory->source);
    if (inventory->mig != 0)
        snug_text_puts(out, " MIG is on.");
    if (inventory->failed != 0) {
        snug_text_puts(out, " Failed: ");
        snug_gpu_mask_format(out, inventory->failed);
    }
    snug_text_puts(out, "\n");
}

snug_gpu_mask snug_inventory_identified(const snug_inventory *inventory)
{
    snug_gpu_mask identified = 0;
    for (unsigned gpu = 0; gpu < inventory->topology.count; gpu++)
        identified |= snug_is_empty(inventory->devices[gpu].uuid) ? 0 : snug_gpu_bit(gpu);
    return identified;
}

static snug_gpu_mask find(const snug_inventory *inventory, const char *uuid)
{
    for (unsigned gpu = 0; gpu < inventory->topology.count && !snug_is_empty(uuid); gpu++)
        if (snug_equal(inventory->devices[gpu].uuid, uuid))
            return snug_gpu_bit(gpu);
    return 0;
}

snug_gpu_mask snug_inventory_find(const snug_inventory *inventory, char *const *uuids, size_t count)
{
    snug_gpu_mask found = 0;
    for (size_t i = 0; i < count; i++)
        found |= find(inventory, uuids[i]);
    return found;
}

void snug_inventory_update(snug_inventory *known, const snug_inventory *fresh)
{
    snug_gpu_mask present = 0, working = 0, mig = 0;
    bool has_strangers = false;
    SNUG_EACH_GPU (gpu, snug_inventory_identified(fresh)) {
        const snug_gpu_mask same = find(known, fresh->devices[gpu].uuid);
        has_strangers |= same == 0;
        present |= same;
        mig |= fresh->mig & snug_gpu_bit(gpu) ? same : 0;
        working |= fresh->failed & snug_gpu_bit(gpu) ? 0 : same;
    }
    if (has_strangers || present == snug_inventory_identified(known)) {
        *known = *fresh;
        return;
    }
    known->failed = snug_gpu_first(known->topology.count) & ~working;
    known->mig = mig;
}

char *snug_percent_id(const snug_installed_gpu *gpu, unsigned number, snug_arena *arena)
{
    return snug_arena_printf(arena, "%s#%02u", gpu->uuid, number);
}

unsigned snug_percent_gpu(const snug_inventory *inventory, const char *id)
{
    const size_t length = strcspn(id, "#");
    for (unsigned gpu = 0; length > 0 && id[length] == '#' && gpu < inventory->topology.count;
         gpu++) {
        const char *uuid = inventory->devices[gpu].uuid;
        if (strncmp(uuid, id, length) == 0 && uuid[length] == '\0')
            return gpu;
    }
    return SNUG_MAX_GPUS;
}

void snug_percents_add(snug_percents *percents, const snug_inventory *inventory, char *const *ids,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const unsigned gpu = snug_percent_gpu(inventory, ids[i]);
        if (gpu == SNUG_MAX_GPUS)
            continue;
        percents->gpus |= snug_gpu_bit(gpu);
        percents->total++;
        percents->on[gpu]++;
    }
}
