/* An entry of the ledger: the room, and the GPUs, that one pod has on one node. */
#pragma once

#include "scheduler/model/device/grant.h"
#include "scheduler/model/pod/pod.h"

/* In order of strength: where two assignments name one GPU, the later state keeps it. */
typedef enum snug_assignment_state {
    SNUG_ASSIGNMENT_NOMINATED, /* waits for victims; a pod of higher priority ignores it */
    SNUG_ASSIGNMENT_RESERVED,  /* by a shortlisting filter, or by a scheduler */
    SNUG_ASSIGNMENT_BINDING,   /* its Binding is on its way, or its outcome is unknown */
    SNUG_ASSIGNMENT_BOUND,
} snug_assignment_state;

typedef struct snug_assignment {
    const snug_pod *pod;
    uint32_t node; /* its id */
    snug_assignment_state state;
    snug_gpu_mask stated; /* what snug gave out, or what the pod's annotation says */
    snug_gpu_mask gpus;   /* what it is taken to hold */
    snug_gpu_mask seen;   /* those of them that the node's agent vouches for */
    bool enforced;        /* and that it handed out itself */
    bool assumed;         /* `stated` was absent or impossible, so `gpus` is a guess */
    bool stuck;           /* its pod should have finished terminating by now */
    int64_t due; /* when, on its keeper's clock, it expires or needs checking; 0 for never */
    const snug_grants *grants;    /* its devices under DRA; NULL where only its GPUs are known */
    struct snug_pod_links *links; /* its places in the pod index */
} snug_assignment;

/* Whether the room can be counted on to come free with no more done. */
static inline bool snug_is_leaving(const snug_assignment *assignment)
{
    return assignment->pod->terminating && !assignment->stuck;
}

/* Whether it keeps room for a pod that does not exist, such as a lost member or a successor. */
static inline bool snug_is_kept_room(const snug_assignment *assignment)
{
    return assignment != NULL && assignment->state == SNUG_ASSIGNMENT_NOMINATED &&
           assignment->due != 0;
}

typedef struct snug_assignments {
    snug_assignment **items;
    size_t count, capacity;
} snug_assignments;

/* These make room for one more, or add it: in the arena, or on the heap if that is NULL. */
snug_result snug_assignments_reserve(snug_assignments *assignments, snug_arena *arena);
snug_result snug_assignments_add(snug_assignments *assignments, snug_assignment *assignment,
                                 snug_arena *arena);

/* Where the pod's assignment is, or `assignments->count`. */
size_t snug_assignments_find(const snug_assignments *assignments, const snug_pod *pod);

/* Keeps the order, which settles who had a GPU first. A pod that is not there is no error. */
void snug_assignments_remove(snug_assignments *assignments, const snug_pod *pod);

/*
 * The GPUs that snugd is freeing for a pending pod, as its snug.scheduler/hold annotation records
 * them: "2,3@node". In the ledger, a hold is a nomination that states its GPUs.
 */

/* False when there is none, or none that can be read. The node's name points into the message. */
bool snug_hold_read(const Snug__K8s__ObjectMeta *meta, const char **node, snug_gpu_mask *gpus);

void snug_hold_format(snug_text *out, const char *node, snug_gpu_mask gpus);

static inline bool snug_is_hold(const snug_assignment *assignment)
{
    return assignment != NULL && assignment->state == SNUG_ASSIGNMENT_NOMINATED &&
           assignment->stated != 0 && assignment->due == 0;
}
