/* What the agent knows of the kubelet's Topology Manager. Any thread may call these. */
#pragma once

#include <pthread.h>
#include <sys/stat.h>

#include "kubelet/pod_resources.pb-c.h"
#include "server/agent/config.h"
#include "server/agent/inventory.h"
#include "server/agent/kubelet_config.h"

/* Start it as { .lock = PTHREAD_MUTEX_INITIALIZER }. */
typedef struct snug_alignment {
    pthread_mutex_t lock;
    struct stat socket; /* of the kubelet whose configuration was read */
    bool is_known;
    snug_kubelet_config kubelet;
    /* Never taken back: the other plugin too is away for a while when the kubelet restarts. */
    bool has_other_devices;
    snug_topology_manager manager; /* with no NUMA nodes while there is nothing to tell */
} snug_alignment;

/* Reads the kubelet's configuration, if it has restarted since the last call. */
void snug_alignment_refresh(snug_alignment *alignment, const snug_agent_config *config);

/* Takes in what the kubelet shows. Either answer is NULL if the kubelet gave none. */
void snug_alignment_update(snug_alignment *alignment, const snug_agent_config *config,
                           const snug_inventory *inventory, const V1__AllocatableResponse *devices,
                           const V1__ListResponse *listing);

/* False where there is no policy, or nothing for it to decide. */
bool snug_alignment_manager(snug_alignment *alignment, snug_topology_manager *manager);

/* True also while the kubelet's configuration is unknown. */
bool snug_alignment_may_have_policy(snug_alignment *alignment);

/*
 * Whether to tell the kubelet each GPU's NUMA node. Told, a Topology Manager picks the NUMA nodes
 * itself, blind to links. So it is told only where it has CPUs, memory or other devices to put
 * beside the GPUs. Elsewhere snug applies the policy, and can meet the demand as well.
 */
bool snug_alignment_wants_hints(snug_alignment *alignment);
