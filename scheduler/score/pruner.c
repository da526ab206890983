#include "scheduler/score/pruner.h"

/* The least that a node's rank can be, and the part of it that is loss. */
struct floor {
    uint64_t rank, loss;
};

/* Nodes of one signature have one floor, as long as the pod leaves them plenty of cpu and memory.
 */
struct snug_signature_floor {
    struct floor floor;
    snug_rough cpu, memory; /* room above these is plenty */
    bool has_marks, has_floor;
};

snug_result snug_pruner_init(snug_pruner *pruner, const snug_scorer *scorer)
{
    const snug_cycle *cycle = scorer->cycle;
    const snug_usable_table *usable_table = scorer->mix.usable_table;
    pruner->scorer = scorer;
    SNUG_NEW(cycle->scope->arena, pruner->gpu_floors,
             cycle->view->cluster->columns.gpu_states.count + 1);
    SNUG_NEW(cycle->scope->arena, pruner->signatures,
             usable_table ? usable_table->signatures.count + 1 : 1);
    return SNUG_OK;
}

static bool leaves_plenty(const snug_scorer *scorer, size_t id,
                          const struct snug_signature_floor *signature)
{
    snug_rough *const *room = scorer->cycle->view->cluster->columns.room;
    return (room[SNUG_SLOT_CPU][id] > signature->cpu) &
           (room[SNUG_SLOT_MEMORY][id] > signature->memory);
}

static void fetch(const snug_scorer *scorer, size_t id)
{
    const snug_weighted_mix *mix = &scorer->mix;
    const snug_usable *usable = &mix->usable_table->by_node[id];
    __builtin_prefetch(scorer->cycle->view->nodes[id]);
    __builtin_prefetch(usable);
    __builtin_prefetch(
        &usable->uses.vectors[mix->vector_count > 0 ? mix->weights[0].vector : 0].pods);
}

/* Whether a node is pruned is as good as random, so the loop does not branch on it. */
uint64_t snug_prune_word(const snug_pruner *pruner, size_t word, uint64_t among, uint64_t bar)
{
    const snug_scorer *scorer = pruner->scorer;
    const snug_usable_table *usable_table = scorer->mix.usable_table;
    uint64_t pruned = among & ~snug_may_reach_grade(scorer, word, among, snug_rank_grade(bar));
    SNUG_EACH_BIT_OF (bit, among & ~pruned) {
        const size_t id = 64 * word + bit;
        const struct snug_signature_floor *signature =
            &pruner->signatures[usable_table->signature[id]];
        pruned |= (uint64_t)((signature->floor.rank >= bar) & leaves_plenty(scorer, id, signature))
                  << bit;
    }
    SNUG_EACH_BIT_OF (bit, among & ~pruned)
        fetch(scorer, 64 * word + bit);
    return pruned;
}

static snug_rough mark_for(int64_t request, int64_t plenty)
{
    return snug_roughly(plenty < INT64_MAX - request ? request + plenty - 1 : INT64_MAX);
}

static void remember(const snug_scorer *scorer, size_t id, struct floor floor,
                     struct snug_signature_floor *signature)
{
    if (!signature->has_marks) {
        const snug_amount *request = scorer->pod->request.items;
        const snug_plenty plenty =
            snug_plenty_for(&scorer->mix, &scorer->mix.usable_table->by_node[id]);
        signature->cpu = mark_for(request[SNUG_SLOT_CPU].value, plenty.cpu);
        signature->memory = mark_for(request[SNUG_SLOT_MEMORY].value, plenty.memory);
        signature->has_marks = true;
    }
    if (leaves_plenty(scorer, id, signature)) {
        signature->floor = floor;
        signature->has_floor = true;
    }
}

/* It is worked out no further than the bar. */
static struct floor floor_of(snug_pruner *pruner, size_t id, uint64_t bar)
{
    const snug_scorer *scorer = pruner->scorer;
    const snug_usable_table *usable_table = scorer->mix.usable_table;
    struct snug_signature_floor *signature = &pruner->signatures[usable_table->signature[id]];
    if (signature->has_floor && leaves_plenty(scorer, id, signature))
        return signature->floor;
    const snug_usable *usable = &usable_table->by_node[id];
    struct floor floor = { snug_floor_of_usable(scorer, usable) };
    if (floor.rank < bar)
        floor.loss =
            snug_floor_of_loss(scorer, scorer->cycle->view->nodes[id], usable, bar - floor.rank);
    floor.rank += floor.loss;
    if (usable_table->signature[id] != 0 && !snug_may_join_a_gpu(scorer, usable))
        remember(scorer, id, floor, signature);
    return floor;
}

bool snug_prune(snug_pruner *pruner, size_t id, uint64_t bar)
{
    if (bar == SNUG_NO_BAR)
        return false;
    const struct floor floor = floor_of(pruner, id, bar);
    if (floor.rank >= bar)
        return true;
    const snug_scorer *scorer = pruner->scorer;
    const snug_view *view = scorer->cycle->view;
    const uint32_t state = view->cluster->columns.gpu_state[id];
    if (state != 0 && pruner->gpu_floors[state] == 0)
        pruner->gpu_floors[state] =
            snug_floor_of_gpus(scorer, view->nodes[id], &scorer->mix.usable_table->by_node[id]);
    return pruner->gpu_floors[state] + floor.loss >= bar;
}
