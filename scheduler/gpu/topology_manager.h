/*
 * The kubelet's Topology Manager. For each container, or for the whole pod, it takes the fewest and
 * then the lowest NUMA nodes that have enough free, and offers the device plugin only their GPUs.
 * It knows nothing of links. A set of NUMA nodes is "preferred" if an empty machine would need as
 * many, and the strict policies fail a pod for which there is none.
 */
#pragma once

#include "scheduler/gpu/best_effort.h"

typedef enum snug_numa_policy {
    SNUG_POLICY_NONE,
    SNUG_POLICY_BEST_EFFORT,
    SNUG_POLICY_RESTRICTED,
    SNUG_POLICY_SINGLE_NUMA_NODE,
    SNUG_POLICIES,
} snug_numa_policy;

enum {
    SNUG_MOST_NUMA_NODES = 8 /* with GPUs */
};

typedef struct snug_numa_node {
    snug_gpu_mask gpus;
    int32_t cpus, free_cpus; /* that can be pinned; 0 where the kubelet pins none */
} snug_numa_node;

/* Without stray bytes, so that equal ones can be shared. */
typedef struct snug_topology_manager {
    snug_numa_policy policy;
    bool is_pod_scope;
    bool prefers_closest;               /* among several NUMA nodes, rather than the lowest */
    bool aligns_memory, aligns_devices; /* snug cannot see on which NUMA nodes those are free */
    /* The kubelet knows each GPU's NUMA node, so it picks. Else snug does, by the same policy. */
    bool has_hints;
    uint8_t unused[7];
    uint64_t count;
    snug_numa_node nodes[SNUG_MOST_NUMA_NODES]; /* in the order of their IDs */
} snug_topology_manager;

/* As the kubelet's configuration spells it. */
const char *snug_numa_policy_name(snug_numa_policy policy);
bool snug_numa_policy_parse(const char *name, snug_numa_policy *policy);

/* Whether the policy admits the pod while these GPUs are free. */
bool snug_topology_manager_admits(const snug_topology_manager *manager, snug_gpu_mask free,
                                  snug_gpu_steps steps);

/* Those of the free GPUs that a container would be offered; none if it would be refused. */
snug_gpu_mask snug_topology_manager_available(const snug_topology_manager *manager,
                                              snug_gpu_mask free, snug_gpu_mask reused,
                                              unsigned size);

typedef struct snug_aligned_request {
    const snug_topology_manager *manager;
    const snug_topology *topology;
    snug_gpu_memo *memo;            /* may be NULL */
    bool nvidia_picks;              /* out of what the kubelet offers; else snug does */
    const snug_pair_scores *scores; /* NVIDIA's, or NULL */
    snug_gpu_mask free;
    snug_gpu_steps steps;
    snug_demand demand;
} snug_aligned_request;

/* The GPUs that the pod gets. None if it would be refused, or might miss its demand. */
snug_gpu_choice snug_aligned_choice(snug_aligned_request request);
