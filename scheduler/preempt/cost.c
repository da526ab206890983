#include "scheduler/preempt/cost.h"

int snug_cost_compare(snug_cost a, snug_cost b)
{
    const int64_t first[] = { a.beyond_budget, a.highest_priority, a.pods, a.priority_sum,
                              a.evictions };
    const int64_t second[] = { b.beyond_budget, b.highest_priority, b.pods, b.priority_sum,
                               b.evictions };
    for (size_t i = 0; i < SNUG_COUNT(first); i++)
        if (first[i] != second[i])
            return first[i] < second[i] ? -1 : 1;
    return 0;
}

static snug_result use_budget(snug_disruption *disruption, snug_budget *budget, snug_arena *arena)
{
    size_t at = 0;
    while (at < disruption->use_count && disruption->uses[at].budget != budget)
        at++;
    if (at == disruption->use_count)
        SNUG_PUSH(arena, disruption->uses, disruption->use_count, (snug_budget_use){ budget });
    disruption->uses[at].pods++;
    return SNUG_OK;
}

static int64_t excess(const snug_budget *budget)
{
    return budget->used > budget->allowed ? budget->used - budget->allowed : 0;
}

snug_result snug_disruption_add(snug_disruption *disruption, const snug_pod *pod,
                                const snug_budgets *budgets, snug_arena *arena)
{
    if (disruption->pods++ == 0 || pod->priority > disruption->highest_priority)
        disruption->highest_priority = pod->priority;
    disruption->priority_sum += pod->priority;
    if (pod->do_not_disrupt)
        disruption->do_not_disrupt = pod;
    snug_budget_list covering;
    SNUG_TRY(snug_budgets_covering(budgets, pod, arena, &covering));
    for (size_t i = 0; i < covering.count; i++)
        if (!snug_budget_has_counted(covering.items[i], pod))
            SNUG_TRY(use_budget(disruption, covering.items[i], arena));
    return SNUG_OK;
}

snug_cost snug_disruption_charge(snug_disruption *disruption, snug_cost cost)
{
    cost.evictions++;
    if (disruption->victims++ > 0)
        return cost;
    for (size_t i = 0; i < disruption->use_count; i++) {
        snug_budget *budget = disruption->uses[i].budget;
        cost.beyond_budget -= excess(budget);
        budget->used += disruption->uses[i].pods;
        cost.beyond_budget += excess(budget);
    }
    if (disruption->highest_priority > cost.highest_priority)
        cost.highest_priority = disruption->highest_priority;
    cost.pods += disruption->pods;
    cost.priority_sum += disruption->priority_sum;
    return cost;
}

void snug_disruption_refund(snug_disruption *disruption)
{
    if (--disruption->victims > 0)
        return;
    for (size_t i = 0; i < disruption->use_count; i++)
        disruption->uses[i].budget->used -= disruption->uses[i].pods;
}

const snug_budget *snug_disruption_exceeds(const snug_disruption *disruption)
{
    for (size_t i = 0; i < disruption->use_count; i++)
        if (excess(disruption->uses[i].budget) > 0)
            return disruption->uses[i].budget;
    return NULL;
}
