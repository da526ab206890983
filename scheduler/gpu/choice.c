#include "scheduler/gpu/choice.h"

#include "scheduler/gpu/subsets.h"

enum {
    MOST_SEARCHED_EXACTLY = 16
};

/* What sets are compared by, in this order. More is better. */
enum {
    NEARNESS_TO_NICS,
    WEAKEST_LINK,
    TOTAL_OF_LINKS,
    NUMA_NODES_SPARED,
    NVLINK_GROUPS_LEFT,
    SWITCH_GROUPS_LEFT,
    NUMA_GROUPS_LEFT,
    TOTAL_OF_LINKS_LEFT,
    MERITS
};

typedef struct gpu_set {
    snug_gpu_mask gpus;
    unsigned size, weakest, total;
} gpu_set;

typedef struct search {
    const snug_topology *topology;
    snug_gpu_mask free;
    unsigned count;
    snug_demand demand;
    unsigned strongest; /* of the links among the free GPUs */
    unsigned nearest;   /* the greatest nearness of a candidate; 0 if NICs do not count */
    snug_gpu_mask best;
    unsigned merits[MERITS]; /* of the best */
} search;

static const gpu_set empty_set = { .weakest = UINT8_MAX };

/* The links that must connect the set, or NULL. NVLink also counts as PXB or better. */
static const snug_gpu_mask *demanded_peers(const snug_topology *topology, snug_demand demand)
{
    if (demand & SNUG_DEMAND_NVLINK)
        return topology->nvlink_peers;
    return demand & SNUG_DEMAND_PCIE_SWITCH ? topology->switch_peers : NULL;
}

snug_gpu_mask snug_gpu_domain(const snug_topology *topology, snug_gpu_mask within, unsigned gpu,
                              snug_demand demand)
{
    const snug_gpu_mask *peers = demanded_peers(topology, demand);
    if (demand & SNUG_DEMAND_NUMA)
        within &= topology->numa_peers[gpu];
    return peers ? snug_gpu_reach(peers, within, gpu) : within | snug_gpu_bit(gpu);
}

static gpu_set with_gpu(const snug_topology *topology, gpu_set set, unsigned gpu)
{
    for (snug_gpu_mask rest = set.gpus; rest != 0; rest &= rest - 1) {
        const unsigned link = topology->link[gpu][snug_gpu_lowest(rest)];
        set.total += link;
        set.weakest = link < set.weakest ? link : set.weakest;
    }
    set.gpus |= snug_gpu_bit(gpu);
    set.size++;
    return set;
}

static gpu_set set_of(const snug_topology *topology, snug_gpu_mask gpus)
{
    gpu_set set = empty_set;
    SNUG_EACH_GPU (gpu, gpus)
        set = with_gpu(topology, set, gpu);
    return set;
}

static unsigned numa_nodes_spanned(const snug_topology *topology, snug_gpu_mask gpus)
{
    unsigned nodes = 0;
    for (; gpus != 0; nodes++)
        gpus &= ~topology->numa_peers[snug_gpu_lowest(gpus)];
    return nodes;
}

/* The sum of the squared sizes of the connected groups: one large group beats two small ones. */
static unsigned worth_of_groups(const snug_gpu_mask *peers, snug_gpu_mask gpus)
{
    unsigned worth = 0;
    while (gpus != 0) {
        const snug_gpu_mask group = snug_gpu_reach(peers, gpus, snug_gpu_lowest(gpus));
        worth += snug_gpu_count(group) * snug_gpu_count(group);
        gpus &= ~group;
    }
    return worth;
}

static unsigned nearness(const snug_topology *topology, snug_gpu_mask gpus)
{
    unsigned total = 0;
    SNUG_EACH_GPU (gpu, gpus)
        total += SNUG_NIC_FAR - snug_nic_distance_of(topology->nic_link[gpu]);
    return total;
}

static unsigned merit(const search *state, gpu_set set, int which)
{
    const snug_topology *topology = state->topology;
    const snug_gpu_mask left = state->free & ~set.gpus;
    switch (which) {
    case NEARNESS_TO_NICS:
        return state->nearest ? nearness(topology, set.gpus) : 0;
    case WEAKEST_LINK:
        return set.weakest;
    case TOTAL_OF_LINKS:
        return set.total;
    case NUMA_NODES_SPARED:
        return SNUG_MAX_GPUS - numa_nodes_spanned(topology, set.gpus);
    case NVLINK_GROUPS_LEFT:
        return worth_of_groups(topology->nvlink_peers, left);
    case SWITCH_GROUPS_LEFT:
        return worth_of_groups(topology->switch_peers, left);
    case NUMA_GROUPS_LEFT:
        return worth_of_groups(topology->numa_peers, left);
    default:
        return set_of(topology, left).total;
    }
}

/* Sets arrive lowest indices first, so the earlier one keeps a tie. */
static bool beats_best(const search *state, gpu_set set)
{
    for (int which = 0; which < MERITS; which++) {
        const unsigned value = merit(state, set, which);
        if (value != state->merits[which])
            return value > state->merits[which];
    }
    return false;
}

static void consider(search *state, gpu_set set)
{
    const unsigned first = snug_gpu_lowest(set.gpus);
    if (snug_gpu_domain(state->topology, set.gpus, first, state->demand) != set.gpus ||
        !beats_best(state, set))
        return;
    state->best = set.gpus;
    for (int which = 0; which < MERITS; which++)
        state->merits[which] = merit(state, set, which);
}

/* Whether the set would lose even if every GPU and link it still lacks were the best there is. */
static bool is_hopeless(const search *state, gpu_set set)
{
    const unsigned at_best =
        merit(state, set, NEARNESS_TO_NICS) + (state->count - set.size) * state->nearest;
    if (at_best != state->merits[NEARNESS_TO_NICS])
        return at_best < state->merits[NEARNESS_TO_NICS];
    if (set.weakest != state->merits[WEAKEST_LINK])
        return set.weakest < state->merits[WEAKEST_LINK];
    const unsigned lacking = (state->count * (state->count - 1) - set.size * (set.size - 1)) / 2;
    return set.total + lacking * state->strongest < state->merits[TOTAL_OF_LINKS];
}

/* Tries every way to complete the set from the candidates. */
static void complete(search *state, gpu_set set, snug_gpu_mask candidates)
{
    if (set.size == state->count) {
        consider(state, set);
        return;
    }
    while (candidates != 0 && set.size + snug_gpu_count(candidates) >= state->count) {
        const unsigned gpu = snug_gpu_lowest(candidates);
        const gpu_set larger = with_gpu(state->topology, set, gpu);
        const snug_gpu_mask domain =
            snug_gpu_domain(state->topology, set.gpus | candidates, gpu, state->demand);
        if (!is_hopeless(state, larger))
            complete(state, larger, domain & ~larger.gpus);
        /* A twin in its place would only repeat those sets with higher indices. */
        candidates &= ~state->topology->twins[gpu];
    }
}

/* The candidate that keeps the set's merits best; of equals, one on the NUMA node of the seed. */
static gpu_set best_step(const search *state, gpu_set set, snug_gpu_mask candidates, unsigned seed)
{
    gpu_set best = set;
    uint64_t best_rank = 0;
    SNUG_EACH_GPU (gpu, candidates) {
        const gpu_set larger = with_gpu(state->topology, set, gpu);
        const bool near = state->topology->numa_peers[seed] & snug_gpu_bit(gpu);
        const uint64_t rank = (uint64_t)merit(state, larger, NEARNESS_TO_NICS) << 40 |
                              (uint64_t)larger.weakest << 32 | larger.total << 1 | near;
        if (rank > best_rank) {
            best = larger;
            best_rank = rank;
        }
        candidates &= ~state->topology->twins[gpu];
    }
    return best;
}

/* Adds only GPUs that keep the demand met, so it succeeds whenever the domain is large enough. */
static void grow_greedily(search *state, snug_gpu_mask candidates, unsigned seed)
{
    const snug_gpu_mask *peers = demanded_peers(state->topology, state->demand);
    const snug_gpu_mask domain = snug_gpu_domain(state->topology, candidates, seed, state->demand);
    if (snug_gpu_count(domain) < state->count)
        return;
    gpu_set set = with_gpu(state->topology, empty_set, seed);
    while (set.size < state->count) {
        snug_gpu_mask adjacent = 0;
        SNUG_EACH_GPU (gpu, set.gpus)
            adjacent |= peers ? peers[gpu] : domain;
        set = best_step(state, set, domain & adjacent & ~set.gpus, seed);
    }
    consider(state, set);
}

static unsigned strongest_link(const snug_topology *topology, snug_gpu_mask gpus)
{
    unsigned strongest = 0;
    SNUG_EACH_GPU (a, gpus) {
        SNUG_EACH_GPU (b, gpus & snug_gpu_first(a))
            strongest = topology->link[a][b] > strongest ? topology->link[a][b] : strongest;
    }
    return strongest;
}

/* The best tier that so many of the candidates reach, as a demand. */
static snug_demand with_best_tier(const search *state, snug_gpu_mask candidates)
{
    for (snug_demand tier = SNUG_DEMAND_NVLINK; tier <= SNUG_DEMAND_NUMA; tier <<= 1)
        if (snug_gpu_largest(state->topology, candidates, state->demand | tier) >= state->count)
            return state->demand | tier;
    return state->demand;
}

/* Holds the search to the best tier, and then to the candidates nearest to NICs that will do. */
static snug_gpu_mask narrow_to_nics(search *state, snug_gpu_mask candidates)
{
    const snug_topology *topology = state->topology;
    state->demand = with_best_tier(state, candidates);
    snug_gpu_mask near = 0;
    for (unsigned distance = SNUG_NIC_BESIDE;
         near != candidates && snug_gpu_largest(topology, near, state->demand) < state->count;
         distance++) {
        SNUG_EACH_GPU (gpu, candidates)
            if (snug_nic_distance_of(topology->nic_link[gpu]) == distance)
                near |= snug_gpu_bit(gpu);
        if (near != 0 && state->nearest == 0)
            state->nearest = SNUG_NIC_FAR - distance;
    }
    return near;
}

/* The best `count` free GPUs that meet the demand, or none. The count is at least 1. */
static snug_gpu_mask search_best(const snug_topology *topology, snug_gpu_mask free, unsigned count,
                                 snug_demand demand)
{
    search state = { topology, free, count, demand, strongest_link(topology, free) };
    snug_gpu_mask candidates = snug_gpu_eligible(topology, free, demand);
    if ((demand & SNUG_PREFER_NIC) && snug_topology_has_nics(topology))
        candidates = narrow_to_nics(&state, candidates);
    if (snug_gpu_count(candidates) <= MOST_SEARCHED_EXACTLY) {
        complete(&state, empty_set, candidates);
        return state.best;
    }
    for (snug_gpu_mask seeds = candidates; seeds != 0;
         seeds &= ~topology->twins[snug_gpu_lowest(seeds)])
        grow_greedily(&state, candidates, snug_gpu_lowest(seeds));
    return state.best;
}

bool snug_gpu_meets(const snug_topology *topology, snug_gpu_mask gpus, snug_demand demand)
{
    if (snug_gpu_eligible(topology, gpus, demand) != gpus)
        return false;
    if ((demand & SNUG_LINK_DEMANDS) == 0 || (gpus & (gpus - 1)) == 0)
        return true;
    return topology && snug_gpu_domain(topology, gpus, snug_gpu_lowest(gpus), demand) == gpus;
}

bool snug_gpu_any_set_meets(const snug_topology *topology, snug_gpu_mask free, unsigned count,
                            snug_demand demand)
{
    if (snug_gpu_eligible(topology, free, demand) != free)
        return false;
    if (count == 1 || count == snug_gpu_count(free))
        return count == 1 || snug_gpu_meets(topology, free, demand);
    SNUG_EACH_SUBSET (pair, demand & SNUG_LINK_DEMANDS ? free : 0, 2)
        if (!snug_gpu_meets(topology, pair.current, demand))
            return false;
    return true;
}

unsigned snug_gpu_largest(const snug_topology *topology, snug_gpu_mask free, snug_demand demand)
{
    free = snug_gpu_eligible(topology, free, demand);
    if (topology == NULL)
        return demand & SNUG_LINK_DEMANDS ? free != 0 : snug_gpu_count(free);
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
        .weakest = topology ? weakest_link(topology, gpus) : 0,
    };
}

static uint8_t farthest_from_nic(const snug_topology *topology, snug_gpu_mask gpus)
{
    unsigned weakest = topology ? SNUG_LINK_PIX : 0;
    SNUG_EACH_GPU (gpu, topology ? gpus : 0)
        weakest = topology->nic_link[gpu] < weakest ? topology->nic_link[gpu] : weakest;
    return (uint8_t)snug_nic_distance_of(weakest);
}

snug_gpu_choice snug_gpu_rate_for(const snug_topology *topology, snug_gpu_mask gpus,
                                  snug_demand demand)
{
    snug_gpu_choice choice = snug_gpu_rate(topology, gpus);
    if (demand & SNUG_PREFER_NIC)
        choice.nic = farthest_from_nic(topology, gpus);
    return choice;
}

int snug_links_compare(snug_gpu_choice a, snug_gpu_choice b)
{
    if (a.tier != b.tier)
        return a.tier > b.tier ? -1 : 1;
    if (a.nic != b.nic)
        return a.nic < b.nic ? -1 : 1;
    return (a.weakest < b.weakest) - (a.weakest > b.weakest);
}

bool snug_gpu_is_better(const snug_topology *topology, snug_gpu_mask free, snug_demand demand,
                        snug_gpu_mask gpus, snug_gpu_mask other)
{
    search state = { topology, free };
    if ((demand & SNUG_PREFER_NIC) && snug_topology_has_nics(topology)) {
        const snug_gpu_choice a = snug_gpu_rate_for(topology, gpus, demand);
        const snug_gpu_choice b = snug_gpu_rate_for(topology, other, demand);
        if (a.tier != b.tier || a.nic != b.nic)
            return snug_links_compare(a, b) < 0;
        state.nearest = SNUG_NIC_FAR;
    }
    consider(&state, set_of(topology, other));
    return beats_best(&state, set_of(topology, gpus));
}

/* Out of line, to keep the memo's hits short. */
__attribute__((noinline)) static snug_gpu_choice choose_by_links(const snug_topology *topology,
                                                                 snug_gpu_mask free, unsigned count,
                                                                 snug_demand demand)
{
    free &= snug_gpu_first(topology->count);
    return snug_gpu_rate_for(topology, search_best(topology, free, count, demand), demand);
}

static snug_gpu_choice choose_lowest(snug_gpu_mask free, unsigned count, snug_demand demand)
{
    if (count > snug_gpu_largest(NULL, free, demand))
        return (snug_gpu_choice){ 0 };
    return snug_gpu_rate_for(NULL, snug_gpu_lowest_few(free, count), demand);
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
