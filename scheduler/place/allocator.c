#include "scheduler/place/allocator.h"

#include "scheduler/model/node/device_search.h"
#include "scheduler/score/scorer.h"

static snug_placement placement_on(const snug_cycle *cycle, const snug_node *met)
{
    snug_scorer scorer;
    snug_scorer_init(&scorer, cycle);
    snug_usable usable;
    snug_usable_of(scorer.mix.usable_table, met, &usable);
    return snug_scorer_place(&scorer, met, &usable);
}

snug_gpu_choice snug_allocate(const snug_cycle *cycle, const snug_node *met)
{
    const snug_gpu_ask *ask = &cycle->incoming->pod.gpu;
    if (ask->resource == NULL && !(cycle->claims != NULL && met->machine->gpus.by_dra))
        return (snug_gpu_choice){ 0 };
    return ask->percent != 0 ? placement_on(cycle, met).choice : snug_choose_whole(cycle, met);
}

static snug_result grant(snug_fit *fit, const snug_node *met, snug_placement *placement)
{
    const snug_cycle *cycle = &fit->cycle;
    if (cycle->claims == NULL)
        return SNUG_OK;
    /* The ranking knew of no GPUs where only this node's devices show that the claims get some. */
    if (cycle->incoming->pod.gpu.resource == NULL)
        placement->choice = snug_allocate(cycle, met);
    return snug_devices_grant(cycle->claims, met, placement->choice.gpus, cycle->scope,
                              &placement->grants);
}

snug_result snug_place_devices(snug_fit *fit, snug_placement *placement)
{
    if (fit->cycle.claims == NULL)
        return SNUG_OK;
    const snug_node *node = fit->cycle.view->nodes[placement->node->id], *met;
    SNUG_TRY(snug_fit_node(fit, node, &met));
    SNUG_TRY(grant(fit, met, placement));
    /* So that the fit notes why. */
    const bool is_unchecked = placement->grants != NULL && placement->grants->is_unchecked;
    return is_unchecked ? snug_fit_check(fit, node, &(snug_rejection){ 0 }) : SNUG_OK;
}

snug_result snug_place(snug_fit *fit, const snug_node *node, snug_placement *placement)
{
    const snug_node *met;
    SNUG_TRY(snug_fit_node(fit, node, &met));
    *placement = placement_on(&fit->cycle, met);
    return grant(fit, met, placement);
}

snug_result snug_place_best(snug_fit *fit, snug_bitset *nodes, snug_rejections *rejections,
                            snug_placement *best)
{
    /* One fit may place thousands of replicas, so what a pass needs is not kept with it. */
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_scope scope = snug_scope_within(fit->cycle.scope, &scratch);
    snug_fit pass = *fit;
    pass.cycle.scope = &scope;

    snug_ranking ranking;
    SNUG_TRY(snug_fit_narrow(rejections ? fit : &pass, nodes, rejections));
    SNUG_TRY(snug_rank(&pass, nodes, 1, &ranking));
    *best = ranking.count > 0 ? ranking.items[0] : (snug_placement){ 0 };
    if (best->node == NULL)
        return SNUG_OK;
    best->node = fit->cycle.view->nodes[best->node->id];
    return snug_place_devices(fit, best);
}
