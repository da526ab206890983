/* Chooses a gang's victims, and takes one step at a time: first the holds, then the evictions. */
#include "scheduler/preempt/gang.h"
#include "server/service/eviction.h"
#include "server/service/gang_evictor.h"
#include "server/service/gang_planner.h"
#include "server/system/clock.h"

enum {
    /* An attempt that needs many more than its two steps is chasing its victims. */
    MOST_PREEMPTION_STEPS = 8
};

struct room_to_make {
    snug_assignments victims;
    bool must_wait; /* for victims, or for pods that are terminating already */
    snug_member_hold *holds;
    size_t hold_count; /* of those that the ledger lacks */
};

/* Nobody is evicted for a member that does not exist: it makes its own room when it comes. */
static snug_result list_victims(snug_planning *planning, const snug_gang_preemption *preemption,
                                struct room_to_make *room)
{
    snug_bitset for_supposed;
    SNUG_TRY(
        snug_bitset_init(&for_supposed, &planning->arena, planning->transaction.view.node_count));
    for (size_t i = 0; i < planning->request.member_count; i++)
        if (snug_plans_supposed(planning, i))
            snug_bitset_add(&for_supposed, planning->result.placements[i].node->id);
    for (size_t i = 0; i < planning->request.member_count; i++)
        if (!snug_plans_supposed(planning, i))
            snug_bitset_remove(&for_supposed, planning->result.placements[i].node->id);
    for (const snug_option *option = preemption->options;
         option < preemption->options + preemption->option_count; option++) {
        if (snug_bitset_has(&for_supposed, option->node->id))
            continue;
        room->must_wait = true;
        for (size_t i = 0; i < option->victim_count; i++)
            SNUG_TRY(snug_assignments_add(&room->victims, option->victims[i].assignment,
                                          &planning->arena));
    }
    return SNUG_OK;
}

/* Once the victims are leaving, any of a node's GPUs will do. */
static snug_result list_missing_holds(snug_planning *planning, struct room_to_make *room)
{
    for (size_t i = 0; i < planning->request.member_count; i++) {
        const snug_placement *placement = &planning->result.placements[i];
        const snug_assignment *own = planning->members[i]->assignment;
        const bool is_held = snug_is_hold(own) && own->node == placement->node->id &&
                             (own->stated == placement->choice.gpus || room->victims.count == 0);
        if (!is_held && placement->choice.gpus != 0 && !snug_plans_supposed(planning, i))
            SNUG_PUSH(&planning->arena, room->holds, room->hold_count,
                      (snug_member_hold){ planning->members[i]->pod, snug_planned_node(planning, i),
                                          placement->choice.gpus });
    }
    return SNUG_OK;
}

static const snug_pod *first_pending(const snug_planning *planning)
{
    size_t i = 0;
    while (snug_plans_supposed(planning, i))
        i++;
    return planning->members[i]->pod;
}

/* Victims are evicted only when a search that sees the holds has chosen them once more. */
static snug_result take_preemption_step(snug_planning *planning, const struct room_to_make *room)
{
    snug_service *service = planning->service;
    SNUG_WRITE_LOCK(service, cluster);
    SNUG_GANGS_LOCK(service, gangs);
    snug_tracked_gang *gang = planning->gang;
    if (gang->phase != SNUG_PHASE_PREEMPTING) {
        snug_count_eviction_attempt(service);
        snug_release_members(cluster, gang);
    }
    snug_gang_apply(gangs, gang, SNUG_GANG_CHOSE_VICTIMS);
    snug_set_problem(gang, "pods of lower priority are being evicted for it");
    snug_gang_is_decided(gangs, gang);
    SNUG_TRY(snug_remember_planned_nodes(planning));
    if (room->hold_count == 0 && room->victims.count == 0) {
        gang->progress_at = snug_monotonic_ms();
        return SNUG_OK;
    }
    if (++gang->preemption_steps > MOST_PREEMPTION_STEPS) {
        gang->preempt_after = snug_monotonic_ms() + SNUG_EVICTION_COOL_DOWN_MS;
        return SNUG_OK;
    }
    gang->progress_at = snug_monotonic_ms();
    return room->hold_count > 0
               ? snug_write_holds(service, gang, room->holds, room->hold_count)
               : snug_evict_for_gang(service, gang, first_pending(planning), room->victims);
}

static snug_result find_victims(snug_planning *planning, const snug_bitset *nodes,
                                snug_gang_preemption *preemption)
{
    snug_preempt_policy policy = planning->service->preempt_policy;
    policy.by_eviction = true;
    planning->request.nodes = nodes;
    snug_exclude_refused_nodes(planning, NULL);
    return snug_preempt_gang(&planning->transaction, &planning->request, policy, preemption);
}

typedef enum preemption_turn {
    MAY_BEGIN,
    GOES_ON,
    STANDS_STILL, /* the attempt is under way, and keeps its holds */
    MAY_NOT,
} preemption_turn;

static preemption_turn take_turn(const snug_planning *planning)
{
    SNUG_GANGS_LOCK(planning->service, gangs);
    snug_tracked_gang *gang = planning->gang;
    const int64_t now = snug_monotonic_ms();
    const bool is_under_way = gang->phase == SNUG_PHASE_PREEMPTING;
    const bool is_ready = planning->may_preempt && snug_gang_may_evict(gangs, gang);
    preemption_turn turn = MAY_NOT;
    if (now >= gang->preempt_after && is_under_way && is_ready)
        turn = GOES_ON;
    else if (now >= gang->preempt_after && is_under_way &&
             (gangs->eviction != NULL || now - gang->progress_at < SNUG_EVICTION_IDLE_MS))
        turn = STANDS_STILL;
    else if (now >= gang->preempt_after && is_ready && snug_may_begin_eviction(planning->service))
        turn = MAY_BEGIN;
    if (turn == STANDS_STILL)
        snug_gang_is_decided(gangs, gang);
    if (is_under_way || (planning->may_preempt && turn == MAY_NOT))
        snug_judge_gang_soon(gang);
    return turn;
}

static snug_result describe_refusal(snug_planning *planning, const char **problem)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_gang_result_describe(&planning->result, &text);
    if (snug_bitset_count(&planning->excluded) > 0)
        snug_text_printf(&text, ", without %zu node(s) that the scheduler refused",
                         snug_bitset_count(&planning->excluded));
    SNUG_KEEP(*problem, snug_text_take(&text, &planning->arena));
    return SNUG_OK;
}

snug_result snug_preempt_or_hold_back(snug_planning *planning)
{
    const char *problem;
    SNUG_TRY(describe_refusal(planning, &problem));
    const preemption_turn turn = take_turn(planning);
    if (turn == STANDS_STILL)
        return SNUG_OK;
    snug_gang_preemption preemption = { .placement.verdict = SNUG_GANG_NO_ROOM };
    if (turn == GOES_ON && snug_bitset_count(&planning->last_nodes) > 0)
        SNUG_TRY(find_victims(planning, &planning->last_nodes, &preemption));
    if (turn != MAY_NOT && preemption.placement.verdict != SNUG_GANG_FITS)
        SNUG_TRY(find_victims(planning, &planning->offered, &preemption));
    if (preemption.placement.verdict != SNUG_GANG_FITS)
        return snug_hold_gang_back(planning->service, planning->gang, problem);
    planning->result = preemption.placement;
    struct room_to_make room = { 0 };
    SNUG_TRY(list_victims(planning, &preemption, &room));
    if (!room.must_wait)
        return snug_reserve_gang(planning);
    if (room.victims.count == 0 && turn == MAY_BEGIN)
        return snug_hold_gang_back(planning->service, planning->gang, problem);
    SNUG_TRY(list_missing_holds(planning, &room));
    return take_preemption_step(planning, &room);
}
