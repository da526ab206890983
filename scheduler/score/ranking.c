#include "scheduler/score/ranking.h"

#include <stdlib.h>

#include "scheduler/score/penalties.h"
#include "scheduler/score/pruner.h"
#include "scheduler/score/scale.h"

enum {
    MOST_WORDS_AT_ONCE = 16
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
    snug_pruner pruner;
    snug_ranking *ranking;
    size_t limit;
    uint64_t penalty; /* of the set at hand */
};

/* What a node's rank has to beat, before its penalty. */
static uint64_t bar_of(const struct search *search)
{
    if (search->ranking->count < search->limit)
        return SNUG_NO_BAR;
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
            (snug_bitset_has(&search->pass->plain, id) && snug_prune(&search->pruner, id, bar)))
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
            left[end - first] = nodes->words[end] & ~snug_prune_word(&search->pruner, end,
                                                                     nodes->words[end] & plain[end],
                                                                     bar_of(search));
        for (size_t word = first; word < end; word++)
            SNUG_TRY(rank_word(search, word, left[word - first]));
    }
    return SNUG_OK;
}

static snug_result rank_best(const struct pass *pass, size_t limit, snug_ranking *ranking)
{
    struct search search = { pass, .ranking = ranking, .limit = limit };
    SNUG_TRY(snug_pruner_init(&search.pruner, &pass->scorer));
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
    enum {
        LONGEST_INSERTION = 64
    };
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
