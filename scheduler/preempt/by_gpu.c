/*
 * Where GPUs are shared, many small pods are in the way, and evicting one helps only if others on
 * the same GPU go too. Putting pods back one by one cannot see that, so these tries go GPU by GPU.
 */
#include "scheduler/preempt/search.h"

struct gpu_cost {
    snug_gpu_mask gpu;
    snug_cost cost;
};

static bool is_on(const snug_potential_victim *victim, snug_gpu_mask gpus)
{
    return (victim->target.assignment->gpus & gpus) != 0;
}

static snug_cost cost_of_clearing(snug_search *search, snug_gpu_mask gpu)
{
    snug_cost cost = SNUG_NO_COST;
    for (size_t i = 0; i < search->count; i++)
        if (is_on(&search->victims[i], gpu))
            cost = snug_disruption_charge(search->victims[i].target.disruption, cost);
    for (size_t i = 0; i < search->count; i++)
        if (is_on(&search->victims[i], gpu))
            snug_disruption_refund(search->victims[i].target.disruption);
    return cost;
}

/* The GPUs that potential victims hold, the cheapest to clear first. */
static size_t sort_gpus(snug_search *search, struct gpu_cost gpus[SNUG_MAX_GPUS])
{
    snug_gpu_mask held = 0;
    for (size_t i = 0; i < search->count; i++)
        held |= search->victims[i].target.assignment->gpus;
    size_t count = 0;
    SNUG_EACH_GPU (gpu, held) {
        const struct gpu_cost next = { snug_gpu_bit(gpu),
                                       cost_of_clearing(search, snug_gpu_bit(gpu)) };
        size_t at = count++;
        for (; at > 0 && snug_cost_compare(next.cost, gpus[at - 1].cost) < 0; at--)
            gpus[at] = gpus[at - 1];
        gpus[at] = next;
    }
    return count;
}

/* Spares the dearest GPUs' pods first, and those of `last` only at the very end. */
static snug_result try_leaving(snug_search *search, const struct gpu_cost *gpus, size_t count,
                               snug_gpu_mask last)
{
    snug_search_spend(search, search->count * search->count);
    for (size_t i = 0; i < search->count; i++)
        SNUG_TRY(snug_search_set(search, &search->victims[i], !search->victims[i].anchor));
    if (!snug_search_fits(search))
        return SNUG_OK;
    while (count-- > 0)
        for (size_t i = 0; i < search->count; i++)
            if (is_on(&search->victims[i], gpus[count].gpu & ~last))
                SNUG_TRY(snug_search_reprieve(search, &search->victims[i]));
    SNUG_TRY(snug_search_spare(search));
    snug_search_keep_if_better(search);
    return SNUG_OK;
}

snug_result snug_search_by_gpu(snug_search *search)
{
    struct gpu_cost gpus[SNUG_MAX_GPUS];
    const size_t count = sort_gpus(search, gpus);
    /* A share needs only part of a GPU, which may be cheapest on one that is dear to clear. */
    const bool is_share = search->trial.fit->cycle.incoming->pod.gpu.percent != 0;
    for (size_t i = 0; i < count && (i == 0 || is_share) && search->effort_left > 0; i++)
        SNUG_TRY(try_leaving(search, gpus, count, gpus[i].gpu));
    return SNUG_OK;
}
