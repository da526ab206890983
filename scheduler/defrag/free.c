/* The goal of ridding whole nodes, or a whole domain, of their GPU pods. */
#include <stdlib.h>

#include "scheduler/defrag/state.h"

enum {
    MOST_COMPARED = 12
};

/* A node, or a domain. */
struct target {
    const uint32_t *nodes;
    size_t node_count;
    const snug_network_domain *domain;
    snug_move_cost cost; /* of its own pods */
    bool is_pinned, is_settled;
};

static bool holds_gpus(const snug_assignment *assignment)
{
    return snug_pod_uses_gpus(assignment->pod);
}

static bool is_free(const snug_node *node)
{
    for (size_t i = 0; i < node->assignments.count; i++)
        if (holds_gpus(node->assignments.items[i]))
            return false;
    return true;
}

static void weigh(const snug_defrag *defrag, struct target *target)
{
    const snug_view *view = &defrag->transaction->view;
    target->cost = SNUG_NO_MOVE_COST;
    for (size_t n = 0; n < target->node_count; n++) {
        const snug_assignments *assignments = &view->nodes[target->nodes[n]]->assignments;
        for (snug_assignment **each = assignments->items;
             each < assignments->items + assignments->count; each++) {
            if (!holds_gpus(*each))
                continue;
            target->is_pinned |= snug_own_pin(defrag, *each) != SNUG_NOT_PINNED;
            target->cost = snug_move_cost_add(target->cost,
                                              snug_move_cost_of((*each)->pod, view->cluster->now));
        }
    }
}

static int cheapest_first(const void *first, const void *second)
{
    const struct target *a = first, *b = second;
    const int order = snug_move_cost_compare(a->cost, b->cost);
    return order ? order : (a->nodes[0] > b->nodes[0]) - (a->nodes[0] < b->nodes[0]);
}

static snug_result free_node(snug_defrag *defrag, uint32_t id, bool *is_done)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    const snug_assignments *assignments = &defrag->transaction->view.nodes[id]->assignments;
    snug_eviction_set set = { 0 };
    *is_done = false;
    for (size_t i = 0; i < assignments->count; i++) {
        if (!holds_gpus(assignments->items[i]))
            continue;
        snug_movable *movable;
        SNUG_TRY(snug_movable_of(defrag, assignments->items[i], &movable));
        if (movable == NULL)
            return SNUG_OK;
        size_t at = 0;
        while (at < set.count && set.movables[at] != movable)
            at++;
        if (at == set.count)
            SNUG_PUSH(&scratch, set.movables, set.count, movable);
    }
    *is_done = set.count == 0;
    if (*is_done)
        return SNUG_OK;
    snug_cheapest cheapest = { defrag->step_count };
    const snug_unplaced *unplaced;
    SNUG_TRY(snug_evict_set(defrag, set, NULL, &scratch, &unplaced));
    if (unplaced != NULL)
        SNUG_TRY(snug_search_moves(defrag, unplaced, &cheapest));
    *is_done = cheapest.found;
    return snug_cheapest_take(defrag, &cheapest, false);
}

static void set_open(snug_defrag *defrag, const struct target *target, bool is_open)
{
    for (size_t i = 0; i < target->node_count; i++)
        (is_open ? snug_bitset_add : snug_bitset_remove)(&defrag->destinations, target->nodes[i]);
}

static snug_result try_target(snug_defrag *defrag, struct target *target, snug_cheapest *cheapest)
{
    bool is_done = !target->is_pinned;
    set_open(defrag, target, false);
    for (size_t i = 0; i < target->node_count && is_done; i++)
        SNUG_TRY(free_node(defrag, target->nodes[i], &is_done));
    if (is_done)
        SNUG_TRY(snug_cheapest_consider(defrag, cheapest));
    set_open(defrag, target, true);
    target->is_settled = !is_done;
    return snug_steps_undo(defrag, cheapest->first);
}

/* Frees the cheapest of those that are not settled, and keeps successors off it from then on. */
static snug_result free_cheapest(snug_defrag *defrag, struct target *targets, size_t count,
                                 struct target **freed)
{
    snug_cheapest cheapest = { defrag->step_count };
    size_t compared = 0;
    *freed = NULL;
    for (struct target *each = targets; each < targets + count; each++) {
        if (each->is_settled)
            continue;
        if (cheapest.found &&
            (++compared == MOST_COMPARED || snug_move_cost_compare(each->cost, cheapest.cost) >= 0))
            break;
        const snug_move_step *before = cheapest.steps;
        SNUG_TRY(try_target(defrag, each, &cheapest));
        *freed = cheapest.steps != before ? each : *freed;
    }
    if (*freed == NULL)
        return SNUG_OK;
    (*freed)->is_settled = true;
    set_open(defrag, *freed, false);
    SNUG_TRY(snug_cheapest_take(defrag, &cheapest, false));
    defrag->goals_met++;
    return SNUG_OK;
}

/* Names the pods that must stay on the cheapest of the targets that are not free. */
static snug_result refuse(snug_defrag *defrag, const struct target *targets, size_t count,
                          snug_defrag_outcome *outcome)
{
    const snug_view *view = &defrag->transaction->view;
    outcome->verdict = SNUG_DEFRAG_NO_NODE;
    for (const struct target *each = targets; each < targets + count; each++) {
        if (!snug_bitset_has(&defrag->destinations, each->nodes[0]))
            continue;
        outcome->verdict = defrag->was_cut_short ? SNUG_DEFRAG_GAVE_UP : SNUG_DEFRAG_NO_MOVES;
        for (size_t n = 0; n < each->node_count; n++) {
            const snug_assignments *assignments = &view->nodes[each->nodes[n]]->assignments;
            for (size_t i = 0; i < assignments->count; i++)
                if (holds_gpus(assignments->items[i]))
                    SNUG_TRY(snug_note_if_pinned(defrag, assignments->items[i], outcome));
        }
        break;
    }
    return SNUG_OK;
}

static void sort_targets(snug_defrag *defrag, struct target *targets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        weigh(defrag, &targets[i]);
    qsort(targets, count, sizeof *targets, cheapest_first);
    defrag->was_cut_short = false;
}

snug_result snug_defrag_free_nodes(snug_defrag *defrag, const snug_bitset *nodes, size_t count,
                                   snug_bitset *freed, snug_defrag_outcome *outcome)
{
    const snug_view *view = &defrag->transaction->view;
    struct target *targets;
    size_t target_count = 0;
    *outcome = (snug_defrag_outcome){ SNUG_DEFRAG_MET };
    SNUG_NEW(defrag->arena, targets, nodes->size);
    SNUG_TRY(snug_bitset_init(freed, defrag->arena, nodes->size));
    SNUG_EACH_BIT (id, nodes) {
        if (is_free(view->nodes[id]))
            snug_bitset_add(freed, id);
        else
            targets[target_count++] = (struct target){ &view->nodes[id]->id, 1 };
    }
    snug_bitset_subtract(&defrag->destinations, freed);
    sort_targets(defrag, targets, target_count);
    while (snug_bitset_count(freed) < count) {
        struct target *target;
        SNUG_TRY(free_cheapest(defrag, targets, target_count, &target));
        if (target == NULL)
            return refuse(defrag, targets, target_count, outcome);
        /* A job that moves may free several. */
        for (struct target *each = targets; each < targets + target_count; each++) {
            if (snug_view_is_live(view, each->nodes[0]) || !is_free(view->nodes[each->nodes[0]]))
                continue;
            each->is_settled = true;
            set_open(defrag, each, false);
            snug_bitset_add(freed, each->nodes[0]);
        }
    }
    return SNUG_OK;
}

snug_result snug_defrag_free_domain(snug_defrag *defrag, const snug_network_domain *const *domains,
                                    size_t count, const snug_network_domain **freed,
                                    snug_defrag_outcome *outcome)
{
    struct target *targets, *target;
    *outcome = (snug_defrag_outcome){ SNUG_DEFRAG_MET };
    SNUG_NEW(defrag->arena, targets, count);
    for (size_t i = 0; i < count; i++)
        targets[i] = (struct target){ domains[i]->nodes, domains[i]->node_count, domains[i] };
    sort_targets(defrag, targets, count);
    SNUG_TRY(free_cheapest(defrag, targets, count, &target));
    *freed = target ? target->domain : NULL;
    return target ? SNUG_OK : refuse(defrag, targets, count, outcome);
}
