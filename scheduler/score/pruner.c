#include "scheduler/score/pruner.h"

/* The least that a node's rank can be, and the part of it that is loss. */
struct floor {
    uint64_t rank, loss;
};

/* Nodes of one shape have one floor, as long as the pod leaves them plenty of cpu and memory. */
struct snug_shape_floor {
    struct floor floor;
    snug_rough cpu, memory; /* room above these is plenty */
    bool has_marks, has_floor;
};

snug_result snug_pruner_init(snug_pruner *pruner, const snug_scorer *scorer)
{
    const snug_question *question = scorer->question;
    const snug_stocks *stocks = scorer->mix.stocks;
    pruner->scorer = scorer;
    SNUG_NEW(question->scope->arena, pruner->gpu_floors,
             question->view->cluster->columns.gpu_states.count + 1);
    SNUG_NEW(question->scope->arena, pruner->shapes, stocks ? stocks->shapes.count + 1 : 1);
    return SNUG_OK;
}

static bool leaves_plenty(const snug_scorer *scorer, size_t id,
                          const struct snug_shape_floor *shape)
{
    snug_rough *const *room = scorer->question->view->cluster->columns.room;
    return (room[SNUG_SLOT_CPU][id] > shape->cpu) & (room[SNUG_SLOT_MEMORY][id] > shape->memory);
}

static void fetch(const snug_scorer *scorer, size_t id)
{
    const snug_mix *mix = &scorer->mix;
    const snug_stock *stock = &mix->stocks->by_node[id];
    __builtin_prefetch(scorer->question->view->nodes[id]);
    __builtin_prefetch(stock);
    __builtin_prefetch(&stock->uses.benches[mix->bench_count > 0 ? mix->weights[0].bench : 0].pods);
}

/* Whether a node is pruned is as good as random, so the loop does not branch on it. */
uint64_t snug_prune_word(const snug_pruner *pruner, size_t word, uint64_t among, uint64_t bar)
{
    const snug_scorer *scorer = pruner->scorer;
    const snug_stocks *stocks = scorer->mix.stocks;
    uint64_t pruned = among & ~snug_may_reach_grade(scorer, word, among, snug_rank_grade(bar));
    SNUG_EACH_BIT_OF (bit, among & ~pruned) {
        const size_t id = 64 * word + bit;
        const struct snug_shape_floor *shape = &pruner->shapes[stocks->shape[id]];
        pruned |= (uint64_t)((shape->floor.rank >= bar) & leaves_plenty(scorer, id, shape)) << bit;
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
                     struct snug_shape_floor *shape)
{
    if (!shape->has_marks) {
        const snug_amount *request = scorer->pod->request.items;
        const snug_plenty plenty = snug_plenty_for(&scorer->mix, &scorer->mix.stocks->by_node[id]);
        shape->cpu = mark_for(request[SNUG_SLOT_CPU].value, plenty.cpu);
        shape->memory = mark_for(request[SNUG_SLOT_MEMORY].value, plenty.memory);
        shape->has_marks = true;
    }
    if (leaves_plenty(scorer, id, shape)) {
        shape->floor = floor;
        shape->has_floor = true;
    }
}

/* It is worked out no further than the bar. */
static struct floor floor_of(snug_pruner *pruner, size_t id, uint64_t bar)
{
    const snug_scorer *scorer = pruner->scorer;
    const snug_stocks *stocks = scorer->mix.stocks;
    struct snug_shape_floor *shape = &pruner->shapes[stocks->shape[id]];
    if (shape->has_floor && leaves_plenty(scorer, id, shape))
        return shape->floor;
    const snug_stock *stock = &stocks->by_node[id];
    struct floor floor = { snug_floor_of_stock(scorer, stock) };
    if (floor.rank < bar)
        floor.loss =
            snug_floor_of_loss(scorer, scorer->question->view->nodes[id], stock, bar - floor.rank);
    floor.rank += floor.loss;
    if (stocks->shape[id] != 0 && !snug_may_join_a_gpu(scorer, stock))
        remember(scorer, id, floor, shape);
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
    const snug_view *view = scorer->question->view;
    const uint32_t state = view->cluster->columns.gpu_state[id];
    if (state != 0 && pruner->gpu_floors[state] == 0)
        pruner->gpu_floors[state] =
            snug_floor_of_gpus(scorer, view->nodes[id], &scorer->mix.stocks->by_node[id]);
    return pruner->gpu_floors[state] + floor.loss >= bar;
}
