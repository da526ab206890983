#include "scheduler/gpu/choice.h"

#include "scheduler/gpu/search.h"
#include "scheduler/gpu/subsets.h"

bool snug_gpu_meets(const snug_topology *topology, snug_gpu_mask gpus, snug_demand demand)
{
    if (demand == 0 || (gpus & (gpus - 1)) == 0)
        return true;
    return topology && snug_gpu_domain(topology, gpus, snug_gpu_lowest(gpus), demand) == gpus;
}

bool snug_gpu_any_set_meets(const snug_topology *topology, snug_gpu_mask free, unsigned count,
                            snug_demand demand)
{
    if (count == 1 || count == snug_gpu_count(free))
        return count == 1 || snug_gpu_meets(topology, free, demand);
    SNUG_EACH_SUBSET (pair, demand ? free : 0, 2)
        if (!snug_gpu_meets(topology, pair.current, demand))
            return false;
    return true;
}

unsigned snug_gpu_largest(const snug_topology *topology, snug_gpu_mask free, snug_demand demand)
{
    if (topology == NULL)
        return demand == 0 ? snug_gpu_count(free) : free != 0;
    unsigned largest = 0;
    for (free &= snug_gpu_first(topology->count); free != 0;) {
        const snug_gpu_mask domain = snug_gpu_domain(topology, free, snug_gpu_lowest(free), demand);
        largest = snug_gpu_count(domain) > largest ? snug_gpu_count(domain) : largest;
        free &= ~domain;
    }
    return largest;
}

static snug_tier tier_of(const snug_topology *topology, snug_gpu_mask gpus)
{
    if (snug_gpu_meets(topology, gpus, SNUG_DEMAND_NVLINK))
        return SNUG_TIER_NVLINK;
    if (snug_gpu_meets(topology, gpus, SNUG_DEMAND_PCIE_SWITCH))
        return SNUG_TIER_PCIE_SWITCH;
    return snug_gpu_meets(topology, gpus, SNUG_DEMAND_NUMA) ? SNUG_TIER_NUMA : SNUG_TIER_ANY;
}

static uint16_t weakest_link(const snug_topology *topology, snug_gpu_mask gpus)
{
    uint16_t weakest = 0;
    SNUG_EACH_GPU (a, gpus) {
        SNUG_EACH_GPU (b, gpus & snug_gpu_first(a)) {
            if (weakest == 0 || topology->link[a][b] < weakest)
                weakest = topology->link[a][b];
        }
    }
    return weakest;
}

snug_gpu_choice snug_gpu_rate(const snug_topology *topology, snug_gpu_mask gpus)
{
    if (gpus == 0)
        return (snug_gpu_choice){ 0 };
    return (snug_gpu_choice){
        .gpus = gpus,
        .tier = tier_of(topology, gpus),
        .weakest = weakest_link(topology, gpus),
    };
}

/* Out of line, to keep the memo's hits short. */
__attribute__((noinline)) static snug_gpu_choice choose_by_links(const snug_topology *topology,
                                                                 snug_gpu_mask free, unsigned count,
                                                                 snug_demand demand)
{
    free &= snug_gpu_first(topology->count);
    return snug_gpu_rate(topology, snug_gpu_search(topology, free, count, demand));
}

static snug_gpu_choice choose_lowest(snug_gpu_mask free, unsigned count, snug_demand demand)
{
    if (count > 1 && demand != 0)
        return (snug_gpu_choice){ 0 };
    snug_gpu_mask left = free;
    for (unsigned taken = 0; taken < count; taken++) {
        if (left == 0)
            return (snug_gpu_choice){ 0 };
        left &= left - 1;
    }
    return (snug_gpu_choice){ .gpus = free & ~left,
                              .tier = count == 1 ? SNUG_TIER_NVLINK : SNUG_TIER_ANY };
}

snug_gpu_choice snug_gpu_choose(snug_gpu_memo *memo, const snug_topology *topology,
                                snug_gpu_mask free, unsigned count, snug_demand demand)
{
    if (count == 0 || count > SNUG_MAX_GPUS)
        return (snug_gpu_choice){ 0 };
    if (topology == NULL)
        return choose_lowest(free, count, demand);
    if (memo == NULL)
        return choose_by_links(topology, free, count, demand);

    snug_gpu_choice *choice;
    if (!snug_gpu_memo_find(memo, topology->fingerprint, free, demand << 8 | count, &choice))
        *choice = choose_by_links(topology, free, count, demand);
    return *choice;
}
