/*
 * snugd --defrag. An *attempt* moves running pods so that one waiting pod or gang starts, and there
 * is one at a time. Its plan is on the waiting pod, and how far it has come shows in the cluster.
 */
#pragma once

#include "scheduler/model/cluster/view.h"
#include "server/service/gang_commit.h"
#include "server/service/service.h"

/* Start it as { service, stopping }. */
typedef struct snug_mover {
    snug_service *service;
    const atomic_bool *stopping;
    snug_term term;
    struct snug_move_attempt *attempt; /* or NULL */
    char ended[SNUG_COMMIT_ID_SIZE];   /* the last plan, whose end the watch may not show yet */
    int64_t rests_until;
    size_t passed_over; /* so many of the waiting pods and gangs were searched for in vain */
} snug_mover;

/* Begins, advances and ends attempts, if snugd leads. */
void snug_mover_tick(snug_mover *mover);

/* The pause after a tick that took so much of the processor. */
void snug_mover_rest(const snug_mover *mover, int64_t cpu_ns);

void snug_mover_release(snug_mover *mover);

/* For a takeover: keeps the room of the last leader's attempt before any other pod can take it. */
snug_result snug_moves_take_over(snug_service *service, const atomic_bool *stopping);

/*
 * If room is kept for the pod, `*avoided` becomes all the other nodes, in the view's arena.
 * Otherwise it stays as it is.
 */
snug_result snug_steer_to_kept_room(const snug_service *service, const snug_view *view,
                                    const snug_pod *pod, const Snug__K8s__Pod *message,
                                    const snug_bitset **avoided);
