/*
 * Decides what becomes of a gang that has no plan. The search runs on a snapshot, and its result
 * is entered whole or not at all, after the live cluster has been checked.
 */
#include "server/service/gang_planner.h"

#include "server/service/gang_evictor.h"
#include "server/service/mover.h"
#include "server/service/reconcile.h"
#include "server/system/clock.h"

enum {
    TIMER_POLL_MS = 1000,
    MOST_SURPLUS_AT_ONCE = 64,
};

static void release(snug_planning *planning)
{
    snug_arena_release(&planning->arena);
}

void snug_gang_is_decided(snug_tracked_gangs *gangs, snug_tracked_gang *gang)
{
    gang->is_due = false;
    pthread_cond_broadcast(&gangs->decided);
}

void snug_judge_gang_soon(snug_tracked_gang *gang)
{
    gang->judge_by = snug_monotonic_ms() + TIMER_POLL_MS;
}

/* What is left of a preemption, or was forged. */
static snug_result remove_holds(snug_service *service, const snug_cluster *cluster,
                                snug_tracked_gang *gang)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_member_hold *holds = NULL;
    size_t count = 0;
    for (const snug_tracked_member *member = gang->members; member; member = member->next) {
        const snug_record *record = snug_ledger_find(cluster, member->key);
        if (record != NULL && snug_is_hold(record->assignment))
            SNUG_PUSH(&arena, holds, count, (snug_member_hold){ record->pod });
    }
    if (count == 0)
        return SNUG_OK;
    snug_judge_gang_soon(gang);
    return snug_write_holds(service, gang, holds, count);
}

snug_result snug_hold_gang_back(snug_service *service, snug_tracked_gang *gang, const char *problem)
{
    SNUG_WRITE_LOCK(service, cluster);
    SNUG_GANGS_LOCK(service, gangs);
    if (problem != NULL)
        snug_set_problem(gang, problem);
    const bool had_room = gang->phase != SNUG_PHASE_WAITING;
    if (had_room)
        snug_release_members(cluster, gang);
    snug_gang_apply(gangs, gang, SNUG_GANG_HELD_BACK);
    snug_gang_is_decided(gangs, gang);
    return had_room || gang->has_holds ? remove_holds(service, cluster, gang) : SNUG_OK;
}

static snug_result copy_set(snug_planning *planning, const snug_bitset *set, snug_bitset *copy)
{
    SNUG_TRY(snug_bitset_init(copy, &planning->arena, planning->transaction.view.node_count));
    SNUG_EACH_BIT (id, set)
        if (id < copy->size)
            snug_bitset_add(copy, id);
    return SNUG_OK;
}

/* No pod dies for a gang unless the scheduler has shown that it would take each member. */
static snug_result read_members(snug_planning *planning, const snug_tracked_gangs *gangs)
{
    size_t objectors = 0;
    for (const snug_member *model = planning->model.members;
         model < planning->model.members + planning->model.count; model++) {
        const snug_tracked_member *member = snug_find_member(gangs, model->pod->key);
        if (model->state != SNUG_MEMBER_PENDING && model->state != SNUG_MEMBER_RESERVED)
            continue;
        const bool is_asked = member != NULL && member->is_asked;
        /* kube-scheduler gives up one of its own PodGroups at the first member that is refused. */
        if (!model->is_surplus)
            planning->may_preempt &= is_asked || model->pod->gang->scheduling_group != NULL;
        else if (is_asked && planning->surplus_count < MOST_SURPLUS_AT_ONCE)
            SNUG_PUSH(&planning->arena, planning->surplus, planning->surplus_count, model);
        if (member != NULL && member->has_objected)
            planning->sole_objector = objectors++ == 0 ? model->pod->key : NULL;
    }
    return SNUG_OK;
}

static snug_result read_record(snug_planning *planning)
{
    SNUG_GANGS_LOCK(planning->service, gangs);
    const snug_tracked_gang *gang = planning->gang;
    snug_view *view = &planning->transaction.view;
    SNUG_TRY(snug_model_of(gang, view, &planning->scope, &planning->model));
    if (planning->model.key == NULL)
        return SNUG_OK;
    SNUG_TRY(copy_set(planning, &gang->excluded, &planning->excluded));
    SNUG_TRY(copy_set(planning, &gangs->left_to_gangs, &planning->avoided));
    SNUG_TRY(copy_set(planning, &gang->nodes, &planning->last_nodes));
    SNUG_TRY(gang->is_offered_all ? snug_view_all(view, &planning->offered)
                                  : copy_set(planning, &gang->offered, &planning->offered));
    planning->must_go_on = gang->phase == SNUG_PHASE_PREEMPTING || gang->commit.is_open;
    planning->may_preempt = planning->service->evict_rate > 0;
    SNUG_TRY(read_members(planning, gangs));
    for (const snug_kept_room *room = gang->kept; room != NULL; room = room->next) {
        const snug_record *record = snug_ledger_find(view->cluster, room->key);
        if (record != NULL && record->assignment != NULL &&
            snug_view_node(view, record->assignment->node) != NULL)
            SNUG_TRY(snug_transaction_evict(&planning->transaction, record->assignment));
    }
    return SNUG_OK;
}

static bool fits(const snug_planning *planning)
{
    return planning->result.verdict == SNUG_GANG_FITS;
}

void snug_exclude_refused_nodes(snug_planning *planning, const char *only)
{
    const bool has_any = snug_bitset_count(&planning->excluded) > 0;
    for (size_t i = 0; i < planning->request.member_count; i++)
        planning->request.members[i].excluded =
            has_any && (only == NULL || snug_equal(planning->members[i]->pod->key, only))
                ? &planning->excluded
                : NULL;
}

static snug_result place_among(snug_planning *planning, const snug_bitset *nodes, const char *only)
{
    planning->request.nodes = nodes;
    snug_exclude_refused_nodes(planning, only);
    return snug_place_gang(&planning->transaction, &planning->request, &planning->result);
}

static snug_result place_needed(snug_planning *planning)
{
    const snug_member *member = planning->model.members;
    SNUG_NEW(&planning->arena, planning->members, planning->request.member_count);
    for (size_t i = 0; i < planning->request.member_count; i++) {
        while (member->rank != (uint32_t)planning->request.members[i].rank)
            member++;
        planning->members[i] = member;
    }
    /* The rest of a stored plan comes first: other gangs' plans may count on all other room. */
    if (planning->must_go_on && snug_bitset_count(&planning->last_nodes) > 0) {
        SNUG_TRY(place_among(planning, &planning->last_nodes, NULL));
        if (fits(planning))
            return SNUG_OK;
    }
    SNUG_TRY(place_among(planning, NULL, NULL));
    if (fits(planning) || planning->sole_objector == NULL)
        return SNUG_OK;
    return place_among(planning, NULL, planning->sole_objector);
}

/* Each by itself, in the gang's domain. If none fits, the request is left with the last of them. */
static snug_result place_surplus(snug_planning *planning)
{
    snug_pod_to_place *pods;
    snug_placement *placements;
    snug_placed_member *placed;
    const snug_member **chosen;
    size_t count = 0;
    SNUG_NEW(&planning->arena, pods, planning->surplus_count);
    SNUG_NEW(&planning->arena, placements, planning->surplus_count);
    SNUG_NEW(&planning->arena, chosen, planning->surplus_count);
    SNUG_NEW(&planning->arena, placed, planning->request.placed_count + planning->surplus_count);
    for (size_t i = 0; i < planning->request.placed_count; i++)
        placed[i] = planning->request.placed[i];
    planning->request.placed = placed;
    planning->request.member_count = 1;
    for (size_t i = 0; i < planning->surplus_count; i++) {
        const snug_member *member = chosen[count] = planning->surplus[i];
        snug_incoming_pod *incoming;
        SNUG_NEW(&planning->arena, incoming, 1);
        SNUG_TRY(snug_incoming_pod_compile(&planning->scope, member->message, incoming,
                                           planning->error));
        pods[count] = (snug_pod_to_place){ incoming, (int32_t)member->rank };
        planning->request.members = &pods[count];
        planning->members = &chosen[count];
        SNUG_TRY(place_among(planning, NULL, NULL));
        if (!fits(planning))
            continue;
        placements[count] = planning->result.placements[0];
        placed[planning->request.placed_count++] =
            (snug_placed_member){ placements[count++].node->id, (int32_t)member->rank };
    }
    if (count == 0)
        return SNUG_OK;
    planning->request.members = pods;
    planning->request.member_count = count;
    planning->members = chosen;
    planning->result = (snug_gang_result){ SNUG_GANG_FITS, .placements = placements };
    return SNUG_OK;
}

static snug_result search_on(snug_planning *planning, const snug_cluster *snapshot)
{
    planning->scope = snug_scope_borrowing(&snapshot->symbols, &planning->arena);
    planning->transaction = snug_transaction_on(snug_view_of(snapshot, &planning->arena),
                                                &planning->scope, snug_thread_memo());
    SNUG_TRY(read_record(planning));
    const snug_gang *model = &planning->model;
    if (model->key == NULL || model->status != SNUG_GANG_COMPLETE)
        return snug_hold_gang_back(planning->service, planning->gang, model->problem);
    SNUG_TRY(snug_gang_request_of(model, &planning->scope, &planning->request, planning->error));
    if (snug_bitset_count(&planning->avoided) > 0)
        planning->request.avoided = &planning->avoided;
    SNUG_TRY(snug_steer_to_kept_room(planning->service, &planning->transaction.view,
                                     model->members[0].pod, model->members[0].message,
                                     &planning->request.avoided));
    if (model->counts[SNUG_MEMBER_PENDING] + model->counts[SNUG_MEMBER_RESERVED] > 0)
        SNUG_TRY(place_needed(planning));
    else if (planning->surplus_count > 0)
        SNUG_TRY(place_surplus(planning));
    else
        return snug_hold_gang_back(planning->service, planning->gang, NULL);
    return fits(planning) ? snug_reserve_gang(planning) : snug_preempt_or_hold_back(planning);
}

static snug_result roll_back(snug_service *service, snug_tracked_gang *gang)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_READ_LOCK(service, cluster);
    SNUG_GANGS_LOCK(service, gangs);
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, &arena);
    const snug_view view = snug_view_of(cluster, &arena);
    snug_gang model;
    if (!gang->commit.is_open || !snug_gang_may_evict(gangs, gang))
        return SNUG_OK;
    SNUG_TRY(snug_model_of(gang, &view, &scope, &model));
    return snug_roll_back_gang(service, gang, &model);
}

typedef enum intent {
    TO_WAIT,
    TO_SEARCH,
    TO_ROLL_BACK,
} intent;

static void expire_exclusions(snug_tracked_gang *gang)
{
    snug_node_set_clear(&gang->excluded);
    for (snug_tracked_member *member = gang->members; member != NULL; member = member->next)
        member->has_objected = false;
}

static intent intent_for(snug_service *service, snug_tracked_gang *gang, uint64_t changes)
{
    SNUG_GANGS_LOCK(service, gangs);
    const int64_t now = snug_monotonic_ms();
    if (gang->excluded.size > 0 && now >= gang->excluded_until)
        expire_exclusions(gang);
    gang->judged_at = changes;
    gang->judge_by = INT64_MAX;
    if (now < gang->paused_until || gang->excluded.size > 0 || gang->commit.is_open)
        snug_judge_gang_soon(gang);
    if (gang->commit.is_open && now >= gang->commit.roll_back_at && service->evict_rate > 0)
        return TO_ROLL_BACK;
    const bool is_ours =
        gang->is_asked || gang->commit.is_open || gang->phase == SNUG_PHASE_PREEMPTING;
    return is_ours && !gangs->is_stopped && gang->status == SNUG_GANG_COMPLETE &&
                   gang->pending > 0 && now >= gang->paused_until
               ? TO_SEARCH
               : TO_WAIT;
}

snug_result snug_decide_gang(snug_service *service, snug_tracked_gang *gang, uint64_t changes,
                             const atomic_bool *stopping, snug_error *error)
{
    const intent next = intent_for(service, gang, changes);
    if (next == TO_WAIT)
        return snug_hold_gang_back(service, gang, NULL);
    if (next == TO_ROLL_BACK) {
        SNUG_TRY(snug_hold_gang_back(service, gang,
                                     "it was left partly bound, and is being rolled back"));
        return roll_back(service, gang);
    }
    SNUG_SCOPED(snug_snapshot_give_back) snug_taken_snapshot taken = { 0 };
    SNUG_TRY(snug_snapshot_take(service, &service->gangs->snapshots, stopping, &taken));
    SNUG_SCOPED(release) snug_planning planning = { service, gang, error };
    const snug_result result = search_on(&planning, &taken.cluster);
    /* A gang that cannot be judged must not keep the others waiting, nor its own room. */
    if (result == SNUG_OK || atomic_load(stopping))
        return result;
    SNUG_TRY(snug_hold_gang_back(service, gang, "snugd could not plan it; see its log"));
    return result;
}
