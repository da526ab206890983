/*
 * How a scheduler that takes one pod at a time comes to start a gang whole. snugd plans all its
 * members and reserves their room, lets filter pass each only on its planned node, and answers no
 * bind until every member's has come. tracked_gangs.h has the state machine.
 */
#pragma once

#include "scheduler/model/cluster/ledger.h"
#include "server/service/pod_query.h"
#include "snug/v1/extender.pb-c.h"

snug_result snug_gangs_open(snug_service *service);

/* Fails the parked binds, so that the servers can stop. A gang that has begun to bind goes on. */
void snug_gangs_stop(snug_service *service);

void snug_gangs_close(snug_service *service);

/* gang_filter.c and gang_bind.c: what a scheduler's calls do for a member. */

/* Only a scheduler beside an API server starts gangs. Any other caller asks about one pod. */
static inline bool snug_starts_gangs(snug_call_policy policy)
{
    return policy.effects >= SNUG_EFFECTS_WAKE;
}

/* For a query that has been prepared. */
static inline bool snug_may_be_member(snug_call_policy policy, const snug_pod_query *query)
{
    return query->incoming.pod.gang != NULL && snug_starts_gangs(policy) &&
           snug_pod_is_stored(query->pod);
}

/* Its texts are in the query's arena. */
typedef struct snug_member_answer {
    const char *gang;  /* the key; NULL for a lone pod, and then nothing else is set */
    const char *node;  /* the only one that it may have; NULL if none */
    const char *waits; /* why none, such as "Job ml/train cannot start: 3 of 4 pods exist" */
    bool is_deciding;  /* snug_await_gang may bring a better answer */
} snug_member_answer;

/* For a query that has been prepared, under the same lock. With `may_defer`, see `is_deciding`. */
snug_result snug_filter_member(snug_service *service, snug_pod_query *query, bool may_defer,
                               snug_member_answer *answer);

/* Waits a moment for the gang's plan, which spares its first members a refusal. Hold no lock. */
void snug_await_gang(snug_service *service, const char *key);

/* The scheduler found no node for the pod, and could free those that the query asks about. */
snug_result snug_preempt_for_member(snug_service *service, snug_pod_query *query,
                                    snug_member_answer *answer);

/* These two leave a lone pod alone: `response->gang` stays empty, or they give false. */
snug_result snug_reserve_member(snug_service *service, const snug_cluster *cluster,
                                const Snug__V1__ReserveRequest *request, snug_arena *arena,
                                Snug__V1__ReserveResponse *response);
bool snug_unreserve_member(snug_service *service, const char *uid);

/* The part of a bind that a gang reads and writes. Start it as { resume, context }. */
typedef struct snug_member_bind {
    /* Has a parked bind ask snug_admit_bind again. It runs under locks, so it must not block. */
    void (*resume)(void *context);
    void *context;
    bool is_member;
    int64_t parked_until;      /* in monotonic milliseconds; 0 until it is first parked */
    bool is_replaced;          /* by a later bind of the same pod */
    const char *refusal;       /* with SNUG_BIND_REFUSED */
    const char *plan, *commit; /* annotations for its Binding; each may be NULL */
} snug_member_bind;

typedef enum snug_bind_admission {
    SNUG_BIND_GOES_ON,
    SNUG_BIND_PARKED,   /* it is no longer the caller's: `resume` may be running already */
    SNUG_BIND_IS_FIRST, /* call snug_check_gang_plan without a lock, and then ask again */
    SNUG_BIND_REFUSED,
} snug_bind_admission;

/* Whether the pod may be bound there now. The texts that it sets are in the arena. */
snug_result snug_admit_bind(snug_service *service, const snug_cluster *cluster,
                            const snug_record *record, const char *node, snug_arena *arena,
                            snug_member_bind *bind, snug_bind_admission *admission);

/* The last look before the first Binding: it ends a plan in which some member no longer fits. */
snug_result snug_check_gang_plan(snug_service *service, const char *uid);

/* For every bind with `is_member`, before it is answered. Hold no lock. */
void snug_member_bind_ended(snug_service *service, const char *uid, const snug_member_bind *bind,
                            bool is_bound);

/* Whether making room for the pod is its gang's business. */
bool snug_is_tracked_member(snug_service *service, const char *uid);

/* gang_room.c: call it before a pod leaves the cluster. It keeps a member's room for a while. */
snug_result snug_keep_room_of_lost_member(snug_service *service, snug_cluster *cluster,
                                          const Snug__K8s__Pod *lost);

/* Nodes that lone pods should leave to a gang that has waited long, or NULL. Under the lock. */
const snug_bitset *snug_nodes_left_to_gangs(const snug_service *service);

/* gang_upkeep.c */

/* Follows the cluster, keeps the deadlines, plans and wakes. Only one thread calls these two. */
void snug_gangs_tick(snug_service *service, const atomic_bool *stopping);

/* The pause between ticks, which ends early when there is something to do. */
void snug_gangs_rest(snug_service *service);

/*
 * The last step of a takeover. It finds the gangs that a predecessor left partly bound, and
 * reserves room for the rest of their members before any other pod can take it.
 */
snug_result snug_gangs_take_over(snug_service *service, const atomic_bool *stopping);
