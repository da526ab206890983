/* Where a pod could fit if others left, and which others. */
#include <stdlib.h>

#include "scheduler/defrag/state.h"
#include "scheduler/place/successor.h"

enum {
    MOST_SETS = 32,     /* for one node */
    MOST_CHECKS = 400,  /* likewise */
    MOST_WEIGHED = 128, /* of a node's pods, for a guess */
    CHECK_EFFORT = 8,
};

/* Many pods lack the same on a node, so its last guess is kept while the node is unchanged. */
struct snug_node_guess {
    snug_reason reason;
    snug_symbol resource;
    int64_t shortfall, largest_pod;
    int64_t largest_gap; /* or the largest pod, since a larger gap makes no difference */
    snug_candidate_node candidate;
};

struct helper {
    int64_t relief, gpu_percent;
    snug_move_cost cost;
};

static bool allows(snug_move_limit *limit, int64_t pods)
{
    if (pods > limit->pods && pods < limit->next)
        limit->next = pods;
    return pods <= limit->pods;
}

static int most_relief_first(const void *first, const void *second)
{
    const struct helper *a = first, *b = second;
    if (a->relief != b->relief)
        return a->relief > b->relief ? -1 : 1;
    return snug_move_cost_compare(a->cost, b->cost);
}

/*
 * Takes the helpers in order until they make up the shortfall; INT64_MAX pods if they do not. One
 * that is larger than any gap must displace another pod, unless `spares_large` passes it over.
 */
static snug_move_cost cover(const struct helper *helpers, size_t count, int64_t shortfall,
                            int64_t largest_gap, bool spares_large)
{
    snug_move_cost cost = SNUG_NO_MOVE_COST;
    for (const struct helper *each = helpers; each < helpers + count && shortfall > 0; each++) {
        const bool is_large = each->gpu_percent > largest_gap;
        if (is_large && spares_large)
            continue;
        shortfall -= each->relief;
        cost = snug_move_cost_add(cost, each->cost);
        cost.pods += is_large;
    }
    return shortfall > 0 ? (snug_move_cost){ INT64_MAX } : cost;
}

static snug_candidate_node guess_on(snug_defrag *defrag, const snug_trial *trial,
                                    snug_rejection why, int64_t largest_gap)
{
    const snug_assignments *assignments = &trial->node->assignments;
    struct helper helpers[MOST_WEIGHED];
    size_t count = 0;
    int64_t shortfall = snug_shortfall(why);
    for (size_t i = 0; i < assignments->count && count < MOST_WEIGHED; i++) {
        const snug_pod *pod = assignments->items[i]->pod;
        const int64_t relief = snug_trial_relief(trial, why, assignments->items[i]);
        if (relief <= 0 || snug_own_pin(defrag, assignments->items[i]) != SNUG_NOT_PINNED)
            continue;
        if (snug_predecessor_key(pod) != NULL)
            shortfall -= relief;
        else
            helpers[count++] =
                (struct helper){ relief, snug_gpu_percent_of(pod),
                                 snug_move_cost_of(pod, defrag->transaction->view.cluster->now) };
    }
    defrag->effort_left -= (int64_t)(assignments->count + 4 * count);
    qsort(helpers, count, sizeof *helpers, most_relief_first);
    const snug_move_cost direct = cover(helpers, count, shortfall, largest_gap, true);
    const snug_move_cost chained = cover(helpers, count, shortfall, largest_gap, false);
    return (snug_candidate_node){ trial->node->id,
                                  cover(helpers, count, shortfall, INT64_MAX, false).pods,
                                  direct.pods <= chained.pods ? direct : chained };
}

static int64_t largest_pod_on(const snug_node *node)
{
    int64_t largest = 0;
    for (size_t i = 0; i < node->assignments.count; i++) {
        const int64_t size = snug_gpu_percent_of(node->assignments.items[i]->pod);
        largest = size > largest ? size : largest;
    }
    return largest;
}

static snug_candidate_node recall_guess(snug_defrag *defrag, snug_fit *fit, size_t id,
                                        snug_rejection why, int64_t largest_gap)
{
    const snug_view *view = &defrag->transaction->view;
    const snug_trial trial = { fit, view->nodes[id] };
    if (!snug_view_is_live(view, id) || !snug_reason_is(why.reason, SNUG_OF_GPUS))
        return guess_on(defrag, &trial, why, largest_gap);
    struct snug_node_guess *last = &defrag->guesses[id];
    snug_symbol resource = fit->cycle.incoming->pod.gpu.resource;
    if (last->reason == SNUG_FITS)
        last->largest_pod = largest_pod_on(trial.node);
    const int64_t gap = largest_gap < last->largest_pod ? largest_gap : last->largest_pod;
    if (last->reason != why.reason || last->resource != resource ||
        last->shortfall != snug_shortfall(why) || last->largest_gap != gap)
        *last = (struct snug_node_guess){
            why.reason,        resource, snug_shortfall(why),
            last->largest_pod, gap,      guess_on(defrag, &trial, why, gap)
        };
    return last->candidate;
}

static int64_t find_largest_gap(const snug_defrag *defrag)
{
    int64_t largest = 0;
    SNUG_EACH_BIT (id, &defrag->destinations) {
        const int64_t gap = snug_free_gpu_percent(defrag->transaction->view.nodes[id]);
        largest = gap > largest ? gap : largest;
    }
    return largest;
}

static int likeliest_first(const void *first, const void *second)
{
    const snug_candidate_node *a = first, *b = second;
    const int order = snug_move_cost_compare(a->guess, b->guess);
    return order ? order : (a->id > b->id) - (a->id < b->id);
}

snug_result snug_find_candidate_nodes(snug_defrag *defrag, snug_fit *fit, const snug_bitset *nodes,
                                      const snug_rejections *rejections, snug_move_limit *limit,
                                      snug_arena *arena, snug_candidate_nodes *found)
{
    const size_t node_count = defrag->transaction->view.node_count;
    if (defrag->guesses == NULL)
        SNUG_NEW(defrag->arena, defrag->guesses, node_count);
    const int64_t largest_gap = find_largest_gap(defrag);
    *found = (snug_candidate_nodes){ 0 };
    SNUG_EACH_BIT (id, nodes) {
        const snug_rejection why = snug_rejection_of(rejections, id);
        if (!snug_reason_yields_to_eviction(why.reason))
            continue;
        const snug_candidate_node candidate = recall_guess(defrag, fit, id, why, largest_gap);
        if (allows(limit, candidate.fewest))
            SNUG_PUSH(arena, found->items, found->count, candidate);
    }
    if (found->count > 1)
        qsort(found->items, found->count, sizeof *found->items, likeliest_first);
    defrag->effort_left -= (int64_t)(2 * node_count + 8 * found->count);
    return SNUG_OK;
}

/* A movable with its pods on the node at hand. */
struct occupant {
    snug_movable *movable;
    snug_assignments here;
    bool is_ruled_out; /* it is in the set, or every set with it has been listed */
};

struct listing {
    snug_defrag *defrag;
    snug_trial trial;
    snug_arena *arena;
    snug_move_limit *limit;
    struct occupant *occupants;
    size_t count;
    snug_eviction_set set; /* at hand */
    snug_eviction_sets *sets;
    int checks_left;
};

static snug_move_cost cost_to_evict(const snug_movable *movable)
{
    return movable->evicted_at != 0 ? SNUG_NO_MOVE_COST : movable->cost;
}

static int largest_then_cheapest(const void *first, const void *second)
{
    const struct occupant *a = first, *b = second;
    const int64_t sizes[] = { snug_gpu_percent_of(a->here.items[0]->pod),
                              snug_gpu_percent_of(b->here.items[0]->pod) };
    if (sizes[0] != sizes[1])
        return sizes[0] > sizes[1] ? -1 : 1;
    const int order = snug_move_cost_compare(cost_to_evict(a->movable), cost_to_evict(b->movable));
    return order ? order : strcmp(a->here.items[0]->pod->key, b->here.items[0]->pod->key);
}

static snug_result find_occupants(struct listing *listing, const snug_node *node, size_t first)
{
    SNUG_NEW(listing->arena, listing->occupants, node->assignments.count);
    SNUG_NEW(listing->arena, listing->set.movables, node->assignments.count);
    for (size_t i = 0; i < node->assignments.count; i++) {
        snug_assignment *assignment = node->assignments.items[i];
        snug_movable *movable;
        SNUG_TRY(snug_movable_of(listing->defrag, assignment, &movable));
        if (movable == NULL || movable->pin != SNUG_NOT_PINNED || movable->evicted_at > first)
            continue;
        struct occupant *occupant = listing->occupants;
        while (occupant->movable != NULL && occupant->movable != movable)
            occupant++;
        listing->count += occupant->movable == NULL;
        occupant->movable = movable;
        SNUG_TRY(snug_assignments_add(&occupant->here, assignment, listing->arena));
    }
    qsort(listing->occupants, listing->count, sizeof *listing->occupants, largest_then_cheapest);
    listing->defrag->effort_left -= 4 * (int64_t)node->assignments.count;
    return SNUG_OK;
}

static int64_t relief_by(const struct listing *listing, const struct occupant *occupant,
                         snug_rejection why)
{
    int64_t relief = 0;
    for (size_t i = 0; i < occupant->here.count && !occupant->is_ruled_out; i++)
        relief += snug_trial_relief(&listing->trial, why, occupant->here.items[i]);
    return relief;
}

static snug_result keep_set(struct listing *listing)
{
    snug_eviction_set copy = listing->set;
    SNUG_NEW(listing->arena, copy.movables, copy.count);
    for (size_t i = 0; i < copy.count; i++)
        copy.movables[i] = listing->set.movables[i];
    SNUG_PUSH(listing->arena, listing->sets->items, listing->sets->count, copy);
    return SNUG_OK;
}

static snug_result list_sets(struct listing *listing);

static snug_result list_sets_with(struct listing *listing, const struct occupant *occupant)
{
    const snug_eviction_set before = listing->set;
    const snug_move_cost cost = snug_move_cost_add(before.cost, cost_to_evict(occupant->movable));
    if (!allows(listing->limit, cost.pods))
        return SNUG_OK;
    listing->set.cost = cost;
    listing->set.movables[listing->set.count++] = occupant->movable;
    for (size_t i = 0; i < occupant->here.count; i++)
        SNUG_TRY(snug_trial_remove(&listing->trial, occupant->here.items[i]));
    SNUG_TRY(list_sets(listing));
    for (size_t i = 0; i < occupant->here.count; i++)
        SNUG_TRY(snug_trial_restore(&listing->trial, occupant->here.items[i]));
    listing->set = before;
    return SNUG_OK;
}

/* Every set must have one of the pods that bear on the node's first rejection. */
static snug_result list_sets(struct listing *listing)
{
    listing->checks_left--;
    listing->defrag->effort_left -= CHECK_EFFORT + (int64_t)listing->count;
    const snug_rejection why = snug_trial_check(&listing->trial);
    if (why.reason == SNUG_FITS)
        return keep_set(listing);
    if (!snug_reason_yields_to_eviction(why.reason))
        return SNUG_OK;
    int64_t *reliefs, left = 0;
    SNUG_NEW(listing->arena, reliefs, listing->count);
    for (size_t i = 0; i < listing->count; i++)
        left += reliefs[i] = relief_by(listing, &listing->occupants[i], why);
    for (size_t i = 0; i < listing->count && left >= snug_shortfall(why); i++) {
        if (reliefs[i] == 0 || listing->checks_left <= 0 || listing->sets->count >= MOST_SETS)
            continue;
        listing->occupants[i].is_ruled_out = true;
        SNUG_TRY(list_sets_with(listing, &listing->occupants[i]));
        left -= reliefs[i];
    }
    for (size_t i = 0; i < listing->count; i++)
        listing->occupants[i].is_ruled_out &= reliefs[i] == 0;
    return SNUG_OK;
}

static int cheapest_first(const void *first, const void *second)
{
    const snug_eviction_set *a = first, *b = second;
    const int order = snug_move_cost_compare(a->cost, b->cost);
    if (order != 0)
        return order;
    /* Of equally cheap sets, the smaller pods find a place more easily. */
    int64_t difference = 0;
    for (size_t i = 0; i < a->count; i++)
        difference += a->movables[i]->gpu_percent;
    for (size_t i = 0; i < b->count; i++)
        difference -= b->movables[i]->gpu_percent;
    return (difference > 0) - (difference < 0);
}

snug_result snug_find_eviction_sets(snug_defrag *defrag, snug_fit *fit, uint32_t node, size_t first,
                                    snug_move_limit *limit, snug_eviction_sets *sets)
{
    *sets = (snug_eviction_sets){ 0 };
    struct listing listing = { defrag,         .arena = fit->cycle.scope->arena,
                               .limit = limit, .set.cost = SNUG_NO_MOVE_COST,
                               .sets = sets,   .checks_left = MOST_CHECKS };
    const snug_node *at = defrag->transaction->view.nodes[node];
    SNUG_TRY(find_occupants(&listing, at, first));
    SNUG_TRY(snug_trial_begin(fit, at, &listing.trial));
    SNUG_TRY(list_sets(&listing));
    if (sets->count > 1)
        qsort(sets->items, sets->count, sizeof *sets->items, cheapest_first);
    return snug_trial_end(&listing.trial);
}
