/* What the files of the mover share. */
#pragma once

#include "scheduler/model/cluster/ledger.h"
#include "server/service/mover.h"
#include "snug/moves/plan.pb-c.h"

enum {
    SNUG_PLAN_VERSION = 1,
    SNUG_LONGEST_ATTEMPT_SECONDS = 3600, /* however long its pods take to terminate */
};

typedef enum snug_move_stage {
    SNUG_MOVE_PLANNED,
    SNUG_MOVE_EVICTING, /* its successor may come at any moment */
    SNUG_MOVE_EVICTED,
    SNUG_MOVE_SUCCESSOR_PENDING,
    SNUG_MOVE_SUCCESSOR_PLACED, /* it has a reservation, or is being bound */
    SNUG_MOVE_SUCCESSOR_BOUND,
    SNUG_MOVE_DONE, /* the successor is marked as one, or the pod has left by itself */
} snug_move_stage;

typedef struct snug_tracked_move {
    Snug__Moves__Pod *plan;
    snug_move_stage stage;
    int64_t version;        /* of the pod, when it was last seen */
    snug_pod_ref successor; /* from SUCCESSOR_PENDING on */
    bool is_blocked;        /* its destination has yet to be vacated */
    bool goes_back;         /* so its old place is kept for it, rather than its destination */
} snug_tracked_move;

typedef enum snug_attempt_phase {
    SNUG_ATTEMPT_MOVING,      /* nobody may have the freed room: a successor may yet need it back */
    SNUG_ATTEMPT_HANDED_OVER, /* it is the waiting pods' */
    SNUG_ATTEMPT_STOPPED,     /* room is kept only for the successors that have yet to be bound */
} snug_attempt_phase;

/* Times are in monotonic milliseconds. */
typedef struct snug_move_attempt {
    snug_arena arena;
    Snug__Moves__Plan *plan;
    char id[SNUG_COMMIT_ID_SIZE];
    snug_attempt_phase phase;
    const char *problem;      /* why it must stop, or NULL */
    snug_tracked_move *moves; /* as in the plan */
    bool *is_placed;          /* for each of the plan's starts */
    size_t bound;             /* of those */
    bool is_draining;         /* some pod that it waits for is terminating */
    bool is_inherited;        /* from another leader, whose evictions have yet to be fenced */
    int64_t progress_at, ends_by;
} snug_move_attempt;

#define SNUG_EACH_MOVE(move, attempt) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
    for (snug_tracked_move *move = (attempt)->moves;                                   \
         (move) < (attempt)->moves + (attempt)->plan->n_moves; (move)++)

static inline snug_pod_ref snug_planned_pod(const Snug__Moves__Pod *pod)
{
    return (snug_pod_ref){ pod->namespace_, pod->name, pod->uid };
}

static inline bool snug_move_is_under_way(const snug_tracked_move *move)
{
    return move->stage >= SNUG_MOVE_EVICTED && move->stage < SNUG_MOVE_DONE;
}

/* Whether the two pods are evicted in one step. */
static inline bool snug_move_together(const Snug__Moves__Pod *a, const Snug__Moves__Pod *b)
{
    return a == b || (a->in_job && b->in_job && snug_equal(a->owner, b->owner));
}

/* move_record.c: an attempt as Kubernetes stores it. */

/* It has an empty plan. */
snug_result snug_attempt_new(snug_move_attempt **attempt);
void snug_attempt_free(snug_move_attempt **attempt);

/* Once it has its plan. `age` is in seconds. */
snug_result snug_attempt_track(snug_move_attempt *attempt, int64_t age);

/* These write to the first waiting pod. The plan is not written if that has changed. */
snug_result snug_record_attempt(snug_service *service, snug_move_attempt *attempt,
                                const char *resource_version, bool *written);
snug_result snug_record_end(snug_service *service, snug_move_attempt *attempt);

/* When an attempt for the pod last began or ended, in Unix seconds; 0 for never. */
int64_t snug_last_attempt_for(const Snug__K8s__Pod *pod);

/* One that was begun and not ended, other than that with the id `ended`; or NULL. */
snug_result snug_find_unfinished_attempt(const snug_cluster *cluster, const char *ended,
                                         snug_move_attempt **attempt);

/* move_planner.c */

/* Whether snugd may move the bound pod for a pod of that scheduler. */
bool snug_may_move(const snug_service *service, const snug_cluster *cluster, const snug_pod *pod,
                   snug_symbol scheduler);

/* NULL if no moves would help. `*resource_version` is of the first waiting pod. */
snug_result snug_plan_attempt(snug_mover *mover, const snug_cluster *cluster,
                              snug_move_attempt **attempt, const char **resource_version);

/* move_progress.c */

/* Brings the attempt up to date with the cluster. */
snug_result snug_follow_attempt(snug_move_attempt *attempt, const snug_cluster *cluster);

/* Sets the attempt's problem if the rest of its plan no longer holds. Its room must be kept. */
snug_result snug_check_attempt(const snug_service *service, snug_move_attempt *attempt,
                               const snug_cluster *cluster);

/* move_room.c */

/* Leaves the ledger with the stand-ins that the attempt needs now. It may be NULL. Hold no lock. */
snug_result snug_keep_attempt_room(snug_service *service, const snug_move_attempt *attempt);

/* NULL if no room is kept for the pod or its successor. */
snug_result snug_find_stand_in(const snug_cluster *cluster, const Snug__Moves__Pod *pod,
                               const snug_record **record);
