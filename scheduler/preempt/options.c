#include "scheduler/preempt/options.h"

#include <stdlib.h>

#include "scheduler/preempt/search.h"

enum {
    MOST_SEARCHED_AGAIN = 10
};

snug_result snug_options_add(snug_options *options, const snug_option *option, snug_arena *arena)
{
    if (option->possible)
        SNUG_PUSH(arena, options->items, options->count, *option);
    else if (option->spared.assignment != NULL)
        SNUG_PUSH(arena, options->blocked, options->blocked_count, *option);
    return SNUG_OK;
}

static int best_first(const void *first, const void *second)
{
    const snug_option *a = first, *b = second;
    const int order = snug_option_compare(a, b);
    if (order != 0)
        return order;
    if (a->awaited.count != b->awaited.count)
        return a->awaited.count < b->awaited.count ? -1 : 1;
    return strcmp(a->node->machine->name->text, b->node->machine->name->text);
}

static void sort(snug_options *options)
{
    if (options->count > 1)
        qsort(options->items, options->count, sizeof *options->items, best_first);
}

/* Searches a node again, if it was cut short, with the effort that a single node gets. */
static snug_result search_again(snug_option *option)
{
    if (!option->cut_short)
        return SNUG_OK;
    snug_option again;
    SNUG_TRY(snug_option_on(option->preemptor, option->node, option->proposal, snug_effort_among(1),
                            &again));
    if (again.possible && (!option->possible || snug_option_compare(&again, option) < 0))
        *option = again;
    return SNUG_OK;
}

snug_result snug_options_finish(snug_options *options, snug_arena *arena)
{
    sort(options);
    for (size_t i = 0; i < options->count && i < MOST_SEARCHED_AGAIN; i++)
        SNUG_TRY(search_again(&options->items[i]));
    size_t looks = 0;
    for (size_t i = 0;
         options->count == 0 && i < options->blocked_count && looks < MOST_SEARCHED_AGAIN; i++) {
        snug_option *option = &options->blocked[i];
        looks += option->cut_short;
        SNUG_TRY(search_again(option));
        if (option->possible) {
            SNUG_PUSH(arena, options->items, options->count, *option);
            *option = options->blocked[--options->blocked_count];
        }
    }
    sort(options);
    return SNUG_OK;
}

/* The best option so far, and how many are as good. */
struct best {
    size_t limit; /* of ties that are wanted */
    snug_option option;
    size_t ties;
};

static void note_option(struct best *best, const snug_option *option)
{
    if (!option->possible)
        return;
    const int order = best->ties > 0 ? snug_option_compare(option, &best->option) : -1;
    if (order < 0)
        *best = (struct best){ best->limit, *option };
    best->ties += order <= 0;
}

static bool cannot_beat(const struct best *best, const snug_preemptor *preemptor,
                        const snug_node *node, snug_rejection why)
{
    if (best->ties == 0)
        return false;
    const int order = snug_lower_bound_compare(preemptor, node, why, &best->option);
    return order > 0 || (order == 0 && best->ties >= best->limit);
}

/* Without `best`, it searches every node. */
static snug_result search_among(snug_preemptor *preemptor, const snug_bitset *nodes,
                                struct best *best, snug_options *options)
{
    const snug_cycle *cycle = &preemptor->fit->cycle;
    *options = (snug_options){ 0 };
    if (!snug_may_preempt(cycle->incoming))
        return SNUG_OK;
    const size_t effort = snug_effort_among(snug_bitset_count(nodes));
    snug_bitset plain;
    SNUG_TRY(snug_fit_plain(preemptor->fit, nodes, &plain));
    SNUG_EACH_BIT (id, nodes) {
        const snug_node *node = cycle->view->nodes[id];
        snug_rejection why;
        SNUG_TRY(snug_fit_check(preemptor->fit, node, &why));
        if (why.reason != SNUG_FITS && !snug_reason_yields_to_eviction(why.reason))
            continue;
        if (best != NULL && snug_bitset_has(&plain, id) && cannot_beat(best, preemptor, node, why))
            continue;
        snug_option option;
        SNUG_TRY(snug_option_on(preemptor, node, (snug_proposal){ 0 }, effort, &option));
        SNUG_TRY(snug_options_add(options, &option, cycle->scope->arena));
        if (best != NULL)
            note_option(best, &option);
    }
    return snug_options_finish(options, cycle->scope->arena);
}

snug_result snug_options_among(snug_preemptor *preemptor, const snug_bitset *nodes,
                               snug_options *options)
{
    return search_among(preemptor, nodes, NULL, options);
}

snug_result snug_best_options_among(snug_preemptor *preemptor, const snug_bitset *nodes,
                                    size_t limit, snug_options *options)
{
    return search_among(preemptor, nodes, &(struct best){ limit ? limit : SIZE_MAX }, options);
}
