/* One decision about a gang. Private to gang_planner.c and the two files named below. */
#pragma once

#include "scheduler/place/gang_request.h"
#include "server/service/tracked_gangs.h"

typedef struct snug_planning {
    snug_service *service;
    snug_tracked_gang *gang;
    snug_error *error;
    snug_arena arena;
    snug_scope scope;
    snug_transaction transaction;
    snug_gang model;

    /* Copied from the gang's record. */
    snug_bitset excluded, offered, last_nodes, avoided;
    const char *sole_objector; /* a pod's key, or NULL */
    const snug_member **surplus;
    size_t surplus_count;
    bool must_go_on, may_preempt;

    snug_gang_request request;
    const snug_member **members; /* member for member with the request */
    snug_gang_result result;
    const char *conflict; /* why the live cluster refused it, or NULL */
} snug_planning;

static inline const char *snug_planned_node(const snug_planning *planning, size_t i)
{
    return planning->result.placements[i].node->machine->name->text;
}

static inline bool snug_plans_supposed(const snug_planning *planning, size_t i)
{
    return planning->members[i]->state == SNUG_MEMBER_SUPPOSED;
}

/* These two need the gangs' lock. */
void snug_gang_is_decided(snug_tracked_gangs *gangs, snug_tracked_gang *gang);
void snug_judge_gang_soon(snug_tracked_gang *gang);

/* Frees its room. `problem` is NULL where the gang's record has it already. */
snug_result snug_hold_gang_back(snug_service *service, snug_tracked_gang *gang,
                                const char *problem);

/* Members are alike as a rule, so what one objected to is kept from all, unless `only` is given. */
void snug_exclude_refused_nodes(snug_planning *planning, const char *only);

/* gang_reservation.c */

/* If the cluster has changed too much since the snapshot, the gang stays due. */
snug_result snug_reserve_gang(snug_planning *planning);

/* Needs the gangs' lock. */
snug_result snug_remember_planned_nodes(const snug_planning *planning);

/* gang_preemption.c: for a gang that does not fit. */
snug_result snug_preempt_or_hold_back(snug_planning *planning);
