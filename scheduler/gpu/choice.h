/* Picks the GPUs for a pod on one node. */
#pragma once

#include "scheduler/gpu/demand.h"
#include "scheduler/gpu/topology.h"

/* What connects a set; the higher the better. A single GPU is in the top tier everywhere. */
typedef enum snug_tier {
    SNUG_TIER_ANY,
    SNUG_TIER_NUMA,
    SNUG_TIER_PCIE_SWITCH,
    SNUG_TIER_NVLINK,
} snug_tier;

typedef struct snug_gpu_choice {
    snug_gpu_mask gpus; /* empty when no set will do */
    snug_tier tier;
    uint16_t weakest; /* the worst link between two of them; 0 when unknown or alone */
    uint8_t nic; /* the snug_nic_distance of the farthest; 0 unless SNUG_PREFER_NIC was asked */
} snug_gpu_choice;

/* Recent choices. It belongs to one thread and never grows. Start it zeroed. */
typedef struct snug_gpu_memo {
    struct snug_gpu_memo_slot {
        uint64_t fingerprint;
        snug_gpu_mask free;
        uint32_t ask;
        snug_gpu_choice choice;
    } slots[8192];
} snug_gpu_memo;

/* Whether the memo has the answer. If not, the caller must fill in `*choice`. `ask` is not 0. */
static inline bool snug_gpu_memo_find(snug_gpu_memo *memo, uint64_t fingerprint, snug_gpu_mask free,
                                      uint32_t ask, snug_gpu_choice **choice)
{
    const uint64_t key = fingerprint ^ free ^ (uint64_t)ask << 24;
    const uint64_t spread = key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    struct snug_gpu_memo_slot *slot = &memo->slots[spread * SNUG_COUNT(memo->slots) >> 32];
    *choice = &slot->choice;
    if (slot->fingerprint == fingerprint && slot->free == free && slot->ask == ask)
        return true;
    *slot = (struct snug_gpu_memo_slot){ fingerprint, free, ask };
    return false;
}

/* Exactly these GPUs, as a choice. */
snug_gpu_choice snug_gpu_rate(const snug_topology *topology, snug_gpu_mask gpus);

/* The same for a pod that may prefer a NIC. With unknown links, only one GPU has a tier. */
snug_gpu_choice snug_gpu_rate_for(const snug_topology *topology, snug_gpu_mask gpus,
                                  snug_demand demand);

/* Negative if `a` is better: by tier, then by NIC, then by weakest link. */
int snug_links_compare(snug_gpu_choice a, snug_gpu_choice b);

/* Those of the GPUs that could be in a set that meets the demand. */
static inline snug_gpu_mask snug_gpu_eligible(const snug_topology *topology, snug_gpu_mask gpus,
                                              snug_demand demand)
{
    if (demand & SNUG_DEMAND_NIC)
        return topology ? gpus & topology->beside_nic : 0;
    return gpus;
}

/*
 * The best `count` of the free GPUs that meet the demand. A NULL topology stands for unknown
 * links and NICs: it meets only the link demands of one GPU. The memo may be NULL.
 */
snug_gpu_choice snug_gpu_choose(snug_gpu_memo *memo, const snug_topology *topology,
                                snug_gpu_mask free, unsigned count, snug_demand demand);

/* Whether snug_gpu_choose would prefer the one to the other, of two sets of one size. */
bool snug_gpu_is_better(const snug_topology *topology, snug_gpu_mask free, snug_demand demand,
                        snug_gpu_mask gpus, snug_gpu_mask other);

/* Whether exactly these GPUs meet the demand. */
bool snug_gpu_meets(const snug_topology *topology, snug_gpu_mask gpus, snug_demand demand);

/* Whether whichever `count` of the free GPUs a pod gets will meet the demand. */
bool snug_gpu_any_set_meets(const snug_topology *topology, snug_gpu_mask free, unsigned count,
                            snug_demand demand);

/*
 * The size of the largest set of free GPUs that meets the demand. Every smaller size has one,
 * because any list of demands asks for a set connected by one kind of link, on one NUMA node at
 * most, and a connected set can always spare a GPU at its edge.
 */
unsigned snug_gpu_largest(const snug_topology *topology, snug_gpu_mask free, snug_demand demand);

/* The GPUs of `within` that could share a set with `gpu` under the link demands, itself included.
 */
snug_gpu_mask snug_gpu_domain(const snug_topology *topology, snug_gpu_mask within, unsigned gpu,
                              snug_demand demand);
