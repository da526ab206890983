/* The pods of this node that ask for NVIDIA GPUs or a share, by the API server and the kubelet. */
#pragma once

#include "kubelet/pod_resources.pb-c.h"
#include "scheduler/model/pod/pod.h"
#include "server/agent/inventory.h"

/* Plain data, with room for the longest names that Kubernetes allows. */
typedef struct snug_gpu_pod {
    char uid[64], namespace_name[64], name[256];
    unsigned count;
    unsigned percent; /* of a share, whose steps are in percent too; else 0 */
    snug_gpu_step steps[SNUG_MOST_STEPS];
    size_t step_count;
    snug_demand demand;     /* without links for a single GPU */
    snug_demand preference; /* SNUG_PREFER_NIC or 0 */
    snug_gpu_mask stated;   /* by its annotation, if that is plausible */
    int64_t created;
    bool started; /* its status shows that the kubelet has admitted it */

    bool listed;        /* the kubelet knows a pod of its name */
    snug_gpu_mask seen; /* what that pod's lasting containers hold */
    unsigned percent_seen;
} snug_gpu_pod;

typedef struct snug_gpu_pods {
    snug_gpu_pod *items;
    size_t count;
} snug_gpu_pods;

/* The count is 0 for a pod that has finished or asks for no such GPUs. */
snug_result snug_gpu_pod_of(const Snug__K8s__Pod *message, snug_gpu_pod *pod);

/* Fills in what the kubelet shows of each. */
void snug_gpu_pods_match(snug_gpu_pods pods, const V1__ListResponse *listing,
                         const snug_inventory *inventory);

/* The GPUs of which any pod holds a share. */
snug_gpu_mask snug_listing_shared_gpus(const V1__ListResponse *listing,
                                       const snug_inventory *inventory);

/* Whether any pod holds a time slice or a MIG device, under whatever name. */
bool snug_listing_shows_slices(const V1__ListResponse *listing);

/*
 * Whether the kubelet has an nvidia.com/gpu that is none of the machine's whole GPUs by UUID: a
 * time slice, a MIG device, or the device of a plugin other than NVIDIA's. `offer` may be NULL.
 */
bool snug_shows_foreign_gpus(const V1__ListResponse *listing, const V1__AllocatableResponse *offer,
                             const snug_inventory *inventory);
