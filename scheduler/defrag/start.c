/* The goal of starting a pod or a gang. */
#include "scheduler/defrag/state.h"

enum {
    EFFORT = 12 * 1000 * 1000, /* for all the goals of one question */
};

snug_result snug_defrag_begin(snug_transaction *transaction, snug_move_policy policy,
                              snug_defrag **result)
{
    const snug_view *view = &transaction->view;
    snug_arena *arena = transaction->scope->arena;
    snug_defrag *defrag;
    SNUG_NEW(arena, defrag, 1);
    *defrag = (snug_defrag){
        transaction,          arena, policy, .running.arena = arena, .job_retries.arena = arena,
        .effort_left = EFFORT
    };
    SNUG_TRY(snug_budgets_compile(view->cluster, transaction->scope, true, &defrag->budgets));
    SNUG_TRY(snug_view_all(view, &defrag->destinations));
    SNUG_EACH_BIT (id, &defrag->destinations) {
        if (view->nodes[id]->next_stuck_at == 0)
            continue;
        for (size_t i = view->nodes[id]->assignments.count; i-- > 0;)
            if (snug_is_leaving(view->nodes[id]->assignments.items[i]))
                SNUG_TRY(
                    snug_transaction_evict(transaction, view->nodes[id]->assignments.items[i]));
    }
    *result = defrag;
    return SNUG_OK;
}

int64_t snug_free_gpu_percent(const snug_node *node)
{
    const int64_t whole = node->machine->gpus.resource ? snug_node_gpu_room(node)
                                                       : snug_gpu_count(snug_node_free_gpus(node));
    return whole * SNUG_WHOLE_GPU + (node->shared ? snug_share_remainder(node) : 0);
}

static bool has_enough_gpus(const snug_defrag *defrag, const snug_gang_request *request,
                            snug_defrag_outcome *outcome)
{
    for (size_t i = 0; i < request->member_count; i++) {
        const snug_pod *pod = &request->members[i].incoming->pod;
        outcome->needed += pod->gpu.by_claim ? 0 : snug_gpu_percent_of(pod);
    }
    SNUG_EACH_BIT (id, &defrag->destinations)
        outcome->free += snug_free_gpu_percent(defrag->transaction->view.nodes[id]);
    return outcome->needed <= outcome->free;
}

/* Finds the node where other pods keep the pod off by the least, and those of them that must stay.
 */
static snug_result find_obstacle(snug_defrag *defrag, snug_tracked_fit *tracked, bool *has_node,
                                 snug_defrag_outcome *outcome)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_fit *fit;
    snug_bitset fitting;
    snug_rejections rejections;
    SNUG_TRY(snug_transaction_fit(defrag->transaction, tracked, &fit));
    SNUG_TRY(snug_bitset_copy(&fitting, &scratch, &defrag->destinations));
    SNUG_TRY(snug_rejections_init(&rejections, &scratch, fitting.size));
    SNUG_TRY(snug_fit_narrow(fit, &fitting, &rejections));
    defrag->effort_left -= 3 * (int64_t)fitting.size;
    snug_trial nearest = { fit };
    snug_rejection least = SNUG_NO_REJECTION;
    SNUG_EACH_BIT (id, &defrag->destinations) {
        const snug_rejection why = snug_rejection_of(&rejections, id);
        if (snug_reason_yields_to_eviction(why.reason) &&
            (nearest.node == NULL || snug_shortfall(why) < snug_shortfall(least))) {
            nearest.node = defrag->transaction->view.nodes[id];
            least = why;
        }
    }
    *has_node = nearest.node != NULL || snug_bitset_count(&fitting) > 0;
    for (size_t i = 0; nearest.node != NULL && i < nearest.node->assignments.count; i++)
        if (snug_trial_relief(&nearest, least, nearest.node->assignments.items[i]) > 0)
            SNUG_TRY(snug_note_if_pinned(defrag, nearest.node->assignments.items[i], outcome));
    return SNUG_OK;
}

static bool is_lone(const snug_gang_request *request)
{
    return request->member_count == 1 && request->placed_count == 0 && request->within == NULL &&
           request->nodes == NULL;
}

static snug_result place_lone_pod(snug_defrag *defrag, snug_tracked_fit *tracked,
                                  snug_defrag_outcome *outcome)
{
    snug_transaction *transaction = defrag->transaction;
    snug_fit *fit;
    snug_bitset nodes;
    snug_placement best;
    SNUG_TRY(snug_transaction_fit(transaction, tracked, &fit));
    SNUG_TRY(snug_bitset_copy(&nodes, defrag->arena, &defrag->destinations));
    SNUG_TRY(snug_place_best(fit, &nodes, NULL, &best));
    if (best.node == NULL)
        return SNUG_OK;
    if (fit->cycle.unchecked.count > 0) {
        *outcome = (snug_defrag_outcome){ SNUG_DEFRAG_UNCHECKED,
                                          .unchecked = fit->cycle.unchecked.items[0] };
        return SNUG_OK;
    }
    if (fit->cycle.own != NULL)
        SNUG_TRY(snug_transaction_evict(transaction, fit->cycle.own));
    *outcome = (snug_defrag_outcome){ SNUG_DEFRAG_MET };
    SNUG_NEW(defrag->arena, outcome->placements, 1);
    outcome->placements[0] = best;
    return snug_transaction_place(transaction, tracked->incoming, best);
}

/* As the scheduler would. The outcome stays as it is unless that settles the matter. */
static snug_result place(snug_defrag *defrag, const snug_gang_request *request,
                         snug_tracked_fit *first, snug_gang_result *result,
                         snug_defrag_outcome *outcome)
{
    if (is_lone(request))
        return place_lone_pod(defrag, first, outcome);
    SNUG_TRY(snug_place_gang(defrag->transaction, request, result));
    if (result->verdict == SNUG_GANG_FITS)
        *outcome = (snug_defrag_outcome){ SNUG_DEFRAG_MET, result->placements };
    else if (result->verdict == SNUG_GANG_NO_LABEL)
        outcome->verdict = SNUG_DEFRAG_NO_NODE;
    return SNUG_OK;
}

static snug_result make_room(snug_defrag *defrag, const snug_gang_request *request,
                             snug_tracked_fit *first, const snug_gang_result *refusal, bool *found)
{
    if (!is_lone(request)) {
        /* The refusal has the label of the members' affinity, if that is what binds them. */
        const char *label =
            request->within || request->segment_size > 0 ? request->within : refusal->label;
        return snug_make_room_for_gang(defrag, request, &refusal->network, label, found);
    }
    snug_cheapest cheapest = { defrag->step_count };
    const snug_unplaced unplaced = { .fit = first, .nodes = &defrag->destinations };
    SNUG_TRY(snug_search_moves(defrag, &unplaced, &cheapest));
    *found = cheapest.found;
    return snug_cheapest_take(defrag, &cheapest, true);
}

static snug_result move_and_place(snug_defrag *defrag, const snug_gang_request *request,
                                  snug_tracked_fit *first, snug_gang_result *result,
                                  snug_defrag_outcome *outcome)
{
    if (defrag->effort_left <= 0) {
        outcome->verdict = SNUG_DEFRAG_GAVE_UP;
        return SNUG_OK;
    }
    bool has_node, found;
    SNUG_TRY(find_obstacle(defrag, first, &has_node, outcome));
    if (!has_node || !has_enough_gpus(defrag, request, outcome)) {
        outcome->verdict = has_node ? SNUG_DEFRAG_TOO_FEW_GPUS : SNUG_DEFRAG_NO_NODE;
        outcome->pinned_count = 0;
        return SNUG_OK;
    }
    const size_t before = defrag->step_count;
    defrag->was_cut_short = false;
    SNUG_TRY(make_room(defrag, request, first, result, &found));
    if (found)
        SNUG_TRY(place(defrag, request, first, result, outcome));
    if (outcome->verdict == SNUG_DEFRAG_MET)
        return SNUG_OK;
    if (defrag->was_cut_short || defrag->effort_left <= 0)
        outcome->verdict = SNUG_DEFRAG_GAVE_UP;
    return snug_steps_undo(defrag, before);
}

static snug_result find_unchecked(snug_defrag *defrag, const snug_gang_request *request,
                                  const char **unchecked)
{
    for (size_t i = 0; i < request->member_count && *unchecked == NULL; i++) {
        SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
        snug_scope scope = snug_scope_within(defrag->transaction->scope, &scratch);
        snug_fit *fit;
        SNUG_TRY(snug_fit_prepare(&defrag->transaction->view, request->members[i].incoming, &scope,
                                  (snug_fit_options){ 0 }, &fit));
        if (fit->cycle.unchecked.count > 0)
            SNUG_KEEP(*unchecked, snug_arena_strdup(defrag->arena, fit->cycle.unchecked.items[0]));
    }
    return SNUG_OK;
}

snug_result snug_defrag_start(snug_defrag *defrag, const snug_gang_request *request, bool may_move,
                              snug_defrag_outcome *outcome)
{
    *outcome = (snug_defrag_outcome){ SNUG_DEFRAG_UNCHECKED };
    SNUG_TRY(find_unchecked(defrag, request, &outcome->unchecked));
    if (outcome->unchecked != NULL)
        return SNUG_OK;
    outcome->verdict = SNUG_DEFRAG_NO_MOVES;
    snug_tracked_fit *first;
    SNUG_NEW(defrag->arena, first, 1);
    first->incoming = request->members[0].incoming;
    snug_gang_result result = { 0 };
    SNUG_TRY(place(defrag, request, first, &result, outcome));
    if (outcome->verdict == SNUG_DEFRAG_NO_MOVES && may_move)
        SNUG_TRY(move_and_place(defrag, request, first, &result, outcome));
    defrag->goals_met += outcome->verdict == SNUG_DEFRAG_MET;
    return SNUG_OK;
}
