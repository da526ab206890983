/* Enters a gang's plan in the ledger, whole or not at all. */
#include "scheduler/model/cluster/node_table.h"
#include "server/service/assume.h"
#include "server/service/gang_planner.h"
#include "server/service/reconcile.h"

enum {
    MOST_CONFLICTS = 5, /* before the gang is paused */
    CONFLICT_PAUSE_MS = 1000,
};

static snug_result is_spread(snug_planning *planning, bool *spread)
{
    const size_t count = planning->request.member_count;
    const snug_network *network = &planning->result.network;
    uint32_t *nodes, taken[SNUG_LEVEL_SLOTS], least[SNUG_LEVEL_SLOTS];
    SNUG_NEW(&planning->arena, nodes, count);
    for (size_t i = 0; i < count; i++)
        nodes[i] = planning->result.placements[i].node->id;
    SNUG_TRY(snug_network_spread(network, nodes, count, taken));
    SNUG_TRY(snug_gang_least_spread(&planning->transaction.view, network,
                                    planning->members[count - 1]->pod, count, least));
    for (int level = 0; level < network->level_count; level++)
        *spread |= least[level] != 0 && taken[level] > least[level];
    return SNUG_OK;
}

snug_result snug_remember_planned_nodes(const snug_planning *planning)
{
    snug_node_set_clear(&planning->gang->nodes);
    for (size_t i = 0; i < planning->request.member_count; i++)
        SNUG_TRY(
            snug_node_set_add(&planning->gang->nodes, planning->result.placements[i].node->id));
    return SNUG_OK;
}

/* Whether the pods that were planned are still waiting. Any other change voids the plan later. */
static bool are_members_pending(const snug_planning *planning, const snug_cluster *cluster,
                                const snug_tracked_gangs *gangs)
{
    for (size_t i = 0; i < planning->request.member_count; i++) {
        if (snug_plans_supposed(planning, i))
            continue;
        const char *key = planning->members[i]->pod->key;
        const snug_record *record = snug_ledger_find(cluster, key);
        const snug_tracked_member *member = snug_find_member(gangs, key);
        if (member == NULL || member->gang != planning->gang || record == NULL ||
            record->pending == NULL || record->pod->terminating ||
            (record->assignment != NULL && record->assignment->state > SNUG_ASSIGNMENT_RESERVED))
            return false;
    }
    return true;
}

static snug_result find_changed_nodes(snug_planning *planning, const snug_cluster *cluster,
                                      snug_bitset *changed)
{
    const snug_cluster *snapshot = planning->transaction.view.cluster;
    SNUG_TRY(snug_bitset_init(changed, &planning->arena, snapshot->node_count));
    for (size_t i = 0; i < planning->request.member_count; i++) {
        const uint32_t id = planning->result.placements[i].node->id;
        if (cluster->node_versions[id] != snapshot->node_versions[id])
            snug_bitset_add(changed, id);
    }
    return SNUG_OK;
}

/* A node that is as it was in the snapshot has been judged already. */
static snug_result book_member(snug_planning *planning, snug_cluster *cluster, size_t i,
                               bool must_judge)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_record *record = snug_ledger_find(cluster, planning->members[i]->pod->key);
    const snug_booking booking = { snug_planned_node(planning, i), SNUG_ASSIGNMENT_RESERVED,
                                   planning->result.placements[i].choice.gpus };
    if (!must_judge && !record->pod->uses_dra)
        return snug_ledger_book(cluster, record->pending, booking, planning->error);
    Snug__K8s__Pod *pod = NULL;
    snug_assumed assumed;
    SNUG_TRY(snug_prefer_recorded(record, &arena, &pod));
    SNUG_TRY(snug_assume_pod(cluster, (snug_call_policy){ .for_member = true }, pod, booking,
                             &arena, &assumed, planning->error));
    if (assumed.rejection != NULL)
        SNUG_KEEP(planning->conflict, snug_arena_strdup(&planning->arena, assumed.rejection));
    return SNUG_OK;
}

static snug_result book_all(snug_planning *planning, snug_cluster *cluster)
{
    snug_tracked_gang *gang = planning->gang;
    snug_bitset changed;
    SNUG_TRY(find_changed_nodes(planning, cluster, &changed));
    snug_release_members(cluster, gang);
    snug_free_supposed_room(cluster, gang);
    for (size_t i = 0; i < planning->request.member_count && planning->conflict == NULL; i++) {
        const uint32_t id = planning->result.placements[i].node->id;
        if (snug_plans_supposed(planning, i))
            continue;
        snug_free_lost_room(cluster, gang, id);
        SNUG_TRY(book_member(planning, cluster, i, snug_bitset_has(&changed, id)));
    }
    for (size_t i = 0; i < planning->request.member_count && planning->conflict == NULL; i++)
        if (snug_plans_supposed(planning, i))
            SNUG_TRY(snug_keep_room(cluster, gang, planning->members[i]->message,
                                    snug_planned_node(planning, i),
                                    planning->service->gang_leader_timeout));
    return snug_remember_planned_nodes(planning);
}

/* A pod that matches its own affinity can be the first of its kind. */
static snug_result needs_another_pod(snug_planning *planning, size_t i, bool *needs)
{
    const snug_incoming_pod *incoming = planning->request.members[i].incoming;
    const Snug__K8s__Affinity *affinity = snug_pod_spec(incoming->message)->affinity;
    snug_pod_terms terms;
    SNUG_TRY(snug_pod_terms_compile(&planning->scope, affinity ? affinity->podaffinity : NULL,
                                    incoming->pod.namespace_name, &terms));
    for (size_t term = 0; term < terms.count; term++)
        *needs |= !snug_selector_matches(&terms.items[term].selector, incoming->pod.labels);
    return SNUG_OK;
}

static void begin_plan(const snug_planning *planning, const snug_cluster *cluster,
                       const bool *needs_sibling, snug_tracked_gangs *gangs)
{
    snug_tracked_gang *gang = planning->gang;
    snug_gang_apply(gangs, gang, SNUG_GANG_PLANNED);
    for (size_t i = 0; i < planning->request.member_count; i++) {
        if (snug_plans_supposed(planning, i))
            continue;
        snug_tracked_member *member = snug_find_member(gangs, planning->members[i]->pod->key);
        snug_member_move(member, SNUG_STEP_PLANNED);
        member->node = snug_ledger_find(cluster, member->key)->assignment->node;
        member->must_wake = member->is_refused;
        member->is_absent = false;
        member->needs_sibling = needs_sibling[i];
    }
    gang->has_wakes = true;
    gang->is_start = !planning->model.has_started;
    gang->is_first_plan = planning->request.placed_count == 0;
    /* Surplus members need not wait for each other. */
    if (planning->members[0]->is_surplus)
        snug_gang_apply(gangs, gang, SNUG_GANG_COMMITTED);
    snug_gang_is_decided(gangs, gang);
}

snug_result snug_reserve_gang(snug_planning *planning)
{
    bool spread = false, *needs_sibling;
    SNUG_NEW(&planning->arena, needs_sibling, planning->request.member_count);
    for (size_t i = 0; i < planning->request.member_count; i++)
        SNUG_TRY(needs_another_pod(planning, i, &needs_sibling[i]));
    if (!planning->members[0]->is_surplus)
        SNUG_TRY(is_spread(planning, &spread));
    SNUG_WRITE_LOCK(planning->service, cluster);
    SNUG_GANGS_LOCK(planning->service, gangs);
    snug_tracked_gang *gang = planning->gang;
    gang->is_due = true;
    if (gangs->is_stopped || snug_held_term(planning->service) == 0 ||
        !are_members_pending(planning, cluster, gangs))
        return SNUG_OK;
    const snug_result result = book_all(planning, cluster);
    if (result != SNUG_OK || planning->conflict != NULL) {
        snug_release_members(cluster, gang);
        if (planning->conflict != NULL && ++gang->conflicts >= MOST_CONFLICTS) {
            snug_set_problem(gang, planning->conflict);
            snug_pause_gang(gang, CONFLICT_PAUSE_MS);
        }
        return result;
    }
    gang->conflicts = 0;
    gang->is_spread = spread;
    begin_plan(planning, cluster, needs_sibling, gangs);
    return SNUG_OK;
}
