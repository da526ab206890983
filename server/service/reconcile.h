/*
 * Finds out from the API server what has become of a pod, and corrects the ledger.
 *
 * A Binding can commit after its sender has given up or died. It carries the pod's resourceVersion,
 * so once the pod has been written to, it either has committed or never will: that write is a
 * fence.
 */
#pragma once

#include "server/kube/pods.h"
#include "server/service/service.h"

enum {
    SNUG_API_RETRY_MS = 500,     /* while the API server cannot say */
    SNUG_CONFIRMATION_MS = 30000 /* before asking after a bound pod that the watch has not shown */
};

typedef enum snug_pod_state {
    SNUG_POD_UNKNOWN,
    SNUG_POD_GONE, /* deleted, replaced or finished */
    SNUG_POD_PENDING,
    SNUG_POD_BOUND,
} snug_pod_state;

typedef struct snug_pod_lookup {
    snug_pod_state state;
    Snug__K8s__Pod *pod; /* unless unknown or gone */
    const char *problem; /* when unknown */
    bool denied;         /* it is unknown because the API server turned the request down */
} snug_pod_lookup;

/* These wait for the API server and touch nothing. Running out of memory leaves it unknown. */
snug_pod_lookup snug_look_up(snug_service *service, snug_pod_ref pod, snug_arena *arena);

/* Writing to a pending pod also makes kube-scheduler try it again. */
snug_pod_lookup snug_fence(snug_service *service, snug_pod_ref pod, snug_arena *arena);

/* A fence for that purpose alone, which is counted, or else logged. */
bool snug_wake_pod(snug_service *service, snug_pod_ref pod, snug_arena *arena);

/*
 * Corrects the ledger's entry for a pod that was looked up. An assignment in BINDING must be the
 * caller's: it is freed if the pod is pending, and comes due again if nothing is known.
 */
void snug_reconcile(snug_service *service, const char *uid, snug_pod_lookup lookup);

/* Copies the pod's names into the arena. */
snug_result snug_pod_ref_of(const snug_pod *pod, snug_arena *arena, snug_pod_ref *ref);

/* Frees expired reservations and kept room, and has workers reconcile binds that nothing has
 * confirmed. */
void snug_reconcile_due_assignments(snug_service *service);

/* For a leader that has stepped down: it would never hear of their pods' next filters. */
void snug_drop_reservations(snug_service *service);

/*
 * After a list. A pod that snugd bound and the list lacks is either newer
 * than the list or gone, and no event will tell of its going, so its assignment comes due at once.
 */
void snug_recheck_unlisted_assignments(snug_cluster *cluster);
