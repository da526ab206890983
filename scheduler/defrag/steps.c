/* The moves that are supposed so far. */
#include "scheduler/defrag/state.h"

enum {
    STEP_EFFORT = 40
};

static snug_result add_step(snug_defrag *defrag, snug_move_step step)
{
    /* Steps come and go, so the array keeps the room of the most there have been. */
    if (defrag->step_count == defrag->step_capacity)
        SNUG_PUSH(defrag->arena, defrag->steps, defrag->step_capacity, step);
    step.mark = snug_transaction_mark(defrag->transaction);
    step.goal = defrag->goals_met;
    defrag->steps[defrag->step_count++] = step;
    return SNUG_OK;
}

snug_result snug_step_evict(snug_defrag *defrag, snug_movable *movable, bool *allowed)
{
    SNUG_TRY(snug_movable_prepare(defrag, movable));
    const snug_cost cost = snug_disruption_charge(&movable->disruption, SNUG_NO_COST);
    *allowed = movable->pin == SNUG_NOT_PINNED && cost.beyond_budget == 0;
    if (!*allowed) {
        snug_disruption_refund(&movable->disruption);
        return SNUG_OK;
    }
    snug_move_step step = { movable, .evicted_before = movable->evicted_at };
    SNUG_NEW(defrag->arena, step.vacated, movable->count);
    SNUG_TRY(add_step(defrag, step));
    movable->evicted_at = defrag->step_count;
    for (size_t i = 0; i < movable->count; i++) {
        step.vacated[i] = movable->pods[i]->current;
        movable->pods[i]->current = NULL;
        SNUG_TRY(snug_transaction_evict(defrag->transaction, step.vacated[i]));
        defrag->effort_left -= STEP_EFFORT;
    }
    return SNUG_OK;
}

snug_result snug_step_place(snug_defrag *defrag, const snug_incoming_pod *incoming,
                            snug_running_pod *pod, snug_placement placement)
{
    SNUG_TRY(add_step(defrag, (snug_move_step){ NULL, incoming, pod, placement }));
    SNUG_TRY(snug_transaction_place(defrag->transaction, incoming, placement));
    const snug_assignments *there =
        &defrag->transaction->view.nodes[placement.node->id]->assignments;
    if (pod != NULL)
        pod->current = there->items[there->count - 1];
    defrag->effort_left -= STEP_EFFORT;
    return SNUG_OK;
}

snug_result snug_steps_undo(snug_defrag *defrag, size_t count)
{
    if (count == defrag->step_count)
        return SNUG_OK;
    while (defrag->step_count > count) {
        const snug_move_step *step = &defrag->steps[--defrag->step_count];
        if (step->pod != NULL)
            step->pod->current = NULL;
        if (step->evicted == NULL)
            continue;
        snug_disruption_refund(&step->evicted->disruption);
        step->evicted->evicted_at = step->evicted_before;
        for (size_t i = 0; i < step->evicted->count; i++)
            step->evicted->pods[i]->current = step->vacated[i];
    }
    return snug_transaction_roll_back(defrag->transaction, defrag->steps[count].mark);
}

static bool is_first_eviction(const snug_move_step *step)
{
    return step->evicted != NULL && step->evicted_before == 0;
}

snug_move_cost snug_cost_since(const snug_defrag *defrag, size_t first)
{
    snug_move_cost cost = SNUG_NO_MOVE_COST;
    for (size_t i = first; i < defrag->step_count; i++)
        if (is_first_eviction(&defrag->steps[i]))
            cost = snug_move_cost_add(cost, defrag->steps[i].evicted->cost);
    return cost;
}

snug_result snug_cheapest_consider(snug_defrag *defrag, snug_cheapest *cheapest)
{
    const snug_move_cost cost = snug_cost_since(defrag, cheapest->first);
    if (cheapest->found && snug_move_cost_compare(cost, cheapest->cost) >= 0)
        return SNUG_OK;
    *cheapest = (snug_cheapest){ cheapest->first, true, cost,
                                 .count = defrag->step_count - cheapest->first };
    SNUG_NEW(defrag->arena, cheapest->steps, cheapest->count);
    for (size_t i = 0; i < cheapest->count; i++)
        cheapest->steps[i] = defrag->steps[cheapest->first + i];
    return SNUG_OK;
}

snug_result snug_cheapest_take(snug_defrag *defrag, const snug_cheapest *cheapest, bool only_moves)
{
    SNUG_TRY(snug_steps_undo(defrag, cheapest->first));
    for (size_t i = 0; i < cheapest->count; i++) {
        const snug_move_step *step = &cheapest->steps[i];
        if (step->evicted != NULL)
            SNUG_TRY(snug_step_evict(defrag, step->evicted, &(bool){ false }));
        else if (step->pod != NULL || !only_moves)
            SNUG_TRY(snug_step_place(defrag, step->incoming, step->pod, step->placement));
    }
    return SNUG_OK;
}

/* A later goal may send a pod back to where it was. */
static bool is_back(const snug_movable *movable)
{
    for (size_t i = 0; i < movable->count; i++) {
        const snug_running_pod *pod = movable->pods[i];
        if (pod->current->node != pod->origin->node || pod->current->gpus != pod->origin->gpus)
            return false;
    }
    return true;
}

snug_result snug_defrag_moves(const snug_defrag *defrag, snug_move **moves, size_t *count)
{
    *moves = NULL;
    *count = 0;
    for (size_t at = 0; at < defrag->step_count; at++) {
        const snug_move_step *step = &defrag->steps[at];
        if (!is_first_eviction(step) || is_back(step->evicted))
            continue;
        for (size_t i = 0; i < step->evicted->count; i++) {
            const snug_running_pod *pod = step->evicted->pods[i];
            SNUG_PUSH(defrag->arena, *moves, *count,
                      (snug_move){ pod->origin, pod->current, step->goal });
        }
    }
    return SNUG_OK;
}
