#include "server/agent/gpu_pod.h"

#include <stdio.h>

#include "scheduler/model/k8s/names.h"

snug_result snug_gpu_pod_of(const Snug__K8s__Pod *message, snug_gpu_pod *pod)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_table no_symbols = { 0 };
    snug_scope scope = snug_scope_borrowing(&no_symbols, &arena);
    const Snug__K8s__ObjectMeta *meta = snug_meta(&message->base);
    *pod = (snug_gpu_pod){ 0 };
    snprintf(pod->uid, sizeof pod->uid, "%s", meta->uid);

    snug_pod compiled;
    snug_error unused;
    const snug_result result = snug_pod_compile(&scope, message, &compiled, &unused);
    SNUG_ENSURE(result != SNUG_ERR_NO_MEMORY, result);
    if (result != SNUG_OK || snug_pod_has_finished(message) || compiled.gpu.steps.count == 0 ||
        compiled.gpu.count > SNUG_MAX_GPUS ||
        snug_equal(compiled.gpu.resource->text, SNUG_RESOURCE_AMD))
        return SNUG_OK;
    snprintf(pod->namespace_name, sizeof pod->namespace_name, "%s", compiled.namespace_name->text);
    snprintf(pod->name, sizeof pod->name, "%s", compiled.name);
    pod->count = (unsigned)compiled.gpu.count;
    pod->percent = compiled.gpu.percent;
    pod->step_count = compiled.gpu.steps.count;
    memcpy(pod->steps, compiled.gpu.steps.items, pod->step_count * sizeof *pod->steps);
    pod->demand = snug_gpu_ask_demand(&compiled.gpu);
    pod->preference = compiled.gpu.wants_nic ? SNUG_PREFER_NIC : 0;
    pod->created = meta->creationtimestamp ? meta->creationtimestamp->seconds : 0;
    pod->started = compiled.started != INT64_MAX;
    const char *gpus = snug_meta_annotation(meta, SNUG_ANNOTATION_GPUS);
    snug_gpu_mask stated;
    if (gpus != NULL && snug_gpu_mask_parse(gpus, &stated) && snug_gpu_count(stated) == pod->count)
        pod->stated = stated;
    return SNUG_OK;
}

/* Gives the pod's whole GPUs, and adds its shares to `share`. */
static snug_gpu_mask read_devices(const V1__PodResources *pod, const snug_inventory *inventory,
                                  snug_percents *share)
{
    snug_gpu_mask held = 0;
    for (size_t c = 0; c < pod->n_containers; c++) {
        for (size_t d = 0; d < pod->containers[c]->n_devices; d++) {
            const V1__ContainerDevices *devices = pod->containers[c]->devices[d];
            if (snug_equal(devices->resource_name, SNUG_RESOURCE_NVIDIA))
                held |= snug_inventory_find(inventory, devices->device_ids, devices->n_device_ids);
            else if (snug_equal(devices->resource_name, SNUG_RESOURCE_PERCENT))
                snug_percents_add(share, inventory, devices->device_ids, devices->n_device_ids);
        }
    }
    return held;
}

static void note_holdings(snug_gpu_pod *pod, const V1__PodResources *listed,
                          const snug_inventory *inventory)
{
    snug_percents share = { 0 };
    const snug_gpu_mask held = read_devices(listed, inventory, &share);
    pod->seen = pod->percent != 0 ? share.gpus : held;
    pod->percent_seen = share.total;
}

void snug_gpu_pods_match(snug_gpu_pods pods, const V1__ListResponse *listing,
                         const snug_inventory *inventory)
{
    for (snug_gpu_pod *pod = pods.items; pod < pods.items + pods.count; pod++) {
        for (size_t i = 0; i < listing->n_pods; i++) {
            const V1__PodResources *listed = listing->pods[i];
            if (!snug_equal(listed->name, pod->name) ||
                !snug_equal(listed->namespace_name, pod->namespace_name))
                continue;
            /* Of two pods with one name, either could be this one. */
            if (pod->listed)
                pod->seen = pod->percent_seen = 0;
            else
                note_holdings(pod, listed, inventory);
            pod->listed = true;
        }
    }
}

snug_gpu_mask snug_listing_shared_gpus(const V1__ListResponse *listing,
                                       const snug_inventory *inventory)
{
    snug_percents shares = { 0 };
    for (size_t i = 0; i < listing->n_pods; i++)
        read_devices(listing->pods[i], inventory, &shares);
    return shares.gpus;
}

static bool holds_slices(const V1__ContainerResources *container)
{
    for (size_t d = 0; d < container->n_devices; d++) {
        const V1__ContainerDevices *devices = container->devices[d];
        if (snug_starts_with(devices->resource_name, "nvidia.com/") && devices->n_device_ids > 0 &&
            (strstr(devices->device_ids[0], "::") ||
             snug_starts_with(devices->device_ids[0], "MIG-")))
            return true;
    }
    return false;
}

bool snug_listing_shows_slices(const V1__ListResponse *listing)
{
    for (size_t i = 0; i < listing->n_pods; i++)
        for (size_t c = 0; c < listing->pods[i]->n_containers; c++)
            if (holds_slices(listing->pods[i]->containers[c]))
                return true;
    return false;
}

static bool has_foreign_gpus(V1__ContainerDevices *const *devices, size_t count,
                             const snug_inventory *inventory)
{
    for (size_t d = 0; d < count; d++)
        for (size_t i = 0; i < devices[d]->n_device_ids; i++)
            if (snug_equal(devices[d]->resource_name, SNUG_RESOURCE_NVIDIA) &&
                snug_inventory_find(inventory, &devices[d]->device_ids[i], 1) == 0)
                return true;
    return false;
}

bool snug_shows_foreign_gpus(const V1__ListResponse *listing, const V1__AllocatableResponse *offer,
                             const snug_inventory *inventory)
{
    for (size_t i = 0; i < listing->n_pods; i++) {
        for (size_t c = 0; c < listing->pods[i]->n_containers; c++) {
            const V1__ContainerResources *container = listing->pods[i]->containers[c];
            if (has_foreign_gpus(container->devices, container->n_devices, inventory))
                return true;
        }
    }
    return offer != NULL && has_foreign_gpus(offer->devices, offer->n_devices, inventory);
}
