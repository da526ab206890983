#include "scheduler/score/ranking.h"

#include <stdlib.h>

#include "scheduler/score/penalties.h"
#include "scheduler/score/scale.h"
#include "scheduler/score/scorer.h"

#define NO_BAR UINT64_MAX

/*
 * Tells, for less than ranking them would cost, which nodes cannot rank below a bar. It is for
 * plain nodes, and remembers what it finds, so the bar must never rise.
 */
struct pruner {
    const snug_scorer *scorer;
    uint64_t *gpu_floors;               /* by GPU state, or 0 where one has not been needed yet */
    struct signature_floor *signatures; /* by the usable capacity's signature */
};

/* The least that a node's rank can be, and the part of it that is loss. */
struct floor {
    uint64_t rank, loss;
};

/* Nodes of one signature have one floor, while the pod leaves them plenty of cpu and memory. */
struct signature_floor {
    struct floor floor;
    snug_rough cpu, memory; /* room above these is plenty */
    bool has_marks, has_floor;
};

static snug_result pruner_init(struct pruner *pruner, const snug_scorer *scorer)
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
                          const struct signature_floor *signature)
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

/* Of these nodes in one word of a bitset, some that cannot beat the bar. It fetches the rest. */
static uint64_t prune_word(const struct pruner *pruner, size_t word, uint64_t among, uint64_t bar)
{
    const snug_scorer *scorer = pruner->scorer;
    const snug_usable_table *usable_table = scorer->mix.usable_table;
    uint64_t pruned = among & ~snug_may_reach_grade(scorer, word, among, snug_rank_grade(bar));
    /* Whether a node is pruned is as good as random, so the loop does not branch on it. */
    SNUG_EACH_BIT_OF (bit, among & ~pruned) {
        const size_t id = 64 * word + bit;
        const struct signature_floor *signature = &pruner->signatures[usable_table->signature[id]];
        pruned |= (uint64_t)((signature->floor.rank >= bar) & leaves_plenty(scorer, id, signature))
                  << bit;
    }
    SNUG_EACH_BIT_OF (bit, scorer->minds_domains ? among & ~pruned : 0) {
        const size_t id = 64 * word + bit;
        const struct signature_floor *signature = &pruner->signatures[usable_table->signature[id]];
        const uint64_t floor = signature->floor.rank + snug_domain_penalty(scorer, id);
        pruned |= (uint64_t)((floor >= bar) & leaves_plenty(scorer, id, signature)) << bit;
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
                     struct signature_floor *signature)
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
static struct floor floor_of(struct pruner *pruner, size_t id, uint64_t bar)
{
    const snug_scorer *scorer = pruner->scorer;
    const snug_usable_table *usable_table = scorer->mix.usable_table;
    struct signature_floor *signature = &pruner->signatures[usable_table->signature[id]];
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

/* True if the node cannot beat the bar. */
static bool prune(struct pruner *pruner, size_t id, uint64_t bar)
{
    if (bar == NO_BAR)
        return false;
    const struct floor floor = floor_of(pruner, id, bar);
    const snug_scorer *scorer = pruner->scorer;
    const uint64_t penalty = scorer->minds_domains ? snug_domain_penalty(scorer, id) : 0;
    if (floor.rank + penalty >= bar)
        return true;
    const snug_view *view = scorer->cycle->view;
    const snug_claims *claims = scorer->cycle->claims;
    const uint32_t state =
        claims && claims->tells_nodes_apart ? 0 : view->cluster->columns.gpu_state[id];
    if (state != 0 && pruner->gpu_floors[state] == 0)
        pruner->gpu_floors[state] =
            snug_floor_of_gpus(scorer, view->nodes[id], &scorer->mix.usable_table->by_node[id]);
    return pruner->gpu_floors[state] + floor.loss + penalty >= bar;
}

enum {
    MOST_WORDS_AT_ONCE = 16,
    LONGEST_INSERTION = 64,
};

/* One pass over some nodes. */
struct pass {
    snug_fit *fit;
    snug_scorer scorer;
    snug_bitset plain; /* the nodes whose usable capacity the cluster keeps */
    snug_penalties penalties;
};

static snug_result begin(struct pass *pass, snug_fit *fit, const snug_bitset *nodes)
{
    pass->fit = fit;
    snug_scorer_init(&pass->scorer, &fit->cycle);
    SNUG_TRY(snug_penalties_find(&fit->cycle, nodes, &pass->penalties));
    return snug_fit_plain(fit, nodes, &pass->plain);
}

static snug_result place(const struct pass *pass, size_t id, uint64_t penalty,
                         snug_placement *placement)
{
    const snug_node *node = pass->fit->cycle.view->nodes[id];
    const snug_usable_table *usable_table = pass->scorer.mix.usable_table;
    if (snug_bitset_has(&pass->plain, id)) {
        *placement = snug_scorer_place(&pass->scorer, node, &usable_table->by_node[id]);
    } else {
        SNUG_TRY(snug_fit_node(pass->fit, node, &node));
        snug_usable usable;
        snug_usable_of(usable_table, node, &usable);
        *placement = snug_scorer_place(&pass->scorer, node, &usable);
    }
    placement->rank += penalty;
    return SNUG_OK;
}

static snug_result place_all(const struct pass *pass, size_t count, snug_ranking *ranking)
{
    SNUG_NEW(pass->fit->cycle.scope->arena, ranking->items, count);
    for (size_t i = 0; i < pass->penalties.count; i++) {
        const struct snug_penalised *set = &pass->penalties.sets[i];
        SNUG_EACH_BIT (id, &set->nodes)
            SNUG_TRY(place(pass, id, set->penalty, &ranking->items[ranking->count++]));
    }
    return SNUG_OK;
}

static int by_rank_then_id(const void *first, const void *second)
{
    const snug_placement *a = first, *b = second;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->node->id > b->node->id) - (a->node->id < b->node->id);
}

static void keep_if_among_best(snug_ranking *ranking, size_t limit, snug_placement placement)
{
    if (ranking->count == limit && placement.rank >= ranking->items[limit - 1].rank)
        return;
    size_t at = ranking->count < limit ? ranking->count++ : limit - 1;
    for (; at > 0 && placement.rank < ranking->items[at - 1].rank; at--)
        ranking->items[at] = ranking->items[at - 1];
    ranking->items[at] = placement;
}

/* The search for the best few nodes, in one set after another. */
struct search {
    const struct pass *pass;
    struct pruner pruner;
    snug_ranking *ranking;
    size_t limit;
    uint64_t penalty; /* of the set at hand */
};

/* What a node's rank has to beat, before its penalty. */
static uint64_t bar_of(const struct search *search)
{
    if (search->ranking->count < search->limit)
        return NO_BAR;
    const uint64_t worst = search->ranking->items[search->limit - 1].rank;
    return worst > search->penalty ? worst - search->penalty : 0;
}

/* Ranks those of one word's nodes that the pruner lets through. */
static snug_result rank_word(struct search *search, size_t word, uint64_t among)
{
    SNUG_EACH_BIT_OF (bit, among) {
        const size_t id = 64 * word + bit;
        const uint64_t bar = bar_of(search);
        if (bar == 0 ||
            (snug_bitset_has(&search->pass->plain, id) && prune(&search->pruner, id, bar)))
            continue;
        snug_placement placement;
        SNUG_TRY(place(search->pass, id, search->penalty, &placement));
        keep_if_among_best(search->ranking, search->limit, placement);
    }
    return SNUG_OK;
}

/*
 * Waiting for memory would be most of the time. So several words are pruned, and what is left of
 * them is fetched, before any is ranked: few at first, while the bar falls quickly.
 */
static snug_result rank_set(struct search *search, const snug_bitset *nodes)
{
    const uint64_t *plain = search->pass->plain.words;
    const size_t words = nodes->size / 64 + 1;
    for (size_t first = 0, end; first < words; first = end) {
        uint64_t left[MOST_WORDS_AT_ONCE];
        for (end = first; end < words && end <= 2 * first && end - first < SNUG_COUNT(left); end++)
            left[end - first] =
                nodes->words[end] &
                ~prune_word(&search->pruner, end, nodes->words[end] & plain[end], bar_of(search));
        for (size_t word = first; word < end; word++)
            SNUG_TRY(rank_word(search, word, left[word - first]));
    }
    return SNUG_OK;
}

static snug_result rank_best(const struct pass *pass, size_t limit, snug_ranking *ranking)
{
    struct search search = { pass, .ranking = ranking, .limit = limit };
    SNUG_TRY(pruner_init(&search.pruner, &pass->scorer));
    SNUG_NEW(pass->fit->cycle.scope->arena, ranking->items, limit);
    for (size_t i = 0; i < pass->penalties.count; i++) {
        search.penalty = pass->penalties.sets[i].penalty;
        if (bar_of(&search) > 0)
            SNUG_TRY(rank_set(&search, &pass->penalties.sets[i].nodes));
    }
    return SNUG_OK;
}

snug_result snug_rank(snug_fit *fit, const snug_bitset *nodes, size_t limit, snug_ranking *ranking)
{
    *ranking = (snug_ranking){ 0 };
    struct pass pass;
    SNUG_TRY(begin(&pass, fit, nodes));
    if (limit > 0 && limit <= LONGEST_INSERTION)
        return rank_best(&pass, limit, ranking);

    SNUG_TRY(place_all(&pass, snug_bitset_count(nodes), ranking));
    qsort(ranking->items, ranking->count, sizeof *ranking->items, by_rank_then_id);
    if (limit > 0 && ranking->count > limit)
        ranking->count = limit;
    return SNUG_OK;
}

snug_result snug_score(snug_fit *fit, const snug_bitset *nodes, uint8_t *scores)
{
    snug_arena *arena = fit->cycle.scope->arena;
    const snug_assignment *own = fit->cycle.own;
    struct pass pass;
    snug_ranking ranking = { 0 };
    SNUG_TRY(begin(&pass, fit, nodes));
    SNUG_TRY(place_all(&pass, snug_bitset_count(nodes), &ranking));
    snug_node_rank *ranks;
    SNUG_NEW(arena, ranks, ranking.count);
    for (size_t i = 0; i < ranking.count; i++) {
        const uint32_t id = ranking.items[i].node->id;
        const bool reserved =
            own != NULL && own->state == SNUG_ASSIGNMENT_RESERVED && own->node == id;
        ranks[i] = (snug_node_rank){ reserved ? 0 : ranking.items[i].rank + 1, id };
    }
    return snug_spread_scores(ranks, ranking.count, arena, scores);
}
