#include "scheduler/preempt/search.h"

#include "scheduler/model/node/handout.h"

int snug_links_compare(snug_gpu_choice a, snug_gpu_choice b)
{
    if (a.tier != b.tier)
        return a.tier > b.tier ? -1 : 1;
    return (a.weakest < b.weakest) - (a.weakest > b.weakest);
}

snug_result snug_search_set(snug_search *search, snug_potential_victim *victim, bool evicted)
{
    if (victim->evicted == evicted)
        return SNUG_OK;
    victim->evicted = evicted;
    return (evicted ? snug_trial_remove : snug_trial_restore)(&search->trial,
                                                              victim->target.assignment);
}

static snug_cost cost_of_current(snug_search *search)
{
    snug_cost cost = SNUG_NO_COST;
    for (size_t i = 0; i < search->count; i++) {
        snug_target *target = &search->victims[i].target;
        if (!search->victims[i].evicted)
            continue;
        cost = snug_disruption_charge(target->disruption, cost);
        if (!snug_policy_allows(search->preemptor->policy, cost) &&
            search->over_budget.assignment == NULL)
            search->over_budget =
                (snug_target){ target->assignment, target->disruption, SNUG_IMMUNE_BUDGET,
                               snug_disruption_exceeds(target->disruption) };
    }
    for (size_t i = 0; i < search->count; i++)
        if (search->victims[i].evicted)
            snug_disruption_refund(search->victims[i].target.disruption);
    return cost;
}

void snug_search_consider(snug_search *search, snug_cost cost)
{
    const int order = search->found ? snug_cost_compare(cost, search->best_cost) : -1;
    if (order > 0 || !snug_policy_allows(search->preemptor->policy, cost))
        return;
    const snug_gpu_choice choice = snug_allocate(&search->trial.fit->cycle, search->trial.node);
    if (order == 0 && snug_links_compare(choice, search->best_choice) >= 0)
        return;
    search->found = true;
    search->best_cost = cost;
    search->best_choice = choice;
    for (size_t i = 0; i < search->count; i++)
        search->victims[i].in_best = search->victims[i].evicted;
}

void snug_search_keep_if_better(snug_search *search)
{
    snug_search_consider(search, cost_of_current(search));
}

snug_result snug_search_reprieve(snug_search *search, snug_potential_victim *victim)
{
    if (!victim->evicted || victim->forced)
        return SNUG_OK;
    SNUG_TRY(snug_search_set(search, victim, false));
    return snug_search_set(search, victim, !snug_search_fits(search));
}

snug_result snug_search_spare(snug_search *search)
{
    for (size_t i = 0; i < search->count; i++)
        SNUG_TRY(snug_search_reprieve(search, &search->victims[i]));
    return SNUG_OK;
}

/* Those that would exceed a budget, were all the more important pods evicted too, go back first. */
static snug_result reprieve_budgeted(snug_search *search)
{
    bool *exceeds;
    SNUG_NEW(&search->scratch, exceeds, search->count);
    for (size_t i = 0; i < search->count; i++) {
        snug_disruption_charge(search->victims[i].target.disruption, SNUG_NO_COST);
        exceeds[i] = snug_disruption_exceeds(search->victims[i].target.disruption) != NULL;
    }
    for (size_t i = 0; i < search->count; i++)
        snug_disruption_refund(search->victims[i].target.disruption);
    for (size_t i = 0; i < search->count; i++)
        if (exceeds[i])
            SNUG_TRY(snug_search_reprieve(search, &search->victims[i]));
    return SNUG_OK;
}

/* With every potential victim gone, puts back one that is enough to meet the pod's affinity. */
static snug_result keep_anchor(snug_search *search)
{
    for (size_t i = 0; i < search->count; i++) {
        snug_potential_victim *victim = &search->victims[i];
        SNUG_TRY(snug_search_reprieve(search, victim));
        victim->anchor = !victim->evicted;
        if (victim->anchor)
            break;
    }
    return SNUG_OK;
}

snug_result snug_search_greedily(snug_search *search)
{
    for (size_t i = 0; i < search->count; i++)
        SNUG_TRY(snug_search_set(search, &search->victims[i], true));
    const snug_reason with_all_gone = snug_trial_check(&search->trial).reason;
    /* Affinity is a rule that fewer victims can satisfy where all of them cannot. */
    if (with_all_gone == SNUG_FITS || with_all_gone == SNUG_POD_AFFINITY)
        search->best_links = snug_allocate(&search->trial.fit->cycle, search->trial.node);
    if (with_all_gone == SNUG_POD_AFFINITY)
        SNUG_TRY(keep_anchor(search));
    /* So is a demand where NVIDIA's plugin or the kubelet can make a worse pick from more GPUs. */
    const bool not_monotonic = snug_node_is(search->trial.node, SNUG_AGENT_OBSERVE) ||
                               snug_kubelet_picks_numa(search->trial.node);
    if (not_monotonic)
        search->best_links = (snug_gpu_choice){ .tier = SNUG_TIER_NVLINK, .weakest = UINT16_MAX };
    if (!snug_search_fits(search)) {
        if (!not_monotonic || with_all_gone != SNUG_GPUS_NOT_LINKED)
            search->effort_left = 0;
        return SNUG_OK;
    }
    SNUG_TRY(reprieve_budgeted(search));
    SNUG_TRY(snug_search_spare(search));
    snug_search_keep_if_better(search);
    return SNUG_OK;
}
