/* A machine with the devices of its ResourceSlices. Whole GPUs join its link matrix. */
#include <strings.h>

#include "scheduler/gpu/choice.h"
#include "scheduler/gpu/listing.h"
#include "scheduler/model/device/nic.h"
#include "scheduler/model/machine/machine.h"

/* The whole GPUs of one vendor, as they are listed. */
struct whole_gpus {
    const char *resource;
    snug_device *items[SNUG_MAX_GPUS];
    unsigned count;
};

static struct whole_gpus find_whole_gpus(const snug_devices *devices)
{
    struct whole_gpus gpus = { 0 };
    for (size_t i = 0; i < devices->count && gpus.count < SNUG_MAX_GPUS; i++) {
        const char *resource = snug_device_gpu_resource(&devices->items[i]);
        if (resource == NULL || (gpus.resource != NULL && !snug_equal(gpus.resource, resource)))
            continue;
        gpus.resource = resource;
        gpus.items[gpus.count++] = &devices->items[i];
    }
    return gpus;
}

static const char *text_of(const snug_device *device, const char *attribute)
{
    const snug_cel_field *field = snug_device_attribute(device, attribute);
    return field != NULL && field->kind == SNUG_CEL_STRING ? field->text : "";
}

static const char *address_of(const snug_device *device)
{
    const char *address = text_of(device, "resource.kubernetes.io/pciBusID");
    return snug_is_empty(address) ? text_of(device, "pcieBusID") : address;
}

static bool is_same(snug_bytes listed, const char *text)
{
    return listed.length > 0 && strlen(text) == listed.length &&
           strncasecmp(listed.data, text, listed.length) == 0;
}

/* These two give the GPUs that they found an index for. */
static snug_gpu_mask join_by_listing(const struct whole_gpus *gpus, const char *printout)
{
    snug_listed_gpu listed[SNUG_MAX_GPUS];
    snug_gpu_listing_parse(snug_bytes_of(printout), listed);
    snug_gpu_mask joined = 0;
    for (unsigned i = 0; i < gpus->count; i++) {
        const char *uuid = text_of(gpus->items[i], "uuid"), *address = address_of(gpus->items[i]);
        uint8_t index = 0;
        while (index < SNUG_MAX_GPUS && !is_same(listed[index].uuid, uuid) &&
               !is_same(listed[index].pci_address, address))
            index++;
        joined |= snug_gpu_bit(gpus->items[i]->gpu = index);
    }
    return joined;
}

/* The vendors' tools number GPUs in the order of their PCI addresses. */
static snug_gpu_mask join_by_address_order(const struct whole_gpus *gpus)
{
    snug_gpu_mask joined = 0;
    for (unsigned i = 0; i < gpus->count; i++) {
        const char *address = address_of(gpus->items[i]);
        if (snug_is_empty(address))
            return 0;
        uint8_t index = 0;
        for (unsigned other = 0; other < gpus->count; other++)
            index += strcasecmp(address_of(gpus->items[other]), address) < 0;
        joined |= snug_gpu_bit(gpus->items[i]->gpu = index);
    }
    return joined;
}

/* Empty unless every one of them has a place of its own in the matrix. */
static snug_gpu_mask join(const struct whole_gpus *gpus, bool has_indices,
                          const snug_machine *machine)
{
    const snug_topology *topology = machine->gpus.topology;
    if (topology == NULL)
        return 0;
    snug_gpu_mask joined = 0;
    for (unsigned i = 0; has_indices && i < gpus->count; i++)
        joined |= snug_gpu_bit(gpus->items[i]->gpu);
    if (joined == 0 && machine->printout != NULL)
        joined = join_by_listing(gpus, machine->printout->text);
    if (joined == 0 && gpus->count == topology->count)
        joined = join_by_address_order(gpus);
    return snug_gpu_count(joined & snug_gpu_first(topology->count)) == gpus->count ? joined : 0;
}

/* What holds of any of the machine's GPUs, whichever they are. */
static snug_result share_weakest_links(snug_scope *scope, unsigned count, snug_machine_gpus *gpus)
{
    const snug_topology *known = gpus->topology;
    const snug_gpu_mask all = snug_gpu_first(known->count);
    const uint8_t link = (uint8_t)snug_gpu_rate(known, all).weakest;
    uint8_t nic_link = UINT8_MAX;
    SNUG_EACH_GPU (gpu, all)
        nic_link = known->nic_link[gpu] < nic_link ? known->nic_link[gpu] : nic_link;
    snug_topology weakest = { .count = count, .vendor = known->vendor };
    for (unsigned a = 0; a < count; a++) {
        weakest.nic_link[a] = nic_link;
        weakest.numa_peers[a] = known->numa_peers[0] == all ? snug_gpu_first(count) : 0;
        for (unsigned b = 0; b < count; b++)
            weakest.link[a][b] = a == b ? 0 : link;
    }
    snug_topology_finish(&weakest);
    gpus->is_unjoined = true;
    return snug_machine_share_topology(scope, &weakest, gpus->source, gpus);
}

static snug_result add_amount(snug_scope *scope, const struct whole_gpus *gpus,
                              snug_amounts *amounts)
{
    const snug_amounts own = *amounts;
    *amounts = (snug_amounts){ 0 };
    for (size_t i = 0; i < own.count; i++)
        SNUG_PUSH(scope->arena, amounts->items, amounts->count, own.items[i]);
    return snug_amounts_put(scope, amounts, gpus->resource, gpus->count);
}

static snug_result adopt(snug_scope *scope, const struct whole_gpus *whole, bool has_indices,
                         snug_machine *machine)
{
    SNUG_TRY(add_amount(scope, whole, &machine->allocatable));
    SNUG_TRY(add_amount(scope, whole, &machine->capacity));
    snug_machine_gpus *gpus = &machine->gpus;
    *gpus = (snug_machine_gpus){ .resource = snug_amounts_gpus(machine->allocatable)->resource,
                                 .by_dra = true };
    gpus->slot = snug_amounts_slot(machine->allocatable, gpus->resource);
    SNUG_TRY(snug_machine_find_links(scope, machine, whole->count, gpus));
    gpus->all = join(whole, has_indices, machine);
    if (gpus->all != 0)
        return SNUG_OK;
    for (unsigned i = 0; i < whole->count; i++)
        whole->items[i]->gpu = (uint8_t)i;
    gpus->all = snug_gpu_first(whole->count);
    return gpus->topology ? share_weakest_links(scope, whole->count, gpus) : SNUG_OK;
}

snug_result snug_machine_adopt_devices(snug_scope *scope, snug_devices *devices, bool has_indices,
                                       snug_machine *machine)
{
    machine->devices = devices;
    const struct whole_gpus whole = find_whole_gpus(devices);
    if (machine->gpus.resource != NULL) {
        machine->gpus.is_offered_twice = devices->has_gpus;
    } else if (whole.count > 0) {
        SNUG_TRY(adopt(scope, &whole, has_indices, machine));
        SNUG_TRY(snug_devices_locate_nics(scope, machine->printout ? machine->printout->text : NULL,
                                          machine->gpus.topology && !machine->gpus.is_unjoined,
                                          devices));
    }
    return snug_devices_finish(scope, devices);
}

snug_result snug_machine_add_devices(snug_scope *scope, snug_device_sources sources,
                                     snug_machine *machine)
{
    snug_devices *devices;
    SNUG_NEW(scope->arena, devices, 1);
    SNUG_TRY(snug_devices_compile(scope, sources, devices));
    return snug_machine_adopt_devices(scope, devices, false, machine);
}
