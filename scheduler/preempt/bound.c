/* The best that a search of a node could come to, for a small part of what the search costs. */
#include "scheduler/preempt/search.h"

/* What the pods in a rejection's way could do about it, of those up to some priority. */
struct relief {
    snug_sum relief, relief_below; /* from them all, and from those below that priority */
    int64_t most_relief, lowest_priority;
    bool some_leave;
};

static struct relief find_relief(const snug_preemptor *preemptor, const snug_node *node,
                                 snug_rejection why, int64_t priority)
{
    const snug_assignments *assignments = &node->assignments;
    for (size_t i = 0; i < assignments->count; i++)
        __builtin_prefetch(assignments->items[i]);
    for (size_t i = 0; i < assignments->count; i++)
        __builtin_prefetch(&assignments->items[i]->pod->priority);

    struct relief found = { .lowest_priority = priority };
    const snug_trial trial = { preemptor->fit };
    for (size_t i = 0; i < assignments->count; i++) {
        const snug_assignment *assignment = assignments->items[i];
        found.some_leave |= snug_is_leaving(assignment);
        if (assignment->pod->priority > priority || why.reason == SNUG_FITS)
            continue;
        const int64_t relief = snug_trial_relief(&trial, why, assignment);
        if (relief == 0)
            continue;
        found.relief += relief;
        found.relief_below += assignment->pod->priority < priority ? relief : 0;
        if (relief > found.most_relief)
            found.most_relief = relief;
        if (assignment->pod->priority < found.lowest_priority)
            found.lowest_priority = assignment->pod->priority;
    }
    return found;
}

/* No set of the node's GPUs has a higher tier, or a better weakest link. */
static snug_gpu_choice best_links(const snug_cycle *cycle, const snug_node *node)
{
    static const snug_demand of_tier[] = { [SNUG_TIER_NUMA] = SNUG_DEMAND_NUMA,
                                           [SNUG_TIER_PCIE_SWITCH] = SNUG_DEMAND_PCIE_SWITCH,
                                           [SNUG_TIER_NVLINK] = SNUG_DEMAND_NVLINK };
    const snug_gpu_ask *ask = &cycle->incoming->pod.gpu;
    if (ask->resource == NULL)
        return (snug_gpu_choice){ 0 };
    snug_gpu_choice best = { .tier = SNUG_TIER_NVLINK };
    if (ask->count < 2)
        return best;
    const snug_topology *topology = node->machine->gpus.topology;
    const snug_gpu_mask all = node->machine->gpus.all;
    const unsigned count = (unsigned)ask->count;
    best.weakest = snug_gpu_choose(cycle->memo, topology, all, count, 0).weakest;
    while (best.tier > SNUG_TIER_ANY &&
           snug_gpu_choose(cycle->memo, topology, all, count, of_tier[best.tier]).gpus == 0)
        best.tier--;
    return best;
}

int snug_lower_bound_compare(const snug_preemptor *preemptor, const snug_node *node,
                             snug_rejection why, const snug_option *rival)
{
    if (rival->cost.beyond_budget > 0)
        return -1;
    const int64_t priority = rival->cost.highest_priority;
    const struct relief found = find_relief(preemptor, node, why, priority);
    if (found.some_leave)
        return -1;
    snug_cost least = SNUG_NO_COST;
    if (why.reason != SNUG_FITS) {
        if (found.relief_below >= snug_shortfall(why))
            return -1;
        if (found.relief < snug_shortfall(why) || found.most_relief == 0)
            return 1;
        const int64_t pods = (snug_shortfall(why) - 1) / found.most_relief + 1;
        least =
            (snug_cost){ 0, priority, pods, priority + (pods - 1) * found.lowest_priority, pods };
    }
    const int order = snug_cost_compare(least, rival->cost);
    return order ? order
                 : snug_links_compare(best_links(&preemptor->fit->cycle, node), rival->choice);
}
