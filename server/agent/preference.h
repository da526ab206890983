/*
 * Which GPUs to give the container that the kubelet is asking about. It does not say whose that is,
 * so each answer is worked out afresh from what the API server and the kubelet show. Nothing is
 * locked or remembered, and a restart loses nothing.
 */
#pragma once

#include "scheduler/gpu/topology_manager.h"
#include "server/agent/gpu_pod.h"

typedef struct snug_container_ask {
    snug_gpu_mask offered; /* with the reused ones */
    snug_gpu_mask reused;  /* left by the pod's finished init containers */
    unsigned size;
    snug_gpu_mask shared; /* by the kubelet's listing, which may show pods that the cache lacks */
    const snug_topology_manager
        *manager; /* or NULL; the kubelet may leave its policy to the agent */
} snug_container_ask;

typedef struct snug_preference {
    snug_gpu_mask gpus;      /* `size` of them, or none if so many are not on offer */
    const snug_gpu_pod *pod; /* the likeliest pod, or NULL if none is known to ask this */
} snug_preference;

/*
 * For whole GPUs. While it can, it keeps clear of those with shares, which the kubelet takes to be
 * free. It reorders the pods.
 */
snug_preference snug_prefer(const snug_topology *topology, snug_gpu_pods pods,
                            snug_container_ask ask);

typedef struct snug_share_ask {
    snug_percents offered; /* with the reused ones */
    snug_percents reused;  /* left by the pod's finished init containers */
    unsigned size;
    snug_gpu_mask beside_nic;
} snug_share_ask;

/* For a share: one GPU; or none, if no GPU has so much on offer. */
snug_preference snug_prefer_share(snug_gpu_pods pods, const snug_share_ask *ask);
